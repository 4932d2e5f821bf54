"""The results that have several fields."""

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
    """A two-sided test of the difference between two models.

    Attributes
    ----------
    difference : Interval
        The first model's value minus the second's.
    statistic : float
        The difference over its standard error.
    pvalue : float
        The chance of a statistic at least this far from 0, if the models were equally good.
    """

    __module__ = "fastmetrics"

    difference: Interval
    statistic: float
    pvalue: float


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, and the outcome of predicting positive at or above it.

    Attributes
    ----------
    threshold : float
        One of the observed scores.
    tp, fp, fn, tn : int or float
        The number of rows with each outcome, or their weight.
    precision, recall, specificity, f1 : float
        The scores of those counts.
    """

    __module__ = "fastmetrics"

    threshold: float
    tp: float
    fp: float
    fn: float
    tn: float
    precision: float
    recall: float
    specificity: float
    f1: float
