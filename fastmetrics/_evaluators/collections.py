"""Summarises Dask collections: each block goes through an evaluator of its own, and their states merge in a tree."""

import pickle
from functools import partial
from typing import TYPE_CHECKING, Any

from .._backends.cpu.backend import CPU
from .._backends.dask.graphs import Graph, Key
from .._backends.dask.ranking import RangeRanker, Sides, sides_of
from .._backends.protocol import Areas, Batch
from .._backends.view import View
from .._inputs.arrays import ArrayLike, any_view, moved
from .._inputs.checks import require_same_length
from .._summaries.problems import NO_AREAS, Problem
from .._summaries.ranks import Ranks
from .one_shot import shelved
from .saving import Saved, saved_form
from .sources import Summaries
from .state import State, for_ranking
from .tasks.reading import ParsedBatch

if TYPE_CHECKING:
    from .evaluator import Evaluator


def _read(blank: bytes, views: tuple[View | None, ...]) -> tuple["Evaluator", ParsedBatch]:
    evaluator = pickle.loads(blank)
    return evaluator, evaluator._read(*views, CPU)


def _summarised(blank: bytes, start: int, *views: View | None) -> Saved:
    try:
        evaluator, given = _read(blank, views)
        for_ranking(evaluator._task, given.batch)
        return saved_form(evaluator._configuration(), State().added(evaluator._task, given, keeps_rows=False))
    except ValueError as error:
        raise ValueError(f"In the block that starts at row {start}: {error}") from None


def _merged(blank: bytes, parts: list[Saved]) -> Saved:
    evaluator = pickle.loads(blank)
    return saved_form(evaluator._configuration(), evaluator._merged(parts))


def _block_sides(blank: bytes, problem: Problem, start: int, *views: View | None) -> Sides | None:
    evaluator, given = _read(blank, views)
    task = evaluator._task
    return sides_of(*shelved(task, for_ranking(task, given.batch), task.plan.one_against_one).labelled(problem))


class _Ranker:
    def __init__(self, blank: bytes, views: tuple[View, View, View | None]) -> None:
        self.blank, self.views = blank, views

    def _ranker(self, problem: Problem) -> RangeRanker:
        def blocks(graph: Graph) -> list[Key]:
            return graph.map(partial(_block_sides, self.blank, problem), self.views)

        return RangeRanker(blocks)

    def areas(self, problem: Problem) -> Areas:
        return self._ranker(problem).areas() or NO_AREAS

    def ranks(self, problem: Problem) -> Ranks:
        curve = self._ranker(problem).curve()
        assert curve is not None
        return Ranks(curve, self.views[1].backend, counted=self.views[2] is None)


def summaries_of_collections(
    evaluator: "Evaluator", y_true: ArrayLike, y_pred: ArrayLike, weights: Any
) -> Summaries | None:
    """The checked summaries of all the blocks, or None if they are empty."""
    predictions, task, empty = any_view(y_pred, "y_pred"), evaluator._task, evaluator._blank()
    target = moved(any_view(y_true, "y_true"), predictions.backend)
    weight = None if weights is None else moved(any_view(weights, "sample_weight"), predictions.backend)
    task.require_shapes(target, predictions)
    require_same_length(target, weight)
    if 0 in target.shape:
        return None
    blank, graph, views = pickle.dumps(empty), Graph(), (target, predictions, weight)
    saved = graph.compute(graph.tree(partial(_merged, blank), graph.map(partial(_summarised, blank), views)))
    return evaluator._loaded(saved).summaries(task, _Ranker(blank, views), Batch(*views))
