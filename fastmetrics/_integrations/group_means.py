"""The mean of each of an evaluator's numbers over its groups, such as the mean Dice of the images."""

from functools import partial
from math import nan

import numpy as np

from .._aggregations.sums.needs import DROPPED
from .._engines.source import Summaries
from .._engines.state import State
from .._evaluators.evaluator import Evaluator
from .._evaluators.tables import table_by_group, with_numbers


def _means(evaluator: Evaluator, state: State) -> dict[str, float]:
    source = Summaries(evaluator._plan, state)
    metrics = {name: metric for name, metric in evaluator._metrics.items() if metric.axes is not None}
    table = table_by_group(evaluator._finishing(with_numbers(metrics, expand=True)), source)
    names = list(table)[list(table).index("n") + 1 :]
    # A group that a bad prediction has made NaN must not be left out like one in which a metric is undefined.
    if evaluator._task.nan_policy == "propagate" and source.summarize([DROPPED])[0].weight.any():
        return dict.fromkeys(names, nan)
    defined = {name: table[name][~np.isnan(table[name])] for name in names}
    return {name: float(values.mean()) if len(values) else nan for name, values in defined.items()}


def means_over_groups(evaluator: Evaluator, sync: bool) -> dict[str, float]:
    """The means, named as by `Report.flatten`. Each leaves out the groups in which it is undefined."""
    means: dict[str, float] = evaluator._finished(partial(_means, evaluator), sync, None)
    return means
