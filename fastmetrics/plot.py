"""Plots of a model's quality. They need matplotlib, which is imported when the first one is drawn."""

from ._plots.forest import comparison
from ._plots.plots import calibration, confusion_matrix, gains, precision_recall, residuals, roc

__all__ = ["calibration", "comparison", "confusion_matrix", "gains", "precision_recall", "residuals", "roc"]
