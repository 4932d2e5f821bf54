"""Metrics of very many sets of counts at once, by array arithmetic. Outcomes have shape (sets, classes, 4)."""

from collections.abc import Callable
from math import nan
from typing import Any

import numpy as np

from .._backends.view import Array
from .._formulas.labels import weigh_outcomes
from . import ratios

RATIOS: dict[Any, ratios.Ratio] = {
    ratios.precision_score: ratios.PRECISION,
    ratios.recall_score: ratios.RECALL,
    ratios.specificity_score: ratios.SPECIFICITY,
    ratios.false_positive_rate: ratios.FALSE_POSITIVE_RATE,
    ratios.false_negative_rate: ratios.FALSE_NEGATIVE_RATE,
    ratios.jaccard_score: ratios.JACCARD,
    ratios.f1_score: ratios.f_score(1),
}


def ratio_of(function: Callable[..., Any], options: dict[str, Any]) -> ratios.Ratio | None:
    """The ratio that a metric is, if it is one."""
    return ratios.f_score(options["beta"]) if function is ratios.fbeta_score else RATIOS.get(function)


def quotient(above: Array, below: Array, otherwise: Any = nan) -> Array:
    """above / below, or another value where that divides by zero."""
    return np.where(below != 0, above / np.where(below != 0, below, 1), otherwise)


def averaged_ratio(ratio: ratios.Ratio, outcomes: Array, average: str, zero_division: Any) -> Array:
    """As `ratios.class_ratio` gives it inside `undefined_as_nan`."""
    tn, fp, fn, tp = np.moveaxis(outcomes.sum(axis=1, keepdims=True) if average == "micro" else outcomes, -1, 0)
    stand_in = zero_division if zero_division != "warn" else nan if tp.shape[1] == 1 else 0.0
    above, below = (weigh_outcomes(tn, fp, fn, tp, mix) for mix in (ratio.above, ratio.below))
    scores = quotient(above, below, stand_in)
    counted, scores = ~np.isnan(scores), np.nan_to_num(scores)
    plain, support = quotient(scores.sum(axis=1), counted.sum(axis=1)), (tp + fn) * counted
    return quotient((scores * support).sum(axis=1), support.sum(axis=1), plain) if average == "weighted" else plain


def matthews(outcomes: Array) -> Array:
    """See `matthews_corrcoef`."""
    tn, fp, fn, tp = np.moveaxis(quotient(outcomes, abs(outcomes).max(axis=(1, 2), keepdims=True)), -1, 0)
    variances = ((tp + fn) * (tn + fp)).sum(axis=1) * ((tp + fp) * (tn + fn)).sum(axis=1)
    return quotient((tp * tn - fp * fn).sum(axis=1), np.sqrt(variances), 0.0)


def balanced_accuracy(outcomes: Array, adjusted: bool = False) -> Array:
    """See `balanced_accuracy_score`."""
    support = outcomes[..., 2] + outcomes[..., 3]
    classes = np.count_nonzero(support, axis=1)
    recalls = quotient(outcomes[..., 3], support, 0.0).sum(axis=1)
    return quotient(recalls - 1, classes - 1) if adjusted else quotient(recalls, classes)


def kappa(outcomes: Array, stand_in: float) -> Array:
    """See `cohen_kappa_score`, without weights for the disagreements."""
    tn, _, fn, tp = np.moveaxis(outcomes, -1, 0)
    by_chance = ((tp + fn) * (tn + fn)).sum(axis=1)
    return np.where(by_chance != 0, 1 - quotient(fn.sum(axis=1) * (tp + fn).sum(axis=1), by_chance), stand_in)
