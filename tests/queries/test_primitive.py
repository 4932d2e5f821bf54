"""`rank_queries` against the definitions, on every back end."""

import threading
from math import comb, fsum, log2

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._backends.cpu.queries import arranging, long
from fastmetrics._backends.protocol import Groups
from fastmetrics._backends.queries import BAD, KINDS, LEADING_COLUMNS, Measure
from fastmetrics._backends.view import View
from fastmetrics._inputs.arrays import any_view
from fastmetrics._inputs.placement import run_where

from . import naive


def at(*cutoffs):
    """R-precision looks at every rank, so it joins only measures that do."""
    kinds = [kind for kind in KINDS if kind != "r_precision" or None in cutoffs]
    return tuple(Measure(kind, None if kind == "r_precision" else k) for kind in kinds for k in cutoffs)


@pytest.fixture
def rank(device):
    def call(relevance, scores, measures, codes=None, size=None):
        def work(given):
            views = any_view(device.put(relevance), "y_true"), any_view(given, "y_score")
            queries = None if codes is None else Groups(any_view(device.put(codes.astype("i4")), "queries"), size)
            return views[1].backend.rank_queries(*views, queries, measures)

        return device.get(run_where(device.put(scores), "y_score", work))

    return call


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=0)


def problem(rows, size, levels=None, seed=0):
    """A few long queries, many short ones and some that are empty. Scores tie only if they have few levels."""
    rng = np.random.default_rng(seed)
    scores = rng.permutation(rows) - rows / 2 if levels is None else rng.integers(levels, size=rows) - 1.0
    scores[rng.random(rows) < 0.1] = -np.inf
    return rng.random(rows) * 4 * (rng.random(rows) < 0.4), scores, (size * rng.random(rows) ** 8).astype(int)


@pytest.mark.parametrize("cutoffs", [(1,), (3, 10), (40, None, 10**6)], ids=str)
@pytest.mark.parametrize("layout", ["shuffled", "adjacent"])
def test_the_definitions(rank, cutoffs, layout):
    relevance, scores, codes = problem(2000, 150)
    if layout == "adjacent":
        codes = np.random.default_rng(0).permutation(150)[np.sort(codes)]
    expected = naive.of_queries(relevance, scores, codes, 150, at(*cutoffs))
    assert_close(rank(relevance, scores, at(*cutoffs), codes, 150), expected)


@pytest.mark.parametrize("cutoffs", [(1,), (2, 3), (5, None)], ids=str)
def test_ties_give_the_mean_over_their_orders(rank, cutoffs):
    rng = np.random.default_rng(0)
    relevance, scores = rng.choice([0, 0, 1, 2.5], (80, 7)), rng.choice([-np.inf, -0.0, 0.0, 1, 2], (80, 7))
    scores[:3] = [[1], [-np.inf], [0]]
    expected = [naive.of_query(*query, at(*cutoffs)) for query in zip(relevance, scores, strict=True)]
    assert_close(rank(relevance, scores, at(*cutoffs)), expected)


@pytest.mark.parametrize("rows", [1100, pytest.param(300_000, marks=pytest.mark.large)])
def test_one_long_tie(rank, rows):
    measures = tuple(Measure(kind, k) for kind in ("hit_rate", "reciprocal_rank", "ndcg") for k in (50, None))
    first = [comb(rows - place, 2) / comb(rows, 3) for place in range(1, rows + 1)]
    discounts = [1 / log2(place + 2) for place in range(rows)]
    reciprocals = [chance / place for place, chance in enumerate(first, 1)]
    expected = [fsum(terms[:k]) for terms in (first, reciprocals) for k in (50, None)]
    expected += [3 / rows * fsum(discounts[:k]) / fsum(discounts[:3]) for k in (50, None)]
    (found,) = rank(np.arange(rows) < 3, np.zeros(rows, "f4"), measures)
    assert_close(found, [3, 0, *expected])
    assert found[LEADING_COLUMNS + 1] == 1


@pytest.mark.parametrize("levels", [3, 200])
def test_no_bit_depends_on_order_or_company(rank, levels):
    relevance, scores, codes = problem(1500, 40, levels)
    table = rank(relevance, scores, at(5, None), codes, 40)
    for order in (np.random.default_rng(1).permutation(1500), np.argsort(-codes)):
        np.testing.assert_array_equal(rank(relevance[order], scores[order], at(5, None), codes[order], 40), table)
    (alone,) = rank(relevance[codes == 1], scores[codes == 1], at(5))
    columns = [LEADING_COLUMNS + at(5, None).index(measure) for measure in at(5)]
    np.testing.assert_array_equal(alone[LEADING_COLUMNS:], table[1, columns])


@pytest.mark.parametrize("dtype", ["f2", "bfloat16", "f4", "i1", "u2", "i8", "u8", "?"])
def test_scores_of_any_dtype(rank, dtype):
    if dtype == "bfloat16":
        dtype = pytest.importorskip("ml_dtypes").bfloat16
    if np.dtype(dtype).kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        scores = np.array([high - 1, low, high, low + 1, 5], dtype)
    else:
        scores = np.array([0.5, -np.inf, 0, -3, 2.0**-20]).astype(dtype)
    relevance, exact = np.array([1, 2, 0, 0, 3], "u1"), scores if scores.dtype.kind in "iub" else scores.astype(float)
    assert_close(rank(relevance, scores, at(2, None)), [naive.of_query(relevance, exact, at(2, None))])


def test_matrices_of_any_strides(rank):
    relevance, scores, _ = problem(1200, 1)
    relevance, scores = relevance.reshape(40, 30).T[::2], scores.reshape(30, 40)[::2, ::-1]
    expected = [naive.of_query(*query, at(4)) for query in zip(relevance, scores, strict=True)]
    assert_close(rank(relevance, scores, at(4)), expected)
    assert rank(np.array([[0], [2]]), np.ones((2, 1)), at(1)).tolist() == [[0] * 10, [1, 0] + [1] * 8]


def test_extreme_relevance(rank):
    relevance = np.array([[4999, 5000], [1e-200, 2e-200], [0.85e308, 1.7e308], [0.04, 0.08]])
    table = rank(relevance, np.array([[1.0, 0]] * 4), (Measure("exponential_ndcg"), Measure("ndcg")))
    shares = np.array([[0.5, 0.9998], [0.5, 0.5], [0, 0.5], [1 / (2**0.04 + 1), 0.5]])  # of the lower gain
    assert_close(table[:, LEADING_COLUMNS:], (shares + 1 / log2(3)) / (1 + shares / log2(3)))


@pytest.mark.parametrize(
    ("column", "value"), [(0, -1), (0, np.nan), (0, np.inf), (1, np.nan), (1, -np.nan), (1, np.inf)]
)
def test_a_bad_row_flags_its_own_query(rank, column, value):
    data = np.stack([np.full((3, 30), -0.0), np.tile(np.arange(30.0), (3, 1))])
    data[0, :2, -1], data[column, 1, 4] = 1, value
    assert rank(*data, at(1)).tolist() == [[1, 0] + [1] * 8, [0, 1] + [0] * 8, [0] * 10]


def test_measures_sort():
    measures = [Measure("ndcg", 2), Measure("ndcg", 10), Measure("ndcg"), Measure("recall", 1)]
    assert sorted(set(measures)) == measures and max(measures[:3]) == Measure("ndcg")


def on_cpu(relevance, scores, measures, codes=None, size=None):
    queries = None if codes is None else Groups(View(codes.astype("i4", copy=False), "queries", CPU), size)
    return CPU.rank_queries(View(relevance, "y_true", CPU), View(scores, "y_score", CPU), queries, measures)


@pytest.fixture
def tiny_caches(monkeypatch):
    """Makes a few thousand rows take every path that millions do."""

    def shrink():
        for module in (arranging, long):
            monkeypatch.setattr(module, "PIECE_ROWS", 64)
        monkeypatch.setattr(long, "TASK_ROWS", 256)
        monkeypatch.setattr(arranging, "LONG_ROWS", 200)
        monkeypatch.setattr(arranging, "MAX_BUCKETS", 8)

    return shrink


@pytest.mark.parametrize("cutoffs", [(4,), (100, None)], ids=str)
@pytest.mark.parametrize("levels", [None, 2, 50])
def test_long_queries_and_full_buckets(tiny_caches, levels, cutoffs):
    relevance, scores, codes = problem(6000, 700, levels)
    relevance[np.flatnonzero(codes == 1)[0]] = -1
    expected, tables = on_cpu(relevance, scores, at(*cutoffs), codes, 700), []
    matrices = relevance.reshape(6, -1), scores.reshape(6, -1)
    expected_of_matrices = on_cpu(*matrices, at(*cutoffs))
    tiny_caches()
    for threads, order in [(1, np.arange(6000)), (3, np.arange(6000)[::-1]), (5, np.argsort(-codes))]:
        with fm.config_context(num_threads=threads):
            tables.append(on_cpu(relevance[order], scores[order], at(*cutoffs), codes[order], 700))
        np.testing.assert_array_equal(tables[-1], tables[0])
    assert_close(tables[0], expected)
    assert np.flatnonzero(expected[:, BAD]).tolist() == [1]
    assert_close(on_cpu(*matrices, at(*cutoffs)), expected_of_matrices)


def test_long_queries_with_nothing_to_find(tiny_caches):
    tiny_caches()
    table = on_cpu(np.repeat([[0], [1]], 500, axis=1), np.repeat([[0], [-np.inf]], 500, axis=1), at(3, None))
    assert table.tolist() == [[0] * 20, [500] + [0] * 19]


@pytest.mark.large
def test_skewed_queries_at_full_size(rank):
    relevance, scores, codes = problem(1_200_000, 30_000)
    measures = Measure("ndcg", 10), Measure("average_precision"), Measure("reciprocal_rank")
    table = rank(relevance, scores, measures, codes, 30_000)
    for code in (0, 1, 17, 29_999):
        assert_close(table[code], naive.of_query(relevance[codes == code], scores[codes == code], measures))


def test_inputs_that_change_meanwhile():
    relevance, scores, codes = problem(150_000, 500)
    codes, done = codes.astype("i4"), threading.Event()

    def rewrite():
        while not done.is_set():
            for value in (499, -7, 0, 2**31 - 1):
                codes[::2] = scores[::3] = value

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for _ in range(5):
            assert on_cpu(relevance, scores, at(3), codes, 500).shape == (500, 10)
    finally:
        done.set()
        writer.join()


def test_a_device_is_never_waited_for():
    from ..cuda.devices import activated
    from ..cuda.emulator.machine import MACHINE

    def work(view):
        record = MACHINE.new_record()
        view.backend.rank_queries(view, view, None, at(2))
        return record.waits, record.bytes_to_device

    with activated("emulated") as device:
        assert run_where(device.put(np.ones((3, 4))), "y_score", work) == (0, 0)
