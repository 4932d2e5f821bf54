"""The names that `Report.flatten` will give, before there is a report. Lightning lists a module's metrics only once."""

from dataclasses import fields, is_dataclass
from inspect import signature
from itertools import product

from .._evaluators.binding import Bound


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
