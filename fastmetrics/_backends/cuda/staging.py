"""Copies small batches end to end on the device, with one launch each and little else."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from ..protocol import Groups
from ..view import View
from .launching import Gpu, as_struct
from .programs import BLOCK, PACK, program

_NO_COPY = (0, 0, 0, 0, 0)


@cache
def _program() -> str:
    return program("stage.cu")


class _Room(NamedTuple):
    """Where one of a batch's arrays goes. The step and the size are in bytes."""

    view: View
    address: int
    step: int  #: between the cells of the source
    size: int  #: of a cell
    row_cells: int


def _room_for(gpu: Gpu, view: View, rows: int, batches: int) -> _Room:
    data, size = view.data, view.data.dtype.itemsize
    room = gpu.xp.empty((batches * data.shape[0], *data.shape[1:]), data.dtype)
    step = data.strides[0] if data.ndim == 1 else size
    return _Room(view.holding(room), room.data.ptr, step, size, data.size // rows)


class Stage:
    """See `protocol.DeviceStage`."""

    def __init__(self, gpu: Gpu, views: Sequence[View | None], rows: int, batches: int) -> None:
        self._rooms = [view and _room_for(gpu, view, rows, batches) for view in views]
        rooms = [room for room in self._rooms if room]
        self._row_positions = rooms[0].view.shape[0] // (rows * batches)
        self._numbers = gpu.xp.empty(rooms[0].view.shape[0], np.int32)
        self._numbers_address = self._numbers.data.ptr
        self._kernel = gpu.kernel(_program(), "stage_batch")
        self._grid = (gpu.blocks_for(rows * max(room.row_cells for room in rooms), BLOCK * PACK),)
        self._backend, self._most_rows, self._most_batches = gpu, rows * batches, batches
        self._rows = self.batches = 0

    def copy(self, addresses: Sequence[int], rows: int) -> bool:
        """See `protocol.DeviceStage`."""
        if self._rows + rows > self._most_rows or self.batches == self._most_batches:
            return False
        fields: list[int] = []  # of the kernel's `Staged`
        for source, room in zip(addresses, self._rooms, strict=True):
            if room is None:
                fields += _NO_COPY
                continue
            _, address, step, size, row_cells = room
            fields += source, step, address + self._rows * row_cells * size, rows * row_cells, size
        fields += self._numbers_address, self._rows * self._row_positions, rows * self._row_positions, self.batches
        self._kernel(self._grid, (BLOCK,), (as_struct(fields),))
        self._rows += rows
        self.batches += 1
        return True

    def contents(self) -> tuple[list[View | None], Groups]:
        """See `protocol.DeviceStage`."""

        def filled(room: _Room) -> View:
            return room.view.holding(room.view.data[: self._rows * room.row_cells // prod(room.view.shape[1:])])

        numbers = View(self._numbers[: self._rows * self._row_positions], "the batches", self._backend)
        return [room and filled(room) for room in self._rooms], Groups(numbers, self.batches)
