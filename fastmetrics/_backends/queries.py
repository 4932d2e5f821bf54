"""The types of `Backend.rank_queries` and `Backend.match_ids`."""

from math import inf
from typing import Any, Literal, NamedTuple, get_args

from .view import Array

#: In the order of their numbers in `_formulas.queries`.
Kind = Literal[
    "ndcg",
    "exponential_ndcg",
    "average_precision",
    "capped_average_precision",
    "precision",
    "r_precision",
    "recall",
    "hit_rate",
    "reciprocal_rank",
]
KINDS: tuple[Kind, ...] = get_args(Kind)

#: A query's row of the result starts with its number of relevant rows, and with 1 if any of its rows is bad.
RELEVANT, BAD, LEADING_COLUMNS = range(3)


class Measure(NamedTuple):
    """What to measure among a query's top k rows. k is at least 1, or None for the whole list, which sorts last."""

    kind: Kind
    k: int | None = None

    @property
    def numbers(self) -> tuple[int, float]:
        """The kind and k as kernels know them."""
        return KINDS.index(self.kind), inf if self.k is None else float(self.k)

    def __lt__(self, other: Any) -> bool:
        return bool(self.numbers < other.numbers)

    def __le__(self, other: Any) -> bool:
        return bool(self.numbers <= other.numbers)

    def __gt__(self, other: Any) -> bool:
        return bool(self.numbers > other.numbers)

    def __ge__(self, other: Any) -> bool:
        return bool(self.numbers >= other.numbers)


class IdLists(NamedTuple):
    """A list of ids for each query, end to end."""

    ids: Array  #: integers, on a back end
    edges: Array  #: int64, on the host: where each list starts, from 0, and where the last one stops
    grades: Array | None = None  #: the float64 relevance of each id, if that is not 1


class Matched(NamedTuple):
    """Vectors of rows that `Backend.rank_queries` takes, with each row's int32 query."""

    relevance: Array
    scores: Array
    queries: Array
