"""The names that `Report.flatten` will give, before there is a report. Lightning lists a module's metrics only once."""

from dataclasses import fields, is_dataclass
from inspect import signature
from itertools import product
from math import nan

from .._evaluators.binding import Bound
from .._evaluators.evaluator import Evaluator
from .._evaluators.report import Report


def flat_names(name: str, bound: Bound) -> list[str] | None:
    """The names of a metric's numbers, or None if only a batch can tell, as it does the outputs of a regression."""
    axes = bound.metric.axes
    result = signature(bound.known.function).return_annotation
    if axes is None:
        return []
    if is_dataclass(result):
        return [f"{name}/{field.name}" for field in fields(result)]
    named = [labels for labels in axes if labels is not None]
    if len(named) < len(axes):
        return None
    return ["/".join([name, *map(str, path)]) for path in product(*named) if None not in path]


def is_higher_better(flat_name: str, evaluator: Evaluator) -> bool | None:
    """The direction of the metric that a number belongs to."""
    owners = [name for name in evaluator._bound if f"{flat_name}/".startswith(f"{name}/")]
    return evaluator._bound[max(owners, key=len)].known.declaration.higher_is_better


def undefined_parts(report: Report, evaluator: Evaluator) -> list[str]:
    """The metrics of several numbers, or of none, for which a report has a single NaN because they are undefined."""
    return [
        name for name, value in report.items() if isinstance(value, float) and evaluator._bound[name].metric.axes != ()
    ]


def numbers_of(report: Report, evaluator: Evaluator) -> dict[str, float]:
    """`Report.flatten`, in which an undefined metric keeps its usual names, since a run may be monitoring one."""
    numbers = report.flatten()
    for name in undefined_parts(report, evaluator):
        numbers.pop(name, None)
        numbers |= dict.fromkeys(flat_names(name, evaluator._bound[name]) or (), nan)
    return numbers
