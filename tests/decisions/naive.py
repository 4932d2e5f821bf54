"""Slow, plain references, and the data to try them on."""

from fractions import Fraction

import numpy as np
from ml_dtypes import bfloat16
from scipy.stats import rankdata


def problem(rows, seed=0, share=0.3):
    """Labels, and the logits of two models that agree in part."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < share).astype(np.int64)
    first = rng.normal(size=rows) + y
    return y, first, first + rng.normal(size=rows)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


#: Scores from logits. Between them they take every route through the ranking.
SHAPES = {
    "float32": lambda z: sigmoid(z).astype("f4"),
    "float64": lambda z: z,
    "ties": lambda z: np.round(z, 1).astype("f4"),
    "crowded float32": lambda z: (0.5 + 0.001 * sigmoid(z)).astype("f4"),
    "crowded float64": lambda z: 0.5 + 1e-9 * np.maximum(z, 0),
    "all exponents": lambda z: (np.sign(z) * 2.0 ** (1e4 * z % 250 - 125)).astype("f4"),
    "float16": lambda z: z.astype("f2"),
    "bfloat16": lambda z: z.astype(bfloat16),
    "int64": lambda z: 2**60 + (100 * z).astype(np.int64),
}


def comparable(scores):
    return scores if scores.dtype.kind in "iu" else scores.astype(float)


def components_by_pairs(y, scores):
    """DeLong's structural components: each row's share of its pairs that are ordered rightly."""
    positive, negative = comparable(scores)[y == 1, None], comparable(scores)[y == 0]
    wins = (positive > negative) + 0.5 * (positive == negative)
    return wins.mean(axis=1), wins.mean(axis=0)


def components_by_midranks(y, scores):
    scores = np.unique(comparable(scores), return_inverse=True)[1]
    ranks, positive = rankdata(scores), y == 1
    of_positives = (ranks[positive] - rankdata(scores[positive])) / (~positive).sum()
    return of_positives, 1 - (ranks[~positive] - rankdata(scores[~positive])) / positive.sum()


def delong(of_positives, of_negatives):
    """The estimate and its standard error."""
    variance = sum(part.var(ddof=1) / len(part) for part in (of_positives, of_negatives))
    return of_positives.mean(), np.sqrt(variance)


def areas(y, scores, weight):
    """The positives, the negatives, the discordance and the precision sum."""
    _, runs = np.unique(comparable(scores), return_inverse=True)
    positives, negatives = (np.bincount(runs, weight * (y == side))[::-1] for side in (1, 0))
    tp, fp = positives.cumsum(), negatives.cumsum()
    precision = tp / np.where(tp + fp == 0, 1, tp + fp)
    return positives.sum(), negatives.sum(), positives @ (2 * fp - negatives), positives @ precision


def group_areas(y, scores, weight, groups, n_groups):
    table, weight = np.zeros((n_groups, 4)), np.ones(len(y)) if weight is None else weight.astype(float)
    order = np.argsort(groups)
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        table[int(groups[rows[0]])] = areas(y[rows], scores[rows], weight[rows])
    return table


def operating_points(y, scores, weight):
    """Every threshold's counts and rates as exact fractions, from the highest down. Weights are integers."""
    for threshold in np.unique(scores[weight != 0])[::-1]:
        said = scores >= threshold
        tp, fp, fn, tn = (int(weight[(y == true) & side].sum()) for side in (said, ~said) for true in (1, 0))
        recall, specificity = Fraction(tp, tp + fn), Fraction(tn, tn + fp)
        rates = {"precision": Fraction(tp, tp + fp), "recall": recall, "specificity": specificity}
        rates |= {"f1": Fraction(2 * tp, 2 * tp + fp + fn), "youden": recall + specificity - 1}
        yield {"threshold": threshold, "tp": tp, "fp": fp, "fn": fn, "tn": tn} | rates
