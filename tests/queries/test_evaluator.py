"""`RankingEvaluator` on rows that are in memory."""

import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._inputs.keys import Keys

from .logs import METRICS, assert_table, close, make_log, make_matrices, mean_of, report_of, split

LOG = make_log()


def streamed(batches, put=np.asarray, weighted=True, grouped=True):
    evaluator = fm.RankingEvaluator(METRICS)
    for batch in batches:
        evaluator.update(
            put(batch.relevance),
            put(batch.scores),
            put(batch.weights) if weighted else None,
            queries=put(batch.queries) if batch.scores.ndim == 1 else None,
            groups=batch.groups if grouped else None,
        )
    return evaluator


def test_the_defaults_rank_once_and_equal_the_functions():
    evaluator = fm.RankingEvaluator()
    log = LOG._replace(queries=LOG.queries % 4)  # so that the lists are longer than 10
    with mock.patch.object(CPU, "rank_queries", wraps=CPU.rank_queries) as rank:
        report = evaluator.evaluate(*log[:2], queries=log.queries)
    names = ["ndcg_at_k", "average_precision_at_k", "recall_at_k", "reciprocal_rank_at_k"]
    assert rank.call_count == 1 and isinstance(evaluator, fm.Evaluator) and isinstance(report, fm.Report)
    assert report.flatten() == {name: getattr(fm, name)(*log[:2], k=10, queries=log.queries) for name in names}


@pytest.mark.parametrize("weighted", [False, True])
def test_rows_at_hand(device, weighted):
    evaluator, arrays = fm.RankingEvaluator(METRICS), [device.put(array) for array in LOG[:2]]
    given = {"queries": device.put(LOG.queries), "sample_weight": device.put(LOG.weights) if weighted else None}
    assert evaluator.evaluate(*arrays, **given) == close(report_of(LOG, weighted))
    assert_table(evaluator.evaluate_by(*arrays, groups=LOG.groups, **given), LOG, weighted, device.get)


@pytest.mark.parametrize("weighting", ["size", "positives", "uniform"])
def test_group_roc_auc_equals_its_function(weighting):
    log, metric = LOG.take(LOG.scores > -np.inf), partial(fm.group_roc_auc_score, weighting=weighting)
    weights = log.weights * (log.queries % 3 > 0)
    report = fm.RankingEvaluator([metric]).evaluate(*log[:2], weights, queries=log.queries)
    expected = metric(log.relevance > 0, log.scores, log.queries, sample_weight=weights)
    assert report["group_roc_auc_score"] == close(expected)


def test_a_query_may_be_spread_over_batches(device):
    evaluator = streamed(LOG.batches(4), device.put)
    assert evaluator.compute() == close(report_of(LOG, weighted=True))
    assert_table(evaluator.compute_by(), LOG, True, device.get)
    assert evaluator.compute() == streamed(LOG.batches(3)[::-1], device.put, grouped=False).compute()


def test_many_small_batches_of_changing_dtypes():
    log = make_log(80)
    batches = log.batches(300)
    batches[::2] = [each._replace(scores=each.scores.astype("f2"), queries=each.queries * 1.0) for each in batches[::2]]
    evaluator = streamed(batches)
    assert evaluator.compute() == close(report_of(log, weighted=True))
    assert_table(evaluator.compute_by(), log, weighted=True)


def test_matrices_keep_a_constant_state(device):
    matrices, log = make_matrices()
    evaluator = streamed(matrices.batches(5), device.put)
    assert evaluator.compute() == close(report_of(log, weighted=True))
    assert_table(evaluator.compute_by(), log, True, device.get)
    sizes = [len(pickle.dumps(streamed([matrices] * count).state_dict()["state"])) for count in (2, 30)]
    assert sizes[0] == sizes[1]


def test_a_matrix_batch_of_one_may_be_squeezed():
    matrices, log = make_matrices()
    evaluator = streamed([matrices.take(slice(2, None))], grouped=False)
    evaluator.update(matrices.relevance[0], matrices.scores[0], matrices.weights[0])
    evaluator.update(matrices.relevance[1:2], matrices.scores[1], matrices.weights[1:2])
    assert evaluator.compute() == close(report_of(log, weighted=True))


def test_vectors_without_queries_are_one_query_over_all_batches(device):
    log, evaluator = LOG.take(slice(12))._replace(queries=np.zeros(12)), fm.RankingEvaluator(METRICS)
    for batch in log.batches(3):
        evaluator.update(device.put(batch.relevance), device.put(batch.scores), groups=batch.groups)
    assert evaluator.compute() == close(report_of(log))
    assert_table(evaluator.compute_by(), log, get=device.get)


def test_the_caller_may_overwrite_a_batch():
    log = make_log()
    evaluator = streamed([log])
    for column in log:
        column.fill(1)
    assert_table(evaluator.compute_by(), LOG, weighted=True)


@pytest.mark.parametrize("form", ["long", "matrices"])
def test_merging_and_saving(device, form):
    data, log = (LOG, LOG) if form == "long" else make_matrices()
    first, second, third = data.batches(3)
    loaded, other = fm.RankingEvaluator(METRICS), streamed([second], device.put)
    loaded.load_state_dict(streamed([first], device.put).state_dict())
    before = other.state_dict()
    restored = pickle.loads(pickle.dumps(loaded.merge(other).merge(fm.RankingEvaluator(METRICS))))
    evaluator = streamed([third], device.put).merge(restored)
    assert other.state_dict() == before
    assert evaluator.compute() == close(report_of(log, weighted=True))
    assert_table(evaluator.compute_by(), log, True, device.get)
    evaluator.reset()
    with pytest.raises(ValueError, match="No row counts"):
        evaluator.compute()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_true": [1, -1]}, "y_true must .* -1 at position 1"),
        ({"y_pred": [np.nan, 0.2]}, "y_pred must .* NaN at position 0"),
        ({"queries": ["c", None]}, "queries has 1 null"),
        ({"queries": [1, 2]}, "both strings and numbers"),
        ({"queries": ["c", "c"]}, "the query 'c' has both 2.0 and 3.0"),
        ({"queries": ["c", "a"]}, "the query 'a' has both 1.0 and 3.0"),
        ({"queries": ["c", "b"], "sample_weight": None}, "the query 'b' has both 1.0 and 4.0"),
        ({"queries": None, "sample_weight": None}, "vectors without queries follow vectors with queries"),
        ({"y_true": [[1, 0], [0, 1]], "y_pred": [[0.5, 0.1], [0.2, 0.3]], "queries": None}, "matrices follow vectors"),
        ({"groups": [1, 2]}, "in every batch or in none"),
    ],
)
def test_a_bad_batch_leaves_the_state_as_it_was(device, change, message):
    evaluator = fm.RankingEvaluator()
    evaluator.update([1], device.put(np.ones(1)), queries=["a"])
    evaluator.update([1], device.put(np.ones(1)), [4], queries=["b"])
    before = evaluator.state_dict()
    batch = {"y_true": [1, 0], "y_pred": [0.5, 0.2], "sample_weight": [2, 3], "queries": ["c", "d"]} | change
    with pytest.raises(ValueError, match=message):
        evaluator.update(**batch | {"y_pred": device.put(np.array(batch["y_pred"]))})
    assert evaluator.state_dict() == before


def test_a_weight_must_not_change_after_loading_or_in_a_merge():
    loaded, changed = pickle.loads(pickle.dumps(streamed([LOG]))), LOG.take([0])._replace(weights=np.array([9]))
    with pytest.raises(ValueError, match=f"the query {LOG.queries[0]} has both"):
        loaded.update(*changed[:2], queries=changed.queries, groups=changed.groups)
    with pytest.raises(ValueError, match=f"the query {LOG.queries[0]} has both"):
        loaded.merge(streamed([changed]))
    assert loaded.compute() == close(report_of(LOG, weighted=True))


def test_keys_that_share_a_hash_may_differ_in_weight():
    with mock.patch.object(Keys, "hashes", lambda keys: np.zeros(len(keys), np.uint64)):
        assert streamed(LOG.batches(9)).compute() == close(report_of(LOG, weighted=True))


def test_each_evaluator_names_the_one_that_takes_a_metric():
    for metric in (fm.ndcg_at_k, fm.group_roc_auc_score):
        with pytest.raises(ValueError, match="A RankingEvaluator takes it"):
            fm.BinaryEvaluator([metric])
    with pytest.raises(ValueError, match="BinaryEvaluator"):
        fm.RankingEvaluator([fm.roc_auc_score])
    for metric in (partial(fm.ndcg_at_k, queries=[1]), partial(fm.group_roc_auc_score, groups=[1])):
        with pytest.raises(ValueError, match="must not bind"):
            fm.RankingEvaluator([metric])
    with pytest.raises(ValueError, match="had no groups"):
        streamed([LOG], grouped=False).compute_by()


@pytest.mark.parametrize("by_group", [False, True])
def test_a_paired_bootstrap_is_that_of_the_differences_between_queries(device, by_group):
    """A mean error over one row for each query draws the same queries, or the same groups, from the same seed."""
    baseline = LOG._replace(scores=np.random.default_rng(1).permutation(LOG.scores))
    settings = {"n_resamples": 20, "random_state": 3}
    interval = fm.RankingEvaluator([fm.ndcg_at_k]).bootstrap(
        *map(device.put, LOG[:2]),
        queries=LOG.queries,
        sample_weight=LOG.weights,
        baseline=device.put(baseline.scores),
        groups=LOG.queries % 5 if by_group else None,
        **settings,
    )["ndcg_at_k"]
    new, old = ([mean_of(query, "ndcg") for query in split(log)] for log in (LOG, baseline))
    keys, firsts = np.unique(LOG.queries, return_index=True)
    expected = fm.RegressionEvaluator([fm.mean_absolute_error]).bootstrap(
        np.zeros(len(keys)),
        new,
        sample_weight=LOG.weights[firsts],
        baseline=old,
        groups=keys % 5 if by_group else None,
        **settings,
    )["mean_absolute_error"]
    assert interval.low < interval.high
    for field in ("estimate", "low", "high"):
        assert getattr(interval, field) == pytest.approx(getattr(expected, field), abs=1e-14)


def test_bootstrap_draws_the_rows_of_a_matrix_as_queries():
    (matrices, log), evaluator = make_matrices(), fm.RankingEvaluator(METRICS)
    intervals = evaluator.bootstrap(*matrices[:2], n_resamples=9, random_state=0)
    assert intervals == evaluator.bootstrap(*log[:2], queries=log.queries, n_resamples=9, random_state=0)
    with pytest.raises(ValueError, match="only one"):
        evaluator.bootstrap(*log[:2])
    with pytest.raises(ValueError, match=r"baseline must .* NaN"):
        evaluator.bootstrap(*matrices[:2], baseline=matrices.scores * np.nan)


def test_a_query_may_be_spread_over_ranks(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    commands = [[sys.executable, "-m", "tests.queries.rank_worker", str(rank), tmp_path] for rank in range(2)]
    processes = [subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) for command in commands]
    try:
        assert [process.wait(240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    for rank in range(2):
        results = pickle.loads((tmp_path / str(rank)).read_bytes())
        assert results["overall"] == close(report_of(LOG, weighted=True))
        assert_table(results["by group"], LOG, weighted=True)
        assert results["matrices on one rank"] == close(report_of(make_matrices()[1]))
        assert "the query 'a' has both 1.0 and 2.0" in results["two weights"]


def test_the_state_follows_the_first_batch_onto_a_device(gpu):
    first, second, third = LOG.batches(3)
    evaluator = pickle.loads(pickle.dumps(streamed([first])))
    evaluator.update(*map(gpu.put, second[:2]), second.weights, queries=second.queries, groups=second.groups)
    evaluator.update(*third[:2], third.weights, queries=third.queries, groups=third.groups)
    assert evaluator.compute() == close(report_of(LOG, weighted=True))
    assert isinstance(evaluator.compute_by()["ndcg"], gpu.array_type)
