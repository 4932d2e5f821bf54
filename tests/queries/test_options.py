"""Levels of relevance, padding, weights for each row, and updates that do not wait."""

import pickle
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm

from ..cuda.devices import activated
from ..cuda.emulator.machine import MACHINE
from .logs import FUNCTIONS, METRICS, assert_table, close, make_log, make_matrices, mean_of, report_of

LOG = make_log()
YES_OR_NO = {kind: partial(getattr(fm, name), **own) for kind, (name, own) in FUNCTIONS.items() if "ndcg" not in kind}


def at_level(log, level):
    return log._replace(relevance=log.relevance >= level)


def test_each_level_of_relevance_has_its_own_ranking(device):
    metrics = {kind: partial(metric, k=3, min_relevance=2, no_relevant="skip") for kind, metric in YES_OR_NO.items()}
    expected = {kind: mean_of(at_level(LOG, 2), kind, 3, "skip") for kind in metrics}
    metrics |= {"ndcg": fm.ndcg_at_k, "r": fm.r_precision, "r3": partial(fm.r_precision, min_relevance=3)}
    expected["ndcg"], expected["r"] = mean_of(LOG, "ndcg"), mean_of(LOG, "r_precision")
    expected["r3"] = mean_of(at_level(LOG, 3), "r_precision")
    assert fm.RankingEvaluator(metrics).evaluate(*map(device.put, LOG[:2]), queries=LOG.queries) == close(expected)
    with pytest.raises(ValueError, match=r"-1 at position 1.*ignore_index"):
        fm.recall_at_k([2, -1], device.put(np.ones(2)), min_relevance=2)


def test_a_level_holds_for_the_rows_that_dask_leaves_behind():
    da = pytest.importorskip("dask.array")
    rows = LOG.relevance, np.random.default_rng(0).random(len(LOG.scores))
    evaluator = fm.RankingEvaluator({str(level): partial(fm.recall_at_k, k=9, min_relevance=level) for level in (1, 3)})
    assert evaluator.evaluate(*(da.from_array(each, chunks=30) for each in rows)) == close(evaluator.evaluate(*rows))


@pytest.mark.parametrize("padding", [-100, np.nan])
def test_padded_vectors(device, padding):
    is_padding = (np.arange(len(LOG.scores)) % 3 == 0) | (LOG.queries == LOG.queries[1])
    padded = LOG._replace(
        relevance=np.where(is_padding, padding, LOG.relevance),
        scores=np.where(is_padding, np.float32("nan"), LOG.scores),
        weights=np.where(is_padding, -1, LOG.weights),
    )
    evaluator = fm.RankingEvaluator(METRICS, ignore_index=padding)
    for batch in [padded.take(is_padding), *padded.batches(4)]:
        evaluator.update(*map(device.put, batch[:2]), batch.weights, queries=batch.queries, groups=batch.groups)
    assert evaluator.compute() == close(report_of(LOG.take(~is_padding), weighted=True))
    assert_table(evaluator.compute_by(), LOG.take(~is_padding), True, device.get)


def test_padded_matrices(device):
    matrices, log = make_matrices()
    is_padding = np.arange(5) >= np.arange(12)[:, None] % 6
    arrays = np.where(is_padding, -1, matrices.relevance), np.where(is_padding, np.float32("inf"), matrices.scores)
    evaluator = fm.RankingEvaluator(METRICS, ignore_index=-1)
    evaluator.update(*map(device.put, arrays), np.where(is_padding.all(axis=1), np.nan, matrices.weights))
    assert evaluator.compute() == close(report_of(log.take(~is_padding.ravel()), weighted=True))


@pytest.mark.parametrize("weighting", ["size", "uniform"])
@pytest.mark.parametrize("scale", [1, 1e-200])
def test_group_auc_streams_with_a_weight_for_each_row(device, weighting, scale):
    metric = partial(fm.group_roc_auc_score, weighting=weighting)
    log = LOG._replace(weights=np.random.default_rng(0).integers(4, size=len(LOG.scores)) * scale)
    ranked = log.take(log.scores > -np.inf)
    rows = ranked.relevance > 0, ranked.scores, ranked.queries
    expected = metric(*rows, sample_weight=ranked.weights)
    assert metric(*map(device.put, rows), sample_weight=ranked.weights) == close(expected)
    evaluator = fm.RankingEvaluator([metric])
    for batch in [log.take([0]), log.take([1]), *log.take(slice(2, None)).batches(3)]:
        evaluator.update(*map(device.put, batch[:2]), batch.weights, queries=batch.queries)
        evaluator = pickle.loads(pickle.dumps(evaluator))
    assert evaluator.compute()["group_roc_auc_score"] == close(expected)
    with pytest.raises(ValueError, match="lacks 'one weight for each query'"):
        fm.RankingEvaluator().load_state_dict(evaluator.state_dict())


def test_group_auc_takes_a_weight_for_each_cell_of_a_matrix(device):
    rng = np.random.default_rng(0)
    true, scores, weights = rng.integers(2, size=(6, 5)), rng.random((6, 5)), rng.random((6, 5))
    expected = fm.group_roc_auc_score(true.ravel(), scores.ravel(), np.arange(30) // 5, sample_weight=weights.ravel())
    evaluator = fm.RankingEvaluator([fm.group_roc_auc_score])
    evaluator.update(true, device.put(scores), weights)
    assert evaluator.compute()["group_roc_auc_score"] == close(expected)
    with pytest.raises(ValueError, match="Only group_roc_auc_score"):
        fm.RankingEvaluator(METRICS).update(true, device.put(scores), weights)


@pytest.mark.parametrize("options", [{}, {"ignore_index": -1, "nan_policy": "omit"}, {"inputs": "ids"}], ids=str)
def test_whole_queries_do_not_wait_for_a_device(options):
    matrices, _ = make_matrices()
    rows = matrices.relevance, matrices.relevance[::-1] if "inputs" in options else matrices.scores, matrices.weights
    metrics = METRICS | {"r": partial(fm.r_precision, min_relevance=2)}
    with activated("emulated") as device:
        evaluator, batch = fm.RankingEvaluator(metrics, **options), list(map(device.put, rows))
        record = MACHINE.new_record()
        for _ in range(3):
            evaluator.update(*batch)
        assert record.waits == 0
        assert evaluator.compute() == close(fm.RankingEvaluator(metrics, **options).evaluate(*rows))
        evaluator, groups, record = evaluator._blank(), device.put(np.arange(12) % 2), MACHINE.new_record()
        evaluator.update(*batch, groups=groups)
        assert record.waits == 1


@pytest.mark.parametrize("bad", range(3))
def test_a_device_names_the_first_bad_batch_later(gpu, bad):
    evaluator = fm.RankingEvaluator([fm.group_roc_auc_score, fm.ndcg_at_k])
    for batch in range(4):
        arrays = [np.ones((2, 3)), np.ones((2, 3)), np.ones(2)]
        arrays[bad][1] = np.nan if batch >= 2 else 1
        evaluator.update(*map(gpu.put, arrays))
    with pytest.raises(ValueError, match="Bad input in batch 2"):
        evaluator.compute()


def test_weighted_group_auc_finishes_on_the_device():
    def bytes_to_host(rows):
        rng = np.random.default_rng(0)
        with activated("emulated") as device:
            arrays = np.arange(rows) % 2, rng.random(rows), np.arange(rows) // 4, rng.random(rows)
            *data, weights = map(device.put, arrays)
            record = MACHINE.new_record()
            fm.group_roc_auc_score(*data, sample_weight=weights)
        return record.bytes_to_host

    assert bytes_to_host(200) == bytes_to_host(800)


def test_compare_takes_padding_and_id_lists():
    is_padding = np.arange(len(LOG.scores)) % 3 == 0
    table = LOG._replace(relevance=np.where(is_padding, -1, LOG.relevance))._asdict()
    result = fm.RankingEvaluator(METRICS, ignore_index=-1).compare(
        table, target="relevance", predictions=["scores"], queries="queries", sample_weight="weights"
    )
    assert dict(zip(result["metric"], result["estimate"], strict=True)) == close(report_of(LOG.take(~is_padding), True))
    lists = pytest.importorskip("polars").DataFrame({"bought": [[1], [], [2, 3]] * 9, "top": [[1, 2], [4], [3]] * 9})
    result = fm.RankingEvaluator([fm.recall_at_k], inputs="ids").compare(lists, target="bought", predictions=["top"])
    assert result["low"][0] < result["estimate"][0] == 0.5 < result["high"][0]
