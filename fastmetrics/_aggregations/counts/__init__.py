"""Counts of labels, and of pairs of them."""
