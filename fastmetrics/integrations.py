"""Evaluators for Lightning, torchmetrics and the Hugging Face Trainer. Importing this imports none of them."""

from ._integrations.public import as_metric, compute_metrics, metric_collection, unpadded_sampler

__all__ = ["as_metric", "compute_metrics", "metric_collection", "unpadded_sampler"]
