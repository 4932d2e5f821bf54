"""How loops are compiled, and kept on disk between processes."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

from ..._formulas.language import INLINE, Function

Kernel = Callable[..., Any]


@cache
def _source_digest() -> str:
    """A digest of every file that can end up inside a kernel."""
    package = Path(__file__).parents[2]
    files = sorted([*(package / "_formulas").rglob("*.py"), *Path(__file__).parent.rglob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _DiskCache(FunctionCache):
    """Numba's cache, with two faults mended.

    Numba checks only the kernel's own file for changes, so we stamp entries with a digest of all
    the source. And processes that add different signatures to one index at once can be given each
    other's code, so every signature has an index of its own.
    """

    def _index_key(self, sig: Any, codegen: Any) -> str:
        key = repr((self._py_func.__qualname__, sig, codegen.magic_tuple(), numba.config.BOUNDSCHECK))
        name = f"{self._py_func.__name__}-{hashlib.sha256((key + self._impl.filename_base).encode()).hexdigest()[:24]}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, _source_digest())
        return key

    def save_overload(self, sig: Any, data: Any) -> None:
        """Save if we can: a full disk must not fail a metric."""
        with suppress(OSError):
            super().save_overload(sig, data)


def _name_variant(function: Callable[..., Any], variant: tuple[Callable[..., Any], ...]) -> None:
    """Name a closure after what it closes over, to keep its cache entries and symbols apart from its siblings'."""
    function.__qualname__ += "".join(f".{part.__module__}.{part.__qualname__}" for part in variant)


def kernel(function: Callable[..., Any], *variant: Callable[..., Any]) -> Kernel:
    """Compile a loop on first use, for each combination of argument types.

    A closure passes the functions that it closes over as `variant`.
    """
    _name_variant(function, variant)
    # Never fastmath: it would delete the NaN checks.
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # with nowhere to write, each process compiles for itself
        compiled._cache = _DiskCache(function)
    return compiled


def step(function: Function, *variant: Callable[..., Any]) -> Function:
    """Make a function callable from kernels."""
    _name_variant(function, variant)
    register_jitable(**INLINE)(function)
    return function
