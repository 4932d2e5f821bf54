"""Means over the queries of Dask collections.

A first pass checks and counts the rows, and finishes whatever needs no shuffle. Otherwise a hash of the queries' keys
deals the rows into buckets, each of which one task ranks. The buckets go in waves that fit the workers' memory, and the
partitions are made anew for each wave.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.cpu.numbering import number_in_order
from .._backends.dask.graphs import Graph
from .._backends.view import Array, View
from .._errors import NoRows, OptionError
from .._inputs.arrays import any_view
from .._partitions.ranking import wave_bytes
from .._partitions.table import Place, Table, in_partition, merge_present, pieces_at
from .joining import joined
from .needs import Needs
from .rows import EMPTY, MATRICES, Keyed, Outline, QueryRows, not_empty, read_rows
from .shortlist import Shortlist, depth_of, shortlist
from .totals import Totals, merged, totals_of

BUCKET_ROWS = 1 << 21
KEY_BYTES = 32  # a row's share of the codes and the keys that travel with it, when most queries are spread thinly

Read = Callable[..., QueryRows]


def _read(name: str, place: Place, **blocks: Any) -> QueryRows:
    def read() -> QueryRows:
        others = {key: block for key, block in blocks.items() if key != name}
        return not_empty(read_rows(scores=any_view(blocks[name], name), backend=CPU, **others)).checked()

    rows: QueryRows = in_partition(place, read)
    return rows


class _FirstPass(NamedTuple):
    """What is known of some partitions before any row moves."""

    outline: Outline  #: with only the first key of the queries and of the groups, which shows their kind
    rows: int
    size_in_bytes: int
    totals: Totals | None = None  #: of matrices
    shortlist: Shortlist | None = None  #: of one query


def _first_pass(read: Read, needs: Needs, place: Place, **blocks: Any) -> _FirstPass:
    rows = read(place, **blocks)
    first_keys = (each.keys.take([0]) if each else None for each in (rows.queries, rows.groups))
    outline = Outline(rows.form, *first_keys)
    row_bytes = rows.relevance.data.dtype.itemsize + rows.scores.data.dtype.itemsize + KEY_BYTES
    found = _FirstPass(outline, rows.size, rows.size * row_bytes)
    if rows.form == MATRICES:
        return found._replace(totals=totals_of(rows, needs))
    if rows.queries or rows.groups:
        return found
    depth = depth_of(needs)
    if depth is None:
        raise OptionError(
            "Without queries these Dask collections are one query, and its whole list would have to be in one place. "
            "Pass queries, or give every metric a k; or compute them first, if they fit in memory."
        )
    return found._replace(shortlist=shortlist(rows, depth))


def _merged_passes(parts: list[_FirstPass]) -> _FirstPass:
    first = parts[0]
    for part in parts[1:]:
        first.outline.require_alike(part.outline)
    return _FirstPass(
        first.outline,
        sum(part.rows for part in parts),
        sum(part.size_in_bytes for part in parts),
        first.totals and merged([part.totals for part in parts if part.totals]),
        first.shortlist and first.shortlist.merge([part.shortlist for part in parts[1:] if part.shortlist]),
    )


def _some_keys(keyed: Keyed | None, places: Array) -> tuple[Keyed | None, Any]:
    """The codes of some rows among the keys that those rows have, and where those keys were among all."""
    if keyed is None:
        return None, slice(None)
    codes, used = number_in_order(keyed.codes[places])
    return Keyed(codes, keyed.keys.take(used)), used


def _some_rows(rows: QueryRows, places: Array) -> QueryRows:
    relevance, scores = (View(view.values()[places], view.name, CPU) for view in (rows.relevance, rows.scores))
    queries, used = _some_keys(rows.queries, places)
    groups, _ = _some_keys(rows.groups, places)
    return QueryRows(relevance, scores, queries, groups, None if rows.weights is None else rows.weights[used])


def _deal(read: Read, buckets: int, wave: range, place: Place, **blocks: Any) -> list[QueryRows | None]:
    """A partition's rows for each bucket of a wave."""
    rows = read(place, **blocks).copied()
    keyed = rows.queries or rows.groups
    assert keyed is not None
    bucket_of_key = (keyed.keys.hashes() % buckets).astype(np.min_scalar_type(buckets))
    bucket_of_row = bucket_of_key[keyed.codes]
    order = np.argsort(bucket_of_row, kind="stable")  # NumPy takes a radix sort for such narrow integers
    edges = np.searchsorted(bucket_of_row[order], np.arange(wave.start, wave.stop + 1))
    return [_some_rows(rows, order[start:stop]) if stop > start else None for start, stop in pairwise(edges)]


def _rank_bucket(needs: Needs, pieces: list[QueryRows | None]) -> Totals | None:
    present = [piece for piece in pieces if piece]
    return totals_of(joined(present), needs) if present else None


def _rank_wave(table: Table, read: Read, needs: Needs, buckets: int, wave: range) -> Totals | None:
    graph = Graph()
    dealt = table.map(graph, partial(_deal, read, buckets, wave))
    ranked = [graph.add(partial(_rank_bucket, needs), pieces_at(graph, dealt, index)) for index in range(len(wave))]
    totals: Totals | None = graph.compute(graph.tree(partial(merge_present, merged), ranked))
    return totals


def totals_of_partitions(needs: Needs, name: str, columns: dict[str, Any]) -> Totals:
    """The totals of some columns, named as the arguments of `read_rows`, except that the scores are called `name`."""
    table = Table(columns)
    read = partial(_read, name)
    found: _FirstPass | None = table.reduce(partial(_first_pass, read, needs), _merged_passes)
    if found is None:
        raise NoRows(EMPTY)
    if found.totals:
        return found.totals
    if found.shortlist:
        return found.shortlist.totals(needs)
    buckets = ceil(found.rows / BUCKET_ROWS)
    per_wave = max(1, int(buckets * wave_bytes() / found.size_in_bytes))
    waves = [range(start, min(start + per_wave, buckets)) for start in range(0, buckets, per_wave)]
    totals: Totals = merge_present(merged, [_rank_wave(table, read, needs, buckets, wave) for wave in waves])
    return totals
