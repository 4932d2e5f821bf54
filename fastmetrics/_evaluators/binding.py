"""Turns an evaluator's `metrics` argument into named functions with plain options, and plans for them."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from .._errors import OptionError, undefined_as_nan
from .._metrics.entry import REGISTRY
from .sources import Planned, Summaries, Trial
from .tasks.task import Task

Metrics = Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]

_SCORE_PARAMETERS = {"y_score", "y_proba", "pred_decision"}
_SET_BY_EVALUATOR = {"pos_label": "the evaluator's pos_label", "sample_weight": "each batch's sample_weight"}


class Bound(NamedTuple):
    """A metric, the options that identify it, and further ones that follow from the task."""

    function: Callable[..., Any]
    options: dict[str, Any]
    implied: dict[str, Any]
    is_scalar: bool = True
    needs_rows: bool = False

    def __call__(self, source: Summaries, **overrides: Any) -> Any:
        """The metric's value on a source."""
        return self.function(source, source, **(self.implied | self.options | overrides))

    def takes(self, name: str) -> bool:
        """Whether the metric has an option."""
        return name in inspect.signature(self.function).parameters

    def option(self, name: str) -> Any:
        """An option's value, bound or not. None if the metric has no such option."""
        parameter = inspect.signature(self.function).parameters.get(name)
        return (self.implied | self.options).get(name, parameter and parameter.default)


def _builtin(value: Any) -> Any:
    """An option as Python's builtins, so that it can be stored and compared."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _builtin(item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_builtin(item) for item in (sorted(value) if isinstance(value, set) else value)]
    raise OptionError(f"An evaluator's metrics take only numbers, strings and lists as options, not {value!r}.")


def _unwrapped(metric: Any) -> tuple[Callable[..., Any], dict[str, Any]]:
    function, positional, options = (
        (metric.func, metric.args, metric.keywords) if isinstance(metric, partial) else (metric, (), {})
    )
    if positional or function not in REGISTRY.values():
        raise OptionError(
            f"Each metric must be a fastmetrics function, or a partial of one by keyword, not {metric!r}."
        )
    for name in options.keys() & _SET_BY_EVALUATOR.keys():
        raise OptionError(f"{function.__name__} must not bind {name}: it is given {_SET_BY_EVALUATOR[name]}.")
    return function, {name: _builtin(options[name]) for name in sorted(options)}


def _bound(metric: Any, task: Task) -> Bound:
    function, options = _unwrapped(metric)
    parameters, implied = inspect.signature(function).parameters, dict[str, Any]()
    if task.NAME != "binary":
        implied = {name: value for name, value in [("average", "macro"), ("multi_class", "ovr")] if name in parameters}
    if "labels" in parameters and _SCORE_PARAMETERS & parameters.keys():
        if options.pop("labels", None) not in (None, task.classes):
            raise OptionError(f"{function.__name__} must not bind labels: its columns are the evaluator's classes.")
    elif "labels" in parameters and task.NAME != "multilabel" and options.get("weights", "weights" not in parameters):
        implied["labels"] = task.classes  # plain kappa needs none, and would build a square table for them
    return Bound(function, options, implied)


def _named(metrics: Metrics) -> list[tuple[Any, Any]]:
    if isinstance(metrics, Mapping):
        return list(metrics.items())
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        raise OptionError(f"metrics must be a list of functions, or a dict of names to them, not {metrics!r}.")
    return [(_unwrapped(metric)[0].__name__, metric) for metric in metrics]


def tried(name: str, metric: Bound, task: Task, n_outputs: int | None = None) -> Bound:
    """Run a metric on made-up summaries, which adds its needs to the plan or shows that it does not fit."""
    weights = metric.options.get("multioutput")
    trial = Trial(task, n_outputs or (len(weights) if isinstance(weights, list) and weights else task.columns))
    try:
        with undefined_as_nan():
            is_scalar = isinstance(metric(trial), float | int)
    except Planned:
        is_scalar = metric.option("average") is not None  # the areas have that option, and the curves do not
    except (ValueError, TypeError, NotImplementedError) as error:
        raise OptionError(f"The metric {name!r} does not fit this {task.NAME} evaluator: {error}") from None
    return metric._replace(is_scalar=is_scalar, needs_rows=trial.needs_rows)


def scalar_metrics(metrics: dict[str, Bound]) -> dict[str, Bound]:
    """Those whose value is one number."""
    scalars = {name: metric for name, metric in metrics.items() if metric.is_scalar}
    if not scalars:
        raise ValueError("None of this evaluator's metrics is a single number.")
    return scalars


def bind(metrics: Metrics, task: Task) -> dict[str, Bound]:
    """Check the metrics, and fill in the task's plan."""
    bound: dict[str, Bound] = {}
    for name, metric in _named(metrics):
        if not isinstance(name, str):
            raise OptionError(f"The names of metrics must be strings, not {name!r}.")
        if name in bound:
            raise OptionError(f"Two metrics are named {name!r}. Pass a dict that gives each its own name.")
        bound[name] = tried(name, _bound(metric, task), task)
    if not bound:
        raise OptionError("metrics is empty. Give at least one, or None for the usual ones.")
    return bound


def metrics_of(described: list[Any]) -> Metrics:
    """The metrics of a saved configuration."""
    return {name: partial(REGISTRY[function], **options) for name, function, options in described}
