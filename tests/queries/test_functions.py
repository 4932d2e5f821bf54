"""The six per-query functions."""

from datetime import date, timedelta
from decimal import Decimal
from itertools import permutations

import numpy as np
import pytest
import scipy.sparse
import sklearn.metrics

import fastmetrics

from . import naive
from .logs import FUNCTIONS, close, make_log, make_matrices, mean_of

LOG = make_log()


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_each_form_follows_the_definition(fm, kind):
    name, options = FUNCTIONS[kind]
    function, (matrices, as_log) = getattr(fm, name), make_matrices()
    for k, no_relevant in [(None, "zero"), (2, "one"), (20, "skip")]:
        chosen = options | {"k": k, "no_relevant": no_relevant}
        assert function(*LOG[:2], queries=LOG.queries, **chosen) == close(mean_of(LOG, kind, k, no_relevant))
        weighted = function(*matrices[:2], sample_weight=matrices.weights, **chosen)
        assert weighted == close(mean_of(as_log, kind, k, no_relevant, weighted=True))
    weighted = function(*LOG[:2], queries=LOG.queries, sample_weight=LOG.weights, **options)
    assert weighted == close(mean_of(LOG, kind, weighted=True))


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_ties_give_the_mean_over_all_their_orders(fm, kind):
    name, options = FUNCTIONS[kind]
    relevance, scores = [0, 2, 0, 1, 0, 3], [5, 1, 1, 1, 1, 0]
    rankings = [[0, *order, 3] for order in permutations(relevance[1:5])]
    expected = np.mean([naive.of_ranking(ranked, relevance, (kind, 3)) for ranked in rankings])
    assert getattr(fm, name)(relevance, scores, k=3, **options) == close(expected)


def test_ndcg_agrees_with_scikit_learn(fm):
    rng = np.random.default_rng(0)
    relevance, scores = rng.integers(4, size=(30, 12)), rng.integers(5, size=(30, 12)).astype(np.float32)
    assert fm.ndcg_at_k(relevance, scores, k=5) == close(sklearn.metrics.ndcg_score(relevance, scores, k=5))


def test_not_a_bit_depends_on_the_order_of_the_rows(fm):
    logs = LOG, LOG.take(np.argsort(LOG.queries)), LOG.take(slice(None, None, -1))
    assert len({fm.ndcg_at_k(*log[:2], queries=log.queries, sample_weight=log.weights) for log in logs}) == 1


def test_one_column_needs_queries_or_an_earlier_batch_that_was_wider():
    relevance, scores = np.array([[1], [0], [0], [0]]), np.array([[4.0], [3], [2], [1]])
    evaluator = fastmetrics.RankingEvaluator([fastmetrics.hit_rate_at_k])
    for score in (fastmetrics.hit_rate_at_k, evaluator.update, evaluator.evaluate):
        with pytest.raises(ValueError, match="one query, or 4 queries"):
            score(relevance, scores)
    assert fastmetrics.hit_rate_at_k(relevance[:, 0], scores) == 1
    assert fastmetrics.hit_rate_at_k(relevance, scores, queries=[0, 0, 1, 1]) == 0.5
    evaluator.update([[1, 0]], [[2, 1]])
    evaluator.update(relevance, scores)
    assert evaluator.compute()["hit_rate_at_k"] == 2 / 5


def test_sparse_relevance():
    matrices, _ = make_matrices()
    evaluator = fastmetrics.RankingEvaluator([fastmetrics.recall_at_k, fastmetrics.group_roc_auc_score])
    sparse = scipy.sparse.csr_array(matrices.relevance)
    assert evaluator.evaluate(sparse, matrices.scores) == evaluator.evaluate(*matrices[:2])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_run_joined_onto_its_judgements(library):
    import pandas as pd
    import polars as pl

    keys = {
        "row": np.arange(len(LOG.queries)),
        "user": [f"user {query // 5}" for query in LOG.queries],
        "day": [date(2024, 1, 1) + timedelta(int(query % 5)) for query in LOG.queries],
        "price": [Decimal(int(query)) / 100 for query in LOG.queries],
    }
    judged, run = keys | {"relevance": LOG.relevance}, {"row": keys["row"], "score": LOG.scores}
    if library == "pandas":
        retrieved = pd.DataFrame(run).query("score >= 0")
        rows = pd.DataFrame(judged).merge(retrieved, how="left").sample(frac=1, random_state=0)
        scores = rows["score"].fillna(-np.inf)
    else:
        retrieved = pl.DataFrame(run).filter(pl.col("score") >= 0)
        rows = pl.DataFrame(judged).join(retrieved, "row", how="left").sample(fraction=1, shuffle=True, seed=0)
        scores = rows["score"].fill_null(-np.inf)
    for queries in (rows[["user", "day"]], rows["price"], {"a": rows["user"], "b": rows["day"]}):
        assert fastmetrics.ndcg_at_k(rows["relevance"], scores, queries=queries) == close(mean_of(LOG, "ndcg"))
    with pytest.raises(ValueError, match=r"y_score .*(NaN|null)"):
        fastmetrics.ndcg_at_k(rows["relevance"], rows["score"], queries=rows["user"])


def test_skipping_every_query_warns(fm):
    with pytest.warns(fm.UndefinedMetricWarning, match="No query has a relevant row"):
        assert np.isnan(fm.recall_at_k([0, 0], [1.0, 2.0], no_relevant="skip"))


GOOD = {"y_true": [1, 0, 2], "y_score": [0.5, 0.2, 0.1], "queries": ["a", "b", "a"]}
MATRICES = {"y_true": [[1, 0]] * 3, "y_score": [[0.5, 0.2]] * 3, "queries": None}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_true": [1, -1, 2]}, "y_true must hold relevance .* -1 at position 1"),
        ({"y_true": [1, 0, np.inf]}, "y_true must .* infinity at position 2"),
        ({"y_score": [0.5, np.nan, 0.1]}, "y_score must .* NaN at position 1"),
        ({"y_score": [np.inf, 0, 0]}, "y_score must .* infinity at position 0"),
        ({"y_score": [0.5, 0.2]}, "same length"),
        ({"queries": ["a", None, "a"]}, "queries has 1 null .* position 1"),
        ({"queries": ["a", "b"]}, "queries must have one key for each of the 3 rows"),
        ({"sample_weight": [1, 5, 2]}, "the query 'a' has both 1.0 and 2.0"),
        ({"sample_weight": [1, 5, 2], "queries": {"x": [3, 3, 3], "y": list("aba")}}, r"the query \(3, 'a'\)"),
        ({"sample_weight": [1, 5, 1], "queries": None}, "one query, which has both 1.0 and 5.0"),
        ({"sample_weight": [1, 5]}, "one value for each of the 3 rows"),
        ({"sample_weight": [1, -5, 1]}, "sample_weight must not be negative"),
        ({"sample_weight": [1, np.nan, 1]}, "sample_weight must be finite"),
        ({"sample_weight": [0, 0, 0]}, "sample_weight of zero"),
        ({"sample_weight": [1e308] * 3}, "too large for float64"),
        ({"y_true": [], "y_score": [], "queries": []}, "empty"),
        ({"k": 0}, "k must be an integer of at least 1"),
        ({"gain": "square"}, "gain must be 'linear' or 'exponential'"),
        ({"no_relevant": None}, "no_relevant must be"),
        (MATRICES | {"queries": [1, 2, 3]}, "Each row of a matrix is a query"),
        (MATRICES | {"y_true": [[1, 0], [0, -2], [0, 0]]}, r"-2 at position \(1, 1\)"),
        ({"y_true": np.ones((2, 2, 2)), "y_score": np.ones((2, 2, 2))}, "a vector, or a matrix"),
    ],
)
def test_bad_input_is_named(fm, change, message):
    with pytest.raises(ValueError, match=message):
        fm.ndcg_at_k(**(GOOD | change))
