"""Refuses pandas arguments whose labels show that their positions do not correspond.

Rows are paired by position. Indexes with different labels say nothing against that, as when a test set keeps its index
and the predictions have a new one. The same labels in another order do: one of the two has been sorted or shuffled.
Dask's columns need more proof: see `_engines/dask/pairing.py`.
"""

import sys
from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .devices import is_tensor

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


def _columns_by_name(arguments: dict[str, object]) -> dict[str, Any]:
    """The arguments that were given, with each column of a dict or a list of keys as an argument of its own."""
    named: dict[str, object] = {}
    for name, data in arguments.items():
        if name in KEY_ARGUMENTS and isinstance(data, Mapping):
            named |= {f"{name}[{key!r}]": column for key, column in data.items()}
        elif name in KEY_ARGUMENTS and isinstance(data, list | tuple) and data and hasattr(data[0], "name"):
            named |= {f"{name}[{place}]": column for place, column in enumerate(data)}
        elif data is not None:
            named[name] = data
    return named


def _require_same_row_order(indexes: Mapping[str, Index]) -> None:
    if pair := reordered_pair(indexes):
        raise ValueError(
            f"{pair[0]} and {pair[1]} have the same index labels in different orders, but rows are paired by position. "
            f"To pair them by label, pass {pair[1]}.reindex({pair[0]}.index), which needs labels without duplicates. "
            f"If their positions do correspond, pass {pair[1]}.to_numpy()."
        )


def _require_same_column_order(columns: Mapping[str, Index]) -> None:
    if pair := reordered_pair(columns):
        raise ValueError(
            f"{pair[0]} and {pair[1]} have the same column labels in different orders, but columns are paired by "
            f"position. To pair them by label, pass {pair[1]}.reindex(columns={pair[0]}.columns). If their positions "
            f"do correspond, pass {pair[1]}.to_numpy()."
        )


def require_paired(**arguments: object) -> None:
    """Refuse the Series and DataFrames of pandas and Dask whose rows or columns may not correspond by position."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    for data in arguments.values():  # small batches of arrays and tensors notice anything more than this loop
        if data is not None and type(data) is not np.ndarray and not is_tensor(data):
            break
    else:
        return
    named = _columns_by_name(arguments)
    tables = {name: data for name, data in named.items() if isinstance(data, (pandas.Series, pandas.DataFrame))}
    frames = {name: data for name, data in named.items() if hasattr(type(data), "to_dask_array") and data.ndim}
    if len(tables) > 1:
        _require_same_row_order({name: table.index for name, table in tables.items()})
    matrices = {name: data for name, data in (tables | frames).items() if data.ndim == 2 and name not in KEY_ARGUMENTS}
    if len(matrices) > 1:
        _require_same_column_order({name: matrix.columns for name, matrix in matrices.items()})
