"""Metrics of rankings within queries or groups."""
