"""The evaluator of rankings within queries. It differs from the others only in taking `queries`."""

from functools import partial
from typing import Any, Literal

from .._aggregations.queries.shortlist import depth_of
from .._aggregations.rows import Rows
from .._backends.protocol import Backend
from .._inputs.arrays import ArrayLike
from .._inputs.compiled_graphs import outside_compiled_graphs
from .._inputs.id_lists import as_array_of_lists
from .._metrics.ranking.queries import average_precision_at_k, ndcg_at_k, recall_at_k, reciprocal_rank_at_k
from .._tasks.ranking import Ranking
from .._tasks.task import Arguments, Context
from .binding import Metrics
from .evaluator import Evaluator
from .public import NanPolicy
from .report import Report

DEFAULT_K = 10


class RankingEvaluator(Evaluator):
    """Exact means over queries of how well each one's rows are ranked, over any number of batches.

    `y_true` is the relevance and `y_pred` the scores, as for `ndcg_at_k`. They are vectors with `queries`, whose rows
    may be spread over batches, ranks and partitions; or matrices with a row for each query, which keep a constant
    state; or vectors without `queries`, which over all the batches are one query.

    Parameters
    ----------
    metrics : list or dict, optional
        The functions whose names end in ``_at_k``, `r_precision` and `group_roc_auc_score`, or ``functools.partial``s
        of them. A dict gives them names. By default: NDCG, average precision, recall and reciprocal rank, at 10.
    inputs : {"scores", "ids"}, default "scores"
        With "ids", `y_true` has each query's relevant ids and `y_pred` its retrieved ids, best first: as lists of
        lists, padded matrices, or Polars or Arrow list columns. Relevant ids may also be sets, dicts from id to grade,
        or a vector. A repeated id counts at its first rank, and the repeat is a miss. The state is constant.
    ignore_index : number or str, optional
        Cells with this relevance, or with this id, are padding and are dropped unchecked. NaN drops the cells whose
        relevance is NaN or null.
    nan_policy : {"raise", "omit", "propagate"}, default "raise"
        As for `BinaryEvaluator`, for scores that are NaN or +inf. "omit" drops the row from its query.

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

    def __init__(
        self,
        metrics: Metrics | None = None,
        *,
        inputs: Literal["scores", "ids"] = "scores",
        ignore_index: float | str | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> None:
        self._set_up(Ranking(nan_policy, inputs, ignore_index), metrics)

    def _read(self, arguments: Arguments, backend: Backend | None, context: Context) -> Rows | None:
        if self._task.options["inputs"] == "ids":
            needs = [need for metric in self._metrics.values() for need in metric.needs]
            context = context._replace(depth=depth_of(needs))
        return super()._read(arguments, backend, context)

    @outside_compiled_graphs
    def update(  # type: ignore[override]
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        queries: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        """Add a batch. No reference to it is kept, so the caller may overwrite it at once.

        A wrong shape, key or value raises a `ValueError` and leaves the state as it was. With matrices or ids this does
        not wait for a GPU, except once for `groups`, so a bad value there raises from `compute`.

        Parameters
        ----------
        y_true, y_pred : arrays
            The relevance and the scores, or the ids, in the same form in every batch.
        sample_weight : array, optional
            A weight for each row, of which none may be negative. It must be equal within a query, in every batch,
            unless `group_roc_auc_score` is the only metric.
        queries : array, dict of arrays or table, optional
            The key or keys of each row's query.
        groups : array, dict of arrays or table, optional
            Each row's key or keys, for `compute_by`, which ranks a query's rows in each group apart. `compute` ranks
            it whole. They must be given in every batch or in none.
        """
        self._update(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight, queries=queries, groups=groups)

    @outside_compiled_graphs
    def evaluate(  # type: ignore[override]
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
        return self._evaluate(y_true=y_true, y_pred=y_pred, sample_weight=sample_weight, queries=queries)

    @outside_compiled_graphs
    def evaluate_by(  # type: ignore[override]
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
        arrays = {"sample_weight": sample_weight, "queries": queries, "groups": groups}
        return self._evaluate_by(expand, y_true=y_true, y_pred=y_pred, **arrays)

    @outside_compiled_graphs
    def bootstrap(  # type: ignore[override]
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
        if self._task.options["inputs"] == "ids":
            baseline = as_array_of_lists(baseline)
        settings = n_resamples, confidence_level, random_state, progress
        arrays = {"sample_weight": sample_weight, "baseline": baseline, "queries": queries, "groups": groups}
        return self._bootstrap(expand, settings, y_true=y_true, y_pred=y_pred, **arrays)
