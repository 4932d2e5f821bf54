"""Evaluators: several metrics, on the summaries of many batches.

`binding` has each metric declare its needs, of which an engine's `Plan` is made. A `stream` holds the state between
updates. `values` and `tables` finalize the metrics, `bootstrap` resamples them, and `saving` stores the state.
Nothing here knows any metric, aggregation or engine by name, so a new one needs no code in this package.
"""
