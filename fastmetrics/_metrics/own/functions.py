"""`metric`, which makes a metric of any function of two arrays."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from inspect import Parameter, getmodule
from math import nan, prod
from typing import Any, Literal, Protocol, Self, cast, get_args, overload

import numpy as np

from ..._aggregations import needs
from ..._errors import OptionError, Unfit, undefined_as_nan
from ..._formulas.programs import REDUCTIONS, Program, program_digest, require_program
from ..._formulas.recording import NotTraceable
from ..._formulas.stand_ins import codes_in
from ..._inputs.arrays import ArrayLike, any_view, is_dask
from ..._inputs.pairing import require_paired
from ..._tasks.calls.spread import spread_rows
from ..._tasks.calls.values import Values
from ..._tasks.reading import with_missing
from ..._tasks.regression import TakesNan
from ..entry import REGISTRY, Published, publish, published
from ..options import BOOLEAN, NONE
from ..spec import Declaration, Metric
from .fused import Fused
from .plain import ByOutputs, Called, Plain, mentions_nan
from .queries import mean_over_queries
from .routes import Routes, Traces, inner_value, plain_because
from .rows import WEIGHT
from .scores import constants_of, with_constants
from .signatures import name_after, row_parameters, with_defaults

_ALL_TASKS: tuple[needs.Kind, ...] = get_args(needs.Kind)
_OF_CELLS: tuple[needs.Kind, ...] = ("regression", "binary", "multilabel")
_VECTORS, _TWO_OUTPUTS = needs.TaskInfo("regression"), needs.TaskInfo("regression", 2)


def _inner_metrics(program: Program, task: needs.TaskInfo) -> dict[int, Metric]:
    """The built-in metrics that a program calls, if an evaluator of a task can answer them all."""
    found = {}
    for place, (operation, *operands) in enumerate(program):
        if operation == "metric":
            name, options = operands
            known, problem = (
                cast(Published, published(REGISTRY[name])),
                f"It uses {name}, which this evaluator does not fuse",
            )
            if task.kind not in known.declaration.tasks or options.keys() & {"pos_label", "labels"}:
                raise NotTraceable(f"{problem}.")
            try:
                with undefined_as_nan():
                    found[place] = known.metric(task, options)
            except (ValueError, TypeError, NotImplementedError) as error:
                raise NotTraceable(f"{problem}: {error}") from None
            if found[place].axes != ():
                raise NotTraceable(f"It uses {name}, whose value is not one number.")
    return found


def _of_identity(identity: dict[str, Any], task: needs.TaskInfo, errors: Mapping[str, Exception]) -> Metric:
    """A fused metric, from what a saved state records of it."""
    program, columns, takes_nan = identity["program"], identity.get("columns", ()), identity.get("takes_nan", False)
    fused = Fused(task, program, identity.get("weighted"), columns, takes_nan, _inner_metrics(program, task))
    return fused.metric(errors)._replace(identity=identity)


def stored_metric(identity: dict[str, Any]) -> Callable[..., Any]:
    """What an unpickled evaluator has in place of a user's function, of which only the program was stored."""
    require_program([*identity["program"], *identity.get("weighted", ())])

    def stored(y_true: Any, y_pred: Any) -> Any:
        raise NotImplementedError("Only its evaluator can run a stored program.")

    return publish(stored, Declaration(partial(_of_identity, identity, errors={}), _OF_CELLS), {})


def _as_it_is(value: Any) -> Any:
    return value


def admitting_nan(metrics: Sequence[Metric], task: needs.TaskInfo) -> Sequence[Metric]:
    """An evaluator's metrics, which ask it to let NaN through if all of them look for it."""
    if task.kind != "regression" or not all(metric.identity and metric.identity.get("takes_nan") for metric in metrics):
        return metrics
    return [
        metric._replace(needs=(*metric.needs, TakesNan()), finalize=partial(_but_last, metric.finalize))
        for metric in metrics
    ]


def _but_last(finalize: Callable[..., Any], *summaries: Any) -> Any:
    return finalize(*summaries[:-1])


def _read(names: Sequence[str], takes_nan: bool, y_true: Any, y_pred: Any, sample_weight: Any, *columns: Any) -> Values:
    """A call's arguments, or a partition of them, whose columns are then given in order."""
    return Values.read_cells(y_true, y_pred, sample_weight, dict(zip(names, columns, strict=False)), takes_nan)


class _Function:
    """Declares the metric that a user's function is, and answers its calls."""

    def __init__(self, name: str, routes: Routes, must_fuse: bool) -> None:
        self.name, self.routes, self._must_fuse = name, routes, must_fuse

    def with_constants(self, constants: Mapping[str, Any]) -> "_Function":
        routes = copy(self.routes)
        routes.function = with_constants(routes.function, constants) if constants else routes.function
        return _Function(self.name, routes, self._must_fuse)

    def _plain(self, options: Mapping[str, Any], reason: object) -> Plain:
        function, parameters = self.routes.function, self.routes.parameters
        call = partial(self.routes.call, **({WEIGHT: None} if parameters.takes_weights else {}), **options)
        takes = parameters.takes_weights, mentions_nan(function)
        return Plain(self.name, call, plain_because(reason), parameters.columns, *takes)

    def _instead(self, options: Mapping[str, Any], reason: object) -> Plain:
        """The plain route, unless the user has ruled it out."""
        if self._must_fuse:
            raise TypeError(f"{self.name} must be fused. {plain_because(reason)}") from getattr(
                reason, "__cause__", None
            )
        return self._plain(options, reason)

    def explain(self, **given: Any) -> tuple[Literal["fused", "plain"], str]:
        """The route on vectors, and its explanation. An option that has no value is taken to be some number."""
        options = self.routes.parameters.options
        required = {each.name: 0.5 for each in options if each.kind is not Parameter.VAR_KEYWORD}
        try:
            return "fused", self.routes.traces(required | with_defaults(options, given)).explanation()
        except NotTraceable as refusal:
            return "plain", plain_because(refusal)

    # In evaluators.

    def __call__(self, task: needs.TaskInfo, /, **options: Any) -> Metric:
        try:
            return self._fused(task, options)
        except NotTraceable as refusal:
            plain = self._instead(options, refusal)
        if task.kind == "ranking":
            return self._of_queries(plain, options)
        identity = {"plain": True, "columns": list(plain.columns), "takes_nan": plain.takes_nan}
        return Metric((Called(plain),), _as_it_is, no_weights=plain.no_weights, identity=identity)

    def _of_queries(self, plain: Plain, options: Mapping[str, Any]) -> Metric:
        if plain.columns:
            raise Unfit("a function of one query takes no columns")
        function = partial(self.routes.function).func
        codes = codes_in(function.__code__) if hasattr(function, "__code__") else ()
        numbers = sorted({repr(each) for code in codes for each in code.co_consts if type(each) in (int, float)})
        values = {name: value for name, value in options.items() if not callable(value)} | constants_of(function)
        return mean_over_queries(plain, repr([self.name, numbers, sorted(values.items())]))

    def _fused(self, task: needs.TaskInfo, options: Mapping[str, Any]) -> Metric:
        if task.kind not in _OF_CELLS:
            raise NotTraceable(f"A {task.kind} evaluator always calls the function itself.")
        traces = self.routes.traces(options)
        for_vectors = traces.for_vectors
        if for_vectors and task.kind == "multilabel":
            raise NotTraceable(for_vectors)
        further = {
            "weighted": traces.weighted,
            "columns": list(self.routes.parameters.columns),
            "takes_nan": traces.takes_nan,
        }
        identity = {"digest": program_digest(traces.program), "program": traces.program}
        metric = _of_identity(identity | {name: value for name, value in further.items() if value}, task, traces.errors)
        if task.columns:
            return metric
        try:
            _inner_metrics(traces.program, _TWO_OUTPUTS)
        except NotTraceable as refusal:
            for_vectors = for_vectors or str(refusal)
        if not for_vectors:
            return metric
        either = ByOutputs(metric.needs, metric.finalize, Called(self._plain(options, for_vectors)), self._must_fuse)
        return metric._replace(needs=(either,), finalize=_as_it_is, identity=metric.identity | {"plain": True})

    # In calls.

    def score(self, y_true: Any, y_pred: Any, named: dict[str, Any], options: dict[str, Any]) -> float:
        """The value on a call's arguments. The weights, if any, are among the `named` ones."""
        try:
            return self._fused_score(self.routes.traces(options), y_true, y_pred, dict(named))
        except NotTraceable as refusal:
            plain = self._instead(options, refusal)
        if is_dask(y_pred):
            raise plain.not_on_dask()
        return plain.called(y_true, y_pred, named)

    def _fused_score(self, traces: Traces, y_true: Any, y_pred: Any, named: dict[str, Any]) -> float:
        is_own = traces.weighted is not None and WEIGHT in named
        program = cast(Program, traces.weighted if is_own else traces.program)
        weight = None if is_own else named.pop(WEIGHT, None)
        if not is_dask(y_pred):
            view = partial(with_missing, missing=nan) if traces.takes_nan else any_view
            y_true, y_pred = view(y_true, "y_true"), view(y_pred, "y_pred")
            if not (_has_numbers(y_true) or _has_numbers(y_pred)):
                raise NotTraceable("It is given text.")
        shapes = [_shape_of_row(each) for each in (y_true, y_pred)]
        if traces.for_vectors and any(prod(shape) > 1 for shape in shapes):
            raise NotTraceable(traces.for_vectors)
        program = [
            ["option", inner_value(step, y_true, y_pred, weight)] if step[0] == "metric" else step for step in program
        ]
        read = partial(_read, list(named), traces.takes_nan)
        fused = _of_call(_Text(program), tuple(named), traces.takes_nan, prod(shapes[1]))
        if not any(step[0] in REDUCTIONS for step in program):
            return fused.without_rows(traces.errors)
        if is_dask(y_pred):
            columns = {f"columns[{name!r}]": data for name, data in named.items()}
            return float(fused.metric(traces.errors).of(spread_rows(read, y_true, y_pred, weight, **columns)))
        return float(fused.metric(traces.errors).of(read(y_true, y_pred, weight, *named.values())))


class _Text(str):
    """A program as the key of a cache. Unlike lists, its text tells 0.0 from -0.0 and 1.0 from True."""

    program: Program

    def __new__(cls, program: Program) -> Self:
        text = super().__new__(cls, repr(program))
        text.program = program
        return text


@lru_cache(maxsize=256)
def _of_call(text: _Text, columns: tuple[str, ...], takes_nan: bool, cells_in_row: int) -> Fused:
    return Fused(_VECTORS, text.program, None, columns, takes_nan, cells_in_row=cells_in_row)


def _has_numbers(view: Any) -> bool:
    values = view.data if view.categories is None else view.categories
    return values.dtype.kind in "fiub" or not isinstance(next(iter(np.asarray(values[:1]).flat), 0), str)


def _shape_of_row(data: Any) -> tuple[int, ...]:
    return tuple(data.shape[1:] if hasattr(data, "shape") else np.shape(data)[1:])


class _Fixed:
    """What an evaluator keeps in place of a metric whose function it calls, so that it sees no constant change."""

    def __init__(self, metric: Callable[..., Any], constants: dict[str, Any]) -> None:
        self.__name__, self._metric, self._constants = metric.__name__, metric, constants

    @property
    def _published(self) -> Published:
        declaration = cast(Published, published(self._metric)).declaration
        declare = cast(_Function, declaration.declare).with_constants(self._constants)
        return Published(self, {}, declaration._replace(declare=declare))

    @property
    def __signature__(self) -> Any:
        return self._metric.__signature__  # type: ignore[attr-defined]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("Only its evaluator calls it.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A function is pickled as its name, which means the metric only if it was decorated where it is defined.

        Users keep pickles, so the names that this returns must stay where they are.
        """
        own = self._metric
        found: Any = getmodule(own)
        for name in own.__qualname__.split("."):
            found = getattr(found, name, None)
        if found is own:
            return _Fixed, (own, self._constants)
        return _decorated_again, (vars(own)["_made_from"], self._constants)


def _decorated_again(made_from: tuple[Any, ...], constants: dict[str, Any]) -> _Fixed:
    return _Fixed(_metric(*made_from), constants)


def with_present_constants(known: Published) -> Published:
    """A user's metric of rows that keeps the constants which its function reads now. Any other is left alone."""
    declare = known.declaration.declare
    if not isinstance(declare, _Function) or isinstance(known.function, _Fixed):
        return known
    return _Fixed(known.function, constants_of(declare.routes.function))._published


class OwnMetric(Protocol):
    """What `metric` returns, for a type checker."""

    __name__: str
    route: Literal["fused", "plain"]

    def __call__(self, *arrays: ArrayLike, **options: Any) -> float:
        """The value on some rows."""

    def explain(self, **options: Any) -> str:
        """How many passes it takes, or what keeps it from being fused."""


def _metric(function: Any, columns: Sequence[str], higher_is_better: bool | None, fused: bool) -> OwnMetric:
    parameters = row_parameters(function, columns)
    known_route: dict[str, str] = {}  # it stays empty while the function uses a name that is not yet defined

    def by_name(arguments: tuple[Any, ...], given: dict[str, Any]) -> dict[str, Any]:
        if len(arguments) == 2 and not (given or parameters.columns or parameters.options):  # binding is slow
            return dict(zip(parameters.names, arguments, strict=True))
        try:
            bound = parameters.signature.bind(*arguments, **given)
        except TypeError as error:
            names = " and ".join([*parameters.names, *parameters.columns])
            raise TypeError(f"{own.name} takes {names}, and then options by keyword: {error}.") from None
        return given | dict(zip(parameters.signature.parameters, bound.args, strict=False))

    def call(*arguments: Any, **given: Any) -> Any:
        given = by_name(arguments, given)
        arrays = {name: given.pop(name, None) for name in (*parameters.names, *parameters.columns, WEIGHT)}
        require_paired(**arrays)
        pair = parameters.in_order(*map(arrays.pop, parameters.names))
        if arrays[WEIGHT] is None:
            del arrays[WEIGHT]
        if not known_route:
            with suppress(Exception):  # the call raises it again
                explain()
        return beside_predictions(*pair, arrays, with_defaults(parameters.options, given))

    def explain(**options: Any) -> str:
        route, explanation = own.explain(**options)
        if not options:
            known_route["route"] = vars(call)["route"] = route
        return explanation

    name_after(function, call, parameters.signature)
    own = _Function(call.__name__, Routes(function, parameters), fused)
    declaration = Declaration(own, _ALL_TASKS, higher_is_better=higher_is_better)
    beside_predictions = publish(own.score, declaration, {})
    vars(call).update(_published=Published(call, {}, declaration), explain=explain, route="plain")
    vars(call)["_made_from"] = function, columns, higher_is_better, fused
    try:
        explanation = explain()
    except Exception:  # it may use names that are defined after it, so its own errors wait until it is called
        return cast(OwnMetric, call)
    if fused and vars(call)["route"] == "plain":
        raise TypeError(f"{own.name} must be fused. {explanation}")
    return cast(OwnMetric, call)


@overload
def metric(
    function: Callable[..., Any],
    *,
    columns: Sequence[str] = ...,
    higher_is_better: bool | None = ...,
    fused: bool = ...,
) -> OwnMetric: ...
@overload
def metric(
    function: None = ..., *, columns: Sequence[str] = ..., higher_is_better: bool | None = ..., fused: bool = ...
) -> Callable[[Callable[..., Any]], OwnMetric]: ...
def metric(
    function: Callable[..., Any] | None = None,
    *,
    columns: Sequence[str] = (),
    higher_is_better: bool | None = None,
    fused: bool = False,
) -> Any:
    """Turn any function of ``y_true`` and ``y_pred`` into a metric for evaluators, groups and the bootstrap.

    Most NumPy functions are *fused*: traced and compiled into a pass or two over the data, on the CPU, in CUDA or on
    Dask. The others, such as those that sort or call SciPy, are *plain*: the function itself is called on host arrays.
    In a binary or multilabel evaluator, ``y_true`` is 0 or 1 and ``y_pred`` is the score, or its sigmoid under
    ``from_logits``.

    Parameters
    ----------
    function : callable, optional
        Takes two arrays and any options, and returns one number. The target comes first, unless the names say that the
        prediction does, as ``(preds, target)`` do. A ``sample_weight`` parameter is given the weights, or None.
        Without one, a fused function counts a row of weight w as w rows, and a plain one takes no weights.
        Leave the function out to get a decorator with the other arguments.
    columns : list of str, default ()
        The parameters that are further arrays, with a value for each row. An evaluator is given them as `columns`.
    higher_is_better : bool, optional
        Which way is better, for comparisons of models and for training loops.
    fused : bool, default False
        Whether to raise a `TypeError` in place of taking the plain route.

    Returns
    -------
    callable
        ``(y_true, y_pred, *, sample_weight=None, **options)``, with any columns, which returns a float. Its ``route``
        is "fused" or "plain", and its ``explain(**options)`` says how many passes it takes, or why it is plain.

    See Also
    --------
    count_metric : The same for a function of a confusion matrix.

    Examples
    --------
    >>> import numpy as np
    >>> @fm.metric
    ... def wape(y_true, y_pred):
    ...     return np.abs(y_true - y_pred).sum() / np.abs(y_true).sum()
    >>> wape([3, 0, 2, 7], [2.5, 0, 2, 8]), wape.route
    (0.125, 'fused')
    """
    for name, value, rule in (("higher_is_better", higher_is_better, BOOLEAN | NONE), ("fused", fused, BOOLEAN)):
        if not rule.holds(value):
            raise OptionError(f"{name} must be {rule.wording}, not {value!r}.")
    decorate = partial(_metric, columns=columns, higher_is_better=higher_is_better, fused=fused)
    return decorate if function is None else decorate(function)
