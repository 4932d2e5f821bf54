"""The cross-entropy of class scores against targets that are distributions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from .._backends.view import Array, View
from .._formulas.language import Terms, Value, at_least, at_most, formula, log, where
from .._inputs.shapes import for_each_cell
from .interface import Aggregation, Task
from .sums.needs import OwnPass
from .sums.params import ByDtype
from .sums.totals import Layout


def _weighed(share: Value, weight: Value, surprisal: Value) -> Terms:
    """A class that has no share adds nothing, even if it is masked. Nor does a position that is ignored."""
    return weight, where((weight != 0.0) & (share != 0.0), weight * share * surprisal, 0.0)


@formula(sums=2)
def _of_probabilities(share: Value, probability: Value, weight: Value, epsilon: Value) -> Terms:
    return _weighed(share, weight, -log(at_most(at_least(probability, epsilon), 1.0 - epsilon)))


@formula(sums=2)
def _of_logits(share: Value, logit: Value, weight: Value, top_logit: Value, top_probability: Value) -> Terms:
    return _weighed(share, weight, (top_logit - logit) - log(top_probability))


def by_position(images: Array) -> Array:
    """An array of (images, classes, pixels) as a matrix with a row for each position."""
    return images.transpose(0, 2, 1).reshape(-1, images.shape[1])


def _sum_losses(clips: bool, rows: Any) -> Array:
    batch, backend, shares = rows.batch, rows.backend, rows.soft_targets

    def for_each_class(values: Array) -> View:
        return for_each_cell(View(values, "the positions", backend), shares.shape)

    counts = batch.target.float64() != batch.ignored
    weights = backend.xp.where(counts, 1.0 if batch.weight is None else batch.weight.float64(), 0.0)
    scores = batch.predictions.holding(by_position(batch.predictions.whole()))
    inputs = shares, scores, for_each_class(weights)
    if batch.from_logits:
        top = for_each_class(scores.values().max(axis=1)), for_each_class(backend.top_class(batch)[1])
        totals = backend.sum_cells(_of_logits, inputs + top, None, (), (), rows.groups)
    else:
        epsilon = ByDtype.EPSILON.value_for(scores) if clips else 0.0
        totals = backend.sum_cells(_of_probabilities, inputs, None, (epsilon,), (), rows.groups)
    by_class = totals.reshape(-1, shares.shape[1], 3)
    return backend.xp.stack([by_class[:, 0, 1], by_class[..., 2].sum(axis=1)], axis=1)[:, None]


@dataclass(frozen=True)
class SoftLoss(Aggregation):
    """The `Sums` of the loss, for a task that has soft targets. If it `clips`, it does so as `log_loss` does."""

    clips: bool

    def for_task(self, task: Task) -> Aggregation:
        """See `Aggregation`."""
        name = "log loss of soft targets" if self.clips else "surprisal of soft targets"
        return OwnPass(name, Layout(2), 2, partial(_sum_losses, self.clips))
