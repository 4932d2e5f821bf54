"""Evaluators: several metrics, on the summaries of many batches.

1. When an evaluator is built, `binding` has each metric declare its needs, and the `plan` joins them into few passes.
2. The task (see `tasks`) reads each batch, and the plan summarizes it into a part.
3. The `state` collects the parts and merges them, by the keys of their groups.
4. To compute, `summaries` answers each metric's needs from the merged part, and the metric finalizes them.

Nothing here knows any metric by name, so a new one needs no code in this package.
"""
