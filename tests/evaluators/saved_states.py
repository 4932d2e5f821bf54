"""Writes what the package on the path stores: ``python -m tests.evaluators.saved_states FILE``.

Run it with each release, and keep the files of the older ones.
"""

import gzip
import pickle
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

import fastmetrics as fm

from ..matrix import ROWS, TASKS, names_for, rows_of, with_options
from ..metrics.catalogue import CORRELATIONS, FORECAST_ERRORS, make_data
from .setups import SETUPS, computed, named, weights_for

FOLDER = Path(__file__).parent / "saved"

ADDED_IN_FORMAT_2 = {
    "binary": named("ks_statistic expected_calibration_error negative_predictive_value perplexity"),
    "multiclass": named("expected_calibration_error perplexity")
    | named("expected_calibration_error", strategy="quantile"),
    "regression": named(f"{FORECAST_ERRORS} {CORRELATIONS}")
    | {"own": fm.metric(lambda y_true, y_pred: np.abs(y_true - y_pred).max() / y_true.std())},
}


def _shared(y_true, y_pred):
    gap = y_true - y_pred - 1
    return (gap * gap).mean()


#: Formulas whose sums are the same, or would be but for how they are written.
FORMULAS = {
    name: fm.metric(function)
    for name, function in {
        "shared": _shared,
        "repeated": lambda y, p: ((y - p - 1) * (y - p - 1)).sum(),
        "least": lambda y, p: (y - p).min() + y.astype(float).sum(),
        "largest": lambda y, p: (-(y - p)).max() + y.mean() + p.std(),
        "literal": lambda y, p: (y / 2).sum() + (p**2).sum(),
        "option": lambda y, p, two=2: (y / two).sum() + (p**two).sum() + (y / 2).var(),
    }.items()
}


def _evaluators():
    for name, setup in SETUPS.items():
        for options in [{}] + [{"from_logits": True}] * (name in ("binary", "multiclass")):
            evaluator = setup.evaluator(**options)
            evaluator.update(*setup.data())
            evaluator.update(*setup.data(seed=1), sample_weight=weights_for(60))
            yield evaluator
    evaluator = SETUPS["multiclass"].evaluator(named("roc_auc_score", multi_class="ovo"))
    evaluator.update(*SETUPS["multiclass"].data())
    yield evaluator
    evaluator, (true, scores) = fm.BinaryEvaluator(pos_label="yes"), SETUPS["binary"].data(1_100_000)
    for dtype in (ml_dtypes.bfloat16, "f2", "f4"):  # bins of both kinds, and runs
        evaluator.update(np.array(["no", "yes"])[true], scores.astype(dtype))
    yield evaluator
    evaluator = fm.RegressionEvaluator(named("mean_gamma_deviance mean_pinball_loss"))
    evaluator.update(*SETUPS["regression"].data())
    yield evaluator
    keys = {
        "day": np.datetime64("2026-01-01") + np.arange(60) % 2,
        "name": np.array(["a", "b", "c"])[np.arange(60) % 3],
    }
    for setup in SETUPS.values():
        evaluator = setup.evaluator()
        evaluator.update(*setup.data(), groups=keys)
        yield evaluator
    relevances, scores = make_data("relevances")
    for rows, queries in (((relevances, scores), None), ((relevances[:, 0], scores[:, 0]), keys)):
        evaluator = fm.RankingEvaluator()
        evaluator.update(*rows, queries=queries)
        yield evaluator
    for name, metrics in ADDED_IN_FORMAT_2.items():
        evaluator = SETUPS[name].evaluator(metrics)
        evaluator.update(*SETUPS[name].data(), sample_weight=weights_for(60))
        yield evaluator


def _of_the_matrix():
    """For each task, all its metrics in their order and in reverse, since a format may depend on that."""
    for task in TASKS.values():
        names = names_for(task, weighted=True)
        metrics = {name: with_options(name) for name in names if not name.startswith("own")}
        metrics |= FORMULAS if task.kind in ("binary", "regression") else {}
        for order, groups in ((1, None), (-1, np.arange(ROWS) % 3)):
            evaluator = task.build(metrics=dict(list(metrics.items())[::order]))
            evaluator.update(**rows_of(task, weighted=True), groups=groups)
            yield evaluator


if __name__ == "__main__":
    entries = [(pickle.dumps(each), each.state_dict(), computed(each)) for each in [*_evaluators(), *_of_the_matrix()]]
    with Path(sys.argv[1]).open("xb") as file:
        file.write(gzip.compress(pickle.dumps(entries), mtime=0))
