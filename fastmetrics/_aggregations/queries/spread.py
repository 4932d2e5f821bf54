"""Means over queries whose rows lie in many batches.

The first pass checks and counts the rows. A hash of the queries' keys then deals them into buckets, each of which one
task ranks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend
from ..._backends.view import Array, View
from ..._errors import OptionError
from ..._inputs.keys import Keys, require_compatible
from .. import waves
from ..interface import Accumulator, Engine, reduced
from .rows import QueryRows
from .shortlist import Shortlist, depth_of, shortlist
from .terms import Needs, sums_of

BUCKET_ROWS = 1 << 21
KEY_BYTES = 32  # a row's share of the codes and the keys that travel with it, when most queries are spread thinly


class Census(NamedTuple):
    """What is known of some batches before any row moves."""

    rows: int
    size_in_bytes: int
    first_query: Keys | None  #: which shows the kind of the keys
    shortlist: Shortlist | None  #: if all the rows are one query


@dataclass(frozen=True)
class Counted(Accumulator[Census]):
    """Checks and counts vectors, for some needs."""

    needs: Needs

    def summarize(self, rows: QueryRows) -> Census:
        """See `Accumulator`."""
        rows.checked()
        row_bytes = rows.relevance.data.dtype.itemsize + rows.scores.data.dtype.itemsize + KEY_BYTES
        census = Census(
            rows.n_rows, rows.n_rows * row_bytes, rows.queries.keys.take([0]) if rows.queries else None, None
        )
        if rows.queries or rows.groups:
            return census
        depth = depth_of(self.needs)
        if depth is None:
            raise OptionError(
                "Without queries these Dask collections are one query, and its whole list would have to be in one "
                "place. Pass queries, or give every metric a k; or compute them first, if they fit in memory."
            )
        rows.query_weights()  # refuses varying weights, which the shortlist might leave out
        return census._replace(shortlist=shortlist(rows, depth, {need.min_relevance for need in self.needs}))

    def merge(self, states: Sequence[Census], numbers: Sequence[Array] | None, backend: Backend) -> Census:
        """See `Accumulator`."""
        first, *others = states
        for other in others:
            if first.first_query is not None and other.first_query is not None:
                require_compatible(first.first_query, other.first_query)
        return Census(
            sum(state.rows for state in states),
            sum(state.size_in_bytes for state in states),
            first.first_query,
            first.shortlist and first.shortlist.merge([other.shortlist for other in others if other.shortlist]),
        )


def _deal(buckets: int, wave: range, rows: QueryRows) -> list[QueryRows | None]:
    """A batch's rows for each bucket of a wave. Without queries, each group is one."""
    if rows.queries is not None:
        bucket_of_row = (rows.queries.keys.hashes() % buckets).astype(np.int32)[rows.queries.codes]
    else:
        assert rows.groups is not None
        bucket_of_row = rows.groups.codes.data % buckets
    return waves.pieces_by_bucket(bucket_of_row, wave, rows.take)


def _rank_bucket(needs: Needs, pieces: list[QueryRows]) -> Array | None:
    if not pieces:
        return None
    first, *others = pieces
    rows = first.joined(others)
    if first.groups is not None:
        codes = np.concatenate([piece.groups.codes.data for piece in pieces if piece.groups])
        rows = rows.changed(groups=first.groups._replace(codes=View(codes, "groups", CPU)))
    return sums_of(rows, needs)


def spread_sums(engine: Engine, census: Census, needs: Needs) -> Array:
    """What `sums_of` gives for all the batches together."""
    if census.shortlist:
        return census.shortlist.sums(needs)
    buckets = ceil(census.rows / BUCKET_ROWS)
    per_wave = max(1, int(buckets * engine.room / census.size_in_bytes))
    ranked = waves.exchange_in_waves(
        engine, partial(_deal, buckets), [partial(_rank_bucket, needs)] * buckets, per_wave
    )
    return reduced(engine.over(ranked), np.asarray, partial(np.sum, axis=0))
