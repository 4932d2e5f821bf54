"""Refuses pandas arguments whose labels show that their positions do not correspond.

Rows are paired by position. Indexes with different labels say nothing against that, as when a test set keeps its index
and the predictions have a new one. The same labels in another order do: one of the two has been sorted or shuffled.
"""

import sys
from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pandas

Index: TypeAlias = "pandas.Index"

#: The arguments that hold keys. They may be dicts of columns, and their columns stand for no outputs or classes.
KEY_ARGUMENTS = ("groups", "queries")
#: About how many labels are looked up in a range before whole indexes are compared.
PROBES = 32


def _leaves_range(index: Index, other: Index) -> bool:
    """Whether `other` is a range that lacks one of a few labels of `index`, which settles most cases without a pass."""
    ranges = sys.modules["pandas"].RangeIndex
    if isinstance(index, ranges) or not isinstance(other, ranges):
        return False
    return any(index[place] not in other for place in range(len(index) - 1, -1, -1 - len(index) // PROBES))


def is_reordering(first: Index, second: Index) -> bool:
    """Whether two indexes hold the same labels, each equally often, in different orders."""
    if first.is_(second) or len(first) != len(second) or first.nlevels != second.nlevels:
        return False
    if _leaves_range(first, second) or _leaves_range(second, first) or first.equals(second):
        return False
    if first.is_monotonic_increasing and second.is_monotonic_increasing:
        return False
    codes, _ = first.append(second).factorize(use_na_sentinel=False)
    own, other = np.split(codes, 2)
    return not np.array_equal(own, other) and np.array_equal(np.bincount(own), np.bincount(other))


def reordered_pair(indexes: Mapping[str, Index]) -> tuple[str, str] | None:
    """The names of two indexes of which one reorders the other, if there are any."""
    return next((pair for pair in combinations(indexes, 2) if is_reordering(indexes[pair[0]], indexes[pair[1]])), None)


def require_paired(**arguments: object) -> None:
    """Refuse Series and DataFrames whose rows, or whose columns, have the same labels in different orders."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    labelled = pandas.Series, pandas.DataFrame
    rows: dict[str, Index] = {}
    columns: dict[str, Index] = {}
    for name, data in arguments.items():
        if data is None or type(data) is np.ndarray:  # small batches notice the tests below
            continue
        if isinstance(data, labelled):
            rows[name] = data.index
            if data.ndim == 2 and name not in KEY_ARGUMENTS:
                columns[name] = data.columns
        elif name in KEY_ARGUMENTS and isinstance(data, Mapping):
            rows |= {f"{name}[{key!r}]": each.index for key, each in data.items() if isinstance(each, labelled)}
    if len(rows) < 2:
        return
    if pair := reordered_pair(rows):
        raise ValueError(
            f"{pair[0]} and {pair[1]} have the same index labels in different orders, but rows are paired by position. "
            f"To pair them by label, pass {pair[1]}.reindex({pair[0]}.index), which needs labels without duplicates. "
            f"If their positions do correspond, pass {pair[1]}.to_numpy()."
        )
    if len(columns) > 1 and (pair := reordered_pair(columns)):
        raise ValueError(
            f"{pair[0]} and {pair[1]} have the same column labels in different orders, but columns are paired by "
            f"position. To pair them by label, pass {pair[1]}.reindex(columns={pair[0]}.columns). If their positions "
            f"do correspond, pass {pair[1]}.to_numpy()."
        )
