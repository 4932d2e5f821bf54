"""The operating point and the KS statistic, against trying every threshold."""

import dataclasses
from fractions import Fraction
from math import isnan

import numpy as np
import pytest
from scipy.stats import ks_2samp

import fastmetrics

from . import naive

BOUNDS = [{}, {"precision": "0.6"}, {"recall": "0.8"}, {"specificity": "0.9"}, {"recall": "0.5", "specificity": "0.7"}]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("goal", ["f1", "youden", "precision", "recall", "specificity"])
def test_against_exact_fractions(fm, goal, weighted):
    for seed, bounds in enumerate(BOUNDS * 4):
        y, logits, _ = naive.problem(30, seed, share=0.5)
        scores = np.round(logits, 1).astype("f4")
        weight = np.random.default_rng(seed).integers(4, size=30) if weighted else np.ones(30, int)
        options = {f"min_{name}": float(bound) for name, bound in bounds.items()}
        options |= {"maximize": goal, "sample_weight": weight.astype(float) if weighted else None}
        points = naive.operating_points(y, scores, weight)
        allowed = [point for point in points if all(point[name] >= Fraction(bounds[name]) for name in bounds)]
        if not allowed:
            with pytest.raises(ValueError, match="No threshold meets min_"):
                fm.operating_point(y, scores, **options)
            continue
        best, found = max(allowed, key=lambda point: point[goal]), fm.operating_point(y, scores, **options)
        assert dataclasses.asdict(found) == {name: float(best[name]) for name in best if name != "youden"}


@pytest.mark.parametrize("shape", ["float32", "float64", "float16", "int64"])
def test_the_threshold_reproduces_the_counts(fm, shape):
    y, logits, _ = naive.problem(3000)
    scores = naive.SHAPES[shape](logits)
    point = fm.operating_point(y, scores)
    counts = np.bincount(2 * y + (scores >= point.threshold)).tolist()
    assert [point.tn, point.fp, point.fn, point.tp] == counts and type(point.tp) is int


def test_a_bound_met_exactly(fm):
    y, scores = [1, 0, 1] + [0] * 9, np.arange(12.0, 0, -1)
    point = fm.operating_point(y, scores, maximize="recall", min_specificity=0.9)
    assert (point.threshold, point.recall, point.specificity) == (10, 1, 0.9)


def test_a_tie_in_youdens_index_that_rounding_would_break(fm):
    y = [1] * 3 + [0] + [1] + [0] * 9 + [1] * 6  # 0.3 - 0 is less than 0.4 - 0.1 in float64
    assert fm.operating_point(y, -np.arange(20.0), maximize="youden").threshold == -2


def test_a_row_of_zero_weight_is_no_threshold(fm):
    point = fm.operating_point([0, 1, 1], [1.0, 2.0, 3.0], maximize="specificity", sample_weight=[1.0, 1.0, 0.0])
    assert point.threshold == 2


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_the_scale_of_the_weights_does_not_matter(fm, scale):
    y, scores, _ = naive.problem(100)
    point = fm.operating_point(y, scores, maximize="youden", sample_weight=np.full(100, scale))
    assert point.threshold == fm.operating_point(y, scores, maximize="youden").threshold


@pytest.mark.parametrize("sign", [1, -1])
def test_ks_against_scipy(fm, sign):
    y, logits, _ = naive.problem(2000)
    scores, weight = sign * np.round(logits, 1), np.arange(2000) % 3
    for given, repeats in ((None, np.ones(2000, int)), (weight.astype(float), weight)):
        expected = ks_2samp(*(np.repeat(scores, repeats * (y == side)) for side in (0, 1)), method="asymp").statistic
        assert fm.ks_statistic(y, scores, sample_weight=given) == pytest.approx(expected, rel=1e-12)


def test_one_class(fm):
    with pytest.warns(fastmetrics.UndefinedMetricWarning):
        assert isnan(fm.ks_statistic([1, 1], [0.1, 0.2]))
    with pytest.raises(ValueError, match="both positive and negative"):
        fm.operating_point([0, 0], [0.1, 0.2])
