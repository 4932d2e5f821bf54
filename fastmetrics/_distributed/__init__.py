"""Evaluators that span the processes of a training job."""
