"""What all evaluators do."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial, reduce
from reprlib import repr as brief
from typing import Any, ClassVar, Self

from .._backends.cpu.backend import CPU
from .._backends.cpu.staging import Stage
from .._backends.protocol import Backend
from .._backends.view import View
from .._distributed.exchange import on_every_rank
from .._errors import OptionError
from .._inputs.arrays import ArrayLike, any_view, is_dask, plain_view
from .._inputs.devices import device_of
from .._inputs.placement import computed, run_where
from . import saving
from .binding import Metrics, bind, metrics_of, tried
from .bootstrap import bootstrap
from .groups import evaluate_by
from .homes import home_of, run_at_home, run_batch
from .one_shot import summaries_of
from .report import Report
from .sources import Summaries
from .state import State
from .tasks.reading import ParsedBatch, weight_view
from .tasks.task import Task


class Evaluator:
    """The base of the four public evaluators. One evaluator belongs to one thread."""

    _TASK: ClassVar[Callable[..., Task]]
    _DEFAULTS: ClassVar[tuple[Callable[..., Any], ...]]

    def _set_up(self, task: Task, metrics: Metrics | None) -> None:
        self._task, self._metrics = task, bind(self._DEFAULTS if metrics is None else metrics, task)
        self._outputs_tried = 0
        self.reset()

    def reset(self) -> None:
        """Forget every batch, and the device of the first."""
        self._state = State()
        self._home: Any = None
        self._stage: Stage | None = None

    def _read(
        self, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, backend: Backend | None
    ) -> ParsedBatch | None:
        """A batch on a back end, or else on that of its predictions. None if it is empty."""
        target, predictions = any_view(y_true, "y_true"), any_view(y_pred, "y_pred")
        self._task.require_shapes(target, predictions)
        backend = backend or predictions.backend
        weight = None if weights is None else weight_view(weights, target, backend)
        if 0 in target.data.shape:
            return None
        given = self._task.read(target, predictions, weight, backend)
        if self._task.NAME == "regression":
            self._require_outputs(given.batch.target)
        return given

    def _require_outputs(self, target: View) -> None:
        """Some metrics take one output, or a set number: better to hear of that now than after the last batch."""
        outputs = (*target.data.shape, 1)[1]
        if outputs != self._outputs_tried:
            for name, metric in self._metrics.items():
                tried(name, metric, self._task, outputs)
            self._outputs_tried = outputs

    def update(self, y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> None:
        """Add a batch. No reference to it is kept, so the caller may overwrite it at once.

        A wrong shape, or a bad value on the host, raises a `ValueError` and leaves the state as it
        was. On a GPU this never waits for the device, so a bad value there raises from `compute`.
        """
        if self._stage is not None and sample_weight is None:
            true, predicted = plain_view(y_true, "y_true"), plain_view(y_pred, "y_pred")
            if true and predicted and self._stage.take(true, predicted):
                return
        if is_dask(y_pred):
            raise OptionError("update takes a batch that is in memory. Pass a Dask collection to evaluate instead.")
        run_batch(self._home, y_pred, partial(self._add, y_true, y_pred, sample_weight))

    def _add(
        self, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, placed: ArrayLike, backend: Backend
    ) -> None:
        given = self._read(y_true, placed, weights, backend)
        if given is None:
            self._state = self._state._replace(batches=self._state.batches + 1)
            return
        home = home_of(y_pred, backend) if self._home is None else self._home
        state = self._with_stage().moved(self._task, backend).added(self._task, given)
        stage = self._task.stage_after(given, state.negative) if backend is CPU and device_of(home) is None else None
        self._state, self._home, self._stage = state, home, stage

    def _with_stage(self) -> State:
        """The state with any rows that are waiting in the stage."""
        if self._stage is None or not self._stage.size:
            return self._state
        labels, scores = self._stage.rows()
        return self._state.added(self._task, self._task.read(labels, scores, None, CPU))

    def _values(self, source: Summaries | None) -> tuple[Any, ...]:
        if source is None or not source.totals:
            raise ValueError("No row counts: the input is empty, or no batch has been added.")
        source.require_weight()
        return tuple(metric(source) for metric in self._metrics.values())

    def _report(self, values: tuple[Any, ...]) -> Report:
        return Report(dict(zip(self._metrics, values, strict=True)))

    def _report_of(self, state: State) -> Report:
        def finish(backend: Backend) -> tuple[Any, ...]:
            return self._values(state.moved(self._task, backend).checked(self._task).summaries(self._task))

        return self._report(run_at_home(self._home, self._state.backend, finish))

    def _checked(self) -> State:
        """The state, once any queued batches have been found good. It may take less room than it did."""
        if self._state.backend.is_async:
            state, task = self._state, self._task
            self._state = run_at_home(self._home, None, lambda backend: [state.moved(task, backend).checked(task)])[0]
        self._state, self._stage = self._with_stage(), None
        return self._state.checked(self._task)

    def compute(self, *, sync: bool = False, process_group: Any = None) -> Report:
        """Return the metrics of all the batches so far. More can be added afterwards.

        Parameters
        ----------
        sync : bool, default False
            Whether to include the batches of every ``torch.distributed`` rank. All must then call
            this, and all get the same report or the same exception. With no process group it is local.
        process_group : optional
            The ranks that take part. By default, all.
        """
        if not sync:
            return self._report_of(self._checked())
        report = on_every_rank(self.state_dict, lambda saved: self._report_of(self._merged(saved)), process_group)
        return self.compute() if report is None else report

    def evaluate(self, y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None) -> Report:
        """Return the metrics of these rows alone, which may be Dask collections. The state is left as it is."""
        if is_dask(y_pred):
            from .collections import summaries_of_collections  # which imports Dask

            source = summaries_of_collections(self, y_true, y_pred, sample_weight)
            return self._report(computed(self._values(source)))

        def finish(predictions: ArrayLike) -> tuple[Any, ...]:
            given = self._read(y_true, predictions, sample_weight, None)
            return self._values(given and summaries_of(self._task, given))

        return self._report(run_where(y_pred, "y_pred", finish))

    def _whole(
        self, y_true: ArrayLike, y_pred: ArrayLike, weights: ArrayLike, backend: Backend | None = None
    ) -> ParsedBatch:
        if is_dask(y_pred):
            raise OptionError("Only evaluate takes Dask collections. Compute them first, if they fit in memory.")
        given = self._read(y_true, y_pred, weights, backend)
        if given is None:
            raise ValueError("y_true is empty.")
        return given

    def evaluate_by(
        self, y_true: ArrayLike, y_pred: ArrayLike, *, groups: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> dict[str, Any]:
        """Return each scalar metric within each group of these rows. The state is left as it is.

        Parameters
        ----------
        groups : array
            Each row's group: integers, strings or a categorical.

        Returns
        -------
        dict
            Columns of equal length, sorted by group: "group", "n" (its rows that are not ignored)
            and one for each scalar metric, which is NaN where it is undefined.
        """
        names: list[str] = []

        def columns(predictions: ArrayLike) -> tuple[Any, ...]:
            table = evaluate_by(self._task, self._metrics, self._whole(y_true, predictions, sample_weight), groups)
            names[:] = table
            return tuple(table.values())

        values = run_where(y_pred, "y_pred", columns)
        return dict(zip(names, values, strict=True))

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
    ) -> Report:
        """Return a percentile `Interval` for each scalar metric of these rows. The state is left as it is.

        Each estimate is that of the full data. Resamples in which a metric is undefined are left
        out of its interval, with one warning that counts them.

        Parameters
        ----------
        baseline : array, optional
            Another model's predictions. The intervals are then of the paired difference, `y_pred` minus this.
        groups : array, optional
            Each row's group. Whole groups are then drawn, in place of rows.
        n_resamples : int, default 1000
            How many resamples are drawn, with replacement.
        confidence_level : float, default 0.95
            The share of the resamples that each interval holds.
        random_state : int, numpy.random.Generator or numpy.random.RandomState, optional
            Fixes the draws, which then depend on neither the number of threads nor the device.
        progress : bool, default False
            Whether to show a tqdm bar.
        """

        def intervals(predictions: ArrayLike) -> Report:
            models = [self._whole(y_true, predictions, sample_weight)]
            if baseline is not None:
                other = any_view(baseline, "baseline")
                models.append(self._whole(y_true, other, sample_weight, models[0].batch.target.backend))
            settings = n_resamples, confidence_level, random_state, progress
            return Report(bootstrap(self._task, self._metrics, models, groups, *settings))

        report: Report = run_where(y_pred, "y_pred", intervals)
        return report

    def _configuration(self) -> saving.Saved:
        metrics = [[name, each.function.__name__, each.options] for name, each in self._metrics.items()]
        return deepcopy({"task": self._task.NAME, "options": self._task.options, "metrics": metrics})

    def _require_same(self, configuration: saving.Saved, whose: str) -> None:
        for part, own in self._configuration().items():
            if not saving.are_same(own, configuration[part]):
                found = f"{whose} has {brief(configuration[part])} as its {part}, and this one {brief(own)}"
                raise ValueError(f"The evaluators must be configured alike, but {found}.")

    def merge(self, other: "Evaluator") -> Self:
        """Add another evaluator's batches to this one, and return it. The other is left as it was."""
        if not isinstance(other, Evaluator):
            raise OptionError(f"merge takes an evaluator, not {type(other).__name__}.")
        self._require_same(other._configuration(), "the other")
        theirs, own, task = other._checked(), self._checked(), self._task
        home = other._home if self._home is None else self._home
        merged = run_at_home(home, None, lambda backend: [own.moved(task, backend).merge(task, theirs)])[0]
        self._state, self._home = merged, home
        return self

    def state_dict(self) -> dict[str, Any]:
        """Return an opaque host copy of the state, made of Python builtins, for `load_state_dict`."""
        state, task = self._checked(), self._task
        on_host = run_at_home(self._home, state.backend, lambda _: [state.moved(task, CPU)])[0]
        return saving.saved_form(self._configuration(), on_host)

    def _loaded(self, saved: Any) -> State:
        saving.require_intact(saved)
        self._require_same(saved["configuration"], "the one that was saved")
        return saving.state_of(saved, self._task)

    def _merged(self, saved_states: list[saving.Saved]) -> State:
        return reduce(lambda state, saved: state.merge(self._task, self._loaded(saved)), saved_states, State())

    def _blank(self) -> "Evaluator":
        """An evaluator that is configured alike, and has no batches."""
        return type(self)(metrics_of(self._configuration()["metrics"]), **self._task.options)  # type: ignore[call-arg]

    def load_state_dict(self, d: dict[str, Any]) -> None:
        """Replace the state by one saved from an evaluator that is configured alike. It follows the next batch."""
        self._state, self._home, self._stage = self._loaded(d), None, None

    def __getstate__(self) -> dict[str, Any]:
        return self.state_dict()

    def __setstate__(self, saved: dict[str, Any]) -> None:
        saving.require_intact(saved)
        configuration = saved["configuration"]
        self._set_up(type(self)._TASK(**configuration["options"]), metrics_of(configuration["metrics"]))
        self.load_state_dict(saved)

    def __repr__(self) -> str:
        options = "".join(f", {name}={brief(value)}" for name, value in self._task.options.items())
        return f"{type(self).__name__}([{', '.join(self._metrics)}]{options})"
