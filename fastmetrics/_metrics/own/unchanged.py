"""Tells when a function must do what it did before, so that a call need not trace it again.

That is known only of a function that reads nothing but plain constants and arithmetic. Any other is traced each time.
"""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import CodeType, FunctionType, NoneType
from typing import Any

import numpy as np

from ..._formulas.stand_ins import codes_in
from ..._formulas.traced import FUNCTIONS
from .scores import closure_of

_CONSTANTS = frozenset([bool, int, float, str, NoneType])
_BUILTINS = "abs all any float int len max min sum"
_ATTRIBUTES = "array asarray float64 inf linalg nan shape size"
_UFUNCS = [name for name, value in vars(np).items() if isinstance(value, np.ufunc)]
#: Builtins and attributes that depend on nothing but their arguments.
_ARITHMETIC = frozenset([*FUNCTIONS, *_UFUNCS, *dir(math), *_BUILTINS.split(), *_ATTRIBUTES.split()])


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in codes_in(code) for name in each.co_names))


def fingerprint(function: Callable[..., Any], options: Mapping[str, Any]) -> tuple[Any, ...] | None:
    """All that a function's trace depends on, or None if that is not known."""
    if type(function) is not FunctionType:
        return None
    names, module = _names_in(function.__code__), function.__globals__
    if not all(name in _ARITHMETIC or name in module for name in names):
        return None
    read = [(name, module[name]) for name in names if name in module]
    read += [*closure_of(function).items(), *options.items()]
    if not all(type(value) in _CONSTANTS or value is np or value is math for _, value in read):
        return None
    return function.__code__, [(name, repr(value) if type(value) in _CONSTANTS else value) for name, value in read]
