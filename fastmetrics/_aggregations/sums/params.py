"""Parameters of formulas, some of which depend on the dtype of the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from math import sqrt

import numpy as np

from ..._backends.protocol import Params
from ..._backends.view import View
from ..._formulas.dtypes import OVERFLOW_SCALE, OfInput


class ByDtype(Enum):
    """Stands for a parameter that depends on the precision of the scores."""

    EPSILON = "epsilon"
    SUM_TOLERANCE = "tolerance"  #: how far from 1 a loss lets probabilities sum before it warns

    def value_for(self, scores: View) -> float:
        """The parameter for some scores. Floats of up to 32 bits have float32's precision."""
        epsilon = 2.0**-23 if scores.data.dtype.itemsize <= 4 and scores.kind == "f" else 2.0**-52
        return epsilon if self is ByDtype.EPSILON else sqrt(epsilon) + 1e-8


@dataclass(frozen=True)
class Rounded:
    """Stands for a number that scores are compared with. As in NumPy and PyTorch, it is rounded to their dtype."""

    value: float

    def value_for(self, scores: View) -> float:
        """The parameter for some scores."""
        if scores.kind != "f" or scores.data.dtype.itemsize >= 8:
            return self.value
        return _rounded(self.value, "bfloat16" if scores.bfloat16 else scores.data.dtype.char)


@lru_cache
def _rounded(value: float, dtype: str) -> float:
    with np.errstate(over="ignore"):
        if dtype != "bfloat16":
            return float(np.array(value, dtype))
        bits = int(np.float32(value).view(np.uint32))
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000  # a bfloat16 is the upper half of a float32
    return float(np.uint32(nearest_even).view(np.float32))


Param = float | ByDtype | Rounded | OfInput


def _value_for(param: OfInput, view: View) -> float:
    if param.asks == "rounded":
        return Rounded(param.value).value_for(view)
    if param.asks == "is_boolean":
        return float(view.kind == "b")
    return OVERFLOW_SCALE if view.kind in "iu" else 1.0


def _number(param: Param, scores: View, target: View | None) -> float:
    if isinstance(param, OfInput):
        view = scores if param.side else target
        assert view is not None
        return _value_for(param, view)
    return param.value_for(scores) if isinstance(param, ByDtype | Rounded) else param


def resolved(params: Sequence[Param], scores: View, target: View | None = None) -> Params:
    """Parameters as numbers. The target is needed for those of users' formulas."""
    if not params:
        return ()
    return tuple([param if isinstance(param, float) else _number(param, scores, target) for param in params])
