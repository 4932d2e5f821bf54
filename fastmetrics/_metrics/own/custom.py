"""`count_metric`, which makes a metric of a function of a confusion matrix."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol, cast, overload

import numpy as np

from ..._aggregations import needs
from ..._backends.view import Array
from ..._formulas.options import as_option
from ..._formulas.programs import Program, evaluate, program_digest
from ..._formulas.recording import NotTraceable
from ..._formulas.tracing import count_array, trace
from ..._formulas.verifying import SOME_COUNTS, Verified, require_close
from ..._inputs.arrays import ArrayLike
from ..._tasks.calls.reading import read_labels
from ..entry import Published, publish, published
from ..labels.averaging import declare_count_score
from ..labels.precision_recall import recall_score
from ..options import RULES, Average
from ..spec import CLASSIFICATION, MACRO_BY_DEFAULT, Declaration, Metric
from .scores import PlainScore, TracedScore, constants_of, with_constants
from .signatures import name_after, order_of_counts, own_options, with_defaults

_RECALL_OPTIONS = {
    name: each.replace(annotation=each.empty) for name, each in inspect.signature(recall_score).parameters.items()
}
#: The options that every count metric has, with their defaults.
_AVERAGING = {name: _RECALL_OPTIONS[name].default for name in ("labels", "pos_label", "average", "zero_division")}
_AVERAGING_RULES = {name: RULES[name] for name in _AVERAGING if name in RULES}


def _in_order(function: Callable[..., Any], order: list[int], /, *arrays: Any, **options: Any) -> Any:
    """Call a user's function on our arrays, given the place among those of each of its own."""
    return function(*[arrays[place] for place in order], **options)


def _of_score(score: TracedScore | PlainScore, task: needs.TaskInfo, given: Mapping[str, Any]) -> Metric:
    chosen = {name: given.get(name, default) for name, default in _AVERAGING.items()}
    # The counts suit any formula. Only one that scores each row leaves its mark on a saved state.
    digest = (
        program_digest(score.program) if chosen["average"] == "samples" and isinstance(score, TracedScore) else None
    )
    return declare_count_score(score, task, **chosen)._replace(identity={"digest": digest})


class _CountFormula:
    """Declares the metric that a user's function of counts is."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.options = own_options(function, 4, "tp, fp, fn and tn", _RECALL_OPTIONS)
        self.function, self._order = function, order_of_counts(function)
        self._verified = Verified()
        self._name = f"metric {getattr(function, '__name__', 'of counts')}"
        self._last_tried: str | None = None

    def _own(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return with_defaults(self.options, {name: given[name] for name in given if name not in _AVERAGING})

    def plain(self, function: Callable[..., Any], given: Mapping[str, Any], on_samples: Array = None) -> PlainScore:
        """The function, or a copy of it, with its options."""
        return PlainScore(self._name, partial(_in_order, function, self._order, **self._own(given)), on_samples)

    def _verify(self, program: Program, options: Mapping[str, Any]) -> None:
        try:
            expected = _in_order(self.function, self._order, *SOME_COUNTS.copy(), **options)
        except (ArithmeticError, AssertionError, ValueError):
            return  # these counts are outside the function's domain, so they show nothing
        require_close(evaluate(program, SOME_COUNTS), np.asarray(expected, np.float64))

    def _program(self, options: Mapping[str, Any]) -> Program:
        marked = {name: as_option(value) for name, value in options.items()}
        run = partial(_in_order, self.function, self._order, *map(count_array, range(4)), **marked)
        program = trace(run, reduces=False).program
        self._verified.once(program, partial(self._verify, program, options))
        return program

    def score(self, given: Mapping[str, Any]) -> TracedScore | PlainScore:
        """The function's trace, if it has one that is true to it."""
        try:
            return TracedScore(self._name, self._program(self._own(given)))
        except NotTraceable as refusal:  # any fault of the function's own shows again on arrays
            if given.get("average") == "samples":
                raise TypeError(f'The {self._name} must be compiled for average="samples". {refusal}') from refusal
        score, options = self.plain(self.function, given), repr(self._own(given))
        if options != self._last_tried:
            score.require_by_element()
            self._last_tried = options
        return score

    def __call__(self, task: needs.TaskInfo, /, **given: Any) -> Metric:
        return _of_score(self.score(given), task, given)


def _count_formula_of(function: Any) -> _CountFormula | None:
    known = published(function)
    declare = known and known.declaration.declare
    return declare if isinstance(declare, _CountFormula) else None


def _plain_as_it_was(
    function: Callable[..., Any], given: dict[str, Any], constants: dict[str, Any], on_samples: Array
) -> PlainScore:
    """This takes the decorated function, since only that can be pickled by its name."""
    formula = cast(_CountFormula, _count_formula_of(function))
    return formula.plain(with_constants(formula.function, constants), given, on_samples)


class _FixedCountMetric:
    """What an evaluator keeps in place of a count metric, so that neither it nor a copy sees a constant change."""

    def __init__(self, name: str, make_score: Callable[[], TracedScore | PlainScore]) -> None:
        self.__name__, self._make_score = name, make_score

    def _declare(self, task: needs.TaskInfo, /, **given: Any) -> Metric:
        return _of_score(self._make_score(), task, given)

    @property
    def _published(self) -> Published:
        declaration = Declaration(self._declare, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)
        return Published(self, _AVERAGING_RULES, declaration)

    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, /, **given: Any) -> Any:
        rows = read_labels(y_true, y_pred, None)
        return self._declare(rows.task, **given).of(rows)


def as_it_is_now(value: Any) -> Any:
    """A count metric, or a partial of one, that keeps the constants which it reads now. Anything else is left alone."""
    formula = _count_formula_of(partial(value).func) if callable(value) else None
    if formula is None:
        return value
    bound = partial(value)
    score = formula.score(bound.keywords)
    make_score: Callable[[], TracedScore | PlainScore]
    if isinstance(score, TracedScore):
        make_score = partial(TracedScore, score.name, score.program)
    else:
        reading = constants_of(formula.function), score.scores(SOME_COUNTS.T)
        make_score = partial(_plain_as_it_was, bound.func, bound.keywords, *reading)
    return partial(_FixedCountMetric(bound.func.__name__, make_score), **bound.keywords)


class CountMetric(Protocol):
    """What `count_metric` returns, for a type checker."""

    __name__: str

    @overload
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, *, average: Average = ..., **options: Any) -> float: ...
    @overload
    def __call__(self, y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Any) -> Array: ...


def count_metric(function: Callable[..., Any]) -> CountMetric:
    """Turn a function of ``tp``, ``fp``, ``fn`` and ``tn`` into a metric that works wherever `recall_score` does.

    `operating_point` and `metric_at_thresholds` take it, or a partial of it, and apply it to all thresholds at once.

    Parameters
    ----------
    function : callable
        Takes four float64 arrays of counts and any options, and works element by element. The counts are passed by
        name, so they are called tp, fp, fn and tn, in any order, or ``_`` if unused. With ``average="samples"`` it runs
        inside a kernel, and may then use only what `metric` fuses element by element.

    Returns
    -------
    callable
        With the arguments of `recall_score` and the function's own options. A NaN, as from 0 / 0, follows
        `zero_division`.

    See Also
    --------
    metric : The same for a function of the rows themselves.

    Examples
    --------
    >>> @fm.count_metric
    ... def profit(tp, fp, fn, tn, *, gain=5.0, cost=1.0):
    ...     return gain * tp - cost * fp
    >>> profit([0, 0, 1, 1], [0, 1, 1, 1], cost=2.0)
    8.0
    """
    formula = _CountFormula(function)

    def call(y_true: Any, y_pred: Any, *, sample_weight: Any = None, **given: Any) -> Any:
        rows = read_labels(y_true, y_pred, sample_weight)
        return formula(rows.task, **given).announced().of(rows)

    name_after(function, call, inspect.Signature([*_RECALL_OPTIONS.values(), *formula.options]))
    declaration = Declaration(formula, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)
    return cast(CountMetric, publish(call, declaration, _AVERAGING_RULES))
