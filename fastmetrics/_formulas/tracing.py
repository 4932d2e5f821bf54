"""Traces a user's NumPy function into a `Program`: a list of steps made of Python builtins.

A program is data. It can be stored, compared and sent to a worker, and running it runs none of the user's code.
"""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from .numpy_operations import ROW_OPERATIONS, TRUTH_OPERATIONS
from .options import as_option, is_option
from .refusals import NO_CONVERSION, USE_MASK, USE_MEAN, USE_WHERE, NoSuchAttribute, NotTraceable, way_round

#: A step is an operation's name and the positions of the earlier steps that are its operands. The exceptions are
#: ["input", i], ["constant", value] and ["option", value]. The last step is the result.
Program = list[list[Any]]

NUMBERS = ("constant", "option")
LEAVES = (*NUMBERS, "input")
REDUCTIONS = ("sum", "mean", "var", "max", "min")

_ALIASES = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
    "fabs": "absolute",
    "float_power": "power",
}
_FOR_TRUTHS = {"add": "logical_or", "maximum": "logical_or", "multiply": "logical_and", "minimum": "logical_and"}
_METHODS = {name: name for name in (*REDUCTIONS, "std", "clip", "round")} | {
    "amax": "max",
    "amin": "min",
    "around": "round",
}


def _refusal(operation: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise NotTraceable(operation, advice)

    return refuse


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """What a user's function gets in place of an array, or of a value reduced from one."""

    def __init__(
        self, operation: str, operands: Sequence[Any], is_reduced: bool = False, is_truth: bool = False
    ) -> None:
        self._operation, self._operands, self._is_reduced, self._is_truth = operation, operands, is_reduced, is_truth

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        target = options.pop("out", (None,))[0]
        if method != "__call__":
            raise NotTraceable(f"np.{ufunc.__name__}.{method}")
        if options:
            raise NotTraceable(f"np.{ufunc.__name__} with {next(iter(options))}=", f"Leave that out. {USE_WHERE}")
        result = _apply(
            _ALIASES.get(ufunc.__name__, ufunc.__name__), operands, ufunc.__name__.startswith(("bitwise", "invert"))
        )
        if target is None or getattr(target, "_is_reduced", False):
            return result
        if not isinstance(target, Traced):
            raise NotTraceable("an operation in place on an array of its own", "Write total = total + x.")
        # As with an array, an operation in place is seen under every name for it. Earlier results keep the old value.
        vars(target).update(vars(result.astype(float) if result._is_truth and not target._is_truth else result))
        return target

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        name = function.__name__
        if name == "where" and len(operands) == 1:
            raise NotTraceable("np.where with one argument", USE_MASK)
        if name == "where" and len(operands) == 3:
            return _apply("where", operands)
        if name == "clip":
            bounds = {{"a_min": "min", "a_max": "max"}.get(key, key): value for key, value in options.items()}
            return Traced.clip(*operands, **bounds)
        if name not in _METHODS or not operands:
            raise NotTraceable(f"np.{name}", way_round(name))
        return getattr(operands[0], _METHODS[name])(*operands[1:], **options)

    def _reduce(self, reduction: str, axis: Any, options: dict[str, Any]) -> "Traced":
        if axis is not None or options:
            option = "axis" if axis is not None else next(iter(options))
            raise NotTraceable(f"{reduction} with {option}=", f"A reduction runs over all the cells. {USE_MASK}")
        stays_as_it_is = reduction in ("max", "min")
        if not self._is_reduced:
            return Traced(reduction, [_snapshot(self)], True, self._is_truth and stays_as_it_is)
        if reduction == "var":
            return self.astype(float) - self
        return self if stays_as_it_is else self.astype(float)

    def sum(self, axis: None = None, **options: Any) -> "Traced":
        """The weighted sum of all the cells."""
        return self._reduce("sum", axis, options)

    def mean(self, axis: None = None, **options: Any) -> "Traced":
        """The weighted mean of all the cells."""
        return self._reduce("mean", axis, options)

    def var(self, axis: None = None, *, ddof: float = 0, **options: Any) -> Any:
        """The weighted variance of all the cells. With `ddof`, a row of weight w counts as w rows."""
        variance = self._reduce("var", axis, options)
        if not ddof and not is_option(ddof):
            return variance
        count = np.where(self == self, 1.0, 1.0).sum()
        return variance * count / np.maximum(count - ddof, 0.0)

    def std(self, axis: None = None, **options: Any) -> Any:
        """The square root of `var`."""
        return np.sqrt(self.var(axis, **options))

    def max(self, axis: None = None, **options: Any) -> "Traced":
        """The largest of the cells that have weight."""
        return self._reduce("max", axis, options)

    def min(self, axis: None = None, **options: Any) -> "Traced":
        """The smallest of the cells that have weight."""
        return self._reduce("min", axis, options)

    def clip(self, min: Any = None, max: Any = None) -> Any:
        """The values, limited to some bounds."""
        raised = self if min is None else _apply("maximum", (min, self))
        return raised if max is None else _apply("minimum", (max, raised))

    def round(self, decimals: int = 0) -> Any:
        """The values rounded half to even, by the steps that NumPy takes."""
        if not decimals and not is_option(decimals):
            return _apply("rint", (self,))
        # One of the two factors is 1, so an option's sign does not change the steps.
        up, down = as_option([10.0 ** max(decimals, 0), 10.0 ** max(-decimals, 0)])
        return np.rint(self * up / down) / up * down

    def astype(self, dtype: Any, copy: bool = True) -> "Traced":
        """The values as float64, which is how they are computed."""
        if np.dtype(dtype) != np.float64:
            raise NotTraceable(
                f"astype({np.dtype(dtype)})", "Use astype(float), x != 0 for a truth value, or np.floor."
            )
        return _apply("positive", (self,))

    def item(self) -> "Traced":
        """A reduced value itself."""
        if not self._is_reduced:
            raise NotTraceable("item() on rows", "Reduce them first.")
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise (NotTraceable if hasattr(np.ndarray, name) else NoSuchAttribute)(f".{name}", way_round(name))

    def __round__(self, ndigits: int = 0) -> Any:
        return self.round(ndigits)

    __bool__ = _refusal("`if`, `and`, `or`, `not`, or Python's min and max on the data", USE_WHERE)
    __getitem__ = __setitem__ = _refusal("indexing", USE_MASK)
    __iter__ = _refusal(
        "a loop over the rows, or Python's sum, sorted or zip", "Use NumPy's operations on whole arrays."
    )
    __len__ = _refusal("len", USE_MEAN)
    __float__ = __int__ = __trunc__ = _refusal(
        "float(), int() or the math module", f"For math.sqrt and its like, use NumPy's. For float(): {NO_CONVERSION}"
    )
    __array__ = _refusal(
        "np.asarray, np.array, or a function that calls them",
        f"{NO_CONVERSION} In place of a list, as in np.mean([a, b]), use arithmetic or np.maximum.",
    )


def _snapshot(value: Any) -> Traced:
    """An operand as it is now, whatever is later done to it in place."""
    if isinstance(value, Traced):
        return Traced(value._operation, value._operands, value._is_reduced, value._is_truth)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(value, Real | np.bool_):
        raise NotTraceable(
            f"an operand of type {type(value).__name__}",
            "Only y_true, y_pred and single numbers can take part. Pass weights as sample_weight.",
        )
    if isinstance(value, bool | np.bool_):
        return Traced("constant", [bool(value)], is_truth=True)
    return Traced("option" if is_option(value) else "constant", [float(value)])


def _apply(operation: str, given: Sequence[Any], takes_only_truths: bool = False) -> Traced:
    if operation not in ROW_OPERATIONS:
        raise NotTraceable(f"np.{operation}", way_round(operation))
    operands = list(map(_snapshot, given))
    levels = {operand._is_reduced for operand in operands if operand._operation not in NUMBERS}
    if len(levels) > 1:
        raise NotTraceable(
            "a reduced value row by row, as in y - y.mean()",
            "That takes two passes. Use var() or std(), multiply the expression out, or pass the value as an option.",
        )
    are_truths = all(operand._is_truth for operand in operands[operation == "where" :])
    if takes_only_truths and not are_truths:
        raise NotTraceable("&, |, ^ or ~ on numbers", "Compare first, in parentheses: (y_true > 0) & (y_pred > 0).")
    if are_truths and operation in ("subtract", "negative"):
        raise NotTraceable("- on truth values, which NumPy refuses too", "Use astype(float) first.")
    operation = _FOR_TRUTHS.get(operation, operation) if are_truths else operation
    is_truth = operation in TRUTH_OPERATIONS or (are_truths and operation in ("where", "absolute"))
    return Traced(operation, operands, any(levels), is_truth)


def _program_of(result: Traced) -> Program:
    program: Program = []
    places: dict[int, int] = {}  # snapshots of one value share their list of operands
    waiting = [result]  # a loop in the user's function can make a chain that is too long for recursion
    while waiting:
        value = waiting.pop()
        missing = [each for each in value._operands if isinstance(each, Traced) and id(each._operands) not in places]
        if missing:
            waiting += [value, *reversed(missing)]
        elif id(value._operands) not in places:
            operands = [places[id(each._operands)] if isinstance(each, Traced) else each for each in value._operands]
            places[id(value._operands)] = len(program)
            program.append([value._operation, *operands])
    return program


def trace(function: Callable[..., Any], inputs: int, options: dict[str, Any], reduces: bool) -> Program:
    """The program of a function of some arrays. If it `reduces`, its result is one number, and otherwise one a row."""
    arrays = [Traced("input", [index]) for index in range(inputs)]
    result = function(*arrays, **options)
    if not isinstance(result, Traced):
        found = f"a {type(result).__name__}" if isinstance(result, tuple | list | dict) else repr(result)
        raise TypeError(
            f"A metric's formula must compute one result from its arrays, but it returned {found}. For several "
            f"results, give an evaluator a metric for each: they share one pass."
        )
    if result._is_reduced != reduces:
        wanted = (
            "reduce its rows to one number, with sum, mean, var, std, max or min"
            if reduces
            else "work element by element"
        )
        raise TypeError(f"This metric's formula must {wanted}.")
    return _program_of(result)
