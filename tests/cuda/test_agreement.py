"""A device's results against the CPU's. These run on real GPUs too."""

import ml_dtypes
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cuda import launching

from .workload import BINARY, SCORES, WORKLOAD, agrees_with_cpu

pytestmark = pytest.mark.barriers

FLOATS = ["f2", ml_dtypes.bfloat16, "f4", "f8"]
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: np.dtype(dtype).name)


def rows_for(gpu):
    """Enough for a whole grid to go round its loop again."""
    return 9_000_001 if gpu.is_real else 50_001


@pytest.mark.parametrize("name", WORKLOAD)
def test_the_workload(gpu, name):
    assert agrees_with_cpu(WORKLOAD[name], gpu)


@pytest.mark.parametrize("name", WORKLOAD)
def test_device_inputs_are_not_changed(gpu, name):
    pairs = []

    def put(array):
        pairs.append((gpu.put(array), array))
        return pairs[-1][0]

    WORKLOAD[name](put)
    for on_device, on_host in pairs:
        np.testing.assert_array_equal(gpu.get(on_device), on_host)


@pytest.mark.parametrize(
    "name",
    ["sums", "column sums", "pairs", "curve", "bins", "top classes", "pixel batches", "group sums", "group rows"],
)
def test_kernels_that_are_compiled_for_their_dtypes(gpu, monkeypatch, name):
    monkeypatch.setattr(launching, "FIXED_TYPE_CELLS", 0)
    assert agrees_with_cpu(WORKLOAD[name], gpu)


@pytest.mark.parametrize("name", ["sums", "column sums", "pixel batches"])
def test_compiling_for_the_dtypes_changes_no_bit(gpu, monkeypatch, name):
    for_any_dtype = gpu.get(WORKLOAD[name](gpu.put))
    monkeypatch.setattr(launching, "FIXED_TYPE_CELLS", 0)
    np.testing.assert_array_equal(gpu.get(WORKLOAD[name](gpu.put)), for_any_dtype)


def test_a_softmax_keeps_its_digits_at_every_distance(gpu):
    """Each row is its own group. The loss is exp(-lead), down to the subnormal numbers and past them."""
    leads = np.append(np.linspace(0, 708, 1500), [720, 744, 746, 1e300])
    logits, rows = np.stack([np.zeros_like(leads), -leads], axis=1), np.arange(len(leads))
    evaluator = fm.MulticlassEvaluator([fm.log_loss], labels=2, from_logits=True)
    losses = gpu.get(evaluator.evaluate_by(gpu.put(0 * rows), gpu.put(logits), groups=gpu.put(rows))["log_loss"])
    np.testing.assert_array_max_ulp(losses, np.log1p(np.exp(-leads)), 4)


@each_float
def test_roc_auc_is_the_same_to_the_bit(gpu, dtype):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=rows_for(gpu))
    scores = (rng.normal(size=len(labels)) + labels).astype(dtype)
    assert fm.roc_auc_score(gpu.put(labels), gpu.put(scores)) == fm.roc_auc_score(labels, scores)


@pytest.mark.parametrize("classes", [2, 10, 200, 1000, 20_000])
def test_counts_are_the_same_to_the_bit(gpu, classes):
    true, predicted = np.random.default_rng(0).integers(classes, size=(2, rows_for(gpu)))
    counts = gpu.get(fm.multilabel_confusion_matrix(gpu.put(true), gpu.put(predicted)))
    np.testing.assert_array_equal(counts, fm.multilabel_confusion_matrix(true, predicted), strict=True)


@pytest.mark.parametrize("name", ["r2_score", "log_loss", "average_precision_score"])
def test_weighted_sums_agree_and_repeat(gpu, name):
    rng, metric = np.random.default_rng(0), getattr(fm, name)
    labels, (noise, weights) = rng.integers(2, size=rows_for(gpu)), rng.random((2, rows_for(gpu)), "f4")
    scores = (noise + labels.astype("f4")) / 2
    (ours,) = {metric(gpu.put(labels), gpu.put(scores), sample_weight=gpu.put(weights)) for _ in range(2)}
    assert ours == pytest.approx(metric(labels, scores, sample_weight=weights), rel=1e-12, abs=0)


@each_float
def test_subnormals_are_not_flushed_to_zero(gpu, dtype):
    tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal)
    multiples = np.array([-2, -1, 0, 1, 2, 3])
    labels, scores = gpu.put(multiples > 0), gpu.put((multiples * tiny).astype(dtype))
    assert fm.roc_auc_score(labels, scores) == 1
    assert gpu.get(fm.precision_recall_curve(labels, scores)[2]).tolist() == (multiples * tiny).tolist()
    assert fm.max_error(np.zeros(6), scores) == 3 * tiny
    assert fm.accuracy_score(labels[3:], gpu.put(np.array([1, 0, 1])), sample_weight=scores[3:]) == 4 / 6


def test_work_waits_for_a_side_stream(gpu):
    with gpu.side_stream():
        labels, scores = gpu.put(BINARY), gpu.put(SCORES)
        fm.roc_curve(labels, scores * 3)  # compiling and allocating would outlast the stall
        gpu.stall()
        curve = list(map(gpu.get, fm.roc_curve(labels, scores * -2)))
    np.testing.assert_array_equal(curve, fm.roc_curve(BINARY, SCORES * -2))


@pytest.mark.huge
@pytest.mark.parametrize("name", ["mean_squared_error", "confusion_matrix", "roc_auc_score", "roc_curve"])
def test_rows_past_32_bits(gpu, name):
    """A pattern repeats past row 2**31, and a tail unlike it follows. The CPU gets the repeats as weights."""
    rows, repeats = (1 << 22, 513) if gpu.is_real else (1 << 10, 5)
    rng, metric = np.random.default_rng(0), getattr(fm, name)
    labels = rng.integers(2, size=2 * rows, dtype="u1")
    predictions = np.append(rng.integers(8, size=rows) + labels[:rows], 20 - labels[rows:]).astype("f2")
    expected = metric(labels, predictions, sample_weight=np.repeat([repeats, 1], rows))
    gpu.free_unused_memory()
    parts = ([gpu.put(array[:rows])] * repeats + [gpu.put(array[rows:])] for array in (labels, predictions))
    result = metric(*map(gpu.concatenate, parts))
    on_host = list(map(gpu.get, result)) if isinstance(result, tuple) else gpu.get(result)
    np.testing.assert_allclose(on_host, expected, rtol=1e-12)
