"""NumPy's quantiles of any formula of the cells, by way of `Quantiles` of the values that it gives.

NumPy interpolates between two neighbouring ranks, and the value at a rank is the quantile at the middle of its share.
That share differs from group to group. So each group gains one heavy row at an end, which makes it the median.
"""

from collections.abc import Callable
from functools import cache, partial
from math import inf, nan
from sys import float_info
from typing import Any

import numpy as np

from ..._aggregations import needs
from ..._aggregations.interface import Engine
from ..._aggregations.sums.params import resolved
from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Groups
from ..._backends.view import Array, View
from ..._engines.plan import Plan
from ..._engines.source import summarize_batches
from ..._formulas import regression
from ..._formulas.expressions import arguments
from ..._formulas.language import Formula, at_least, at_most
from ..._inputs.keys import Keys, read_keys
from ..._tasks.batches import BatchRows
from ..._tasks.calls.values import Values
from ..._tasks.regression import Regression

LARGEST = float_info.max  #: stands for infinity, which `Quantiles` does not take
_TASK = Regression()


class Batches:
    """The batches of an engine, or a single one in memory. One that is None is empty."""

    def __init__(self, engine: Engine | None, whole: Any = None) -> None:
        self._engine, self._whole = engine, whole

    def mapped(self, change: Callable[[Any], Any]) -> "Batches":
        """What a function makes of each batch."""
        if self._engine is not None:
            return Batches(self._engine.mapped(change))
        return Batches(None, None if self._whole is None else change(self._whole))

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        """See `Engine`."""
        if self._engine is not None:
            return self._engine.reduce(work, merge)
        return None if self._whole is None else work(self._whole)

    def quantiles(self, q: float) -> Array:
        """The `Quantiles` in each group of batches of regression rows."""
        need = needs.Quantiles(q)
        source = self._whole if self._engine is None else summarize_batches(Plan(_TASK, [need]), self._engine)
        return source.summarize([need])[0][:, 0]


@cache
def _selecting(formula: Formula, has_weight: bool, has_groups: bool) -> Formula:
    """Keeps the value, weight and group of each row that has weight and whose value is not NaN."""
    _, weight, group, *rest = arguments(3 + formula.arity)
    (value,) = formula(*rest)
    counts = (value == value) & (weight != 0.0) if has_weight else value == value
    others = [each for each, is_there in ((weight, has_weight), (group, has_groups)) if is_there]
    return Formula(3 + formula.arity, (counts, at_most(at_least(value, -LARGEST), LARGEST), *others))


def _rows(values: Array, weights: Array | None, codes: Array | None, keys: Keys | None, like: View) -> BatchRows:
    """Values as the target of a regression, on the back end of some view."""
    target, weight = View(values, "the values", like.backend), None
    if weights is not None:
        weight = View(weights, "sample_weight", like.backend)
    rows = BatchRows(_TASK, _TASK.batch_of(target, target, weight))
    if codes is not None and keys is not None:
        rows.groups, rows.keys = Groups(View(codes.astype(np.int32), "groups", like.backend), len(keys)), keys
    return rows


def _measured(need: needs.CellNeed, keys: Keys | None, cells: Values) -> BatchRows | None:
    true, predicted, weight, groups = cells.true, cells.predicted, cells.weight, cells.groups if keys else None
    inputs = weight or true, groups.codes if groups else true, true, predicted, *map(cells.columns.get, need.columns)
    formula = _selecting(need.formula, weight is not None, groups is not None)
    values, *others = cells.backend.select(formula, inputs, resolved(need.params, predicted, true))  # type: ignore[arg-type]
    return _rows(values, weight and others[0], groups and others[-1], keys, true) if len(values) else None


def _sizes(rows: BatchRows) -> Array:
    """The number of rows and their weight, in each group."""
    weight, backend = rows.batch.weight, rows.backend
    if weight is None and rows.groups is None:
        return np.full((1, 2), float(rows.n_rows))
    view = weight or rows.batch.target
    sizes = backend.to_host(backend.sum_cells(regression.target, (view, view), None, (), (), rows.groups))
    return sizes if weight else sizes[:, [0, 0]]


def _padded(shares: Array, rows: BatchRows) -> BatchRows:
    """Some rows with one more for each group, so that its median is at a given share of the others' weight."""
    assert rows.groups is not None
    backend, (target, _, weight) = rows.backend, rows.batch[:3]
    own = target.data, backend.xp.full(rows.n_rows, 1.0) if weight is None else weight.data, rows.groups.codes.data
    ends, weights = np.where(shares < 0.5, -LARGEST, LARGEST), _sizes(rows)[:, 1] * abs(1 - 2 * shares)
    further = map(backend.from_host, (ends, weights, np.arange(len(shares), dtype=np.int32)))
    values, weights, codes = (backend.xp.concatenate(pair) for pair in zip(own, further, strict=True))
    return _rows(values, weights, codes, rows.keys, target)


def _at_shares(values: Batches, shares: Array) -> Array:
    if (shares == shares[0]).all():
        found = values.quantiles(float(shares[0]))
    else:
        found = values.mapped(partial(_padded, shares)).quantiles(0.5)
    return np.where(abs(found) > LARGEST / 4, np.copysign(inf, found), found)  # a midpoint halves it


@np.errstate(all="ignore")
def quantiles(cells: Batches, groups: int, need: needs.CellNeed, q: float) -> Array:
    """In each group, the q-quantile of a formula's values that are not NaN. A row of weight w counts as w rows.

    Weights whose mean is below 1 are first scaled up to that, since less than one row has no ranks.
    """
    keys = read_keys(np.arange(groups), "groups", CPU).keys if groups > 1 else None
    values = cells.mapped(partial(_measured, need, keys))
    sizes = values.reduce(_sizes, sum)
    if sizes is None:
        return np.full(groups, nan)
    if q == 0.5:
        return np.where(sizes[:, 0] > 0, _at_shares(values, np.array([q])), nan)
    count = np.maximum(sizes.max(axis=1), 1.0)
    rank, fraction = np.divmod(q * (count - 1), 1.0)
    low, high = (_at_shares(values, np.minimum(rank + middle, count - 0.5) / count) for middle in (0.5, 1.5))
    between = np.where(fraction < 0.5, low + (high - low) * fraction, high - (high - low) * (1 - fraction))
    return np.where(sizes[:, 0] > 0, between, nan)
