"""Times the core beside its yardsticks, in half a minute: ``python benchmarks/core.py``.

Each time is the best of several rounds, in which the two calls take turns. To leave AVX-512 unused, set
``NUMBA_CPU_NAME=znver3 NUMBA_CPU_FEATURES=""``. `test_speed.py` also checks the answers, and has all the peers.
"""

from functools import partial
from timeit import repeat

import data
import numpy as np
from floor import bare_read
from peers import peer_calls

import fastmetrics as fm

ROUNDS, SHORT_ROUNDS, LONG_ROUNDS = 12, 60, 2


@fm.metric
def shortfall(y_true, y_pred):
    return np.maximum(y_true - y_pred, 0).sum() / y_true.sum()


def show(title, call, yardstick, other, rounds=ROUNDS):
    """A call runs twice in a row, so that neither side has to fetch its code or wake its threads."""
    times = [[min(repeat(each, number=1, repeat=2)) for each in (call, other)] for _ in range(rounds)]
    ours, theirs = np.min(times, axis=0)
    print(f"| {title} | {1e3 * ours:.3g} | {yardstick} | {1e3 * theirs:.3g} | {ours / theirs:.2f} |", flush=True)


def beside_the_read(title, metric, *arrays, **weights):
    show(title, partial(metric, *arrays, **weights), "the read", bare_read(*arrays, *weights.values()))


def areas():
    usual, saturated = data.made(data.scores), data.scores(shape="saturated sigmoids")
    beside_the_read("ROC AUC", fm.roc_auc_score, *usual)
    beside_the_read("Average precision", fm.average_precision_score, *usual)
    beside_the_read("ROC AUC, float64", fm.roc_auc_score, *data.scores(dtype="f8"))
    beside_the_read("ROC AUC, float32 weights", fm.roc_auc_score, *usual, sample_weight=data.weights())
    calls = partial(fm.roc_auc_score, *saturated), partial(fm.roc_auc_score, *usual)
    show("ROC AUC, saturated scores", calls[0], "the usual scores", calls[1])
    for rows in (1000, 10_000, 100_000):
        arrays = data.scores(rows)
        for name, peer in peer_calls(["scors"], "roc_auc_score", *arrays, {}).items():
            show(f"ROC AUC, {rows:,} rows", partial(fm.roc_auc_score, *arrays), name, peer, SHORT_ROUNDS)


def sums():
    values = data.made(data.values)
    beside_the_read("Binary log loss", fm.log_loss, *data.made(data.scores))
    beside_the_read("MSE", fm.mean_squared_error, *values)
    beside_the_read("RMSLE", fm.root_mean_squared_log_error, *values)
    beside_the_read("A user's formula with np.maximum", shortfall, *values)


def groups():
    scores, values, rng = data.made(data.scores), data.made(data.values), np.random.default_rng(0)
    few, many = rng.integers(1000, size=data.ROWS), rng.integers(data.ROWS // 10, size=data.ROWS)
    by_few = partial(fm.RegressionEvaluator([fm.mean_squared_error]).evaluate_by, *values, groups=few)
    show("MSE by 1,000 groups", by_few, "plain MSE", partial(fm.mean_squared_error, *values))

    def by_counting():
        return np.bincount(few, np.square(values[0] - values[1])) / np.bincount(few)

    show("MSE by 1,000 groups", by_few, "np.bincount", by_counting, LONG_ROUNDS)
    binary = fm.BinaryEvaluator()
    by_many, overall = partial(binary.evaluate_by, *scores, groups=many), partial(binary.evaluate, *scores)
    show("Eight binary defaults by a million groups", by_many, "evaluate", overall, LONG_ROUNDS)


if __name__ == "__main__":
    print("| Workload | ms | Beside | Its ms | Ours over it |\n| --- | --- | --- | --- | --- |")
    areas()
    sums()
    groups()
