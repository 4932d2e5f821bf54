"""`Traced`: what a user's function gets in place of an array. It builds expressions by NumPy's rules.

Where those rules are not modelled in full, it refuses, and the function takes the plain route.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, NoReturn

import numpy as np

from .expressions import Expression, Leaf, Node
from .numpy_operations import ROW_OPERATIONS, TRUTH_OPERATIONS
from .options import is_option
from .recording import assume_vectors, fail, recording, refuse

#: NumPy's functions by name, as `numpy_functions` registers them. Those that arrays have as methods are those too.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

_ALIASES = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
    "fabs": "absolute",
    "float_power": "power",
}
_FOR_TRUTHS = {"add": "logical_or", "maximum": "logical_or", "multiply": "logical_and", "minimum": "logical_and"}
_KEEP_INTEGERS = {
    "add", "subtract", "multiply", "negative", "absolute", "where", "positive", "square", "sign", "minimum", "maximum",
    "fmin", "fmax", "floor_divide", "remainder", "fmod", "power", "floor", "ceil", "trunc",
}  # fmt: skip

ONE, WIDTH = Leaf("constant", 1.0), Leaf("width")
COUNT = Node("sum", ONE)  #: of all the cells
ROWS = Node("divide", COUNT, WIDTH)

Kind = Literal["b", "i", "f"]


@dataclass(frozen=True, eq=False)
class Cells:
    """Which cells of the inputs an array has a value for."""

    mask: Expression | None = None
    is_flat: bool = False  #: whether it is a vector even if the inputs are not
    is_squeezed: bool = False  #: whether it has lost the axis of the rows, if there is just one of those
    of_columns: bool = False  #: whether it is made of named columns alone, which may have one value for a whole row

    @property
    def key(self) -> str:
        """Text that is equal for the same cells."""
        return "all" if self.mask is None else self.mask.key


ALL_CELLS = Cells()


@dataclass(slots=True, eq=False)
class Term:
    """An expression, with what NumPy would know of its value. It is never changed."""

    value: Expression
    kind: Kind
    cells: Cells | None = None  #: None for a single number
    #: For the kind "i": it is that only if these inputs are not floats. None stands for a named column.
    sides: frozenset[int | None] = frozenset()
    is_python: bool = False  #: whether it is one of Python's own numbers, which raise where NumPy's warn


def _refusal(operation: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **options: refuse(operation)


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """An array, or a value that has been reduced from one. It may share its memory with a `base`."""

    def __init__(self, term: Term, base: "Traced | None" = None) -> None:
        self._term = term
        self._writes: list[int] = [0] if base is None else base._writes
        self._writes_seen = self._writes[0]

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        name, (target,), chosen = ufunc.__name__, options.pop("out", (None,)), options.pop("where", True)
        if method != "__call__":
            refuse(f"np.{name}.{method}")
        if name == "matmul" and target is None:
            return call(name, *operands, **options)
        if options or (target is None and chosen is not True):
            refuse(f"np.{name} with {next(iter(options), 'where')}=")
        if name.startswith(("bitwise", "invert")) and any(term_of(each).kind != "b" for each in operands):
            refuse("&, |, ^ or ~ on numbers")
        result = apply(_ALIASES.get(name, name), *operands)
        if target is None:
            return result
        if not is_rows(target):
            refuse("an operation in place on an array of its own")
        return overwrite(target, result if chosen is True else apply("where", chosen, result, target))

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        if function.__module__ not in ("numpy", "numpy.linalg"):
            refuse(f"{function.__module__}.{function.__name__}")
        return call(function.__name__, *operands, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        getattr(example_of(self), name)  # so that ``hasattr(y_true, "values")`` is false, as it is for an array
        if name not in FUNCTIONS:
            refuse(f".{name}")
        return call(name, self) if name in ("size", "shape", "ndim") else partial(call, name, self)

    def __bool__(self) -> bool:
        if is_rows(self):
            refuse("`if`, `and`, `or` or `not` on an array")
        return recording.get().decide(term_of(self if self._term.kind == "b" else self != 0).value)

    def __getitem__(self, index: Any) -> "Traced":
        return Traced(replace(term_of(self), cells=_selected(self, index)))

    def __setitem__(self, index: Any, value: Any) -> None:
        own, new, cells = term_of(self), term_of(value), _selected(self, index)
        if new.cells is not None:
            if new.cells.key != cells.key:
                refuse("an assignment between different rows")
            new = replace(new, cells=own.cells)
        mask = index.mask if isinstance(index, Positions) else index
        result = term_of(apply("where", mask, _stored(Traced(new), own), self))
        overwrite(self, Traced(replace(own, value=result.value)))

    def __round__(self, ndigits: int | None = None) -> Any:
        if is_rows(self):
            refuse("Python's round on an array")
        if ndigits is not None and self._term.is_python:  # which rounds the exact value, and not its product with 10
            return Traced(replace(self._term, value=Node("python_round", self._term.value, term_of(ndigits).value)))
        rounded = term_of(call("round", self, ndigits or 0))
        if ndigits is None:
            return Traced(replace(rounded, kind="i", sides=frozenset(), is_python=True))
        return Traced(rounded)

    def __deepcopy__(self, memo: Any = None) -> "Traced":
        return Traced(term_of(self))

    __copy__ = __deepcopy__
    __iter__ = _refusal("a loop over the rows")
    __len__ = __array__ = _refusal("a function that needs a real array")
    __float__ = __int__ = __index__ = __trunc__ = _refusal("a function that needs a real number")

    def __repr__(self) -> str:
        """A debugger or a report of an error may ask once the run is over."""
        return refuse("a value as text") if recording.get(None) else "<a stand-in for an array or a number>"

    def __format__(self, specification: str) -> str:
        return repr(self)


@dataclass(frozen=True, eq=False)
class Positions:
    """What ``np.nonzero`` gives. It can only select the rows of its mask."""

    mask: Traced

    def __getitem__(self, axis: Any) -> "Positions":
        if axis != 0 or not isinstance(axis, int):
            refuse("the positions of rows")
        assume_vectors("the positions of rows")
        return RowNumbers(self.mask)

    __iter__ = __len__ = __bool__ = __array__ = __eq__ = __getattr__ = _refusal("the positions of rows")


class RowNumbers(Positions):
    """The positions along the only axis."""

    __getitem__ = _refusal("the positions of rows")


def call(name: str, *operands: Any, **options: Any) -> Any:
    """One of NumPy's functions."""
    if name not in FUNCTIONS:
        refuse(f"np.{name}")
    try:
        return FUNCTIONS[name](*operands, **options)
    except TypeError:
        refuse(f"np.{name} with these arguments")  # an earlier refusal stays the reason


def is_rows(value: Any) -> bool:
    """Whether something stands for an array."""
    return isinstance(value, Traced) and value._term.cells is not None


def example_of(value: Traced) -> Any:
    """Something of the type that a value would really have."""
    example: Any = np.zeros(1, {"b": bool, "i": int, "f": float}[value._term.kind])
    if is_rows(value):
        return example
    return example.item() if value._term.is_python else example[0]


def term_of(value: Any) -> Term:
    """An operand as it is now, whatever is later done to it in place."""
    if isinstance(value, Traced):
        if value._writes_seen != value._writes[0]:
            refuse("an array whose memory may have been changed through another")
        return value._term
    if type(value) in (float, int):
        return Term(Leaf("constant", float(value)), "f" if type(value) is float else "i", is_python=True)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(value, Real | np.bool_):
        refuse(f"an operand of type {type(value).__name__}")
    is_python = not isinstance(value, np.generic)
    if isinstance(value, bool | np.bool_):
        return Term(Leaf("constant", bool(value)), "b", is_python=is_python)
    leaf = Leaf("option" if is_option(value) else "constant", float(value))
    return Term(leaf, "i" if isinstance(value, Integral) else "f", is_python=is_python)


def _common_cells(terms: Sequence[Term]) -> Cells | None:
    arrays = [term.cells for term in terms if term.cells is not None]
    if not arrays or arrays.count(arrays[0]) == len(arrays):
        return arrays[0] if arrays else None
    if len({cells.key for cells in arrays}) > 1:
        refuse("arrays of different rows together")
    if len({cells.is_flat for cells in arrays}) > 1:
        assume_vectors("a flattened array beside one that is not")
    is_squeezed, of_columns = any(each.is_squeezed for each in arrays), all(each.of_columns for each in arrays)
    return replace(arrays[0], is_squeezed=is_squeezed, of_columns=of_columns)


def apply(operation: str, *operands: Any) -> Traced:
    """An operation of NumPy's that works element by element."""
    if operation not in ROW_OPERATIONS:
        refuse(f"np.{operation}")
    terms = list(map(term_of, operands))
    cells, typed = _common_cells(terms), terms[operation == "where" :]
    if cells is not None and operation in ("isnan", "isfinite"):
        recording.get().looks_for_nan = True
    kinds = {term.kind for term in typed}
    are_truths = kinds == {"b"}
    if are_truths and operation in ("subtract", "negative"):
        refuse("- on truth values")
    operation = _FOR_TRUTHS.get(operation, operation) if are_truths else operation
    value = Node(operation, *[term.value for term in terms])
    if operation in TRUTH_OPERATIONS or (are_truths and operation in ("where", "absolute")):
        return Traced(Term(value, "b", cells))
    if operation in _KEEP_INTEGERS and "f" not in kinds:
        return Traced(Term(value, "i", cells, typed[0].sides | typed[-1].sides))
    return Traced(Term(value, "f", cells))


def as_float(value: Any) -> Traced:
    """A copy in float64."""
    return Traced(replace(term_of(apply("positive", value)), kind="f", sides=frozenset()))


def overwrite(target: Traced, result: Traced) -> Traced:
    """Change an array in place. That is seen under every name for it, while earlier results keep the old value."""
    old, new = term_of(target), term_of(result)
    _common_cells([old, new])
    if old.kind == "b" and new.kind != "b":
        refuse("numbers stored in an array of truth values")
    if new.kind == "b" and old.kind != "b":
        new = replace(old, value=term_of(as_float(result)).value)
    target._writes[0] += 1
    target._term, target._writes_seen = replace(new, cells=new.cells or old.cells), target._writes[0]
    return target


def _selected(array: Traced, index: Any) -> Cells:
    """The cells that a mask selects."""
    mask = index.mask if isinstance(index, Positions) else index
    if not (is_rows(array) and is_rows(mask) and term_of(mask).kind == "b"):
        refuse("an index that is not a mask")
    sides = term_of(array), term_of(mask)
    cells = _common_cells(sides)
    assert cells is not None
    if any(term.cells and term.cells.of_columns for term in sides):
        assume_vectors("a mask with a named column")
    chosen = term_of(mask).value
    return Cells(chosen if cells.mask is None else Node("logical_and", cells.mask, chosen), is_flat=True)


def _stored(value: Traced, array: Term) -> Any:
    """A value as an array would hold it. One of integers drops the fraction, and its dtype may be an input's."""
    new = term_of(value)
    if array.kind == "f" or new.kind == "b" or (new.kind == array.kind == "i" and new.sides <= array.sides):
        return value
    if array.kind == "b":
        return value != 0
    if None in array.sides:
        refuse("an assignment to an array that has a named column's dtype")
    stored = apply("trunc", value)
    for side in sorted(array.sides - {None}):  # type: ignore[type-var]
        stored = apply("where", Traced(Term(Leaf("is_integer", side), "b")), stored, value)
    return stored


def stored_in(array: Traced, value: Any) -> Traced:
    """An array like another, which holds one number throughout."""
    own = term_of(array)
    if is_rows(value) or own.cells is None:
        refuse("an array that is filled with another")
    return Traced(replace(own, value=term_of(_stored(Traced(term_of(value)), own)).value))


# Python's own numbers differ from NumPy's: they raise when divided by zero, and its truth values are integers.

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_UFUNCS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_SIDED = (*_ARITHMETIC, "and", "or", "xor")


def _is_python(value: Any) -> bool:
    if isinstance(value, Traced):
        return value._term.is_python
    return isinstance(value, Real) and not isinstance(value, np.generic)


def _in_python(name: str, is_reflected: bool, *operands: Any) -> Any:
    """An operator on Python's numbers."""
    terms = list(map(term_of, operands[::-1] if is_reflected else operands))
    if (
        name in ("eq", "ne")
        and terms[0].kind == "i"
        and not terms[0].sides
        and terms[0].value.key == terms[1].value.key
    ):
        return name == "eq"  # as in a check that two lengths are equal
    if name == "invert":
        refuse("~ on one of Python's numbers")
    if name in (*_ARITHMETIC, "neg", "pos", "abs"):
        terms = [replace(term, kind="i") if term.kind == "b" else term for term in terms]
        terms = [replace(term, value=_as_number(term.value)) for term in terms]
    numbers = [Traced(replace(term, is_python=False)) for term in terms]
    if name in ("truediv", "floordiv", "mod") and _may_be_zero(terms[1].value) and numbers[1] == 0:
        fail(ZeroDivisionError("division by zero"))
    result = getattr(np.lib.mixins.NDArrayOperatorsMixin, f"__{name}__")(*numbers)
    return Traced(replace(term_of(result), is_python=True))


def _as_number(value: Expression) -> Expression:
    return Node("positive", value) if value.operation in TRUTH_OPERATIONS else value


def _may_be_zero(value: Expression) -> bool:
    if isinstance(value, Leaf) and value.operation in ("constant", "option"):
        return not value.step[1]
    return value.key not in (COUNT.key, ROWS.key)


def _operator(name: str, form: str) -> Callable[..., Any]:
    """NumPy's operator, unless the operands are Python's numbers. A single number is never changed in place."""
    for_arrays = getattr(np.lib.mixins.NDArrayOperatorsMixin, f"__{form}{name}__")
    for_numbers = getattr(np.lib.mixins.NDArrayOperatorsMixin, f"__{form.strip('i')}{name}__")
    ufunc = _UFUNCS.get(name)

    def operator(self: Traced, *others: Any) -> Any:
        if self._term.cells is not None:
            if ufunc and form != "i" and all(type(other) in (Traced, float, int) for other in others):
                return (
                    apply(ufunc, *others, self) if form else apply(ufunc, self, *others)
                )  # as NumPy would, but sooner
            return for_arrays(self, *others)
        if _is_python(self) and all(map(_is_python, others)):
            return _in_python(name, form == "r", self, *others)
        return for_numbers(self, *others)

    return operator


def _operators() -> Iterator[tuple[str, str]]:
    yield from ((name, form) for name in _SIDED for form in ("", "r", "i"))
    yield from ((name, "") for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"))


for _name, _form in _operators():
    setattr(Traced, f"__{_form}{_name}__", _operator(_name, _form))
