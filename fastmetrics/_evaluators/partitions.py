"""An evaluator on Dask collections: each partition is a batch of its own, and their states merge in a tree."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from .._backends.cpu.backend import CPU
from .._errors import OptionError
from .._metrics.spec import Metric
from .._partitions.ranges import Sides, sides_of
from .._partitions.ranking import Partition, PartitionRanker, Survey, survey
from .._partitions.table import Place, Table
from .._rows.partitioned import PartitionedRows
from .._rows.rows import merged
from .._rows.values import Values
from .._summaries.needs import RowsNeed, TaskInfo
from .._summaries.problems import TOP_CLASS, Problem, surveyed_problems, unchanged
from .outputs import Outputs
from .parts import rows_of
from .plan import Plan
from .rankers import TracedRows
from .state import Grouping, State
from .summaries import Summaries
from .tasks.reading import ParsedBatch
from .tasks.regression import Regression

COLUMNS = "y_true", "y_pred", "sample_weight", "groups"

#: A blank evaluator, which is sent to the workers in place of its plan.
Reader = Any


def _read(reader: Reader, blocks: dict[str, Any]) -> tuple[ParsedBatch, Grouping | None]:
    batch: tuple[ParsedBatch, Grouping | None] = reader._read_batch(*map(blocks.get, COLUMNS), backend=CPU)
    return batch


def _as_partition(plan: Plan, parsed: ParsedBatch, grouping: Grouping | None) -> Partition:
    rows, top_rows = rows_of(plan, parsed.batch, grouping.groups if grouping else None)
    traced, traced_top = TracedRows(rows.batch), TracedRows(top_rows.batch) if top_rows else None

    def sides(problem: Problem) -> Sides:
        own = traced_top if traced_top and problem == TOP_CLASS else traced
        return unchanged(sides_of(*own.with_groups(problem, rows.codes)))

    return Partition(sides, grouping.keys if grouping else None)


def _read_partition(reader: Reader, place: Place, **blocks: Any) -> Partition:
    return _as_partition(reader._plan, *_read(reader, blocks))


class _FirstPass(NamedTuple):
    state: State
    survey: Survey


def _first_pass(reader: Reader, place: Place, **blocks: Any) -> _FirstPass:
    plan = reader._plan
    try:
        parsed, grouping = _read(reader, blocks)
        state = State().added(plan, parsed, grouping, keeps_rows=False).checked(plan)
    except ValueError as error:
        raise ValueError(f"In {place}: {error}") from None
    problems = surveyed_problems(plan.task.info, plan.needs)
    return _FirstPass(state, survey(_as_partition(plan, parsed, grouping), problems))


def _merged_passes(reader: Reader, parts: list[_FirstPass]) -> _FirstPass:
    states, surveys = zip(*parts, strict=True)
    return _FirstPass(State().merge(reader._plan, list(states)), merged(list(surveys)))


def _read_output(reader: Reader, index: int, *blocks: Any) -> Values:
    task: Regression = reader._plan.task
    return task.output(reader._read_batch(*blocks, backend=CPU)[0].batch, index)


def _refuse_rows_by_group(metrics: Mapping[str, Metric]) -> None:
    names = [name for name, metric in metrics.items() if any(isinstance(need, RowsNeed) for need in metric.needs)]
    if names:
        raise OptionError(
            "A metric that needs every row of a group at once is not taken by group on Dask collections. Leave out "
            f"{' and '.join(names)}, or compute the collections first if they fit in memory."
        )


def summaries_of_partitions(reader: Reader, *columns: Any) -> Summaries | None:
    """The checked summaries of a target, predictions, weights and groups, or None if they are empty."""
    plan: Plan = reader._plan
    if columns[-1] is not None:
        _refuse_rows_by_group(reader._metrics)
    table = Table(dict(zip(COLUMNS, columns, strict=True)))
    found = table.reduce(partial(_first_pass, reader), partial(_merged_passes, reader))
    if found is None:
        return None
    ranker, outputs = PartitionRanker(table, partial(_read_partition, reader), found.survey), None
    if plan.task.KIND == "regression":
        readers = (partial(_read_output, reader, index) for index in range(found.state.outputs))
        outputs = Outputs([PartitionedRows(table, COLUMNS, read, TaskInfo("regression")) for read in readers])
    return Summaries(plan, found.state.parts[0], CPU, found.state.weight_kind, ranker, outputs)
