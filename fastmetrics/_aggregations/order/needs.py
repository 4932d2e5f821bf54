"""The aggregations that put each output's values in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..._backends.protocol import Groups
from ..._backends.view import Array
from ..interface import Aggregation, Engine, Source
from ..kept_rows import OfAllRows
from ..rows import Column
from ..scaling import has_nan
from ..sums.needs import FiniteValues
from ..sums.summaries import Sums, side_by_side
from . import spread
from .grouped_quantiles import quantiles_by_group
from .midranks import rank_moments
from .selection import are_short, quantile, quantile_of, quantiles_of_short_columns


def _outputs(rows: Any) -> list[Column]:
    """The target, prediction and weight of each output."""
    blocks = [block for block, _ in rows.blocks()]
    return [
        (true.column(index), predicted.column(index), weight)
        for true, predicted, weight in blocks
        for index in range((*true.shape, 1)[1])
    ]


def _of_output(work: Callable[[Column], Any], index: int, rows: Any) -> Any:
    return work(_outputs(rows)[index])


def _with_groups(index: int, rows: Any) -> tuple[Column, Groups | None]:
    return _outputs(rows)[index], rows.groups


class _OfOrder(OfAllRows):
    @property
    def parts(self) -> Sequence[Aggregation]:
        return [FiniteValues()]


@dataclass(frozen=True)
class Quantiles(_OfOrder):
    """An array of the q-quantile of the target, or of the absolute error, for each group and output."""

    q: float
    of_error: bool = False

    def _of_short_columns(self, block: Column) -> Array:
        true, predicted, weight = block
        return quantiles_of_short_columns(true, predicted, weight, self.q, self.of_error)

    def of(self, rows: Any) -> Array:
        """See `Aggregation`."""
        if rows.groups is not None:
            return np.stack(
                [quantiles_by_group(each, rows.groups, self.q, self.of_error) for each in _outputs(rows)], 1
            )
        blocks = [block for block, _ in rows.blocks()]
        if all(are_short(true, weight) for true, _, weight in blocks):
            rows.require_finite()
            return np.concatenate(list(map(self._of_short_columns, blocks)))[None]
        outputs = _outputs(rows)
        if len(outputs) > 1:
            rows.require_finite()  # names a bad value by its place in the whole matrix
        found = np.array([[quantile_of(output, self.q, self.of_error) for output in outputs]])
        if has_nan(found):
            rows.require_finite()  # refuses weights that are all zero
        return found

    def spread(self, source: Source, engine: Engine) -> Array:
        """See `OfAllRows`."""
        sizes = source.shared_pass.sizes(source).rows.sum(axis=0)

        def of_output(index: int) -> Array:
            if source.keys is not None:
                columns = engine.mapped(partial(_with_groups, index))
                return spread.quantiles(columns, len(source.groups), self.q, self.of_error)

            def reduce(work: Callable[[Column], Any], merge: Callable[[list[Any]], Any]) -> Any:
                return engine.reduce(partial(_of_output, work, index), merge)

            return [quantile(reduce, int(sizes[index]), self.q, self.of_error)]

        return np.stack(list(map(of_output, range(source.setting.form.outputs))), axis=1)


@dataclass(frozen=True)
class RankMoments(_OfOrder):
    """The `Moments` of the midranks of the target and of the prediction."""

    orders_values = True

    def of(self, rows: Any) -> Sums:
        """See `Aggregation`."""
        rows.require_finite()
        moments: Sums = side_by_side([rank_moments(output, rows.groups) for output in _outputs(rows)])
        return moments

    def spread(self, source: Source, engine: Engine) -> Sums:
        """See `OfAllRows`."""
        outputs = [engine.mapped(partial(_with_groups, index)) for index in range(source.setting.form.outputs)]
        moments: Sums = side_by_side([spread.rank_moments(output, len(source.groups)) for output in outputs])
        return moments
