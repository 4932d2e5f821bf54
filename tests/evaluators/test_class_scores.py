"""The primitives that read class scores, in every layout and with masked classes, against plain NumPy."""

import sys
import tracemalloc

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends import protocol
from fastmetrics._backends.cpu import class_scores, pieces, softmax
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._backends.cuda.backend import backend_on
from fastmetrics._backends.protocol import LEADING_SUMS, Batch, Groups, ScoreBuffer
from fastmetrics._backends.view import View
from fastmetrics._formulas.language import RowFormula, formula, where

LOWEST, IGNORED = np.finfo(float).min, -100
NARROW, WIDE = 5, class_scores.MAX_NARROW_CLASSES + 1
BAD_PREDICTION = protocol.BAD_PREDICTION - protocol.LEADING_MAXIMA  # counted from the end


@formula(sums=2)
def cell_terms(score, own, offset):
    return where(score == LOWEST, 1.0, 0.0), where(score == LOWEST, 0.0, score * offset)


@formula(sums=3)
def row_terms(own, masked, moment):
    return where(own == LOWEST, 1e6, own), masked, moment


@formula(sums=0)
def no_terms(score, own, offset):
    return ()


@formula(sums=1)
def loss(own):
    return (-own,)


PROBE, LOSS = RowFormula("class", cell_terms, row_terms), RowFormula("class", no_terms, loss)

#: How the memory of (images, classes, pixels) is ordered, and which part of a larger array the scores are.
LAYOUTS = {
    "planes": ((0, 1, 2), np.s_[:, :, :]),
    "sliced planes": ((0, 1, 2), np.s_[1:, :-2, 3:]),
    "classes last": ((0, 2, 1), np.s_[:, :, :]),
    "sliced classes last": ((0, 2, 1), np.s_[:, :-3, :-1]),
    "reversed": ((0, 2, 1), np.s_[::-1, :, ::-1]),
    "steps": ((2, 1, 0), np.s_[:, ::-2, ::2]),
}


@pytest.fixture
def primitives(backend, device):
    return CPU if backend == "cpu" else backend_on(sys.modules["cupy"], 0)


def laid_out(scores, layout, backend, bfloat16=False):
    """A view of the scores in a larger array, whose other cells would be bad."""
    axes, part = LAYOUTS[layout]
    sizes = [
        next(n for n in range(size, 2 * size + 4) if len(range(n)[s]) == size)
        for size, s in zip(scores.shape, part, strict=True)
    ]
    memory = np.full([sizes[axis] for axis in axes], np.nan if scores.dtype.kind == "f" else -1, scores.dtype)
    memory.transpose(axes)[part] = scores  # each of the orders is its own inverse
    return View(backend.from_host(memory).transpose(*axes)[part], "y_pred", backend, bfloat16)


def vector(values, backend):
    return View(backend.from_host(np.asarray(values)), "y_true", backend)


def make_rows(classes, positions=150):
    """Targets, and scores that every float dtype holds, with ties and masks. Ignored positions have only NaN."""
    rng = np.random.default_rng(classes)
    rows = rng.integers(-30, 9, (positions, classes)).astype("f4") / 4 - 4 * (np.arange(positions) % 2)[:, None]
    true = rng.integers(classes, size=positions)
    rows[(rng.random(rows.shape) < 0.3) & (np.arange(classes) != true[:, None])] = -np.inf
    true[::7], rows[::7] = IGNORED, np.nan
    return true, rows.astype("f4")


def as_images(rows, images=3):
    return rows.reshape(images, -1, rows.shape[1]).transpose(0, 2, 1)


def make_batch(true, rows, backend, from_logits, layout="classes last", weights=None, images=3):
    weight = None if weights is None else vector(weights, backend)
    scores = laid_out(as_images(rows, images), layout, backend)
    return Batch(vector(true, backend), scores, weight, 0.0, IGNORED, from_logits)


def as_seen(rows, from_logits):
    rows = rows.astype(float)
    return np.maximum(rows - np.logaddexp.reduce(rows, axis=1, keepdims=True) if from_logits else rows, LOWEST)


def classified(batch, formula=None, groups=None):
    backend = batch.target.backend
    return map(backend.to_host, backend.classify(batch, batch.predictions.shape[1], True, formula, (), groups))


def expected_totals(true, rows, from_logits):
    true, seen = true[true != IGNORED], as_seen(rows[true != IGNORED], from_logits)
    moments = np.where(seen == LOWEST, 0, seen) * (np.arange(rows.shape[1]) - true[:, None])
    own = seen[np.arange(len(true)), true]
    return [0, len(true), len(true), own.sum(), (seen == LOWEST).sum(), moments.sum(), 0, 0, 0]


def expected_table(true, rows):
    classes, kept = rows.shape[1], true != IGNORED
    return np.bincount(true[kept] * classes + rows[kept].argmax(axis=1), minlength=classes**2)


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("classes", [NARROW, WIDE])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_classify(primitives, layout, classes, from_logits):
    true, rows = make_rows(classes)
    batch = make_batch(true, rows, primitives, from_logits, layout)
    totals, table = classified(batch, PROBE)
    np.testing.assert_allclose(totals[0], expected_totals(true, rows, from_logits), rtol=1e-12)
    np.testing.assert_array_equal(table[0], expected_table(true, rows))
    if "planes" in layout:  # without a formula they take a route of their own
        np.testing.assert_array_equal(list(classified(batch))[1], table)


@pytest.mark.parametrize("formula", [None, PROBE], ids=["planes", "rows"])
@pytest.mark.parametrize("classes", [NARROW, WIDE])
@pytest.mark.parametrize("fault", ["NaN", "-NaN", "inf", "all masked"])
def test_bad_scores(primitives, fault, classes, formula):
    true, rows = make_rows(classes)
    rows[-1, slice(None) if fault == "all masked" else 2] = -np.inf if fault == "all masked" else float(fault)
    totals, _ = classified(make_batch(true, rows, primitives, True, "planes"), formula)
    assert totals[0, BAD_PREDICTION] == 1


@pytest.mark.parametrize("classes", [NARROW, WIDE])
def test_a_masked_true_class(primitives, classes):
    rows = np.full((3, classes), -np.inf, "f4")
    rows[:, 1] = 7

    def own(formula, from_logits, true, weights=None):
        totals, _ = classified(make_batch(true, rows, primitives, from_logits, weights=weights), formula)
        return totals[0, LEADING_SUMS]

    assert own(PROBE, True, [1, 1, 0]) == -np.inf
    assert own(PROBE, False, [1, 1, 0]) == 7 + 7 + 1e6
    assert own(LOSS, True, [1, 1, 0], weights=[1.0, 2.0, 3.0]) == np.inf
    assert own(LOSS, True, [1, 1, 0], weights=[1.0, 2.0, 0.0]) == 0


@pytest.mark.parametrize("classes", [NARROW, WIDE])
@pytest.mark.parametrize("lead", [0.3, 40.0, 700.0, 720.0])
def test_a_confident_loss_keeps_its_digits(primitives, classes, lead):
    rows = np.zeros((3, classes), "f4")
    rows[:, 2] = lead
    totals, _ = classified(make_batch([2] * 3, rows, primitives, True, weights=np.ones(3)), LOSS)
    expected = 3 * np.log1p((classes - 1) * np.exp(-float(rows[0, 2])))
    np.testing.assert_allclose(totals[0, LEADING_SUMS], expected, rtol=2e-15, atol=3 * classes * 5e-324)


def in_dtype(rows, dtype):
    return (rows.view(np.int32) >> 16).astype(np.int16) if dtype == "bfloat16" else rows.astype(dtype)


@pytest.mark.parametrize("dtype", ["bfloat16", "f2", "f4", "f8"])
def test_top_class_of_long_rows(primitives, dtype):
    true, rows = make_rows(2 * softmax.STRIP + 3, positions=12)
    rows[1, -1], rows[2, softmax.STRIP], rows[3, softmax.STRIP - 1 :] = 9, 9, 9
    rows[4], rows[4, 600], rows[4, 700] = -1, -0.0, 0.0
    scores = laid_out(as_images(in_dtype(rows, dtype)), "sliced classes last", primitives, dtype == "bfloat16")
    kept = true != IGNORED
    for from_logits in (False, True):
        batch = Batch(vector(true, primitives), scores, None, 0.0, IGNORED, from_logits)
        columns, probabilities = map(primitives.to_host, primitives.top_class(batch))
        tops = as_seen(rows[kept], from_logits).max(axis=1)
        np.testing.assert_array_equal(columns[kept], rows[kept].argmax(axis=1))
        np.testing.assert_allclose(probabilities[kept], np.exp(tops) if from_logits else tops, rtol=1e-13)


def appended(batch, dtype):
    """Each class's sorted positives and negatives."""
    backend, shape = batch.target.backend, (batch.predictions.shape[1], batch.target.shape[0])
    room = batch.predictions.holding(backend.xp.empty(shape, dtype))
    counts = backend.append_scores(batch, None, ScoreBuffer(room, None, backend.xp.zeros((shape[0], 2), np.int64)))
    pairs = zip(room.to_numpy(), backend.to_host(counts), strict=True)
    return [np.sort(side) for row, (front, back) in pairs for side in (row[:front], row[len(row) - back :])]


def sides_of(true, values):
    marks = [(true == column, (true != column) & (true != IGNORED)) for column in range(values.shape[1])]
    return [np.sort(values[side, column]) for column, sides in enumerate(marks) for side in sides]


@pytest.mark.parametrize("classes", [NARROW, WIDE])
def test_stored_logits_do_not_depend_on_the_layout(primitives, classes):
    true, rows = make_rows(classes, positions=300)
    first, *others = (appended(make_batch(true, rows, primitives, True, layout), float) for layout in LAYOUTS)
    with np.errstate(invalid="ignore"):
        expected = sides_of(true, as_seen(rows, True))
    assert list(map(len, first)) == list(map(len, expected))
    np.testing.assert_allclose(np.concatenate(first), np.concatenate(expected), rtol=1e-13, atol=1e-15)
    for other in others:
        np.testing.assert_array_equal(np.concatenate(other), np.concatenate(first))


@pytest.mark.parametrize(
    ("dtype", "lowest"), [("bfloat16", -(2.0**128 - 2.0**120)), ("f2", -65504), ("f4", np.finfo("f4").min)]
)
def test_a_stored_mask_is_the_lowest_finite_score(primitives, dtype, lowest):
    true, rows = make_rows(NARROW)
    scores = laid_out(as_images(in_dtype(rows, dtype)), "sliced classes last", primitives, dtype == "bfloat16")
    stored = appended(Batch(vector(true, primitives), scores, None, 0.0, IGNORED), scores.data.dtype)
    np.testing.assert_array_equal(np.concatenate(stored), np.concatenate(sides_of(true, np.maximum(rows, lowest))))


def test_groups_over_several_tasks():
    true, rows = make_rows(NARROW, positions=3 * pieces.TASK_CELLS // NARROW // 3 * 3)
    batch, codes = make_batch(true, rows, CPU, True), np.arange(len(true), dtype=np.int32) % 4
    results = []
    for threads in (1, 3):
        with fm.config_context(num_threads=threads):
            results.append(np.hstack(list(classified(batch, PROBE, Groups(vector(codes, CPU), 4)))))
    np.testing.assert_array_equal(*results)
    for group, found in enumerate(results[0]):
        own = true[codes == group], rows[codes == group]
        np.testing.assert_allclose(found, [*expected_totals(*own, True), *expected_table(*own)], rtol=1e-11)


def test_sliced_logits_are_not_copied():
    true, rows = make_rows(4000, positions=60)
    batch = make_batch(true, rows, CPU, True, "sliced classes last")
    CPU.classify(batch, 4000, False, PROBE)
    tracemalloc.start()
    CPU.classify(batch, 4000, False, PROBE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 6
