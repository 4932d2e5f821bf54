"""Lists of relevant and retrieved ids, in every form that people hold them, against Python's sets."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu import ids as matching

from . import naive
from .logs import FUNCTIONS, close


def make_lists(queries=40, seed=0):
    """With repeats on both sides, and with empty lists."""
    rng = np.random.default_rng(seed)
    return tuple([rng.integers(12, size=rng.integers(most)).tolist() for _ in range(queries)] for most in (6, 9))


RELEVANT, RETRIEVED = make_lists()


def evaluator_at(k, **options):
    metrics = {kind: partial(getattr(fm, name), k=k, **own) for kind, (name, own) in FUNCTIONS.items()}
    return fm.RankingEvaluator(metrics | ({} if k else {"r_precision": fm.r_precision}), inputs="ids", **options)


def expected_at(k, relevant=RELEVANT, retrieved=RETRIEVED, weights=None):
    def of_query(kind, judged, found):
        grades = judged if isinstance(judged, dict) else dict.fromkeys(judged, 1)
        ranked = [0 if item in found[:rank] else grades.get(item, 0) for rank, item in enumerate(found)]
        return naive.of_ranking(ranked, list(grades.values()), (kind, k))

    kinds = [*FUNCTIONS, *([] if k else ["r_precision"])]
    values = {kind: list(map(partial(of_query, kind), relevant, retrieved)) for kind in kinds}
    return close({kind: np.average(own, weights=weights) for kind, own in values.items()})


def as_text(lists):
    return [[f"item {item}" for item in ids] for ids in lists]


def with_nulls(lists):
    return [ids or None for ids in lists]


def padded(lists, padding=-1):
    """The padding comes first in every other row."""
    return np.array(
        [
            ([padding] * (9 - len(ids)) + ids) if row % 2 else ids + [padding] * (9 - len(ids))
            for row, ids in enumerate(lists)
        ]
    )


CONTAINERS = {
    "lists": list,
    "arrays": lambda lists: [np.array(ids) for ids in lists],
    "pandas": lambda lists: pd.Series([ids or np.nan for ids in lists]),
    "pandas of arrow": lambda lists: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(lists))),
    "polars": lambda lists: pl.Series(with_nulls(lists[:9]) + lists[9:]),
    "arrow": lambda lists: pa.chunked_array([pa.array(with_nulls(lists))[:7], pa.array(lists)[7:]]),
}


@pytest.mark.parametrize("k", [3, None])
@pytest.mark.parametrize("ids", [list, as_text], ids=["integers", "strings"])
@pytest.mark.parametrize("hold", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container(monkeypatch, hold, ids, k):
    monkeypatch.setattr(matching, "TASK_ROWS", 50)
    assert evaluator_at(k).evaluate(hold(ids(RELEVANT)), hold(ids(RETRIEVED))) == expected_at(k)
    assert evaluator_at(k).evaluate(list(map(set, ids(RELEVANT))), hold(ids(RETRIEVED))) == expected_at(k)


@pytest.mark.parametrize("k", [3, None])
def test_padded_matrices_in_a_stream(device, k):
    weights, groups = np.arange(40) / 4, np.arange(40) // 20
    evaluator = evaluator_at(k, ignore_index=-1)
    for rows in np.array_split(np.arange(40), 3):
        batch = padded(RELEVANT)[rows], padded(RETRIEVED)[rows], weights[rows]
        evaluator.update(*map(device.put, batch), groups=groups[rows])
    evaluator = pickle.loads(pickle.dumps(evaluator))
    assert evaluator.compute() == expected_at(k, weights=weights)
    second = {name: own.tolist()[1] for name, own in evaluator.compute_by().items()}
    assert (second.pop("group"), second.pop("n")) == (1, 20)
    assert second == expected_at(k, RELEVANT[20:], RETRIEVED[20:], weights[20:])


def test_padded_strings():
    matrices = (padded(as_text(lists), "") for lists in (RELEVANT, RETRIEVED))
    assert evaluator_at(3, ignore_index="").evaluate(*matrices) == expected_at(3)


def test_grades_beside_a_matrix(device):
    graded = [{item: item % 4 for item in ids} for ids in RELEVANT]
    assert evaluator_at(None, ignore_index=-1).evaluate(graded, device.put(padded(RETRIEVED))) == expected_at(
        None, graded
    )


def test_one_target_for_each_query(device):
    top = np.random.default_rng(0).random((30, 12)).argsort(axis=1)[:, :5]
    targets = np.where(np.arange(30) % 5, np.arange(30) % 12, -100)
    counts = targets >= 0
    expected = expected_at(3, targets[counts, None].tolist(), top[counts].tolist())
    assert evaluator_at(3, ignore_index=-100).evaluate(device.put(targets), device.put(top)) == expected
    assert evaluator_at(3).evaluate(targets[counts].tolist(), device.put(top[counts])) == expected
    evaluator = evaluator_at(3)
    with pytest.raises(ValueError, match="ignore_index"):
        evaluator.update(device.put(targets), device.put(top))
        evaluator.compute()


def test_empty_lists_count_and_the_state_is_constant():
    evaluator = fm.RankingEvaluator([fm.hit_rate_at_k], inputs="ids")
    evaluator.update([[2**64 - 5]], pa.array([[2**64 - 5]], pa.list_(pa.uint64())))
    size = len(pickle.dumps(evaluator.state_dict()["state"]))
    for batch in [([], []), ([[]], [[]]), ([["a"]], [[]]), ([[]], [["a"]])]:
        evaluator.update(*batch)
    assert evaluator.compute()["hit_rate_at_k"] == 1 / 4
    assert len(pickle.dumps(evaluator.state_dict()["state"])) == size


@pytest.mark.parametrize("hold", [list, pl.Series, pa.array])
def test_a_paired_bootstrap(hold):
    evaluator, old = evaluator_at(3), make_lists(seed=1)[1]
    interval = evaluator.bootstrap(RELEVANT, RETRIEVED, baseline=hold(old), n_resamples=20, random_state=0)["recall"]
    gain = evaluator.evaluate(RELEVANT, RETRIEVED)["recall"] - evaluator.evaluate(RELEVANT, old)["recall"]
    assert interval.estimate == close(gain) and interval.low < gain < interval.high


@pytest.mark.parametrize(
    ("relevant", "retrieved", "message"),
    [
        ([[1]], [{1, 2}], "from the best down"),
        ([[1]], [{1: 0.9}], "from the best down"),
        ([[1]], np.array([[0.9, 0.1]]), "floats, such as scores"),
        ([[1]], [[1.5]], "it has float"),
        ([[1]], [["1"]], "all integers or all strings"),
        ([[1, None]], [[1]], "NoneType and int"),
        (pa.array([[1, None]]), [[1]], "1 null"),
        ([1, 2], [1, 2], "it is a vector"),
        ([["a"], "b"], [["a"], ["b"]], "'b' among its lists"),
        ([[1]], [[1], [2]], "y_true has 1 queries and y_pred has 2"),
        ([{1: -1}], [[1]], "not negative"),
        (np.array([[1, -1]]), [[1]], "ignore_index"),
    ],
)
def test_bad_lists_are_refused_and_lose_no_state(relevant, retrieved, message):
    evaluator = evaluator_at(3)
    evaluator.update(RELEVANT, RETRIEVED)
    with pytest.raises(ValueError, match=message):
        evaluator.update(relevant, retrieved)
    assert evaluator.compute() == expected_at(3)
