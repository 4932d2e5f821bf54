"""NDCG within queries, beside one ROC AUC and beside the peers. Answers are checked before anything is timed."""

from functools import cache, partial

import data
import numpy as np
import pytest
from test_evaluators import measure
from test_speed import TOLERANCE, agree

import fastmetrics as fm

K, LENGTH = 10, 100
QUERIES = data.ROWS // LENGTH
PEER_TOLERANCE = 1e-5  # torchmetrics works in float32, and Polars breaks the few ties by position


@cache
def log(order):
    """The usual labels and scores, with each row's query."""
    rows = np.random.default_rng(1).permutation(data.ROWS) if order == "shuffled" else slice(None)
    return tuple(column[rows] for column in (*data.made(data.scores), np.arange(QUERIES).repeat(LENGTH)))


def ndcg_of(relevance, scores, queries):
    return partial(fm.ndcg_at_k, relevance, scores, k=K, queries=queries)


@cache
def reference():
    from sklearn.metrics import ndcg_score

    return ndcg_score(*(column.reshape(QUERIES, LENGTH) for column in data.made(data.scores)), k=K)


@pytest.mark.parametrize("order", ["adjacent", "shuffled"])
def test_ndcg(benchmark, record, order):
    ours, usual = ndcg_of(*log(order)), partial(fm.roc_auc_score, *data.made(data.scores))
    assert agree(ours(), reference(), TOLERANCE)
    usual()  # so that it is compiled before the clock starts
    measure(benchmark, record, f"NDCG@{K}, {QUERIES:,} queries of {LENGTH} rows, {order}", ours, "one ROC AUC", usual)


def test_the_four_defaults_together(benchmark, record):
    relevance, scores, queries = log("adjacent")
    ours = partial(fm.RankingEvaluator().evaluate, relevance, scores, queries=queries)
    alone = tuple(getattr(fm, name)(relevance, scores, k=K, queries=queries) for name in ours())
    assert agree(tuple(ours().values()), alone, TOLERANCE)
    measure(benchmark, record, "Four ranking metrics", ours, "NDCG alone", ndcg_of(relevance, scores, queries))


def test_beside_torchmetrics(benchmark, record):
    """On a tenth of the rows, because it takes a step of Python for each query."""
    torch, retrieval = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.retrieval")
    columns = [column[: data.ROWS // 10] for column in log("adjacent")]
    relevance, scores, queries = map(torch.from_numpy, columns)

    def theirs():
        metric = retrieval.RetrievalNormalizedDCG(top_k=K)
        metric.update(scores, relevance, queries)
        return metric.compute().item()

    ours = ndcg_of(*columns)
    assert agree(ours(), theirs(), PEER_TOLERANCE)
    measure(benchmark, record, f"NDCG@{K}, {QUERIES // 10:,} queries of {LENGTH} rows", ours, "torchmetrics", theirs)


def test_beside_polars(benchmark, record):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(dict(zip(("relevance", "score", "query"), log("adjacent"), strict=True)))

    def theirs():
        discounts = (pl.int_range(pl.len()).head(K) + 2).log(2)
        gained = (pl.col("relevance").sort_by("score", descending=True).head(K) / discounts).sum()
        ideal = (pl.col("relevance").sort(descending=True).head(K) / discounts).sum()
        return frame.group_by("query").agg(ndcg=(gained / ideal).fill_nan(0))["ndcg"].mean()

    ours = ndcg_of(*log("adjacent"))
    assert agree(ours(), theirs(), PEER_TOLERANCE)
    measure(benchmark, record, f"NDCG@{K}, {QUERIES:,} queries of {LENGTH} rows", ours, "a Polars group_by", theirs)
