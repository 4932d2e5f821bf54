"""Dask graphs, and the reductions of a curve that is spread over a cluster."""
