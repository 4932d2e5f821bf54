"""What all evaluators do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from math import nan
from reprlib import repr as brief
from typing import Any, ClassVar, Self

from .._aggregations.packing import Saved
from .._aggregations.rows import Rows
from .._aggregations.sums.needs import DROPPED
from .._aggregations.vocabulary import Form
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._engines.plan import Plan
from .._engines.source import Summaries, dask_engine, summarize_batches, summarize_rows
from .._engines.state import State
from .._engines.torch_ranks import on_every_rank
from .._errors import NoRows, OptionError, UndefinedMetricWarning, warn
from .._inputs.arrays import ArrayLike, any_view, is_dask
from .._inputs.compiled_graphs import outside_compiled_graphs
from .._inputs.pairing import require_paired
from .._inputs.placement import run_where
from .._metrics.entry import not_on_dask
from .._metrics.options import BOOLEAN
from .._metrics.spec import Metric
from .._tasks.reading import with_an_axis
from .._tasks.task import Arguments, Context, EvaluatorTask, checked_option
from . import saving
from .binding import Metrics, bind, declared, metrics_of
from .bootstrap import bootstrap
from .compared_columns import ComparedColumns
from .comparing import Comparer
from .model_comparison import ModelComparison
from .report import Report, report_of
from .stream import Stream
from .tables import table_by_group, with_numbers
from .values import Finishing

_NO_ROWS = "No row counts: the input is empty, or no batch has been added."

Columns = Mapping[str, ArrayLike]


class Evaluator:
    """The base class of the evaluators, for annotations and `isinstance`. Several threads may share one."""

    __module__ = "fastmetrics"
    _TASK: ClassVar[Callable[..., EvaluatorTask]]
    _DEFAULTS: ClassVar[tuple[Callable[..., Any], ...]]
    _outlives_undefined = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        raise TypeError("Evaluator is a base class. Build a BinaryEvaluator, or another one for your task.")

    def _set_up(self, task: EvaluatorTask, metrics: Metrics | None) -> None:
        self._bound = bind(self._DEFAULTS if metrics is None else metrics, task)
        self._metrics = {name: each.metric for name, each in self._bound.items()}
        self._no_weights = next(filter(None, (metric.no_weights for metric in self._metrics.values())), None)
        self._checked_outputs = task.info.columns
        self._use(task)

    def _use(self, task: EvaluatorTask) -> None:
        self._task = task
        self._plan = self._plan_of(self._metrics.values())
        self.reset()

    def _plan_of(self, metrics: Iterable[Metric]) -> Plan:
        needs = [need for metric in metrics for need in metric.needs]
        return Plan(self._task, [*needs, DROPPED] if self._task.screens else needs)

    def reset(self) -> None:
        """Forget every batch, and the device of the first."""
        self._stream = Stream(self._plan)

    def _blank(self) -> Self:
        """An evaluator that is configured alike, and has no batches."""
        blank = object.__new__(type(self))
        vars(blank).update(vars(self))
        blank.reset()
        return blank

    def _for_training_loop(self) -> Self:
        """A blank copy that ends no run over a prediction's value, or over a metric that is undefined."""
        blank = self._blank()
        if not self._task.screens:
            blank._use(type(self)._TASK(**self._task.options | {"nan_policy": "propagate"}))
        blank._outlives_undefined = True
        return blank

    # What the public methods share. They take their arrays as a dict, so that a task may have more of them.

    def _require_suitable(self, arguments: Arguments) -> None:
        columns = arguments.get("columns") or {}
        if not isinstance(columns, Mapping):
            raise OptionError(f"columns must be a dict from names to arrays, not {type(columns).__name__}.")
        others = {name: data for name, data in arguments.items() if name != "columns"}
        require_paired(**others, **{f"columns[{name!r}]": data for name, data in columns.items()})
        if self._no_weights and arguments["sample_weight"] is not None:
            raise ValueError(self._no_weights)

    def _require_outputs(self, form: Form) -> None:
        """Some metrics take one output, or a set number: better to hear of that now than after the last batch."""
        info = self._task.info
        if not info.columns and form.outputs != self._checked_outputs:
            for name, each in self._bound.items():
                if each.metric.identity is None:
                    declared(name, each.known, each.options, self._task, info._replace(columns=form.outputs))
            self._checked_outputs = form.outputs

    def _context(self) -> Context:
        return Context(self._plan.orders_values, self._stream.state.settled)

    def _read(self, arguments: Arguments, backend: Backend | None, context: Context) -> Rows | None:
        rows = self._task.read(arguments, backend, context)
        if rows is not None:
            self._require_outputs(rows.form)
        return rows

    def _read_update(self, arguments: Arguments, backend: Backend, state: State) -> Rows | None:
        return self._read(
            arguments, backend, Context(self._plan.orders_values, state.settled, state.form, is_update=True)
        )

    def _read_whole(self, arguments: Arguments, predictions: ArrayLike, backend: Backend | None = None) -> Rows:
        rows = self._read({**arguments, "y_pred": predictions}, backend, self._context())
        if rows is None:
            raise NoRows(f"y_true is empty. {_NO_ROWS}")
        return rows

    def _update(self, **arguments: ArrayLike) -> None:
        if is_dask(arguments["y_pred"]):
            raise OptionError("update takes a batch that is in memory. Pass a Dask collection to evaluate instead.")
        self._require_suitable(arguments)
        self._stream.add({**arguments, "y_pred": with_an_axis(arguments["y_pred"])}, self._read_update)

    def _summaries(self, arguments: Arguments, predictions: ArrayLike) -> Summaries:
        """The summaries of some rows alone, on the engine that suits their predictions."""
        if not is_dask(predictions):
            return summarize_rows(self._plan, self._read_whole(arguments, predictions))
        for name, each in self._bound.items():
            if each.known.declaration.not_on_dask:
                raise not_on_dask(name, each.known.declaration.not_on_dask)
        blocks = dask_engine({**arguments, "columns": arguments.get("columns") or None})
        source = summarize_batches(
            self._plan, blocks.mapped(partial(self._task.read, backend=CPU, context=self._context()))
        )
        self._require_outputs(source.setting.form)
        return source

    def _on_rows(self, arguments: Arguments, finish: Callable[[Summaries], Any]) -> Any:
        self._require_suitable(arguments)
        return run_where(
            with_an_axis(arguments["y_pred"]), "y_pred", lambda placed: finish(self._summaries(arguments, placed))
        )

    def _finishing(self, metrics: Mapping[str, Metric] | None = None) -> Finishing:
        return Finishing(metrics or self._metrics, self._task.nan_policy, self._outlives_undefined)

    def _finishing_numbers(self, expand: bool) -> Finishing:
        return self._finishing(with_numbers(self._metrics, checked_option("expand", expand, BOOLEAN)))

    def _report(self, values: tuple[Any, ...]) -> Report:
        axes = {name: metric.axes for name, metric in self._metrics.items()}
        return report_of(dict(zip(self._metrics, values, strict=True)), axes)

    def _evaluate(self, **arguments: ArrayLike) -> Report:
        return self._report(self._on_rows(arguments, self._finishing().values))

    def _evaluate_by(self, expand: bool, **arguments: ArrayLike) -> dict[str, Any]:
        if arguments["groups"] is None:
            raise OptionError("groups must be an array, a dict of them or a table, not None.")
        finishing = self._finishing_numbers(expand)
        return dict(self._on_rows(arguments, lambda source: tuple(table_by_group(finishing, source).items())))

    def _bootstrap(self, expand: bool, settings: tuple[Any, ...], **arguments: ArrayLike) -> Report:
        if is_dask(arguments["y_pred"]):
            raise OptionError(
                "bootstrap reads the rows once for each resample, so it does not take Dask collections. "
                "Compute them first, if they fit in memory."
            )
        self._require_suitable(arguments)
        finishing, baseline = self._finishing_numbers(expand), arguments.pop("baseline")

        def intervals(predictions: ArrayLike) -> Report:
            models = [self._read_whole(arguments, predictions)]
            if baseline is not None:
                models.append(self._read_whole(arguments, any_view(baseline, "baseline"), models[0].backend))
            return Report(bootstrap(self._plan, finishing, models, *settings))

        report: Report = run_where(arguments["y_pred"], "y_pred", intervals)
        return report

    def _finished(self, finish: Callable[[State], Any], sync: bool, process_group: Any) -> Any:
        """A function of this evaluator's state, or of that of all the ranks."""

        def of_state(state: State) -> Any:
            if state.form is None:
                raise NoRows(_NO_ROWS)
            return self._stream.finished(state, finish)

        def of_ranks(saved_states: list[Saved]) -> Any:
            for saved in saved_states:
                saving.require_alike(self._configuration(), saving.configuration_of(saved), "that of another rank")
            return of_state(State().merge(self._plan, list(map(self._loaded, saved_states))))

        result = on_every_rank(self.state_dict, of_ranks, process_group) if sync else None
        return of_state(self._stream.checked()) if result is None else result

    # Streams.

    @outside_compiled_graphs
    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        columns: Columns | None = None,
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
        columns : dict of arrays, optional
            Any further columns that the metrics ask for by name, each with a value for each row or like the target.
        """
        if columns is None and self._stream.take(y_true, y_pred, sample_weight, groups):
            return
        self._update(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight, groups=groups, columns=columns)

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

        def values(state: State) -> tuple[Any, ...]:
            return self._finishing().values(Summaries(self._plan, state.pooled(self._plan)))

        try:
            return self._report(self._finished(values, sync, process_group))
        except NoRows as error:
            if not self._outlives_undefined:
                raise
            warn(f"Every metric is NaN. {error}", UndefinedMetricWarning)
            return self._report((nan,) * len(self._metrics))

    @outside_compiled_graphs
    def compute_by(
        self, *, keys: Sequence[str] | None = None, sync: bool = False, process_group: Any = None, expand: bool = False
    ) -> dict[str, Any]:
        """Return the table that `evaluate_by` gives on all the batches so far, which must have had `groups`.

        Parameters
        ----------
        keys : list of str, optional
            Some of the groups' keys, to which the table is rolled up. By default, all.
        sync : bool, default False
            As in `compute`. The ranks may have seen different keys.
        process_group : ProcessGroup, optional
            The ranks that take part. By default, all.
        expand : bool, default False
            As in `evaluate_by`.
        """
        finishing = self._finishing_numbers(expand)
        names = None if keys is None else [keys] if isinstance(keys, str) else list(map(str, keys))
        if names is not None and not 0 < len(names) == len(set(names)):
            raise OptionError(f"keys must name one or more different keys, not {keys!r}. For none, call compute.")

        def columns(state: State) -> tuple[Any, ...]:
            if state.keys[0] is None:
                raise ValueError("The batches had no groups. Pass groups= to every update, or call compute.")
            if names is not None:
                rolled_up, numbers = state.keys[0].rolled_up(names)
                state = state.regrouped(self._plan, numbers, rolled_up)
            return tuple(table_by_group(finishing, Summaries(self._plan, state)).items())

        return dict(self._finished(columns, sync, process_group))

    # Rows that are all at hand.

    @outside_compiled_graphs
    def evaluate(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        columns: Columns | None = None,
    ) -> Report:
        """Return the metrics of these rows alone, which may be Dask collections. The state is left as it is.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        sample_weight : array, optional
            The weights, as in `update`.
        columns : dict of arrays, optional
            Any further columns that the metrics ask for by name, each with a value for each row or like the target.
        """
        return self._evaluate(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight, columns=columns)

    @outside_compiled_graphs
    def evaluate_by(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        groups: ArrayLike,
        sample_weight: ArrayLike | None = None,
        columns: Columns | None = None,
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
        columns : dict of arrays, optional
            Any further columns that the metrics ask for by name, each with a value for each row or like the target.
        expand : bool, default False
            Whether to add the values that are not single numbers, named as by `Report.flatten`.

        Returns
        -------
        dict
            Columns of equal length, sorted by key: "group" or a column for each of several keys, "n" (the group's
            positions that are not ignored), and one for each metric, which is NaN where it is undefined.
        """
        arrays = {"sample_weight": sample_weight, "groups": groups, "columns": columns}
        return self._evaluate_by(expand, y_true=y_true, y_pred=y_pred, **arrays)

    @outside_compiled_graphs
    def bootstrap(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        columns: Columns | None = None,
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
        columns : dict of arrays, optional
            Any further columns that the metrics ask for by name, each with a value for each row or like the target.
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
        settings = n_resamples, confidence_level, random_state, progress
        arrays = {"sample_weight": sample_weight, "baseline": baseline, "groups": groups, "columns": columns}
        return self._bootstrap(expand, settings, y_true=y_true, y_pred=y_pred, **arrays)

    @outside_compiled_graphs
    def compare(
        self,
        data: Any,
        *,
        target: str | Sequence[str],
        predictions: Sequence[str] | Mapping[str, str | Sequence[str]],
        baseline: str | None = None,
        by: Sequence[str | Sequence[str]] = (),
        cluster: str | Sequence[str] | None = None,
        sample_weight: str | None = None,
        queries: str | Sequence[str] | None = None,
        confidence_level: float = 0.95,
        progress: bool | None = None,
    ) -> ModelComparison:
        """Return each model's scalar metrics with intervals, overall and by segment. The state is left as it is.

        The intervals are those of a jackknife that leaves out each of 64 buckets of clusters in turn. One is NaN if
        fewer than 5 buckets are occupied, if a replicate is undefined, if all agree, or if the metric is a maximum.

        Parameters
        ----------
        data : table or source of tables
            A pandas, Polars, Arrow or Dask table, a dict of arrays, a Polars LazyFrame, a DuckDB relation, an Arrow
            dataset or stream, or an iterable of tables. It is read once. The other arguments name its columns, and any
            that the metrics ask for are found by name.
        target : str or list of str
            The column of the target, or one for each output or label.
        predictions : list of str, or dict
            Each model's column. A dict gives the models names, and each may then have a list of columns.
        baseline : str, optional
            The model from which the others' differences are taken.
        by : list of str or of tuples, default ()
            The slicings: each is a key, or a tuple of keys to cross. Each may have up to 50,000 segments.
        cluster : str or list of str, optional
            The key of rows that are not independent, such as their user. By default, the query, or else each row alone.
        sample_weight : str, optional
            The column of weights.
        queries : str or list of str, optional
            For a `RankingEvaluator`, the key of each row's query. A query must lie within one cluster.
        confidence_level : float, default 0.95
            How often an interval should hold the true value.
        progress : bool, optional
            Whether to show a tqdm bar. By default, a slow call shows one on a terminal or in a notebook.

        Returns
        -------
        ModelComparison
            The columns "by", "segment", "model", "metric", "n", "estimate", "low" and "high". A baseline adds
            "difference", "difference_low", "difference_high", "pvalue" and "qvalue", which is Benjamini and Hochberg's
            over one model's and metric's rows.
        """
        bound = {name: self._bound[name] for name in with_numbers(self._metrics)}
        plan = self._plan_of(each.metric for each in bound.values())
        columns = ComparedColumns.checked(target, predictions, by, cluster, sample_weight, queries)
        if self._no_weights and sample_weight is not None:
            raise ValueError(self._no_weights)
        columns = columns._replace(further=plan.columns(), optional=plan.columns(are_optional=True))
        baseline = None if baseline is None else str(baseline)
        return Comparer(plan, bound, columns, baseline, confidence_level, progress, self._require_outputs).run(data)

    # Merging and saving.

    def _configuration(self) -> Saved:
        metrics = [[name, *each.described()] for name, each in self._bound.items()]
        return deepcopy({"task": self._task.KIND, "options": self._task.options, "metrics": metrics})

    def _loaded(self, saved: Any, whose: str = "the one that was saved") -> State:
        return saving.state_of(saved, self._plan, self._metrics, whose)

    @outside_compiled_graphs
    def merge(self, other: "Evaluator") -> Self:
        """Add another evaluator's batches to this one, and return it. The other is left as it was.

        Parameters
        ----------
        other : Evaluator
            One whose `state_dict` this one could load.
        """
        if not isinstance(other, Evaluator):
            raise OptionError(f"merge takes an evaluator, not {type(other).__name__}.")
        is_alike = saving.are_same(self._configuration(), other._configuration())
        theirs = other._stream.checked() if is_alike else self._loaded(other.state_dict(), "the other")
        self._stream.merge(theirs, other._stream.device)
        return self

    @outside_compiled_graphs
    def state_dict(self) -> dict[str, Any]:
        """Return an opaque host copy of the state, made of Python builtins, for `load_state_dict`."""
        return saving.saved_form(self._configuration(), self._stream.on_host(), self._plan)

    @outside_compiled_graphs
    def load_state_dict(self, d: dict[str, Any]) -> None:
        """Replace the state by a saved one, which then follows the next batch to its device.

        It must come from an evaluator of the same task and labels, which has collected all that these metrics need.
        They may be fewer than its own, and have other names.

        Parameters
        ----------
        d : dict
            What `state_dict` returned.
        """
        self._stream = Stream(self._plan, self._loaded(d))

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
