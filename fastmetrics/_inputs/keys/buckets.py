"""Puts each row in one of the jackknife's buckets, by the leading bits of its key's hash.

A key has the same bucket in any library, dtype or batch. There may be nearly as many keys as rows, so integers and
strings are hashed row by row, and never numbered.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.cpu.hashing import digests, leading_bytes
from ..._backends.left_out import BUCKET_BITS
from ..._backends.protocol import Backend
from ..._backends.view import Array, View
from ..arrays import host_view, is_instance
from ..devices import device_of
from .hashing import hashes, mixed_words
from .reading import read_keys, read_unsorted

_ARROW_TEXT = "string", "large_string", "string_view", "binary", "large_binary", "binary_view"


def _of_hashes(words: Array) -> Array:
    return (words >> np.uint64(64 - BUCKET_BITS)).astype(np.int32)


def _of_integers(keys: View) -> Array:
    return np.right_shift(leading_bytes(keys), 8 - BUCKET_BITS, dtype=np.int32)


def _arrow_digests(chunk: Any) -> Array:
    _, edges, text = (chunk := chunk.cast(sys.modules["pyarrow"].large_binary())).buffers()
    own = np.frombuffer(edges, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
    return digests(np.frombuffer(text or b"", np.uint8), own)


def _digests_of_strings(data: Any) -> Array | None:
    """The digest of each row, if a library holds them all as strings."""
    if is_instance(data, "polars", "Series") and data.dtype == sys.modules["polars"].String and not data.null_count():
        edges = np.append(0, data.str.len_bytes().to_numpy().cumsum(dtype=np.int64))
        return digests(np.frombuffer(data.str.join("").cast(sys.modules["polars"].Binary)[0], np.uint8), edges)
    if is_instance(data, "pandas", "Series") and isinstance(
        data.array, sys.modules["pandas"].arrays.ArrowExtensionArray
    ):
        data = data.array.__arrow_array__()
    if is_instance(data, "pyarrow", "Array", "ChunkedArray") and str(data.type) in _ARROW_TEXT and not data.null_count:
        return np.concatenate([_arrow_digests(chunk) for chunk in getattr(data, "chunks", [data]) if len(chunk)])
    return None


def _holds_integers(data: Any) -> bool:
    dtype = str(getattr(data, "dtype", None) or getattr(data, "type", None)).lower().removeprefix("torch.")
    return dtype.removeprefix("u") in ("int8", "int16", "int32", "int64")


def _of_host_column(data: Any, name: str) -> Array:
    if _holds_integers(data) and len((keys := host_view(data, name)).shape) == 1:
        return _of_integers(keys)
    if (words := _digests_of_strings(data)) is not None:
        return _of_hashes(mixed_words([words]))
    codes, column = read_unsorted(data, name)
    return _of_hashes(hashes([column]))[codes]


def buckets_of_keys(columns: Mapping[str, Any], name: str, backend: Backend) -> Array:
    """The int32 bucket of each row of some named columns, in their shape and on a back end."""
    (title, first), *others = columns.items()
    if not others and device_of(first) is None:
        return backend.from_host(_of_host_column(first, f"{name}[{title!r}]"))
    codes, keys, shape = read_keys(columns, name, backend, may_wait_often=True)
    return backend.from_host(_of_hashes(keys.hashes()))[codes.data].reshape(shape)


def buckets_of_positions(first: int, count: int, backend: Backend) -> Array:
    """The int32 buckets of some consecutive rows that have no key, on a back end."""
    return backend.from_host(_of_integers(View(np.arange(first, first + count), "the positions", CPU)))
