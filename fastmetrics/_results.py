"""What the decision functions return."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """An estimate with a confidence interval.

    Attributes
    ----------
    estimate : float
        The value on all the data.
    low, high : float
        The ends of the interval.
    standard_error : float
        The estimate's standard deviation over samples like this one.
    """

    __module__ = "fastmetrics"

    estimate: float
    low: float
    high: float
    standard_error: float


@dataclass(frozen=True)
class Comparison:
    """A two-sided test of the difference between two models."""

    __module__ = "fastmetrics._decisions.results"

    difference: Interval
    statistic: float
    pvalue: float


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, and the outcome of predicting positive at or above it. Unweighted counts are integers."""

    __module__ = "fastmetrics._decisions.results"

    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float
    precision: float
    recall: float
    specificity: float
    f1: float
