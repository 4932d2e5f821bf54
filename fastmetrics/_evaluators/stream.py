"""The batches that an evaluator has been given, and the device that they are on."""

from collections.abc import Callable
from functools import partial
from threading import RLock
from typing import Any, TypeVar

from .._aggregations.rows import Rows
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._engines.plan import Plan
from .._engines.state import State
from .._inputs.arrays import ArrayLike
from .._inputs.devices import device_of
from .._tasks.task import Arguments
from .devices import device_marker, run_batch, run_on_device
from .stages import Stage, stage_after

Result = TypeVar("Result")


class Stream:
    """A state, any small batches that are waiting to join it, and its device. Several threads may share one."""

    def __init__(self, plan: Plan, state: State | None = None) -> None:
        self._plan, self._lock = plan, RLock()
        self.state = state or State()
        self.device: Any = None  #: see `devices`
        self._stage: Stage | None = None

    def take(
        self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None, groups: ArrayLike | None
    ) -> bool:
        """Copy a batch to the stage, if it is like the last one and fits."""
        with self._lock:
            return self._stage is not None and self._stage.take(y_true, y_pred, sample_weight, groups)

    def add(self, arguments: Arguments, read: Callable[[Arguments, Backend, State], Rows | None]) -> None:
        """Add a batch, which a function reads on the state's back end. If that fails, nothing changes."""

        def add_placed(predictions: ArrayLike, backend: Backend) -> None:
            rows = read({**arguments, "y_pred": predictions}, backend, self.state)
            if rows is None:
                self._count_empty_batch()
            else:
                self._add_rows(arguments, rows)

        with self._lock:
            run_batch(self.device, arguments["y_pred"], add_placed)

    def _add_rows(self, arguments: Arguments, rows: Rows) -> None:
        plan, backend, stage = self._plan, rows.backend, None
        device = device_marker(arguments["y_pred"], backend) if self.device is None else self.device
        earlier = self._state_on(backend)
        rows.number = earlier.batches
        _, state = plan.task.admit(rows, partial(earlier.added, plan))
        has_fallen_back = backend is CPU and device_of(device) is not None
        if not has_fallen_back:
            stage = stage_after(arguments, rows, state, plan)
        self.state, self.device, self._stage = state, device, stage

    def _count_empty_batch(self) -> None:
        """It takes a number, which must follow those of the batches in the stage."""
        if self._stage is not None:
            self.state, self._stage = self._on_own_device(self._state_on), None
        self.state = self.state._replace(batches=self.state.batches + 1)

    def _state_on(self, backend: Backend) -> State:
        """The state on a given back end, with any batches that are waiting in the stage."""
        if self._stage is None:
            return self.state.moved(self._plan, backend)
        return self._stage.added_to(self.state, self._plan, backend)

    def _on_own_device(self, make: Callable[[Backend], State]) -> State:
        """A state that is made where this one is, or on the host if the device has no room."""
        state: State = run_on_device(self.device, self.state.backend, lambda backend: [make(backend)])[0]
        return state

    def checked(self) -> State:
        """The state, once any queued batches have been found good. It may take less room than it did."""
        with self._lock:
            if self.state.backend.is_async:
                self.state = self._on_own_device(lambda backend: self._state_on(backend).checked(self._plan))
            else:
                self.state = self._state_on(CPU)
            self._stage = None
            return self.state.checked(self._plan)

    def on_host(self) -> State:
        """A checked copy of the state on the host."""
        with self._lock:
            state = self.checked()
            return self._on_own_device(lambda _: state.moved(self._plan, CPU))

    def finished(self, state: State, finish: Callable[[State], Result]) -> Result:
        """A function of a checked state, run on this stream's device. Its arrays go to the first batch's library."""
        result: Result = run_on_device(
            self.device, self.state.backend, lambda backend: finish(state.moved(self._plan, backend))
        )
        return result

    def merge(self, other: State, device: Any) -> None:
        """Add a checked state, which came from a stream on some device."""
        with self._lock:
            plan, own = self._plan, self.checked()
            device = device if self.device is None else self.device
            self.state = run_on_device(device, None, lambda backend: [own.moved(plan, backend).merge(plan, [other])])[0]
            self.device = device
