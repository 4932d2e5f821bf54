"""Turns an evaluator's `metrics` argument into named metrics that have declared their needs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from .._aggregations import needs
from .._aggregations.counts.counting import ClassCounts
from .._aggregations.interface import Aggregation, Derived
from .._aggregations.vocabulary import TaskInfo
from .._errors import OptionError, undefined_as_nan
from .._metrics.entry import REGISTRY, Published, published
from .._metrics.own.custom import as_it_is_now
from .._metrics.own.functions import admitting_nan, stored_metric, with_present_constants
from .._metrics.scores.per_label import for_each_label
from .._metrics.spec import ONE_LABEL, Metric
from .._tasks.task import EvaluatorTask
from .flattening import with_names

# A dict is an Iterable too, so with that here mypy would not know which type to expect of its values, and refuse them.
Metrics = Sequence[Callable[..., Any]] | Iterator[Callable[..., Any]] | Mapping[str, Callable[..., Any]]

_SET_BY_EVALUATOR = {"pos_label": "the evaluator's pos_label", "sample_weight": "each batch's sample_weight"}
_FORMULA, _COUNT_FORMULA = "metric", "count_metric"  # what saved states call a user's metric, in place of its name


class Bound(NamedTuple):
    """A function with the options that were bound to it, and the metric that they declare for a task."""

    known: Published
    options: dict[str, Any]
    metric: Metric

    def described(self) -> tuple[str, Any]:
        """What a saved state records: a built-in's public name and options, or the identity of a user's formula."""
        identity = self.metric.identity
        if identity is None:
            return self.known.function.__name__, _builtins(self.options)
        if "program" in identity or "plain" in identity:
            return _FORMULA, identity
        return _COUNT_FORMULA, identity | {"options": _builtins(self.options)}

    @property
    def needs_its_function(self) -> bool:
        """Whether it cannot be made again from its description, because it runs a user's code to finalize."""
        identity = self.metric.identity
        if identity is None:
            return any(map(callable, self.options.values()))
        return "program" not in identity or "plain" in identity


def _builtins(value: Any) -> Any:
    """An option as Python's builtins, so that it can be stored and compared."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {key: _builtins(value[key]) for key in sorted(value)}
    if isinstance(value, Iterable):
        return [_builtins(item) for item in (sorted(value) if isinstance(value, set) else value)]
    if callable(value) and published(partial(value).func):
        return {"metric": partial(value).func.__name__, "options": _builtins(partial(value).keywords)}
    raise OptionError(f"An evaluator's metrics take only numbers, strings and lists as options, not {value!r}.")


def _unwrapped(metric: Any) -> tuple[Published, dict[str, Any]]:
    bound = partial(metric) if callable(metric) else None
    known = None if bound is None else published(bound.func)
    if bound is None or known is None or bound.args:
        raise OptionError(
            "Each metric must be a fastmetrics function, one of your own under fm.metric or fm.count_metric, or a "
            f"partial of one by keyword, not {metric!r}."
        )
    for name in bound.keywords.keys() & _SET_BY_EVALUATOR.keys():
        raise OptionError(f"{known.function.__name__} must not bind {name}: it is given {_SET_BY_EVALUATOR[name]}.")
    return known, dict(bound.keywords)


def _who_takes(known: Published) -> str:
    names = [f"{kind.capitalize()}Evaluator" for kind in known.declaration.tasks]
    return f"A {' or a '.join(names)} takes it." if names else "No evaluator takes it, so call it directly."


def _with_occurring(counts: ClassCounts) -> ClassCounts:
    occurs = counts.outcomes[..., 1:].any(axis=(0, 2))
    return ClassCounts(list(compress(counts.classes, occurs)), counts.outcomes[:, occurs]) if occurs.any() else counts


_OCCURRING: dict[Aggregation, Aggregation] = {needs.ClassCounts(): Derived((needs.ClassCounts(),), _with_occurring)}


def _of_occurring_classes(known: Published, info: TaskInfo, options: dict[str, Any]) -> Metric:
    """A metric that binds labels=None, which means the classes that occur, as it does in a call."""
    metric = known.metric(info._replace(averages_present=True), options)
    has_unknown_axis = needs.ClassCounts() in metric.needs and info.classes in (metric.axes or ())
    return metric._replace(
        needs=tuple(_OCCURRING.get(need, need) for need in metric.needs),
        axes=None if has_unknown_axis else metric.axes,
    )


def _resolve(task: EvaluatorTask, need: Aggregation) -> None:
    """Raise if a task cannot answer a need or any of its parts."""
    for part in task.resolve(need).parts:
        _resolve(task, part)


def declared(name: str, known: Published, options: dict[str, Any], task: EvaluatorTask, info: TaskInfo) -> Metric:
    """What a function and its options declare for a task, or the reason why they do not fit it."""
    problem = f"The metric {name!r} does not fit this {task.KIND} evaluator"
    if task.KIND not in known.declaration.tasks:
        raise OptionError(f"{problem}: {known.declaration.otherwise}. {_who_takes(known)}")
    defaults = known.declaration.defaults_for_many if task.KIND != "binary" else {}
    options = {**defaults, **options}
    finds_classes = task.KIND in ONE_LABEL and options.get("labels", ()) is None
    try:
        with undefined_as_nan():
            metric = _of_occurring_classes(known, info, options) if finds_classes else known.metric(info, options)
        for need in metric.needs:
            _resolve(task, need)
    except (ValueError, TypeError, NotImplementedError) as error:
        is_users = known.function.__module__ != "fastmetrics"  # whose own traceback is wanted
        raise OptionError(f"{problem}: {error}") from (error if is_users else None)
    return metric._replace(axes=with_names(metric.axes, info.names)) if info.names else metric


def _bound(name: str, function: Any, task: EvaluatorTask) -> Bound:
    known, options = _unwrapped(function)
    if REGISTRY.get(known.function.__name__) is known.function:
        # Copies in builtins are safe from later changes to the caller's lists and arrays.
        options = {key: value if callable(value) else _builtins(value) for key, value in options.items()}
        known = for_each_label(known) if task.KIND == "multilabel" else known
    if known.declaration.labels_are_columns and options.pop("labels", None) not in (None, task.info.classes):
        raise OptionError(f"{known.function.__name__} must not bind labels: its columns are the evaluator's classes.")
    known = with_present_constants(known)
    metric = declared(name, known, options, task, task.info)
    fixed = as_it_is_now(partial(known.function, **options)).func
    if fixed is not known.function or any(map(callable, options.values())):
        known, options = _unwrapped(fixed)[0], {key: as_it_is_now(value) for key, value in options.items()}
        metric = declared(name, known, options, task, task.info)
    bound = Bound(known, options, metric)
    bound.described()  # refuses options that could not be saved
    return bound


def _named(metrics: Metrics) -> list[tuple[Any, Any]]:
    if isinstance(metrics, Mapping):
        return list(metrics.items())
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        raise OptionError(f"metrics must be a list of functions, or a dict of names to them, not {metrics!r}.")
    return [(_unwrapped(metric)[0].function.__name__, metric) for metric in metrics]


def bind(metrics: Metrics, task: EvaluatorTask) -> dict[str, Bound]:
    """Check the metrics, and have each declare its needs."""
    bound: dict[str, Bound] = {}
    for name, function in _named(metrics):
        if not isinstance(name, str):
            raise OptionError(f"The names of metrics must be strings, not {name!r}.")
        if name in bound:
            raise OptionError(f"Two metrics are named {name!r}. Pass a dict that gives each its own name.")
        bound[name] = _bound(name, function, task)
    if not bound:
        raise OptionError("metrics is empty. Give at least one, or None for the usual ones.")
    admitted = admitting_nan([each.metric for each in bound.values()], task.info)
    return {name: each._replace(metric=own) for (name, each), own in zip(bound.items(), admitted, strict=True)}


def metrics_of(described: list[Any], functions: Mapping[str, Callable[..., Any]]) -> Metrics:
    """The metrics of a saved configuration, given the functions of those that need theirs."""

    def function_of(kind: str, details: dict[str, Any]) -> Callable[..., Any]:
        return stored_metric(details) if kind == _FORMULA else partial(REGISTRY[kind], **details)

    return {name: functions.get(name) or function_of(kind, details) for name, kind, details in described}
