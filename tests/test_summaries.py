"""Merging the summaries of parts gives the summary of the whole."""

from functools import reduce

import numpy as np
import pytest

from fastmetrics._backends.common import exact_discordance
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._backends.protocol import Curve
from fastmetrics._formulas import regression
from fastmetrics._rows.labels import PredictedLabels
from fastmetrics._rows.scores import Scores
from fastmetrics._rows.values import Values
from fastmetrics._summaries.ranks import Ranks

from .metrics.catalogue import make_data
from .metrics.compare import assert_close

WEIGHTS = pytest.mark.parametrize("weights", [None, 1 + np.arange(60) % 3 / 2], ids=["unweighted", "weighted"])


def merged_and_whole(summarise, true, predicted, weights):
    parts = (slice(0, 1), slice(1, 4), slice(4, None))  # the small parts lack classes
    summaries = (summarise(true[part], predicted[part], None if weights is None else weights[part]) for part in parts)
    return reduce(lambda a, b: a.merge(b), summaries), summarise(true, predicted, weights)


@WEIGHTS
@pytest.mark.parametrize("formula", [regression.squared_error, regression.largest_error])
def test_sums(formula, weights):
    merged, whole = merged_and_whole(lambda *data: Values.of(*data).sums(formula), *make_data("outputs"), weights)
    assert_close(merged.totals, whole.totals)


@WEIGHTS
def test_moments_far_from_zero(weights):
    true, predicted = (values + 1e9 for values in make_data("outputs"))
    merged, whole = merged_and_whole(
        lambda *data: Values.of(*data).moments(regression.target_moments), true, predicted, weights
    )
    assert_close((merged.means, merged.spread), (whole.means, whole.spread))


@WEIGHTS
def test_counts(weights):
    data = *make_data("multiclass"), weights
    merged, whole = merged_and_whole(lambda *data: PredictedLabels.of(*data).class_counts(), *data)
    assert (merged.classes, merged.outcomes.tolist(), merged.total) == (
        whole.classes,
        whole.outcomes.tolist(),
        whole.total,
    )
    merged, whole = merged_and_whole(lambda *data: PredictedLabels.of(*data).confusion(), *data)
    assert (merged.classes, merged.matrix.tolist()) == (whole.classes, whole.matrix.tolist())


@WEIGHTS
def test_ranks(weights):
    data = *make_data("binary_scores"), weights
    merged, whole = merged_and_whole(lambda *data: Scores.of(*data, "y_score").ranks(lambda _: 1), *data)
    np.testing.assert_array_equal(merged.curve, whole.curve)
    direct = Scores.of(*data, "y_score").areas(lambda _: 1)
    assert merged.areas()[:3] == direct[:3] and type(merged.areas().discordance) is type(direct.discordance)
    assert_close(merged.areas().precision_sum, direct.precision_sum)


def test_discordance_stays_exact_past_64_bits():
    n = 10**13 + 1
    ranks = Ranks(
        Curve(np.array([0.0, 0, 2, 1, 0]), np.array([0.0, 0, 3, n, 0]), np.array([0.0, 0, n, n, 0])), CPU, True
    )
    assert ranks.areas().discordance == 3 * n + 2 * n * (n - 3)
    assert exact_discordance(-1, 2.0**64) == 2**64 - 1
