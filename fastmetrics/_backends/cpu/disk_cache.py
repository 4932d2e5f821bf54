"""Keeps compiled kernels on disk between processes. This is the only module that uses Numba's private cache API.

Numba's own cache falls short in four ways. It ignores a folder that it cannot write to. Damaged machine code is loaded
and run. Only the kernel's own module is checked for changes. And processes that add signatures to one index at once
can be given each other's code. So each signature of a kernel has a file to itself, which starts with a checksum of its
content and of our source.
"""

import hashlib
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from ..._config import __version__

CHECKSUM_BYTES = 32
_PACKAGE = Path(__file__).parents[2]


def kernel_sources() -> list[Path]:
    """Every file that can end up inside a kernel. A test checks that they take no code or constant from any other."""
    files = (file for folder in ("_backends", "_formulas") for file in (_PACKAGE / folder).rglob("*.py"))
    return sorted(file for file in files if not file.is_relative_to(_PACKAGE / "_backends" / "cuda"))


@cache
def _source_digest() -> bytes:
    """A digest of the kernels' source, and of our version and the compiler's."""
    versions = f"{__version__} {numba.__version__}".encode()
    return hashlib.sha256(b"".join([versions, *(file.read_bytes() for file in kernel_sources())])).digest()


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(_source_digest() + content).digest()


def cache_folders() -> tuple[Path, Path]:
    """Where kernels are kept, and the user's own folder, which takes those that cannot be written there.

    A folder outside the package is named after our source, so that several releases can share its parent.
    """
    name = f"fastmetrics-{_source_digest().hex()[:16]}"
    chosen = numba.config.CACHE_DIR
    first = Path(chosen, name) if chosen else _PACKAGE / "__pycache__"
    return first, Path(user_cache_dir("numba", appauthor=False), name)


def _read(path: Path) -> bytes | None:
    """What was saved, or None if that is missing, damaged or from other source."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
    return content if checksum == _checksum(content) else None


def _write(path: Path, content: bytes) -> None:
    """Write a file under another name and then move it, so that no reader sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{uuid4().hex}")
    try:
        unfinished.write_bytes(_checksum(content) + content)
        os.replace(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)


def _report(event: str, path: Path) -> None:
    if numba.config.DEBUG_CACHE:
        print(f"[cache] data {event} {str(path)!r}")


class DiskCache(NullCache):
    """One kernel's cache. If it fails in any way, that costs a compilation, and never a metric."""

    def __init__(self, function: Any) -> None:
        self._name = function.__name__
        self._identity = function.__module__, function.__qualname__, function.__code__.co_firstlineno

    def _paths(self, sig: Any, codegen: Any) -> list[Path]:
        key = self._identity, sig, codegen.magic_tuple(), sys.implementation.cache_tag, numba.config.BOUNDSCHECK
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return [folder / f"{self._name}-{digest[:24]}.nbc" for folder in cache_folders()]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The kernel for a signature, or None to have it compiled."""
        with suppress(Exception):
            # Machine code may refer to the runtime's symbols. Numba's own cache would load all that the compiler needs
            # as well, SciPy's BLAS included, which takes as long as importing Numba.
            rtsys.initialize(target_context)
            for path in self._paths(sig, target_context.codegen()):
                if content := _read(path):
                    _report("loaded from", path)
                    return CompileResult._rebuild(target_context, *pickle.loads(content))
        return None

    def save_overload(self, sig: Any, compiled: Any) -> None:
        """Save a kernel in the first folder that takes it."""
        with suppress(Exception):
            if compiled.library.has_dynamic_globals:  # addresses that mean nothing to another process
                return
            content = serialize.dumps(compiled._reduce())
            for path in self._paths(sig, compiled.codegen):
                with suppress(OSError):
                    _write(path, content)
                    return _report("saved to", path)
