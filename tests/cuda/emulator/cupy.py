"""A strict stand-in for the names of CuPy that the package uses, on NumPy's memory.

It poisons fresh memory, refuses to mix host and device arrays or to copy one implicitly, checks a
kernel's arguments against its C++ signature, and records every wait for the device.

CuPy compiles its own elementwise kernels with -ftz=true, so arithmetic, comparisons, searches and casts
take float32 subnormals for zero. Plain copies keep them, as do the sorts, which are built ahead without it.
"""

import ctypes as _ctypes
import operator as _operator
import os as _os
import types as _types
import warnings as _warnings
from pathlib import Path as _Path

import numpy as _np

from . import building as _building
from . import cuda
from .machine import MACHINE as _MACHINE

__version__ = "14.1.0"  # the oldest that the package takes
_POISON = 0xFF  # NaN as a float, and -1 or the largest value as an integer
_DLPACK_CUDA, _LEGACY_STREAM = 2, 1


def _moved_to(pointer, array):
    """A copy of an array in an allocator's memory, which is given back when the last view of it goes."""
    assert pointer.mem.size >= array.nbytes and pointer.mem.device_id == _MACHINE.current.device
    if not array.size:
        return array
    memory = (_ctypes.c_char * array.nbytes).from_address(pointer.ptr)
    memory.owner = pointer
    moved = _np.ndarray(array.shape, array.dtype, memory, order="F" if array.flags.fnc else "C")
    moved[...] = array
    return moved


def _flushed(operand):
    """An operand or a result as one of CuPy's own kernels sees it."""
    if getattr(operand, "dtype", None) != _np.float32:
        return operand
    return _np.where(abs(operand) < _np.finfo(_np.float32).tiny, _np.copysign(_np.float32(0), operand), operand)


def _cast(array, dtype):
    with _np.errstate(all="ignore"):
        return array.copy("K") if array.dtype == dtype else _flushed(_flushed(array).astype(dtype))


def _has_scratch(array):
    """Whether a sort got its scratch. CuPy passes on a MemoryError, but after any other it sorts with none."""
    try:
        _allocated(array)
    except MemoryError:
        raise
    except Exception:
        return False
    return True


def _is_pinned(array):
    while isinstance(array, _np.ndarray | memoryview):
        array = array.base if isinstance(array, _np.ndarray) else array.obj
    return isinstance(array, cuda._Pinned)


def _allocated(array):
    array = _np.asarray(array)
    if _MACHINE.current.allocator is not None:
        array = _moved_to(_MACHINE.current.allocator(array.nbytes), array)
    elif _MACHINE.allocations_left <= 0:
        raise cuda.memory.OutOfMemoryError(f"Out of memory allocating {array.nbytes:,} bytes.")
    else:
        _MACHINE.allocations_left -= 1
    _MACHINE.record.allocations += 1
    if not array.dtype.isnative or array.dtype.itemsize > 16 or array.dtype.char in "OSUgG":
        raise ValueError(f"Unsupported dtype {array.dtype}")
    return ndarray._holding(array, _MACHINE.current.device)


def _memory(operand):
    """What NumPy should be given for an operand of work on the device."""
    if isinstance(operand, ndarray):
        if operand._device != _MACHINE.current.device:
            raise ValueError("The array is not on the current device.")
        return operand._array
    if isinstance(operand, _np.ndarray | list):
        raise TypeError(f"Unsupported type {type(operand)}")
    return operand


def _arrays(sequence):
    arrays = [_device_array(array) for array in sequence]
    dtype = _np.result_type(*arrays)
    return [_cast(array, dtype) for array in arrays]


def _device_array(operand):
    if not isinstance(operand, ndarray):
        raise TypeError(f"Only CuPy arrays are supported, not {type(operand)}")
    return _memory(operand)


def _elementwise(function, swapped=False):
    def method(self, other):
        operands = _flushed(_memory(self)), _flushed(_memory(other))
        with _np.errstate(all="ignore"):
            return _allocated(_flushed(function(*(operands[::-1] if swapped else operands))))

    return method


class ndarray:
    __array_ufunc__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        """Only over memory that exists. NumPy refuses a shape and strides that reach past its stated size."""
        memory = (_ctypes.c_char * memptr.mem.size).from_address(memptr.ptr)
        memory.owner = memptr
        self._array, self._device = _np.ndarray(shape, dtype, memory, strides=strides), memptr.mem.device_id

    @classmethod
    def _holding(cls, array, device):
        self = cls.__new__(cls)
        self._array, self._device = array, device
        return self

    def _part(self, array):
        return self._holding(array, self._device)

    shape = property(lambda self: self._array.shape)
    ndim = property(lambda self: self._array.ndim)
    size = property(lambda self: self._array.size)
    nbytes = property(lambda self: self._array.nbytes)
    dtype = property(lambda self: self._array.dtype)
    strides = property(lambda self: self._array.strides)
    flags = property(lambda self: self._array.flags)
    device = property(lambda self: cuda.Device(self._device))
    T = property(lambda self: self._part(self._array.T))
    data = property(lambda self: _types.SimpleNamespace(ptr=self._array.ctypes.data, device_id=self._device))

    __add__, __radd__ = _elementwise(_operator.add), _elementwise(_operator.add, swapped=True)
    __sub__, __rsub__ = _elementwise(_operator.sub), _elementwise(_operator.sub, swapped=True)
    __mul__, __rmul__ = _elementwise(_operator.mul), _elementwise(_operator.mul, swapped=True)
    __and__, __or__ = _elementwise(_operator.and_), _elementwise(_operator.or_)
    __lshift__, __rshift__ = _elementwise(_operator.lshift), _elementwise(_operator.rshift)
    __truediv__, __floordiv__ = _elementwise(_operator.truediv), _elementwise(_operator.floordiv)
    __mod__ = _elementwise(_operator.mod)
    __eq__, __ne__ = _elementwise(_operator.eq), _elementwise(_operator.ne)
    __lt__, __le__ = _elementwise(_operator.lt), _elementwise(_operator.le)
    __gt__, __ge__ = _elementwise(_operator.gt), _elementwise(_operator.ge)

    def __len__(self):
        return len(self._array)

    def __array__(self, dtype=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __bool__(self):
        raise TypeError("The truth of a device array is a hidden wait for the device.")

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index):
        parts = index if isinstance(index, tuple) else (index,)
        if not any(isinstance(part, ndarray | _np.ndarray | list) for part in parts):
            return self._part(self._array[parts if any(part is ... for part in parts) else (*parts, ...)])
        if any(isinstance(part, ndarray) and part.dtype == bool for part in parts):
            _MACHINE.wait()
        return _allocated(_memory(self)[tuple(map(_memory, parts))])

    def __setitem__(self, index, value):
        parts = index if isinstance(index, tuple) else (index,)
        _memory(self)[tuple(map(_memory, parts))] = _memory(value)

    @property
    def __cuda_array_interface__(self):
        _MACHINE.devices[self.data.ptr] = self._device
        return self._array.__array_interface__ | {"stream": cuda.get_current_stream().ptr or _LEGACY_STREAM}

    def __dlpack_device__(self):
        return _DLPACK_CUDA, self._device

    def __dlpack__(self, *, stream=None, max_version=None):
        waiting, current = 0 if stream in (None, _LEGACY_STREAM) else stream, cuda.get_current_stream().ptr
        if waiting != current:
            _MACHINE.record.orderings.append((waiting, current))
        return self._array.__dlpack__(max_version=max_version)

    def get(self):
        """As in CuPy, this takes the current device's stream, and enters it to gather a strided array."""
        stream = cuda.get_current_stream()
        if self.size and not self.flags.c_contiguous:
            with self.device, stream:
                pass
        _MACHINE.record.downloads.append((self._device, stream.ptr))
        _MACHINE.wait()
        _MACHINE.record.bytes_to_host += self._array.nbytes
        return self._array.copy()

    def set(self, arr):
        assert (arr.dtype, arr.shape) == (self.dtype, self.shape) and self.flags.c_contiguous
        assert not _is_pinned(arr), "the device would read it later"
        _MACHINE.record.bytes_to_device += arr.nbytes
        _memory(self)[...] = arr

    def tolist(self):
        return self.get().tolist()

    def view(self, dtype=None):
        return self._part(self._array.view(dtype))

    def reshape(self, *shape):
        reshaped = self._array.reshape(*shape)
        return self._part(reshaped) if _np.may_share_memory(reshaped, self._array) else _allocated(reshaped)

    def copy(self):
        return _allocated(_memory(self).copy())

    def astype(self, dtype):
        return _allocated(_cast(_memory(self), dtype))

    def fill(self, value):
        _memory(self).fill(value)

    def sum(self, axis=None, dtype=None, out=None, keepdims=False):
        return _allocated(_memory(self).sum(axis, dtype, _memory(out), keepdims))

    def max(self, axis=None):
        return _allocated(_memory(self).max(axis))

    def min(self, axis=None):
        return _allocated(_memory(self).min(axis))

    def argmax(self, axis=None):
        return _allocated(_memory(self).argmax(axis))

    def transpose(self, *axes):
        return self._part(self._array.transpose(*axes))

    def __neg__(self):
        return _allocated(-_flushed(_memory(self)))

    def __invert__(self):
        return _allocated(~_memory(self))

    def __abs__(self):
        return _allocated(abs(_flushed(_memory(self))))

    def sort(self):
        if not self.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        if _has_scratch(self._array):
            _memory(self).sort()


def empty(shape, dtype=float):
    array = _np.empty(shape, dtype)
    array.reshape(-1).view(_np.uint8).fill(_POISON)
    return _allocated(array)


def zeros(shape, dtype=float):
    return _allocated(_np.zeros(shape, dtype))


def full(shape, fill_value, dtype=None):
    return _allocated(_np.full(shape, fill_value, dtype))


def arange(start):
    return _allocated(_np.arange(start))


def _from_interface(owner):
    interface = owner.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise ValueError("Masked arrays are not supported.")
    if interface.get("stream") is not None:
        _MACHINE.wait()
    array = _np.asarray(_types.SimpleNamespace(__array_interface__=interface, owner=owner))
    return ndarray._holding(array, _MACHINE.devices[interface["data"][0]])


def asarray(a):
    if isinstance(a, ndarray):
        return a
    if hasattr(a, "__cuda_array_interface__"):
        return _from_interface(a)
    if _is_pinned(a) and a.flags.forc:  # CuPy stages any other memory before it returns
        _MACHINE.uploads.append((a, a.tobytes()))
    elif not _MACHINE.can_pin:
        _warnings.warn("Using synchronous transfer as pinned memory could not be allocated.", stacklevel=2)
    array = _np.array(a)
    _MACHINE.record.bytes_to_device += array.nbytes
    return _allocated(array)


def broadcast_to(array, shape):
    return array._part(_np.broadcast_to(_device_array(array), shape))


def where(condition, x=None, y=None):
    return _allocated(_np.where(_device_array(condition), _memory(x), _memory(y)))


def isfinite(x, /):
    return _allocated(_np.isfinite(_device_array(x)))


def isnan(x, /):
    return _allocated(_np.isnan(_device_array(x)))


def exp(x, /):
    with _np.errstate(all="ignore"):
        return _allocated(_flushed(_np.exp(_flushed(_device_array(x)))))


def concatenate(tup, axis=0):
    return _allocated(_np.concatenate(_arrays(tup), axis))


def stack(tup, axis=0):
    return _allocated(_np.stack(_arrays(tup), axis))


def repeat(a, repeats):
    return _allocated(_np.repeat(_device_array(a), _operator.index(repeats)))


def cumsum(a):
    return _allocated(_np.cumsum(_device_array(a)))


def maximum(x1, x2, /):
    return _allocated(_np.maximum(_flushed(_memory(x1)), _flushed(_memory(x2))))


def count_nonzero(a, axis=None):
    return _allocated(_np.asarray(_np.count_nonzero(_flushed(_device_array(a)), axis)))


def flatnonzero(a):
    _MACHINE.wait()
    return _allocated(_np.flatnonzero(_flushed(_device_array(a))))


def sort(a):
    ordered = a.copy()
    ordered.sort()
    return ordered


def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    order = _allocated(_np.ascontiguousarray(_np.argsort(_device_array(a), axis, kind="stable")))
    if not _has_scratch(a._array):
        order.fill(0)
    return order


def _common_type_in_c(first, second):
    """What C++ converts two numbers to, to compare them. Unlike NumPy, it never takes a third type that holds both."""
    floats = [dtype for dtype in (first, second) if dtype.kind == "f"]
    if floats:
        return _np.result_type(_np.float32, *floats)
    promoted = [dtype if dtype.itemsize >= 4 else _np.dtype(_np.int32) for dtype in (first, second)]
    return max(promoted, key=lambda dtype: (dtype.itemsize, dtype.kind == "u"))


def searchsorted(a, v, side="left"):
    """CuPy's kernel takes each argument in its own dtype, so a negative int64 is above most of uint64."""
    dtype = _common_type_in_c(a.dtype, v.dtype)
    bins, values = (_flushed(_cast(_device_array(each), dtype)) for each in (a, v))
    return _allocated(_np.searchsorted(bins, values, side))


def from_dlpack(array):
    """The exporter must say that it is on a CUDA device, and hand over host memory."""
    kind, device = array.__dlpack_device__()
    assert kind == _DLPACK_CUDA
    with cuda.Device(device):
        stream = cuda.get_current_stream().ptr or _LEGACY_STREAM
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    on_host = _types.SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (1, 0))
    return ndarray._holding(_np.from_dlpack(on_host), device)


def _as_parameter(argument):
    """An argument's description, as in `shim.h`, and the memory that holds its value."""
    if isinstance(argument, ndarray):
        if not _memory(argument).flags.c_contiguous:
            raise ValueError("A kernel was given a pointer to an array that is not contiguous.")
        is_pointer, value = True, _np.array(argument.data.ptr, _np.uintp)
    elif isinstance(argument, _np.generic) or (isinstance(argument, _np.ndarray) and argument.size == 1):
        is_pointer, value = False, _np.array(argument)
    else:
        raise TypeError(f"A kernel takes device arrays, NumPy scalars and single structs, not {type(argument)}.")
    return (is_pointer, ord(argument.dtype.kind), argument.dtype.itemsize), value


class RawKernel:
    def __init__(self, code, name, options=()):
        self._code, self._name, self._options, self._compiled = code, name, options, {}
        self._written_to = set()

    def compile(self):
        if not _MACHINE.has_compiler:
            raise RuntimeError("Failed to find the NVRTC library.")
        assert "--fmad=false" in self._options, "g++ is told not to fuse operations, so NVRTC must be too"
        code = self._code.replace(*_MACHINE.mutation) if _MACHINE.mutation else self._code
        library, table = _building.library_of(code, _MACHINE.sanitizer), (_ctypes.c_int * 3 * 32)()
        signature = [tuple(row) for row in table[: library[f"describe_{self._name}"](table)]]
        self._compiled[_MACHINE.sanitizer, _MACHINE.mutation] = library[f"launch_{self._name}"], signature

    def _write_for_nvrtc(self):
        """A launch does this, not compilation, so that what is collected does not depend on the order of the tests."""
        folder = _os.environ.get("FASTMETRICS_KERNEL_SOURCES")
        if folder and folder not in self._written_to:
            (_Path(folder) / f"{_building.digest(self._code)}.cu").write_text(self._code)
            self._written_to.add(folder)

    def __call__(self, grid, block, args):
        self._write_for_nvrtc()
        if (_MACHINE.sanitizer, _MACHINE.mutation) not in self._compiled:
            self.compile()
        launch, signature = self._compiled[_MACHINE.sanitizer, _MACHINE.mutation]
        descriptions, values = zip(*map(_as_parameter, args), strict=True)
        if list(descriptions) != signature:
            raise TypeError(f"{self._name} takes {signature}, but was given {list(descriptions)}.")
        (blocks,), (threads,) = grid, block
        if not (0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0):
            raise ValueError(f"{blocks} blocks of {threads} threads cannot be launched.")
        _MACHINE.record.launches.append((self._name, _MACHINE.current.device, cuda.get_current_stream().ptr))
        if cuda.get_current_stream().is_capturing():  # the kernel goes into the graph, and does not run
            return
        addresses = (_ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        if not launch(addresses, blocks, threads, _MACHINE.reversed):
            raise RuntimeError(f"Some threads of {self._name} never reached a barrier that others waited at.")
        if _MACHINE.sanitizer == "work":
            _MACHINE.record.work.append((self._name, _building.work_of_last_grid()))
