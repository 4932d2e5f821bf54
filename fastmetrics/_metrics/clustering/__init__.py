"""Metrics that compare two clusterings."""
