"""Finds which device an array is on, and views CUDA arrays in place, in the order of the caller's stream."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from .._backends.cuda import ALLOCATION_FAILED
from .._backends.cuda.downloading import download
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .._errors import OptionError
from . import torch_memory
from .torch_wrappers import is_wrapper, unwrapped

# DLPack's numbers for kinds of memory.
HOST_MEMORY = (1, 3, 11)  # plain, and pinned by CUDA or by ROCm
CUDA_MEMORY = (2, 13)  # plain and managed
UNKNOWN_STREAM = -1  # DLPack does not say which stream lent an array, so only the host can wait in its place
LEGACY_STREAM = 1  # the CUDA array interface's number for the default stream
OLDEST_CUPY = (14, 1)  # before it, a sort that runs out of memory gives a wrong order

_INSTALL = (
    'install this package with the extra for your CUDA version, as in pip install "PATH[cuda12]" or "PATH[cuda13]", '
    "where PATH is its checkout (or give pip its git URL)"
)
_MOVE = "move the data to the CPU first"


class CannotServe(Exception):
    """The CUDA back end cannot take some data. The message gives the cause and the cure."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(f"{cause}. To cure that, {cure}.")


class Device(NamedTuple):
    """Where an array lives, if that is not the host."""

    name: str
    cuda_index: int | None = None


class _Visit(NamedTuple):
    """A metric's stay on a device. `cupy_stream` was CuPy's current stream before it began."""

    backend: Backend
    cuda_index: int
    stream: Any  #: on which the work is queued
    cupy_stream: Any
    torch_stream: Any  #: as CuPy's, if the predictions are a tensor
    lenders: dict[int, Any]  #: by address, the other streams whose arrays were read


class _ForeignStream(NamedTuple):
    """A stream's address in the form that CuPy adopts, which older versions of PyTorch do not offer."""

    address: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


class _Interface:
    """An array's CUDA array interface without its stream, for which CuPy would make the host wait."""

    def __init__(self, owner: Any, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__cuda_array_interface__ = interface | {"stream": None}


_visit: ContextVar[_Visit | None] = ContextVar("visit", default=None)


def is_tensor(data: Any) -> bool:
    """Whether data is a PyTorch tensor."""
    return isinstance(data, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_plain_tensor(tensor: Any) -> bool:
    """Whether a tensor has memory of its own that holds its values as they are. An empty one or a wrapper has none."""
    if is_wrapper(tensor):
        return False
    return tensor.layout is sys.modules["torch"].strided and not tensor.is_neg() and tensor.data_ptr() != 0


def is_cupy_array(data: Any) -> bool:
    """Whether data is a CuPy array."""
    return isinstance(data, getattr(sys.modules.get("cupy"), "ndarray", ()))


@cache
def _cuda_device(index: int) -> Device:
    return Device(f"the device cuda:{index}", index)


@cache
def _device_of_torch(device: Any, is_rocm: bool) -> Device | None:
    if device.type == "cpu":
        return None
    if device.type == "cuda" and is_rocm:
        return Device("a ROCm device")
    return Device(f"the device {device}", device.index if device.type == "cuda" else None)


def _device_of_interface(interface: dict[str, Any]) -> Device:
    """The interface names no device, so CUDA is asked where the address is. An empty array has none."""
    address = interface["data"][0]
    try:
        runtime = _cupy().cuda.runtime
        index = runtime.pointerGetAttributes(address).device if address else runtime.getDevice()
    except (CannotServe, RuntimeError):
        return Device("a CUDA device", 0)  # a visit will then say what is wrong with CuPy or the driver
    return _cuda_device(index) if index >= 0 else Device("a device that CUDA does not know")


def device_of(data: Any) -> Device | None:
    """The device that holds some data, or None for the host and for anything that is no array."""
    if not hasattr(type(data), "__dlpack_device__"):
        if type(data).__module__.partition(".")[0] == "pandas":  # which is slow to say that it lacks an attribute
            return None
        interface = getattr(data, "__cuda_array_interface__", None)
        return None if interface is None else _device_of_interface(interface)
    if is_tensor(data):
        return _device_of_torch(data.device, sys.modules["torch"].version.hip is not None)
    try:
        kind, index = data.__dlpack_device__()
    except BufferError:  # JAX's answer for an array that is sharded, or on a TPU
        return Device("several devices, or one that DLPack cannot describe")
    except (TypeError, ValueError):  # Arrow's for text and for nulls
        return None
    if kind in HOST_MEMORY:
        return None
    if kind not in CUDA_MEMORY:
        return Device(f"a device of DLPack type {int(kind)}")
    return _cuda_device(data.data.device_id if is_cupy_array(data) else int(index))  # DLPack gives 0 if it is managed


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error is CuPy's, CUDA's or PyTorch's report of a failed allocation."""
    from_torch = getattr(getattr(sys.modules.get("torch"), "cuda", None), "OutOfMemoryError", MemoryError)
    return isinstance(error, (MemoryError, from_torch)) or getattr(error, "status", None) == ALLOCATION_FAILED


def _summary(error: BaseException) -> str:
    return next((line for line in str(error).splitlines() if line.strip("= ")), type(error).__name__).rstrip(".")


@cache
def _is_too_old(version: str) -> bool:
    return tuple(map(int, version.split(".")[:2])) < OLDEST_CUPY


def _cupy() -> Any:
    try:
        cupy = sys.modules.get("cupy") or import_module("cupy")
    except ImportError as error:
        raise CannotServe(f"CuPy cannot be imported ({_summary(error)})", _INSTALL) from error
    if _is_too_old(cupy.__version__):
        raise CannotServe(f"CuPy {cupy.__version__} is older than {OLDEST_CUPY[0]}.{OLDEST_CUPY[1]}", _INSTALL)
    return cupy


@cache
def _backends_module() -> Any:
    """Most programs never need it."""
    return import_module("fastmetrics._backends.cuda.backend")


def _backend(index: int | None) -> Backend:
    """The back end of a device, or of the current one."""
    cupy = _cupy()
    try:
        current = cupy.cuda.runtime.getDevice()
    except RuntimeError as error:
        cure = "install an NVIDIA driver that is recent enough for CuPy's CUDA version, and make the GPU visible"
        raise CannotServe(f"CuPy finds no usable CUDA driver and device ({_summary(error)})", cure) from error
    try:
        return _backends_module().backend_on(cupy, current if index is None else index)
    except Exception as error:  # a missing compiler, missing headers and an unknown GPU each raise their own class
        if is_out_of_memory(error):
            raise
        raise CannotServe(f"CuPy cannot compile kernels ({_summary(error)})", _INSTALL) from error


def cuda_problem() -> str | None:
    """Why the CUDA back end cannot run on the current device, and the cure; or None if it can."""
    try:
        _backend(None)
    except Exception as error:
        if not (isinstance(error, CannotServe) or is_out_of_memory(error)):
            raise
        return str(error)
    return None


def _stream_at(cuda: Any, address: int) -> Any:
    """Another library's stream on the current device, as CuPy's."""
    return cuda.Stream.null if address in (0, LEGACY_STREAM) else cuda.Stream.from_external(_ForeignStream(address))


def _stream_of_torch(cuda: Any, index: int) -> Any:
    """PyTorch's current stream on a device, as CuPy's. That device must be CuPy's current one."""
    return _stream_at(cuda, sys.modules["torch"].cuda.current_stream(index).cuda_stream)


def _refuse_capture(is_capturing: bool) -> None:
    """A replay would write to memory that has been reused since, and an evaluator would not count it."""
    if is_capturing:
        raise RuntimeError(
            "fastmetrics cannot run on a stream that is capturing a CUDA graph. "
            "Call it outside the capture, on the graph's outputs after each replay."
        )


def _give_back(visit: _Visit) -> None:
    """Make the lenders wait for us: their next work may overwrite or reuse memory that a kernel has yet to read."""
    for stream in visit.lenders.values():
        if stream is None:
            visit.stream.synchronize()
        else:
            stream.wait_event(visit.stream.record())


def _stay(visit: _Visit) -> Iterator[Backend]:
    token = _visit.set(visit)
    try:
        yield visit.backend
    finally:
        _visit.reset(token)
        _give_back(visit)


@contextmanager
def _visiting_for_cupy(index: int) -> Iterator[Backend]:
    backend = _backend(index)
    with backend.xp.cuda.Device(index):
        stream = backend.xp.cuda.get_current_stream()
        _refuse_capture(stream.is_capturing())
        yield from _stay(_Visit(backend, index, stream, stream, None, {}))


@contextmanager
def _visiting_for_torch(index: int) -> Iterator[Backend]:
    torch = sys.modules["torch"]
    with torch.cuda.device(index):
        # PyTorch is asked first, so that a capture is refused even where CuPy cannot serve.
        _refuse_capture(torch.cuda.is_current_stream_capturing())
        backend = _backend(index)
        cuda = backend.xp.cuda
        with cuda.Device(index):
            stream, cupy_stream = _stream_of_torch(cuda, index), cuda.get_current_stream()
            torch_memory.share_blocks(index, stream.ptr)
            try:
                with stream, cuda.using_allocator(partial(torch_memory.allocate, cuda, index, stream.ptr)):
                    yield from _stay(_Visit(backend, index, stream, cupy_stream, stream, {}))
            finally:
                cupy_stream.use()  # leaving any `with stream` makes CuPy forget the caller's `use`


def visiting(device: Device, predictions: Any) -> AbstractContextManager[Backend]:
    """Make a device current, with the stream and memory of the predictions' library, for `device_view` to find."""
    if device.cuda_index is None:
        raise CannotServe("the only accelerators with a back end are single NVIDIA GPUs", _MOVE)
    return (_visiting_for_torch if is_tensor(predictions) else _visiting_for_cupy)(device.cuda_index)


@cache
def _plain_dtypes(torch: Any) -> dict[Any, np.dtype[Any]]:
    """NumPy's dtype for each of PyTorch's that the kernels read. They take bfloat16 as its bits."""
    names = "bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"
    return {getattr(torch, name): np.dtype(name) for name in names} | {torch.bfloat16: np.dtype(np.int16)}


def _from_plain_tensor(tensor: Any, dtype: np.dtype[Any], visit: _Visit) -> Any:
    """CuPy's array over a tensor's memory. DLPack would do the same, in several times as long."""
    xp, shape = visit.backend.xp, tuple(tensor.shape)
    strides = tuple([step * dtype.itemsize for step in tensor.stride()])
    extent = dtype.itemsize + sum([(length - 1) * step for length, step in zip(shape, strides, strict=True)])
    memory = xp.cuda.UnownedMemory(tensor.data_ptr(), extent, tensor, visit.cuda_index)
    return xp.ndarray(shape, dtype, xp.cuda.MemoryPointer(memory, 0), strides)


def _from_tensor(tensor: Any, name: str, visit: _Visit) -> View:
    torch, backend = sys.modules["torch"], visit.backend
    tensor = unwrapped(tensor, name)
    stream = visit.torch_stream or _stream_of_torch(backend.xp.cuda, visit.cuda_index)
    dtype, bfloat16 = _plain_dtypes(torch).get(tensor.dtype), tensor.dtype is torch.bfloat16
    if dtype is not None and is_plain_tensor(tensor):
        _wait_for(stream, visit)
        return View(_from_plain_tensor(tensor.detach(), dtype, visit), name, backend, bfloat16)
    _borrow_from(stream, visit)
    with torch.cuda.device(visit.cuda_index):  # PyTorch exports only from its current device
        tensor = tensor.detach().to_dense().resolve_conj().resolve_neg()  # DLPack cannot carry any of these states
        if bfloat16:
            tensor = tensor.view(torch.int16)
        elif tensor.is_floating_point() and tensor.element_size() == 1:
            tensor = tensor.float()
        return View(_imported(tensor, backend), name, backend, bfloat16)


def _imported(data: Any, backend: Backend) -> Any:
    """CuPy tells the exporter its current stream, which the exporter then makes wait for the data."""
    try:
        return backend.xp.from_dlpack(data)
    except (BufferError, NotImplementedError, TypeError) as error:
        raise CannotServe(f"CuPy cannot read an argument through DLPack ({_summary(error)})", _MOVE) from error


def _borrow_from(stream: Any, visit: _Visit) -> bool:
    """Note the stream that an argument belongs to, and say whether it is another than ours."""
    if stream.ptr == visit.stream.ptr:
        return False
    _refuse_capture(stream.is_capturing())  # waiting for it would draw our stream into the capture
    visit.lenders[stream.ptr] = stream
    return True


def _wait_for(stream: Any, visit: _Visit) -> None:
    """Order our work after what has been queued on an argument's stream."""
    if _borrow_from(stream, visit):
        visit.stream.wait_event(stream.record())


def _from_interface(data: Any, visit: _Visit) -> Any:
    """An array that offers the CUDA array interface and no DLPack, as CuPy's."""
    xp, interface = visit.backend.xp, data.__cuda_array_interface__
    try:
        array = xp.asarray(_Interface(data, interface))
    except (TypeError, ValueError) as error:  # such as a mask, or the other byte order
        raise CannotServe(f"CuPy cannot read an argument ({_summary(error)})", _MOVE) from error
    if interface.get("stream") is None:  # the data is ready, but nothing says who will write to it next
        visit.lenders[UNKNOWN_STREAM] = None
    else:
        _wait_for(_stream_at(xp.cuda, interface["stream"]), visit)
    return array


def download_interface(data: Any, name: str) -> Array:
    """A host copy of an array that offers only the CUDA array interface, as cuDF's columns do."""
    interface = data.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise ValueError(f"{name} has a mask of missing values. Drop those rows, or fill them in.")
    try:
        cupy = _cupy()
    except CannotServe as error:
        raise OptionError(f"{name} is on a CUDA device, and only CuPy can copy it to the host: {error}") from None
    with cupy.cuda.Device(_device_of_interface(interface).cuda_index):
        return download(cupy.asarray(data))  # which waits for the stream that the interface names


def device_view(data: Any, name: str) -> View | None:
    """View data in place if it is on the device being visited."""
    visit = _visit.get()
    device = None if visit is None else device_of(data)
    if visit is None or device is None or device.cuda_index != visit.cuda_index:
        return None
    if is_tensor(data):
        return _from_tensor(data, name, visit)
    if is_cupy_array(data):
        _wait_for(visit.cupy_stream, visit)
    elif hasattr(type(data), "__dlpack_device__"):
        data = _imported(data, visit.backend)
        visit.lenders[UNKNOWN_STREAM] = None
    else:
        data = _from_interface(data, visit)
    if data.dtype.kind == "V" and data.dtype.name == "bfloat16":
        return View(data.view("int16"), name, visit.backend, bfloat16=True)
    return View(data, name, visit.backend)
