"""Times the core beside its yardsticks, in a minute: ``python benchmarks/core.py [part ...]``.

Each time is the best of several rounds, in which the two calls take turns. To leave AVX-512 unused, set
``NUMBA_CPU_NAME=znver3 NUMBA_CPU_FEATURES=""``. `test_speed.py` also checks the answers, and has all the peers.
"""

import sys
from functools import partial
from timeit import repeat

import data
import numpy as np
from floor import bare_read
from peers import peer_calls

import fastmetrics as fm

ROUNDS, SHORT_ROUNDS, LONG_ROUNDS = 12, 60, 2
BATCH = 65_536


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
    scores, values, rng = data.made(data.scores), data.made(data.values), np.random.default_rng(data.KEY_SEED)
    few, many = rng.integers(1000, size=data.ROWS), rng.integers(data.ROWS // 10, size=data.ROWS)
    by_few = partial(fm.RegressionEvaluator([fm.mean_squared_error]).evaluate_by, *values, groups=few)
    show("MSE by 1,000 groups", by_few, "plain MSE", partial(fm.mean_squared_error, *values))

    def by_counting():
        return np.bincount(few, np.square(values[0] - values[1])) / np.bincount(few)

    show("MSE by 1,000 groups", by_few, "np.bincount", by_counting, LONG_ROUNDS)
    binary = fm.BinaryEvaluator()
    by_many, overall = partial(binary.evaluate_by, *scores, groups=many), partial(binary.evaluate, *scores)
    show("Eight binary defaults by a million groups", by_many, "evaluate", overall, LONG_ROUNDS)


def curves_by_group():
    scores, groups = (
        data.made(data.scores),
        np.random.default_rng(data.KEY_SEED).integers(data.ROWS // 100, size=data.ROWS),
    )

    def by_group(metric):
        return partial(fm.BinaryEvaluator({"value": metric}).evaluate_by, *scores, groups=groups, expand=True)

    metrics = {
        "KS": fm.ks_statistic,
        "operating_point": fm.operating_point,
        "ROC AUC with max_fpr": partial(fm.roc_auc_score, max_fpr=0.1),
        "DeLong's interval": fm.roc_auc_interval,
    }
    for title, metric in metrics.items():
        show(
            f"{title} by 100,000 groups", by_group(metric), "ROC AUC by those", by_group(fm.roc_auc_score), LONG_ROUNDS
        )


def updates():
    groups = np.random.default_rng(data.KEY_SEED).integers(1000, size=data.ROWS)
    for make, inputs in ((fm.BinaryEvaluator, data.scores), (fm.RegressionEvaluator, data.values)):
        arrays = data.made(inputs)
        title = f"{make.__name__}: updates of {BATCH:,} rows by 1,000 groups"
        once = partial(make().evaluate_by, *arrays, groups=groups)
        show(title, partial(_streamed, make, *arrays, groups), "one evaluate_by", once, LONG_ROUNDS)


def _streamed(make, true, predicted, groups):
    evaluator = make()
    for start in range(0, data.ROWS, BATCH):
        rows = slice(start, start + BATCH)
        evaluator.update(true[rows], predicted[rows], groups=groups[rows])
    return evaluator.compute_by()


PARTS = {part.__name__: part for part in (areas, sums, groups, curves_by_group, updates)}

if __name__ == "__main__":
    print("| Workload | ms | Beside | Its ms | Ours over it |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
