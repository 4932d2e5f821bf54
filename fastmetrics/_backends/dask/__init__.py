"""The Dask back end: each primitive runs the CPU's on every block of rows, and merges the results in a tree.

So every metric that is made of the primitives takes Dask collections, and no process holds all the rows.
Only `ranking` moves rows between workers. Nothing imports this package until it meets a collection.
"""
