"""Ranks: the positives and negatives at or above each distinct score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._backends.common import counted_discordance
from ..._backends.protocol import Areas, BinaryLabels, Curve, Params
from ..._backends.view import Array, View, moved_array
from ..._formulas import ranking
from ..._formulas.language import Formula
from ..scaling import unit_scale


@dataclass(slots=True)
class Ranks:
    """One group's curve, left on its back end. It is `counted` if its totals are numbers of rows, not weights."""

    curve: Curve
    backend: Any  #: a `Backend`, or only `Reductions` for a curve that is spread over a cluster
    counted: bool

    @property
    def size(self) -> int:
        """The number of distinct scores."""
        return len(self.curve.tp) - 3

    @property
    def edges(self) -> Array:
        """The places of the first step and of the end, as `GroupRanks` has them for each group."""
        return np.array([0, self.size])

    @property
    def scores(self) -> Array:
        """The distinct scores, from the highest down."""
        return self.curve.scores[2:-1]

    def totals(self) -> tuple[float, float]:
        """The positives and the negatives."""
        last = self.backend.xp.concatenate([self.curve.tp[-2:-1], self.curve.fp[-2:-1]])
        positives, negatives = self.backend.to_host(last).tolist()
        return positives, negatives

    def _views(self, *arrays: Array) -> tuple[View, ...]:
        return tuple(View(array, "the curve", self.backend) for array in arrays)

    def _steps(self) -> tuple[View, ...]:
        _, tp, fp = self.curve
        return self._views(tp[1:-2], fp[1:-2], tp[2:-1], fp[2:-1])

    def sum_steps(self, formula: Formula, params: Params = ()) -> list[float]:
        """The totals of a formula of tp and fp before and after each step."""
        if not self.size:
            return [0.0] * formula.terms
        totals = self.backend.sum_cells(formula, self._steps(), None, tuple(map(float, params)))
        terms: list[float] = self.backend.to_host(totals)[0, 1:].tolist()
        return terms

    def first_step(self, formula: Formula, params: Params) -> Array:
        """As an array of one, the place of the first step that a formula selects as its position, or else -1."""
        found = self.backend.select(formula, self._steps(), tuple(map(float, params)))[0] if self.size else ()
        return self.backend.to_host(found[:1]).astype(np.int64) if len(found) else np.array([-1])

    def points_at(self, places: Array) -> list[Array]:
        """The score, tp and fp after a step, whose place is an array of one. Beyond either end they mean nothing."""
        entry = places.item() + 2  # past the curve's padding and its origin
        return [self.backend.to_host(column[entry : entry + 1]) for column in self.curve]

    def points(self, formula: Formula, thin: bool, reverse: bool = False, exact: bool = False) -> tuple[Array, ...]:
        """Select points with one of the curve formulas. If `exact`, its last result stays an integer score."""
        scores, tp, fp = self.curve
        by_position = exact and scores.dtype.kind != "f"  # float64 would round 64-bit integers
        shown = self.backend.xp.arange(self.size + 1) if by_position else scores[1:-1]
        inputs = self._views(shown, tp[1:-1], fp[1:-1], tp[:-2], fp[:-2], tp[2:], fp[2:])
        *rates, last = self.backend.select(formula, inputs, (float(self.size), *self.totals(), float(thin)), reverse)
        return *rates, scores[1:-1][last.astype(np.int64)] if by_position else last

    def areas(self) -> tuple[Areas, float]:
        """The same areas as ranking the rows gives, and the scale that the negatives have in the discordance."""
        positives, negatives = self.totals()
        scale = 1.0 if self.counted else float(unit_scale(negatives))
        discordance, precision_sum = self.sum_steps(ranking.scaled_step_areas, (scale,))
        if self.counted:
            discordance = counted_discordance(self.curve.tp[1:-1], self.curve.fp[1:-1], discordance, self.backend)
        return Areas(positives, negatives, discordance, precision_sum), scale

    def moved(self, backend: Any) -> "Ranks":
        """The same ranks on a given back end."""
        return Ranks(Curve(*(moved_array(array, self.backend, backend) for array in self.curve)), backend, self.counted)

    def merge(self, *others: "Ranks") -> "Ranks":
        """The ranks of all the sets of rows: each run becomes a weighted positive and a weighted negative."""
        parts, xp = (self, *others), self.backend.xp
        scores = xp.concatenate([part.scores for part in parts] * 2)
        steps = [part.curve[side][2:-1] - part.curve[side][1:-2] for side in (1, 2) for part in parts]
        is_positive = xp.arange(len(scores)) < len(scores) // 2
        labels, scores, weight = self._views(is_positive, scores, xp.concatenate(steps))
        curve = self.backend.rank_curve(BinaryLabels(labels, 1, 0), scores, weight) if len(is_positive) else self.curve
        return Ranks(curve, self.backend, all(part.counted for part in parts))
