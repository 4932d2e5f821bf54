"""NumPy's functions of whole arrays, written for `Traced` ones. Each has NumPy's name and its usual arguments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import inf, nan
from sys import float_info
from typing import Any, TypeVar

import numpy as np

from .expressions import Expression, Node
from .options import as_option, is_option
from .recording import assume_vectors, fail, recording, refuse
from .traced import (
    COUNT,
    FUNCTIONS,
    ONE,
    ROWS,
    WIDTH,
    Cells,
    Positions,
    Term,
    Traced,
    apply,
    as_float,
    is_rows,
    stored_in,
    term_of,
)

Function = TypeVar("Function", bound=Callable[..., Any])

_COUNTS_IN_PYTHON = not isinstance(np.count_nonzero([]), np.generic)  # as before NumPy 2.3


def _named(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def cells_of(array: Any) -> Cells:
    """The cells of something that must be an array."""
    return term_of(array).cells or refuse("a single number as an array")


def _as_vector(array: Any, operation: str) -> None:
    if not cells_of(array).is_flat:
        assume_vectors(operation)


def _along(axis: Any, array: Any, operation: str) -> None:
    """The only axis of a vector means all the cells."""
    if axis not in (None, 0, -1):
        refuse(f"{operation} along an axis")
    if axis is not None:
        _as_vector(array, f"{operation} along an axis")


# Conversions.


@_named("astype")
def astype(x: Traced, dtype: Any, copy: bool | None = True) -> Traced:
    """The values in another dtype. One that has less room than float64 or int64 would change them."""
    term, dtype = term_of(x), np.dtype(dtype)
    if dtype == np.float64:
        converted = term_of(as_float(x))
    elif dtype == np.bool_:
        converted = term if term.kind == "b" else term_of(apply("not_equal", x, 0))
    elif dtype == np.int64 or (dtype == np.int32 and term.kind == "b"):
        whole = as_float(x) if term.kind == "b" else apply("trunc", x)
        converted = replace(term_of(whole), kind="i", sides=frozenset())
    else:
        refuse(f"the dtype {dtype}")
    may_be_same = dtype.kind == term.kind or bool(term.sides)
    return Traced(converted, x if may_be_same and not copy else None)


def asarray(x: Traced, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Traced:
    """NumPy does not hand this one over, so it needs a stand-in."""
    if dtype is not None:
        return astype(x, dtype, copy)
    return x if is_rows(x) and not copy else _copy(x)


@_named("copy")
def _copy(x: Traced, order: Any = None) -> Traced:
    return Traced(replace(term_of(x), is_python=False))


@_named("flatten")
def _flatten(x: Traced) -> Traced:
    if cells_of(x).of_columns:
        assume_vectors("a flattened column")
    return Traced(replace(term_of(x), cells=replace(cells_of(x), is_flat=True)))


@_named("ravel")
def _ravel(x: Traced) -> Traced:
    return Traced(term_of(_flatten(x)), x)


@_named("reshape")
def _reshape(x: Traced, shape: Any) -> Traced:
    if isinstance(shape, _Shape) and shape == _Shape(x):
        return Traced(term_of(x), x)
    return _ravel(x) if isinstance(shape, int | tuple) and shape in (-1, (-1,)) else refuse("another shape")


@_named("squeeze", "atleast_1d")
def _squeeze(x: Traced) -> Traced:
    return Traced(replace(term_of(x), cells=replace(cells_of(x), is_squeezed=True)), x)


@_named("item")
def _item(x: Traced) -> Traced:
    return refuse("item() on an array") if is_rows(x) else Traced(replace(term_of(x), is_python=True))


@_named("full_like")
def _full_like(x: Traced, fill_value: Any, dtype: Any = None) -> Traced:
    return stored_in(x if dtype is None else astype(x, dtype), fill_value)


FUNCTIONS["zeros_like"] = lambda x, dtype=None: _full_like(x, 0, dtype)
FUNCTIONS["ones_like"] = lambda x, dtype=None: _full_like(x, 1, dtype)


def filled(value: float, shape: Any, dtype: Any = float) -> Traced:
    """``np.zeros`` or ``np.ones`` of the shape or the length of an input."""
    if isinstance(shape, _Shape):
        return _full_like(shape.array, value, dtype)
    if term_of(shape).value.key not in (COUNT.key, ROWS.key):
        refuse("an array of another length than the inputs")
    assume_vectors("a new vector")
    return _full_like(Traced(Term(COUNT, "f", Cells())), value, dtype)


# Counting rows.


def _require_all_rows() -> None:
    if not recording.get().reduces:
        refuse("the whole of an array, and not one element at a time,")


def _reduced(reduction: str, *values: Expression) -> Expression:
    _require_all_rows()
    if recording.get().weights is not None:
        refuse("a reduction that sample_weight does not weigh")
    return Node(reduction, *values)


def _padded(x: Traced, filling: float) -> Expression:
    """An array's value for every cell of the inputs."""
    term, cells = term_of(x), cells_of(x)
    if cells.of_columns:
        assume_vectors("a reduction of a named column alone")
    return term.value if cells.mask is None else Node("where", cells.mask, term.value, term_of(filling).value)


@_named("size")
def size(x: Traced) -> Any:
    """The number of cells."""
    if not is_rows(x):
        return 1
    cells = cells_of(x)
    if cells.of_columns:
        assume_vectors("the size of a named column")
    return Traced(Term(_reduced("sum", ONE if cells.mask is None else cells.mask), "i", is_python=True))


def length(x: Traced) -> Any:
    """The number of rows."""
    cells = cells_of(x)
    if cells.is_flat:
        return size(x)
    if cells.is_squeezed:
        assume_vectors("the length of a squeezed array")
    return Traced(Term(Node("divide", _reduced("sum", ONE), WIDTH), "i", is_python=True))


@_named("ndim")
def _ndim(x: Traced) -> int:
    if is_rows(x):
        _as_vector(x, "the number of dimensions")
    return int(is_rows(x))


@dataclass(frozen=True, eq=False)
class _Shape:
    array: Traced

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Shape):
            return tuple(self) == other
        own, theirs = cells_of(self.array), cells_of(other.array)
        if own.is_flat != theirs.is_flat or own.of_columns or theirs.of_columns:
            assume_vectors("a comparison of shapes")
        return own.key == theirs.key or bool(size(self.array) == size(other.array))

    def __getitem__(self, axis: Any) -> Any:
        return length(self.array) if axis == 0 else tuple(self)[axis]

    def __len__(self) -> int:
        return _ndim(self.array)

    def __iter__(self) -> Iterator[Any]:
        return iter([length(self.array)] * len(self))

    def __repr__(self) -> str:
        return repr(self.array)


@_named("shape")
def _shape(x: Traced) -> Any:
    _require_all_rows()
    return _Shape(x) if is_rows(x) else ()


def is_shape(value: Any) -> bool:
    """Whether something stands for the shape of an array."""
    return isinstance(value, _Shape)


# Reductions.


def _reduction(*names: str) -> Callable[[Function], Function]:
    """Register a function of all the cells of one array, which thereby gains `axis`, `dtype` and `where`."""

    def register(function: Function) -> Function:
        def over_cells(x: Any, axis: Any = None, dtype: Any = None, *, where: Any = True, **options: Any) -> Any:
            _along(axis, x, names[0])
            x = x if dtype is None else astype(x, dtype)
            return function(x if where is True else x[where], **options)

        def without_nan(x: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
            _along(axis, x, names[0])
            options |= {"if_empty": nan} if names[0] in ("max", "min") else {}
            return over_cells(x[~np.isnan(x)], None, dtype, **options)

        FUNCTIONS.update(dict.fromkeys(names, over_cells) | {f"nan{names[0]}": without_nan})
        return function

    return register


@_reduction("sum")
def total(x: Traced) -> Traced:
    """The weighted sum."""
    term = term_of(x)
    value = _reduced("sum", _padded(x, 0.0)) if is_rows(x) else term_of(as_float(x)).value
    return Traced(Term(value, "i" if term.kind == "b" else term.kind, None, term.sides))


@_reduction("mean")
def _mean(x: Traced) -> Any:
    if not is_rows(x):
        return as_float(x)
    if cells_of(x).mask is not None:
        return total(x) / size(x)
    return Traced(Term(_reduced("mean", _padded(x, 0.0)), "f"))


def _covariance(a: Traced, b: Traced, ddof: float = 0) -> Any:
    """Without a mask this takes one pass. With `ddof`, a row of weight w counts as w rows."""
    if cells_of(a).mask is None and cells_of(b).mask is None:
        values = [_padded(a, 0.0)] if a is b else [_padded(a, 0.0), _padded(b, 0.0)]
        covariance = Traced(Term(_reduced("var" if a is b else "cov", *values), "f"))
    else:
        covariance = _mean((a - _mean(a)) * (b - _mean(b)))
    if not ddof and not is_option(ddof):
        return covariance
    count = total(apply("where", a == a, 1.0, 1.0))  # saved states know the count by this expression
    return covariance * count / np.maximum(count - ddof, 0.0)


@_reduction("var")
def _variance(x: Traced, ddof: float = 0) -> Any:
    return _covariance(x, x, ddof) if is_rows(x) else as_float(x) - x


@_reduction("std")
def _deviation(x: Traced, ddof: float = 0) -> Any:
    return np.sqrt(_variance(x, ddof))


def _extreme(reduction: str, x: Traced, if_empty: float | None = None) -> Any:
    term = term_of(x)
    if term.cells is None:
        return _copy(x)
    value = _reduced(reduction, _padded(x, -inf if reduction == "max" else inf))
    extreme = Traced(Term(value, term.kind, None, term.sides))
    if term.cells.mask is None:
        return extreme
    if if_empty is not None:
        return apply("where", size(x) == 0, if_empty, extreme)
    if size(x) == 0:
        fail(ValueError(f"The {reduction} of no rows is undefined, and this mask selects none."))
    return extreme


largest = _reduction("max", "amax")(partial(_extreme, "max"))
smallest = _reduction("min", "amin")(partial(_extreme, "min"))


@_reduction("ptp")
def _range(x: Traced) -> Any:
    return largest(x) - smallest(x)


@_reduction("count_nonzero")
def _count_nonzero(x: Traced) -> Traced:
    return Traced(replace(term_of(total(astype(x, bool))), is_python=_COUNTS_IN_PYTHON))


@_reduction("any")
def any_of(x: Traced) -> Any:
    """Whether any cell is not zero."""
    return total(astype(x, bool)) != 0


@_reduction("all")
def all_of(x: Traced) -> Any:
    """Whether no cell is zero."""
    return total(~astype(x, bool)) == 0


@_named("average")
def _average(a: Traced, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return FUNCTIONS["mean"](a, axis)
    _along(axis, a, "average")
    if term_of(weights).value is recording.get().weights and cells_of(a).mask is None:
        _as_vector(a, "weights for each row")
        return Traced(Term(Node("mean", _padded(a, 0.0)), "f"))
    weight = total(weights)
    if weight == 0:
        fail(ZeroDivisionError("The weights of np.average add up to zero."))
    return total(as_float(a) * weights) / weight


@_named("dot", "matmul", "inner", "vdot")
def _dot(a: Traced, b: Traced) -> Any:
    for each in (a, b):
        _as_vector(each, "a dot product")
    product = a * b
    return any_of(product) if term_of(product).kind == "b" else total(product)


@_named("norm")
def _norm(x: Traced, ord: float | None = None) -> Any:
    sizes: Any = abs(as_float(x))
    if ord is not None:
        _as_vector(x, "a norm with ord")
    if ord in (None, 2):
        return np.sqrt(total(sizes * sizes))
    if ord in (inf, -inf):
        return largest(sizes) if ord == inf else smallest(sizes)
    if ord == 0:
        return as_float(_count_nonzero(sizes))
    return total(sizes) if ord == 1 else total(sizes**ord) ** (1 / ord)


@dataclass(frozen=True)
class _Square:
    """A matrix of two rows and columns, or one of its rows, whose entries are worked out when they are picked."""

    entry: Callable[..., Any]
    axes: int = 2

    def __getitem__(self, index: Any) -> Any:
        places = index if isinstance(index, tuple) else (index,)
        if len(places) > self.axes or not all(isinstance(place, int) and -2 <= place < 2 for place in places):
            refuse("a whole matrix of covariances")
        picked = partial(self.entry, *places)
        return picked() if len(places) == self.axes else _Square(picked, 1)

    def __getattr__(self, name: str) -> Any:
        refuse("a whole matrix of covariances")


@_named("cov")
def _covariances(a: Traced, b: Traced, *, bias: bool = False, ddof: int | None = None) -> _Square:
    pair, lost = (as_float(a), as_float(b)), int(not bias) if ddof is None else ddof
    _as_vector(pair[0] + pair[1], "a matrix of covariances")
    return _Square(lambda row, column: _covariance(pair[row], pair[column], lost))


@_named("corrcoef")
def _correlations(a: Traced, b: Traced) -> _Square:
    covariances = _covariances(a, b, bias=True)

    def entry(row: int, column: int) -> Any:
        scaled = covariances[row, column] / np.sqrt(covariances[row, row]) / np.sqrt(covariances[column, column])
        return np.clip(scaled, -1.0, 1.0)

    return _Square(entry)


@_named("quantile")
def _quantile(x: Traced, q: Any, axis: Any = None, *, method: str = "linear") -> Any:
    if isinstance(q, list | tuple):
        return _Several(_quantile(x, each, axis, method=method) for each in q)
    if method != "linear" or isinstance(q, Traced) or not 0 <= q <= 1:
        refuse("a quantile with these arguments")
    _along(axis, x, "a quantile")
    x = as_float(x)
    if q in (0, 1):
        return _extreme("max" if q else "min", x, if_empty=nan)
    # The rows that a mask leaves out become NaN, which the reduction skips. A NaN among the others is the result.
    found = Traced(Term(_reduced("quantile", _padded(x, nan), term_of(float(q)).value), "f"))
    return apply("where", any_of(x != x), nan, found)


class _Several(tuple[Any, ...]):
    """Several quantiles, which can be picked or unpacked. NumPy would give an array, whose operators differ."""

    def __add__(self, other: Any) -> Any:
        refuse("an array of quantiles")

    __mul__ = __rmul__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __add__


@_named("percentile")
def _percentile(x: Traced, q: Any, *arguments: Any, **options: Any) -> Any:
    return _quantile(x, [each / 100 for each in q] if isinstance(q, list | tuple) else q / 100, *arguments, **options)


@_named("median")
def _median(x: Traced, axis: Any = None) -> Any:
    return _quantile(x, 0.5, axis)


def _skipping_nan(name: str, x: Traced, *arguments: Any, axis: Any = None, **options: Any) -> Any:
    if len(arguments) > (name != "median"):
        refuse(f"np.nan{name} along an axis")
    _along(axis, x, "a quantile")
    return FUNCTIONS[name](x[~np.isnan(x)], *arguments, **options)


FUNCTIONS.update({f"nan{name}": partial(_skipping_nan, name) for name in ("quantile", "percentile", "median")})


def of_numbers(name: str, numbers: Any) -> Any:
    """The sum, mean, max or min of a list of reduced values."""
    if any(map(is_rows, numbers)):
        refuse("a list of arrays")
    operation = {"max": "maximum", "min": "minimum"}.get(name, "add")
    result = reduce(partial(apply, operation), map(as_float, numbers))
    return result / len(numbers) if name == "mean" else result


# Element by element.


@_named("where")
def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) == 2:
        return apply("where", condition, *choices)
    return _nonzero(condition, *choices)


@_named("nonzero")
def _nonzero(x: Traced) -> Positions:
    return Positions(astype(x, bool))


@_named("flatnonzero")
def _flatnonzero(x: Traced) -> Positions:
    return _nonzero(x)[0]


@_named("select")
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = apply("where", condition, choice, default)
    return default


@_named("clip")
def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    raised = _copy(x) if low is None else apply("maximum", low, x)
    return raised if high is None else apply("minimum", high, raised)


@_named("round", "around")
def _round(x: Traced, decimals: int = 0) -> Any:
    """Half to even, by the steps that NumPy takes."""
    if not decimals and not is_option(decimals):
        rounded = apply("rint", x)
    else:
        # One of the two factors is 1, so an option's sign does not change the steps.
        up, down = as_option([10.0 ** max(decimals, 0), 10.0 ** max(-decimals, 0)])
        rounded = np.rint(_copy(x) * up / down) / up * down
    term = term_of(x)
    return Traced(replace(term_of(rounded), kind="i", sides=term.sides)) if term.kind == "i" else rounded


@_named("isclose")
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = as_float(a), as_float(b)
    are_close = ((np.abs(a - b) <= atol + rtol * np.abs(b)) & (np.abs(b) < inf)) | (a == b)
    return are_close | (np.isnan(a) & np.isnan(b)) if equal_nan else are_close


@_named("allclose")
def _allclose(*arguments: Any, **options: Any) -> Any:
    return _item(all_of(_isclose(*arguments, **options)))


@_named("array_equal")
def _array_equal(a: Traced, b: Traced) -> Any:
    return _item(all_of(a == b)) if is_rows(a) and is_rows(b) else refuse("np.array_equal with something else")


@_named("nan_to_num")
def _nan_to_num(x: Traced, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    high, low = float_info.max if posinf is None else posinf, -float_info.max if neginf is None else neginf
    return _select([np.isnan(x), x == inf, x == -inf], [nan, high, low], x)
