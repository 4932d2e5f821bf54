"""Real-valued predictions, of one output or several."""

import numpy as np

from .._backends.protocol import Params
from .._backends.view import Array, View
from .._formulas.language import Formula
from .._formulas.regression import absolute_error
from .._inputs.arrays import ArrayLike
from .._inputs.checks import require_same_shape
from .._inputs.values import as_numbers, as_weight
from .._summaries.quantiles import quantile
from .._summaries.sums import Domain, Moments, Sums, centred, sum_cells
from . import StandIn


class Values:
    """Targets and predictions of one shape, with optional weights."""

    def __init__(self, true: View, predicted: View, weight: View | None) -> None:
        self.true, self.predicted, self.weight = true, predicted, weight

    @classmethod
    def of(cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> "Values":
        """Read a metric's arguments."""
        if isinstance(y_pred, StandIn):
            return y_pred.rows(Values)
        predicted = as_numbers(y_pred, "y_pred")
        true = as_numbers(y_true, "y_true", predicted.backend)
        require_same_shape(true, predicted)
        return cls(true, predicted, as_weight(sample_weight, true))

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.true.shape[0]

    @property
    def n_outputs(self) -> int:
        """The number of columns."""
        shape = self.true.data.shape
        return 1 if len(shape) == 1 else int(shape[1])

    def sums(self, formula: Formula, params: Params = (), domain: Domain = (), centres: Array | None = None) -> Sums:
        """Reduce a formula of the target and the prediction."""
        return sum_cells(formula, (self.true, self.predicted), self.weight, params, domain, centres)

    def moments(self, formula: Formula, of_error: bool = False) -> Moments:
        """Reduce a formula whose first terms are moments of the target, or of the error."""
        guess = self.true.to_numpy(0, 1).astype(np.float64).reshape(-1)
        if of_error:
            with np.errstate(invalid="ignore", over="ignore"):
                guess -= self.predicted.to_numpy(0, 1).reshape(-1)
        return centred(lambda centres: self.sums(formula, centres=centres), guess)

    def quantiles(self, share: float, of_error: bool = False) -> Array:
        """A quantile of the target, or of the absolute error, in each column."""
        if self.n_outputs > 1:
            self.sums(absolute_error)  # validates, and names a bad value by its place in the whole matrix
        columns = ((self.true.column(i), self.predicted.column(i)) for i in range(self.n_outputs))
        return np.array([quantile(true, predicted, self.weight, share, of_error) for true, predicted in columns])
