"""Scores that are a ratio of two weighted sums of tn, fp, fn and tp, such as precision and recall."""

from functools import lru_cache, partial
from math import inf

import numpy as np

from ..._aggregations.scaling import quotient
from ..._backends.protocol import Params
from ..._backends.view import Array
from ..._formulas.labels import row_ratio
from ..._formulas.language import RowFormula
from ..spec import CLASSIFICATION, MACRO_BY_DEFAULT, SHARE, Declaration
from .averaging import declare_count_score

Mix = tuple[float, float, float, float]  # how much tn, fp, fn and tp each count


class Ratio:
    """A `CountScore` that divides one mix of the outcomes by another."""

    def __init__(self, name: str, numerator: Mix, denominator: Mix, lacking: str) -> None:
        self.name, self.lacking = name, lacking
        self._mixes = np.array([numerator, denominator], np.float64)

    def of(self, outcomes: Array) -> Array:
        """See `CountScore`."""
        numerator, denominator = self._mixes.dot(outcomes.reshape(-1, 4).T)
        return quotient(numerator, denominator).reshape(outcomes.shape[:-1])

    def of_rows(self) -> tuple[str, RowFormula, Params]:
        """See `CountScore`."""
        mixes = tuple(self._mixes.ravel().tolist())
        return f"ratio{mixes}", row_ratio, mixes


NO_POSITIVES = "nothing is truly positive"
NO_POSITIVES_AT_ALL = "nothing is truly positive or predicted so"

PRECISION = Ratio("precision", (0, 0, 0, 1), (0, 1, 0, 1), "nothing is predicted positive")
RECALL = Ratio("recall", (0, 0, 0, 1), (0, 0, 1, 1), NO_POSITIVES)


@lru_cache
def f_score(beta: float) -> Ratio:
    """The F-score. It is the precision at a beta of 0, and the recall at infinity."""
    square = float(beta) * float(beta)
    if square in (0, inf):
        # As in scikit-learn, the limits never warn: their name is not one that `warn_for` can hold.
        return Ratio("limiting f-score", (0, 0, 0, 1), (0, 0, 1, 1) if square else (0, 1, 0, 1), "")
    return Ratio("f-score", (0, 0, 0, 1 + square), (0, 1, square, 1 + square), NO_POSITIVES_AT_ALL)


def declare_ratio(ratio: Ratio, higher_is_better: bool = True) -> Declaration:
    """The declaration of a ratio that has the options of `recall_score`."""
    return Declaration(
        partial(declare_count_score, ratio),
        CLASSIFICATION,
        defaults_for_many=MACRO_BY_DEFAULT,
        higher_is_better=higher_is_better,
        bounds=SHARE,
    )
