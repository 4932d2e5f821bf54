"""Metrics and evaluators on Dask collections."""

import os
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import ml_dtypes
import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from fastmetrics._aggregations import waves
from fastmetrics._aggregations.areas import ranges
from fastmetrics._engines.dask import engine
from fastmetrics._inputs import placement

from .clusters import dies_once, local_client
from .evaluators.setups import assert_report, named, weights_for
from .metrics.catalogue import BASIC_CASES, CASES, make_data
from .metrics.compare import assert_close, quietly, takes_weights
from .metrics.test_sizes import SHAPES, ranked_data

CORE = """mean_squared_error root_mean_squared_log_error r2_score accuracy_score confusion_matrix f1_score
    specificity_score log_loss roc_curve roc_auc_score precision_recall_curve average_precision_score auc"""
REFUSED = {"metric_at_thresholds"}  # with another library's function


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
        yield


@pytest.fixture
def small_ranges(monkeypatch):
    monkeypatch.setattr(waves, "RANGE_ROWS", 256)
    monkeypatch.setattr(waves, "SAMPLES_PER_RANGE", 16)
    monkeypatch.setattr(engine, "LOCAL_ROOM", 256 * 8 * 5)


def unaligned(true, predicted):
    rest = len(true) - 8
    return da.from_array(true, ((7, 0, 1, rest), *true.shape[1:])), da.from_array(
        predicted, (rest // 2, 2)[: predicted.ndim]
    )


@pytest.mark.parametrize("case", BASIC_CASES + [case for case in CASES if case.name in CORE.split()], ids=str)
def test_like_arrays_in_memory(case):
    data, metric = make_data(case.kind), partial(quietly, getattr(fm, case.name), **case.options)
    if case.name in REFUSED or case.options.get("samplewise"):
        with pytest.raises(ValueError, match="Dask collections"):
            metric(*unaligned(*data))
        return
    assert_close(metric(*unaligned(*data)), metric(*data))
    if takes_weights(case) and case in BASIC_CASES:
        weights = weights_for(60)
        lazy = metric(data[0], da.from_array(data[1], 40), sample_weight=da.from_array(weights, 25))
        assert_close(lazy, metric(*data, sample_weight=weights))


def test_evaluate_images():
    rng = np.random.default_rng(0)
    true, logits = rng.integers(4, size=(6, 4, 5)), rng.normal(size=(6, 3, 4, 5))
    true[:2] = 3
    metrics = named("jaccard_score roc_auc_score") | named("roc_auc_score", multi_class="ovo")
    evaluator = fm.MulticlassEvaluator(metrics, labels=3, from_logits=True, ignore_index=3)
    assert_report(
        evaluator.evaluate(da.from_array(true, 2), da.from_array(logits, 3)), evaluator.evaluate(true, logits)
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_ranges_stay_small_on_any_scores(small_ranges, monkeypatch, shape):
    (true, scores), sizes, rank = ranked_data(3000, shape), [], ranges._range_curve

    def counted(*arguments):
        sizes.append(sum(len(side.scores) for block in arguments[-1] for side in block))
        return rank(*arguments)

    monkeypatch.setattr(ranges, "_range_curve", counted)
    lazy, weights = unaligned(true, scores), np.random.default_rng(0).random(3000)
    assert fm.roc_auc_score(*lazy) == fm.roc_auc_score(true, scores)
    assert_close(fm.roc_curve(*lazy), fm.roc_curve(true, scores), 0)
    for metric in (fm.average_precision_score, partial(fm.roc_auc_score, max_fpr=0.9)):
        assert_close(metric(*lazy, sample_weight=weights), metric(true, scores, sample_weight=weights))
    assert max(sizes) < 3 * waves.RANGE_ROWS


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "i4", "i8", "?"], ids=str)
def test_dtypes_of_scores(small_ranges, dtype):
    true, scores = ranked_data(1000, "few distinct")
    scores = scores.astype(dtype) + 2**60 if dtype == "i8" else scores.astype(dtype)
    assert fm.roc_auc_score(*unaligned(true, scores)) == fm.roc_auc_score(true, scores)
    np.testing.assert_array_equal(
        *(fm.precision_recall_curve(*data)[2] for data in (unaligned(true, scores), (true, scores)))
    )


@pytest.mark.parametrize("dtype", ["int64", "Int64", "bool", "category", "str", "object"])
def test_frames_of_unknown_length(dtype):
    true, scores = make_data("binary_scores")
    frame = pd.DataFrame({"y": pd.Series(true).astype(dtype), "p": scores, "q": 1 - scores, "row": range(60)})
    lazy = dd.from_pandas(frame, npartitions=4)
    lazy, frame = lazy[lazy.row >= 20], frame[20:]  # leaves a partition empty
    for metric in (fm.roc_auc_score, fm.log_loss):
        assert_close(metric(lazy.y, lazy.p), metric(frame.y, frame.p))
    assert_close(fm.log_loss(lazy.y, lazy[["q", "p"]]), fm.log_loss(frame.y, frame.p))
    assert_close(fm.confusion_matrix(lazy.y, lazy.y), fm.confusion_matrix(frame.y, frame.y))
    evaluator = fm.BinaryEvaluator(pos_label="1" if dtype == "str" else 1)
    assert_report(evaluator.evaluate(lazy.y, lazy.p), evaluator.evaluate(frame.y, frame.p))


def test_unknown_chunks_stay_unknown_to_the_caller():
    true, scores = unaligned(*make_data("binary_scores"))
    true, scores = true[true >= 0], scores[scores >= 0]
    assert fm.roc_auc_score(true, scores) == fm.roc_auc_score(*make_data("binary_scores")) and np.isnan(true.shape[0])


class Wrapper:
    """As xarray's arrays are."""

    def __init__(self, graph):
        self.__dask_graph__ = lambda: graph

    __dask_graph__ = None

    def __array__(self, dtype=None, copy=None):
        return np.arange(2)


def test_a_wrapper_is_read_only_if_it_holds_no_collection():
    assert fm.f1_score([0, 1], Wrapper(None)) == 1
    with pytest.raises(TypeError, match="must be a Dask array"):
        fm.f1_score([0, 1], Wrapper({}))


def test_bad_input():
    true, scores = make_data("binary_scores")
    scores[41] = np.nan
    for metric in (fm.roc_auc_score, fm.log_loss, fm.mean_squared_error):
        with pytest.raises(ValueError, match="NaN at position 41"):
            metric(*unaligned(true, scores))
    with pytest.raises(ValueError, match="NaN at position 41"):
        fm.BinaryEvaluator().evaluate(*unaligned(true, scores))
    with pytest.raises(ValueError, match="null"):
        fm.f1_score([0, 1], dd.from_pandas(pd.Series([1, None], dtype="Int64"), npartitions=1))
    with pytest.raises(ValueError, match="masked"):
        fm.f1_score([0, 1], da.ma.masked_equal(da.arange(2), 1))
    with pytest.raises(ValueError, match="same length"):
        fm.f1_score(da.ones(3), da.ones(4))


@pytest.mark.parametrize(
    "call",
    [
        lambda true, scores: fm.roc_auc_score(true, np.ones(60)),
        lambda true, scores: fm.BinaryEvaluator().update(true, scores),
        lambda true, scores: fm.BinaryEvaluator().update(true, np.ones(60)),
        lambda true, scores: fm.BinaryEvaluator().bootstrap(true, scores),
        lambda true, scores: fm.roc_auc_test(true, scores, scores),
    ],
)
def test_nothing_is_loaded_whole_in_silence(call):
    with pytest.raises(ValueError, match="Dask collection"):
        call(*unaligned(*make_data("binary_scores")))


def test_a_curve_that_is_too_long_to_gather(small_ranges, monkeypatch):
    monkeypatch.setattr(placement, "MAX_GATHERED_VALUES", 100)
    with pytest.raises(ValueError, match="limit of 100 values from a Dask collection"):
        fm.roc_curve(*unaligned(*ranked_data(3000)))


def test_a_cluster_that_loses_a_worker(small_ranges, tmp_path):
    (true, scores), flag = ranked_data(20_000), str(tmp_path / "flag")
    with local_client(threads_per_worker=1) as client, dask.config.set(scheduler=client):
        before = set(client.run(os.getpid).values())
        lazy = da.from_array(true, 3000), da.from_array(scores, 3000).map_blocks(dies_once, flag, meta=scores[:0])
        assert fm.roc_auc_score(*lazy) == fm.roc_auc_score(true, scores)
        assert not before <= set(client.run(os.getpid).values())
        assert_report(fm.BinaryEvaluator().evaluate(*lazy), fm.BinaryEvaluator().evaluate(true, scores))
        assert_close(fm.roc_curve(*lazy), fm.roc_curve(true, scores), 0)
        assert_close(fm.r2_score(*lazy), fm.r2_score(true, scores))
