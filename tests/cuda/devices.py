"""Puts test data on a device, real or emulated, and brings results back."""

import sys
import warnings
from contextlib import ExitStack, contextmanager
from importlib import import_module

import numpy as np

import fastmetrics

from .emulator import cupy as stand_in
from .emulator.machine import MACHINE

STALL_CYCLES = 500_000_000  # a few tenths of a second
STALL = """extern "C" __global__ void stall(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


@contextmanager
def imported_as(name, module):
    """Make a name import a module, or fail to import if that is None. Other modules are left alone."""
    previous = sys.modules.pop(name, None)
    sys.modules[name] = module
    try:
        yield
    finally:
        del sys.modules[name]
        if previous is not None:
            sys.modules[name] = previous


@contextmanager
def emulated(**settings):
    """Make the stand-in the module `cupy`, on a fresh machine."""
    MACHINE.reset(**settings)
    with imported_as("cupy", stand_in):
        yield MACHINE


class Foreign:
    """A stand-in array as some other library's, which speaks only DLPack."""

    STREAM = stand_in.cuda.Stream()

    def __init__(self, array, kind=2):
        self._array, self._kind = array, kind

    def __dlpack_device__(self):
        return self._kind, self._array.device.id

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (1, 0):
            return self._array.get().__dlpack__(max_version=max_version)
        with self._array.device, self.STREAM:
            return self._array.__dlpack__(stream=stream, max_version=max_version)


class InterfaceOnly:
    """A CuPy array as some other library's, which offers only the CUDA array interface, as cuDF's columns do."""

    def __init__(self, array, **entries):
        self._array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | entries

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a host NumPy array is not allowed.")


class SelfCopying(InterfaceOnly):
    """One that also copies itself to the host, as Numba's arrays do."""

    def __array__(self, dtype=None, copy=None):
        return self._array.get()


def _supported(array):
    if array.dtype.name == "bfloat16":
        return array
    return array.astype(np.float64 if array.dtype.itemsize > 8 else array.dtype.newbyteorder("="), copy=False)


def _laid_out(array, upload, may_reverse=True):
    """Upload an array so that its axes keep their order in memory, their directions and a gap between elements."""
    if array.ndim == 2 and abs(array.strides[0]) < abs(array.strides[1]):
        return _laid_out(array.T, upload, may_reverse).T
    steps = [-1 if stride < 0 and may_reverse else 1 for stride in array.strides]
    steps[-1] *= 1 if abs(array.strides[-1]) == array.itemsize else 2
    index = tuple(slice(None, None, step) for step in steps)
    memory = np.zeros([size * abs(step) for size, step in zip(array.shape, steps, strict=True)], array.dtype)
    memory[index] = array
    return upload(memory)[index]


class _Device:
    def pinned(self, array):
        """A copy of a vector in pinned host memory, as a data loader gives."""
        pinned = np.frombuffer(self.cupy.cuda.alloc_pinned_memory(array.nbytes), array.dtype, array.size)
        pinned[:] = array
        return pinned

    def get(self, result):
        if isinstance(result, np.ndarray):
            assert result.dtype.kind not in "fiub", "an array result must come back on the device"
        return self._to_host(result) if isinstance(result, self.array_type) else result


class CupyDevice(_Device):
    def __init__(self, cupy):
        self.cupy, self.array_type, self.concatenate = cupy, cupy.ndarray, cupy.concatenate
        self.is_real = cupy is not stand_in

    def side_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    @contextmanager
    def capturing(self):
        with self.side_stream() as stream:
            stream.begin_capture()
            try:
                yield
            finally:
                stream.end_capture()

    def stall(self):
        """Keep the current stream busy, so that work which is not ordered after it would get ahead."""
        if self.is_real:
            self.cupy.RawKernel(STALL, "stall")((1,), (1,), (np.int64(STALL_CYCLES),))

    def free_unused_memory(self):
        if self.is_real:
            self.cupy.get_default_memory_pool().free_all_blocks()

    def put(self, array):
        return _laid_out(_supported(array), self.cupy.asarray)

    def _to_host(self, array):
        return array.get()


class TorchDevice(_Device):
    def __init__(self, torch, cupy):
        self.torch, self.array_type, self.concatenate = torch, torch.Tensor, torch.cat
        self.cupy, self.is_real = cupy, cupy is not stand_in

    def side_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    @contextmanager
    def capturing(self):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The CUDA Graph is empty")
            with self.torch.cuda.graph(self.torch.cuda.CUDAGraph()):
                yield

    def stall(self):
        if self.is_real:
            self.torch.cuda._sleep(STALL_CYCLES)

    def free_unused_memory(self):
        self.torch.cuda.empty_cache()
        CupyDevice(self.cupy).free_unused_memory()

    def put(self, array):
        return _laid_out(_supported(array), self._upload, may_reverse=False)

    def _upload(self, array):
        if array.dtype.name == "bfloat16":
            return self._upload(array.view(np.int16)).view(self.torch.bfloat16)
        return self.torch.from_numpy(array).to("cuda")

    def _to_host(self, tensor):
        assert tensor.device.type == "cuda", "an array result must come back on the device"
        return tensor.numpy(force=True)


@contextmanager
def activated(name, **settings):
    """The device of a ``--backend``. Falling back to the CPU is an error, so that it cannot pass for the device."""
    with ExitStack() as stack:
        stack.enter_context(fastmetrics.config_context(fallback="raise"))
        if name.startswith("emulated"):
            stack.enter_context(emulated(reversed=name == "emulated-reversed", **settings))
        if name == "emulated-torch":
            from .emulator.tensors import mocked_cuda

            stack.enter_context(mocked_cuda())
        cupy = import_module("cupy")
        yield TorchDevice(import_module("torch"), cupy) if "torch" in name else CupyDevice(cupy)
