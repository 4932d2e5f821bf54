"""Each workload beside the bare read and the peers. Answers are checked before anything is timed."""

from functools import partial
from time import perf_counter

import data
import numpy as np
import pytest
import sklearn.metrics
from floor import bare_read
from peers import peer_calls
from workloads import HEADLINE

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS, SMALL_ROUNDS, SMALL_CELLS = 25, 100, 100_000
PEER_SECONDS = 1.0  # a peer takes part in further rounds until it has used this much
PEER_TOLERANCE = 1e-4  # peers may sum in float32
TOLERANCE = 1e-9  # scikit-learn's own rounding on this many float64 rows


def agree(result, expected, tolerance):
    if isinstance(expected, tuple):
        return all(agree(*pair, tolerance) for pair in zip(result, expected, strict=True))
    return np.shape(result) == np.shape(expected) and np.allclose(np.asarray(result), expected, tolerance, 0)


def timed(call):
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def check_answer(workload, answer, true, predicted, options):
    """Against scikit-learn in float64."""

    def widened(array):
        return array.astype(float) if isinstance(array, np.ndarray) and array.dtype.kind == "f" else array

    if workload.metric == "log_loss":  # which clips by the dtype
        predicted = predicted.clip(2.0**-23, 1 - 2.0**-23)
    options = {name: widened(value) for name, value in options.items()}
    expected = peer_calls(["sklearn"], workload.metric, widened(true), widened(predicted), options)["sklearn"]()
    assert agree(answer, expected, TOLERANCE)


def race(benchmark, ours, rivals, times, rounds, warms=0):
    """Time our call with pytest-benchmark, and the rivals between its rounds. Returns the best times.

    A very short call takes longer to fetch its code than to run it, so each side first `warms` the caches.
    """

    def run_rivals():
        for name, call in sorted(rivals.items(), key=lambda item: item[0] == "read"):
            if name == "read":
                call()  # as for our call, which follows it, the last thing run has read the same inputs
            if sum(times.setdefault(name, [])) < PEER_SECONDS:
                times[name] += [timed(call)[0] for _ in range(1 + warms)]
        for _ in range(warms):
            ours()

    benchmark.pedantic(ours, setup=run_rivals, rounds=rounds)
    return {"ours": benchmark.stats.stats.min} | {name: min(seconds) for name, seconds in times.items()}


def right_peers(workload, answer, true, predicted, options):
    """The calls of the peers that give our answer, a first time for each, and the names of those that do not."""
    rivals, times, wrong = {}, {}, []
    for name, call in peer_calls(workload.peers, workload.metric, true, predicted, options).items():
        seconds, result = timed(call)
        if name == "sklearn" or agree(result, answer, PEER_TOLERANCE):
            rivals[name], times[name] = call, [seconds]
        else:
            wrong.append(name)
    return rivals, times, wrong


_first_runs = {}  # by title, the times of the slow peers and the names of the wrong ones


def measure(benchmark, workload):
    """Only the first run checks a large workload and times its peers, which takes most of a minute."""
    true, predicted = data.made(*workload.inputs)
    weights = {"sample_weight": data.weights()} if workload.weighted else {}
    options = (workload.options or {}) | weights
    ours = partial(getattr(fm, workload.metric), true, predicted, **options)
    answer, small = ours(), predicted.size <= SMALL_CELLS
    if small or workload.title not in _first_runs:
        check_answer(workload, answer, true, predicted, options)
        rivals, times, wrong = right_peers(workload, answer, true, predicted, options)
        _first_runs[workload.title] = times, wrong
    else:
        rivals, (times, wrong) = {}, _first_runs[workload.title]
    if not small:
        rivals["read"], times["read"] = bare_read(true, predicted, *weights.values()), []
    best = race(benchmark, ours, rivals, times, SMALL_ROUNDS if small else ROUNDS, warms=3 * small)
    return {"title": workload.title, "seconds": best, "wrong": wrong, "charted": workload.charted}


def title_of(workload):
    """So that ``-k charted`` picks what the README's chart needs."""
    return f"{workload.title}, charted" if workload.charted else workload.title


@pytest.mark.parametrize("workload", HEADLINE, ids=title_of)
def test_headline(benchmark, record, workload):
    record("headline", measure(benchmark, workload))


@pytest.mark.parametrize("shape", list(data.SHAPES)[1:])
def test_shapes(benchmark, record, shape):
    usual, shaped = data.made(data.scores), data.scores(shape=shape)
    assert agree(fm.roc_auc_score(*shaped), sklearn.metrics.roc_auc_score(*shaped), TOLERANCE)
    best = race(benchmark, partial(fm.roc_auc_score, *shaped), {"usual": partial(fm.roc_auc_score, *usual)}, {}, ROUNDS)
    record("shapes", {"title": shape, "seconds": best})


@pytest.mark.parametrize(
    ("metric", "maker"),
    [("roc_auc_score", data.scores), ("mean_squared_error", data.values), ("f1_score", data.labels)],
)
def test_growth(benchmark, record, metric, maker):
    function, large = getattr(fm, metric), maker(10 * data.ROWS)
    tenths = [partial(function, *parts) for parts in zip(*(np.split(array, 10) for array in large), strict=True)]
    assert agree(function(*large), np.mean([tenth() for tenth in tenths]), 1e-5)
    best = race(benchmark, partial(function, *large), {"usual": tenths[0]}, {}, 7)
    record("growth", {"title": metric, "seconds": best})
