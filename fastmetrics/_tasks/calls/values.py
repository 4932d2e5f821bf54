"""Real-valued predictions, of one output or several."""

from collections.abc import Mapping
from functools import partial
from math import nan, prod

import numpy as np

from ..._aggregations import needs
from ..._aggregations.rows import Column
from ..._aggregations.sums.params import resolved
from ..._aggregations.sums.passes import unguarded_sums
from ..._aggregations.sums.summaries import Sums, are_finite, check_totals, sum_cells
from ..._aggregations.vocabulary import Form
from ..._backends.view import View
from ..._formulas import regression
from ..._inputs.arrays import ArrayLike, any_view, moved
from ..._inputs.checks import EXACT_INTEGERS, require, require_same_shape
from ..._inputs.shapes import Shape, for_each_position, require_alike, reshaped, weight_view, without_ones
from ..._inputs.values import as_numbers, as_weight, numbers_of, require_distinct_as_floats
from ..batches import NO_COLUMNS
from ..reading import with_missing
from .rows import CallRows, plain_vectors
from .scores import refuse_negative

_CHECK = needs.Sums("residual", regression.residual)  # its total is finite if the target and the prediction are


class Values(CallRows):
    """Targets and predictions of one shape, with optional weights."""

    columns: Mapping[str, View] = NO_COLUMNS  #: further ones, by name, which are laid out as the weights are
    takes_nan: bool = False  #: whether only the weights must be finite

    @classmethod
    def read(cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> "Values":
        """Read a vector, or a matrix with a column for each output."""
        if views := plain_vectors(y_true, y_pred, "y_true", "y_pred"):
            true, predicted = views
        else:
            predicted = as_numbers(y_pred, "y_pred")
            true = as_numbers(y_true, "y_true", predicted.backend)
            require_same_shape(true, predicted)
        return cls(true, predicted, as_weight(sample_weight, true))

    @classmethod
    def read_ranked(cls, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> "Values":
        """Read values of which only the order matters, so that none may be rounded to another."""
        views = any_view(y_true, "y_true"), any_view(y_pred, "y_pred")
        for view in views:
            require_distinct_as_floats(view)
        rows = cls.read(*views, sample_weight)
        refuse_negative(rows.weight)
        return rows

    @classmethod
    def read_cells(
        cls,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] = NO_COLUMNS,
        takes_nan: bool = False,
    ) -> "Values":
        """Read arrays of any shape, whose cells all count alike. The others have a value for each row or cell."""
        view = partial(with_missing, missing=nan) if takes_nan else any_view
        predicted = numbers_of(view(y_pred, "y_pred"))
        true = moved(numbers_of(view(y_true, "y_true")), predicted.backend)
        require_alike(true, predicted)
        rows, cells = true.shape[0], prod(true.shape)
        if not cells:
            raise ValueError(f"y_true is empty: its shape is {true.shape}.")
        weight = None if sample_weight is None else weight_view(sample_weight, true, true.backend)
        named = {name: weight_view(view(data, name), true, true.backend) for name, data in columns.items()}
        shape: Shape = (cells,)
        if weight is None or prod(weight.shape) < cells:
            is_contiguous = all(
                isinstance(each.data, np.ndarray) and each.data.flags.c_contiguous for each in (true, predicted)
            )
            is_strided = len(without_ones(true.shape)) == 2 and not is_contiguous  # flattening it would copy it
            has_rows = any(each and prod(each.shape) < cells for each in (weight, *named.values()))
            shape = (rows, cells // rows) if is_strided or has_rows else shape

        def laid_out(each: View) -> View:
            if len(shape) == 1:
                return for_each_position(each, true.shape)
            return reshaped(each, shape) if prod(each.shape) == cells else each

        values = cls(laid_out(true), laid_out(predicted), weight and laid_out(weight))
        values.columns, values.takes_nan = {name: laid_out(each) for name, each in named.items()}, takes_nan
        return values

    @property
    def task(self) -> needs.TaskInfo:  # type: ignore[override]
        """See `Source`."""
        shape = self.true.data.shape
        return _ONE_OUTPUT if len(shape) == 1 else needs.TaskInfo("regression", shape[1])

    @property
    def form(self) -> Form:
        """See `Rows`."""
        return Form(outputs=self.task.columns)

    def blocks(self) -> list[tuple[Column, Mapping[str, View]]]:
        """All the outputs, with the named columns."""
        return [((self.true, self.predicted, self.weight), self.columns)]

    def require_finite(self) -> None:
        """Refuse any value that is not finite, and weights that are all zero."""
        self.cell_sums((_CHECK,))

    def cell_sums(self, wanted: tuple[needs.CellNeed, ...]) -> list[Sums]:
        """The summaries of some formulas, from one pass."""
        first, inputs = wanted[0], (self.true, self.predicted)
        if len(wanted) == 1 and first.validates and not (first.centres or first.columns):
            # A lone formula needs no joining, which small inputs would notice.
            return [sum_cells(first.formula, inputs, self.weight, resolved(first.params, self.predicted), first.domain)]
        checks = () if self.takes_nan or all(need.validates for need in wanted) else (_CHECK,)
        totals, sums = unguarded_sums(wanted + checks, (*inputs, self.weight), self.columns)
        if self.takes_nan and not are_finite(totals):
            require(EXACT_INTEGERS, *inputs)
        finite = () if self.takes_nan else (*inputs, *self.columns.values())
        check_totals(totals, finite, self.weight, *[need.domain for need in wanted])
        return sums[: len(wanted)]


_ONE_OUTPUT = needs.TaskInfo("regression")
