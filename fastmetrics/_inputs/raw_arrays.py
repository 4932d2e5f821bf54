"""Device arrays as bare addresses, for the small batches that would spend longer on a view than on their work."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .devices import is_cupy_array, is_plain_tensor, is_tensor


class RawArray(NamedTuple):
    """Two arrays of one `form` differ only in their address and in their number of rows."""

    form: Any
    rows: int
    address: int


def raw_array(data: Any) -> RawArray | None:
    """A CuPy array or a tensor of one or more dimensions, if its memory holds its values as they are."""
    if is_tensor(data):
        if not (is_plain_tensor(data) and (shape := data.shape)):
            return None
        return RawArray((type(data), data.device, data.dtype, shape[1:], data.stride()), shape[0], data.data_ptr())
    if is_cupy_array(data) and (shape := data.shape):
        memory = data.data
        return RawArray((type(data), memory.device_id, data.dtype, shape[1:], data.strides), shape[0], memory.ptr)
    return None


class Queue:
    """The device and the stream of the visit during which it is made, to which it can return in little time."""

    def __init__(self, cuda: Any, of_torch: bool) -> None:
        self._cuda, self._of_torch = cuda, of_torch
        self._device, self._stream = cuda.Device(), cuda.get_current_stream()

    def run(self, work: Callable[..., bool], *arguments: Any) -> bool:
        """Call `work` there. False if the caller has moved on to another stream, or is capturing a graph."""
        with self._device:
            callers = self._cuda.get_current_stream()
            address = callers.ptr
            if self._of_torch:
                address = sys.modules["torch"].cuda.current_stream(self._device.id).cuda_stream
            if address != self._stream.ptr or self._stream.is_capturing():
                return False
            if callers.ptr == address:
                return work(*arguments)
            self._stream.use()
            try:
                return work(*arguments)
            finally:
                callers.use()
