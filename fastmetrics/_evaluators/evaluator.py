"""What all evaluators do."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from math import nan
from reprlib import repr as brief
from threading import RLock
from typing import Any, ClassVar, Self

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._distributed.exchange import on_every_rank
from .._errors import NoRows, OptionError, Undefined, UndefinedMetricWarning, undefined_as_nan, warn
from .._inputs.arrays import ArrayLike, any_view, is_dask
from .._inputs.compiled_graphs import outside_compiled_graphs
from .._inputs.devices import device_of
from .._inputs.pairing import require_paired
from .._inputs.placement import computed, run_where
from .._metrics.entry import not_on_dask
from . import saving
from .binding import Metrics, bind, declared, metrics_of
from .bootstrap import bootstrap, resampling_of
from .configurations import require_alike
from .devices import device_marker, run_batch, run_on_device
from .groups import GroupedSource, read_groups, table_by_group, with_numbers
from .one_shot import summaries_of
from .packing import Saved
from .parts import without_groups
from .plan import Plan
from .report import Report, report_of
from .stages import Stage, stage_after
from .state import Grouping, State
from .summaries import Summaries
from .tasks.reading import ParsedBatch, batch_weights, with_an_axis
from .tasks.task import Task
from .undefined import all_nan, warn_of_dropped

_NO_ROWS = "No row counts: the input is empty, or no batch has been added."
_NO_GROUPS = "The batches had no groups. Pass groups= to every update, or call compute."


def require_in_memory(batch: ArrayLike) -> None:
    """Refuse a Dask collection as a batch."""
    if is_dask(batch):
        raise OptionError("update takes a batch that is in memory. Pass a Dask collection to evaluate instead.")


class Evaluator:
    """The base class of the evaluators, for annotations and `isinstance`. Several threads may share one."""

    __module__ = "fastmetrics"
    _TASK: ClassVar[Callable[..., Task]]
    _DEFAULTS: ClassVar[tuple[Callable[..., Any], ...]]
    _outlives_undefined = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("Evaluator is a base class. Build a BinaryEvaluator, or another one for your task.")

    def _set_up(self, task: Task, metrics: Metrics | None) -> None:
        self._task, self._bound = task, bind(self._DEFAULTS if metrics is None else metrics, task)
        self._metrics = {name: each.metric for name, each in self._bound.items()}
        self._plan = Plan(task, self._metrics.values())
        self._checked_outputs = task.columns
        self._lock = RLock()
        self.reset()

    def reset(self) -> None:
        """Forget every batch, and the device of the first."""
        with self._lock:
            self._state = State()
            self._device: Any = None
            self._stage: Stage | None = None

    def _for_training_loop(self) -> Self:
        """A blank copy that ends no run over a prediction's value, or over a metric that is undefined."""
        options, blank = self._task.options, self._blank()
        if options.get("nan_policy") == "raise":
            blank._task = type(self)._TASK(**options | {"nan_policy": "propagate"})
            blank._plan = Plan(blank._task, self._metrics.values())
        blank._outlives_undefined = True
        return blank

    # Reading a batch.

    def _read_batch(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
        backend: Backend | None = None,
        is_update: bool = False,
    ) -> tuple[Any, Grouping | None]:
        """A `ParsedBatch` on a back end, or else on that of its predictions, and its groups. None if it is empty."""
        require_paired(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight, groups=groups)
        target, predictions = self._task.views(y_true, y_pred, self._state.outputs if is_update else 0)
        backend, weight = backend or predictions.backend, None
        if sample_weight is not None:
            weight = batch_weights(self._task.optional_view(sample_weight, "sample_weight"), target, backend)
        if 0 in target.data.shape:
            return None, None
        self._plan.require_exact(predictions)
        settled = self._task.require_unambiguous(target, predictions, self._state.settled)
        parsed = self._task.read(target, predictions, weight, backend)._replace(settled=settled)
        if not self._task.columns:
            self._require_outputs((*parsed.batch.target.data.shape, 1)[1])
        grouping = None if groups is None else read_groups(groups, parsed, may_wait_often=not is_update)
        self._plan.require_fit(parsed, grouping.groups.size if grouping else 0)
        return parsed, grouping

    def _require_outputs(self, outputs: int) -> None:
        """Some metrics take one output, or a set number: better to hear of that now than after the last batch."""
        if outputs != self._checked_outputs:
            for name, each in self._bound.items():
                if each.metric.identity is None:
                    declared(name, each.known, each.options, self._task, self._task.info._replace(columns=outputs))
            self._checked_outputs = outputs

    def _read_whole(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None = None,
        backend: Backend | None = None,
    ) -> tuple[ParsedBatch, Grouping | None]:
        parsed, grouping = self._read_batch(y_true, y_pred, sample_weight, groups, backend=backend)
        if parsed is None:
            raise NoRows(f"y_true is empty. {_NO_ROWS}")
        return parsed, grouping

    # Streams.

    @outside_compiled_graphs
    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> None:
        """Add a batch. No reference to it is kept, so the caller may overwrite it at once.

        A wrong shape, or a bad value on the host, raises a `ValueError` and leaves the state as it was. On a GPU this
        does not wait for the device, except once for `groups`, so a bad value there raises from `compute`.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, in the shapes that the evaluator's class describes.
        sample_weight : array, optional
            A weight for each row, or one shaped like the target. None may be negative.
        groups : array, dict of arrays or table, optional
            Each row's key or keys, for `compute_by`. They must be given in every batch or in none.
        """
        with self._lock:
            if self._stage is not None and groups is None and self._stage.take(y_true, y_pred, sample_weight):
                return
            require_in_memory(y_pred)
            y_pred = with_an_axis(y_pred)
            run_batch(self._device, y_pred, partial(self._add, y_true, y_pred, sample_weight, groups))

    def _add(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        weights: ArrayLike,
        groups: ArrayLike,
        placed: ArrayLike,
        backend: Backend,
    ) -> None:
        parsed, grouping = self._read_batch(y_true, placed, weights, groups, backend, is_update=True)
        if parsed is None:
            self._count_empty_batch()
            return
        device = device_marker(y_pred, backend) if self._device is None else self._device
        state, stage = self._state_on(backend).added(self._plan, parsed, grouping), None
        has_fallen_back = backend is CPU and device_of(device) is not None
        if grouping is None and not has_fallen_back:
            stage = stage_after((y_true, y_pred, weights), parsed, state, self._plan)
        self._state, self._device, self._stage = state, device, stage

    def _count_empty_batch(self) -> None:
        """It takes a number, which must follow those of the batches in the stage."""
        if self._stage is not None:
            self._state, self._stage = self._on_own_device(self._state_on), None
        self._state = self._state._replace(batches=self._state.batches + 1)

    def _state_on(self, backend: Backend) -> State:
        """The state on a given back end, with any batches that are waiting in the stage."""
        if self._stage is None:
            return self._state.moved(self._plan, backend)
        return self._stage.added_to(self._state, self._plan, backend)

    def _on_own_device(self, make: Callable[[Backend], State]) -> State:
        """A state that is made where this one is, or on the host if the device has no room."""
        state: State = run_on_device(self._device, self._state.backend, lambda backend: [make(backend)])[0]
        return state

    def _checked(self) -> State:
        """The state, once any queued batches have been found good. It may take less room than it did."""
        with self._lock:
            if self._state.backend.is_async:
                self._state = self._on_own_device(lambda backend: self._state_on(backend).checked(self._plan))
            else:
                self._state = self._state_on(CPU)
            self._stage = None
            return self._state.checked(self._plan)

    def _values(self, source: GroupedSource | None) -> tuple[Any, ...]:
        if source is None:
            raise NoRows(_NO_ROWS)
        warn_of_dropped(source.dropped.sum(), self._task.nan_policy)
        if source.dropped.any() and self._task.nan_policy != "omit":
            with undefined_as_nan(), np.errstate(all="ignore"):
                return tuple(all_nan(self._value_or_nan(name, source)) for name in self._metrics)
        if self._outlives_undefined and source.has_weight.any():
            return tuple(self._value_or_nan(name, source) for name in self._metrics)
        source.require_weight()
        return tuple(metric.of(source) for metric in self._metrics.values())

    def _value_or_nan(self, name: str, source: GroupedSource) -> Any:
        try:
            source.require_weight()
            return self._metrics[name].of(source)
        except Undefined as error:
            warn(f"{name} is NaN. {error}", UndefinedMetricWarning)
            return nan

    def _report(self, values: tuple[Any, ...]) -> Report:
        axes = {name: metric.axes for name, metric in self._metrics.items()}
        return report_of(dict(zip(self._metrics, values, strict=True)), axes)

    def _summaries(self, state: State, backend: Backend, by_group: bool) -> GroupedSource:
        state = state.moved(self._plan, backend).checked(self._plan)
        if not state.parts:
            raise NoRows(_NO_ROWS)
        (part,) = state.parts
        if by_group and part.keys is None:
            raise ValueError(_NO_GROUPS)
        part = part if by_group or part.keys is None else without_groups(part, self._plan, backend)
        return Summaries(self._plan, part, backend, state.weight_kind, state.scores)

    def _report_of(self, state: State) -> Report:
        def finish(backend: Backend) -> tuple[Any, ...]:
            return self._values(self._summaries(state, backend, by_group=False))

        return self._report(run_on_device(self._device, self._state.backend, finish))

    def _finished(self, finish: Callable[[State], Any], sync: bool, process_group: Any) -> Any:
        """A function of this evaluator's state, or of that of all the ranks."""
        result = (
            on_every_rank(self.state_dict, lambda saved: finish(self._merged(saved)), process_group) if sync else None
        )
        return finish(self._checked()) if result is None else result

    @outside_compiled_graphs
    def compute(self, *, sync: bool = False, process_group: Any = None) -> Report:
        """Return the metrics of all the batches so far. More can be added afterwards.

        Parameters
        ----------
        sync : bool, default False
            Whether to include the batches of every ``torch.distributed`` rank. All must then call
            this, and all get the same report or the same exception. With no process group it is local.
        process_group : ProcessGroup, optional
            The ranks that take part. By default, all.
        """
        try:
            report: Report = self._finished(self._report_of, sync, process_group)
        except NoRows as error:
            if not self._outlives_undefined:
                raise
            warn(f"Every metric is NaN. {error}", UndefinedMetricWarning)
            return self._report((nan,) * len(self._metrics))
        return report

    @outside_compiled_graphs
    def compute_by(self, *, sync: bool = False, process_group: Any = None, expand: bool = False) -> dict[str, Any]:
        """Return the table that `evaluate_by` gives on all the batches so far, which must have had `groups`.

        Parameters
        ----------
        sync : bool, default False
            As in `compute`. The ranks may have seen different keys.
        process_group : ProcessGroup, optional
            The ranks that take part. By default, all.
        expand : bool, default False
            As in `evaluate_by`.
        """
        metrics = with_numbers(self._metrics, expand)

        def table(state: State) -> dict[str, Any]:
            def columns(backend: Backend) -> tuple[Any, ...]:
                return tuple(table_by_group(metrics, self._summaries(state, backend, by_group=True)).items())

            return dict(run_on_device(self._device, self._state.backend, columns))

        result: dict[str, Any] = self._finished(table, sync, process_group)
        return result

    # Rows that are all at hand.

    def _on_rows(self, finish: Callable[[Any], Any], y_true: ArrayLike, y_pred: ArrayLike, *others: ArrayLike) -> Any:
        """A function of the `Summaries` of some rows, or of None if there are none.

        The others are weights and groups.
        """
        if not is_dask(y_pred):
            return run_where(
                with_an_axis(y_pred),
                "y_pred",
                lambda predictions: finish(summaries_of(self._plan, *self._read_whole(y_true, predictions, *others))),
            )
        from .partitions import summaries_of_partitions  # which imports Dask

        for name, each in self._bound.items():
            if each.known.declaration.not_on_dask:
                raise not_on_dask(name, each.known.declaration.not_on_dask)
        source = summaries_of_partitions(self._blank(), y_true, y_pred, *others)
        if source is None:
            raise NoRows(_NO_ROWS)
        return computed(finish(source))

    def _metrics_by(self, groups: ArrayLike, expand: bool) -> Any:
        """The metrics that have a column in a table by some groups."""
        if groups is None:
            raise OptionError("groups must be an array, a dict of them or a table, not None.")
        return with_numbers(self._metrics, expand)

    @outside_compiled_graphs
    def evaluate(self, y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> Report:
        """Return the metrics of these rows alone, which may be Dask collections. The state is left as it is.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        sample_weight : array, optional
            The weights, as in `update`.
        """
        return self._report(self._on_rows(self._values, y_true, y_pred, sample_weight, None))

    @outside_compiled_graphs
    def evaluate_by(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        groups: ArrayLike,
        sample_weight: ArrayLike | None = None,
        expand: bool = False,
    ) -> dict[str, Any]:
        """Return each metric within each group of these rows, in memory or on Dask. The state is left as it is.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        groups : array, dict of arrays or table
            Each row's key. Several keys come as a dict of columns, or as a table.
        sample_weight : array, optional
            The weights, as in `update`.
        expand : bool, default False
            Whether to add the values that are not single numbers, named as by `Report.flatten`.

        Returns
        -------
        dict
            Columns of equal length, sorted by key: "group" or a column for each of several keys, "n" (the group's
            positions that are not ignored), and one for each metric, which is NaN where it is undefined.
        """
        metrics = self._metrics_by(groups, expand)
        return dict(
            self._on_rows(
                lambda source: tuple(table_by_group(metrics, source).items()), y_true, y_pred, sample_weight, groups
            )
        )

    @outside_compiled_graphs
    def bootstrap(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        n_resamples: int = 1000,
        confidence_level: float = 0.95,
        random_state: Any = None,
        progress: bool = False,
        expand: bool = False,
    ) -> Report:
        """Return a percentile `Interval` for each scalar metric of these rows. The state is left as it is.

        Each estimate is that of the full data. Resamples in which a metric is undefined are left
        out of its interval, with one warning that counts them.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        sample_weight : array, optional
            The weights, as in `update`.
        baseline : array, optional
            Another model's predictions. The intervals are then of the paired difference, `y_pred` minus this.
        groups : array, optional
            Each row's key or keys, as in `evaluate_by`. Whole groups are then drawn, in place of rows.
        n_resamples : int, default 1000
            How many resamples are drawn, with replacement.
        confidence_level : float, default 0.95
            The share of the resamples that each interval holds.
        random_state : int, numpy.random.Generator or numpy.random.RandomState, optional
            Fixes the draws, which then depend on neither the number of threads nor the device.
        progress : bool, default False
            Whether to show a tqdm bar.
        expand : bool, default False
            Whether to add the values that are not single numbers, named as by `Report.flatten`.
        """

        def resampling(predictions: ArrayLike) -> Any:
            parsed, grouping = self._read_whole(y_true, predictions, sample_weight, groups)
            models = [parsed]
            if baseline is not None:
                other = any_view(baseline, "baseline")
                models.append(self._read_whole(y_true, other, sample_weight, backend=parsed.batch.target.backend)[0])
            return resampling_of(self._plan, models, grouping)

        return self._intervals(y_pred, resampling, expand, n_resamples, confidence_level, random_state, progress)

    def _intervals(
        self, y_pred: ArrayLike, resampling: Callable[[ArrayLike], Any], expand: bool, *settings: Any
    ) -> Report:
        """The bootstrap of what `resampling` makes of the predictions, where those live."""
        if is_dask(y_pred):
            raise OptionError(
                "bootstrap reads the rows once for each resample, so it does not take Dask collections. "
                "Compute them first, if they fit in memory."
            )
        metrics = with_numbers(self._metrics, expand)
        report: Report = run_where(
            y_pred, "y_pred", lambda predictions: Report(bootstrap(metrics, resampling(predictions), *settings))
        )
        return report

    # Merging and saving.

    def _configuration(self) -> Saved:
        metrics = [[name, *each.described()] for name, each in self._bound.items()]
        return deepcopy({"task": self._task.KIND, "options": self._task.options, "metrics": metrics})

    @outside_compiled_graphs
    def merge(self, other: "Evaluator") -> Self:
        """Add another evaluator's batches to this one, and return it. The other is left as it was.

        Parameters
        ----------
        other : Evaluator
            One with the same metrics and options.
        """
        if not isinstance(other, Evaluator):
            raise OptionError(f"merge takes an evaluator, not {type(other).__name__}.")
        require_alike(self._configuration(), other._configuration(), "the other")
        theirs, plan = other._checked(), self._plan
        with self._lock:
            own, device = self._checked(), other._device if self._device is None else self._device
            merged = run_on_device(device, None, lambda backend: [own.moved(plan, backend).merge(plan, [theirs])])[0]
            self._state, self._device = merged, device
        return self

    @outside_compiled_graphs
    def state_dict(self) -> dict[str, Any]:
        """Return an opaque host copy of the state, made of Python builtins, for `load_state_dict`."""
        state, plan = self._checked(), self._plan
        on_host = run_on_device(self._device, state.backend, lambda _: [state.moved(plan, CPU)])[0]
        return saving.saved_form(self._configuration(), on_host, plan)

    def _loaded(self, saved: Any) -> State:
        require_alike(self._configuration(), saving.configuration_of(saved), "the one that was saved")
        return saving.state_of(saved, self._plan)

    def _merged(self, saved_states: list[Saved]) -> State:
        return State().merge(self._plan, list(map(self._loaded, saved_states)))

    def _blank(self) -> Self:
        """An evaluator that is configured alike, and has no batches."""
        blank = object.__new__(type(self))
        vars(blank).update(vars(self), _lock=RLock())
        blank.reset()
        return blank

    @outside_compiled_graphs
    def load_state_dict(self, d: dict[str, Any]) -> None:
        """Replace the state by one saved from an evaluator that is configured alike. It follows the next batch.

        Parameters
        ----------
        d : dict
            What `state_dict` returned.
        """
        self._state, self._device, self._stage = self._loaded(d), None, None

    def __getstate__(self) -> dict[str, Any]:
        own = {name: each for name, each in self._bound.items() if each.needs_its_function}
        return self.state_dict() | {
            "outlives_undefined": self._outlives_undefined,
            "functions": {name: partial(each.known.function, **each.options) for name, each in own.items()},
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        configuration = saving.configuration_of(saved)
        metrics = metrics_of(configuration["metrics"], saved.get("functions", {}))
        self._set_up(type(self)._TASK(**configuration["options"]), metrics)
        self._outlives_undefined = saved.get("outlives_undefined", False)
        self.load_state_dict(saved)

    def __repr__(self) -> str:
        options = "".join(f", {name}={brief(value)}" for name, value in self._task.options.items())
        return f"{type(self).__name__}([{', '.join(self._metrics)}]{options})"
