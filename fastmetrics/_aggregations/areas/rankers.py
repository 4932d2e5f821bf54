"""The `Ranker`s of a checked batch whose rows are all at hand."""

from functools import cached_property
from math import isnan
from sys import maxsize

from ..._backends.protocol import Batch, BinaryLabels, Groups
from ..._backends.view import Array, View
from .problems import CurveWork, GroupedRows, Labelled, Problem, Ranker, labelled
from .ranks import Ranks
from .score_store import ScoreStore


def tags_of(batch: Batch, by_pairs: bool) -> View | None:
    """What a store keeps with each score: its row's class if pairs of classes are ranked, and otherwise its weight."""
    return (
        View(batch.target.integers() - int(batch.label), "y_true", batch.target.backend) if by_pairs else batch.weight
    )


def _stored(batch: Batch, tags: View | None, are_classes: bool = False) -> ScoreStore:
    """A batch's scores, by column and without its ignored positions."""
    columns = (*batch.predictions.shape, 1)[1]
    return ScoreStore(batch.target.backend, columns, are_classes, next_look=maxsize).added(batch, tags)


def _as_it_is(batch: Batch) -> Labelled | None:
    """A batch that is a binary problem with nothing to leave out."""
    if len(batch.predictions.shape) > 1 or not isnan(batch.ignored):
        return None
    return Labelled(BinaryLabels(batch.target, int(batch.label), None), batch.predictions, batch.weight)


class TracedRows:
    """A batch's binary problems, with the place that each row came from."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.backend = batch, batch.target.backend
        #: How many weights each position has.
        self.width = batch.weight.shape[1] if batch.weight and len(batch.weight.shape) > 1 else 1

    @cached_property
    def _store(self) -> ScoreStore:
        positions = self.batch.target.shape[0]
        places = self.backend.xp.arange(positions * self.width)
        return _stored(
            self.batch, View(places if self.width == 1 else places.reshape(positions, -1), "the places", self.backend)
        )

    def unweighted(self, problem: Problem) -> tuple[Labelled, Array]:
        """A problem's rows without weights, and where each one's weight is among the batch's flattened weights."""
        is_positive, scores, tags = self._store.in_buffers(problem.columns)
        rows, places = labelled(is_positive, scores, None), tags.astype("int64")
        if problem.against is None:
            return rows, places
        classes = self.batch.target.integers()[places] - int(self.batch.label)
        kept = self.backend.xp.flatnonzero((classes == problem.columns[0]) | (classes == problem.against))
        return rows.take(kept), places[kept]

    def with_groups(self, problem: Problem, codes: Array | None) -> tuple[Labelled, Array | None]:
        """A problem's rows with their weights, and their groups, given the group of each position."""
        if (whole := _as_it_is(self.batch)) is not None:
            return whole, codes
        (rows, places), weight = self.unweighted(problem), self.batch.weight
        rows = rows._replace(weight=weight and weight.holding(weight.whole().reshape(-1)[places]))
        return rows, None if codes is None else codes[places if self.width == 1 else places // self.width]


class _GroupRanker:
    def __init__(self, batch: Batch, groups: Groups) -> None:
        self._traced, self._groups = TracedRows(batch), groups
        self._last: tuple[Problem, GroupedRows] | None = None

    def _rows(self, problem: Problem) -> GroupedRows:
        if self._last is None or self._last[0] != problem:
            rows, codes = self._traced.with_groups(problem, self._groups.codes.data)
            self._last = problem, GroupedRows(rows, Groups(self._groups.codes.holding(codes), self._groups.size))
        return self._last[1]

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        return self._rows(problem).areas()

    def ranks(self, problem: Problem, group: int) -> Ranks:
        return self._rows(problem).ranks(problem, group)

    def over_groups(self, problem: Problem, work: CurveWork) -> list[Array]:
        return self._rows(problem).over_groups(problem, work)


def ranker_of(batch: Batch, groups: Groups | None, by_pairs: bool = False) -> Ranker:
    """What ranks a batch, by group or as a whole."""
    if groups is not None:
        return _GroupRanker(batch, groups)
    return _as_it_is(batch) or _stored(batch, tags_of(batch, by_pairs), by_pairs)
