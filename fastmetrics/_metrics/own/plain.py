"""The plain route: the user's function itself is called on host NumPy arrays, once for each group or resample."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import unwrap
from itertools import pairwise
from math import nan
from numbers import Number
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from ..._aggregations.interface import Accumulator, Aggregation, Setting, Source
from ..._aggregations.kept_rows import KEPT_ROWS
from ..._aggregations.sums.passes import named_column
from ..._backends.cpu.backend import CPU
from ..._backends.cpu.buckets import in_buckets
from ..._backends.protocol import Backend, Groups
from ..._backends.view import Array, View
from ..._config import get_config
from ..._errors import OptionError
from ..._formulas.stand_ins import codes_in, is_users, package_behind
from ..._formulas.tracing import not_one_result
from ..._inputs.arrays import ArrayLike, any_view, moved
from ..._inputs.checks import FINITE, require, require_same_length, require_some_weight
from ..._inputs.devices import CannotServe
from ..._inputs.shapes import weight_view, without_ones
from ..._inputs.values import as_labels, numbers_of
from ..._tasks.batches import BatchRows
from ..._tasks.reading import with_missing
from ..entry import not_on_dask
from .rows import WEIGHT, given_in
from .scores import closure_of

_ABOUT_NAN = re.compile(r"is_?nan?|isfinite|isnull|not(na|null)|(drop|fill)na|masked_invalid|nan_?[a-z]\w+")


def mentions_nan(function: Callable[..., Any]) -> bool:
    """Whether a function, or one of the user's that it calls, has a name such as `isnan` or `nanmean` in its code."""
    package, waiting, seen = package_behind(function), [function], set()
    while waiting:
        each = unwrap(partial(waiting.pop()).func)
        each = getattr(each, "__func__", each if isinstance(each, FunctionType) else type(each).__call__)
        if not is_users(each, package) or each in seen:
            continue
        seen.add(each)
        names = [name for code in codes_in(each.__code__) for name in code.co_names]
        if any(map(_ABOUT_NAN.fullmatch, names)):
            return True
        used = [*map(each.__globals__.get, names), *closure_of(each).values()]
        waiting += [value for value in used if isinstance(value, FunctionType | partial)]
    return False


def as_number(result: Any) -> float:
    """A function's result, which may be an array or a tensor of one element."""
    if isinstance(result, Number | np.bool_):
        return float(result)  # type: ignore[arg-type]
    if not hasattr(result, "shape") or np.prod(result.shape) != 1:
        raise not_one_result(result)
    return float(result.item())


class Arrays(NamedTuple):
    """What the function is called on. The weights, if any, are among the named ones."""

    true: Array
    predicted: Array
    named: Mapping[str, Array]

    def take(self, places: Array) -> "Arrays":
        """A copy of some rows, or a view for a slice."""
        return Arrays(self.true[places], self.predicted[places], {key: own[places] for key, own in self.named.items()})

    def copy(self) -> "Arrays":
        """The function may change its arrays in place."""
        return Arrays(self.true.copy(), self.predicted.copy(), {key: own.copy() for key, own in self.named.items()})


@dataclass(frozen=True, eq=False)
class Plain:
    """A function of the target, the predictions and any named arrays, which has all its options."""

    name: str
    function: Callable[..., Any]
    explanation: str  #: of why it is not fused
    columns: tuple[str, ...]
    takes_weights: bool
    takes_nan: bool

    @property
    def no_weights(self) -> str | None:
        """See `Metric`."""
        cure = "To weigh its rows, give the function a sample_weight parameter."
        return None if self.takes_weights else f"{self.name} takes no sample_weight. {self.explanation} {cure}"

    def not_on_dask(self) -> OptionError:
        """The error for Dask collections."""
        return not_on_dask(self.name, self.explanation.removesuffix("."))

    def require_on_host(self, backend: Backend) -> None:
        """Have the caller fall back to the host, as the settings allow."""
        if backend.is_async:
            raise CannotServe(
                f"{self.name} runs only on the host. {self.explanation.removesuffix('.')}", "move the data there"
            )

    def value(self, arrays: Arrays) -> float:
        """The function's result on a copy of some arrays."""
        true, predicted, named = arrays.copy()
        return as_number(self.function(true, predicted, **named))

    def _view(self, data: ArrayLike, name: str) -> View:
        view = moved(with_missing(data, name, nan) if self.takes_nan else any_view(data, name), CPU)
        view = numbers_of(view) if view.is_numeric or len(view.shape) > 1 else as_labels(view, name, continuous=True)
        if not self.takes_nan:
            require(FINITE, view)
        return view

    def called(self, y_true: ArrayLike, y_pred: ArrayLike, named: Mapping[str, ArrayLike]) -> float:
        """The result on the arguments of a call, which may have any shapes, and may be strings."""
        self.require_on_host(y_pred.backend if isinstance(y_pred, View) else CPU)
        if WEIGHT in named and self.no_weights:
            raise ValueError(self.no_weights)
        true, predicted = self._view(y_true, "y_true"), self._view(y_pred, "y_pred")
        others = {name: self._view(data, name) for name, data in named.items() if name != WEIGHT}
        require_same_length(true, predicted, *others.values())
        if 0 in true.shape:
            raise ValueError(f"y_true is empty: its shape is {true.shape}.")
        if WEIGHT in named:
            others[WEIGHT] = weight_view(named[WEIGHT], true, CPU)
            require(FINITE, others[WEIGHT])
            require_some_weight(others[WEIGHT])
        pair = [_values(true), _values(predicted)]
        if true.shape != predicted.shape and without_ones(true.shape) == without_ones(predicted.shape):
            pair = [each.reshape(without_ones(true.shape)) for each in pair]  # NumPy would broadcast them to a square
        return self.value(Arrays(pair[0], pair[1], {name: _values(view) for name, view in others.items()}))


def _values(view: View) -> Array:
    return view.values() if view.categories is None else np.array(view.categories.tolist())[view.values()]


def _predictions(rows: BatchRows, predicted: View, counts: Array | None) -> Array:
    """Scores, which are probabilities in place of any logits; or else predicted labels."""
    values = predicted.values()
    if rows.task.kind == "multiclass" and values.ndim == 1:
        return _labels(rows, values, counts)
    values = values.transpose(0, 2, 1).reshape(-1, values.shape[1]) if values.ndim == 3 else values
    if not rows.task.from_logits:
        return values
    with np.errstate(all="ignore"):
        if rows.task.kind != "multiclass":
            return 1.0 / (1.0 + np.exp(-values.astype(np.float64)))
        odds = np.exp(values.astype(np.float64) - values.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


def _labels(rows: BatchRows, codes: Array, counts: Array | None) -> Array:
    """The declared classes that some codes stand for."""
    places = codes.astype(np.float64) - rows.batch.label
    return np.array(rows.task.classes)[(places if counts is None else np.where(counts, places, 0)).astype(np.intp)]


def _counted(rows: BatchRows) -> Array | None:
    """Whether each position has no cell that is ignored."""
    if not rows.reader.may_ignore:
        return None
    return rows.reader.counts_in(rows.batch.target.float64()).reshape(rows.n_rows, -1).all(axis=1)


class _Arranged(NamedTuple):
    """The rows that count, in their order of arrival within each group."""

    arrays: Arrays
    edges: list[int]


def _in_groups(array: Array, groups: Groups) -> tuple[Array, Array]:
    """An array in order of group, and the edges between the groups. Moving rows is far quicker than sorting them."""
    if array.ndim > 1 or array.dtype.kind not in "fiu" or array.itemsize not in (4, 8):
        order, edges = _in_groups(np.arange(len(array)), groups)
        return array[order], edges
    bits = View(array.view(f"i{array.itemsize}"), "the rows", CPU)
    (((_, moved_bits), edges),) = in_buckets(groups, (bits,), 0, len(array))
    return moved_bits.view(array.dtype), edges


def _by_group(arrays: Arrays, groups: Groups) -> _Arranged:
    true, edges = _in_groups(arrays.true, groups)
    named = {name: _in_groups(array, groups)[0] for name, array in arrays.named.items()}
    return _Arranged(Arrays(true, _in_groups(arrays.predicted, groups)[0], named), edges.tolist())


@dataclass(frozen=True, eq=False)
class Called(Aggregation, Accumulator[None]):
    """The value of a plain function in each group. As an accumulator, it only refuses unfit batches."""

    plain: Plain

    works_slab_by_slab = True

    @property
    def columns(self) -> tuple[str, ...]:
        """The named columns that it reads."""
        return self.plain.columns

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        if setting.access == "spread":
            raise self.plain.not_on_dask()
        return [self, KEPT_ROWS] if setting.access == "stream" else [self]

    def _require_whole_rows(self, rows: BatchRows) -> None:
        """A matrix cannot have holes. A row that has lost a cell to `nan_policy` is dropped whole."""
        if rows.width == 1 or rows.reader.ignore_index is None:
            return
        counts = rows.reader.counts_in(rows.batch.target.float64())
        counts = counts if rows.dropped is None else counts | rows.dropped.data
        if int(rows.backend.xp.count_nonzero(rows.backend.xp.count_nonzero(counts, axis=1) % rows.width)):
            raise ValueError(
                f"{self.plain.name} is given whole rows, but only some cells of a row are ignored. "
                f"{self.plain.explanation} Flatten the arrays, so that each cell is a row."
            )

    def _require_fit(self, rows: BatchRows, counts: Array | None) -> None:
        """Refuse weights that the function cannot take, and columns that are absent or, on the host, not finite."""
        columns = [named_column(rows.columns, name) for name in self.columns]
        if self.plain.no_weights and (rows.drawn[1] if rows.drawn else rows.batch.weight):
            raise ValueError(self.plain.no_weights)
        for view in () if self.plain.takes_nan or rows.backend.is_async else columns:
            require(FINITE, view if counts is None else View(np.where(counts, view.values().T, 0).T, view.name, CPU))

    def summarize(self, rows: BatchRows) -> None:
        """See `Accumulator`. A device keeps its rows until the end, unless the settings forbid the copy then."""
        if get_config()["fallback"] == "raise":
            self.plain.require_on_host(rows.backend)
        self._require_fit(rows, None if rows.backend.is_async else _counted(rows))
        self._require_whole_rows(rows)

    def merge(self, states: Sequence[None], numbers: Sequence[Array] | None, backend: Backend) -> None:
        """See `Accumulator`."""

    def saved(self, state: None) -> dict[str, Any]:
        """See `Accumulator`. The kept rows are all that it needs."""
        return {}

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> None:
        """See `Accumulator`."""

    def _arranged(self, source: Source) -> _Arranged:
        assert source.engine is not None
        rows = source.engine.whole
        self.plain.require_on_host(rows.backend)
        given, counts = given_in(rows), _counted(rows)
        self._require_fit(rows, counts)  # the rows may have come from a device, or from another evaluator's state
        if not rows.reader.screens:
            self._require_whole_rows(rows)
        true = _labels(rows, given.true.values(), counts) if rows.task.kind == "multiclass" else given.true.values()
        named = {name: given.columns[name].values() for name in self.columns}
        named |= {WEIGHT: given.weight.values()} if given.weight else {}
        arrays, places = Arrays(true, _predictions(rows, given.predicted, counts), named), None
        if counts is not None or given.draws is not None:
            times = (1 if counts is None else counts) * (1 if given.draws is None else given.draws)
            places = np.repeat(np.arange(rows.n_rows), times)
        if rows.groups is None or (places is not None and not len(places)):
            arrays = arrays if places is None else arrays.take(places)
            return _Arranged(arrays, [0] * len(source.groups) + [len(arrays.true)])
        codes = rows.groups.codes if places is None else rows.groups.codes.holding(rows.groups.codes.data[places])
        return _by_group(arrays if places is None else arrays.take(places), Groups(codes, rows.groups.size))

    def over(self, source: Source) -> Array:
        """See `Aggregation`. The function is not called for a group in which no row has weight."""
        arrays, edges = source.all_groups.cached(self, self._arranged)
        parts = (arrays.take(slice(*ends)) for ends in pairwise(edges[source.groups.start : source.groups.stop + 1]))
        has_weight = source.shared_pass.sizes(source).weights.any(axis=1)
        return np.array(
            [
                self.plain.value(part) if counts and len(part.true) else nan
                for part, counts in zip(parts, has_weight, strict=True)
            ]
        )


@dataclass(frozen=True, eq=False)
class ByOutputs(Aggregation):
    """The value of a function that is fused only for vectors, in an evaluator that may be given matrices."""

    needs: tuple[Aggregation, ...]
    finalize: Callable[..., Array]
    called: Called
    must_fuse: bool

    works_slab_by_slab = True

    @property
    def parts(self) -> Sequence[Aggregation]:
        """See `Aggregation`."""
        return self.needs

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        if setting.form.outputs > 1 and self.must_fuse:
            raise TypeError(f"{self.called.plain.name} must be fused. {self.called.plain.explanation}")
        return self.called.accumulators(setting) if setting.form.outputs > 1 else []

    def over(self, source: Source) -> Array:
        """See `Aggregation`."""
        if source.setting.form.outputs > 1:
            return self.called.over(source)
        return self.finalize(*source.summarize(self.needs))
