"""Writes the fixtures of the current format: ``python -m tests.evaluators.saved_states``. Keep the older ones."""

import gzip
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np

import fastmetrics as fm
from fastmetrics._evaluators.saving import FORMAT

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


if __name__ == "__main__":
    entries = [(pickle.dumps(each), each.state_dict(), computed(each)) for each in _evaluators()]
    with (FOLDER / f"format-{FORMAT}.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(entries), mtime=0))
