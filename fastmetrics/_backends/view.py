"""An input array as the back ends see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

Array = Any  # an array of the back end in use: NumPy's or CuPy's, or Dask's for a curve


@dataclass(frozen=True)
class Deferred:
    """A host array whose rows are made on demand, so that no whole converted copy ever exists."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Array]
    columns: tuple[Array, ...] = ()  #: of a matrix that is stored as separate columns

    def __getitem__(self, rows: slice) -> Array:
        """Make a range of rows."""
        start, stop, _ = rows.indices(self.shape[0])
        return self.read(start, stop)


@dataclass(slots=True, eq=False)
class View:
    """An array, where it lives, and the argument name that messages call it by. Never written to.

    `data` has any strides. On the host it may be `Deferred`, and may hold text or Python objects.
    With `bfloat16` it holds those numbers' bits as int16. With `categories` it holds positions in
    that host array of labels.
    """

    data: Array
    name: str
    backend: Any  #: a `protocol.Backend`, which is not named here because it is defined in terms of views
    bfloat16: bool = False
    categories: Array | None = None

    def __bool__(self) -> Literal[True]:
        """So that ``view and ...`` asks only whether an optional view is there."""
        return True

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the data."""
        shape: tuple[int, ...] = self.data.shape
        return shape

    @property
    def kind(self) -> str:
        """NumPy's letter for the kind of value in `data`."""
        return "f" if self.bfloat16 else str(self.data.dtype.kind)

    @property
    def is_numeric(self) -> bool:
        """Whether `data` holds the values themselves, and they are real numbers."""
        return self.categories is None and self.data.dtype.kind in "fiub"

    def spans(self, cells: int) -> Iterable[tuple[int, int]]:
        """Ranges of rows of about so many cells, in which to scan the data."""
        step = max(1, cells // prod(self.shape[1:]))
        return ((start, start + step) for start in range(0, self.shape[0], step))

    def holding(self, data: Array) -> View:
        """A view of other data that means the same, such as a part of this one."""
        return View(data, self.name, self.backend, self.bfloat16, self.categories)

    def whole(self) -> Array:
        """The data as a real array."""
        return self.data[:] if isinstance(self.data, Deferred) else self.data

    def column(self, index: int) -> View:
        """One column of a matrix. A vector is its own column 0."""
        data = self.data
        if len(data.shape) == 1:
            return self
        if isinstance(data, Deferred) and data.columns:
            return self.holding(data.columns[index])
        if isinstance(data, Deferred):
            return self.holding(Deferred(data.shape[:1], data.dtype, lambda start, stop: data[start:stop][:, index]))
        return self.holding(data[:, index])

    def to_numpy(self, start: int = 0, stop: int | None = None) -> Array:
        """A range of rows on the host, in a dtype that NumPy understands."""
        return self._decoded(self.backend.to_host(self.data[start:stop]))

    def values(self) -> Array:
        """The whole data on its back end, in a dtype that the array module understands."""
        return self._decoded(self.whole())

    def float64(self) -> Array:
        """The whole data as float64 on its back end."""
        values = self.values()
        if not (self.backend.is_async and values.dtype == np.float32):
            return values.astype(np.float64)
        # CuPy's own conversion turns subnormal numbers into zero, so those are made from their bits.
        where, bits = self.backend.xp.where, values.view(np.int32)
        subnormal = (bits & 0x007FFFFF).astype(np.float64) * where(bits < 0, -(2.0**-149), 2.0**-149)
        return where(bits & 0x7F800000 == 0, subnormal, values.astype(np.float64))

    def sort_keys(self) -> Array:
        """A copy that the array module sorts and compares as the values are, subnormal numbers included."""
        return self.values().copy() if self.kind != "f" and self.data.dtype.itemsize == 8 else self.float64()

    def integers(self, start: int = 0, stop: int | None = None) -> Array:
        """A range of rows that hold whole numbers, as int64 on the back end."""
        return self._decoded(self.data[start:stop]).astype(np.int64)

    def _decoded(self, rows: Array) -> Array:
        return (rows.astype(np.int32) << 16).view(np.float32) if self.bfloat16 else rows


def on_host(array: Array, backend: Any) -> Array:
    """An array as NumPy's, whether it is that already or a back end's."""
    return array if isinstance(array, np.ndarray) else backend.to_host(array)


def moved_array(array: Array, source: Any, backend: Any) -> Array:
    """An array of one back end on another. None stays None."""
    return array if array is None or source is backend else backend.from_host(source.to_host(array))
