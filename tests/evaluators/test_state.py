"""Merging, saving and moving an evaluator's state, and its size."""

import copy
import io
import pickle
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import torch

import fastmetrics as fm
from fastmetrics._aggregations.areas import score_store

from .setups import AREAS, SETUPS, assert_report, computed, fed, named, weights_for

EACH_SETUP = pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
BINARY = SETUPS["binary"]


def joined(*datasets):
    return [np.concatenate(arrays) for arrays in zip(*datasets, strict=True)]


def with_memory(make):
    """What a function makes, and the bytes that it holds."""
    make()  # compiles
    tracemalloc.start()
    made = make()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return made, held


@EACH_SETUP
def test_merge(device, setup):
    parts = [setup.data(seed=seed) for seed in range(4)]
    first, second, empty = fed(setup.evaluator(), device, *parts[0]), setup.evaluator(), setup.evaluator()
    second.update(*parts[1])
    assert empty.merge(first).merge(setup.evaluator()).merge(second) is empty
    empty.update(*map(device.put, parts[2]))
    first.update(*map(device.put, parts[3]))
    assert_report(computed(empty), setup.expected(*joined(*parts[:3])), device)
    assert_report(computed(first), setup.expected(*joined(parts[0], parts[3])), device)
    assert_report(computed(second), setup.expected(*parts[1]))


def test_merging_two_negative_labels_changes_nothing():
    first, second = fm.BinaryEvaluator(), fm.BinaryEvaluator()
    first.update([0, 1], [0.1, 0.9])
    second.update([-1, 1], [0.1, 0.9])
    before = first.state_dict()
    with pytest.raises(ValueError, match="must be binary"):
        first.merge(second)
    assert first.state_dict() == before


@EACH_SETUP
def test_a_state_survives_torch_and_goes_on_in_either_place(device, setup):
    first, second, file = setup.data(), setup.data(seed=1), io.BytesIO()
    torch.save([fed(setup.evaluator(), device, *first).state_dict(), setup.evaluator().state_dict()], file)
    saved, blank = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    for put, where in ((device.put, device), (np.asarray, None)):
        evaluator = setup.evaluator()
        evaluator.load_state_dict(blank)
        evaluator.load_state_dict(saved)
        assert_report(computed(evaluator), setup.expected(*first))
        evaluator.update(*map(put, second))
        assert_report(computed(evaluator), setup.expected(*joined(first, second)), where)


@EACH_SETUP
def test_copies_are_independent_and_batches_are_not_referenced(setup):
    evaluator, data = setup.evaluator(), setup.data()
    evaluator.update(*data)
    for array in data:
        array.fill(0)
    for clone in (pickle.loads(pickle.dumps(evaluator)), copy.copy(evaluator), copy.deepcopy(evaluator)):
        assert_report(computed(clone), setup.expected(*setup.data()))
        clone.update(*setup.data(seed=1))
    for value in computed(evaluator).values():
        for array in value if isinstance(value, tuple) else [value]:
            if isinstance(array, np.ndarray):
                array.fill(0)
    assert_report(computed(evaluator), setup.expected(*setup.data()))


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "i8"], ids=str)
@pytest.mark.parametrize("name", ["curves", "multilabel"])
def test_compacted_scores_rank_the_same(device, monkeypatch, name, dtype, weighted):
    monkeypatch.setattr(score_store, "MAX_BUFFER_ROWS", 700)
    monkeypatch.setattr(score_store, "BINNED_ROWS", 900)
    setup, n = SETUPS[name], 2500
    metrics = setup.metrics if name == "curves" else named(AREAS) | named(AREAS, average="micro")
    (true, scores), weights = setup.data(n), weights_for(n) if weighted else None
    scores, evaluator = (scores * 64 - 20).astype(dtype), setup.evaluator(metrics, ignore_index=9)
    evaluator.update(device.put(np.full_like(true[:9], 9)), device.put(scores[:9]))
    fed(evaluator, device, true, scores, weights, edges=[1000, 1100, 2400]).compute()
    saved = evaluator.state_dict()["state"]["aggregations"]["scores"]
    assert saved["bins" if scores.itemsize == 2 else "runs"]
    expected = setup.expected(true, scores, weights, metrics)
    assert_report(evaluator.compute(), expected, device)
    doubled = pickle.loads(pickle.dumps(evaluator)).merge(evaluator).compute()
    assert weighted or evaluator.compute()["roc_auc_score"] == doubled["roc_auc_score"] == expected["roc_auc_score"]


@pytest.mark.parametrize(
    ("metric", "make_scores", "most_bytes"),
    [
        (fm.log_loss, lambda scores: scores, 450_000),
        (fm.roc_auc_score, lambda scores: scores, 4 * 6e6 * 1.15),
        (fm.roc_auc_score, lambda scores: scores.round(3), 5e6),
        (fm.roc_auc_score, lambda scores: scores.astype(ml_dtypes.bfloat16), 4e6),
    ],
    ids=["sums", "distinct", "repeated", "bfloat16"],
)
def test_the_size_of_the_state(metric, make_scores, most_bytes):
    rng = np.random.default_rng(0)
    true, scores = rng.integers(2, size=(600, 10_000)), make_scores(rng.random((600, 10_000), "f4"))

    def streamed():
        evaluator = fm.BinaryEvaluator([metric])
        for batch in zip(true, scores, strict=True):
            evaluator.update(*batch)
        return evaluator

    evaluator, held = with_memory(streamed)
    assert max(held, len(pickle.dumps(evaluator))) < most_bytes
    assert evaluator.compute()[metric.__name__] == pytest.approx(metric(true.ravel(), scores.ravel()), rel=1e-13)


@pytest.mark.parametrize(
    ("negative", "positive", "dtype"),
    [(-127, 127, "i8"), (0, 128, "i8"), (255, 1, "u1"), (-(2**40), 1, "i8"), (-1, 1, "f4"), (1, 0, bool)],
)
def test_small_batches_keep_their_labels(negative, positive, dtype):
    rng, evaluator = (
        np.random.default_rng(0),
        fm.BinaryEvaluator([fm.roc_auc_score, fm.recall_score], pos_label=positive),
    )
    is_positive, scores = rng.random((80, 1000)) < 0.3, rng.random((80, 1000), "f4")
    for batch in zip(np.where(is_positive, positive, negative).astype(dtype), scores, strict=True):
        evaluator.update(*batch)
    assert dict(evaluator.compute()) == {
        "roc_auc_score": fm.roc_auc_score(is_positive.ravel(), scores.ravel()),
        "recall_score": (scores[is_positive] >= 0.5).mean(),
    }


@pytest.mark.parametrize("weighted", [False, True])
def test_batches_of_uneven_sizes_waste_no_room(device, weighted):
    rng, evaluator = np.random.default_rng(0), fm.BinaryEvaluator([fm.roc_auc_score])
    ends = np.cumsum([5000, 14_000] * 4)
    true, scores = rng.integers(2, size=ends[-1]), rng.random(ends[-1], "f4")
    weights = rng.random(ends[-1]) if weighted else None
    for rows in np.split(np.arange(ends[-1]), ends[:-1]):
        evaluator.update(true[rows], device.put(scores[rows]), sample_weight=weights[rows] if weighted else None)
    expected = fm.roc_auc_score(true, scores, sample_weight=weights)
    assert evaluator.compute()["roc_auc_score"] == pytest.approx(expected, rel=1e-13)
    assert (
        sum(buffer.scores.shape[1] for buffer in evaluator._stream.state.parts[-1][0].buffers[:-1])
        <= ends[-2] * 17 / 16
    )


def test_a_merged_state_is_in_proportion_to_its_rows():
    true, scores = BINARY.data(400)

    def merged():
        total = fm.BinaryEvaluator([fm.roc_auc_score])
        for batch in zip(np.split(true, 50), np.split(scores, 50), strict=True):
            part = fm.BinaryEvaluator([fm.roc_auc_score])
            part.update(*batch)
            total.merge(part)
        return total

    total, held = with_memory(merged)
    assert held < 500_000  # the room for further scores that each part had would take several megabytes
    assert total.compute()["roc_auc_score"] == fm.roc_auc_score(true, scores)


def test_a_saved_state_of_repeated_scores_is_small():
    evaluator = fm.BinaryEvaluator([fm.roc_auc_score])
    evaluator.update(*BINARY.data(100_000))
    assert len(pickle.dumps(evaluator)) < 5000
    assert pickle.loads(pickle.dumps(evaluator)).compute() == evaluator.compute()


def test_a_report_is_a_read_only_table_of_text():
    report = fm.BinaryEvaluator({"<b>$x": fm.f1_score, "matrix": fm.confusion_matrix}).evaluate([0, 1], [0.1, 0.9])
    assert str(report) == "<b>$x   1\nmatrix  [[1 0]\n         [0 1]]"
    assert "&lt;b&gt;$x" in report._repr_html_() and "<b>" not in report._repr_html_()
    with pytest.raises(TypeError):
        report["matrix"] = None
