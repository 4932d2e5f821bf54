"""Quantiles and ranks, which put real values in order."""
