"""Aggregations that depend on the summaries of earlier ones: a mean, a quantile or a scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .interface import Accumulator, Aggregation, Setting, Source, Summarizer, of_groups
from .kept_rows import KEPT_ROWS


class Further(NamedTuple):
    """What is still needed of the rows, and the function that makes the summary from that."""

    needs: Sequence[Aggregation]
    finish: Callable[..., Any]
    #: Gives the summary, or raises, in a stream that has not kept its rows.
    without_rows: Callable[[], Any] | None = None


@dataclass(frozen=True)
class SecondPass(Aggregation):
    """What a function makes of some earlier summaries: the summary itself, or a `Further` look at the rows.

    An engine reads its rows again for that, and a stream keeps them. If the look `is_rare`, a stream does not.
    """

    earlier: tuple[Aggregation, ...]
    given: Callable[..., Any]
    is_rare: bool = False

    @property
    def parts(self) -> Sequence[Aggregation]:
        """See `Aggregation`."""
        return self.earlier

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        """See `Aggregation`."""
        return [KEPT_ROWS] if setting.access == "stream" and not self.is_rare else []

    def of(self, rows: Summarizer) -> Any:
        """See `Aggregation`."""
        summary = self.given(*rows.summarize(self.earlier))
        while type(summary) is Further:
            summary = summary.finish(*rows.summarize(summary.needs))
        return summary

    def over(self, source: Source) -> Any:
        """See `Aggregation`. If any of these groups needs the rows, they are read once for all the groups."""
        summary = self.given(*source.summarize(self.earlier))
        if type(summary) is not Further:
            return summary
        if summary.without_rows is not None and source.engine is None:
            return summary.without_rows()
        return of_groups(source.all_groups.cached(self, self.of), source.groups)
