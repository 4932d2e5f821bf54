"""An evaluator as a ``torchmetrics.MetricCollection``, or as one ``Metric``.

Lightning logs a collection member by member. At each step it moves a member to its own device and reads its
`_forward_cache`. At the end of an epoch it calls `compute` on every member, and then `reset` on every member. So each
number is a member of its own, and they all draw on one `_Shared` evaluator, which computes and syncs for the first.
"""

from collections.abc import Callable, Iterable
from math import nan
from typing import Any

import torch
from torchmetrics import Metric, MetricCollection

from .._errors import NoRows, OptionError, UndefinedMetricWarning, undefined_as_nan, warn
from .._evaluators.evaluator import Evaluator
from .._evaluators.report import Report
from .._inputs.arrays import ArrayLike
from .._inputs.compiled_graphs import outside_compiled_graphs
from . import checkpoints
from .group_means import means_over_groups
from .names import flat_names, is_higher_better, numbers_of, undefined_parts

_STATE_KEY = "evaluator"  # in a module's state_dict


class _Shared:
    """The evaluator behind all the members, and its values since the last batch."""

    takes_means = False  #: over the groups, in place of the values of all the rows together

    def __init__(self, evaluator: Evaluator, takes_means: bool = False) -> None:
        self.evaluator, self.takes_means = evaluator, takes_means
        self.device = torch.get_default_device()
        self.updates = 0
        self.is_persistent = False
        self._values: dict[str, float] | None = None
        #: The last values of the members that have yet to be reset, once another has been.
        self.leftovers: dict[str, float] = {}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update({"leftovers": {}} | attributes)
        if not self.evaluator._outlives_undefined:  # it was pickled by an earlier version
            saved, self.evaluator = self.evaluator.state_dict(), self.evaluator._for_training_loop()
            self.evaluator.load_state_dict(saved)

    def update(self, preds: ArrayLike, target: ArrayLike, columns: dict[str, Any]) -> None:
        if self.takes_means and columns.get("groups") is None:
            raise ValueError("reduce_groups needs groups= with every batch, such as an id for each image.")
        self.evaluator.update(target, preds, **columns)
        self.updates += 1
        self._values, self.leftovers = None, {}

    def of_batch(self, preds: ArrayLike, target: ArrayLike, columns: dict[str, Any]) -> Report:
        """The values of one batch as a whole. One that is all padding has none, which must not end the training."""
        others = {name: data for name, data in columns.items() if name != "groups"}
        try:
            return self.evaluator.evaluate(target, preds, **others)
        except NoRows:
            return Report()

    def step(self, preds: ArrayLike, target: ArrayLike, columns: dict[str, Any]) -> dict[str, float]:
        """What `values` would give on this rank for one batch alone."""
        if not self.takes_means:
            return numbers_of(self.of_batch(preds, target, columns), self.evaluator)
        alone = _Shared(self.evaluator._blank(), takes_means=True)
        alone.update(preds, target, columns)
        try:
            return means_over_groups(alone.evaluator, sync=False)
        except NoRows:
            return {}

    def _computed(self) -> dict[str, float]:
        if not self.takes_means:
            return numbers_of(self.evaluator.compute(sync=True), self.evaluator)
        try:
            return means_over_groups(self.evaluator, sync=True)
        except NoRows as error:
            warn(f"Every metric is NaN. {error}", UndefinedMetricWarning)
            return {}

    def values(self) -> dict[str, float]:
        if self._values is None:
            self._values = self._computed()
        return self._values

    def reset(self) -> None:
        self.evaluator.reset()
        self.updates, self._values, self.leftovers = 0, None, {}

    def reset_member(self, name: str) -> None:
        """Forget the batches, but keep any values that the other members may be about to compute in their turn."""
        values = self.leftovers or (self._values if self.updates else None) or {}
        self.reset()
        self.leftovers = {other: value for other, value in values.items() if other != name}

    def value_of(self, name: str) -> float:
        return self.leftovers[name] if name in self.leftovers else self.values().get(name, nan)

    def save(self, state_dict: dict[str, Any], prefix: str) -> None:
        if self.is_persistent:
            saved = {"state": self.evaluator.state_dict(), "updates": self.updates}
            state_dict[prefix + _STATE_KEY] = checkpoints.as_tensor(saved)

    def load(self, state_dict: dict[str, Any], prefix: str) -> None:
        if prefix + _STATE_KEY in state_dict:
            saved = checkpoints.from_checkpoint(state_dict.pop(prefix + _STATE_KEY))
            self.evaluator.load_state_dict(saved["state"])
            self.updates, self._values, self.leftovers = saved["updates"], None, {}

    def move(self, device: torch.device) -> None:
        """Let go of the old device. A loaded state waits on the host, and follows the next batch."""
        if device != self.device and self.updates:
            self.evaluator.load_state_dict(self.evaluator.state_dict())
        self.device = device

    def as_tensor(self, values: float | list[float]) -> torch.Tensor:
        dtype = torch.float32 if self.device.type == "mps" else torch.float64  # Apple's GPUs have no float64
        return torch.tensor(values, dtype=dtype, device=self.device)


class EvaluatorValue(Metric):
    """One number of an `EvaluatorCollection`. Resetting it forgets the batches of them all."""

    is_differentiable = False

    def __init__(self, shared: _Shared, name: str) -> None:
        super().__init__(sync_on_compute=False, compute_with_cache=False)
        self._shared, self._name, self._device = shared, name, shared.device
        # torchmetrics refuses to set this, since each of its own metrics is a class.
        object.__setattr__(self, "higher_is_better", is_higher_better(name, shared.evaluator))

    @property
    def update_called(self) -> bool:
        """Whether the collection has had a batch since this member was reset."""
        return self._shared.updates > 0 or self._name in self._shared.leftovers

    @property
    def update_count(self) -> int:
        """How many batches the collection has had since it was reset."""
        return self._shared.updates

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Refuse a batch, which would count again for each member that was given it."""
        raise TypeError(
            f"{self._name!r} shares its state with the rest of its collection. Pass batches to that collection itself, "
            f"and do not put it inside another MetricCollection. as_metric gives a metric that can go there."
        )

    forward = update

    @outside_compiled_graphs
    def compute(self) -> torch.Tensor:
        """The value over all the batches of all the ranks."""
        return self._shared.as_tensor(self._shared.value_of(self._name))

    def reset(self) -> None:
        """Forget the collection's batches."""
        super().reset()
        self._shared.reset_member(self._name)

    def persistent(self, mode: bool = False) -> None:
        """Choose whether the collection's batches go into its ``state_dict``."""
        self._shared.is_persistent = mode

    def _apply(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        moved = super()._apply(fn, *args, **kwargs)
        self._shared.move(self.device)
        return moved


class EvaluatorMetric(EvaluatorValue):
    """See `as_metric`. `update` names its keywords, so that a collection keeps those of other metrics from it."""

    def __init__(self, evaluator: Evaluator) -> None:
        names = [flat_names(name, bound) for name, bound in evaluator._bound.items()]
        if names != [list(evaluator._bound)]:
            raise OptionError(
                f"as_metric takes an evaluator of one metric that is a single number, not {evaluator!r}. For several "
                "numbers, use metric_collection."
            )
        super().__init__(_Shared(evaluator), *evaluator._bound)

    @outside_compiled_graphs
    def update(
        self,
        preds: ArrayLike,
        target: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        queries: ArrayLike | None = None,
        columns: dict[str, Any] | None = None,
    ) -> None:
        """Add a batch. The keywords are those of the evaluator's `update`."""
        self._shared.update(preds, target, _given(sample_weight=sample_weight, queries=queries, columns=columns))

    @outside_compiled_graphs
    def forward(self, preds: ArrayLike, target: ArrayLike, **columns: Any) -> torch.Tensor:
        """Add a batch, and return its own value on this rank. It is NaN if none of its rows counts."""
        value = self._shared.as_tensor(self._shared.step(preds, target, _given(**columns)).get(self._name, nan))
        self.update(preds, target, **columns)
        self._forward_cache = value
        return value

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self._shared.save(destination, prefix)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        self._shared.load(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)


def _given(**arrays: Any) -> dict[str, Any]:
    return {name: data for name, data in arrays.items() if data is not None}


class EvaluatorCollection(MetricCollection):
    """See `metric_collection`."""

    def __init__(self, evaluator: Evaluator, prefix: str, takes_means: bool) -> None:
        super().__init__({}, prefix=prefix, compute_groups=False)
        self._shared = _Shared(evaluator, takes_means)
        names = [flat_names(name, bound) for name, bound in evaluator._bound.items()]
        if all(own == [] for own in names):
            raise OptionError("A collection holds numbers, but this evaluator has only curves or text.")
        self._lacks_names = None in names
        self._add_members(name for own in names for name in own or ())

    def _add_members(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._modules:
                # add_module would refuse a name with a dot in it, such as "f0.5".
                self._modules[name] = EvaluatorValue(self._shared, name)

    def add_metrics(self, metrics: Any, *additional_metrics: Any) -> None:
        """Refuse other metrics, which `update` would never reach. The base class starts by adding an empty dict."""
        if not isinstance(metrics, dict) or metrics:
            raise TypeError("This collection holds only its evaluator's metrics. Keep others in one of their own.")

    def _as_tensors(self, values: dict[str, float]) -> dict[str, torch.Tensor]:
        """Each member's value, through one copy to the device."""
        self._add_members(values)
        numbers = self._shared.as_tensor([values.get(name, nan) for name in self._modules])
        return dict(zip(self._modules, numbers.unbind(), strict=True))

    @outside_compiled_graphs
    def update(self, preds: ArrayLike, target: ArrayLike, **columns: Any) -> None:
        """Add a batch. Any keywords, such as `sample_weight`, are those of the evaluator's `update`."""
        if self._lacks_names:
            evaluator = self._shared.evaluator
            with undefined_as_nan():
                report = self._shared.of_batch(preds, target, columns)
            self._add_members(numbers_of(report, evaluator))
            undefined = undefined_parts(report, evaluator)
            self._lacks_names = not report or None in [flat_names(name, evaluator._bound[name]) for name in undefined]
        self._shared.update(preds, target, columns)

    @outside_compiled_graphs
    def forward(self, preds: ArrayLike, target: ArrayLike, **columns: Any) -> dict[str, torch.Tensor]:
        """Add a batch, and return its own values on this rank. They are NaN if none of its rows counts."""
        values = self._shared.step(preds, target, columns)
        self.update(preds, target, **columns)
        tensors = self._as_tensors(values)
        for name, value in tensors.items():
            self._modules[name]._forward_cache = value
        return {self._set_name(name): value for name, value in tensors.items()}

    @outside_compiled_graphs
    def compute(self) -> dict[str, torch.Tensor]:
        """Return the values over all the batches of all the ranks."""
        return {self._set_name(name): value for name, value in self._as_tensors(self._shared.values()).items()}

    def reset(self) -> None:
        """Forget every batch."""
        super().reset()
        self._shared.reset()  # there may be no member yet

    def persistent(self, mode: bool = True) -> None:
        """Choose whether the batches go into ``state_dict``. As in torchmetrics, by default they do not."""
        self._shared.is_persistent = mode

    def _apply(self, fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not self._modules:  # the members move the state, once there are any
            self._shared.move(fn(torch.zeros(1, device=self._shared.device)).device)
        return super()._apply(fn, *args, **kwargs)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self._shared.save(destination, prefix)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        self._shared.load(state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)
