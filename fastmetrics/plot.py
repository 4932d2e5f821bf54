"""Plots of a model's quality. They need matplotlib, which is imported when the first one is drawn."""

from ._plots.plots import calibration, confusion_matrix, precision_recall, residuals, roc

__all__ = ["calibration", "confusion_matrix", "precision_recall", "residuals", "roc"]
