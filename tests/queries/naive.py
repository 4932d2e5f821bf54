"""The measures of one query, straight from their definitions."""

from itertools import chain, groupby, permutations, product
from math import fsum, inf, log2

import numpy as np


def of_ranking(ranked, judged, measure):
    """A measure of the relevance of the retrieved rows in order, given that of all the rows."""
    kind, k = measure
    relevant = sum(grade > 0 for grade in judged)
    top = ranked[: relevant if kind == "r_precision" else k]
    ranks = [rank for rank, grade in enumerate(top, 1) if grade > 0]
    if not ranks:
        return 0.0
    if kind.endswith("ndcg"):

        def dcg(grades):
            return fsum((y if kind == "ndcg" else 2.0**y - 1) / log2(rank + 1) for rank, y in enumerate(grades, 1))

        return dcg(top) / dcg(sorted(judged, reverse=True)[:k])
    precisions = fsum(hits / rank for hits, rank in enumerate(ranks, 1))
    return {
        "average_precision": precisions / relevant,
        "capped_average_precision": precisions / min(relevant, k or inf),
        "precision": len(ranks) / (k or len(ranked)),
        "r_precision": len(ranks) / relevant,
        "recall": len(ranks) / relevant,
        "hit_rate": 1.0,
        "reciprocal_rank": 1 / ranks[0],
    }[kind]


def of_query(relevance, scores, measures):
    """A query's row of the table: the mean over every order of its ties."""
    judged = [float(grade) for grade in relevance]
    rows = sorted((row for row in zip(scores.tolist(), judged, strict=True) if row[0] != -inf), reverse=True)
    runs = [[grade for _, grade in run] for _, run in groupby(rows, lambda row: row[0])]
    rankings = [list(chain(*order)) for order in product(*(set(permutations(run)) for run in runs))]
    means = [fsum(of_ranking(ranked, judged, measure) for ranked in rankings) / len(rankings) for measure in measures]
    return [sum(grade > 0 for grade in judged), 0, *means]


def of_queries(relevance, scores, codes, size, measures):
    return np.array([of_query(relevance[codes == code], scores[codes == code], measures) for code in range(size)])
