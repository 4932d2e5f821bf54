"""The evaluator of rankings within queries."""

from functools import partial
from threading import RLock
from typing import Any

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend
from ..._backends.view import View
from ..._errors import NoRows
from ..._inputs.arrays import ArrayLike, any_view
from ..._inputs.compiled_graphs import outside_compiled_graphs
from ..._inputs.placement import run_where
from ..._metrics.queries import average_precision_at_k, ndcg_at_k, recall_at_k, reciprocal_rank_at_k
from ..._queries.rows import not_empty, read_rows, with_scores
from ..._queries.totals import Totals
from ..._queries.whole import totals_of_input
from ..binding import Metrics, bind
from ..configurations import require_alike
from ..devices import device_marker, run_batch, run_on_device
from ..evaluator import _NO_GROUPS, _NO_ROWS, Evaluator, require_in_memory
from ..groups import table_by_group
from ..packing import Saved
from ..report import Report
from ..saving import configuration_of, sealed
from ..tasks.reading import as_one_row, with_an_axis
from ..tasks.task import Task
from . import saving
from .resampling import resampling_of
from .state import RankingState

DEFAULT_K = 10


class Ranking(Task):
    """Relevance and scores within queries. It has no options, and its batches are read by `_queries.rows`."""

    KIND = "ranking"

    def __init__(self) -> None:
        super().__init__()
        self.options = {}


def _with_axes(**arguments: ArrayLike) -> dict[str, ArrayLike]:
    return {name: with_an_axis(data) for name, data in arguments.items()}


class RankingEvaluator(Evaluator):
    """Exact means over queries of how well each one's rows are ranked, over any number of batches.

    `y_true` is the relevance and `y_pred` the scores, as for `ndcg_at_k`. They are vectors with `queries`, whose rows
    may be spread over batches, ranks and partitions; or matrices with a row for each query, which keep a constant
    state; or vectors without `queries`, which over all the batches are one query.

    Parameters
    ----------
    metrics : list or dict, optional
        The functions whose names end in ``_at_k`` and `group_roc_auc_score`, or ``functools.partial``s of them. A dict
        gives them names. By default: NDCG, average precision, recall and reciprocal rank, at 10.

    Examples
    --------
    >>> evaluator = fm.RankingEvaluator([fm.reciprocal_rank_at_k, fm.group_roc_auc_score])
    >>> evaluator.update([1, 0, 0], [0.9, 0.8, 0.2], queries=["ann", "bo", "ann"])
    >>> evaluator.update([1], [0.4], queries=["bo"])
    >>> evaluator.compute()
    reciprocal_rank_at_k  0.75
    group_roc_auc_score   0.5
    """

    __module__ = "fastmetrics"
    _TASK = Ranking
    _DEFAULTS = tuple(
        partial(metric, k=DEFAULT_K)
        for metric in (ndcg_at_k, average_precision_at_k, recall_at_k, reciprocal_rank_at_k)
    )

    # The base class only hands these to each other, so they may be of this evaluator's own types.
    _state: Any  #: a `RankingState`
    _plan: Any  #: the metrics' `Needs`

    def __init__(self, metrics: Metrics | None = None) -> None:
        self._set_up(Ranking(), metrics)

    def _set_up(self, task: Task, metrics: Metrics | None) -> None:
        self._task, self._bound = task, bind(self._DEFAULTS if metrics is None else metrics, task)
        self._metrics = {name: each.metric for name, each in self._bound.items()}
        self._plan = tuple(dict.fromkeys(need for metric in self._metrics.values() for need in metric.needs))
        self._lock = RLock()
        self.reset()

    def reset(self) -> None:
        """Forget every batch, and the device of the first."""
        super().reset()
        self._state = RankingState()

    # Streams.

    @outside_compiled_graphs
    def update(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        queries: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Add a batch. No reference to it is kept, so the caller may overwrite it at once.

        A wrong shape, key or value raises a `ValueError` and leaves the state as it was. To find those, this waits for
        a GPU.

        Parameters
        ----------
        y_true, y_pred : arrays
            The relevance and the scores, in the same form in every batch.
        sample_weight : array, optional
            A weight for each row, which is equal within a query, in every batch. None may be negative.
        queries : array, dict of arrays or table, optional
            The key or keys of each row's query.
        groups : array, dict of arrays or table, optional
            Each row's key or keys, for `compute_by`, which ranks a query's rows in each group apart. `compute` ranks
            it whole. They must be given in every batch or in none.
        """
        require_in_memory(y_pred)
        y_pred, others = with_an_axis(y_pred), _with_axes(sample_weight=sample_weight, queries=queries, groups=groups)

        def add(placed: ArrayLike, backend: Backend) -> None:
            views = self._with_batch_axis(any_view(with_an_axis(y_true), "y_true"), any_view(placed, "y_pred"), queries)
            batch = read_rows(*views, backend=backend, **others)
            if batch is not None:
                device = device_marker(y_pred, backend) if self._device is None else self._device
                self._state, self._device = self._state.moved(self._plan, backend).added(self._plan, batch), device

        run_batch(self._device, y_pred, add)

    def _with_batch_axis(self, relevance: View, scores: View, queries: ArrayLike | None) -> tuple[View, View]:
        """After matrices, a vector is a batch of one query that lost an axis to `squeeze`."""
        if not self._state.totals or queries is not None or 0 in scores.shape:
            return relevance, scores
        if len(relevance.shape) == 1 and scores.shape in (relevance.shape, (1, *relevance.shape)):
            relevance = as_one_row(relevance)
        return relevance, as_one_row(scores) if relevance.shape == (1, *scores.shape) else scores

    def _summaries(self, state: Any, backend: Backend, by_group: bool) -> Totals:
        if not state.outlines:
            raise NoRows(_NO_ROWS)
        if by_group and state.outlines[0].groups is None:
            raise ValueError(_NO_GROUPS)
        totals: Totals = state.moved(self._plan, backend).finished(self._plan, by_group)
        return totals

    # Rows that are all at hand.

    def _totals(self, y_true: ArrayLike, y_pred: ArrayLike, **others: ArrayLike) -> Totals:
        return totals_of_input(self._plan, y_true, y_pred, "y_pred", **others)

    @outside_compiled_graphs
    def evaluate(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        queries: ArrayLike | None = None,
    ) -> Report:
        """Return the metrics of these rows alone, which may be Dask collections. The state is left as it is.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        sample_weight : array, optional
            The weights, as in `update`.
        queries : array, dict of arrays or table, optional
            The key or keys of each row's query.
        """

        def values(scores: ArrayLike) -> tuple[Any, ...]:
            return self._values(self._totals(y_true, scores, sample_weight=sample_weight, queries=queries))

        return self._report(run_where(y_pred, "y_pred", values))

    @outside_compiled_graphs
    def evaluate_by(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        groups: ArrayLike,
        queries: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        expand: bool = False,
    ) -> dict[str, Any]:
        """Return each metric within each group of these rows, as `Evaluator.evaluate_by` does.

        A query's rows in each group are ranked apart. The column "n" counts the group's queries.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        groups : array, dict of arrays or table
            The key or keys of each row's group.
        queries : array, dict of arrays or table, optional
            The key or keys of each row's query.
        sample_weight : array, optional
            The weights, as in `update`.
        expand : bool, default False
            Whether to add the values that are not single numbers, named as by `Report.flatten`.
        """
        metrics = self._metrics_by(groups, expand)

        def columns(scores: ArrayLike) -> tuple[Any, ...]:
            totals = self._totals(y_true, scores, sample_weight=sample_weight, queries=queries, groups=groups)
            return tuple(table_by_group(metrics, totals).items())

        return dict(run_where(y_pred, "y_pred", columns))

    @outside_compiled_graphs
    def bootstrap(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        *,
        queries: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        n_resamples: int = 1000,
        confidence_level: float = 0.95,
        random_state: Any = None,
        progress: bool = False,
        expand: bool = False,
    ) -> Report:
        """Return a percentile `Interval` for each metric of these rows, as `Evaluator.bootstrap` does.

        Whole queries are drawn, or whole `groups` if given. A query's rows in each group are then ranked apart.

        Parameters
        ----------
        y_true, y_pred : arrays
            The target and the predictions, as in `update`.
        queries : array, dict of arrays or table, optional
            The key or keys of each row's query.
        sample_weight : array, optional
            The weights, as in `update`.
        baseline : array, optional
            Another model's scores. The intervals are then of the paired difference, `y_pred` minus this.
        groups : array, dict of arrays or table, optional
            The key or keys of each row's group, such as its user.
        n_resamples : int, default 1000
            How many resamples are drawn, with replacement.
        confidence_level : float, default 0.95
            The share of the resamples that each interval holds.
        random_state : int, numpy.random.Generator or numpy.random.RandomState, optional
            Fixes the draws.
        progress : bool, default False
            Whether to show a tqdm bar.
        expand : bool, default False
            Whether to add the values that are not single numbers, named as by `Report.flatten`.
        """

        def resampling(scores: ArrayLike) -> Any:
            rows = not_empty(read_rows(y_true, any_view(scores, "y_pred"), sample_weight, queries, groups))
            models = [rows] if baseline is None else [rows, with_scores(rows, any_view(baseline, "baseline"))]
            return resampling_of(self._plan, models)

        return self._intervals(y_pred, resampling, expand, n_resamples, confidence_level, random_state, progress)

    # Merging and saving.

    def state_dict(self) -> dict[str, Any]:
        """Return an opaque host copy of the state, made of Python builtins, for `load_state_dict`."""
        state = self._state
        on_host = run_on_device(self._device, state.backend, lambda _: [state.moved(self._plan, CPU)])[0]
        return sealed(self._configuration(), saving.content_of(on_host))

    def _loaded(self, saved: Any) -> Any:
        require_alike(self._configuration(), configuration_of(saved), "the one that was saved")
        return saving.state_of(saved["state"], self._plan)

    def _merged(self, saved_states: list[Saved]) -> Any:
        return RankingState().merge(self._plan, list(map(self._loaded, saved_states)))
