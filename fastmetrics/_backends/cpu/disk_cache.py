"""Keeps compiled kernels on disk between processes. This is the only module that uses Numba's private cache API."""

import hashlib
import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core import serialize
from numba.core.caching import FunctionCache

CHECKSUM_BYTES = 32


@cache
def _source_digest() -> bytes:
    """A digest of every file that can end up inside a kernel, and of the compiler's version."""
    package = Path(__file__).parents[2]
    folders = package / "_compiler", package / "_formulas", Path(__file__).parent
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    return hashlib.sha256(b"".join([numba.__version__.encode(), *(file.read_bytes() for file in files)])).digest()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(_source_digest() + content).digest()


class _Files:
    """One file for each signature of a kernel, which starts with a checksum of its content and of our source.

    Numba's own files fall short in three ways. Damaged machine code is loaded and run. Only the kernel's own module is
    checked for changes. And processes that add signatures to one index at once can be given each other's code.
    """

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name

    def _path(self, key: str) -> Path:
        return self._folder / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"

    def load(self, key: str) -> Any:
        """What was saved, or None if that is missing, damaged or from other source."""
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        return pickle.loads(content) if checksum == _checksum(content) else None

    def save(self, key: str, data: Any) -> None:
        """Write a file under another name and then move it, so that no reader sees half of it."""
        content, path = serialize.dumps(data), self._path(key)
        unfinished = path.with_suffix(f".{uuid4().hex}")
        try:
            unfinished.write_bytes(_checksum(content) + content)
            os.replace(unfinished, path)
            if numba.config.DEBUG_CACHE:
                print(f"[cache] data saved to {str(path)!r}")
        finally:
            unfinished.unlink(missing_ok=True)


class DiskCache(FunctionCache):
    """Numba's cache, on files of our own. A cache that fails in any way costs a compilation, and never a metric."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self._cache_path, function.__name__)

    def _index_key(self, sig: Any, codegen: Any) -> str:
        return repr((self._impl.filename_base, sig, codegen.magic_tuple(), numba.config.BOUNDSCHECK))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The kernel for a signature, or None to have it compiled."""
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save a kernel if that is possible."""
        with suppress(Exception):
            super().save_overload(sig, data)
