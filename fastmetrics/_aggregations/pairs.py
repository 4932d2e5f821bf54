"""The pairs of rows that a target and a prediction put in the same order, or in opposite ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._backends import pairs
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Groups
from .._backends.view import Array, View
from .._inputs.checks import Rule, require_where_it_lies
from . import waves
from .interface import Accumulator, Aggregation, Engine, Setting, Source
from .kept_rows import KEPT_ROWS, OfAllRows
from .relative_weights import relative_weights
from .sums.needs import FiniteValues

EVENT = "event"  # the column that says whether each target was observed, or else censored
IS_EVENT = Rule(lambda x: (x == 0) | (x == 1), "hold 1 where the event was observed and 0 where the time is censored")

MAX_ROWS = 1 << 31  # a row's rank and its event share 32 bits
MAX_GATHERED_ROWS = 1 << 26  # of a group that an engine brings to one task
ROW_BYTES = 36  # two values, a weight and an event as float64, and an int32 for the group


class Pairs(NamedTuple):
    """Totals of pairs for each group and output. With weights, only their ratios within a group mean anything."""

    #: The pairs that the prediction orders as the target does, less those that it orders the other way.
    surplus: Array
    ordered_by_target: Array
    ordered_by_prediction: Array  #: which means nothing with censoring


def _pairs_in(tables: Sequence[Array]) -> Pairs:
    """From a host table of `Backend.compare_pairs` for each output. Integers are rounded only once subtracted."""
    table = np.stack(tables, axis=1)
    by_target, by_prediction = table[..., pairs.FIRST_DIFFERS], table[..., pairs.SECOND_DIFFERS]
    discordant = table[..., pairs.DISCORDANT]
    concordant = by_target - table[..., pairs.ONLY_FIRST_DIFFERS] - discordant
    return Pairs(*(totals.astype(np.float64) for totals in (concordant - discordant, by_target, by_prediction)))


class _Output(NamedTuple):
    """The rows of one output."""

    true: View
    predicted: View
    weight: View | None
    event: View | None

    def table(self, groups: Groups | None) -> Array:
        if self.true.shape[0] >= MAX_ROWS:
            raise ValueError(f"Pairs are counted among fewer than {MAX_ROWS:,} rows, not {self.true.shape[0]:,}.")
        backend, weight = self.true.backend, self.weight and relative_weights(self.weight, groups)[0]
        return backend.to_host(backend.compare_pairs(self.true, self.predicted, weight, self.event, groups))


@dataclass(frozen=True)
class _Events(Accumulator[bool]):
    """Whether the batches have events. It refuses a mixture, and on the host an event that is neither 0 nor 1."""

    of_others: frozenset[str]  #: the columns that other aggregations ask for

    def summarize(self, rows: Any) -> bool:
        unused = sorted(rows.columns.keys() - self.of_others)
        if unused and EVENT not in rows.columns:  # every row would count as observed
            raise ValueError(f"No metric takes the columns {unused}. For censoring, the name must be {EVENT!r}.")
        if not rows.backend.is_async:
            _outputs(rows, censored=True)
        return EVENT in rows.columns

    def add(self, states: tuple[bool, ...], rows: Any) -> tuple[bool, ...]:
        return (self.merge([*states, self.summarize(rows)], None, rows.backend),)

    def merge(self, states: Sequence[bool], numbers: Sequence[Array] | None, backend: Backend) -> bool:
        if len(set(states)) > 1:
            raise ValueError(f"The column {EVENT!r} must be given in every batch or in none.")
        return states[0]

    def saved(self, state: bool) -> dict[str, Any]:
        return {}  # the kept rows show it

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> bool:
        return EVENT in saved[KEPT_ROWS.name]["columns"]


def _outputs(rows: Any, censored: bool) -> list[_Output]:
    outputs = []
    for (true, predicted, weight), named in rows.blocks():
        event = named.get(EVENT) if censored else None
        if event is not None:
            require_where_it_lies(IS_EVENT, event)
        for index in range((*true.shape, 1)[1]):
            outputs.append(_Output(true.column(index), predicted.column(index), weight, event))
    return outputs


@dataclass(frozen=True)
class PairCounts(OfAllRows):
    """The `Pairs` of each group. If the targets may be `censored`, any column `EVENT` says which were observed."""

    censored: bool = False

    orders_values = True

    @property
    def optional_columns(self) -> tuple[str, ...]:
        """See `Plan.columns`."""
        return (EVENT,) if self.censored else ()

    @property
    def parts(self) -> Sequence[Aggregation]:
        """See `Aggregation`."""
        return [FiniteValues()]

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        kept = super().accumulators(setting)
        columns = frozenset(name for each in setting.aggregations for name in getattr(each, "columns", ()))
        return [_Events(columns), *kept] if self.censored else kept

    def of(self, rows: Any) -> Pairs:
        """See `Aggregation`."""
        rows.require_finite()
        return _pairs_in([output.table(rows.groups) for output in _outputs(rows, self.censored)])

    def spread(self, source: Source, engine: Engine) -> Pairs:
        """See `OfAllRows`. Each group is brought to one task, along with its neighbours if it is small."""
        sizes = source.shared_pass.sizes(source).rows.max(axis=1).astype(np.int64)
        if sizes.max() > MAX_GATHERED_ROWS:
            raise ValueError(
                f"Pairs are counted in one task, which takes at most {MAX_GATHERED_ROWS:,} rows of a Dask collection "
                f"or of one of its groups, not {sizes.max():,}. Compute them first, if they fit in memory."
            )
        starts = (np.cumsum(sizes) - sizes) // waves.RANGE_ROWS
        _, firsts, bucket_of_group = np.unique(starts, return_index=True, return_inverse=True)
        joins = [partial(_table_of_bucket, range(*ends)) for ends in pairwise([*firsts.tolist(), len(sizes)])]
        per_wave = waves.ranges_per_wave(engine, ROW_BYTES)

        def table(index: int) -> Array:
            deal = partial(_deal, self.censored, index, bucket_of_group)
            return np.concatenate(engine.fetch(waves.exchange_in_waves(engine, deal, joins, per_wave)))

        return _pairs_in(list(map(table, range(source.setting.form.outputs))))


def _deal(censored: bool, index: int, bucket_of_group: Array, wave: range, rows: Any) -> list[Any]:
    """A batch's rows for each bucket of a wave: their groups, and then the arrays of an `_Output`."""
    output = _outputs(rows, censored)[index]
    codes = np.zeros(rows.n_rows, np.int32) if rows.groups is None else rows.groups.codes.data
    arrays = [codes, *(view and view.values() for view in output)]
    buckets = bucket_of_group[codes]
    if output.weight is not None:
        buckets[output.weight.values() == 0] = -1  # ignored rows are not among the sizes, so they must stay behind

    def take(places: Array) -> list[Array | None]:
        return [None if array is None else array[places] for array in arrays]

    return waves.pieces_by_bucket(buckets, wave, take)


def _table_of_bucket(groups: range, pieces: list[list[Array | None]]) -> Array:
    if not pieces:
        return np.zeros((len(groups), pairs.PAIR_COLUMNS), np.int64)
    joined: list[Any] = [
        None if parts[0] is None else View(np.concatenate(parts), "the rows", CPU)
        for parts in zip(*pieces, strict=True)
    ]
    codes, *views = joined
    return _Output(*views).table(Groups(codes.holding(codes.data - groups.start), len(groups)))
