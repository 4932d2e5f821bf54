"""The engine of Dask collections. Nothing imports this package until it meets one.

`pairing`, `sources` and `table` keep the rows of a call's columns paired, and `engine` runs functions over them.
"""
