"""The arguments of a single call, as a `Source` that answers a metric's needs.

There is one kind for each kind of prediction: `values`, `labels` and `scores`. Dask collections are `partitioned`: each
partition is read as one of those, and their summaries merge. `reading` chooses between them.
"""
