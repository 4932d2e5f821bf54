"""Small batches wait in a stage, and are summarized together once it is full or a result is asked for.

A batch is staged only if it is like one that has just been read in full, so nothing about it is decided twice.
"""

from typing import Any

from .._backends.cpu import staging
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend, Batch, Groups
from .._backends.view import View
from .._inputs.arrays import ArrayLike, moved, plain_view
from .._inputs.devices import is_tensor
from .._inputs.raw_arrays import Queue, RawArray, raw_array
from .plan import Plan
from .state import MAX_GROUP_CELLS, State
from .tasks.reading import ParsedBatch

DEVICE_BYTES = 16 << 20
MIN_BATCHES, MAX_BATCHES = 15, 256  # in a device's stage; fewer would not repay the work of emptying it
GROWTH = 8  # a stage has room for at most this many batches for each one so far, so a short stream holds little
NUMBER_BYTES = 4  # with which each position says which batch it came in


class HostStage:
    """On the host a batch is checked as it is copied, and one that may be bad is left to be read in full."""

    def __init__(self, room: staging.Stage) -> None:
        self._room = room

    def take(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> bool:
        """Copy a batch, if it belongs here and fits."""
        if sample_weight is not None:
            return False
        true, predicted = plain_view(y_true, "y_true"), plain_view(y_pred, "y_pred")
        return true is not None and predicted is not None and self._room.take(true, predicted)

    def added_to(self, state: State, plan: Plan, backend: Backend) -> State:
        """A state with these batches, on a given back end."""
        if self._room.size:
            labels, scores = self._room.rows()
            state = state.added(plan, plan.task.read(labels, scores, None, CPU))
        return state.moved(plan, backend)


class GpuStage:
    """On a GPU nothing is checked until later, so the positions keep their batch's number for the message."""

    def __init__(self, raws: list[RawArray], batch: Batch, batches: int, of_torch: bool) -> None:
        backend = batch.target.backend
        self._forms = [raw.form for raw in raws]
        self._room = backend.stage(batch[:3], raws[0].rows, batches)
        self._queue = Queue(backend.xp.cuda, of_torch)
        self._settings = batch[3:]

    def take(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None) -> bool:
        """Copy a batch, if it belongs here and fits."""
        raws = _raw_arrays(y_true, y_pred, sample_weight)
        if raws is None or [raw.form for raw in raws] != self._forms:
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
        return state.added_together(plan, Batch(*views, *self._settings), Groups(moved(numbers, backend), batches))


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
    limits = MAX_BATCHES, GROWTH * state.batches, DEVICE_BYTES // batch_bytes, MAX_GROUP_CELLS // state.parts[-1].cells
    raws = _raw_arrays(*arguments) if min(limits) >= MIN_BATCHES else None
    if raws is None or not all(map(_was_read_in_place, views, arguments, raws)):
        return None
    libraries = set(map(is_tensor, arguments[: len(raws)]))
    return GpuStage(raws, batch, min(limits), of_torch=libraries.pop()) if len(libraries) == 1 else None


def stage_after(arguments: tuple[Any, Any, Any], parsed: ParsedBatch, state: State, plan: Plan) -> Stage | None:
    """Room for more batches like the one that a state has just gained, if that is worth having."""
    if state.backend.is_async:
        return _gpu_stage(arguments, parsed.batch, state)
    room = plan.task.stage_after(parsed, state.negative, bool(plan.demands))
    return room and HostStage(room)
