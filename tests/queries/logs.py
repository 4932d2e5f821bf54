"""A seeded log of ranked rows, and the means that the definitions give for it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import fastmetrics as fm

from . import naive

#: Each kind of measure, as a public function and its options.
FUNCTIONS = {
    "ndcg": ("ndcg_at_k", {}),
    "exponential_ndcg": ("ndcg_at_k", {"gain": "exponential"}),
    "average_precision": ("average_precision_at_k", {}),
    "capped_average_precision": ("average_precision_at_k", {"denominator": "capped"}),
    "precision": ("precision_at_k", {}),
    "recall": ("recall_at_k", {}),
    "hit_rate": ("hit_rate_at_k", {}),
    "reciprocal_rank": ("reciprocal_rank_at_k", {}),
}
METRICS = {
    "ndcg": partial(fm.ndcg_at_k, k=3),
    "map": partial(fm.average_precision_at_k, no_relevant="skip"),
    "precision": partial(fm.precision_at_k, no_relevant="one"),
    "auc": fm.group_roc_auc_score,
}
COUNTRIES = np.array(["de", "fr", "uk"])


class Log(NamedTuple):
    relevance: np.ndarray
    scores: np.ndarray
    queries: np.ndarray
    groups: np.ndarray  # which cut across the queries
    weights: np.ndarray

    def take(self, rows):
        return Log(*(column[rows] for column in self))

    def batches(self, count):
        return [self.take(rows) for rows in np.array_split(np.arange(len(self.scores)), count)]


def make_log(queries=24, seed=0):
    """Queries of 1 to 8 rows in no order, with ties, rows that are not retrieved, and some with nothing relevant."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(queries).repeat(rng.integers(1, 9, queries)))
    relevance = rng.integers(1, 4, len(codes)) * (rng.random(len(codes)) < 0.4)
    scores = np.where(rng.random(len(codes)) < 0.1, -np.inf, rng.integers(6, size=len(codes)) / 4).astype(np.float32)
    return Log(relevance, scores, 7 * codes - 20, rng.choice(COUNTRIES, len(codes)), rng.random(queries)[codes] + 0.5)


def make_matrices(queries=12, seed=0):
    """Relevance and scores with a row for each query, and the same as a log whose groups hold whole queries."""
    rng = np.random.default_rng(seed)
    relevance = rng.integers(3, size=(queries, 5)) * (rng.random((queries, 1)) < 0.8)
    scores = (rng.integers(5, size=(queries, 5)) / 4).astype(np.float32)
    relevance[::3, -1], scores[::3, -1] = 0, -np.inf
    others = np.arange(queries), COUNTRIES[np.arange(queries) % 3], rng.random(queries) + 0.5
    return Log(relevance, scores, *others), Log(relevance.ravel(), scores.ravel(), *(own.repeat(5) for own in others))


def split(log):
    return [log.take(log.queries == query) for query in np.unique(log.queries)]


def mean_of(log, kind, k=None, no_relevant="zero", weighted=False):
    values, weights = [], []
    for query in split(log):
        relevant, _, value = naive.of_query(query.relevance, query.scores, [(kind, k)])
        if relevant or no_relevant != "skip":
            values.append(value if relevant else float(no_relevant == "one"))
            weights.append(query.weights[0] if weighted else 1)
    return np.average(values, weights=weights) if values else np.nan


def mean_area(log, weighted=False):
    values, weights = [], []
    for query in split(log.take(log.scores > -np.inf)):
        gaps = np.subtract.outer(query.scores[query.relevance > 0], query.scores[query.relevance == 0])
        if gaps.size:
            values.append((np.sign(gaps).mean(dtype=float) + 1) / 2)
            weights.append(query.weights.sum() if weighted else len(query.scores))
    return np.average(values, weights=weights) if values else np.nan


def report_of(log, weighted=False):
    """What `METRICS` should give."""
    return {
        "ndcg": mean_of(log, "ndcg", 3, weighted=weighted),
        "map": mean_of(log, "average_precision", None, "skip", weighted),
        "precision": mean_of(log, "precision", None, "one", weighted),
        "auc": mean_area(log, weighted),
    }


def close(expected):
    return pytest.approx(expected, rel=1e-13, abs=0, nan_ok=True)


def assert_table(table, log, weighted=False, get=np.asarray):
    assert list(table) == ["group", "n", *METRICS]
    assert list(table["group"]) == sorted(set(log.groups))
    for place, group in enumerate(table["group"]):
        own = log.take(log.groups == group)
        assert get(table["n"])[place] == len(set(own.queries))
        assert {name: get(table[name])[place] for name in METRICS} == close(report_of(own, weighted))
