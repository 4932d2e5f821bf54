"""Marks the numbers that come from a metric's options, so that a trace can tell them from its literals.

A literal may shape the kernel: ``x ** 2`` is a product. An option never does, so a new value compiles nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_OPERATORS = (*_BINARY, *(f"r{name}" for name in _BINARY), "neg", "pos", "abs", "round")


class _FloatOption(float):
    """A float that came from an option. So does the result of arithmetic on it, as in ``x ** (2 - power)``."""


class _IntOption(int):
    """Like `_FloatOption`."""


def as_option(value: Any) -> Any:
    """An option's value, with its numbers marked."""
    if type(value) in (tuple, list):
        return type(value)(map(as_option, value))
    if type(value) is int or isinstance(value, np.integer):
        return _IntOption(value)
    return _FloatOption(value) if type(value) is float or isinstance(value, np.floating) else value


def unmarked(value: Any) -> Any:
    """An option's value as it was."""
    if type(value) in (tuple, list):
        return type(value)(map(unmarked, value))
    return (int if isinstance(value, int) else float)(value) if is_option(value) else value


def is_option(value: Any) -> bool:
    """Whether a number is marked."""
    return isinstance(value, _IntOption | _FloatOption)


def _marking(base: type, name: str) -> Callable[..., Any]:
    def operator(self: Any, *others: Any) -> Any:
        # An int would leave arithmetic with a float to the float, which drops the mark.
        kind = float if others and isinstance(others[0], float) else base
        return as_option(getattr(kind, name)(kind(self), *others))

    return operator


for _name in (f"__{operator}__" for operator in _OPERATORS):
    setattr(_FloatOption, _name, _marking(float, _name))
    setattr(_IntOption, _name, _marking(int, _name))
