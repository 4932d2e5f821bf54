"""Stands in for `cupy.cuda`: devices, streams and memory. Work is done at once, and only its order is recorded."""

import contextlib as _contextlib
import itertools as _itertools
import types as _types

from .machine import MACHINE as _MACHINE

_MULTIPROCESSORS = 1  # so that a few tens of thousands of rows take a grid round its loop again

_addresses = _itertools.count(0x1000)


class _CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class _OutOfMemoryError(MemoryError):
    pass


def _getDevice():
    if not _MACHINE.has_driver:
        raise _CUDARuntimeError(35)
    return _MACHINE.current.device


def _getDeviceProperties(device):
    return {"name": b"The emulator"}


def _pointerGetAttributes(ptr):
    _getDevice()
    return _types.SimpleNamespace(device=_MACHINE.devices[ptr])


runtime = _types.SimpleNamespace(
    getDevice=_getDevice,
    getDeviceProperties=_getDeviceProperties,
    pointerGetAttributes=_pointerGetAttributes,
    CUDARuntimeError=_CUDARuntimeError,
)
memory = _types.SimpleNamespace(OutOfMemoryError=_OutOfMemoryError)


class _Pinned(bytearray):
    """Host memory that the device reads by itself, whenever it gets to the copy."""


def alloc_pinned_memory(size):
    if not _MACHINE.can_pin:
        raise _CUDARuntimeError(2)
    return _Pinned(size)


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id=-1):
        if device_id < 0 and not ptr:
            raise RuntimeError("A null pointer needs an explicit device.")
        self.ptr, self.size, self.device_id, self._owner = ptr, size, device_id, owner


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


@_contextlib.contextmanager
def using_allocator(allocator=None):
    previous, _MACHINE.current.allocator = _MACHINE.current.allocator, allocator
    try:
        yield
    finally:
        _MACHINE.current.allocator = previous


class Device:
    def __init__(self, device=None):
        self._id, self._previous = _getDevice() if device is None else device, []

    @property
    def id(self):
        return self._id

    @property
    def attributes(self):
        return {"MultiProcessorCount": _MULTIPROCESSORS}

    def __enter__(self):
        self._previous.append(_MACHINE.current.device)
        _MACHINE.current.device = self.id
        return self

    def __exit__(self, *args):
        _MACHINE.current.device = self._previous.pop()

    def synchronize(self):
        _MACHINE.wait()


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else next(_addresses)

    @classmethod
    def from_external(cls, obj):
        stream = cls()
        version, stream.ptr = obj.__cuda_stream__()
        assert version == 0
        return stream

    def __enter__(self):
        _MACHINE.current.entered.setdefault(_MACHINE.current.device, [Stream.null]).append(self)
        return self.use()

    def __exit__(self, *args):
        """As in CuPy, this goes back to the enclosing `with`, and not to a stream chosen by `use`."""
        entered = _MACHINE.current.entered[_MACHINE.current.device]
        assert entered.pop() is self
        entered[-1].use()

    def use(self):
        _MACHINE.current.streams[_MACHINE.current.device] = self
        return self

    def synchronize(self):
        _MACHINE.wait()

    def begin_capture(self, mode=None):
        _MACHINE.capturing.add(self.ptr)

    def end_capture(self):
        _MACHINE.capturing.remove(self.ptr)

    def is_capturing(self):
        return self.ptr in _MACHINE.capturing

    def record(self, event=None):
        return _types.SimpleNamespace(stream=self)

    def wait_event(self, event):
        _MACHINE.record.orderings.append((self.ptr, event.stream.ptr))


Stream.null = Stream(null=True)


def get_current_stream():
    return _MACHINE.current.streams.get(_MACHINE.current.device, Stream.null)
