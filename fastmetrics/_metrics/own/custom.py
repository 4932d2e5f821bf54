"""Users' own metrics: `metric` for formulas of rows, and `count_metric` for formulas of a confusion matrix."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial, update_wrapper
from inspect import Parameter
from typing import Any, Protocol, cast, overload

import numpy as np

from ..._aggregations import needs
from ..._aggregations.sums.summaries import Moments, Sums
from ..._backends.view import Array
from ..._formulas.dtypes import OfInput, are_exact
from ..._formulas.language import Terms, Value
from ..._formulas.numpy_operations import largest_of_terms, largest_terms
from ..._formulas.programs import evaluate, program_digest, reduction_name, require_program, row_formula
from ..._formulas.tracing import REDUCTIONS, Program
from ..._formulas.verifying import SOME_COUNTS, SOME_ROWS, Tracer
from ..._inputs.arrays import ArrayLike
from ..._inputs.checks import EXACT_INTEGERS
from ..._inputs.pairing import require_paired
from ..._tasks.calls.reading import read_labels, read_rows
from ..._tasks.calls.values import Values
from ..entry import Published, publish, published
from ..labels.averaging import declare_count_score
from ..labels.precision_recall import recall_score
from ..options import RULES, Average
from ..spec import CLASSIFICATION, MACRO_BY_DEFAULT, Declaration, Metric
from .scores import PlainScore, TracedScore, constants_of, with_constants
from .signatures import array_names, order_of_counts, own_options, takes_prediction_first, with_defaults

_OF_CELLS: tuple[needs.Kind, ...] = ("regression", "binary", "multilabel")
_NEEDS_CELLS = "it needs one prediction for each target"
_WEIGHT = Parameter("sample_weight", Parameter.KEYWORD_ONLY, default=None)
_RECALL_OPTIONS = {
    name: each.replace(annotation=each.empty) for name, each in inspect.signature(recall_score).parameters.items()
}
#: The options that every count metric has, with their defaults.
_AVERAGING = {name: _RECALL_OPTIONS[name].default for name in ("labels", "pos_label", "average", "zero_division")}
_AVERAGING_RULES = {name: RULES[name] for name in _AVERAGING if name in RULES}


def _in_order(function: Callable[..., Any], order: list[int], /, *arrays: Any, **options: Any) -> Any:
    """Call a user's function on our arrays, given the place among those of each of its own."""
    return function(*[arrays[place] for place in order], **options)


def _name_after(function: Callable[..., Any], call: Any, parameters: list[Parameter]) -> None:
    """Give a metric the name and the docstring of the user's function, and a signature of its own."""
    named = partial(function).func
    update_wrapper(call, named if hasattr(named, "__name__") else type(named), updated=())
    del call.__wrapped__
    call.__signature__ = inspect.Signature(parameters)


# Formulas of rows.


def _need_of(program: Program, place: int, typed: tuple[int, ...]) -> needs.CellNeed:
    reduction, operand = program[place]

    def terms(x: Value) -> tuple[Terms, Terms]:
        return ((), largest_terms(x if reduction == "max" else -x)) if reduction in ("max", "min") else ((x,), ())

    formula, params = row_formula(program, operand, 2, terms, typed)
    name = reduction_name(program, place, is_typed=any(isinstance(param, OfInput) for param in params))
    return (needs.Moments if reduction == "var" else needs.Sums)(name, formula, params, validates=False)


def _checks(task: needs.TaskInfo) -> tuple[needs.Sums, ...]:
    """Integers that float64 would round are refused. A class's label is 0 or 1, and a sigmoid is no integer."""
    if task.from_logits:
        return ()
    scales = OfInput(0, "overflow_scale"), OfInput(1, "overflow_scale")
    domain = (EXACT_INTEGERS if task.kind == "regression" else None), EXACT_INTEGERS
    return (needs.Sums("exact integers", are_exact, scales, domain, is_check=True),)


def _reduced(reduction: str, by_column: Sums) -> Array:
    """A reduction's value in each group, over the cells of all the columns."""
    sums = by_column.pooled()
    if isinstance(sums, Moments):
        return np.maximum(sums.spread() / sums.weight, 0.0)[:, 0]
    if reduction in ("max", "min"):
        largest = largest_of_terms(*sums.terms())
        return largest if reduction == "max" else -largest
    return (sums.term() if reduction == "sum" else sums.mean())[:, 0]


def _of_program(program: Program, task: needs.TaskInfo) -> Metric:
    typed = (0,) if task.from_logits else (0, 1)  # the sigmoid of a logit is float64, whatever the logit is
    need_at = {place: _need_of(program, place, typed) for place, step in enumerate(program) if step[0] in REDUCTIONS}
    wanted = (*dict.fromkeys(need_at.values()), *_checks(task))

    def finalize(summaries: list[Sums]) -> Array:
        found = dict(zip(wanted, summaries, strict=True))
        with np.errstate(all="ignore"):
            reduced = {place: _reduced(program[place][0], found[need]) for place, need in need_at.items()}
        return evaluate(program, reduced=reduced)

    return Metric((needs.Joint(wanted),), finalize, identity={"digest": program_digest(program), "program": program})


def stored_metric(identity: dict[str, Any]) -> Callable[..., Any]:
    """What an unpickled evaluator has in place of a user's function, of which only the program was stored."""
    require_program(identity["program"])
    declaration = Declaration(lambda task: _of_program(identity["program"], task), _OF_CELLS, _NEEDS_CELLS)

    def stored(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Any:
        return declaration.score(read_rows(Values.read_cells, y_true, y_pred, sample_weight))

    return publish(stored, declaration, {})


def metric(function: Callable[..., Any]) -> Callable[..., float]:
    """Turn a NumPy function of ``y_true`` and ``y_pred`` into a metric that works wherever a built-in one does.

    The function is traced and compiled into one pass over the data, with no array of the input's size. The metric runs
    on the CPU, in CUDA and on Dask, and in evaluators, by group and in the bootstrap. In a binary or multilabel
    evaluator, ``y_true`` is 0 or 1 and ``y_pred`` is the score, or its sigmoid under ``from_logits``.

    Parameters
    ----------
    function : callable
        Takes two arrays and any options, and returns one number. The target comes first, unless the names say that the
        prediction does, as ``(preds, target)`` do. It may use arithmetic, comparisons, ``&``, ``|``, ``~``,
        ``astype(float)``; NumPy's abs, sign, sqrt, square, power, exp, expm1, log, log1p, log2, log10, tanh,
        minimum, maximum, clip, where, floor, ceil and round; the reductions sum, mean, var, std, max and min; and all
        of those on reduced values. Anything else raises a `TypeError` that names the way round it.

    Returns
    -------
    callable
        ``(y_true, y_pred, *, sample_weight=None, **options)``, which returns the float that the function gives on
        float64 copies. As in NumPy, though, booleans add up to a boolean, and a number that is compared with an input
        is first rounded to its dtype. Integers of 2**53 or more are refused. Reductions run over all the cells. Weights
        weigh sum, mean, var and std, and a row of weight 0 takes no part in any reduction.

    See Also
    --------
    count_metric : The same for a function of a confusion matrix.

    Examples
    --------
    >>> import numpy as np
    >>> @fm.metric
    ... def wape(y_true, y_pred):
    ...     return np.abs(y_true - y_pred).sum() / np.abs(y_true).sum()
    >>> wape([3, 0, 2, 7], [2.5, 0, 2, 8])
    0.125
    """
    options = own_options(function, 2, "y_true and y_pred", {"sample_weight"})
    names, order = array_names(function, 2), [1, 0] if takes_prediction_first(function) else [0, 1]
    tracer = Tracer(partial(_in_order, function, order), SOME_ROWS, reduces=True)

    def declare(task: needs.TaskInfo, /, **given: Any) -> Metric:
        return _of_program(tracer.program(with_defaults(options, given)), task)

    def score(y_true: Any, y_pred: Any, sample_weight: Any, given: dict[str, Any]) -> Any:
        rows = read_rows(Values.read_cells, y_true, y_pred, sample_weight)
        return declare(rows.task, **given).of(rows)

    declaration = Declaration(declare, _OF_CELLS, _NEEDS_CELLS)
    beside_predictions = publish(score, declaration, {})

    def call(*args: Any, sample_weight: Any = None, **given: Any) -> Any:
        arrays = [*args, *(given.pop(name) for name in names[len(args) :] if name in given)]
        if len(arrays) != 2:
            raise TypeError(f"This metric takes {names[0]} and {names[1]}, and then options by keyword.")
        require_paired(**dict(zip(names, arrays, strict=True)), sample_weight=sample_weight)
        return beside_predictions(arrays[order[0]], arrays[order[1]], sample_weight, given)

    inputs = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    _name_after(function, call, [*inputs, _WEIGHT, *options])
    vars(call)["_published"] = Published(call, {}, declaration)
    return call


# Formulas of counts.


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
        self._tracer = Tracer(partial(_in_order, function, self._order), [SOME_COUNTS], reduces=False)
        self._name = f"metric {getattr(function, '__name__', 'of counts')}"
        self._last_tried: str | None = None

    def _own(self, given: Mapping[str, Any]) -> dict[str, Any]:
        return with_defaults(self.options, {name: given[name] for name in given if name not in _AVERAGING})

    def plain(self, function: Callable[..., Any], given: Mapping[str, Any], on_samples: Array = None) -> PlainScore:
        """The function, or a copy of it, with its options."""
        return PlainScore(self._name, partial(_in_order, function, self._order, **self._own(given)), on_samples)

    def score(self, given: Mapping[str, Any]) -> TracedScore | PlainScore:
        """The function's trace, if it has one that is true to it."""
        try:
            return TracedScore(self._name, self._tracer.program(self._own(given)))
        except Exception:  # other libraries refuse a tracer in many ways, and any real fault shows again on arrays
            if given.get("average") == "samples":
                raise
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
        inside a kernel, and may then use only what `metric` allows on rows.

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

    _name_after(function, call, [*_RECALL_OPTIONS.values(), *formula.options])
    declaration = Declaration(formula, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)
    return cast(CountMetric, publish(call, declaration, _AVERAGING_RULES))
