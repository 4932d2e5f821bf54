"""The recipe in docs/training.md stops XGBoost and LightGBM at the round that is best by an independent score."""

from unittest import mock

import lightgbm
import numpy as np
import pytest
import sklearn.metrics
import xgboost

import fastmetrics as fm

from ..examples import example_with

RECIPE, ROWS, PATIENCE = example_with("fit_xgboost"), 400, 10
ONE_THREAD = {"num_threads": 1, "verbosity": -1}


def missed(labels, scores, sample_weight):
    return np.average((labels - scores) ** 2 * (1 + 2 * labels), weights=sample_weight)


def make_rows(seed, is_weighted):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(ROWS, 6))
    labels = (features.sum(axis=1) + rng.normal(size=ROWS) > 0).astype(int)
    return features, labels, rng.integers(1, 9, ROWS).astype(float) if is_weighted else None


def with_xgboost(train, valid, *goal):
    """The number of rounds that is best, its score, and the predictions after each round that was trained."""
    train, valid = (xgboost.DMatrix(features, labels, weight=weights) for features, labels, weights in (train, valid))
    with xgboost.config_context(nthread=1):
        booster = RECIPE.fit_xgboost(train, valid, *goal)
        rounds = range(1, booster.num_boosted_rounds() + 1)
        predictions = [booster.predict(valid, iteration_range=(0, count)) for count in rounds]
    return booster.best_iteration + 1, booster.best_score, predictions


def with_lightgbm(train, valid, *goal):
    def train_and_keep_every_round(params, *args, train=lightgbm.train, **options):
        return train(params | ONE_THREAD, *args, keep_training_booster=True, **options)

    sets = [lightgbm.Dataset(features, labels, weight=weights) for features, labels, weights in (train, valid)]
    with mock.patch.object(lightgbm, "train", train_and_keep_every_round):
        booster = RECIPE.fit_lightgbm(*sets, *goal)
    rounds = range(1, booster.current_iteration() + 1)
    (best,) = booster.best_score["valid_0"].values()
    return (
        booster.best_iteration,
        best,
        [booster.predict(valid[0], num_iteration=count, **ONE_THREAD) for count in rounds],
    )


@pytest.mark.parametrize("fit", [with_xgboost, with_lightgbm])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("metric", "reference", "higher_is_better"),
    [(fm.roc_auc_score, sklearn.metrics.roc_auc_score, True), (RECIPE.missed, missed, False)],
    ids=["auc", "own"],
)
def test_early_stopping(fit, is_weighted, metric, reference, higher_is_better):
    train, valid = make_rows(0, is_weighted), make_rows(1, is_weighted)
    rounds, best, predictions = fit(train, valid, metric, higher_is_better)
    scores = [reference(valid[1], each.astype(np.float64), sample_weight=valid[2]) for each in predictions]
    assert 3 < rounds == 1 + (np.argmax if higher_is_better else np.argmin)(scores) == len(scores) - PATIENCE
    assert best == pytest.approx(scores[rounds - 1], abs=5e-7)  # XGBoost keeps six decimals
