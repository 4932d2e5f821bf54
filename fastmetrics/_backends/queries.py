"""The primitive that ranks rows within queries: its types, and what a back end promises."""

from math import inf
from typing import Any, Literal, NamedTuple, Protocol, get_args

from .protocol import Groups
from .view import Array, View

#: In the order of their numbers in `_formulas.queries`.
Kind = Literal[
    "ndcg",
    "exponential_ndcg",
    "average_precision",
    "capped_average_precision",
    "precision",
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


class RanksQueries(Protocol):
    """A back end that has the primitive."""

    def rank_queries(
        self, relevance: View, scores: View, queries: Groups | None, measures: tuple[Measure, ...]
    ) -> Array:
        """Rank each query's rows by falling score, and measure the ranking by trec_eval's definitions.

        The views are vectors whose rows belong to `queries`, in any order. Without `queries` they are matrices with
        a row for each query, or vectors that are one query. They have one shape, and at least one cell.

        The result is float64, with a row for each query: the leading columns, and then each measure. A query with
        no rows or nothing relevant is all zeros. A row is bad if its relevance is negative or not finite, or its
        score is NaN or +inf; its query is then all zeros but for `BAD`, and the caller raises the error.

        Relevance above 0 is relevant. A row that scores -inf is not retrieved: it takes no rank, but counts as
        relevant and towards the ideal DCG. Precision divides by k, or without one by the rows retrieved. Tied scores
        give the expected value over all their orders. Not a bit of a query's result depends on the order of the
        rows, on the other queries, on the other measures or on the number of threads.
        """
