"""Small summaries of many rows.

`needs` lists them. Each has a leading group axis, and those of two sets of rows merge.
"""
