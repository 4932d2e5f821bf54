"""The sums of the queries' terms in each group, from which the metrics are finished."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._backends.view import Array
from .._errors import NoRows
from .._keys import Keys, union
from .._summaries.needs import Need, TaskInfo
from .needs import Mean, Needs
from .rows import QueryRows
from .terms import COUNT, LEADING_TERMS, WEIGHT, lists_of, terms_of


def sum_by_group(terms: Array, groups: Array | None) -> Array:
    """Terms with a column for each query, as sums with a column for each group. Every group must occur."""
    if groups is None:
        with np.errstate(over="ignore"):
            return terms.sum(axis=1, keepdims=True)
    places = groups.astype(np.intp)
    return np.array([np.bincount(places, own) for own in terms])


@dataclass
class Totals:
    """A `Source` for ranking metrics, with the part of `Summaries` that makes reports and tables. It never changes."""

    needs: Needs
    sums: Array  #: of the terms, on the host, with a column for each group
    keys: Keys | None = None
    task: TaskInfo = TaskInfo("ranking")  # noqa: RUF009  (it is immutable)

    def summarize(self, wanted: Sequence[Need]) -> list[Any]:
        """The `Mean` of each need."""
        pairs = self.sums[LEADING_TERMS:].reshape(len(self.needs), 2, -1)
        return [Mean(*pairs[self.needs.index(need)]) for need in wanted]

    @property
    def groups(self) -> range:
        """The numbers of the groups."""
        return range(self.sums.shape[1])

    @property
    def sizes(self) -> Array:
        """The number of queries in each group."""
        return self.sums[COUNT].astype(np.int64)

    @property
    def dropped(self) -> Array:
        """The bad predictions in each group."""
        return np.zeros(len(self.groups))

    @property
    def has_weight(self) -> Array:
        """Whether any query counts in each group."""
        return self.sums[WEIGHT] > 0

    def require_weight(self) -> None:
        """Refuse weights that are all zero, or whose sum overflowed."""
        if not self.has_weight.any():
            raise NoRows("No query counts: every one has a sample_weight of zero.")
        if not np.isfinite(self.sums).all():
            raise ValueError("The sum of sample_weight is too large for float64. Scale the weights down.")

    def slabs(self) -> Iterator["Totals"]:
        """All the groups at once, since a mean takes no room to finish."""
        yield self

    def pooled(self) -> "Totals":
        """The totals of all the groups as one."""
        return Totals(self.needs, sum_by_group(self.sums, None))


def totals_of(rows: QueryRows, needs: Needs) -> Totals:
    """The totals of rows that hold whole queries."""
    lists = lists_of(rows)
    keys = rows.groups.keys if rows.groups else None
    return Totals(needs, sum_by_group(terms_of(rows, lists, needs), lists.groups), keys)


def merged(parts: Sequence[Totals]) -> Totals:
    """The totals of some sets of queries, of which none is in two."""
    if len(parts) == 1:
        return parts[0]
    needs = parts[0].needs
    sums = np.concatenate([part.sums for part in parts], axis=1)
    if parts[0].keys is None:
        return Totals(needs, sum_by_group(sums, None))
    keys, places = union([part.keys for part in parts if part.keys is not None])
    return Totals(needs, sum_by_group(sums, np.concatenate(places)), keys)
