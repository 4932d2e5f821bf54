"""Expressions: the record of what a function does to its arguments.

A function is traced by calling it on `arguments`. NumPy hands every operation on them to `apply`, which returns a new
expression in place of a number. Each back end writes its source code from the `steps` of the results.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from hashlib import blake2b
from typing import Any, cast

import numpy as np

Value = Any  # an Expression, a number, a truth value or a NumPy array

INFINITY_BITS = np.float64(np.inf).view(np.int64)


def _log_ratio(a: Value, b: Value, gap: Value) -> Value:
    is_near = abs(gap) < 0.5 * b
    return np.where(is_near, np.log1p(np.where(is_near, gap, 0.0) / b), np.log(a) - np.log(b))


def _reflect(x: Value) -> Value:
    return (INFINITY_BITS - np.abs(x).view(np.int64)).view(np.float64)


COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "signbit")
LOGIC = ("logical_and", "logical_or", "logical_not")
ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative", "absolute", "floor", "ceil", "rint", "where")
#: These are the C library's on the CPU too, so they do not run in vectors.
LIBRARY_FUNCTIONS = ("expm1", "log2", "log10", "tanh", "sinh", "cosh", "sin", "cos", "arctan")
FUNCTIONS = ("sqrt", "power", "fmod", "hypot", "exp", "log", "log1p", *LIBRARY_FUNCTIONS)

#: The operations that every back end implements, each with what it does to NumPy arrays. Those that have NumPy's names
#: have NumPy's results for every argument. The others are described in `language`.
OPERATIONS: dict[str, Callable[..., Value]] = {
    **{name: getattr(np, name) for name in COMPARISONS + LOGIC + ARITHMETIC + FUNCTIONS},
    "number": lambda truth: np.where(truth, 1.0, 0.0),
    "positive_log": np.log,
    "positive_log1p": np.log1p,
    "positive_power": np.power,
    "neg_log": lambda probability: -np.log(probability),
    "log_ratio": _log_ratio,
    "reflect": _reflect,
}
_FROM_BITWISE = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "invert": "logical_not"}


def digest_of(*parts: str) -> str:
    """A short name for some text, which no other text shares."""
    return blake2b(" ".join(parts).encode(), digest_size=16).hexdigest()


def key_of(value: Value) -> str:
    """Text that is equal just for values that are computed in the same way."""
    return value.key if isinstance(value, Expression) else float(value).hex()


class Expression(np.lib.mixins.NDArrayOperatorsMixin):
    """An operation and its operands. The operation "argument" has the argument's position as its operand."""

    __slots__ = ("key", "operands", "operation")

    def __init__(self, operation: str, *operands: Value) -> None:
        self.operation, self.operands = operation, operands
        self.key = digest_of(operation, *map(key_of, operands))

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Value, **options: Any) -> Value:
        return apply(_FROM_BITWISE.get(ufunc.__name__, ufunc.__name__), *operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Value:
        return apply(function.__name__, *operands)

    def __bool__(self) -> bool:
        raise TypeError("A formula must branch through `where`, and join conditions with & and |.")


class Node(Expression):
    """An expression in the trace of a user's function. That is made for every call, so its key waits until needed."""

    __slots__ = ("_key",)

    def __init__(self, operation: str, *operands: Value) -> None:
        self.operation, self.operands, self._key = operation, operands, ""

    def _text(self) -> list[str]:
        return [self.operation, *(each._key for each in self.operands)]

    @property
    def key(self) -> str:  # type: ignore[override]
        """See `key_of`."""
        for step in () if self._key else cast(list[Node], steps([self], key=id)):
            step._key = step._key or digest_of(*step._text())
        return self._key


class Leaf(Node):
    """A node without operands, which holds its own `step` of the program."""

    __slots__ = ("step",)

    def __init__(self, *step: Any) -> None:
        self.operation, self.operands, self._key, self.step = step[0], (), "", step

    def _text(self) -> list[str]:
        return [repr(self.step)]


def arguments(count: int) -> tuple[Expression, ...]:
    """What a function of so many arguments is called on to trace it."""
    return tuple(Expression("argument", position) for position in range(count))


def is_truth(value: Value) -> bool:
    """Whether a value is true or false, and not a number."""
    if isinstance(value, Expression):
        return value.operation in COMPARISONS or value.operation in LOGIC
    return isinstance(value, bool | np.bool_)


def as_number(value: Value) -> Value:
    """A value with true as 1 and false as 0."""
    if not isinstance(value, Expression):
        return float(value)
    return Expression("number", value) if is_truth(value) else value


def _as_truth(value: Value) -> Value:
    return value if is_truth(value) else value != 0.0


def _logic(operation: str, operands: list[Value]) -> Value:
    """A constant operand either settles the result or has no effect, so no back end meets one."""
    for operand, other in zip(operands, operands[::-1], strict=True):
        if not isinstance(operand, Expression):
            settles = bool(operand) == (operation == "logical_or")
            return bool(operand) if settles else other
    return Expression(operation, *operands)


def _complement(one: Value, value: Value) -> Value | None:
    """1 minus a sigmoid, as the sigmoid of the opposite logit, which does not cancel. None for any other difference."""
    if isinstance(one, Expression) or one != 1.0:
        return None
    logit = value
    for operation in ("divide", "add", "exp", "negative"):
        if not isinstance(logit, Expression) or logit.operation != operation:
            return None
        logit = logit.operands[-1]
    return 1.0 / (1.0 + np.exp(logit)) if value.key == key_of(1.0 / (1.0 + np.exp(-logit))) else None


def apply(operation: str, *operands: Value) -> Value:
    """Record an operation, or carry it out if no operand is an expression."""
    function = OPERATIONS[operation]
    if not any(isinstance(operand, Expression) for operand in operands):
        with np.errstate(all="ignore"):
            return function(*operands)[()]
    if operation in LOGIC:
        return _logic(operation, [_as_truth(operand) for operand in operands])
    if operation == "number":
        return as_number(*operands)
    if operation == "subtract" and (complement := _complement(*operands)) is not None:
        return complement
    if operation != "where":
        return Expression(operation, *map(as_number, operands))
    condition, if_true, if_false = _as_truth(operands[0]), *map(as_number, operands[1:])
    if isinstance(condition, Expression):
        return Expression("where", condition, if_true, if_false)
    return if_true if condition else if_false


def steps(results: Iterable[Value], key: Callable[[Expression], Hashable] = key_of) -> list[Expression]:
    """The distinct expressions that some results are made of, each after its operands."""
    found: dict[Hashable, Expression] = {}
    # A loop in a user's function can make a chain that is too long for recursion.
    waiting = [result for result in results if isinstance(result, Expression)][::-1]
    while waiting:
        missing = [each for each in waiting[-1].operands if isinstance(each, Expression) and key(each) not in found]
        if missing:
            waiting += reversed(missing)
        else:
            step = waiting.pop()
            found.setdefault(key(step), step)
    return list(found.values())


def substitute(results: Sequence[Value], values: Sequence[Value]) -> tuple[Value, ...]:
    """Some results with other values in place of their arguments."""
    done: dict[str, Value] = {}

    def value_of(operand: Value) -> Value:
        return done[operand.key] if isinstance(operand, Expression) else operand

    for step in steps(results):
        if step.operation == "argument":
            done[step.key] = values[step.operands[0]]
        else:
            done[step.key] = apply(step.operation, *map(value_of, step.operands))
    return tuple(map(value_of, results))


def write_steps(
    results: Sequence[Value], templates: dict[str, str], write_constant: Callable[[float], str]
) -> tuple[list[tuple[str, str, bool]], list[str]]:
    """Source code for some results, given a language's template for each operation.

    Returns each step as its variable, its code and whether it is a truth value; and then the code of each result.
    """
    variables: dict[str, str] = {}
    statements = []

    def code_of(operand: Value) -> str:
        return variables[operand.key] if isinstance(operand, Expression) else write_constant(operand)

    for step in steps(results):
        operands = step.operands if step.operation == "argument" else map(code_of, step.operands)
        variables[step.key] = f"v{len(variables)}"
        statements.append((variables[step.key], templates[step.operation].format(*operands), is_truth(step)))
    return statements, [code_of(result) for result in results]
