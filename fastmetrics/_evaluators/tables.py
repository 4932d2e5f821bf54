"""Makes the table of each group's metrics."""

from collections.abc import Callable, Mapping
from contextvars import copy_context
from itertools import chain
from math import nan, prod
from typing import Any

import numpy as np

from .._aggregations.counts.counting import require_table_fits
from .._backends.cpu.backend import CPU
from .._backends.cpu.threads import run_tasks
from .._backends.view import Array
from .._config import config_context, get_config
from .._engines.source import Summaries
from .._errors import OptionError, UndefinedMetricWarning, undefined_as_nan, warn
from .._metrics.spec import Metric
from .flattening import flat_columns
from .values import Finishing


def with_numbers(metrics: Mapping[str, Metric], expand: bool | None = None) -> dict[str, Metric]:
    """The metrics whose value is one number or, to `expand`, all. That is None where the caller has no such option."""
    for name, metric in metrics.items():
        if expand and metric.axes is None:
            raise OptionError(
                f"expand=True cannot make columns of {name!r}, whose value is text, a curve or of no fixed length. Use "
                "an evaluator without it."
            )
    chosen = {name: metric for name, metric in metrics.items() if metric.axes == () or expand}
    if not chosen:
        cure = "" if expand is None else " Pass expand=True for values that are several numbers."
        raise ValueError(f"None of this evaluator's metrics is a single number.{cure}")
    return chosen


def columns_of(metrics: Mapping[str, Metric], source: Summaries) -> dict[str, Array]:
    """Each number of each metric in each group. Inside `undefined_as_nan`, one that is undefined is NaN."""
    columns: dict[str, Array] = {}
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, metric in metrics.items():
            columns |= flat_columns(name, metric.by_group(source), metric.axes)
    has_weight = source.sizes.weights.any(axis=1)
    return (
        columns if has_weight.all() else {name: np.where(has_weight, column, nan) for name, column in columns.items()}
    )


def _require_table_fits(metrics: Mapping[str, Metric], groups: int) -> None:
    """Refuse a table that would be too large to hold, before any of it is made."""
    columns = sum(
        prod(1 if names is None else len(names) for names in metric.axes or ()) for metric in metrics.values()
    )
    require_table_fits(groups, columns, "groups by values")


def _each_slab(work: Callable[[range], Any], slabs: list[range], source: Summaries) -> list[Any]:
    """A function of each slab. The first does what all of them share, and threads then take the rest if they can."""
    is_on_this_host = source.backend is CPU and source.setting.access != "spread"
    if not is_on_this_host or any(each.works_slab_by_slab for each in source.setting.aggregations):
        return list(map(work, slabs))
    context, config = copy_context(), get_config()

    def as_in_this_thread(slab: range) -> Any:
        with config_context(**config):
            return context.copy().run(work, slab)

    return [work(slabs[0]), *run_tasks(as_in_this_thread, slabs[1:])]


def columns_by_slab(metrics: Mapping[str, Metric], source: Summaries) -> dict[str, Array]:
    """`columns_of`, for any number of groups."""
    slabs = source.slabs()
    if len(slabs) == 1:
        return {name: column.copy() for name, column in columns_of(metrics, source).items()}
    found = _each_slab(lambda slab: columns_of(metrics, source.part(slab)), slabs, source)

    def joined(name: str) -> Array:
        parts = zip(found, slabs, strict=True)
        return np.concatenate([own[name] if name in own else np.full(len(slab), nan) for own, slab in parts])

    names = list(dict.fromkeys(chain(*found)))
    return dict(zip(names, run_tasks(joined, names), strict=True))


def table_by_group(finishing: Finishing, source: Summaries) -> dict[str, Any]:
    """See `Evaluator.evaluate_by`."""
    assert source.keys is not None
    metrics, is_spoiled = finishing.metrics, finishing.spoiled(source)
    _require_table_fits(metrics, len(source.groups))
    if not (finishing.outlives_undefined or is_spoiled.any()):
        source.shared_pass.require_weight(source)
    keys = source.keys.columns()
    if "n" in keys:
        raise OptionError("The table has a column named 'n' already. Give that key another name.")
    with undefined_as_nan() as advice:
        values = columns_by_slab(metrics, source)
    for name in values.keys() & {*keys, "n"}:
        raise OptionError(f"The table has a column named {name!r} already. Give that metric another name.")
    if advice:
        warn(f"In some groups: {advice[0]}", UndefinedMetricWarning)
    for column in values.values() if is_spoiled.any() else ():
        column[is_spoiled] = nan
    return keys | {"n": source.sizes.rows.max(axis=1).astype(np.int64)} | values
