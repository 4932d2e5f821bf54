"""Traces a user's NumPy function into a `Program`: a list of steps made of Python builtins.

A program is data. It can be stored, compared and sent to a worker, and running it runs none of the user's code.
"""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from .numpy_operations import ROW_OPERATIONS, TRUTH_OPERATIONS

#: A step is an operation's name and the positions of the earlier steps that are its operands. The exceptions are
#: ["input", i], ["constant", value] and ["option", value]. The last step is the result.
Program = list[list[Any]]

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

_USE_WHERE = "Choose with np.where(condition, a, b), np.minimum or np.maximum, and join conditions with & and |."
_USE_MASK = "To use some rows, mask the others: np.where(mask, x, 0).sum() / mask.sum() is their mean."
_USE_MEAN = "Use mean() to divide by the number of rows, or (0 * y_true + 1).sum() for the number itself."
_NO_CONVERSION = "Leave it out: the inputs act as float64 arrays already, and the result is returned as a float."
_NO_ORDER = (
    "Nothing that orders or moves rows fits one pass. Use a built-in, such as median_absolute_error, or plain NumPy."
)
_WAYS_ROUND = {
    **dict.fromkeys(("size", "shape", "ndim"), _USE_MEAN),
    **dict.fromkeys(("sort", "argsort", "median", "quantile", "percentile", "cumsum", "diff", "unique"), _NO_ORDER),
    **dict.fromkeys(("ravel", "flatten", "reshape", "squeeze", "values", "to_numpy", "copy"), _NO_CONVERSION),
    "average": "Use mean(), which sample_weight weighs.",
    "count_nonzero": "Use (x != 0).sum().",
    "any": "Use (x != 0).sum() > 0.",
    "all": "Use (x == 0).sum() == 0.",
    **dict.fromkeys(("dot", "matmul"), "Use (a * b).sum()."),
}
_ALLOWED = (
    "Use arithmetic, comparisons, abs, sign, sqrt, square, power, exp, expm1, log, log1p, log2, log10, tanh, minimum, "
    "maximum, clip, where, floor, ceil and round, and the reductions sum, mean, var, std, max and min."
)


class NotTraceable(TypeError):
    """A user's function does something that one pass over the rows cannot."""

    def __init__(self, operation: str, way_round: str = _ALLOWED) -> None:
        super().__init__(f"A metric's formula cannot use {operation}. {way_round}")

    def __reduce__(self) -> tuple[Any, ...]:
        return TypeError, self.args


class _FloatOption(float):
    """A number that the caller chose. Unlike a literal, it never shapes the kernel, so a new value compiles nothing."""


class _IntOption(int):
    """Like `_FloatOption`."""


def as_option(value: Any) -> Any:
    """An option's value, marked as one if it is a number."""
    if isinstance(value, bool | np.bool_) or not isinstance(value, Real):
        return value
    return _IntOption(value) if isinstance(value, int | np.integer) else _FloatOption(value)


def _refusal(operation: str, way_round: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise NotTraceable(operation, way_round)

    return refuse


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """What a user's function gets in place of an array, or of a value reduced from one."""

    def __init__(
        self, operation: str, operands: Sequence[Any], is_reduced: bool = False, is_truth: bool = False
    ) -> None:
        self._operation, self._operands, self._is_reduced, self._is_truth = operation, operands, is_reduced, is_truth

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        target = options.pop("out", (None,))[0]
        if method != "__call__" or options:
            raise NotTraceable(
                f"np.{ufunc.__name__}.{method}"
                if method != "__call__"
                else f"np.{ufunc.__name__} with {', '.join(options)}="
            )
        result = _apply(
            _ALIASES.get(ufunc.__name__, ufunc.__name__), operands, ufunc.__name__.startswith(("bitwise", "invert"))
        )
        if not isinstance(target, Traced) or target._is_reduced:
            return result
        # As with an array, an operation in place is seen under every name for it. Earlier results keep the old value.
        target.__dict__.update(result.__dict__)
        return target

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        name = function.__name__
        if name == "where" and len(operands) == 3:
            return _apply("where", operands)
        if name == "clip":
            bounds = {{"a_min": "min", "a_max": "max"}.get(key, key): value for key, value in options.items()}
            return Traced.clip(*operands, **bounds)
        if name not in _METHODS or not operands:
            raise NotTraceable(f"np.{name}", _WAYS_ROUND.get(name, _ALLOWED))
        return getattr(operands[0], _METHODS[name])(*operands[1:], **options)

    def _reduce(self, reduction: str, axis: Any, options: dict[str, Any]) -> "Traced":
        if axis is not None or options:
            option = "axis" if axis is not None else next(iter(options))
            raise NotTraceable(f"{reduction} with {option}=", f"A reduction runs over all the cells. {_USE_MASK}")
        if self._is_reduced:
            return self.astype(float) - self if reduction == "var" else self
        return Traced(reduction, [_snapshot(self)], True, self._is_truth and reduction in ("max", "min"))

    def sum(self, axis: None = None, **options: Any) -> "Traced":
        """The weighted sum of all the cells."""
        return self._reduce("sum", axis, options)

    def mean(self, axis: None = None, **options: Any) -> "Traced":
        """The weighted mean of all the cells."""
        return self._reduce("mean", axis, options)

    def var(self, axis: None = None, *, ddof: float = 0, **options: Any) -> Any:
        """The weighted variance of all the cells. With `ddof`, a row of weight w counts as w rows."""
        variance = self._reduce("var", axis, options)
        if not ddof and not isinstance(ddof, _IntOption | _FloatOption):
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
        if not decimals:
            return _apply("rint", (self,))
        factor = 10.0 ** abs(decimals)
        return np.rint(self * factor) / factor if decimals > 0 else np.rint(self / factor) * factor

    def astype(self, dtype: Any) -> "Traced":
        """The values as float64, which is how they are computed."""
        if np.dtype(dtype) != np.float64:
            raise NotTraceable(f"astype({np.dtype(dtype)})", "Use astype(float), a comparison, or np.floor.")
        return _apply("positive", (self,))

    def item(self) -> "Traced":
        """A reduced value itself."""
        if not self._is_reduced:
            raise NotTraceable("item() on rows", "Reduce them first.")
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise NotTraceable(f".{name}", _WAYS_ROUND.get(name, _ALLOWED))

    def __round__(self, ndigits: int = 0) -> Any:
        return self.round(ndigits)

    __bool__ = _refusal("`if`, `and`, `or`, `not`, or Python's min and max on the data", _USE_WHERE)
    __getitem__ = __setitem__ = _refusal("indexing", _USE_MASK)
    __iter__ = _refusal(
        "a loop over the rows, or Python's sum, sorted or zip", "Use NumPy's operations on whole arrays."
    )
    __len__ = _refusal("len", _USE_MEAN)
    __float__ = __int__ = _refusal(
        "float(), int() or the math module", f"Use NumPy's function of that name. {_NO_CONVERSION}"
    )
    __array__ = _refusal("np.asarray or np.array", _NO_CONVERSION)


def _snapshot(value: Any) -> Traced:
    """An operand as it is now, whatever is later done to it in place."""
    if isinstance(value, Traced):
        return Traced(value._operation, value._operands, value._is_reduced, value._is_truth)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(value, Real | np.bool_):
        raise NotTraceable(
            f"a {type(value).__name__} as an operand", "Only y_true, y_pred and single numbers can take part."
        )
    if isinstance(value, bool | np.bool_):
        return Traced("constant", [bool(value)], is_truth=True)
    return Traced("option" if isinstance(value, _IntOption | _FloatOption) else "constant", [float(value)])


def _apply(operation: str, given: Sequence[Any], takes_only_truths: bool = False) -> Traced:
    if operation not in ROW_OPERATIONS:
        raise NotTraceable(f"np.{operation}", _WAYS_ROUND.get(operation, _ALLOWED))
    operands = list(map(_snapshot, given))
    levels = {operand._is_reduced for operand in operands if operand._operation not in ("constant", "option")}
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

    def place_of(value: Traced) -> int:
        if id(value._operands) not in places:
            operands = [place_of(each) if isinstance(each, Traced) else each for each in value._operands]
            places[id(value._operands)] = len(program)
            program.append([value._operation, *operands])
        return places[id(value._operands)]

    place_of(result)
    return program


def trace(function: Callable[..., Any], inputs: int, options: dict[str, Any], reduces: bool) -> Program:
    """The program of a function of some arrays. If it `reduces`, its result is one number, and otherwise one a row."""
    arrays = [Traced("input", [index]) for index in range(inputs)]
    result = function(*arrays, **{name: as_option(value) for name, value in options.items()})
    if not isinstance(result, Traced):
        raise TypeError(f"A metric's formula must compute its result from its arrays, but it returned {result!r}.")
    if result._is_reduced != reduces:
        wanted = (
            "reduce its rows to one number, with sum, mean, var, std, max or min"
            if reduces
            else "work element by element"
        )
        raise TypeError(f"This metric's formula must {wanted}.")
    return _program_of(result)
