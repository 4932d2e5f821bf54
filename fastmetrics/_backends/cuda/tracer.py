"""Turns a formula into a C++ function by calling it on symbols."""

from collections.abc import Callable
from math import inf, isinf, isnan
from typing import Any

from ..._formulas.language import Symbol, Terms, Value

_PRIMITIVES = {
    "where": "{} != 0 ? {} : {}",
    "floor": "floor({})",
    "log": "log({})",
    "log1p": "log1p({})",
    "log_ratio": "log_ratio({}, {}, {})",
    "neg_log": "-log({})",
    "exp": "exp({})",
    "power": "pow({}, {})",
}


def _operator(template: str, *, gives_truth: bool = False) -> Any:
    def method(self: "_Variable", *others: Value) -> "_Variable":
        return self.body.define(template, (self, *others), gives_truth)

    return method


class _Variable(Symbol):
    """A C++ variable. A truth value becomes 0 or 1 wherever it is used."""

    def __init__(self, body: "_Body", code: str) -> None:
        self.body, self.code = body, code

    def apply(self, primitive: str, arguments: Terms) -> Symbol:
        return self.body.define(_PRIMITIVES[primitive], arguments, gives_truth=False)

    def __bool__(self) -> bool:
        raise TypeError("A formula must branch through `where`, and join conditions with & and |.")

    __add__, __radd__ = _operator("{0} + {1}"), _operator("{1} + {0}")
    __sub__, __rsub__ = _operator("{0} - {1}"), _operator("{1} - {0}")
    __mul__, __rmul__ = _operator("{0} * {1}"), _operator("{1} * {0}")
    __truediv__, __rtruediv__ = _operator("{0} / {1}"), _operator("{1} / {0}")
    __neg__, __abs__ = _operator("-{}"), _operator("fabs({})")
    __lt__, __le__ = _operator("{} < {}", gives_truth=True), _operator("{} <= {}", gives_truth=True)
    __gt__, __ge__ = _operator("{} > {}", gives_truth=True), _operator("{} >= {}", gives_truth=True)
    __eq__, __ne__ = _operator("{} == {}", gives_truth=True), _operator("{} != {}", gives_truth=True)
    __and__ = __rand__ = _operator("{} && {}", gives_truth=True)
    __or__ = __ror__ = _operator("{} || {}", gives_truth=True)


def _code(value: Value) -> str:
    if isinstance(value, _Variable):
        return value.code
    if isnan(value):
        return "NOT_A_NUMBER"
    if isinf(value):
        return "UNBOUNDED" if value == inf else "(-UNBOUNDED)"
    return f"Number({float(value).hex()})"


class _Body:
    """The statements of a function, one for each operation."""

    def __init__(self) -> None:
        self.statements: list[str] = []

    def define(self, template: str, operands: Terms, gives_truth: bool) -> _Variable:
        name, expression = f"v{len(self.statements)}", template.format(*map(_code, operands))
        self.statements.append(f"const {'bool' if gives_truth else 'Number'} {name} = {expression};")
        return _Variable(self, f"Number({name})" if gives_truth else name)


def trace(function: Callable[..., Any], name: str, arity: int) -> str:
    """The C++ of a function of `arity` numbers, which reads them from one array and writes its results to another."""
    body = _Body()
    results = function(*(_Variable(body, f"arguments[{index}]") for index in range(arity)))
    for index, result in enumerate(results if isinstance(results, tuple) else (results,)):
        body.statements.append(f"results[{index}] = {_code(result)};")
    statements = "".join(f"    {statement}\n" for statement in body.statements)
    return f"template <class Number>\nINLINE void {name}(const Number* arguments, Number* results) {{\n{statements}}}\n"
