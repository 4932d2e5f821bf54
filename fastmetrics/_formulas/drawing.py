"""Per-row rules that reduce data to what a picture can show."""

from .language import Terms, Value, at_least, at_most, floor, formula, log, where
from .ranking import precision_at

GRID = 2048.0  # cells along each axis of a curve: finer than the pixels of a printed figure
LOG_GRID = 64.0  # further cells for each factor of e in the false positive rate, for a logarithmic axis
LOWEST_RATE = 1e-12


def _apart(first: Value, second: Value) -> Value:
    return floor(first * GRID) != floor(second * GRID)


def _at_a_border(before: Value, value: Value, after: Value) -> Value:
    return _apart(before, value) | _apart(value, after)


# The two curve formulas take what those in `ranking` do. They keep each point at which the curve
# enters or leaves a cell of the grid, so the drawn line is never a whole cell from the true one.


@formula(sums=3)
def roc_corner(
    position: Value, score: Value, tp: Value, fp: Value,
    tp_before: Value, fp_before: Value, tp_after: Value, fp_after: Value,
    last: Value, positives: Value, negatives: Value, thin: Value,
) -> Terms:  # fmt: skip
    """Whether to draw the point, and its false and true positive rates."""
    across = _at_a_border(fp_before / negatives, fp / negatives, fp_after / negatives)
    on_log_axis = (
        log(at_least(each / negatives, LOWEST_RATE)) * (LOG_GRID / GRID) for each in (fp_before, fp, fp_after)
    )
    across = across | _at_a_border(*on_log_axis)
    up = _at_a_border(tp_before / positives, tp / positives, tp_after / positives)
    return (position == 0.0) | (position == last) | across | up, fp / negatives, tp / positives


@formula(sums=3)
def precision_recall_corner(
    position: Value, score: Value, tp: Value, fp: Value,
    tp_before: Value, fp_before: Value, tp_after: Value, fp_after: Value,
    last: Value, positives: Value, negatives: Value, thin: Value,
) -> Terms:  # fmt: skip
    """Whether to draw the point, its recall and its precision."""
    precision = where(position == 0.0, 1.0, precision_at(tp, fp))
    across = _at_a_border(tp_before / positives, tp / positives, tp_after / positives)
    up = _at_a_border(precision_at(tp_before, fp_before), precision, precision_at(tp_after, fp_after))
    return (position <= 1.0) | (position == last) | across | up, tp / positives, precision


@formula(sums=0, maxima=4)
def residual_reach(true: Value, predicted: Value, some_prediction: Value, some_residual: Value) -> Terms:
    """How far the prediction, and then the residual, lies below and above a given one."""
    across, up = predicted - some_prediction, true - predicted - some_residual
    return at_least(-across, 0.0), at_least(across, 0.0), at_least(-up, 0.0), at_least(up, 0.0)


def _cell(value: Value, low: Value, span: Value, cells: Value) -> Value:
    return at_most(at_least(floor((value - low) / span * cells), 0.0), cells - 1.0)


@formula(sums=3)
def residual_cell(
    position: Value,
    true: Value,
    predicted: Value,
    left: Value,
    width: Value,
    bottom: Value,
    height: Value,
    cells: Value,
) -> Terms:
    """Keeps every row, as its row and column in a square grid of residuals against predictions."""
    return 1.0, _cell(true - predicted, bottom, height, cells), _cell(predicted, left, width, cells)
