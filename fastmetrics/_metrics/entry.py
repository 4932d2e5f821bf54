"""The way into every public function: check its options, run it where its predictions live, and register it."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple, ParamSpec, Protocol, TypeVar

import numpy as np

from .._aggregations.vocabulary import TaskInfo
from .._errors import OptionError, warn
from .._inputs.arrays import is_dask
from .._inputs.compiled_graphs import outside_compiled_graphs
from .._inputs.pairing import KEY_ARGUMENTS, require_paired
from .._inputs.placement import run_where
from .options import RULES, Allowed
from .spec import Declaration, Metric

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

#: Every built-in metric, by name.
REGISTRY: dict[str, Callable[..., Any]] = {}
#: The arguments that have an entry for each row, beside a function's first two.
_ROW_ARGUMENTS = ("y_score_b", "event", "sample_weight", *KEY_ARGUMENTS)


class Decorator(Protocol):
    """A decorator that keeps a function's signature."""

    def __call__(self, function: Callable[Arguments, Result], /) -> Callable[Arguments, Result]:
        """The decorated function."""


class Published(NamedTuple):
    """A public function, the rules for its options, and its declaration."""

    function: Callable[..., Any]
    rules: Mapping[str, Allowed]
    declaration: Declaration

    def check(self, name: str, value: Any) -> None:
        """Refuse a bad value for an option."""
        rule = self.rules.get(name)
        if rule is not None and not rule.holds(value):
            raise OptionError(f"{name} must be {rule.wording} in {self.function.__name__}, not {value!r}.")

    def metric(self, task: TaskInfo, options: Mapping[str, Any]) -> Metric:
        """The metric for a task, given some options. The others have their defaults."""
        for name, value in options.items():
            self.check(name, value)
        signature = inspect.signature(self.function)
        bound = signature.bind_partial(None, None, **options)  # a third argument of data is the evaluator's to give
        bound.apply_defaults()
        chosen: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[2:]:
            chosen |= value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        chosen.pop("sample_weight", None)
        return self.declaration.declare(task, **chosen).announced()


def published(function: Any) -> Published | None:
    """What is known of a metric, if it is one. A wrapper that copied a metric's attributes is not that metric."""
    found = getattr(function, "_published", None)
    return found if isinstance(found, Published) and found.function is function else None


def publish(
    function: Callable[Arguments, Result],
    declaration: Declaration,
    rules: Mapping[str, Allowed],
    alias: str | None = None,
) -> Callable[Arguments, Result]:
    """Wrap a function whose second argument, also called `alias`, holds the predictions."""
    names = list(inspect.signature(function).parameters)
    of_rows = {*names[:2], alias, *_ROW_ARGUMENTS}

    def run(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 2 and not kwargs and type(args[1]) is np.ndarray:
            return function(*args, **kwargs)
        for name in kwargs:
            if name in known.rules:
                known.check(name, kwargs[name])
        if len(args) > 2:
            for name, value in zip(names[2:], args[2:], strict=False):
                known.check(name, value)
        if len(args) != 2 or type(args[1]) is not np.ndarray or not of_rows.isdisjoint(kwargs):
            arguments = dict(zip(names, args, strict=False)) | kwargs
            require_paired(**{name: data for name, data in arguments.items() if name in of_rows})
        if len(args) > 1:
            if type(args[1]) is np.ndarray:
                return function(*args, **kwargs)
            return run_on(args[1], names[1], lambda data: function(args[0], data, *args[2:], **kwargs))
        given = next((name for name in (names[1], alias) if name in kwargs), None)
        if given is None:
            return function(*args, **kwargs)
        return run_on(kwargs[given], given, lambda data: function(*args, **(kwargs | {given: data})))

    def run_on(predictions: Any, name: str, compute: Callable[[Any], Any]) -> Any:
        if declaration.not_on_dask and is_dask(predictions):
            raise not_on_dask(function.__name__, declaration.not_on_dask)
        return run_where(predictions, name, compute)

    call: Any = wraps(function)(outside_compiled_graphs(run))
    call._published = known = Published(call, {name: rules[name] for name in names if name in rules}, declaration)
    return call


def not_on_dask(name: str, reason: str) -> OptionError:
    """The error for a metric that needs its rows in one place."""
    return OptionError(f"{name} does not take Dask collections: {reason}. Compute them first, if they fit in memory.")


def builtin(declaration: Declaration, alias: str | None = None, **own_rules: Allowed) -> Decorator:
    """Publish one of the package's metrics. Its options follow `options.RULES`, unless it has rules of its own."""

    def register(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        call = publish(function, declaration, RULES | own_rules, alias)
        call.__module__ = "fastmetrics"  # pickles then refer to the public name, which never moves
        REGISTRY[function.__name__] = call
        return call

    return register


def once_positional(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Accept keyword-only options by position too, with the FutureWarning that scikit-learn gives."""
    keywords = [name for name, each in inspect.signature(function).parameters.items() if each.kind is each.KEYWORD_ONLY]

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if 2 < len(args) <= 2 + len(keywords):
            warn(f"Pass the options of {function.__name__} by keyword.", FutureWarning)
            return function(*args[:2], **dict(zip(keywords, args[2:], strict=False)), **kwargs)
        return function(*args, **kwargs)

    return call
