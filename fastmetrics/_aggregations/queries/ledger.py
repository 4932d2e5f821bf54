"""The weight that each query has had so far, so that `update` can refuse another without reading every batch again."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..._backends.view import Array
from .rows import QueryRows


class _Run(NamedTuple):
    hashes: Array  #: of the queries' keys, sorted and distinct
    weights: Array


def _sorted_run(hashes: Array, weights: Array) -> _Run:
    distinct, firsts = np.unique(hashes, return_index=True)
    return _Run(distinct, weights[firsts])


def _contradicts(known: _Run, new: _Run) -> bool:
    places = np.searchsorted(known.hashes, new.hashes).clip(max=len(known.hashes) - 1)
    return bool(((known.hashes[places] == new.hashes) & (known.weights[places] != new.weights)).any())


class Ledger(NamedTuple):
    """Sorted runs, each over twice as long as the next, so that a batch is looked up in only a few."""

    runs: tuple[_Run, ...] = ()
    #: Whether the batches last added seem to change a weight. Two keys may share a hash, so the caller makes sure.
    is_in_doubt: bool = False

    def added(self, batches: Iterable[QueryRows]) -> "Ledger":
        """With the weights of some more batches."""
        runs, is_in_doubt = list(self.runs), False
        for rows in batches:
            hashes = rows.queries.keys.hashes() if rows.queries else np.zeros(1, np.uint64)
            weights = rows.query_weights()
            is_given = ~np.isnan(weights)
            if not is_given.any():
                continue
            run = _sorted_run(hashes[is_given], weights[is_given])
            is_in_doubt = is_in_doubt or any(_contradicts(known, run) for known in runs)
            while runs and len(runs[-1].hashes) <= 2 * len(run.hashes):
                run = _sorted_run(*map(np.concatenate, zip(runs.pop(), run, strict=True)))
            runs.append(run)
        return Ledger(tuple(runs), is_in_doubt)
