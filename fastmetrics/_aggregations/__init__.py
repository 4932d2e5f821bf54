"""Aggregations: what metrics need to know about the rows, and how that is found, merged and stored.

`interface` defines an aggregation, and what it may ask of a task and of an engine. `needs` lists those that metrics
declare. Each family has a folder, in which `needs.py` holds its aggregations and the other files their arithmetic.
"""
