"""What a user's formula may not do, and the way round each."""

from typing import Any

USE_WHERE = "Choose with np.where(condition, a, b), np.minimum or np.maximum, and join conditions with & and |."
USE_MASK = "To use some rows, mask the others: np.where(mask, x, 0).sum() / mask.sum() is their mean."
USE_MEAN = "Use mean() to divide by the number of rows, or (0 * y_true + 1).sum() for the number itself."
NO_CONVERSION = "Leave it out: the inputs act as float64 arrays already, and the result is returned as a float."
ALLOWED = (
    "Use arithmetic, comparisons, abs, sign, sqrt, square, power, exp, expm1, log, log1p, log2, log10, tanh, minimum, "
    "maximum, clip, where, floor, ceil and round, and the reductions sum, mean, var, std, max and min."
)

_NAMES_BY_WAY_ROUND = {
    USE_MEAN: "size shape ndim",
    USE_MASK: "nonzero flatnonzero take compress extract",
    USE_WHERE: "select piecewise fmax fmin heaviside",
    NO_CONVERSION: "ravel flatten reshape squeeze atleast_1d values to_numpy numpy detach cpu copy dtype",
    "Nothing that orders or moves rows fits one pass. Use a built-in, such as median_absolute_error, or work that part "
    "out with plain NumPy and pass it as an option.": (
        "sort argsort lexsort argmax argmin median quantile percentile cumsum diff roll unique"
    ),
    "Use mean(), which sample_weight weighs.": "average",
    "Use (x != 0).sum().": "count_nonzero",
    "Use (x != 0).sum() > 0.": "any",
    "Use (x == 0).sum() == 0.": "all",
    "Use (a * b).sum().": "dot matmul inner vdot",
    "Use np.sqrt((x ** 2).sum()).": "norm",
    "Use x.max() - x.min().": "ptp",
    "Use np.abs(x).": "abs",
    "Use a plain number, which counts for every row.": "zeros_like ones_like full_like",
    "Use np.abs(a - b) <= tolerance.": "isclose",
    "Use fm.pearson_corrcoef, or (a.var() + b.var() - (a - b).var()) / 2 for the covariance.": "corrcoef cov",
    "x != x finds NaN, and np.abs(x) < np.inf a finite value. Mask the others with np.where.": (
        "isnan isinf isfinite nan_to_num nansum nanmean nanvar nanstd nanmax nanmin"
    ),
    "Use exp. For log(cosh(x)), np.abs(x) + np.log1p(np.exp(-2 * np.abs(x))) - np.log(2) never overflows.": "cosh sinh",
    "Use np.maximum(a, b) + np.log1p(np.exp(-np.abs(a - b))).": "logaddexp",
    "Use 1 / (1 + np.exp(-x)).": "expit",
    "Use np.where(x == 0, 0, x * np.log(y)).": "xlogy",
}
_WAYS_ROUND = {name: way_round for way_round, names in _NAMES_BY_WAY_ROUND.items() for name in names.split()}


def way_round(name: str) -> str:
    """What to write in place of a function or a method."""
    return _WAYS_ROUND.get(name, ALLOWED)


class NotTraceable(TypeError):
    """A user's function does something that one pass over the rows cannot."""

    def __init__(self, operation: str, way_round: str = ALLOWED) -> None:
        super().__init__(f"A metric's formula cannot use {operation}. {way_round}")

    def __reduce__(self) -> tuple[Any, ...]:
        return TypeError, self.args


class NoSuchAttribute(NotTraceable, AttributeError):
    """For an attribute that arrays lack too, so that ``hasattr(y_true, "values")`` is false as it is for them."""
