"""How loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

from ..._formulas.language import Function
from .compiler import INLINE, KERNEL

Kernel = Callable[..., Any]


def _name_variant(function: Callable[..., Any], variant: tuple[Callable[..., Any], ...]) -> None:
    """Name a closure after what it closes over, to keep its cache entries and symbols apart from its siblings'."""
    function.__qualname__ += "".join(f".{part.__module__}.{part.__qualname__}" for part in variant)


def kernel(function: Callable[..., Any], *variant: Callable[..., Any]) -> Kernel:
    """Compile a loop on first use, for each combination of argument types.

    A closure passes the functions that it closes over as `variant`.
    """
    _name_variant(function, variant)
    compiled: Any = numba.njit(function, **KERNEL)
    # With a Numba whose private cache API has moved, each process compiles for itself.
    with suppress(Exception):
        from .disk_cache import DiskCache

        compiled._cache = DiskCache(function)
    return compiled


def step(function: Function, *variant: Callable[..., Any]) -> Function:
    """Make a function callable from kernels."""
    _name_variant(function, variant)
    register_jitable(**INLINE)(function)
    return function
