"""Remembers the types of operations.

Numba infers types by going over a function until nothing changes. Each time round, for each ``+``, it tries every
meaning that ``+`` has, from dates to strings.
"""

from typing import Any

from numba.core.registry import cpu_target

# Numba compiles these with each caller's options, and links whichever it typed last. That could be another library's.
_TYPED_EACH_TIME = (min, max)


class _RememberingContext:
    """Numba's typing context, except that each call and attribute is worked out once."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._known: dict[tuple[Any, ...], Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or getattr(function, "typing_key", None) in _TYPED_EACH_TIME:
            return self._context.resolve_function_type(function, arguments, keywords)
        key = function, tuple(arguments)
        if self._known.get(key) is None:
            self._known[key] = self._context.resolve_function_type(function, arguments, keywords)
        return self._known[key]

    def resolve_getattr(self, kind: Any, name: str) -> Any:
        key = kind, name
        if self._known.get(key) is None:
            self._known[key] = self._context.resolve_getattr(kind, name)
        return self._known[key]


TYPING = _RememberingContext(cpu_target.typing_context)
