"""Dresses PyTorch's CPU tensors up as CUDA ones on the emulated machine.

Only `torch.cuda`, allocation and a tensor's device are mocked. PyTorch's own `__dlpack__` and
`from_dlpack` run, so their checks and their ordering of streams are the real ones.
"""

import itertools
import types
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from unittest import mock

import torch

from .machine import MACHINE

_addresses = itertools.count(0x7000_0000)


@dataclass(frozen=True)
class Stream:
    cuda_stream: int = field(default_factory=_addresses.__next__)

    def wait_event(self, event):
        MACHINE.record.orderings.append((self.cuda_stream, event.stream.cuda_stream))


class Event:
    def record(self, stream):
        self.stream = stream


@cache
def _tensor_class(index):
    class CudaTensor(torch.Tensor):
        device, is_cpu = torch.device("cuda", index), False

        def numpy(self, *, force=False):
            if not force:
                raise TypeError("A CUDA tensor does not convert to NumPy by itself.")
            array = self.as_subclass(torch.Tensor).numpy(force=True).copy()
            MACHINE.wait()
            MACHINE.record.bytes_to_host += array.nbytes
            return array

        def record_stream(self, stream):
            MACHINE.record.guarded.add((self.data_ptr(), stream.cuda_stream))

    return CudaTensor


def _to(tensor, device):
    device = torch.device(device)
    assert device.type == "cuda"
    return tensor.clone().as_subclass(_tensor_class(device.index or 0))


def _empty(original, *size, device=None, **options):
    if device is None or torch.device(device).type != "cuda":
        return original(*size, device=device, **options)
    MACHINE.torch_allocations_left -= 1
    if MACHINE.torch_allocations_left == -1:  # only this one fails, as a large request does among small ones
        raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
    return original(*size, **options).as_subclass(_tensor_class(torch.device(device).index or 0))


def _from_dlpack(original, array):
    return original(array).as_subclass(_tensor_class(array.__dlpack_device__()[1]))


@contextmanager
def _graph(current, graph):
    with mock.patch.object(current, "stream", stream := Stream()):
        MACHINE.capturing.add(stream.cuda_stream)
        try:
            yield
        finally:
            MACHINE.capturing.remove(stream.cuda_stream)


def _cuda_functions():
    """PyTorch's current device is kept apart from CuPy's, so that nothing relies on their sharing one."""
    current = types.SimpleNamespace(device=0, stream=Stream(0))
    return {
        "current_device": lambda: current.device,
        "current_stream": lambda device=None: current.stream,
        "default_stream": lambda: Stream(0),
        "device": partial(mock.patch.object, current, "device"),
        "stream": partial(mock.patch.object, current, "stream"),
        "is_current_stream_capturing": lambda: current.stream.cuda_stream in MACHINE.capturing,
        "graph": partial(_graph, current),
        "CUDAGraph": object,
        "Stream": Stream,
        "ExternalStream": Stream,
        "Event": Event,
    }


@contextmanager
def mocked_cuda():
    """Make ``tensor.to("cuda:0")`` give a tensor that the package takes for one on that device."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **_cuda_functions()))
        stack.enter_context(mock.patch.object(torch.Tensor, "to", _to))
        stack.enter_context(mock.patch.object(torch, "empty", partial(_empty, torch.empty)))
        stack.enter_context(mock.patch.object(torch, "from_dlpack", partial(_from_dlpack, torch.from_dlpack)))
        yield
