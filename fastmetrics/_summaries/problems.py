"""The binary ranking problems inside an evaluator's scores, and what can rank them."""

from typing import NamedTuple, Protocol

import numpy as np

from .._backends.protocol import Areas, Backend, BinaryLabels, Curve
from .._backends.view import Array, View
from .ranks import Ranks

NO_AREAS = Areas(0.0, 0.0, 0, 0.0)


class Problem(NamedTuple):
    """A column's positives against its negatives, or against one other class. Column None pools every cell."""

    column: int | None
    against: int | None = None


class Ranker(Protocol):
    """Anything that holds an evaluator's scores."""

    def areas(self, problem: Problem) -> Areas:
        """The areas under a problem's curves."""

    def ranks(self, problem: Problem) -> Ranks:
        """A problem's whole curve."""


class Labelled(NamedTuple):
    """The checked rows of a binary problem. There may be none."""

    labels: BinaryLabels
    scores: View
    weight: View | None

    def areas(self, _: Problem | None = None) -> Areas:
        """The areas under the curves."""
        areas = self.scores.backend.rank_areas(*self) if self.scores.shape[0] else NO_AREAS
        assert areas is not None
        return areas

    def ranks(self, _: Problem | None = None) -> Ranks:
        """The whole curve."""
        backend = self.scores.backend
        curve = backend.rank_curve(*self) if self.scores.shape[0] else Curve(*backend.xp.zeros((3, 3)))
        assert curve is not None
        return Ranks(curve, backend, counted=self.weight is None)


def labelled(is_positive: Array, scores: View, weight: Array | None) -> Labelled:
    """A problem from arrays on the scores' back end."""
    backend = scores.backend
    weights = None if weight is None else View(weight, "sample_weight", backend)
    return Labelled(BinaryLabels(View(is_positive, "y_true", backend), 1, None), scores, weights)


def leading_ones(ones: int, size: int, backend: Backend) -> Array:
    """The labels of rows whose positives come first."""
    marks = backend.xp.zeros(size, np.uint8)
    marks[:ones].fill(1)
    return marks
