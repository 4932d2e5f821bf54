"""Calibration, against scikit-learn and repeated rows."""

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

import fastmetrics

from . import naive

STRATEGIES = pytest.mark.parametrize("strategy", ["uniform", "quantile"])
PROBABILITIES = {
    "float64": naive.sigmoid,
    "float32": naive.SHAPES["float32"],
    "on the edges": lambda z: np.round(naive.sigmoid(3 * z), 1),
    "constant": lambda z: np.full(len(z), 0.2),
}


@STRATEGIES
@pytest.mark.parametrize("kind", PROBABILITIES)
def test_against_scikit_learn(fm, kind, strategy):
    for rows, n_bins in [(1, 3), (7, 1), (31, 10), (91, 15), (50, 7), (3001, 600), (5000, 5)]:
        y, logits, _ = naive.problem(rows)
        arguments, options = (y, PROBABILITIES[kind](logits)), {"n_bins": n_bins, "strategy": strategy}
        expected = calibration_curve(*arguments, **options)
        np.testing.assert_allclose(fm.calibration_curve(*arguments, **options), expected, rtol=1e-12)


@pytest.mark.large
@STRATEGIES
def test_many_rows_with_any_number_of_threads(strategy):
    y, logits, _ = naive.problem(1_100_000)
    probabilities, curves = naive.SHAPES["float32"](logits), []
    for threads in (1, 3):
        with fastmetrics.config_context(num_threads=threads):
            curves.append(fastmetrics.calibration_curve(y, probabilities, strategy=strategy))
    np.testing.assert_array_equal(*curves)
    np.testing.assert_allclose(curves[0], calibration_curve(y, probabilities, strategy=strategy), rtol=1e-12)


@STRATEGIES
@pytest.mark.parametrize("scale", [1, 2.0**-20])
def test_weights_count_as_repeated_rows(fm, strategy, scale):
    y, logits, _ = naive.problem(200)
    probabilities, repeats = naive.sigmoid(logits), np.arange(200) % 4
    expected = calibration_curve(y.repeat(repeats), probabilities.repeat(repeats), n_bins=9, strategy=strategy)
    found = fm.calibration_curve(y, probabilities, n_bins=9, strategy=strategy, sample_weight=repeats * float(scale))
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@STRATEGIES
def test_the_expected_error(fm, strategy):
    y, logits, _ = naive.problem(500)
    probabilities, repeats = naive.sigmoid(logits), np.arange(500) % 4
    found = fm.expected_calibration_error(y, probabilities, strategy=strategy, sample_weight=repeats.astype(float))
    y, probabilities, shares = y.repeat(repeats), probabilities.repeat(repeats), np.linspace(0, 1, 16)[1:-1]
    edges = shares if strategy == "uniform" else np.percentile(probabilities, 100 * shares)
    bins = (probabilities[:, None] > edges).sum(axis=1)
    gaps = [(bins == b).mean() * abs(y[bins == b].mean() - probabilities[bins == b].mean()) for b in set(bins)]
    assert found == pytest.approx(sum(gaps), rel=1e-12)


@STRATEGIES
@pytest.mark.parametrize("value", [-0.01, 1.01])
def test_a_score_that_is_no_probability(fm, strategy, value):
    with pytest.raises(ValueError, match=r"y_prob must hold probabilities.* at position 1"):
        fm.calibration_curve([0, 1, 1], [0.5, value, 0.5], strategy=strategy)


def test_three_classes_are_refused(fm):
    with pytest.raises(ValueError, match="must be binary"):
        fm.calibration_curve([0, 1, 2], [0.1, 0.2, 0.3], pos_label=1)
