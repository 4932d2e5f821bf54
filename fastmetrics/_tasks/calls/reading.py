"""Reads a metric's arguments, from memory or from Dask collections. The predictions decide which."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..._aggregations.interface import Summarizer
from ..._aggregations.vocabulary import Label
from ..._inputs.arrays import ArrayLike, is_dask
from .encoded import encode
from .labels import PredictedLabels
from .scores import Reading, Scores, TargetRule
from .spread import SpreadScores, spread_rows
from .values import Values


class AnyScores(Protocol):
    """`Scores`, in memory or on Dask."""

    @property
    def n_columns(self) -> int:
        """See `Scores`."""

    @property
    def n_labels(self) -> int:
        """See `Scores`."""

    @property
    def is_one_row(self) -> bool:
        """See `Scores`."""

    @property
    def classes(self) -> list[Label]:
        """See `Scores`."""


def read_rows(read: Callable[..., Any], y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Any:
    """What a function makes of the arguments, or of each partition of them."""
    if type(y_pred) is np.ndarray or not is_dask(y_pred):
        return read(y_true, y_pred, sample_weight)
    return spread_rows(read, y_true, y_pred, sample_weight)


def read_values(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> Summarizer:
    """The arguments of a regression metric."""
    return read_rows(Values.read, y_true, y_pred, sample_weight)


def read_labels(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> Summarizer:
    """The arguments of a metric of predicted labels, which may be sparse indicator matrices."""
    return read_rows(PredictedLabels.read, y_true, y_pred, sample_weight)


def read_classes(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, names: tuple[str, str] = ("y_true", "y_pred")
) -> Summarizer:
    """The arguments of a metric that needs one label for each row."""
    rows: Summarizer = read_rows(
        partial(PredictedLabels.read, names=names, sparse=False), y_true, y_pred, sample_weight
    )
    if rows.task.kind == "multilabel":
        raise ValueError(f"This metric needs one label for each row, but {names[0]} is a multilabel indicator.")
    return rows


def read_scores(
    y_true: ArrayLike,
    y_score: ArrayLike,
    sample_weight: ArrayLike | None,
    name: str = "y_score",
    groups: ArrayLike | None = None,
    **options: bool,
) -> AnyScores:
    """The arguments of a metric of scores, which `encoded` makes into a source. For the options, see `Scores.read`."""
    if type(y_score) is np.ndarray or not is_dask(y_score):
        return Scores.read(y_true, y_score, sample_weight, groups, name=name, **options)
    columns = {"y_true": y_true, name: y_score, "sample_weight": sample_weight, "groups": groups}
    return SpreadScores(partial(Scores.read, name=name, **options), columns)


def encoded(scores: Any, reading: Reading, rule: TargetRule = lambda _: None) -> Summarizer:
    """Some scores as a source, with their target read in some way."""
    return encode(scores, reading, rule) if isinstance(scores, Scores) else scores.encoded(reading, rule)
