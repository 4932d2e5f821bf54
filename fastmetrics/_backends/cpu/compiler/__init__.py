"""Numba's options for our kernels, and for the functions that they inline.

Kernels count no references, so they cannot allocate: see `_backends/cpu/scratch.py`. They never use fastmath, which
would delete the NaN checks.

Each of the other modules here saves a fifth or more of a first call. They extend Numba's own classes,
so they are used only with the versions that they were tested on. A newer Numba compiles the same kernels unaided.
"""

from typing import Any

import numba

NEWEST_TESTED_NUMBA = (0, 68)

_COMMON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
if numba.version_info.short <= NEWEST_TESTED_NUMBA:
    from .pipeline import LeanCompiler

    _COMMON["pipeline_class"] = LeanCompiler

KERNEL = _COMMON | {"nogil": True}
INLINE = _COMMON | {"forceinline": True}
