"""Metrics of real-valued predictions."""
