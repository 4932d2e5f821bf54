"""Users' own metrics: `metric` for formulas of rows, and `count_metric` for formulas of a confusion matrix."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, Protocol, cast, overload

import numpy as np

from .._backends.protocol import Params
from .._backends.view import Array
from .._errors import OptionError
from .._formulas.labels import row_score
from .._formulas.language import RowFormula
from .._formulas.numpy_operations import largest_of_terms, largest_terms
from .._formulas.programs import evaluate_reduced, program_digest, require_program, row_formula
from .._formulas.tracing import REDUCTIONS, Program, trace
from .._inputs.arrays import ArrayLike
from .._rows.reading import read_labels, read_rows
from .._rows.values import Values
from .._summaries import needs
from .._summaries.sums import Moments, Sums
from .averaging import declare_count_score
from .entry import publish
from .options import RULES, Average
from .precision_recall import recall_score
from .spec import CLASSIFICATION, MACRO_BY_DEFAULT, Declaration, Metric

Parameter = inspect.Parameter

_OF_CELLS: tuple[needs.Kind, ...] = ("regression", "binary", "multilabel")
_NEEDS_CELLS = "it needs one prediction for each target"
_OUTCOMES = ("tn", "fp", "fn", "tp")  # as a `CountScore` is given them
_WEIGHT = Parameter("sample_weight", Parameter.KEYWORD_ONLY, default=None)
_RECALL_OPTIONS = {
    name: each.replace(annotation=each.empty) for name, each in inspect.signature(recall_score).parameters.items()
}


def _own_options(function: Any, arrays: int, wording: str, reserved: set[str]) -> list[Parameter]:
    """The parameters of a user's function that follow its arrays, as options that are given by keyword."""
    if not callable(function):
        raise OptionError(f"This decorator takes a function of {wording}, not {function!r}.")
    parameters = list(inspect.signature(function).parameters.values())
    positional = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
    if len(parameters) < arrays or any(each.kind not in positional for each in parameters[:arrays]):
        raise OptionError(f"The function must take {wording} as its first arguments.")
    options = [each for each in parameters[arrays:] if each.kind is not Parameter.VAR_POSITIONAL]
    for name in sorted(reserved.intersection(each.name for each in options)):
        raise OptionError(
            f"The function must not have an argument named {name}: the metric takes that one and applies it. Write the "
            f"formula without it."
        )
    return [
        each if each.kind is Parameter.VAR_KEYWORD else each.replace(kind=Parameter.KEYWORD_ONLY) for each in options
    ]


def _with_defaults(options: list[Parameter], given: dict[str, Any]) -> dict[str, Any]:
    return {each.name: each.default for each in options if each.default is not each.empty} | given


def _published(
    call: Any, function: Any, parameters: list[Parameter], declaration: Declaration, rules: dict[str, Any]
) -> Callable[..., Any]:
    """A metric with the name and the docstring of the user's function, and a signature of its own."""
    named = partial(function).func
    update_wrapper(call, named if hasattr(named, "__name__") else type(named), updated=())
    del call.__wrapped__
    call.__signature__ = inspect.Signature(parameters)
    return publish(call, declaration, rules)


# Formulas of rows.


def _need_of(program: Program, reduction: str, operand: int) -> needs.CellNeed:
    if reduction in ("max", "min"):
        formula = row_formula(program, operand, 2, lambda x: ((), largest_terms(x if reduction == "max" else -x)))
    else:
        formula = row_formula(program, operand, 2, lambda x: ((x,), ()))
    return (needs.Moments if reduction == "var" else needs.Sums)(*formula, validates=False)


def _reduced(reduction: str, by_column: Sums) -> Array:
    """A reduction's value in each group, over the cells of all the columns."""
    sums = by_column.pooled()
    if isinstance(sums, Moments):
        return np.maximum(sums.spread() / sums.weight, 0.0)[:, 0]
    if reduction in ("max", "min"):
        largest = largest_of_terms(*sums.terms())
        return largest if reduction == "max" else -largest
    return (sums.term() if reduction == "sum" else sums.mean())[:, 0]


def _of_program(program: Program) -> Metric:
    need_at = {place: _need_of(program, *step) for place, step in enumerate(program) if step[0] in REDUCTIONS}
    wanted = tuple(dict.fromkeys(need_at.values()))

    def finalize(*summaries: Sums) -> Array:
        found = dict(zip(wanted, summaries, strict=True))
        with np.errstate(all="ignore"):
            reduced = {place: _reduced(program[place][0], found[need]) for place, need in need_at.items()}
        return evaluate_reduced(program, reduced)

    return Metric(wanted, finalize, identity={"digest": program_digest(program), "program": program})


def stored_metric(identity: dict[str, Any]) -> Callable[..., Any]:
    """What an unpickled evaluator has in place of a user's function, of which only the program was stored."""
    require_program(identity["program"])
    declaration = Declaration(lambda task: _of_program(identity["program"]), _OF_CELLS, _NEEDS_CELLS)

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
        Takes two arrays and any options, and returns one number. It may use arithmetic, comparisons, ``&``, ``|``,
        ``~``, ``astype(float)``; NumPy's abs, sign, sqrt, square, power, exp, expm1, log, log1p, log2, log10, tanh,
        minimum, maximum, clip, where, floor, ceil and round; the reductions sum, mean, var, std, max and min; and all
        of those on reduced values. Anything else raises a `TypeError` that names the way round it.

    Returns
    -------
    callable
        ``(y_true, y_pred, *, sample_weight=None, **options)``, which returns the float that the function gives on
        float64 copies. Reductions run over all the cells. Weights weigh sum, mean, var and std, and a row of weight 0
        takes no part in any reduction.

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
    options = _own_options(function, 2, "y_true and y_pred", {"sample_weight"})

    def declare(task: needs.TaskInfo, /, **given: Any) -> Metric:
        # Tracing again for each call is quick, and sees any global or closure that has changed since the last.
        return _of_program(trace(function, 2, _with_defaults(options, given), reduces=True))

    def call(*args: Any, sample_weight: Any = None, **given: Any) -> Any:
        arrays = [*args, *(given.pop(each.name) for each in inputs[len(args) :] if each.name in given)]
        if len(arrays) != 2:
            raise TypeError(f"This metric takes {inputs[0].name} and {inputs[1].name}, and then options by keyword.")
        rows = read_rows(Values.read_cells, arrays[0], arrays[1], sample_weight)
        return declare(rows.task, **given).of(rows)

    inputs = [
        Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in list(inspect.signature(function).parameters)[:2]
    ]
    declaration = Declaration(declare, _OF_CELLS, _NEEDS_CELLS)
    return _published(call, function, [*inputs, _WEIGHT, *options], declaration, {})


# Formulas of counts.


class _OwnScore:
    """A user's function of tp, fp, fn and tn as a `CountScore`."""

    lacking = "its formula gives NaN"

    def __init__(self, function: Callable[..., Any], order: list[str], options: dict[str, Any]) -> None:
        self._function, self._order, self._options = function, order, options
        self.name = f"metric {getattr(function, '__name__', 'of counts')}"

    def _of_outcomes(self, *outcomes: Any, **options: Any) -> Any:
        return self._function(*(outcomes[_OUTCOMES.index(name)] for name in self._order), **options)

    def _not_by_element(self, fault: str) -> TypeError:
        return TypeError(f"The {self.name} must work element by element, but {fault}.")

    def _scores(self, counts: Array) -> Array:
        columns = np.array(counts.T, np.float64, order="C")  # a copy, which the function may change
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = np.asarray(self._of_outcomes(*columns, **self._options), np.float64)
        except ValueError as error:
            if "truth value of an array" not in str(error):
                raise
            raise self._not_by_element("it branches on its counts. Use np.where, np.minimum or np.maximum") from error
        if scores.shape != (len(counts),):
            raise self._not_by_element(f"it turned arrays of shape {(len(counts),)} into one of shape {scores.shape}")
        return scores

    def of(self, outcomes: Array) -> Array:
        counts = outcomes.reshape(-1, 4)
        scores = self._scores(counts)
        # The arrays hold classes, groups or thresholds side by side, which a reduction would silently mix. So the last
        # element is scored again beside only its twin. That also refuses an `if` while there is just one element.
        last, again = scores[-1:], self._scores(counts[-1:].repeat(2, axis=0))[:1]
        if last.tobytes() != again.tobytes() and not np.allclose(last, again, atol=0, equal_nan=True):
            raise self._not_by_element("one element's result depends on the others. Use `average` to combine classes")
        return scores.reshape(outcomes.shape[:-1])

    def program(self) -> Program:
        """The function's trace. Only a score of each row needs one, since that runs inside a kernel."""
        return trace(self._of_outcomes, 4, self._options, reduces=False)

    def of_rows(self) -> tuple[RowFormula, Params]:
        program = self.program()
        formula, params = row_formula(program, len(program) - 1, 4, lambda x: ((x,), ()))
        return row_score(formula), params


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
        Takes four float64 arrays of counts and any options, and works element by element. Arguments named tp, fp, fn
        and tn may come in any order. With ``average="samples"`` it runs inside a kernel, and may then use only what
        `metric` allows on rows.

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
    options = _own_options(function, 4, "tp, fp, fn and tn", set(_RECALL_OPTIONS))
    names = [name.lower() for name in inspect.signature(function).parameters][:4]
    order = names if set(names) == set(_OUTCOMES) else ["tp", "fp", "fn", "tn"]
    shared = [
        each for each in _RECALL_OPTIONS.values() if each.default is not each.empty and each.name != "sample_weight"
    ]

    def declare(task: needs.TaskInfo, /, **given: Any) -> Metric:
        chosen = {each.name: given.pop(each.name, each.default) for each in shared}
        score = _OwnScore(function, order, _with_defaults(options, given))
        identity = {"digest": program_digest(score.program()) if chosen["average"] == "samples" else None}
        return declare_count_score(score, task, **chosen)._replace(identity=identity)

    def call(y_true: Any, y_pred: Any, *, sample_weight: Any = None, **given: Any) -> Any:
        rows = read_labels(y_true, y_pred, sample_weight)
        return declare(rows.task, **given).announced().of(rows)

    declaration = Declaration(declare, CLASSIFICATION, defaults_for_many=MACRO_BY_DEFAULT)
    rules = {each.name: RULES[each.name] for each in shared if each.name in RULES}
    return cast(CountMetric, _published(call, function, [*_RECALL_OPTIONS.values(), *options], declaration, rules))
