"""Runs a user's function on `Traced` values although it calls ``np.asarray``, ``float``, ``len`` or ``math.sqrt``.

Those cannot be handed over to an object, as NumPy's other functions are. So a copy of the function is run, whose
globals, closure and builtins hold stand-ins for them. The function, its module and NumPy are never changed.
"""

import builtins
import dis
import logging
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial, reduce
from operator import is_
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from . import numpy_functions as functions
from .recording import OF_USER, assume_vectors, fail, recording, refuse
from .traced import RowNumbers, Traced, apply, as_float, example_of, is_rows, term_of

MAX_WATCHED_ITEMS = 1000  # a longer list or dict is taken for a table that is only read


def _for_traced(real: Callable[..., Any], traced: Callable[..., Any]) -> Callable[..., Any]:
    """A function that does something else if its first argument is traced."""

    def stand_in(*arguments: Any, **options: Any) -> Any:
        is_traced = arguments and (isinstance(arguments[0], Traced) or functions.is_shape(arguments[0]))
        return (traced if is_traced else real)(*arguments, **options)

    return stand_in


class _Type(type):
    """Stands for a type that is called to convert a value. As a dtype or in `isinstance`, it is that type."""

    real_type: type
    convert: Callable[..., Any]

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        return _for_traced(cls.real_type, cls.convert)(*arguments, **options)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, cls.real_type)

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(kind, cls.real_type)

    def __eq__(cls, other: object) -> bool:
        return other is cls or other is cls.real_type

    def __hash__(cls) -> int:
        return hash(cls.real_type)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls.real_type, name)


def _type(real: type, convert: Callable[..., Any]) -> _Type:
    return _Type(real.__name__, (), {"real_type": real, "convert": staticmethod(convert), "dtype": np.dtype(real)})


def _as_python(dtype: type, value: Traced) -> Traced:
    if is_rows(value):
        refuse(f"{dtype.__name__}() on an array")
    return Traced(replace(term_of(functions.astype(value, dtype)), is_python=True))


def _by_type(ask: Callable[[Any], Any], value: Any) -> Any:
    """The answer to a question about a value's type, unless that depends on the dtypes of the inputs."""
    if not isinstance(value, Traced):
        return ask(value)
    answer = ask(example_of(value))
    if term_of(value).sides and answer != ask(example_of(Traced(replace(term_of(value), kind="f")))):
        refuse("the type of a number")
    return answer


def _isinstance(value: Any, kinds: Any) -> bool:
    return _by_type(lambda example: isinstance(example, kinds), value)


def _len(value: Any) -> Any:
    if isinstance(value, RowNumbers):
        value = value.mask[value.mask]
    return functions.length(value) if isinstance(value, Traced) else len(value)


def _along_rows(reduction: Callable[..., Any], array: Traced) -> Any:
    """Python's own reductions loop over the first axis."""
    if not functions.cells_of(array).is_flat:
        assume_vectors("one of Python's reductions")
    return reduction(array)


def _python_extreme(real: Callable[..., Any], beats: str, *arguments: Any, **options: Any) -> Any:
    """Python's `max` or `min`, without a branch for each comparison. The first of equals wins, and so does a NaN."""
    if len(arguments) == 1 and is_rows(arguments[0]) and not options:
        return _along_rows(functions.largest if real is max else functions.smallest, arguments[0])
    items = list(arguments[0]) if len(arguments) == 1 else arguments
    if options or not any(isinstance(item, Traced) for item in items):
        return real(items, **options)
    if any(map(is_rows, items)):
        refuse(f"Python's {real.__name__} on arrays")
    chosen = reduce(lambda best, item: apply("where", apply(beats, item, best), item, best), items)
    return Traced(replace(term_of(chosen), is_python=all(term_of(item).is_python for item in items)))


def _of_lists(name: str) -> Callable[..., Any]:
    def stand_in(values: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(values, list | tuple) and any(isinstance(each, Traced) for each in values):
            return refuse(f"np.{name} of a list") if arguments or options else functions.of_numbers(name, values)
        return getattr(np, name)(values, *arguments, **options)

    return stand_in


def _errstate(**settings: Any) -> Any:
    return np.errstate(**settings) if {*settings.values()} <= {"ignore", "warn"} else refuse("NumPy's errors")


def _from_math(name: str, operation: str) -> Callable[..., Any]:
    """One of `math`'s functions, which raises where NumPy's gives NaN or infinity for a finite number."""

    def stand_in(*numbers: Any) -> Any:
        if not any(isinstance(number, Traced) for number in numbers):
            return getattr(math, name)(*numbers)
        if any(map(is_rows, numbers)):
            refuse(f"math.{name} on an array")
        if name == "log" and len(numbers) == 2:
            return stand_in(numbers[0]) / stand_in(numbers[1])
        result = getattr(np, operation)(*map(as_float, numbers))
        if name in ("floor", "ceil", "trunc"):
            return _as_python(int, result)
        if term_of(result).kind == "f" and name not in ("fabs", "tanh", "atan", "hypot"):
            _require_in_domain(name, as_float(numbers[0]), result)
        return Traced(replace(term_of(result), is_python=True))

    return stand_in


def _require_in_domain(name: str, number: Any, result: Any) -> None:
    is_infinite = np.isinf(result) & np.isfinite(number)
    is_outside = np.isnan(result) & ~np.isnan(number)
    if is_outside | is_infinite if name.startswith("log") else is_outside:
        fail(ValueError("math domain error"))
    if name in ("exp", "expm1", "cosh", "sinh", "pow") and is_infinite:
        fail(OverflowError("math range error"))


def _unconditional(real: Callable[..., Any]) -> Callable[..., Any]:
    """Every branch is traced, so one must not say anything."""

    def stand_in(*arguments: Any, **options: Any) -> Any:
        return (
            refuse("a message that depends on the data") if recording.get().decisions else real(*arguments, **options)
        )

    return stand_in


_MATH = "sqrt exp expm1 log log1p log2 log10 fabs floor ceil trunc sin cos sinh cosh tanh hypot isnan isinf isfinite"
_STAND_INS: dict[Any, Any] = {
    **{real: _for_traced(real, functions.asarray) for real in (np.asarray, np.asanyarray, np.ascontiguousarray)},
    np.array: _for_traced(np.array, partial(functions.asarray, copy=True)),
    np.zeros: _for_traced(np.zeros, partial(functions.filled, 0)),
    np.ones: _for_traced(np.ones, partial(functions.filled, 1)),
    np.isscalar: _for_traced(np.isscalar, lambda value: isinstance(value, Traced) and not is_rows(value)),
    np.errstate: _errstate,
    np.seterr: lambda **settings: refuse("np.seterr"),
    np.float64: _type(np.float64, as_float),
    **{getattr(np, name): _of_lists(name) for name in ("sum", "mean", "max", "min")},
    **{getattr(math, name): _from_math(name, name) for name in _MATH.split()},
    math.pow: _from_math("pow", "power"),
    math.atan: _from_math("atan", "arctan"),
    warnings.warn: _unconditional(warnings.warn),
    print: _unconditional(print),
    float: _type(float, partial(_as_python, float)),
    int: _type(int, partial(_as_python, int)),
    type: _type(type, lambda value: _by_type(type, value) if isinstance(value, Traced) else tuple),
    isinstance: _isinstance,
    len: _len,
    sum: _for_traced(sum, partial(_along_rows, functions.total)),
    any: _for_traced(any, partial(_along_rows, lambda array: _as_python(bool, functions.any_of(array)))),
    all: _for_traced(all, partial(_along_rows, lambda array: _as_python(bool, functions.all_of(array)))),
    max: partial(_python_extreme, max, "greater"),
    min: partial(_python_extreme, min, "less"),
}
_BY_IDENTITY = {id(real): stand_in for real, stand_in in _STAND_INS.items()}
_BUILTINS = {name: _BY_IDENTITY.get(id(value), value) for name, value in vars(builtins).items()}


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of every function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


@lru_cache(maxsize=1024)
def _keeps_state(code: CodeType) -> bool:
    """Whether a function assigns to a global or to a variable of its closure, which a copy would not pass on."""
    instructions = (instruction for each in codes_in(code) for instruction in dis.get_instructions(each))
    return any(
        each.opname == "STORE_GLOBAL" or (each.opname == "STORE_DEREF" and each.argval in code.co_freevars)
        for each in instructions
    )


def _package_of(function: Any) -> str:
    return str(getattr(function, "__module__", "")).partition(".")[0]


def _is_ours(function: FunctionType) -> bool:
    return str(function.__globals__.get("__name__")).startswith("fastmetrics.")


def is_users(function: Any, package: str) -> bool:
    """Whether something is a Python function of the user's, whose metric is in some package, and not a library's."""
    if not isinstance(function, FunctionType) or _is_ours(function):
        return False
    return _package_of(function) == package or "-packages" not in function.__code__.co_filename


def package_behind(function: Any) -> str:
    """The top-level package of a function, or of the one that a partial calls."""
    return _package_of(partial(function).func)


def _items(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


class _Attributes:
    """Stands for a module or a logger."""

    def __init__(self, real: Any, stand_in: Callable[[Any], Any]) -> None:
        self.__real, self.__stand_in = real, stand_in

    def __getattr__(self, name: str) -> Any:
        return self.__stand_in(getattr(self.__real, name))


def _is_random(value: Any) -> bool:
    """Whether something is a module of random numbers, or one of their generators or its methods."""
    if isinstance(value, ModuleType):
        return value.__name__ in ("random", "numpy.random")
    owner = value.__self__ if isinstance(value, MethodType | BuiltinMethodType) else value
    module = type(owner).__module__
    return module == "random" or module.startswith("numpy.random")


class _Random:
    """A trace would freeze its numbers, and would use up some of the user's."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        refuse("random numbers")

    __getattr__ = __call__


class StandIns:
    """The stand-ins of one run of a function. `of_metric` gives that of one of this package's metrics, or None."""

    def __init__(self, function: Callable[..., Any], of_metric: Callable[["StandIns", Any], Any]) -> None:
        self._package, self._of_metric = package_behind(function), of_metric
        self._builtins = _BUILTINS | {"__import__": self._import}
        self._containers: list[tuple[Any, Any]] = []

    def _import(self, *arguments: Any, **options: Any) -> Any:
        return self._stand_in(builtins.__import__(*arguments, **options))

    def call(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        """Call a copy of a function, a partial, a method or an object."""
        if isinstance(function, partial):
            return self.call(self._stand_in(function.func), *function.args, *arguments, **function.keywords | options)
        if isinstance(function, MethodType):
            return self.call(function.__func__, function.__self__, *arguments, **options)
        if isinstance(function, FunctionType):
            function = self._of_metric(self, function) or self._copied(function)
        elif isinstance(type(function).__call__, FunctionType) and not isinstance(function, type):
            return self.call(type(function).__call__, function, *arguments, **options)
        return function(*arguments, **options)

    def _copied(self, function: FunctionType) -> Callable[..., Any]:
        code, own = function.__code__, function.__globals__
        if _is_ours(function):
            return function
        if _keeps_state(code):
            refuse(f"{function.__name__}, which assigns to a global or nonlocal variable,")
        names = {name for each in codes_in(code) for name in each.co_names} | {"__name__", "__package__"}
        namespace = {name: self._stand_in(own[name]) for name in names if name in own}
        namespace |= {"__builtins__": self._builtins, OF_USER: True}
        cells = tuple(map(self._copied_cell, function.__closure__ or ()))
        copy = FunctionType(code, namespace, function.__name__, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy

    def _copied_cell(self, cell: CellType) -> CellType:
        with suppress(ValueError):  # the cell is still empty
            return CellType(self._stand_in(cell.cell_contents))
        return cell

    def _stand_in(self, value: Any) -> Any:
        if id(value) in _BY_IDENTITY:
            return _BY_IDENTITY[id(value)]
        if value is logging or isinstance(value, logging.Logger):
            return _Attributes(value, lambda member: _unconditional(member) if callable(member) else member)
        if _is_random(value):
            return _Random()
        if isinstance(value, ModuleType):
            return _Attributes(value, self._stand_in)
        if type(value) in (list, dict, set) and len(value) <= MAX_WATCHED_ITEMS:
            self._containers.append((value, value.copy()))
            return self._containers[-1][1]
        if isinstance(value, FunctionType) and (metric := self._of_metric(self, value)):
            return metric
        if isinstance(value, partial) or is_users(value, self._package):
            return lambda *arguments, **options: self.call(value, *arguments, **options)
        return value

    def require_no_change(self) -> None:
        """Refuse a run that has changed its copy of a list, a dict or a set from outside the function."""
        for real, copy in self._containers:
            before, after = _items(real), _items(copy)
            if len(before) != len(after) or not (isinstance(real, set) or all(map(is_, before, after))):
                refuse(f"a {type(real).__name__} from outside, which it changes")
