"""The curves of many groups, which answer like the `Ranks` of one, with an array wherever that gives a number."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.ranking.keys import threshold_dtype
from ..._backends.protocol import Areas, Segments, Steps
from ..._backends.view import Array, View
from ..._formulas import ranking
from ..._formulas.language import Formula, where
from ..scaling import unit_scale
from .ranks import Ranks

LAST_PLACE = 2.0**53


@cache
def _earliest(formula: Formula) -> Formula:
    """From a formula that selects positions, one whose maximum is how far the first of them lies before the end."""
    is_selected, position = formula.results
    return Formula(formula.arity, (), (where(is_selected, LAST_PLACE - position, 0.0),))


class GroupRanks:
    """Some groups' steps, of which there is at least one, and the scores of the rows that they came from."""

    def __init__(self, steps: Steps, scores: View, counted: bool) -> None:
        self.steps, self._scores, self.counted, self.backend = steps, scores, counted, scores.backend
        self.edges = self.backend.to_host(steps.segments.edges)

    def _at(self, places: Array) -> Array:
        return self.backend.from_host(places.clip(0, self.edges[-1] - 1))

    @cached_property
    def _totals(self) -> tuple[Array, Array]:
        lasts, has_steps = self._at(self.edges[1:] - 1), np.diff(self.edges) > 0
        tp, fp = (np.where(has_steps, self.backend.to_host(side[lasts]), 0.0) for side in self.steps[-2:])
        return tp, fp

    def totals(self) -> tuple[Array, Array]:
        """See `Ranks`."""
        return self._totals

    def _sum(self, formula: Formula, params: Sequence[Array], *leading: Array) -> Array:
        """The parameters that have a value for each group come before those that are numbers."""
        constants = tuple([each for each in params if isinstance(each, np.ndarray)])
        numbers = tuple(map(float, params[len(constants) :]))
        inputs = tuple([View(column, "the curve", self.backend) for column in (*leading, *self.steps[-4:])])
        totals = self.backend.sum_segments(formula, inputs, None, constants, numbers, self.steps.segments)
        return self.backend.to_host(totals).T[1:].copy()

    def sum_steps(self, formula: Formula, params: Sequence[Array] = ()) -> list[Array]:
        """See `Ranks`."""
        return list(self._sum(formula, params))

    def first_step(self, formula: Formula, params: Sequence[Array]) -> Array:
        """See `Ranks`."""
        (before_end,) = self._sum(_earliest(formula), params, self.backend.xp.arange(len(self.steps.tp)))
        return np.where(before_end > 0, LAST_PLACE - before_end, -1).astype(np.int64)

    def points_at(self, places: Array) -> list[Array]:
        """See `Ranks`."""
        own = self._at(places)
        scores = self._scores.holding(self._scores.whole()[self.steps.rows[own]])
        thresholds = scores.to_numpy().astype(threshold_dtype(scores)) + 0  # which makes -0.0 into 0.0
        return [thresholds, self.backend.to_host(self.steps.tp[own]), self.backend.to_host(self.steps.fp[own])]

    def areas(self) -> tuple[Areas, Array]:
        """See `Ranks`."""
        positives, negatives = self.totals()
        scale = unit_scale(negatives)
        discordance, precision_sum = self.sum_steps(ranking.scaled_step_areas, (scale,))
        return Areas(positives, negatives, discordance, precision_sum), scale

    def search(self, values: Array, is_before: Callable[[Array], Array], count: int) -> Array:
        """Bisect each group's host values so many times over, for the first place whose value is not before a goal."""
        low, high = (np.repeat(edges[:, None], count, axis=1) for edges in (self.edges[:-1], self.edges[1:]))
        for _ in range(int(np.diff(self.edges).max()).bit_length()):
            middle = (low + high) >> 1
            goes_on = is_before(values.take(middle, mode="clip")) & (low < high)
            low, high = np.where(goes_on, middle + 1, low), np.where(goes_on, high, middle)
        return low


AnyRanks = Ranks | GroupRanks


def on_the_host(ranks: AnyRanks) -> GroupRanks:
    """Any curves that have a step, as host arrays."""
    if isinstance(ranks, GroupRanks):
        scores = ranks.points_at(np.arange(ranks.edges[-1]))[0]
        totals = list(map(ranks.backend.to_host, ranks.steps[-4:]))
    else:
        scores, tp, fp = map(ranks.backend.to_host, ranks.curve)
        scores, totals = scores[2:-1], [tp[1:-2], fp[1:-2], tp[2:-1], fp[2:-1]]
    steps = Steps(Segments(len(ranks.edges) - 1, ranks.edges, None), np.arange(len(scores)), *totals)
    return GroupRanks(steps, View(scores, "the curve", CPU), ranks.counted)
