"""Means over queries, for the functions and for `RankingEvaluator` alike.

`rows` reads the rows and `joining` joins batches of them. `terms` ranks them once, and `totals` adds the terms up by
group and answers the metrics' `needs`. `partitioned` brings the rows of a Dask collection together by query.
"""
