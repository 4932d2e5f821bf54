"""The aggregations that metrics declare as their needs."""

from .areas.needs import Areas, Curves, OfCurves
from .bins import Bins
from .counts.needs import ClassCounts, ClassWeights, Confusion, Contingency, LabelRowSums, Matches, RowOutcomes
from .interface import Aggregation
from .order.needs import Quantiles, RankMoments
from .queries.needs import MeanArea, MeanMeasure
from .second_pass import Further, SecondPass
from .sums.needs import (
    CellNeed,
    Distributions,
    HasTinyValues,
    Joint,
    Moments,
    RowCount,
    RowSums,
    Sums,
    SumsAgain,
    SumsToOne,
)
from .sums.params import ByDtype
from .vocabulary import Kind, Label, Scope, TaskInfo

__all__ = [
    "Aggregation", "Areas", "Bins", "ByDtype", "CellNeed", "ClassCounts", "ClassWeights", "Confusion", "Contingency",
    "Curves", "Distributions", "Further", "HasTinyValues", "Joint", "Kind", "Label", "LabelRowSums",
    "Matches", "MeanArea", "MeanMeasure", "Moments", "OfCurves",
    "Quantiles", "RankMoments", "RowCount", "RowOutcomes", "RowSums",
    "Scope", "SecondPass", "Sums", "SumsAgain", "SumsToOne", "TaskInfo",
]  # fmt: skip
