"""`RankingEvaluator`, whose state is its own: a query can be ranked only once all its rows are there."""
