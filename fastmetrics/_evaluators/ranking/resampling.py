"""Resamples of queries. Each is ranked once, and a resample only weighs their terms by how often they were drawn."""

from functools import partial

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.view import Array
from ..._queries.needs import Needs
from ..._queries.rows import ONE_QUERY, QueryRows
from ..._queries.terms import lists_of, terms_of
from ..._queries.totals import Totals, sum_by_group
from ..bootstrap import Resampling


class _Model:
    """The terms of each thing that is drawn, for one set of scores."""

    def __init__(self, needs: Needs, terms: Array) -> None:
        self._needs, self._terms = needs, terms
        self.whole = Totals(needs, sum_by_group(terms, None))

    def resampled(self, counts: Array) -> Totals:
        # Unlike a matrix product, einsum adds in one order, whatever the threads of the BLAS library.
        return Totals(self._needs, np.einsum("tq,q->t", self._terms, counts.astype(np.float64))[:, None])


def resampling_of(needs: Needs, models: list[QueryRows]) -> Resampling:
    """The resampling of rows that differ only in their scores. Their groups are drawn, or else their queries."""
    if models[0].form == ONE_QUERY and models[0].groups is None:
        raise ValueError("bootstrap draws whole queries, but vectors without queries are only one. Pass queries.")
    lists = lists_of(models[0])
    terms = [terms_of(rows, lists, needs) for rows in models]
    if lists.groups is not None:
        terms = [sum_by_group(own, lists.groups) for own in terms]
    size = terms[0].shape[1]
    return Resampling([_Model(needs, own) for own in terms], partial(CPU.draw, size), size, is_async=False)
