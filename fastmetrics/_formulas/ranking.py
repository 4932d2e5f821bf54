"""What ranked scores add to an area, and the points of the curves."""

from .language import INFINITY, Terms, Value, at_most, formula, shared, where


@shared
def run_discordance(positives: Value, negatives_above: Value, negatives_so_far: Value) -> Value:
    """What a run of tied scores adds to `Areas.discordance`. Exact on integers."""
    return positives * (negatives_above + negatives_so_far)


@shared
def precision_at(tp: Value, fp: Value) -> Value:
    """Precision at a threshold, taken as 0 where nothing is predicted positive."""
    return where(tp + fp != 0.0, tp / (tp + fp), 0.0)


@formula(sums=2)
def step_areas(tp_before: Value, fp_before: Value, tp: Value, fp: Value) -> Terms:
    """What one step of a curve adds to the discordance and the precision sum."""
    positives = tp - tp_before
    return run_discordance(positives, fp_before, fp), positives * precision_at(tp, fp)


@formula(sums=2)
def scaled_step_areas(tp_before: Value, fp_before: Value, tp: Value, fp: Value, scale: Value) -> Terms:
    """`step_areas` with the negatives scaled in the discordance, whose products of weights could leave the range."""
    positives = tp - tp_before
    return run_discordance(positives, fp_before * scale, fp * scale), positives * precision_at(tp, fp)


@formula(sums=1, maxima=2)
def partial_roc_area(tp_before: Value, fp_before: Value, tp: Value, fp: Value, fp_limit: Value, scale: Value) -> Terms:
    """The trapezoid under one step of the curve, up to a number of false positives, with its width scaled."""
    width = at_most(fp, fp_limit) - at_most(fp_before, fp_limit)
    share = where(fp != fp_before, width / (fp - fp_before), 0.0)
    return width * scale * (tp_before + 0.5 * share * (tp - tp_before)), fp > fp_before, fp < fp_before


@formula(sums=1, maxima=2)
def trapezoid(x_before: Value, y_before: Value, x: Value, y: Value) -> Terms:
    """The signed area under one segment, and whether x rises or falls along it."""
    return 0.5 * (x - x_before) * (y + y_before), x > x_before, x < x_before


# The formulas below are for `Backend.select` over a curve. After the position they are given:
# the score, tp and fp; tp and fp at the points before and after; the last position, the total
# positives and negatives; and whether to drop the points that add nothing.


@formula(sums=4)
def roc_point(
    position: Value, score: Value, tp: Value, fp: Value,
    tp_before: Value, fp_before: Value, tp_after: Value, fp_after: Value,
    last: Value, positives: Value, negatives: Value, thin: Value,
) -> Terms:  # fmt: skip
    """Whether to keep the point, its false and true positive rates, and its threshold."""
    step_changes = (tp_after - tp != tp - tp_before) | (fp_after - fp != fp - fp_before)
    keep = (thin == 0.0) | (position <= 1.0) | (position == last) | step_changes
    return keep, fp / negatives, tp / positives, where(position == 0.0, INFINITY, score)


@formula(sums=4)
def precision_recall_point(
    position: Value, score: Value, tp: Value, fp: Value,
    tp_before: Value, fp_before: Value, tp_after: Value, fp_after: Value,
    last: Value, positives: Value, negatives: Value, thin: Value,
) -> Terms:  # fmt: skip
    """Whether to keep the point, its precision and recall, and its threshold."""
    keep = (thin == 0.0) | (position <= 1.0) | (position == last) | (tp != tp_before) | (tp != tp_after)
    recall = where(positives != 0.0, tp / positives, 1.0)
    return keep, where(position == 0.0, 1.0, precision_at(tp, fp)), where(position == 0.0, 0.0, recall), score


@formula(sums=4)
def det_point(
    position: Value, score: Value, tp: Value, fp: Value,
    tp_before: Value, fp_before: Value, tp_after: Value, fp_after: Value,
    last: Value, positives: Value, negatives: Value, thin: Value,
) -> Terms:  # fmt: skip
    """Whether to keep the point, its false positive and false negative rates, and its threshold.

    The curve runs from the last point with no false positive to the first with no false negative.
    """
    inside = ((fp_after != 0.0) | (position == last)) & ((tp_before != positives) | (position == 0.0))
    keep = inside & ((thin == 0.0) | (position == 0.0) | (position == last) | (tp != tp_before) | (tp != tp_after))
    return keep, fp / negatives, (positives - tp) / positives, where(position == 0.0, INFINITY, score)
