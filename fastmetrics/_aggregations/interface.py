"""The seams of the library: aggregations, and the tasks and engines that they work with.

A metric needs some aggregations. Each gives a summary whose first axis is the groups, in one of two ways:

    one call in memory    Rows --------------------------- Aggregation.of ----------------------------> summary

    anything else         Rows --> Accumulator.add --> state --+
                          Rows --> Accumulator.add --> state --+--> merge --> Source --> Aggregation.over --> summary
                                                               |                |
                                            saved, loaded <----+                +--> Engine, for a second pass
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from .._backends.protocol import Backend, Reductions
from .._backends.view import Array, moved_array, on_host
from .._errors import NoRows, Unfit, input_changed
from .._inputs.keys import Keys
from .rows import Rows
from .vocabulary import Form, TaskInfo

Result = TypeVar("Result")
State = TypeVar("State")

#: How the rows can be reached once they have been summarized: in one memory, never again, or through an engine.
Access = Literal["whole", "stream", "spread"]
#: A result that stays wherever an engine has computed it.
Held = Any

NEEDS_EVERY_ROW = "with these options it needs every row at once, which only its function has"


class Setting(NamedTuple):
    """What decides which accumulators an aggregation takes."""

    task: "Task"
    aggregations: tuple["Aggregation", ...]  #: all that are wanted together
    access: Access
    form: Form


class Aggregation:
    """Something to know about the rows. It never changes, and equal ones are worked out once."""

    #: Whether the task's `SharedPass` takes it along with the others.
    is_term: ClassVar[bool] = False
    #: Whether it depends on the order of the predictions, which must then not be rounded.
    orders_values: ClassVar[bool] = False
    #: Whether `over` goes back to the rows for each slab of groups. The others work once for all the groups, and then
    #: only cut that summary, so several threads may take their slabs at once.
    works_slab_by_slab: ClassVar[bool] = False

    @property
    def parts(self) -> Sequence["Aggregation"]:
        """The aggregations that it is made from."""
        return ()

    @property
    def depth(self) -> int | None:
        """The last rank of a query that it looks at, or None if it may look at any row."""
        return None

    def of(self, rows: Any) -> Any:
        """The summary of some `Rows`, which are all that there are."""
        raise NotImplementedError

    def for_task(self, task: "Task") -> "Aggregation":
        """What stands for it in an evaluator of a task. It raises `Unfit` if nothing can."""
        return self

    def accumulators(self, setting: Setting) -> Sequence["Accumulator[Any]"]:
        """What must be collected from each batch, besides what its parts collect."""
        return ()

    def over(self, source: "Source") -> Any:
        """The summary of a source's `groups`. The caller may change it."""
        raise NotImplementedError

    def over_replicates(self, source: "Replicates") -> Any:
        """`over`, for the jackknife's replicates. Only an aggregation that reads rows can gain by a way of its own."""
        return self.over(source)


class Term(Aggregation):
    """An aggregation that shares the first pass over a batch. Its summaries of several batches have a `merge`."""

    is_term = True

    def over(self, source: "Source") -> Any:
        """See `Aggregation`."""
        return source.shared_pass.summary(self, source)


@dataclass(frozen=True)
class Derived(Aggregation):
    """A function of the summaries of other aggregations."""

    inputs: tuple[Aggregation, ...]
    derive: Callable[..., Any]

    @property
    def parts(self) -> Sequence[Aggregation]:
        """See `Aggregation`."""
        return self.inputs

    def over(self, source: "Source") -> Any:
        """See `Aggregation`."""
        return self.derive(*source.summarize(self.inputs))


class Sizes(NamedTuple):
    """How much counts in each group and column."""

    rows: Array
    weights: Array


class SharedPass(Aggregation):
    """The pass that checks each batch and takes all the terms. Each task has its own."""

    def summary(self, term: Any, source: "Source") -> Any:
        """One term's summary."""
        raise NotImplementedError

    def sizes(self, source: "Source") -> Sizes:
        """The rows that count."""
        raise NotImplementedError

    def cells_per_group(self, source: "Source") -> int:
        """About how many numbers a group takes while it is finalized."""
        return 1

    def states_from_rows(self, source: "Source") -> dict["Accumulator[Any]", Any]:
        """Any states that it can make from a source's rows, so that their groups merge with no second look at those."""
        return {}

    def require_weight(self, source: "Source") -> None:
        """Refuse rows of which none counts."""
        if not np.count_nonzero(self.sizes(source).weights):
            raise NoRows("No row counts: every one is ignored, or has a sample_weight of zero.")


class Move(NamedTuple):
    """A move of states from one back end to another."""

    source: Backend
    backend: Backend
    has_groups: bool

    def totals(self, array: Array) -> Array:
        """Where some totals go. Those of groups are merged on the host, so they stay there."""
        if array is None:
            return None
        return on_host(array, self.source) if self.has_groups else moved_array(array, self.source, self.backend)


class NotSaved(LookupError):
    """A saved state lacks something. The argument is its name."""


class Accumulator(Generic[State]):
    """Collects a state from batches. A state is never changed, so a batch that fails half way loses nothing."""

    def summarize(self, rows: Any) -> State:
        """The state of one batch, for each of its groups. This does not wait for a device if it can help it."""
        raise NotImplementedError

    def add(self, states: tuple[State, ...], rows: Any) -> tuple[State, ...]:
        """Some states that are waiting to be merged, with a batch. By group, each batch must add one state."""
        return *states, self.summarize(rows)

    def cells(self, state: State) -> int:
        """How many numbers a merge of the state would have to work on."""
        return 0

    def merge(self, states: Sequence[State], numbers: Sequence[Array] | None, backend: Backend) -> State:
        """Some states as one. If they have groups, `numbers` has the new number of each state's groups.

        Groups that get the same number are merged, so this also regroups a single state.
        """
        raise NotImplementedError

    def checked(self, state: State, backend: Backend) -> State:
        """A merged state once the host may wait for its device, to look for bad rows or to compact it."""
        return state

    def moved(self, state: State, move: Move) -> State:
        """The state on another back end."""
        return state

    def saved(self, state: State) -> dict[str, Any]:
        """A checked state on the host as Python builtins, under names that never change."""
        raise NotImplementedError

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> State:
        """The state, from all that was saved of so many groups. Looking up a name that is absent raises `NotSaved`."""
        raise NotImplementedError


class Task:
    """A kind of prediction, as engines and aggregations see it."""

    @property
    def info(self) -> TaskInfo:
        """What the metrics are told."""
        raise NotImplementedError

    def resolve(self, need: Aggregation) -> Aggregation:
        """The aggregation that answers a need."""
        return need.for_task(self)

    def shared_pass(self, terms: Sequence[Any]) -> SharedPass:
        """The pass that takes some terms."""
        raise NotImplementedError

    def admit(self, rows: Any, summarize: Callable[[Any], Result]) -> tuple[Any, Result]:
        """Rows as they count, and what a function makes of them. A bad value that it comes upon is named."""
        return rows, summarize(rows)

    def screened(self, rows: Any) -> Any:
        """Rows without the predictions that `nan_policy` drops."""
        return rows

    def counts(self, paired: bool) -> Aggregation:
        """The aggregation of the predicted labels, whose summary is a `Tally`. If `paired`, it has their matrix."""
        raise NotImplementedError

    def sums_of_rows(self, need: Any, of_labels: bool = False) -> Aggregation:
        """What answers a formula of whole rows, of their scores or else of their predicted labels."""
        raise Unfit(NEEDS_EVERY_ROW)

    def loaded_rows(self, saved: Mapping[str, Any]) -> Rows:
        """Rows from what their `saved` gave."""
        raise NotImplementedError


class Engine(Protocol):
    """Runs functions over batches, wherever those are. It knows no aggregation.

    A batch is made anew each time that it is needed, and one that is None is empty.
    """

    @property
    def whole(self) -> Any:
        """The only batch, if there is just one and it is in memory. An engine that has it need offer nothing else."""

    @property
    def room(self) -> float:
        """The bytes that one exchange may take."""

    @property
    def arrays(self) -> Reductions:
        """The back end of what `array` gives."""

    def mapped(self, change: Callable[[Any], Any]) -> "Engine":
        """The engine of what a function makes of each batch."""

    def reduce(self, work: Callable[[Any], Result], merge: Callable[[list[Result]], Result]) -> Result | None:
        """A function's results for all the batches, merged in order and a few at a time. None if there are no rows."""

    def exchange(self, deal: Callable[[Any], list[Any]], joins: Sequence[Callable[[list[Any]], Any]]) -> list[Held]:
        """Deal each batch into a piece for each join, and call each join with those of its pieces that are not None."""

    def hold(self, steps: Sequence[tuple[Callable[[Any], Any], Held]]) -> list[Held]:
        """What some functions make of held results."""

    def fetch(self, results: Sequence[Held]) -> list[Any]:
        """Held results in this process."""

    def over(self, results: Sequence[Held]) -> "Engine":
        """The engine whose batches are some held results."""

    def array(self, result: Held, index: int, size: int, dtype: Any) -> Array:
        """One vector of a held tuple, left where it is."""


class Summarizer(Protocol):
    """What a metric is computed from: some `Rows` in memory, or a `Source`."""

    @property
    def task(self) -> TaskInfo:
        """What the rows are."""

    def summarize(self, wanted: Sequence[Aggregation]) -> list[Any]:
        """The summary of each aggregation."""


class Source(Summarizer, Protocol):
    """The merged states of all the batches, for some of the groups or for all."""

    keys: Keys | None
    groups: range
    backend: Backend
    setting: Setting
    shared_pass: SharedPass

    @property
    def all_groups(self) -> "Source":
        """The same source for every group."""

    @property
    def engine(self) -> Engine | None:
        """The rows again, with their groups numbered as here. None for a stream that has not kept them."""

    def state(self, accumulator: Accumulator[State]) -> State | None:
        """An accumulator's state, for every group. None if it has not been collected."""

    def cached(self, key: Hashable, compute: Callable[["Source"], Result]) -> Result:
        """What a function makes of this source, worked out once for each key."""


class Replicates(Source, Protocol):
    """A source whose groups are the jackknife's replicates. Each is a segment without one cell: one bucket's rows.

    Its states are merged from those of the cells. If an aggregation asks its engine for the rows, the metric is worked
    out once for each bucket instead.
    """

    places: Array  #: for each cell, its segment times `BUCKETS` plus its bucket; they rise
    left_out: Array  #: for each replicate, the cell that it lacks

    @property
    def cells(self) -> Source:
        """The source whose groups are the cells."""


def merged(summaries: list[Any]) -> Any:
    """The summary of several batches, from that of each. An aggregation that only checks the rows has None."""
    if type(summaries[0]) in (tuple, list):
        return [merged(list(each)) for each in zip(*summaries, strict=True)]
    return None if summaries[0] is None else summaries[0].merge(summaries[1:])


def of_groups(summary: Any, groups: range) -> Any:
    """A copy of some groups' part of a summary, which is an array, or `Sums`, or a tuple or a list of summaries."""
    if isinstance(summary, tuple | list):
        parts = [of_groups(part, groups) for part in summary]
        return type(summary)(*parts) if hasattr(summary, "_fields") else parts
    return summary[groups.start : groups.stop].copy()


def reduced(engine: Engine, work: Callable[[Any], Result], merge: Callable[[list[Result]], Result]) -> Result:
    """`Engine.reduce` in a later pass, when it is known that there are rows."""
    result = engine.reduce(work, merge)
    if result is None:
        raise input_changed()
    return result
