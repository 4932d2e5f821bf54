"""What a metric may need to know about the rows. Each need is answered by a summary with a leading group axis.

A need only describes. The rows of a call, the partitions of a Dask collection and the state of an evaluator each have
their own way to answer it, and equal needs are answered once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from math import sqrt
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from .._backends.protocol import Params
from .._backends.view import View
from .._formulas.language import Formula, RowFormula
from .._inputs.checks import Rule

Label = Any  # a Python int, float, bool or str
Kind = Literal["binary", "multiclass", "multilabel", "regression", "ranking"]
Domain = tuple[Rule | None, ...]  # what a formula demands of the target and of the prediction, besides being finite

#: Which binary problems are meant: each column against its own target; all their cells pooled; each ordered pair of
#: classes; or whether the best class is right, with its probability as the score.
Scope = Literal["columns", "pooled", "pairs", "top"]


class TaskInfo(NamedTuple):
    """What is known of the predictions before their values are read. A metric declares its needs from this."""

    kind: Kind
    columns: int = 1  #: of scores, labels or outputs; 0 for an evaluator's outputs until it has had a batch
    classes: Sequence[Label] | None = None  #: those that an evaluator declares; a call finds its own
    ignored: Label | None = None  #: a declared class that is never a target, and so is left out of averages
    from_logits: bool = False  #: whether an evaluator's binary scores are logits
    averages_present: bool = False  #: whether averages leave out the classes that do not occur


class Need:
    """The base of the needs."""


class Source(Protocol):
    """Some rows, or what has been kept of them."""

    @property
    def task(self) -> TaskInfo:
        """What the rows are."""

    def summarize(self, wanted: Sequence[Need]) -> list[Any]:
        """The summary for each need."""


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


Param = float | ByDtype | Rounded


def resolved(params: Sequence[Param], scores: View) -> Params:
    """Parameters as numbers."""
    if not params:
        return ()
    return tuple([param.value_for(scores) if isinstance(param, ByDtype | Rounded) else param for param in params])


@dataclass(frozen=True)
class RowCount(Need):
    """The number of rows, as the weight of some `Sums`."""


@dataclass(frozen=True)
class AtHand(Need):
    """The `Source` itself if its rows can be read again, and otherwise None. It serves rare second looks."""


# Sums.


@dataclass(frozen=True)
class CellNeed(Need):
    """A formula of a target and a prediction. For scores, the target is 1 for a positive and otherwise 0."""

    formula: Formula
    params: tuple[Param, ...] = ()
    domain: Domain = field(default=(), compare=False)
    #: Whether NaN reports a bad row. If not, it is a result like any other, and rows of weight 0 are left out.
    validates: bool = True

    def __hash__(self) -> int:
        return hash(self.formula.digest)  # a small call looks needs up often enough to notice hashing every field


class Sums(CellNeed):
    """The `Sums` of the formula in each column."""


class Moments(CellNeed):
    """The `Moments` of the formula's one or two values in each column."""


@dataclass(frozen=True)
class RowSums(Need):
    """The `Sums` of a formula of whole rows of scores. See `Backend.sum_rows` for the last two fields."""

    formula: RowFormula
    params: tuple[Param, ...] = ()
    domain: Domain = field(default=(), compare=False)
    discounts: tuple[float, ...] | None = None
    break_ties: bool = False


@dataclass(frozen=True)
class SumsToOne(Need):
    """`Sums` whose one maximum says whether any row of probabilities is far from summing to 1.

    The second term of `loss` is the largest such distance, which usually settles the question.
    """

    loss: RowSums


@dataclass(frozen=True)
class Distributions(Need):
    """None. Rows of scores that do not sum to 1 are refused."""


@dataclass(frozen=True)
class ClassWeights(Need):
    """`Sums` with a column for each class or label: the weight of its positives, and that of its negatives."""


@dataclass(frozen=True)
class Bins(Need):
    """`Sums` with a column for each equally wide bin of probability: the positives, and the probabilities."""

    count: int
    scope: Scope = "columns"


@dataclass(frozen=True)
class LightestRow(Need):
    """`Sums` whose one maximum is the reciprocal of the smallest weight above 0."""

    scope: Scope = "columns"


# Counts.


@dataclass(frozen=True)
class Matches(Need):
    """`Sums` of the rows that are wholly right, of the others, and of the wrong cells per column."""


@dataclass(frozen=True)
class ClassCounts(Need):
    """The `ClassCounts` of the classes that occur or are declared, or of the columns of indicator matrices."""


@dataclass(frozen=True)
class Confusion(Need):
    """The `Confusion` of the given labels or of all. If `whole`, integer weights give exact integer counts."""

    labels: tuple[Label, ...] | None = None
    whole: bool = False


@dataclass(frozen=True)
class LabelRowSums(Need):
    """The `Sums` of a formula of whole rows of predicted labels, perhaps of only some columns."""

    formula: RowFormula
    params: Params = ()
    columns: tuple[int, ...] | None = None
    weighted: bool = True


@dataclass(frozen=True)
class RowOutcomes(Need):
    """An array of each row's tn, fp, fn and tp over some columns of indicator matrices, times its weight."""

    columns: tuple[int, ...] | None = None


# Ranks.


@dataclass(frozen=True)
class Areas(Need):
    """The `AreaTable` of some binary problems."""

    scope: Scope = "columns"


@dataclass(frozen=True)
class Curves(Need):
    """The `Curves` of some binary problems."""

    scope: Scope = "columns"


# What takes all the rows of a regression, and more than one look at them.


class RowsNeed(Need):
    """The base of the needs for which an evaluator keeps every row."""


@dataclass(frozen=True)
class Quantiles(RowsNeed):
    """An array of the q-quantile of the target, or of the absolute error, for each group and output."""

    q: float
    of_error: bool = False


@dataclass(frozen=True)
class Baseline(RowsNeed):
    """The `Sums` of a loss when the prediction is the target's q-quantile, or its mean if q is None."""

    loss: Sums
    q: float | None = None


@dataclass(frozen=True)
class RankMoments(RowsNeed):
    """The `Moments` of the midranks of the target and of the prediction."""
