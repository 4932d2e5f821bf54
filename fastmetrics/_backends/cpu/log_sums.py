"""Sums a `neg_log` term with few logarithms, by multiplying several rows' probabilities first."""

from typing import NamedTuple

import numpy as np

from ..._formulas.expressions import Expression, Value
from ..._formulas.language import Formula, where
from ..view import Array
from .compiling import step
from .intrinsics import add_in_any_order
from .maths import neg_log

FACTORS = 16  # probabilities of at least 2**-60 whose product is still a normal number
MIN_MEAN = 2.0**-9  # each product rounds by 2**-53, which would show in a smaller mean loss
RUN = 384  # single logarithms are added up this many at a time, which bounds the rounding without vectors too


class LogTerm(NamedTuple):
    """A formula taken apart. Its term at `place` is a weight times the `neg_log` of a probability."""

    rest: Formula  #: with 0 for that term
    factors: Formula  #: the probability and the weight
    place: int

    @property
    def is_weighted(self) -> bool:
        """Whether the weight can be anything but 1."""
        weight = self.factors.results[1]
        return isinstance(weight, Expression) or weight != 1.0


def _factors_of(term: Value) -> tuple[Value, Value] | None:
    """The probability and the weight of a `neg_log` that may have been `weighed`."""
    if not isinstance(term, Expression):
        return None
    if term.operation == "neg_log":
        return term.operands[0], 1.0
    if term.operation == "multiply" and (inner := _factors_of(term.operands[0])):
        return inner[0], inner[1] * term.operands[1]
    is_masked = term.operation == "where" and isinstance(term.operands[2], float) and term.operands[2] == 0.0
    if is_masked and (inner := _factors_of(term.operands[1])):
        return where(term.operands[0], inner[0], 1.0), where(term.operands[0], inner[1], 1.0)
    return None


def log_term_of(formula: Formula) -> LogTerm | None:
    """A formula's first sum that can be taken with few logarithms, if it has one."""
    sums, maxima = formula.results[: formula.sums], formula.results[formula.sums :]
    for place, term in enumerate(sums):
        if factors := _factors_of(term):
            rest = Formula(formula.arity, (*sums[:place], 0.0, *sums[place + 1 :]), maxima)
            return LogTerm(rest, Formula(formula.arity, factors), place)
    return None


@step
def total_neg_log(probabilities: Array, weights: Array, has_weights: bool, size: int) -> float:
    """The sum of the `neg_log` of the first `size` probabilities. The weights are read only if it `has_weights`."""
    total, is_weighted = 0.0, False
    for i in range(size if has_weights else 0):
        is_weighted |= weights[i] != 1.0
    stride = 0 if is_weighted else size // FACTORS
    for i in range(stride):
        product = 1.0
        for factor in range(FACTORS):
            product *= probabilities[np.uint64(i + factor * stride)]
        total = add_in_any_order(total, neg_log(product))
    done = stride * FACTORS
    if total < MIN_MEAN * done:
        total, done = 0.0, 0
    for start in range(done, size, RUN):
        subtotal = 0.0
        for i in range(np.uint64(start), np.uint64(min(start + RUN, size))):
            weight = weights[i] if is_weighted else 1.0
            subtotal = add_in_any_order(subtotal, neg_log(probabilities[i]) * weight)
        total += subtotal
    return total
