"""A part: the summaries of one batch or of several, for each group. Parts merge by the keys of their groups."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import Array, moved_array, on_host
from .._keys import Keys, union
from .._summaries.totals import merge_by_group, merge_stacked
from .class_table import ClassTable, merge_tables_by_group
from .kept_rows import KeptRows, tidied
from .plan import Plan, largest_terms


class Part(NamedTuple):
    """Summaries with a leading group axis. Without `keys` there is one group.

    They lie on the state's back end, except that totals which have been merged by group are on the host.
    """

    totals: tuple[Array, ...]  #: of each pass
    table: ClassTable | None = None
    keys: Keys | None = None
    rows: tuple[KeptRows, ...] = ()
    top_rows: tuple[KeptRows, ...] = ()  #: the rows of `Task.confidences`
    batch: int = 0  #: the number of its first batch
    #: If it is several unchecked batches, the one in which each term of the first pass reached its maximum. A bad value
    #: raises a maximum, so this can name its batch long after it, without a wait at the time.
    reached: Array | None = None

    @property
    def cells(self) -> int:
        """The size of its totals."""
        return int(sum([each.size for each in self.totals]) + (0 if self.table is None else self.table.weights.size))

    def moved(self, source: Backend, backend: Backend) -> "Part":
        """The part on a given back end."""

        def move(array: Array) -> Array:
            return (
                None if array is None else on_host(array, source) if self.keys else moved_array(array, source, backend)
            )

        table = self.table and self.table._replace(weights=move(self.table.weights), places=move(self.table.places))
        rows, top_rows = (tuple(each.moved(backend) for each in kept) for kept in (self.rows, self.top_rows))
        return Part(tuple(map(move, self.totals)), table, self.keys, rows, top_rows, self.batch, move(self.reached))


def rows_of(plan: Plan, batch: Batch, groups: Groups | None) -> tuple[KeptRows, KeptRows | None]:
    """A batch's rows, and those of its top classes if they are ranked. The first are not a copy."""
    codes = groups and groups.codes.data
    if not plan.ranks_top_class:
        return KeptRows(batch, codes), None
    labels, probabilities, weight = plan.task.confidences(batch)
    return KeptRows(batch, codes), KeptRows(Batch(labels.view, probabilities, weight, labels.positive), codes)


def first_reached(largest: Array, plan: Plan, backend: Backend) -> Array:
    """For each term of the first pass, the first row in which it is largest. The spare sum's row is the first NaN."""
    checked = largest[:, backend.from_host(np.array(plan.checked_terms))]
    has_nan = (checked != checked).max(axis=1)
    return backend.xp.concatenate([has_nan[:, None], largest[:, 1:]], axis=1).argmax(axis=0)


def _batches_reached(largest: Array, parts: Sequence[Part], plan: Plan, backend: Backend) -> Array:
    """See `Part.reached`, given the largest of each term in each part."""
    firsts = first_reached(largest, plan, backend)
    batches = backend.from_host(np.array([part.batch for part in parts]))[firsts]
    for place, part in enumerate(parts):
        if part.reached is not None:
            batches = backend.xp.where(firsts == place, part.reached, batches)
    return batches


def _merged_whole(parts: Sequence[Part], plan: Plan, backend: Backend, is_unchecked: bool) -> Part:
    stacks = [backend.xp.concatenate(entries) for entries in zip(*(part.totals for part in parts), strict=True)]
    totals = tuple(merge_stacked(stack, each, backend.xp) for stack, each in zip(stacks, plan.layouts, strict=True))
    tables = [part.table for part in parts if part.table]
    weights = [table.weights for table in tables]
    table = tables[0]._replace(weights=sum(weights[1:], weights[0])) if tables else None
    reached = _batches_reached(stacks[0].max(axis=1), parts, plan, backend) if is_unchecked else None
    rows, top_rows = (
        tidied(list(chain(*kept))) for kept in zip(*((part.rows, part.top_rows) for part in parts), strict=True)
    )
    return Part(totals, table, None, rows, top_rows, parts[0].batch, reached)


def _merged_by_group(parts: Sequence[Part], plan: Plan, backend: Backend, is_unchecked: bool) -> Part:
    keys, numbers = union([part.keys for part in parts if part.keys])
    entries = [
        [on_host(totals, backend) for totals in each] for each in zip(*(part.totals for part in parts), strict=True)
    ]
    groups = np.concatenate(numbers)
    totals = tuple(
        merge_by_group(np.concatenate(own), each, groups) for own, each in zip(entries, plan.layouts, strict=True)
    )
    tables = [part.table for part in parts if part.table]
    table = merge_tables_by_group(tables, numbers, backend) if tables else None
    reached = (
        _batches_reached(np.array(list(map(largest_terms, entries[0]))), parts, plan, CPU) if is_unchecked else None
    )

    def renumbered(kept: Sequence[tuple[KeptRows, ...]]) -> tuple[KeptRows, ...]:
        return tidied([rows.renumbered(own) for each, own in zip(kept, numbers, strict=True) for rows in each])

    rows, top_rows = renumbered([part.rows for part in parts]), renumbered([part.top_rows for part in parts])
    return Part(totals, table, keys, rows, top_rows, parts[0].batch, reached)


def merge_parts(parts: Sequence[Part], plan: Plan, backend: Backend, is_unchecked: bool = False) -> Part:
    """Some parts as one. Without groups this never waits for a device."""
    first = parts[0]
    if len(parts) == 1 and (first.table is None or first.table.places is None or first.table.is_merged):
        return first
    return (_merged_whole if first.keys is None else _merged_by_group)(parts, plan, backend, is_unchecked)


def without_groups(part: Part, plan: Plan, backend: Backend) -> Part:
    """A checked part with its totals on the host, as one group."""
    totals = tuple(
        merge_stacked(on_host(own, backend), each) for own, each in zip(part.totals, plan.layouts, strict=True)
    )
    rows, top_rows = (tuple(KeptRows(each.batch) for each in kept) for kept in (part.rows, part.top_rows))
    return Part(totals, part.table and part.table.pooled(backend), None, rows, top_rows)
