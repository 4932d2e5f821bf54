"""What each option may be: its type for a checker, and the rule that a call applies, which goes by its name."""

from collections.abc import Callable, Sequence
from math import inf
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Protocol, TypedDict, get_args

import numpy as np
from numpy.typing import NDArray

from .._aggregations.vocabulary import Label
from .._inputs.arrays import ArrayLike


class SupportsArray(Protocol):
    """An array or a column of any library. Unlike a sequence, a misspelt option is not one."""

    def __array__(self) -> Any: ...


#: Predictions for which an array result is known to be NumPy's. A result is in its predictions' library, so any
#: other is typed as `Array`, which a checker leaves open.
HostArray = NDArray[Any] | Sequence[Any]

# Each of these holds the values of an option that give one kind of result, so that an overload can name them.
Average = Literal["binary", "micro", "macro", "weighted", "samples"]
AreaAverage = Literal["micro", "macro", "weighted", "samples"]
RawValues = Literal["raw_values"]
OutputMean = Literal["uniform_average"] | Sequence[float] | SupportsArray
VarianceMean = OutputMean | Literal["variance_weighted"]

EntropyMean = Literal["arithmetic", "geometric", "min", "max"]
KappaWeights = Literal["linear", "quadratic"]
MultiClass = Literal["raise", "ovr", "ovo"]
Normalize = Literal["true", "pred", "all"]
ZeroDivision = Literal["warn"] | float


class RatioOptions(TypedDict, total=False):
    """The options of `recall_score` and its kin that have no bearing on the type of the result."""

    labels: ArrayLike | None
    pos_label: Label
    sample_weight: ArrayLike | None
    zero_division: ZeroDivision


class Allowed(NamedTuple):
    """A test of an option's value, and how to describe the values that pass."""

    holds: Callable[[Any], bool]
    wording: str

    def __or__(self, other: "Allowed") -> "Allowed":
        """Either."""
        return Allowed(lambda value: self.holds(value) or other.holds(value), f"{self.wording} or {other.wording}")


def one_of(*choices: str | None) -> Allowed:
    """Any of some strings, or None."""
    wording = " or ".join(filter(None, [", ".join(map(repr, choices[:-1])), repr(choices[-1])]))
    return Allowed(lambda value: (value is None or isinstance(value, str)) and value in choices, wording)


def number(holds: Callable[[Any], bool], wording: str, kind: type = Real) -> Allowed:
    """A number that passes a test."""
    return Allowed(lambda value: isinstance(value, kind) and holds(value), wording)


NONE = one_of(None)
NAN = number(lambda x: x != x, "NaN")
BOOLEAN = Allowed(lambda value: isinstance(value, bool | np.bool_), "a bool")
LABEL = Allowed(lambda value: isinstance(value, Real | str | np.bool_), "a label")
ARRAY = Allowed(lambda value: hasattr(value, "__len__") and not isinstance(value, str | dict), "an array")
COUNT = number(lambda x: x >= 1, "an integer of at least 1", Integral)
MULTIOUTPUT = one_of("raw_values", "uniform_average") | ARRAY
VARIANCE_MULTIOUTPUT = one_of("raw_values", "uniform_average", "variance_weighted") | ARRAY
AREA_AVERAGE = one_of(*get_args(AreaAverage), None)
NORMALIZE = one_of(*get_args(Normalize), None)
ZERO_OR_ONE = one_of("warn") | number(lambda x: x in (0, 1), "0, 1")

#: The rule for an option of each name, unless a metric gives its own.
RULES = {
    "adjusted": BOOLEAN,
    "alpha": number(lambda x: 0 <= x <= 1, "a number from 0 to 1"),
    "average": one_of(*get_args(Average), None),
    "average_method": one_of(*get_args(EntropyMean)),
    "beta": number(lambda x: x >= 0, "a number of at least 0"),
    "confidence_level": number(lambda x: 0 < x < 1, "a number between 0 and 1"),
    "digits": number(lambda x: x >= 0, "an integer of at least 0", Integral),
    "drop_intermediate": BOOLEAN,
    "eps": number(lambda x: 0 <= x < inf, "a number of at least 0") | NONE,
    "force_finite": BOOLEAN,
    "ignore_ties": BOOLEAN,
    "k": COUNT | NONE,
    "log_base": number(lambda x: 0 < x < inf, "a positive number"),
    "max_fpr": number(lambda x: 0 < x <= 1, "a number above 0 and up to 1") | NONE,
    "metric_func": Allowed(callable, "a function"),
    "metric_params": Allowed(lambda value: isinstance(value, dict), "a dict") | NONE,
    "multi_class": one_of(*get_args(MultiClass)),
    "multioutput": MULTIOUTPUT,
    "normalize": BOOLEAN,
    "output_dict": BOOLEAN,
    "pos_label": LABEL | NONE,
    "power": number(lambda x: -inf < x <= 0 or 1 <= x < inf, "a number of at most 0 or at least 1"),
    "samplewise": BOOLEAN,
    "scale_by_half": BOOLEAN | one_of("auto"),
    "sparse": BOOLEAN,
    "warn_for": Allowed(lambda value: isinstance(value, list | tuple | set), "a list, tuple or set"),
    "weights": one_of(*get_args(KappaWeights), None),
    "zero_division": ZERO_OR_ONE | NAN,
}
