"""The arguments of a direct call, as `Rows` that find their own classes and check their own values.

There is one kind for each kind of prediction: `values`, `labels` and `scores`. Rows in memory are one batch and one
group, so each aggregation takes them directly. For Dask collections, `spread` makes them a task. `reading` chooses.
"""
