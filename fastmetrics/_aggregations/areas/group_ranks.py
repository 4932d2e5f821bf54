"""The curves of many groups, which answer like the `Ranks` of one, with an array wherever that gives a number."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.ranking.keys import threshold_dtype
from ..._backends.protocol import Areas, Groups, Steps
from ..._backends.view import Array, View
from ..._formulas import ranking
from ..._formulas.language import Formula
from ..scaling import unit_scale
from .ranks import Ranks


class GroupRanks:
    """Some groups' steps, of which there is at least one, and the scores of the rows that they came from."""

    def __init__(self, steps: Steps, scores: View, counted: bool) -> None:
        self.steps, self._scores, self.counted, self.backend = steps, scores, counted, scores.backend
        self.edges = self.backend.to_host(steps.edges)
        self._groups = Groups(View(steps.groups, "groups", self.backend), len(self.edges) - 1)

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

    def _arguments(self, params: Sequence[Array]) -> tuple[tuple[View, ...], tuple[float, ...]]:
        """The inputs and the parameters of a formula. Those with a value for each group come first, as inputs."""
        count = sum(isinstance(each, np.ndarray) for each in params)
        totals = [View(column, "the curve", self.backend) for column in self.steps[-4:]]
        by_step = [self.backend.look_up(self._groups.codes, each) for each in params[:count]]
        return (*totals, *by_step), tuple(map(float, params[count:]))

    def sum_steps(self, formula: Formula, params: Sequence[Array] = ()) -> list[Array]:
        """See `Ranks`."""
        inputs, numbers = self._arguments(params)
        totals = self.backend.sum_cells(formula, inputs, None, numbers, (), self._groups)
        return list(self.backend.to_host(totals).T[1:].copy())

    def first_step(self, formula: Formula, params: Sequence[Array]) -> Array:
        """See `Ranks`."""
        (found,) = self.backend.select(formula, *self._arguments(params))
        return self.first_among(self.backend.to_host(found).astype(np.int64))

    def first_among(self, places: Array) -> Array:
        """For each group, the first of some rising places that is one of its steps, or else -1."""
        firsts = np.append(places, self.edges[-1])[places.searchsorted(self.edges[:-1])]
        return np.where(firsts < self.edges[1:], firsts, -1)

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
        steps = Steps(*map(ranks.backend.to_host, ranks.steps))._replace(rows=np.arange(len(scores)))
    else:
        (scores, tp, fp), size = map(ranks.backend.to_host, ranks.curve), ranks.size
        scores, places = scores[2:-1], (ranks.edges, np.zeros(size, np.int32), np.arange(size))
        steps = Steps(*places, tp[1:-2], fp[1:-2], tp[2:-1], fp[2:-1])
    return GroupRanks(steps, View(scores, "the curve", CPU), ranks.counted)
