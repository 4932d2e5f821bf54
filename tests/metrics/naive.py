"""The metrics from their definitions, in exact fractions wherever no logarithm is involved."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, permutations
from math import fsum, log, log1p, log2, sqrt


def exact(values):
    return [Fraction(value) for value in values]


def mean(terms, weights):
    return sum(Fraction(term) * weight for term, weight in zip(terms, exact(weights), strict=True)) / sum(
        exact(weights)
    )


def _errors(true, predicted):
    return [t - p for t, p in zip(exact(true), exact(predicted), strict=True)]


def _variance(values, weights):
    centre = mean(values, weights)
    return mean([(value - centre) ** 2 for value in exact(values)], weights)


def _explained(loss, baseline):
    return 1 - loss / baseline if baseline else float(loss == 0)


def _median(values, weights):
    repeated = sorted(value for value, weight in zip(values, weights, strict=True) for _ in range(weight))
    return (repeated[len(repeated) // 2] + repeated[(len(repeated) - 1) // 2]) / 2


def regression(true, predicted, weights):
    errors = _errors(true, predicted)
    mse, mae = mean([e * e for e in errors], weights), mean(map(abs, errors), weights)
    msle = mean([(log1p(t) - log1p(p)) ** 2 for t, p in zip(true, predicted, strict=True)], weights)
    median = _median(exact(true), weights)
    return {
        "mean_squared_error": mse,
        "root_mean_squared_error": sqrt(mse),
        "mean_absolute_error": mae,
        "mean_pinball_loss": mae / 2,
        "median_absolute_error": _median(list(map(abs, errors)), weights),
        "mean_absolute_percentage_error": mean([abs(e) / t for e, t in zip(errors, exact(true), strict=True)], weights),
        "mean_squared_log_error": msle,
        "root_mean_squared_log_error": sqrt(msle),
        "mean_poisson_deviance": mean(
            [2 * (t * log(t / p) - t + p) for t, p in zip(true, predicted, strict=True)], weights
        ),
        "mean_gamma_deviance": mean(
            [2 * (log(p / t) + t / p - 1) for t, p in zip(true, predicted, strict=True)], weights
        ),
        "r2_score": _explained(mse, _variance(true, weights)),
        "explained_variance_score": _explained(_variance(errors, weights), _variance(true, weights)),
        "d2_absolute_error_score": _explained(mae, mean([abs(t - median) for t in exact(true)], weights)),
    }


def outcomes(true, predicted, weights, label):
    """tn, fp, fn and tp of one label against the rest."""
    cells = Counter()
    for t, p, weight in zip(true, predicted, exact(weights), strict=True):
        cells[t == label, p == label] += weight
    return cells[False, False], cells[False, True], cells[True, False], cells[True, True]


def ratios(tn, fp, fn, tp):
    parts = {
        "precision_score": (tp, tp + fp),
        "recall_score": (tp, tp + fn),
        "f1_score": (2 * tp, 2 * tp + fp + fn),
        "jaccard_score": (tp, tp + fp + fn),
        "specificity_score": (tn, tn + fp),
        "false_positive_rate": (fp, tn + fp),
        "false_negative_rate": (fn, tp + fn),
    }
    return {name: Fraction(above) / below if below else 0 for name, (above, below) in parts.items()}


def roc_auc(true, scores, weights):
    rows = list(zip(true, scores, exact(weights), strict=True))
    pairs = [(s, z, w * v) for t, s, w in rows if t for u, z, v in rows if not u]
    return sum(weight * Fraction((s > z) + (s >= z), 2) for s, z, weight in pairs) / sum(pair[2] for pair in pairs)


def curve(true, scores, weights):
    """Each threshold, from the highest down, with its tn, fp, fn and tp."""
    thresholds = sorted({score for score, weight in zip(scores, weights, strict=True) if weight}, reverse=True)
    return [(cut, *outcomes(true, [int(score >= cut) for score in scores], weights, 1)) for cut in thresholds]


def average_precision(true, scores, weights):
    area = recall_before = 0
    for _, _, fp, fn, tp in curve(true, scores, weights):
        area += (tp / (tp + fn) - recall_before) * tp / (tp + fp)
        recall_before = tp / (tp + fn)
    return area


def log_loss(true, probabilities, weights, epsilon=2.0**-52):
    own = [p if t else 1 - p for t, p in zip(true, probabilities, strict=True)]
    return mean([-log(min(max(p, epsilon), 1 - epsilon)) for p in own], weights)


def dcg(relevances, scores):
    """The mean gain over every order that the scores allow."""
    orders = [o for o in permutations(range(len(scores))) if [scores[i] for i in o] == sorted(scores, reverse=True)]
    return fsum(relevances[i] / log2(2 + place) for order in orders for place, i in enumerate(order)) / len(orders)


def rand_index(true, predicted):
    pairs = list(combinations(range(len(true)), 2))
    return Fraction(sum((true[i] == true[j]) == (predicted[i] == predicted[j]) for i, j in pairs), len(pairs))


def mutual_information(true, predicted):
    n, cells = len(true), Counter(zip(true, predicted, strict=True))
    return fsum(c / n * log(c * n / (true.count(t) * predicted.count(p))) for (t, p), c in cells.items())
