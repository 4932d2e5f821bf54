"""Writes a formula as a C++ function."""

from collections.abc import Callable
from math import inf, isinf, isnan
from typing import Any

from ..._formulas.expressions import FUNCTIONS, arguments, as_number, write_steps

_TEMPLATES = {
    **{name: f"{name}({{}})" for name in (*FUNCTIONS, "floor", "ceil", "rint")},
    "argument": "arguments[{}]",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "absolute": "fabs({})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "signbit": "__double_as_longlong({}) < 0",
    "logical_and": "{} && {}",
    "logical_or": "{} || {}",
    "logical_not": "!{}",
    "number": "Number({})",
    "where": "{} ? {} : {}",
    "power": "pow({}, {})",
    "fmod": "fmod({}, {})",
    "hypot": "hypot({}, {})",
    "arctan": "atan({})",
    "positive_log": "log({})",
    "positive_log1p": "log1p({})",
    "positive_power": "pow({}, {})",
    "neg_log": "-log({})",
    "log_ratio": "log_ratio({}, {}, {})",
    "reflect": "__longlong_as_double(__double_as_longlong(UNBOUNDED) - __double_as_longlong(fabs({})))",
}


def _constant(value: float) -> str:
    if isnan(value):
        return "NOT_A_NUMBER"
    if isinf(value):
        return "UNBOUNDED" if value == inf else "(-UNBOUNDED)"
    return f"Number({value.hex()})"


def trace(function: Callable[..., Any], name: str, arity: int) -> str:
    """The C++ of a function of `arity` numbers, which reads them from one array and writes its results to another."""
    traced = function(*arguments(arity))
    results = [as_number(result) for result in (traced if isinstance(traced, tuple) else (traced,))]
    statements, codes = write_steps(results, _TEMPLATES, _constant)
    lines = [
        f"const {'bool' if is_truth else 'Number'} {variable} = {code};" for variable, code, is_truth in statements
    ]
    lines += [f"results[{index}] = {code};" for index, code in enumerate(codes)]
    body = "".join(f"    {line}\n" for line in lines)
    return f"template <class Number>\nINLINE void {name}(const Number* arguments, Number* results) {{\n{body}}}\n"
