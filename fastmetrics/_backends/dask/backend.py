"""The primitives on Dask arrays. Totals and tables come back as NumPy's."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import dask.array
import numpy as np

from ..._errors import OptionError
from ..._formulas.language import Formula, RowFormula
from ..common import merge_totals
from ..cpu import selecting
from ..cpu.backend import CPU
from ..protocol import Areas, BinaryLabels, Curve, Params
from ..view import Array, View
from .graphs import Graph
from .ranking import RangeRanker, Sides, sides_of

MAX_GATHERED_ROWS = 1 << 26  # the most values that any one array brings to the client


def _refuse(*_: Any) -> NoReturn:
    raise OptionError(
        "This metric, with these options, needs all the rows in one place, so it does not take Dask collections. "
        "Call .compute() on them first, if they fit in memory."
    )


def _require_few(rows: int) -> None:
    if rows > MAX_GATHERED_ROWS:
        raise ValueError(
            f"This would gather more than the limit of {MAX_GATHERED_ROWS:,} values from a Dask collection. "
            "For a curve, round the scores first. ROC AUC and average precision have no such limit."
        )


class _Lazy:
    """The array functions that stay lazy."""

    arange, concatenate, repeat = map(staticmethod, (dask.array.arange, dask.array.concatenate, dask.array.repeat))
    __getattr__ = _refuse


def _without_start(primitive: str, before: tuple[Any, ...], after: tuple[Any, ...], _: int, *views: View) -> Any:
    return getattr(CPU, primitive)(*before, *views, *after)


def _sum_block(formula: Formula, params: Params, centres: Any, _: int, weight: View | None, *inputs: View) -> Array:
    return CPU.sum_cells(formula, inputs, weight, params, centres)


def _select_block(formula: Formula, params: Params, start: int, *inputs: View) -> tuple[Array, ...]:
    return selecting.select(formula, inputs, params, first_position=start)


def _sides_of_block(positive: int, negative: int | None, _: int, labels: View, *others: Any) -> Sides | None:
    return sides_of(BinaryLabels(labels, positive, negative), *others)


def _merged_totals(sums: int, parts: list[Array]) -> Array:
    return merge_totals(np.stack(parts), sums, np)


def _added_tables(parts: list[tuple[Array, Array | None]]) -> tuple[Array, Array | None]:
    counts, weights = zip(*parts, strict=True)
    with np.errstate(invalid="ignore", over="ignore"):
        return sum(counts), None if weights[0] is None else sum(weights)


def _joined(parts: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    _require_few(sum(len(part[0]) for part in parts))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _union(parts: list[Array]) -> Array:
    classes = np.unique(np.concatenate(parts))
    _require_few(len(classes))
    return classes


def _mapped_block(primitive: str, bfloat16: bool, arguments: tuple[Any, ...], dtype: Any, block: Array) -> Array:
    return (
        getattr(CPU, primitive)(View(block, "", CPU, bfloat16), *arguments).whole()
        if len(block)
        else np.empty(0, dtype)
    )


def _reduced(work: Callable[..., Any], views: Sequence[View | None], merge: Callable[[list[Any]], Any]) -> Any:
    graph = Graph()
    return graph.compute(graph.tree(merge, graph.map(work, views)))


class _DaskBackend:
    """See `Backend`. A view's data may also be NumPy's, which is then cut up to match."""

    xp, is_async = _Lazy(), False
    __getattr__ = _refuse  # the primitives that are not below

    def to_host(self, array: Array) -> Array:
        if isinstance(array, np.ndarray):
            return array
        _require_few(len(array))
        return array.compute()

    def from_host(self, array: Array) -> Array:
        return array

    def sum_cells(
        self,
        formula: Formula,
        inputs: tuple[View, ...],
        weight: View | None = None,
        params: Params = (),
        centres: Any = (),
    ) -> Array:
        merge = partial(_merged_totals, 1 + formula.sums)
        return _reduced(partial(_sum_block, formula, params, centres), (weight, *inputs), merge)

    def sum_rows(
        self, formula: RowFormula, target: View, scores: View, weight: View | None = None, *options: Any
    ) -> Array:
        merge = partial(_merged_totals, 1 + formula.row.sums)
        return _reduced(partial(_without_start, "sum_rows", (formula,), options), (target, scores, weight), merge)

    def select(self, formula: Formula, inputs: tuple[View, ...], params: Params = (), reverse: bool = False) -> Any:
        results = _reduced(partial(_select_block, formula, params), inputs, _joined)
        return tuple(result[::-1].copy() for result in results) if reverse else results

    def count_pairs(self, first: View, second: View, weight: View | None, *window: Any) -> Any:
        return _reduced(partial(_without_start, "count_pairs", (), window), (first, second, weight), _added_tables)

    def count_classes(self, true: View, predicted: View, weight: View | None, *window: Any) -> Any:
        return _reduced(partial(_without_start, "count_classes", (), window), (true, predicted, weight), _added_tables)

    def distinct(self, labels: View) -> Array:
        return _reduced(partial(_without_start, "distinct", (), ()), (labels,), _union)

    def _mapped(self, primitive: str, view: View, dtype: Any, *arguments: Any) -> View:
        work = partial(_mapped_block, primitive, view.bfloat16, arguments, dtype)
        data = view.data.map_blocks(work, meta=np.empty(0, dtype)) if view.is_lazy else work(view.whole())
        return View(data, view.name, view.backend)

    def encode(self, labels: View, classes: Array) -> View:
        return self._mapped("encode", labels, np.int32, classes)

    def look_up(self, codes: View, table: Array, low: int = 0) -> View:
        return self._mapped("look_up", codes, table.dtype, table, low)

    def _ranker(self, labels: BinaryLabels, scores: View, weight: View | None) -> RangeRanker:
        work = partial(_sides_of_block, labels.positive, labels.negative)
        return RangeRanker(lambda graph: graph.map(work, (labels.view, scores, weight)))

    def rank_areas(self, labels: BinaryLabels, scores: View, weight: View | None) -> Areas | None:
        return self._ranker(labels, scores, weight).areas()

    def rank_curve(self, labels: BinaryLabels, scores: View, weight: View | None) -> Curve | None:
        return self._ranker(labels, scores, weight).curve()


DASK: Any = _DaskBackend()
