"""The areas of the jackknife's replicates, from one ranking of each problem.

Rows that lie in many batches are exchanged by ranges of score, for all the segments at once. Each range is then ranked
in the light of the totals above it. A score that is a bound is a range of its own, whose rows are only counted.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.left_out import rank_left_out
from ..._backends.left_out import BUCKET_BITS, BUCKETS, LeftOutAreas
from ..._backends.protocol import Areas, Groups
from ..._backends.view import Array, View
from .. import waves
from ..interface import Engine, Replicates, reduced
from ..vocabulary import Scope
from .problems import TOP_CLASS, Problem, areas_in_scope, labelled
from .rankers import TracedRows
from .ranks import Ranks
from .totals import AreaTable, area_totals

ROW_BYTES = 20  # the most that a row takes in an exchange


class _Piece(NamedTuple):
    """Some rows of a problem, on the host."""

    scores: Array
    marks: Array  #: twice each row's cell, plus 1 if it is positive
    weights: Array | None


def _joined(pieces: list[_Piece]) -> _Piece | None:
    if not pieces:
        return None
    return _Piece(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*pieces, strict=True)))


def _rows_of(problem: Problem, rows: Any) -> _Piece:
    positives, negatives = rows.sides(problem)
    sides = [
        _Piece(side.scores, 2 * side.groups + (side is positives), side.weights) for side in (positives, negatives)
    ]
    joined = _joined(sides)
    assert joined is not None
    return joined


def _sampled(problem: Problem, rows: Any) -> Array:
    return np.concatenate([side.scores[waves.sampled_places(side.scores)] for side in rows.sides(problem)])


def _counted(tied: _Piece) -> _Piece:
    """Rows of one score, as a weighted row for each cell and class."""
    marks, inverse = np.unique(tied.marks, return_inverse=True)
    return _Piece(tied.scores[: len(marks)].copy(), marks, np.bincount(inverse, tied.weights).astype(np.float64))


def _deal(problem: Problem, bounds: Array, wave: range, rows: Any) -> list[_Piece | None]:
    """A batch's rows in some ranges. Those are numbered from the highest scores down, and the odd ones are bounds."""
    own = _rows_of(problem, rows)
    ranges = 2 * len(bounds) - bounds.searchsorted(own.scores, "left") - bounds.searchsorted(own.scores, "right")
    pieces = waves.pieces_by_bucket(ranges, wave, lambda at: _Piece(*(None if a is None else a[at] for a in own)))
    return [_counted(piece) if piece and number % 2 else piece for number, piece in zip(wave, pieces, strict=True)]


def _totals(cells: int, piece: _Piece) -> Array:
    return np.bincount(piece.marks, piece.weights, 2 * cells).reshape(cells, 2)


def _ranked(places: Array, above_cells: Array, piece: _Piece) -> LeftOutAreas:
    above = np.zeros(((places[-1] >> BUCKET_BITS) + 1, 2, BUCKETS))
    above[places >> BUCKET_BITS, :, places % BUCKETS] = above_cells
    rows = labelled(piece.marks % 2 == 1, View(piece.scores, "the scores", CPU), piece.weights)
    return rank_left_out(*rows, Groups(View(piece.marks >> 1, "the cells", CPU), len(places)), places, above)


def _ranges(engine: Engine, problem: Problem, places: Array) -> Iterator[LeftOutAreas]:
    """The areas of each range that has rows, from the highest down."""
    bounds = waves.bounds_of(reduced(engine, partial(_sampled, problem), np.concatenate))
    numbers, per_wave = range(2 * len(bounds) + 1), 2 * waves.ranges_per_wave(engine, ROW_BYTES)
    above = np.zeros((len(places), 2))
    for first in numbers[::per_wave]:
        wave, steps = numbers[first : first + per_wave], []
        gathered = engine.exchange(partial(_deal, problem, bounds, wave), [_joined] * len(wave))
        totals = engine.hold([(partial(_if_any, partial(_totals, len(places))), held) for held in gathered])
        for held, own in zip(gathered, engine.fetch(totals), strict=True):
            if own is not None:
                steps.append((partial(_ranked, places, above), held))
                above = above + own
        yield from engine.fetch(engine.hold(steps)) if steps else ()


def _if_any(work: Any, piece: _Piece | None) -> Any:
    return None if piece is None else work(piece)


def _spread_areas(engine: Engine, problem: Problem, places: Array) -> LeftOutAreas | None:
    found = None
    for own in _ranges(engine, problem, places):
        if found is not None:
            discordance = found.discordance * (own.scale / found.scale) + own.discordance
            own = own._replace(discordance=discordance, precision_sum=found.precision_sum + own.precision_sum)
        found = own
    return found


def _whole_areas(traced: TracedRows, problem: Problem, cells: Groups, places: Array) -> LeftOutAreas | None:
    rows, codes = traced.with_groups(problem, cells.codes.data)
    if not rows.scores.shape[0]:
        return None
    found: LeftOutAreas = traced.backend.rank_left_out(*rows, Groups(cells.codes.holding(codes), cells.size), places)
    return found


class _LeftOutRanker:
    """A `Ranker` whose groups are replicates. It has areas, but no curves."""

    def __init__(self, source: Replicates) -> None:
        assert source.cells.engine is not None
        self._source, self._engine, self._rows = source, source.cells.engine, source.cells.engine.whole
        self._traced = None if self._rows is None else TracedRows(self._rows.batch)

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        places, left_out = self._source.places, self._source.left_out
        if self._traced is None:
            found = _spread_areas(self._engine, problem, places)
        else:
            traced = TracedRows(self._rows.top_classes().batch) if problem == TOP_CLASS else self._traced
            found = _whole_areas(traced, problem, self._rows.groups, places)
        if found is None:
            return area_totals(Areas(*np.zeros((4, len(left_out)))))
        *areas, scale = (field.reshape(-1)[places[left_out]] for field in found)
        return area_totals(Areas(*areas), scale)

    def ranks(self, problem: Problem, group: int) -> Ranks:
        raise NotImplementedError


def left_out_areas(scope: Scope, source: Replicates) -> AreaTable:
    """The areas of the problems in a scope, for all the replicates."""
    return areas_in_scope(_LeftOutRanker(source), source.task, scope)
