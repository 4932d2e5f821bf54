"""Evaluators for Lightning, torchmetrics and the Hugging Face Trainer. Importing this imports none of them."""

from ._integrations.public import compute_metrics, metric_collection

__all__ = ["compute_metrics", "metric_collection"]
