"""What each option may be, and how each parameter is documented. Both go by the parameter's name."""

from collections.abc import Callable
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Allowed(NamedTuple):
    """A test of an option's value, and how to describe the values that pass."""

    holds: Callable[[Any], bool]
    wording: str

    def __or__(self, other: "Allowed") -> "Allowed":
        """Either."""
        return Allowed(lambda value: self.holds(value) or other.holds(value), f"{self.wording} or {other.wording}")


def one_of(*choices: str | None) -> Allowed:
    """Any of some strings, or None."""
    wording = " or ".join(filter(None, [", ".join(map(repr, choices[:-1])), repr(choices[-1])]))
    return Allowed(lambda value: (value is None or isinstance(value, str)) and value in choices, wording)


def number(holds: Callable[[Any], bool], wording: str, kind: type = Real) -> Allowed:
    """A number that passes a test."""
    return Allowed(lambda value: isinstance(value, kind) and holds(value), wording)


NONE = one_of(None)
NAN = number(lambda x: x != x, "NaN")
BOOLEAN = Allowed(lambda value: isinstance(value, bool | np.bool_), "a bool")
LABEL = Allowed(lambda value: isinstance(value, Real | str | np.bool_), "a label")
ARRAY = Allowed(lambda value: hasattr(value, "__len__") and not isinstance(value, str | dict), "an array")
COUNT = number(lambda x: x >= 1, "an integer of at least 1", Integral)
MULTIOUTPUT = one_of("raw_values", "uniform_average") | ARRAY
VARIANCE_MULTIOUTPUT = one_of("raw_values", "uniform_average", "variance_weighted") | ARRAY
RANKING_AVERAGE = one_of("micro", "macro", "samples", "weighted", None)
ZERO_OR_ONE = one_of("warn") | number(lambda x: x in (0, 1), "0, 1")

#: The rule for an option of each name, unless a metric gives its own.
RULES = {
    "adjusted": BOOLEAN,
    "alpha": number(lambda x: 0 <= x <= 1, "a number from 0 to 1"),
    "average": one_of("binary", "micro", "macro", "samples", "weighted", None),
    "average_method": one_of("arithmetic", "geometric", "min", "max"),
    "beta": number(lambda x: x >= 0, "a number of at least 0"),
    "confidence_level": number(lambda x: 0 < x < 1, "a number between 0 and 1"),
    "digits": number(lambda x: x >= 0, "an integer of at least 0", Integral),
    "drop_intermediate": BOOLEAN,
    "eps": number(lambda x: 0 <= x < inf, "a number of at least 0") | NONE,
    "force_finite": BOOLEAN,
    "ignore_ties": BOOLEAN,
    "k": COUNT | NONE,
    "log_base": number(lambda x: 0 < x < inf, "a positive number"),
    "max_fpr": number(lambda x: 0 < x <= 1, "a number above 0 and up to 1") | NONE,
    "metric_func": Allowed(callable, "a function"),
    "metric_params": Allowed(lambda value: isinstance(value, dict), "a dict") | NONE,
    "multi_class": one_of("raise", "ovr", "ovo"),
    "multioutput": MULTIOUTPUT,
    "normalize": BOOLEAN,
    "output_dict": BOOLEAN,
    "pos_label": LABEL | NONE,
    "power": number(lambda x: -inf < x <= 0 or 1 <= x < inf, "a number of at most 0 or at least 1"),
    "samplewise": BOOLEAN,
    "scale_by_half": BOOLEAN | one_of("auto"),
    "sparse": BOOLEAN,
    "warn_for": Allowed(lambda value: isinstance(value, list | tuple | set), "a list, tuple or set"),
    "weights": one_of("linear", "quadratic", None),
    "zero_division": ZERO_OR_ONE | NAN,
}

#: What a parameter of each name means, unless a metric's docstring describes it.
MEANINGS = {
    "y_true": "The true values or labels, one for each row, or a matrix with a column for each output or label.",
    "y_pred": "The predictions, shaped like `y_true`.",
    "y_score": "Scores that rise with the chance of the positive class, or a column of them for each class.",
    "y_proba": "The probability of the positive class, or a column for each class in sorted order.",
    "labels_true": "The true cluster of each row.",
    "labels_pred": "The predicted cluster of each row.",
    "sample_weight": "The weight of each row. By default every row counts once.",
    "labels": "The classes to use, in order. By default, those that occur, sorted.",
    "pos_label": "The positive class of a binary target. None means 1, if the labels are 0 and 1 or -1 and 1.",
    "alpha": "The quantile that the predictions aim for.",
    "average": (
        "How classes are combined. 'binary' scores `pos_label` alone, 'micro' pools all decisions, 'macro' is the\n"
        "plain mean, 'weighted' weighs classes by their true rows, 'samples' scores each row of a multilabel\n"
        "target, and None returns an array."
    ),
    "average_method": "Which mean of the two entropies is the normaliser.",
    "beta": "How many times as much recall (or completeness) counts as precision (or homogeneity).",
    "drop_intermediate": "Whether to leave out points that do not change the drawn curve.",
    "force_finite": "Whether a constant target scores 1 if predicted exactly and 0 if not, instead of NaN and -inf.",
    "ignore_ties": "Whether tied scores are ranked later column first, instead of sharing their positions.",
    "k": "How many of the highest scores in each row count.",
    "multioutput": (
        "How outputs are combined: 'raw_values' returns an array, 'uniform_average' their mean, and an array\n"
        "weighs them. Where allowed, 'variance_weighted' weighs them by the target's variance."
    ),
    "normalize": "Whether to return the mean over the rows, instead of the total.",
    "power": "The Tweedie power: 0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian.",
    "zero_division": "The value of 0 / 0. 'warn' gives 0 with a warning, and NaN is left out of averages.",
}
