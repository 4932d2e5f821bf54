"""The areas under the curves of binary problems, for each group."""

from collections.abc import Callable
from math import nan
from typing import NamedTuple

import numpy as np

from ..._backends.protocol import Areas
from ..._backends.view import Array, View
from ..scaling import LARGEST_SAFE, SMALLEST_SAFE, unit_scale

NO_AREAS = Areas(0.0, 0.0, 0, 0.0)


class AreaTable(NamedTuple):
    """Host arrays of shape (groups, problems). For pairs of classes, the problems are a flattened square."""

    positives: Array
    negatives: Array
    roc: Array  #: the area under the ROC curve, or NaN without both classes; with a negative weight, it is NaN too
    precision_sum: Array


def area_table(columns: list[Array]) -> AreaTable:
    """The table of some problems, each given as by `area_totals`."""
    stacked = np.array(columns).reshape(len(columns), 4, -1).transpose(1, 2, 0)
    return AreaTable(stacked[0], stacked[1], stacked[2], stacked[3])


def area_totals(areas: Areas, scale: Array = 1.0) -> tuple[Array, ...]:
    """The fields of `AreaTable` for one problem, as numbers for one group or as arrays for several.

    `scale` is the factor by which the negatives' weights were multiplied in the discordance.
    """
    positives, negatives, discordance, precision_sum, has_negative_weight = areas
    if isinstance(discordance, int):  # a ratio of exact integers is correctly rounded
        pairs = 2 * int(positives) * int(negatives)
        return positives, negatives, (pairs - discordance) / pairs if pairs else nan, precision_sum
    if (
        type(discordance) is type(positives) is type(negatives) is float
    ):  # the same as below, which on single numbers would be slow
        pairs = 2.0 * positives * (negatives * scale)
        is_defined = pairs > 0 and not has_negative_weight
        return positives, negatives, max(pairs - discordance, 0.0) / pairs if is_defined else nan, precision_sum
    with np.errstate(all="ignore"):
        pairs = 2.0 * positives * np.multiply(negatives, scale)
        roc = np.where((pairs > 0) & (not has_negative_weight), np.maximum(pairs - discordance, 0.0) / pairs, nan)
    return positives, negatives, roc[()], precision_sum


def area_totals_at_any_scale(
    rank: Callable[[View | None], Areas], areas: Areas, weight: View | None, groups: View | None = None
) -> tuple[Array, ...]:
    """`area_totals` of the `areas` that `rank` gave for some weights.

    The discordance multiplies two weights. Where that leaves float64's range, the rows are ranked again with scaled
    ones.
    """
    if weight is None or (groups is None and SMALLEST_SAFE <= float(areas[0]) * float(areas[1]) <= LARGEST_SAFE):
        return area_totals(areas)
    with np.errstate(all="ignore"):
        pairs = np.multiply(areas.positives, areas.negatives)
    is_unsafe = (np.minimum(areas.positives, areas.negatives) > 0) & ((pairs < SMALLEST_SAFE) | (pairs > LARGEST_SAFE))
    if not is_unsafe.any():
        return area_totals(areas)
    scale = np.where(is_unsafe, unit_scale(np.sqrt(abs(areas.positives)) * np.sqrt(abs(areas.negatives))), 1.0)
    factors = float(scale) if groups is None else weight.backend.from_host(scale)[groups.integers()]
    scaled = rank(View(weight.float64() * factors, weight.name, weight.backend))
    return areas.positives, areas.negatives, area_totals(scaled)[2], areas.precision_sum
