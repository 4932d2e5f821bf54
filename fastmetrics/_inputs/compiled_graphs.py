"""Keeps ``torch.compile`` out of this package, whose kernels it can neither trace nor speed up."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_untraced: list[Callable[..., Any]] = []  # holds `_call` once PyTorch has disabled it


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def outside_compiled_graphs(function: Function) -> Function:
    """Make a call a clean break in a compiled graph.

    Nothing is being compiled unless the compiler has been imported.
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        if "torch._dynamo" not in sys.modules:
            return function(*args, **kwargs)
        if not _untraced:
            _untraced.append(sys.modules["torch"].compiler.disable(_call))
        return _untraced[0](function, args, kwargs)

    # The compiler keeps only a few variants of a code object, so the wrappers must not all share one.
    call.__code__ = call.__code__.replace(co_name=function.__name__)
    return wraps(function)(call)  # type: ignore[return-value]
