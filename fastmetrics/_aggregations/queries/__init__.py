"""Means over queries of how well each one's rows are ranked."""
