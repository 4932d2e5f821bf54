"""Evaluators: the public metrics, run on the summaries of many batches.

1. When an evaluator is built, each metric runs once on `stand_ins` that note what it asks for: a `plan`.
2. The task (see `tasks`) joins the planned formulas into one pass, reads each batch and summarises it.
3. The `state` collects those summaries.
4. To compute, each metric runs again on stand-ins that answer from the state.

So a metric has one definition, and a new one needs no code here.
"""
