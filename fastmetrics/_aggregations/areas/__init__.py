"""Curves over the thresholds of binary problems, and the areas under them."""
