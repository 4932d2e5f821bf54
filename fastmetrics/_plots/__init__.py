"""Plots of a model's quality, which `fastmetrics.plot` exports."""
