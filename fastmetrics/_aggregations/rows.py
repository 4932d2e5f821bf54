"""One batch of rows, as a task hands it to the aggregations."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

from .._backends.protocol import Backend, Groups
from .._backends.view import Array, View
from .._inputs.keys import Keys
from .vocabulary import Form, TaskInfo

#: A target and predictions that are vectors or matrices of one shape, and a weight for each row.
Column = tuple[View, View, View | None]


class Rows:
    """Rows in one memory. Each task's own kind adds what the aggregations that suit it call for."""

    task: TaskInfo
    groups: Groups | None = None
    keys: Keys | None = None  #: that the groups stand for
    settled: frozenset[str] = frozenset()  #: what these rows show of how later batches are to be read
    dropped: View | None = None  #: whether `nan_policy` has dropped each cell
    is_update: bool = True  #: whether they may be part of a stream, which must not wait for its device
    number: int = 0  #: of the batch, within a stream

    @property
    def backend(self) -> Backend:
        """Where the rows are."""
        raise NotImplementedError

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        raise NotImplementedError

    @property
    def form(self) -> Form:
        """What other batches must share with this one."""
        return Form(self.groups is not None)

    def summarize(self, wanted: Sequence[Any]) -> list[Any]:
        """The summary of each aggregation, when these are all the rows."""
        return [need.of(self) for need in wanted]

    def changed(self, **fields: Any) -> Self:
        """The same rows with other values for some attributes."""
        rows = object.__new__(type(self))
        vars(rows).update(vars(self), **fields)
        return rows

    def renumbered(self, numbers: Array | None, keys: Keys | None) -> Self:
        """The same rows among other keys, given the new number of each group. Without keys they have no groups."""
        if self.groups is None or keys is None:
            return self.changed(groups=None, keys=None)
        codes = self.groups.codes
        if numbers is not None:
            codes = codes.holding(self.backend.from_host(numbers)[codes.data])
        return self.changed(groups=Groups(codes, len(keys)), keys=keys)

    # What a stream needs in order to keep them.

    def joined(self, others: Sequence[Self]) -> Self:
        """A copy of these rows and some others as one batch, without their groups."""
        raise NotImplementedError

    def moved(self, backend: Backend) -> Self:
        """Rows without groups on a given back end."""
        raise NotImplementedError

    def saved(self) -> dict[str, Any]:
        """Host rows without groups as Python builtins."""
        raise NotImplementedError


class Resampler(NamedTuple):
    """A way to resample some rows. A resample is the same rows, weighted by how often each was drawn."""

    whole: Rows  #: all the rows, each taken once
    draw: Callable[[int], Array]  #: from a seed to how often each thing is taken
    resampled: Callable[[Array], Rows]
    size: int  #: how many values a resample reads
    is_async: bool
