"""The way into every public metric: check its options, run it where its predictions live, and register it."""

import inspect
import re
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._errors import OptionError, warn
from .._inputs.placement import run_where
from .options import MEANINGS, RULES, Allowed

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

#: Every public metric, by name.
REGISTRY: dict[str, Callable[..., Any]] = {}


def _documented(function: Callable[..., Any], rules: dict[str, Allowed]) -> str:
    """A metric's docstring with a full Parameters section, from its own entries and the shared ones."""
    summary, returns, rest = (inspect.getdoc(function) or "").partition("\n\nReturns\n")
    summary, _, described = summary.partition("\n\nParameters\n----------\n")
    own = {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", described) if entry}
    entries = []
    for name, parameter in inspect.signature(function).parameters.items():
        default = "" if parameter.default is parameter.empty else f", default {parameter.default!r}"
        kind = rules[name].wording if name in rules else "array"
        entries.append(own.get(name) or f"{name} : {kind}{default}\n{textwrap.indent(MEANINGS[name], '    ')}")
    return "\n".join([summary, "", "Parameters", "----------", *entries]) + returns + rest


def metric(
    *predictions: str, **own_rules: Allowed
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Publish a metric. `predictions` names the parameter, and any alias, that decides where the work runs."""

    def publish(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        parameters = inspect.signature(function).parameters
        names, rules = (
            list(parameters),
            {name: (RULES | own_rules)[name] for name in parameters if name in RULES | own_rules},
        )
        position = names.index(predictions[0])

        def check(name: str, value: Any) -> None:
            if name in rules and not rules[name].holds(value):
                raise OptionError(f"{name} must be {rules[name].wording} in {function.__name__}, not {value!r}.")

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            for name in kwargs:
                check(name, kwargs[name])
            for index in range(2, min(len(args), len(names))):
                check(names[index], args[index])
            if len(args) > position:
                if type(args[position]) is np.ndarray:
                    return function(*args, **kwargs)
                before, after = args[:position], args[position + 1 :]
                return run_where(args[position], predictions[0], lambda data: function(*before, data, *after, **kwargs))
            given = next((name for name in predictions if name in kwargs), None)
            if given is None:
                return function(*args, **kwargs)
            return run_where(kwargs[given], given, lambda data: function(*args, **(kwargs | {given: data})))

        call.__module__ = "fastmetrics"  # pickles then refer to the public name, which never moves
        call.__doc__ = function.__doc__ and _documented(function, rules)
        REGISTRY[function.__name__] = call
        return call

    return publish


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
