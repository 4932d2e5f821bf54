"""Per-query metrics on Dask collections."""

from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._aggregations.queries import spread
from fastmetrics._engines.dask import engine

from ..clusters import local_client
from .logs import FUNCTIONS, METRICS, assert_table, close, make_log, make_matrices, mean_of, report_of

LOG = make_log(40)


@pytest.fixture(autouse=True)
def small_buckets(monkeypatch):
    """Five buckets, in three waves."""
    monkeypatch.setattr(spread, "BUCKET_ROWS", len(LOG.scores) // 5 + 1)
    monkeypatch.setattr(engine, "LOCAL_ROOM", len(LOG.scores) * 20)


def frame_of(log, partitions=4):
    columns = log._asdict() | {"queries": [f"query {key}" for key in log.queries]}
    return dd.from_pandas(pd.DataFrame(columns), npartitions=partitions)


def check_frame(frame):
    evaluator, given = fm.RankingEvaluator(METRICS), {"queries": frame.queries, "sample_weight": frame.weights}
    assert evaluator.evaluate(frame.relevance, frame.scores, **given) == close(report_of(LOG, weighted=True))
    assert_table(evaluator.evaluate_by(frame.relevance, frame.scores, groups=frame.groups, **given), LOG, weighted=True)


def test_queries_spread_over_the_partitions_of_a_shuffled_frame():
    check_frame(frame_of(LOG).shuffle("scores", npartitions=9))  # some are empty


def test_on_a_cluster():
    with local_client(threads_per_worker=1) as client, dask.config.set(scheduler=client):
        check_frame(frame_of(LOG))  # each process has its own salt for Python's hashes of strings


def test_no_task_ranks_all_the_rows(monkeypatch):
    sizes, sums_of = [], spread.sums_of
    monkeypatch.setattr(spread, "sums_of", lambda rows, needs: sizes.append(rows.n_rows) or sums_of(rows, needs))
    lazy = [da.from_array(column, 50) for column in LOG[:2]]
    assert fm.ndcg_at_k(*lazy, queries=LOG.queries) == close(mean_of(LOG, "ndcg"))
    assert sum(sizes) == len(LOG.scores) > 2 * max(sizes)


def test_matrices():
    (matrices, log), evaluator = make_matrices(), fm.RankingEvaluator(METRICS)
    lazy = [da.from_array(matrix, (5, 2)) for matrix in matrices[:2]]
    assert evaluator.evaluate(*lazy, matrices.weights) == close(report_of(log, weighted=True))
    assert_table(evaluator.evaluate_by(*lazy, groups=matrices.groups), log)


@pytest.mark.parametrize("k", [1, 7, 60, 1000])
@pytest.mark.parametrize("rounded", [False, True])
def test_one_long_query_is_ranked_from_each_partitions_top_rows(k, rounded):
    scores = LOG.scores + (0 if rounded else np.random.default_rng(0).random(len(LOG.scores), np.float32))
    metrics = {kind: partial(getattr(fm, name), k=k, **options) for kind, (name, options) in FUNCTIONS.items()}
    evaluator, lazy = fm.RankingEvaluator(metrics), [da.from_array(column, 15) for column in (LOG.relevance, scores)]
    assert evaluator.evaluate(*lazy) == close(evaluator.evaluate(LOG.relevance, scores))


def test_without_queries_each_group_is_one():
    evaluator, lazy = fm.RankingEvaluator(METRICS), [da.from_array(column, 50) for column in LOG[:2]]
    tables = (evaluator.evaluate_by(*columns, groups=LOG.groups) for columns in (lazy, LOG[:2]))
    pd.testing.assert_frame_equal(*map(pd.DataFrame, tables), check_exact=True)


def test_refusals():
    relevance, scores, queries = (da.from_array(column, 50) for column in LOG[:3])
    with pytest.raises(ValueError, match="one query"):
        fm.ndcg_at_k(relevance, scores)
    with pytest.raises(ValueError, match=r"y_score must .* NaN at position 77"):
        fm.ndcg_at_k(relevance, da.where(da.arange(len(scores)) == 77, np.nan, scores), queries=queries)
    with pytest.raises(ValueError, match="must be equal within each"):
        fm.ndcg_at_k(relevance, scores, queries=queries, sample_weight=np.arange(len(scores)) // 50)
    with pytest.raises(ValueError, match="empty"):
        fm.ndcg_at_k(relevance[:0], scores[:0], queries=queries[:0])
    for method in (fm.RankingEvaluator().update, fm.RankingEvaluator().bootstrap):
        with pytest.raises(ValueError, match="Dask"):
            method(relevance, scores, queries=queries)
