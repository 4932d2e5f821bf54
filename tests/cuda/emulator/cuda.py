"""Stands in for `cupy.cuda`: devices and streams. Work is done at once, and only its order is recorded."""

import itertools
import types

from .machine import MACHINE

MULTIPROCESSORS = 1  # so that a few tens of thousands of rows take a grid round its loop again

_addresses = itertools.count(0x1000)


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class OutOfMemoryError(MemoryError):
    pass


def getDevice():
    if not MACHINE.has_driver:
        raise CUDARuntimeError(35)
    return MACHINE.current.device


runtime = types.SimpleNamespace(getDevice=getDevice, CUDARuntimeError=CUDARuntimeError)
memory = types.SimpleNamespace(OutOfMemoryError=OutOfMemoryError)


class Device:
    def __init__(self, device=None):
        self._id, self._previous = getDevice() if device is None else device, []

    @property
    def id(self):
        return self._id

    @property
    def attributes(self):
        return {"MultiProcessorCount": MULTIPROCESSORS}

    def __enter__(self):
        self._previous.append(MACHINE.current.device)
        MACHINE.current.device = self.id
        return self

    def __exit__(self, *args):
        MACHINE.current.device = self._previous.pop()

    def synchronize(self):
        MACHINE.record.waits += 1


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self._ptr = 0 if null else next(_addresses)

    @property
    def ptr(self):
        return self._ptr

    @classmethod
    def from_external(cls, obj):
        stream = cls()
        version, stream._ptr = obj.__cuda_stream__()
        assert version == 0
        return stream

    def __enter__(self):
        MACHINE.current.streams.setdefault(MACHINE.current.device, []).append(self)
        return self

    def __exit__(self, *args):
        assert MACHINE.current.streams[MACHINE.current.device].pop() is self

    def record(self, event=None):
        return types.SimpleNamespace(stream=self)

    def wait_event(self, event):
        MACHINE.record.orderings.append((self.ptr, event.stream.ptr))


Stream.null = Stream(null=True)


def get_current_stream():
    return (MACHINE.current.streams.get(MACHINE.current.device) or [Stream.null])[-1]
