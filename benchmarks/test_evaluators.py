"""Evaluators beside the functions and the peers, and at sizes that do not fit in memory."""

import pickle
import re
import tracemalloc
from functools import partial
from pathlib import Path
from time import perf_counter

import data
import numpy as np
import pytest
from test_speed import ROUNDS, TOLERANCE, agree, race

import fastmetrics as fm

BATCH = 4096


def measure(benchmark, record, title, ours, beside, other, rounds=ROUNDS):
    record(
        "evaluators", {"title": title, "beside": beside, "seconds": race(benchmark, ours, {"other": other}, {}, rounds)}
    )


def by_functions(report, true, scores):
    for name in report:
        yield getattr(fm, name)(
            true, scores if name in ("roc_auc_score", "average_precision_score", "log_loss") else scores >= 0.5
        )


def test_eight_metrics_together(benchmark, record):
    inputs = data.made(data.scores)
    ours = partial(fm.BinaryEvaluator().evaluate, *inputs)
    assert agree(tuple(ours().values()), tuple(by_functions(ours(), *inputs)), TOLERANCE)
    measure(benchmark, record, "Eight binary metrics", ours, "ROC AUC alone", partial(fm.roc_auc_score, *inputs))


def streamed(evaluator, batches):
    evaluator.reset()
    for batch in batches:
        evaluator.update(*batch)
    return evaluator.compute()


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_batches_against_one_call(benchmark, record, library):
    inputs, evaluator = data.made(data.scores), fm.BinaryEvaluator()
    convert = np.asarray if library == "numpy" else pytest.importorskip("torch").from_numpy
    batches = [[convert(array[start : start + BATCH]) for array in inputs] for start in range(0, data.ROWS, BATCH)]
    ours, once = partial(streamed, evaluator, batches), partial(evaluator.evaluate, *inputs)
    assert agree(tuple(ours().values()), tuple(once().values()), TOLERANCE)
    measure(benchmark, record, f"The same in {library} batches of 4,096", ours, "one call", once)


@pytest.mark.parametrize("validates", [True, False])
def test_update_against_torchmetrics(benchmark, record, validates):
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchmetrics")
    true, scores = (torch.from_numpy(array).split(BATCH) for array in data.scores(100 * BATCH))
    names = "AUROC AveragePrecision Accuracy Precision Recall Specificity F1Score"  # it has no log loss
    collection = peer.MetricCollection(
        [getattr(peer, name)("binary", validate_args=validates) for name in names.split()]
    )
    evaluator = fm.BinaryEvaluator()

    def ours():
        evaluator.reset()
        return list(map(evaluator.update, true, scores))

    def theirs():
        collection.reset()
        return list(map(collection.update, scores, true))

    ours(), theirs()
    assert agree(collection.compute()["BinaryAUROC"].item(), evaluator.compute()["roc_auc_score"], 1e-5)
    beside = "MetricCollection" + ", unchecked" * (not validates)
    measure(benchmark, record, "100 updates with tensors of 4,096 rows", ours, beside, theirs)


def test_segmentation(benchmark, record):
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    true, logits = (
        torch.from_numpy(rng.integers(21, size=(8, 512, 512))),
        torch.from_numpy(rng.random((8, 21, 512, 512), "f4")),
    )
    ours = partial(fm.MulticlassEvaluator([fm.jaccard_score], labels=21).evaluate, true, logits)
    assert agree(ours()["jaccard_score"], fm.jaccard_score(true.ravel(), logits.argmax(1).ravel(), average="macro"), 0)
    measure(benchmark, record, "mIoU, 8 x 21 x 512 x 512", ours, "torch.argmax alone", partial(logits.argmax, 1))


def test_bootstrap_against_rapidstats(benchmark, record):
    resamples = 200
    peer, series, inputs = pytest.importorskip("rapidstats"), pytest.importorskip("polars").Series, data.scores(10**6)
    ours = partial(fm.BinaryEvaluator([fm.roc_auc_score]).bootstrap, *inputs, n_resamples=resamples, random_state=0)
    theirs = partial(peer.Bootstrap(iterations=resamples, seed=0).roc_auc, *map(series, inputs))
    interval = ours()["roc_auc_score"]
    assert agree(interval.standard_error, fm.roc_auc_interval(*inputs).standard_error, 0.2)
    measure(benchmark, record, f"bootstrap, {resamples} resamples of 1 million rows", ours, "rapidstats", theirs, 3)


def test_a_billion_bfloat16_scores(record):
    torch, (true, scores) = pytest.importorskip("torch"), data.made(data.scores)
    batches = list(
        zip(torch.from_numpy(true).split(100_000), torch.from_numpy(scores).bfloat16().split(100_000), strict=True)
    )
    evaluator = fm.BinaryEvaluator([fm.roc_auc_score])
    expected, most = streamed(evaluator, batches), 0
    start = perf_counter()
    assert streamed(evaluator, batches * 100) == expected
    seconds = perf_counter() - start
    tracemalloc.start()
    for batch in batches:
        evaluator.update(*batch)
        most = max(most, tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    memory = f"state of at most {most / 1e6:.1f} MB, {len(pickle.dumps(evaluator)) / 1e6:.1f} MB saved"
    record("scale", {"title": "ROC AUC of 1 billion bfloat16 scores, streamed", "seconds": seconds, "memory": memory})


def test_dask_on_two_small_workers(record, tmp_path):
    da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
    rng, rows, chunk = np.random.default_rng(0), 400_000_000, 5_000_000
    true, scores = np.empty(rows, bool), np.empty(rows, "f4")
    for start in range(0, rows, chunk):
        true[start : start + chunk] = rng.random(chunk, "f4") < 0.3
        scores[start : start + chunk] = data.sigmoid(
            rng.standard_normal(chunk, "f4") + true[start : start + chunk] - 1.3
        )
    expected = fm.roc_auc_score(true, scores)
    for column, array in (("true", true), ("scores", scores)):
        da.to_npy_stack(tmp_path / column, da.from_array(array, chunk, name=False))
    del true, scores, array

    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **workers) as cluster, distributed.Client(cluster) as client:
        before, start = client.nthreads(), perf_counter()
        assert (
            fm.roc_auc_score(*(da.from_npy_stack(tmp_path / column, None) for column in ("true", "scores"))) == expected
        )
        seconds = perf_counter() - start
        assert client.nthreads() == before  # no worker was restarted
        statuses = client.run(lambda: Path("/proc/self/status").read_text()).values()
    peak = max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) * 1024
    title = "ROC AUC of 400 million float32 scores, two Dask workers of 1 GB"
    record("scale", {"title": title, "seconds": seconds, "memory": f"worker peak {peak / 1e9:.2f} GB"})
