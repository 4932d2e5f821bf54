"""The arguments of a call as Dask collections. Each partition is read like rows in memory, and the summaries merge."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from ..._aggregations import needs
from ..._aggregations.counts.coding import sorted_labels
from ..._aggregations.interface import (
    Accumulator,
    Aggregation,
    Engine,
    Setting,
    SharedPass,
    Sizes,
    Source,
    Task,
    merged,
)
from ..._aggregations.vocabulary import TaskInfo
from ..._backends.protocol import Backend
from ..._backends.view import Array
from ..._engines.plan import Plan
from ..._engines.source import dask_engine, summarize_batches
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import has_weight, no_weight
from .encoded import meaning_of, with_meaning
from .indicators import require_two_values
from .rows import CallRows
from .scores import Reading, Scores, TargetRule

Read = Callable[..., Any]  # makes rows in memory of a partition's target, predictions, weights and any groups


class _Found(NamedTuple):
    """What one look at some partitions finds."""

    summaries: list[Any]
    rows: int
    has_weight: bool


@dataclass(frozen=True)
class _CallPass(SharedPass, Accumulator[_Found]):
    """Has each term summarize each partition, as it would the rows of a call. Terms are not taken by group."""

    terms: tuple[Aggregation, ...]

    def accumulators(self, setting: Setting) -> Sequence[Accumulator[Any]]:
        return [self]

    def summarize(self, rows: CallRows) -> _Found:
        return _Found(rows.summarize(self.terms), rows.n_rows, has_weight(rows.weight))

    def merge(self, states: Sequence[_Found], numbers: Sequence[Array] | None, backend: Backend) -> _Found:
        summaries, rows, weighted = zip(*states, strict=True)
        return _Found(merged(list(summaries)), sum(rows), any(weighted))

    def _found(self, source: Source) -> _Found:
        return cast(_Found, source.state(self))

    def summary(self, term: Any, source: Source) -> Any:
        return deepcopy(self._found(source).summaries[self.terms.index(term)])

    def sizes(self, source: Source) -> Sizes:
        rows = np.full((1, source.setting.form.outputs), float(self._found(source).rows))
        return Sizes(rows, rows)

    def require_weight(self, source: Source) -> None:
        if not self._found(source).has_weight:
            raise no_weight()


@dataclass(frozen=True)
class _Call(Task):
    """The task of a direct call, whose rows answer each need as it is."""

    task: TaskInfo

    @property
    def info(self) -> TaskInfo:
        return self.task

    def resolve(self, need: Aggregation) -> Aggregation:
        return need

    def shared_pass(self, terms: Sequence[Any]) -> SharedPass:
        return _CallPass(tuple(terms))


class SpreadRows(NamedTuple):
    """A `Summarizer` of the call's rows that an engine has."""

    task: TaskInfo
    engine: Any

    def summarize(self, wanted: Sequence[Aggregation]) -> list[Any]:
        """See `Summarizer`."""
        source = summarize_batches(Plan(_Call(self.task), wanted), self.engine)
        source.shared_pass.require_weight(source)
        return source.summarize(wanted)


def _read_blocks(read: Read, names: Sequence[str], blocks: Mapping[str, Any]) -> Any:
    return read(*map(blocks.get, names))


def _engine_and_one_row(read: Read, columns: dict[str, Any]) -> tuple[Engine, Any]:
    """The engine of what a function makes of each partition, and what it makes of a row of ones in their shapes."""
    engine = dask_engine(columns)
    one_row = read(*map(engine.origin.one_row_of, list(columns)[:3]))
    return engine.mapped(partial(_read_blocks, read, list(columns))), one_row


def spread_rows(
    read: Read, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, **others: ArrayLike | None
) -> SpreadRows:
    """What a function makes of each partition of a metric's arguments. It is given any `others` last, if at all."""
    columns = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight, **others}
    engine, one_row = _engine_and_one_row(read, columns)
    return SpreadRows(one_row.task, engine)


def _values_in_target(scores: Scores) -> list[needs.Label]:
    if not scores.n_labels or scores.has_odd_cells:
        return scores.classes
    return np.unique(scores.true.values()).tolist()


def _all_classes(parts: Sequence[list[needs.Label]]) -> list[needs.Label]:
    return sorted_labels([label for part in parts for label in part], "y_true")


def _with_classes(reading: Reading, guess: Any, work: Callable[[Any], Any], scores: Scores) -> tuple[Any, Any]:
    return _values_in_target(scores), None if guess is None else work(with_meaning(scores, reading, guess))


def _merged_with_classes(merge: Callable[[list[Any]], Any], parts: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    classes, results = zip(*parts, strict=True)
    return _all_classes(classes), None if results[0] is None else merge(list(results))


class _Guessing:
    """An engine of scores whose target's meaning depends on the classes in all the partitions.

    The first pass guesses it, and finds the classes as it goes. Only a wrong guess costs another pass.
    """

    def __init__(self, scores: "SpreadScores", reading: Reading, rule: TargetRule) -> None:
        self._scores, self._reading, self._rule = scores, reading, rule
        self._settled = self._with_meaning(None) if reading == "relevances" else None

    def _with_meaning(self, meaning: Any) -> Engine:
        return self._scores.engine.mapped(partial(with_meaning, reading=self._reading, meaning=meaning))

    def _guess(self) -> Any:
        """The meaning if the classes are the usual numbers, or else if it needs none of them."""
        for classes in (range(self._scores.n_columns if self._reading == "multiclass" else 2), ()):
            with suppress(ValueError, IndexError):
                return meaning_of(list(classes), self._reading, self._rule)
        return None

    def reduce(self, work: Callable[[Any], Any], merge: Callable[[list[Any]], Any]) -> Any:
        if self._settled is not None:
            return self._settled.reduce(work, merge)
        guess = self._guess()
        speculate = partial(_with_classes, self._reading, guess, work)
        classes, result = self._scores.engine.reduce(speculate, partial(_merged_with_classes, merge)) or ([], None)
        if not classes:
            return None
        if self._reading == "multilabel":
            require_two_values(classes, "y_true")
        self._scores.classes, meaning = classes, meaning_of(classes, self._reading, self._rule)
        self._settled = self._with_meaning(meaning)
        return result if guess is not None and meaning == guess else self._settled.reduce(work, merge)

    def mapped(self, change: Callable[[Any], Any]) -> Engine:
        assert self._settled is not None
        return self._settled.mapped(change)


class SpreadScores:
    """`Scores` on Dask."""

    is_one_row = False

    def __init__(self, read: Read, columns: dict[str, Any]) -> None:
        self.engine, one_row = _engine_and_one_row(read, columns)
        self.n_columns, self.n_labels = one_row.n_columns, one_row.n_labels

    @cached_property
    def classes(self) -> list[needs.Label]:
        """See `Scores`."""
        return self.engine.reduce(_values_in_target, _all_classes) or []

    def encoded(self, reading: Reading, rule: TargetRule) -> SpreadRows:
        """The scores with their target read in some way."""
        kind: needs.Kind = "multilabel" if reading == "relevances" else reading
        return SpreadRows(TaskInfo(kind, self.n_columns), _Guessing(self, reading, rule))
