"""Dask collections: each partition is summarized by the code for rows in memory, and the summaries merge in a tree.

`sources` and `table` keep the rows of a call's columns paired. Only `ranking` moves rows between workers. Nothing
imports this package until it meets a collection.
"""
