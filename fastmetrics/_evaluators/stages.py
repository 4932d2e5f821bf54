"""Small batches wait in a stage, and are summarized together once it is full or a result is asked for.

A batch is staged only if it is like one that has just been read in full, so nothing about it is decided twice.
"""

from typing import Any, cast

from .._aggregations.rows import Rows
from .._aggregations.sums.checking import CheckingPass
from .._backends.cpu import staging
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import View
from .._engines.plan import Plan
from .._engines.state import MAX_GROUP_CELLS, State
from .._inputs.arrays import ArrayLike, moved, plain_array
from .._inputs.checks import may_break
from .._inputs.devices import is_tensor
from .._inputs.raw_arrays import Queue, RawArray, raw_array
from .._tasks.batch_task import BatchTask
from .._tasks.batches import BatchRows
from .._tasks.reading import read_groups
from .._tasks.task import Arguments

ARGUMENTS = "y_true", "y_pred", "sample_weight", "groups"
DEVICE_BYTES = 16 << 20
MIN_BATCHES, MAX_BATCHES = 15, 256  # in a device's stage; fewer would not repay the work of emptying it
GROWTH = 8  # a stage has room for at most this many batches for each one so far, so a short stream holds little
NUMBER_BYTES = 4  # with which each position says which batch it came in


class HostStage:
    """On the host a batch is checked as it is copied, and one that may be bad is left to be read in full."""

    def __init__(self, room: staging.Stage) -> None:
        self._room = room

    def take(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> bool:
        """Copy a batch, if it belongs here and fits."""
        arrays = _plain_arrays(y_true, y_pred, sample_weight, groups)
        return arrays is not None and self._room.take(*arrays)

    def added_to(self, state: State, plan: Plan, backend: Backend) -> State:
        """A state with these batches, on a given back end."""
        if self._room.size:
            true, predicted, weights, keys = self._room.rows()
            target, scores = View(true, "y_true", CPU), View(predicted, "y_pred", CPU)
            weight = None if weights is None else View(weights, "sample_weight", CPU)
            rows = cast(BatchTask, plan.task).rows_of(target, scores, weight, CPU)
            if keys is not None:
                rows.groups, rows.keys = read_groups(keys, keys.shape, target, may_wait_often=False)
            state = state.added(plan, rows)
        return state.moved(plan, backend)


def _plain_arrays(
    y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
) -> tuple[Any, ...] | None:
    """The arguments as NumPy arrays, if each that is given is a plain one."""
    true, predicted = plain_array(y_true), plain_array(y_pred)
    if true is None or predicted is None:
        return None
    weights = keys = None
    if sample_weight is not None and (weights := plain_array(sample_weight)) is None:
        return None
    if groups is not None and (keys := plain_array(groups)) is None:
        return None
    return true, predicted, weights, keys


class GpuStage:
    """On a GPU nothing is checked until later, so the positions keep their batch's number for the message."""

    def __init__(self, raws: list[RawArray], batch: Batch, batches: int, of_torch: bool) -> None:
        backend = batch.target.backend
        self._forms = [raw.form for raw in raws]
        self._room = backend.stage(batch[:3], raws[0].rows, batches)
        self._queue = Queue(backend.xp.cuda, of_torch)
        self._settings = batch[3:6]

    def take(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> bool:
        """Copy a batch, if it belongs here and fits."""
        raws = _raw_arrays(y_true, y_pred, sample_weight)
        if raws is None or groups is not None or [raw.form for raw in raws] != self._forms:
            return False
        addresses = raws[0].address, raws[1].address, raws[-1].address  # the last is unused without weights
        return self._queue.run(self._room.copy, addresses, raws[0].rows)

    def added_to(self, state: State, plan: Plan, backend: Backend) -> State:
        """A state with these batches, on a given back end."""
        state = state.moved(plan, backend)
        if not self._room.batches:
            return state
        (target, predictions, weight), (numbers, batches) = self._room.contents()
        views = moved(target, backend), moved(predictions, backend), weight and moved(weight, backend)
        rows = BatchRows(plan.task, Batch(*views, *self._settings))
        rows.batches = Groups(moved(numbers, backend), batches)
        return state.added(plan, plan.task.screened(rows), batches)


Stage = HostStage | GpuStage


def _raw_arrays(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> list[RawArray] | None:
    """A batch's arrays, if they have the same rows. A single row is left out, because its axes can be read two ways."""
    given = (y_true, y_pred) if sample_weight is None else (y_true, y_pred, sample_weight)
    raws: list[RawArray] = []
    for data in given:
        raw = raw_array(data)
        if raw is None or raw.rows < 2 or (raws and raw.rows != raws[0].rows):
            return None
        raws.append(raw)
    return raws


def _was_read_in_place(view: View, data: ArrayLike, raw: RawArray) -> bool:
    """Whether a view has the cells of an argument, in their order, and whole rows of its own for each of theirs."""
    seen = view.data
    if seen.data.ptr != raw.address or seen.shape[0] % raw.rows:
        return False
    if data.ndim == 1:
        return bool(seen.shape == (raw.rows,))
    is_contiguous, size = (
        (data.is_contiguous(), data.numel()) if is_tensor(data) else (data.flags.c_contiguous, data.size)
    )
    return bool(is_contiguous and seen.flags.c_contiguous and seen.size == size)


def _gpu_stage(arguments: tuple[Any, Any, Any], batch: Batch, state: State) -> GpuStage | None:
    views = [view for view in batch[:3] if view]
    batch_bytes = sum([view.data.nbytes for view in views]) + NUMBER_BYTES * batch.target.shape[0]
    # Finding a bad batch takes totals for each, which must stay small too.
    limits = MAX_BATCHES, GROWTH * state.batches, DEVICE_BYTES // batch_bytes, MAX_GROUP_CELLS // state.cells[-1]
    raws = _raw_arrays(*arguments) if min(limits) >= MIN_BATCHES else None
    if raws is None or not all(map(_was_read_in_place, views, arguments, raws)):
        return None
    libraries = set(map(is_tensor, arguments[: len(raws)]))
    return GpuStage(raws, batch, min(limits), of_torch=libraries.pop()) if len(libraries) == 1 else None


def _host_stage(arguments: Arguments, rows: BatchRows, state: State, plan: Plan) -> HostStage | None:
    shared_pass, passed = cast(CheckingPass, plan.shared_pass), state.parts[0][-1]
    has_demands = any(may_break(rule, rows.batch[:2][side]) for side, rule in shared_pass.checks.demands)
    accepted = rows.reader.certainly_good(rows, passed.negative, has_demands)
    arrays = accepted and _plain_arrays(*map(arguments.get, ARGUMENTS))
    # A stage skips the reading of arguments, so they must have come in the shapes that they are summarized in.
    if not arrays or (arrays[0].shape, arrays[1].shape) != (rows.batch.target.shape, rows.batch.predictions.shape[:2]):
        return None
    room = staging.stage_for(staging.Arrays(*arrays), accepted)
    return None if room is None else HostStage(room)


def stage_after(arguments: Arguments, rows: Rows, state: State, plan: Plan) -> Stage | None:
    """Room for more batches like the one that a state has just gained, if that is worth having."""
    if not isinstance(rows, BatchRows) or rows.columns:
        return None
    if not state.backend.is_async:
        return _host_stage(arguments, rows, state, plan)
    if rows.groups is not None:
        return None
    return _gpu_stage((arguments["y_true"], arguments["y_pred"], arguments["sample_weight"]), rows.batch, state)
