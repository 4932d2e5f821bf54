"""Summarizes rows that are all at hand, and so need not be copied."""

from typing import Any

from .._backends.protocol import Batch
from .._backends.view import on_host
from .._summaries.problems import Ranker
from .parts import Part, merge_parts, rows_of
from .plan import Plan
from .state import Grouping
from .summaries import Summaries
from .tasks.reading import ParsedBatch


def _part_of(plan: Plan, batch: Batch, grouping: Grouping | None, summarized: Any = None) -> Part:
    (groups, keys), backend = grouping or (None, None), batch.target.backend
    totals, table = summarized or plan.summarize(batch, groups)
    rows, top_rows = rows_of(plan, batch, groups)
    return Part(tuple(on_host(each, backend) for each in totals), table, keys, (rows,), (top_rows,) if top_rows else ())


def unchecked_summaries(plan: Plan, batch: Batch, ranker: Ranker) -> Summaries:
    """The summaries of a batch whose rows are known to be good."""
    return Summaries(
        plan, _part_of(plan, batch, None), batch.target.backend, batch.weight and batch.weight.kind, ranker
    )


def summaries_of(plan: Plan, parsed: ParsedBatch, grouping: Grouping | None = None) -> Summaries:
    """The checked summaries of a batch, by group or as a whole."""
    parsed, totals, table, dropped = plan.summarize_screened(parsed, grouping and grouping.groups)
    batch, backend = parsed.batch, parsed.batch.target.backend
    part = _part_of(plan, batch, grouping, (totals if dropped is None else (*totals, dropped), table))
    plan.check_now(parsed, part.totals[0])
    return Summaries(plan, merge_parts([part], plan, backend), backend, batch.weight and batch.weight.kind)
