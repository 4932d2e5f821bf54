"""The rates that are read off the ROC curve, against scikit-learn's curve."""

from math import isnan

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from fastmetrics import UndefinedMetricWarning


def crossing(fpr, tpr):
    """The errors' difference only rises along the curve."""
    return np.interp(0, fpr - (1 - tpr), fpr)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("skill", "digits"), [(1, 9), (1, 0), (0, 1), (-2, 1), (50, 1), (-50, 1)])
def test_against_the_curve(fm, skill, digits, weighted):
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(300) < 100).astype(int)
    scores, weights = (rng.normal(size=300) + skill * y).round(digits), rng.integers(4, size=300) / 2
    given = {"sample_weight": weights} if weighted else {}
    fpr, tpr, _ = roc_curve(y, scores, drop_intermediate=False, **given)
    for rate in (0, 0.01, 0.5, 0.95, 1):
        assert fm.fpr_at_tpr(y, scores, tpr=rate, **given) == fpr[tpr >= rate].min()
        assert fm.tpr_at_fpr(y, scores, fpr=rate, **given) == tpr[fpr <= rate].max()
    assert fm.equal_error_rate(y, scores, **given) == pytest.approx(crossing(fpr, tpr), abs=1e-15)


def test_a_constant_score_is_a_diagonal(fm):
    rows = ["b", "a", "a"], [3.0, 3.0, 3.0]
    assert fm.equal_error_rate(*rows, pos_label="b") == 0.5
    assert (fm.fpr_at_tpr(*rows, pos_label="b"), fm.tpr_at_fpr(*rows, pos_label="b")) == (1, 0)


@pytest.mark.parametrize("name", ["fpr_at_tpr", "tpr_at_fpr", "equal_error_rate"])
def test_one_class_is_nan(fm, name):
    with pytest.warns(UndefinedMetricWarning, match="both positive and negative"):
        assert isnan(getattr(fm, name)([0, 0], [0.1, 0.2]))


def test_a_rate_out_of_range_is_refused(fm):
    with pytest.raises(ValueError, match="tpr must be a number from 0 to 1"):
        fm.fpr_at_tpr([0, 1], [0.1, 0.2], tpr=95)
