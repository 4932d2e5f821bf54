"""The arguments of a call as Dask collections. Each partition is read like rows in memory, and the summaries merge."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._errors import OptionError
from .._inputs.arrays import ArrayLike
from .._inputs.checks import has_weight, no_weight
from .._partitions.ranges import Sides, sides_of
from .._partitions.ranking import Partition, PartitionRanker, Survey, survey
from .._partitions.table import Place, Table, in_partition
from .._summaries import needs
from .._summaries.coding import sorted_labels
from .._summaries.problems import Curves, Problem, areas_in_scope, problems_of, surveyed_problems
from .encoded import meaning_of, with_meaning
from .indicators import require_two_values
from .rows import merged
from .scores import Reading, Scores, TargetRule
from .values import rows_summary

Read = Callable[..., Any]  # makes rows in memory of a partition's target, predictions and weights

_NOT_MERGED = (needs.AtHand, needs.Areas, needs.Curves, needs.RowsNeed)


def _read_partition(read: Read, names: Sequence[str], work: Callable[[Any], Any], place: Place, **blocks: Any) -> Any:
    return in_partition(place, lambda: work(read(*map(blocks.get, names))))


def _sides(rows: Any, problem: Problem) -> Sides:
    groups = rows.groups and rows.groups.codes.data
    sides: Sides = rows.attempt(problem, lambda unchecked: sides_of(unchecked, groups))[1]
    return sides


def _as_partition(rows: Any) -> Partition:
    groups = getattr(rows, "groups", None)
    return Partition(partial(_sides, rows), groups and groups.keys)


class _FirstPass(NamedTuple):
    """What one look at the partitions finds."""

    summaries: list[Any]
    rows: int
    has_weight: bool
    survey: Survey


def _first_pass(wanted: list[needs.Need], problems: list[Problem], rows: Any) -> _FirstPass:
    summaries = rows.summarize(wanted) if wanted else []
    return _FirstPass(summaries, rows.n_rows, has_weight(rows.weight), survey(_as_partition(rows), problems))


def _merged_passes(parts: list[_FirstPass]) -> _FirstPass:
    summaries, rows, weighted, surveys = zip(*parts, strict=True)
    return _FirstPass(
        [merged(list(each)) for each in zip(*summaries, strict=True)], sum(rows), any(weighted), merged(list(surveys))
    )


class PartitionedRows:
    """A `Source` over a table, whose columns with some `names` are the target, the predictions and the weights."""

    def __init__(self, table: Table, names: Sequence[str], read: Read, task: needs.TaskInfo) -> None:
        self.table, self.names, self._read, self.task = table, names, read, task
        self.n_rows = 0  #: known after the first pass

    @classmethod
    def read(cls, read: Read, *columns: ArrayLike) -> "PartitionedRows":
        """Read a metric's target, predictions and weights."""
        names = "y_true", "y_pred", "sample_weight"
        table = Table(dict(zip(names, columns, strict=True)))
        return cls(table, names, read, read(*(table.one_row_of(name) for name in names)).task)

    def _reduce_with(self, read: Read, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        result = self.table.reduce(partial(_read_partition, read, self.names, work), merge)
        if result is None:
            raise ValueError(f"{self.names[1]} is empty.")
        return result

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        """See `Rows`."""
        return self._reduce_with(self._read, work, merge)

    def summarize(self, wanted: Sequence[needs.Need]) -> list[Any]:
        """See `Source`. One pass answers the needs that merge, and samples the scores that are to be ranked."""
        if any(isinstance(need, needs.RowOutcomes) for need in wanted):
            raise OptionError("samplewise=True gives a result for each row, so it does not take Dask collections.")
        mergeable = [need for need in wanted if not isinstance(need, _NOT_MERGED)]
        found = self.reduce(partial(_first_pass, mergeable, surveyed_problems(self.task, wanted)), _merged_passes)
        if not found.has_weight:
            raise no_weight()
        self.n_rows, known = found.rows, dict(zip(mergeable, found.summaries, strict=True))
        ranker = PartitionRanker(
            self.table, partial(_read_partition, self._read, self.names, _as_partition), found.survey
        )
        return [known[need] if need in known else self._later(need, known, ranker) for need in wanted]

    def _later(self, need: needs.Need, known: dict[needs.Need, Any], ranker: PartitionRanker) -> Any:
        match need:
            case needs.Areas():
                return areas_in_scope(ranker, self.task, need.scope)
            case needs.Curves():
                return Curves(ranker, problems_of(self.task, need.scope))
        return rows_summary(self, need, known) if isinstance(need, needs.RowsNeed) else self


def _values_in_target(scores: Scores) -> list[needs.Label]:
    if not scores.n_labels or scores.has_odd_cells:
        return scores.classes
    return np.unique(scores.true.values()).tolist()


def _all_classes(parts: Sequence[list[needs.Label]]) -> list[needs.Label]:
    return sorted_labels([label for part in parts for label in part], "y_true")


def _with_classes(reading: Reading, guess: Any, work: Callable[[Any], Any], scores: Scores) -> tuple[Any, Any]:
    return _values_in_target(scores), None if guess is None else work(with_meaning(scores, reading, guess))


def _merged_with_classes(merge: Callable[[list[Any]], Any], parts: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    classes, results = zip(*parts, strict=True)
    return _all_classes(classes), None if results[0] is None else merge(list(results))


def _read_with_meaning(read: Read, reading: Reading, meaning: Any, *blocks: Any) -> Any:
    return with_meaning(read(*blocks), reading, meaning)


class _EncodedPartitions(PartitionedRows):
    """Scores whose target's meaning depends on the classes in all the partitions.

    The first pass guesses it, and finds the classes as it goes. Only a wrong guess costs another pass.
    """

    def __init__(self, scores: "PartitionedScores", reading: Reading, rule: TargetRule) -> None:
        kind: needs.Kind = "multilabel" if reading == "relevances" else reading
        read = partial(_read_with_meaning, scores.read, reading, None)
        super().__init__(scores.rows.table, scores.rows.names, read, needs.TaskInfo(kind, scores.n_columns))
        self._scores, self._reading, self._rule = scores, reading, rule
        self._is_settled = reading == "relevances"

    def _guess(self) -> Any:
        """The meaning if the classes are the usual numbers, or else if it needs none of them."""
        for classes in (range(self.task.columns if self._reading == "multiclass" else 2), ()):
            with suppress(ValueError, IndexError):
                return meaning_of(list(classes), self._reading, self._rule)
        return None

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        if self._is_settled:
            return super().reduce(work, merge)
        guess = self._guess()
        speculate = partial(_with_classes, self._reading, guess, work)
        classes, result = self._reduce_with(self._scores.read, speculate, partial(_merged_with_classes, merge))
        if self._reading == "multilabel":
            require_two_values(classes, "y_true")
        self._scores.classes, meaning = classes, meaning_of(classes, self._reading, self._rule)
        self._read, self._is_settled = partial(_read_with_meaning, self._scores.read, self._reading, meaning), True
        return result if guess is not None and meaning == guess else super().reduce(work, merge)


class PartitionedScores:
    """`Scores` on Dask."""

    is_one_row = False

    def __init__(self, read: Read, name: str, *columns: ArrayLike) -> None:
        names = "y_true", name, "sample_weight", "groups"
        table = Table(dict(zip(names, columns, strict=True)))
        one_row = read(*(table.one_row_of(each) for each in names[:3]))
        self.read, self.n_columns, self.n_labels = read, one_row.n_columns, one_row.n_labels
        self.rows = PartitionedRows(table, names, read, needs.TaskInfo("binary"))

    @cached_property
    def classes(self) -> list[needs.Label]:
        """See `Scores`."""
        classes: list[needs.Label] = self.rows.reduce(_values_in_target, _all_classes)
        return classes

    def encoded(self, reading: Reading, rule: TargetRule) -> PartitionedRows:
        """The scores as a source, with their target read in some way."""
        return _EncodedPartitions(self, reading, rule)
