"""Makes the table of each group's metrics."""

from collections.abc import Mapping
from math import nan, prod
from typing import Any

import numpy as np

from .._aggregations.counts.counting import require_table_fits
from .._backends.view import Array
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
        slabs = [(len(slab.groups), columns_of(metrics, slab)) for slab in source.slabs()]
    names = dict.fromkeys(name for _, columns in slabs for name in columns)
    for name in names.keys() & {*keys, "n"}:
        raise OptionError(f"The table has a column named {name!r} already. Give that metric another name.")
    if advice:
        warn(f"In some groups: {advice[0]}", UndefinedMetricWarning)
    values = {
        name: np.concatenate([own[name] if name in own else np.full(size, nan) for size, own in slabs])
        for name in names
    }
    for column in values.values() if is_spoiled.any() else ():
        column[is_spoiled] = nan
    return keys | {"n": source.sizes.rows.max(axis=1).astype(np.int64)} | values
