"""Sums and moments of formulas of the rows."""
