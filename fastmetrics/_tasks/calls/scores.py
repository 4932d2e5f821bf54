"""Predicted scores or probabilities, before a metric has said what their target means."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any, Literal

from ..._aggregations.counts.coding import recoded, window_of
from ..._aggregations.counts.counting import count_classes
from ..._aggregations.sums.summaries import sum_cells
from ..._aggregations.vocabulary import Label
from ..._backends.protocol import BinaryLabels
from ..._backends.view import View
from ..._formulas import labels as formulas
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import NOT_NEGATIVE, require, require_same_length
from ..._inputs.keys import Coded, read_keys
from ..._inputs.values import as_labels, as_scores, as_weight
from .indicators import indicator_values
from .rows import plain_vectors

#: How a target is read. "binary" and "multiclass" targets have a label for each row, and the others are matrices.
Reading = Literal["binary", "multiclass", "multilabel", "relevances"]

#: Given the sorted values that occur in the target, a rule returns their meaning or raises a ValueError. That is the
#: positive label of a binary target; the class of each column of multiclass scores; or the value that marks a label in
#: an indicator matrix, where None means any but 0.
TargetRule = Callable[[list[Label]], Any]


def refuse_negative(view: View | None) -> None:
    """Raise a ValueError for a value that is negative or not finite."""
    if view is not None and sum_cells(formulas.magnitude, (view,)).term(1).any():
        require(NOT_NEGATIVE, view)


class Scores:
    """Targets and scores of one length, with optional weights. With groups, their areas are those of each group."""

    def __init__(self, true: View, scores: View, weight: View | None, groups: Coded | None = None) -> None:
        self.true, self.scores, self.weight, self.groups = true, scores, weight, groups
        target_shape, shape = true.data.shape, scores.data.shape
        #: The number of scores in each row.
        self.n_columns: int = 1 if len(shape) == 1 else shape[1]
        #: The number of columns of an indicator target, or 0 for one class in each row.
        self.n_labels: int = 0 if len(target_shape) == 1 else target_shape[1]

    @classmethod
    def read(
        cls,
        y_true: ArrayLike,
        y_score: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
        *,
        name: str,
        sparse: bool = False,
        negative_weights: bool = True,
    ) -> "Scores":
        """Read a metric's arguments, of which the scores are called `name`."""
        if views := plain_vectors(y_true, y_score, "y_true", name):
            true, scores = views
        else:
            scores = as_scores(y_score, name)
            true = as_labels(y_true, "y_true", scores.backend, sparse=sparse)
            require_same_length(true, scores)
        weight = as_weight(sample_weight, true)
        if not negative_weights:
            refuse_negative(weight)
        keys = (
            None if groups is None else read_keys(groups, "groups", scores.backend, may_wait_often=True, nullable=False)
        )
        if keys is not None:
            if prod(keys.shape) != keys.shape[0]:
                raise ValueError(f"groups must have one value for each row, but its shape is {keys.shape}.")
            require_same_length(true, keys.codes)
        return cls(true, scores, weight, keys)

    @property
    def is_one_row(self) -> bool:
        """Whether there is known to be a single row."""
        return self.true.shape[0] == 1

    @cached_property
    def classes(self) -> list[Label]:
        """The sorted values that occur in the target. An indicator matrix of zeros or ones is taken to have both."""
        if not self.n_labels:
            return count_classes(self.true, self.true, None).classes
        return indicator_values(self.true) if self.has_odd_cells else [0, 1]

    @cached_property
    def has_odd_cells(self) -> bool:
        """Whether an indicator target has any value but 0 and 1."""
        return bool(sum_cells(formulas.not_a_bit, (self.true,)).term().any())

    def codes(self, labels: Sequence[Label]) -> View:
        """Each row's position among the labels, or one past their end."""
        if self.true.is_numeric and list(labels) == list(range(len(labels))) and set(self.classes) <= set(labels):
            return self.true
        window = window_of(self.true)
        return recoded(window.views[0], window.labels, labels, window.low)

    def split(self, label: Label) -> BinaryLabels:
        """One label against all the others."""
        whole_numbers = self.true.is_numeric and all(abs(x) < formulas.EXACT_LIMIT for x in self.classes)
        if whole_numbers and label in self.classes:
            return BinaryLabels(self.true, int(label), None)
        return BinaryLabels(self.codes([label]), 0, None)

    def bits(self, marker: Label | None) -> View:
        """An indicator target as zeros and ones, given the value that marks a label."""
        if marker in (None, 1) and not self.has_odd_cells:
            return self.true
        marked = self.true.values() != 0 if marker is None else self.true.values() == marker
        return View(marked, self.true.name, self.true.backend)
