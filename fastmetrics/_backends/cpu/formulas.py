"""Writes a formula as one flat function for Numba."""

from collections.abc import Callable
from functools import cache
from math import inf, nan
from typing import Any

import numpy as np

from ..._formulas.expressions import LIBRARY_FUNCTIONS, write_steps
from ..._formulas.language import Formula, Terms, shared
from . import intrinsics, maths

_TEMPLATES = {
    **{name: f"np.{name}({{}})" for name in ("floor", "ceil", "rint", "sqrt", *LIBRARY_FUNCTIONS)},
    "argument": "arguments[{}]",
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "absolute": "abs({})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "signbit": "as_int64({}) < 0",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_not": "not {}",
    "number": "choose({}, 1.0, 0.0)",
    "where": "choose({}, {}, {})",
    "power": "{} ** {}",
    "fmod": "np.fmod({}, {})",
    "hypot": "np.hypot({}, {})",
    "exp": "exp({})",
    "log": "log({})",
    "log1p": "log1p({})",
    "positive_log": "positive_log({})",
    "positive_log1p": "positive_log1p({})",
    "positive_power": "positive_power({}, {})",
    "neg_log": "neg_log({})",
    "log_ratio": "log_ratio({}, {}, {})",
    "reflect": "reflect({})",
}
_NAMES: dict[str, Any] = vars(intrinsics) | vars(maths) | {"__name__": __name__, "np": np, "inf": inf, "nan": nan}


@cache
def compiled(formula: Formula) -> Callable[[tuple[float, ...]], Terms]:
    """A formula as a function that kernels can call, with its arguments as one tuple of float64.

    It is named by the formula's digest, so a kernel that is named after it is never stale in the disk cache.
    """
    name = f"formula_{formula.digest}"
    statements, results = write_steps(formula.results, _TEMPLATES, lambda constant: f"({constant!r})")
    lines = [f"def {name}(arguments):"]
    lines += [f"    {variable} = {code}" for variable, code, _ in statements]
    lines += [f"    return ({''.join(f'{result}, ' for result in results)})"]
    namespace = dict(_NAMES)
    exec("\n".join(lines), namespace)
    function: Callable[[tuple[float, ...]], Terms] = shared(namespace[name])
    return function
