"""Per-row rules for DeLong's variance, group means and the choice of a threshold."""

from .language import Terms, Value, at_least, floor, formula, shared, where
from .ranking import precision_at

DIGIT = 2.0**16  # sums of placements stay exact in float64 when taken in two digits
TINY = 2.0**-1000

# The placements are as `Backend.rank_rows` returns them: below zero for the negative rows.


@formula(sums=3)
def placement_totals(placement: Value) -> Terms:
    """Whether the row is positive and, if so, the two digits of its placement."""
    own = at_least(placement, 0.0)
    high = floor(own / DIGIT)
    return placement >= 0.0, high, own - high * DIGIT


@formula(sums=2)
def placement_spread(first: Value, second: Value, paired: Value, of_positives: Value, of_negatives: Value) -> Terms:
    """For each class, the squared offset from its mean of a placement or, if `paired`, of the difference of two."""
    offset = first - paired * second - where(first >= 0.0, of_positives, of_negatives)
    return where(first >= 0.0, offset * offset, 0.0), where(first >= 0.0, 0.0, offset * offset)


@formula(sums=2, maxima=1)
def group_area(
    positives: Value, negatives: Value, discordance: Value, per_positive: Value, per_negative: Value, per_group: Value
) -> Terms:
    """A group's weight in the mean, its weighted ROC AUC, and whether it has any rows."""
    defined = (positives > 0.0) & (negatives > 0.0)
    weight = per_positive * positives + per_negative * negatives + per_group
    area = at_least(1.0 - discordance / positives / negatives / 2.0, 0.0)
    return where(defined, weight, 0.0), where(defined, weight * area, 0.0), positives + negatives > 0.0


@formula(sums=0, maxima=1)
def reciprocal(weight: Value) -> Terms:
    """Maxima at the smallest weight that is not zero."""
    return (where(weight > 0.0, 1.0 / at_least(weight, TINY), 0.0),)


@formula(sums=0, maxima=1)
def rate_gap(tp_before: Value, fp_before: Value, tp: Value, fp: Value, positives: Value, negatives: Value) -> Terms:
    """The distance between the true and false positive rates."""
    return (abs(tp / positives - fp / negatives),)


#: What an operating point may maximise. Formulas know each by its position.
GOALS = ("f1", "youden", "precision", "recall", "specificity")


@shared
def rates_at(tp: Value, fp: Value, positives: Value, negatives: Value) -> Terms:
    """Precision, recall, specificity and F1. Each is one division, so equal ratios of counts are equal floats."""
    return precision_at(tp, fp), tp / positives, (negatives - fp) / negatives, 2.0 * tp / (tp + fp + positives)


@shared
def _merit(tp: Value, fp: Value, terms: Terms) -> Terms:
    """Whether a threshold meets the bounds, and a value of at least 0 that rises with the goal."""
    positives, negatives, scale, goal, min_precision, min_recall, min_specificity = terms
    precision, recall, specificity, f1 = rates_at(tp, fp, positives, negatives)
    # Youden's index over a common denominator, where ties are exact. `scale` is a power of two against overflow.
    youden = tp * (negatives * scale) + (negatives - fp) * (positives * scale)
    rate = where(goal == 2.0, precision, where(goal == 3.0, recall, specificity))
    qualifies = (precision >= min_precision) & (recall >= min_recall) & (specificity >= min_specificity)
    return qualifies, where(goal == 0.0, f1, where(goal == 1.0, youden, rate))


@formula(sums=0, maxima=2)
def best_merit(tp: Value, fp: Value, *terms: Value) -> Terms:
    """Whether a threshold qualifies and, if so, its merit."""
    qualifies, merit = _merit(tp, fp, terms)
    return qualifies, where(qualifies, merit, 0.0)


@formula(sums=2)
def with_merit(position: Value, tp: Value, fp: Value, best: Value, *terms: Value) -> Terms:
    """Selects the positions of the qualifying thresholds that reach the best merit."""
    qualifies, merit = _merit(tp, fp, terms)
    return qualifies & (merit >= best), position
