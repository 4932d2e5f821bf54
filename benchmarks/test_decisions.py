"""DeLong's test and group ROC AUC, each beside one ROC AUC. Answers are checked before anything is timed."""

from functools import partial

import data
import numpy as np
from scipy.stats import rankdata
from test_speed import ROUNDS, TOLERANCE, agree, race

import fastmetrics as fm

GROUPS = 1_000_000


def ranks_in_other_class(labels, scores):
    """For each row, how many of the other class score lower, with ties as halves."""
    ranks = rankdata(scores.astype(float))
    for side in (labels == 0, labels == 1):
        ranks[side] -= rankdata(scores[side].astype(float))
    return ranks


def delong_statistic(labels, first, second):
    gaps = ranks_in_other_class(labels, first) - ranks_in_other_class(labels, second)
    of_positives, of_negatives = gaps[labels == 1] / (labels == 0).sum(), gaps[labels == 0] / labels.sum()
    return of_positives.mean() / np.sqrt(sum(part.var(ddof=1) / len(part) for part in (of_positives, of_negatives)))


def group_area(labels, scores, groups):
    """Each group gets a range of scores to itself, so that one ranking serves them all."""
    below = ranks_in_other_class(labels, groups * len(scores) + rankdata(scores, "dense") - 1)
    positives, sizes = np.bincount(groups, labels), np.bincount(groups)
    negatives = sizes - positives
    wins = np.bincount(groups, below * labels) - positives * (negatives.cumsum() - negatives)
    both = positives * negatives > 0
    return np.average(wins[both] / (positives * negatives)[both], weights=sizes[both])


def measure(benchmark, title, ours):
    usual = partial(fm.roc_auc_score, *data.made(data.scores))
    return {"title": title, "seconds": race(benchmark, ours, {"usual": usual}, {}, ROUNDS)}


def test_delong(benchmark, record):
    labels, first = data.made(data.scores)
    second = data.sigmoid(np.log(first / (1 - first)) + np.random.default_rng(1).standard_normal(data.ROWS, "f4"))
    ours = partial(fm.roc_auc_test, labels, first, second)
    assert agree(ours().statistic, delong_statistic(labels, first, second), TOLERANCE)
    record("decisions", measure(benchmark, "DeLong's test of two models", ours))


def test_group_roc_auc(benchmark, record):
    arguments = *data.made(data.scores), np.random.default_rng(1).integers(GROUPS, size=data.ROWS)
    ours = partial(fm.group_roc_auc_score, *arguments)
    assert agree(ours(), group_area(*arguments), TOLERANCE)
    record("decisions", measure(benchmark, "Group ROC AUC, 1 million groups in no order", ours))
