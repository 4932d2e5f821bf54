"""Ranks rows within queries.

`loading` turns rows of any dtype into pairs of integers, so that no kernel is compiled for a dtype. `arranging`
brings each query's rows together. `short` ranks many queries in the cache, and `long` one query with all the
threads; both pick the rows that matter with `candidates` and add up their terms with `totals`.
"""

from .arranging import rank_queries

__all__ = ["rank_queries"]
