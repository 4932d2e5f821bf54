"""Per-row rules for DeLong's variance, group means and the choice of a threshold."""

from .expressions import arguments
from .language import Formula, Terms, Value, at_least, floor, formula, where
from .logits import sigmoid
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
def placement_spread(first: Value, second: Value, of_positives: Value, of_negatives: Value) -> Terms:
    """For each class, the squared offset from its mean of the difference between two placements."""
    offset = first - second - where(first >= 0.0, of_positives, of_negatives)
    return where(first >= 0.0, offset * offset, 0.0), where(first >= 0.0, 0.0, offset * offset)


@formula(sums=2)
def step_spread(
    tp_before: Value, fp_before: Value, tp: Value, fp: Value, positives: Value, negatives: Value, area: Value
) -> Terms:
    """For each class, the share of its rows at one step of a curve, times their placement's squared offset.

    A positive's placement is the share of the negatives that it outranks, and the other way round, with ties as half.
    The mean placement of either class is the area.
    """
    of_positives = 1.0 - 0.5 * (fp_before + fp) / negatives - area
    of_negatives = 0.5 * (tp_before + tp) / positives - area
    positive_share, negative_share = (tp - tp_before) / positives, (fp - fp_before) / negatives
    return positive_share * of_positives * of_positives, negative_share * of_negatives * of_negatives


@formula(sums=2)
def binned(positive: Value, probability: Value) -> Terms:
    """What a row adds to its bin."""
    return positive, probability


@formula(sums=2)
def probabilities_of_logits(position: Value, logit: Value) -> Terms:
    """Keeps every row, as its probability."""
    return True, sigmoid(logit)


@formula(sums=0, maxima=1)
def reciprocal(weight: Value) -> Terms:
    """The reciprocal of a weight that is not zero, which is largest for the smallest."""
    return (where(weight > 0.0, 1.0 / at_least(weight, TINY), 0.0),)


@formula(sums=0, maxima=1)
def rate_gap(tp_before: Value, fp_before: Value, tp: Value, fp: Value, positives: Value, negatives: Value) -> Terms:
    """The distance between the true and false positive rates."""
    return (abs(tp / positives - fp / negatives),)


# The rates only rise along a curve, so at most one step passes a given rate, and a sum picks that step out.


@formula(sums=1)
def fpr_on_reaching(
    tp_before: Value, fp_before: Value, tp: Value, fp: Value, positives: Value, negatives: Value, tpr: Value
) -> Terms:
    """The false positive rate, if this step reaches a true positive rate."""
    return (where((tp_before / positives < tpr) & (tp / positives >= tpr), fp / negatives, 0.0),)


@formula(sums=0, maxima=1)
def tpr_within(
    tp_before: Value, fp_before: Value, tp: Value, fp: Value, positives: Value, negatives: Value, fpr: Value
) -> Terms:
    """The true positive rate, if this step stays within a false positive rate."""
    return (where(fp / negatives <= fpr, tp / positives, 0.0),)


@formula(sums=1)
def equal_rates(tp_before: Value, fp_before: Value, tp: Value, fp: Value, positives: Value, negatives: Value) -> Terms:
    """The false positive rate at which this step crosses the false negative rate, if it does."""
    fpr_before, fpr = fp_before / negatives, fp / negatives
    short, past = (positives - tp_before) / positives - fpr_before, fpr - (positives - tp) / positives
    return (where((short > 0.0) & (past >= 0.0), fpr_before + (fpr - fpr_before) * (short / (short + past)), 0.0),)


#: What an operating point may maximise. Formulas know each by its position.
GOALS = ("f1", "youden", "precision", "recall", "specificity")


def rates_at(tp: Value, fp: Value, positives: Value, negatives: Value) -> Terms:
    """Precision, recall, specificity and F1. Each is one division, so equal ratios of counts are equal floats."""
    return precision_at(tp, fp), tp / positives, (negatives - fp) / negatives, 2.0 * tp / (tp + fp + positives)


def meets_bounds(tp: Value, fp: Value, positives: Value, negatives: Value, bounds: Terms) -> Value:
    """Whether a threshold has at least some precision, recall and specificity."""
    precision, recall, specificity, _ = rates_at(tp, fp, positives, negatives)
    return (precision >= bounds[0]) & (recall >= bounds[1]) & (specificity >= bounds[2])


def _merit(tp: Value, fp: Value, terms: Terms) -> Terms:
    """Whether a threshold meets the bounds, and a value of at least 0 that rises with the goal."""
    positives, negatives, scale, goal = terms[:4]
    precision, recall, specificity, f1 = rates_at(tp, fp, positives, negatives)
    # Youden's index over a common denominator, where ties are exact. `scale` is a power of two against overflow.
    youden = tp * (negatives * scale) + (negatives - fp) * (positives * scale)
    rate = where(goal == 2.0, precision, where(goal == 3.0, recall, specificity))
    qualifies = meets_bounds(tp, fp, positives, negatives, terms[4:])
    return qualifies, where(goal == 0.0, f1, where(goal == 1.0, youden, rate))


MERIT_PARAMS = 7


def _best_merit() -> Formula:
    _, _, tp, fp, *terms = arguments(4 + MERIT_PARAMS)
    qualifies, merit = _merit(tp, fp, tuple(terms))
    return Formula(4 + MERIT_PARAMS, (), (qualifies, where(qualifies, merit, 0.0)))


def _with_merit() -> Formula:
    position, _, _, tp, fp, best, *terms = arguments(6 + MERIT_PARAMS)
    qualifies, merit = _merit(tp, fp, tuple(terms))
    return Formula(6 + MERIT_PARAMS, (qualifies & (merit >= best), position))


#: Whether the threshold at the end of a step qualifies and, if so, its merit.
best_merit = _best_merit()
#: Selects the positions of the qualifying thresholds that reach the best merit, which is its first parameter.
with_merit = _with_merit()
