"""Metrics of predicted scores and probabilities."""
