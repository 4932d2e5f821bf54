"""Summarises rows that are all at hand, and so need not be kept."""

from sys import maxsize

from .._backends.protocol import Batch, BinaryLabels, Groups
from .._backends.view import Array, View
from .._summaries.problems import Labelled, Problem, Ranker, labelled
from .._summaries.score_store import ScoreStore
from .sources import Summaries
from .state import check_now, for_ranking
from .tasks.reading import ParsedBatch
from .tasks.regression import outputs_of
from .tasks.task import Task


def shelved(task: Task, batch: Batch, tagged: bool) -> ScoreStore:
    """A batch's scores, by column and without its ignored positions."""
    return ScoreStore(batch.target.backend, task.columns, tagged, next_look=maxsize).added(batch)


def ranker_of(task: Task, batch: Batch) -> Ranker | None:
    """What ranks a checked batch, if any metric needs that."""
    if not task.plan.ranking:
        return None
    if len(batch.predictions.shape) == 1 and task.ignore_index is None:
        return Labelled(BinaryLabels(batch.target, int(batch.label), None), batch.predictions, batch.weight)
    return shelved(task, for_ranking(task, batch), task.plan.one_against_one)


def fetched(task: Task, batch: Batch, groups: Groups | None = None) -> tuple[list[Array], Array | None]:
    """A batch's totals and table, on the host."""
    (totals, table), backend = task.summarise(batch, groups), batch.target.backend
    return list(map(backend.to_host, totals)), None if table is None else backend.to_host(table)


def summaries_with(task: Task, batch: Batch, ranker: Ranker | None = None) -> Summaries:
    """The summaries of a batch, unchecked."""
    totals, table = fetched(task, batch)
    return Summaries(task, totals, table, ranker, lambda: outputs_of(batch), batch.weight and batch.weight.kind)


def summaries_of(task: Task, given: ParsedBatch) -> Summaries:
    """The checked summaries of a batch."""
    source = summaries_with(task, given.batch)
    check_now(task, given, source.totals[0])
    source.ranker = ranker_of(task, given.batch)
    return source


class Traced:
    """A checked batch's ranking problems, with the position that each row came from."""

    def __init__(self, task: Task, batch: Batch) -> None:
        self.batch, self.columns, backend = batch, task.columns, batch.target.backend
        shape = batch.target.shape if batch.weight and len(batch.weight.shape) > 1 else batch.target.shape[:1]
        places = backend.xp.arange(shape[0] * (*shape, 1)[1]).reshape(shape)
        self.kept = shelved(task, batch._replace(weight=View(places, "the positions", backend)), tagged=True)

    def rows(self, problem: Problem) -> tuple[Labelled, Array]:
        """A problem's rows without weights, and where each one's weight is among the batch's flattened weights."""
        labels, scores, tags = self.kept.in_buffers(problem)
        assert tags is not None
        is_positive, places = labels.view.data, tags.integers()
        if problem.against is not None:
            classes = self.batch.target.integers()[places] - int(self.batch.label)
            rows = scores.backend.xp.flatnonzero((classes == problem.column) | (classes == problem.against))
            is_positive, scores, places = is_positive[rows], scores.holding(scores.data[rows]), places[rows]
        return labelled(is_positive, scores, None), places
