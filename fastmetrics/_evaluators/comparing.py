"""`Evaluator.compare`: reads a source into summaries by cell, and makes the table of intervals from those."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from math import nan
from typing import Any, NamedTuple, cast

import numpy as np

from .._aggregations.kept_rows import keeps_rows
from .._aggregations.vocabulary import Form
from .._backends.cpu.backend import CPU
from .._backends.protocol import Backend
from .._backends.view import Array, View
from .._engines import cells
from .._engines.plan import Plan
from .._engines.source import Summaries
from .._errors import OptionError, UndefinedMetricWarning, undefined_as_nan, warn
from .._inputs.arrays import is_dask
from .._inputs.frames import Table, chosen_columns, lazy_tables, whole_table
from .._inputs.placement import run_where
from .._metrics.entry import not_on_dask
from .._metrics.options import BOOLEAN, NONE, RULES
from .._tasks.task import Context, EvaluatorTask, checked_option
from .binding import Bound
from .compared_columns import ComparedColumns
from .jackknife import Jackknifed, jackknifed, qvalues, standard_errors
from .model_comparison import ModelComparison, Slicing
from .progress import progress_bar
from .student import critical_value, two_sided_pvalue
from .values import Finishing

PARTITION_POSITIONS = 1 << 40  # the lengths of Dask's partitions are not known, so each gets this many positions
_SHARE_DONE = "{l_bar}{bar}| {elapsed}<{remaining}"


def _read_partition(columns: ComparedColumns, plan: Plan, table: Table, place: Any) -> cells.Batch | None:
    task, context = cast(EvaluatorTask, plan.task), Context(plan.orders_values)
    batch = columns.batch(task, context, table, 0, place.number * PARTITION_POSITIONS, CPU)
    return batch and batch._replace(naming=partial(columns.naming, 0, prefix=f"In {place}: "))


def _backend_of(placed: Any) -> Backend:
    backend: Backend = placed.backend if isinstance(placed, View) else CPU
    return backend


class Comparer(NamedTuple):
    """One call of `Evaluator.compare`."""

    plan: Plan
    bound: Mapping[str, Bound]  #: the scalar metrics
    columns: ComparedColumns
    baseline: str | None
    confidence_level: float
    progress: bool | None
    require_outputs: Callable[[Form], None]

    @property
    def task(self) -> EvaluatorTask:
        """What reads the rows."""
        return cast(EvaluatorTask, self.plan.task)

    def run(self, data: Any) -> ModelComparison:
        """The comparison on some data, wherever its first predictions live."""
        self._require_sound_options()
        if is_dask(data):
            return self._finished(self._of_dask(data))
        name = next(iter(self.columns.models.values()))[0]
        if (table := whole_table(data, self.columns.names)) is not None:
            result: ModelComparison = run_where(table[name], repr(name), partial(self._of_table, table))
            return result
        tables = lazy_tables(data, self.columns.names, self.columns.optional)
        first = next(tables, None)
        unread = [tables if first is None else chain([first], tables)]
        result = run_where(None if first is None else first[name], repr(name), partial(self._of_stream, data, unread))
        return result

    def _require_sound_options(self) -> None:
        checked_option("confidence_level", self.confidence_level, RULES["confidence_level"])
        checked_option("progress", self.progress, BOOLEAN | NONE)
        if self.baseline is not None and self.baseline not in self.columns.models:
            raise OptionError(f"baseline must be one of the models {list(self.columns.models)}, not {self.baseline!r}.")
        if self.columns.queries and self.task.KIND != "ranking":
            raise OptionError("Only a RankingEvaluator takes queries. For rows that belong together, pass cluster.")

    # Reading.

    def _batches(self, tables: Iterable[Table], backend: Backend) -> Iterator[cells.Batch]:
        context, first_row = Context(self.plan.orders_values), 0
        with progress_bar(self.progress, desc="reading", unit=" rows", unit_scale=True) as advance:
            for table in tables:
                batch = self.columns.batch(self.task, context, table, first_row, first_row, backend)
                if batch is not None:
                    self.require_outputs(batch.models[0].form)
                    context = context._replace(settled=context.settled | batch.models[0].settled)
                    yield batch
                first_row += len(table[self.columns.target[0]])
                advance(len(table[self.columns.target[0]]))

    def _of_table(self, table: Table, placed: Any) -> ModelComparison:
        batches = list(self._batches([table], _backend_of(placed)))
        return self._finished(cells.of_table(self.plan, batches[0] if batches else None))

    def _of_stream(self, data: Any, unread: list[Iterator[Table]], placed: Any) -> ModelComparison:
        """If a device fails part of the way through, this is called again for the host, and nothing is `unread`."""
        if not unread and isinstance(data, Iterator):
            raise RuntimeError(
                "The device could not finish, and an iterator cannot be read again for the CPU. Pass a list of the "
                "batches, or move them to the CPU."
            )
        tables = unread.pop() if unread else lazy_tables(data, self.columns.names, self.columns.optional)
        return self._finished(cells.of_stream(self.plan, self._batches(tables, _backend_of(placed))))

    def _of_dask(self, frame: Any) -> list[list[Summaries]]:
        from .._engines.dask.frames import engine_of_frame  # which imports Dask

        if getattr(frame, "ndim", None) != 2 or not hasattr(frame, "columns"):
            raise OptionError(f"data must be a Dask DataFrame, not a {type(frame).__name__}.")
        names = chosen_columns(self.columns.names, frame.columns, self.columns.optional)
        for name, each in self.bound.items():
            if each.known.declaration.not_on_dask:
                raise not_on_dask(name, each.known.declaration.not_on_dask)
        # Rows that are needed again are kept, since a shuffle would give them other positions the second time.
        is_kept = keeps_rows(self.plan.accumulators("stream", Form(has_groups=True)))
        engine = engine_of_frame(frame[names], partial(_read_partition, self.columns, self.plan), is_kept)
        roots = cells.of_engine(self.plan, engine)
        self.require_outputs(roots[0][0].setting.form)
        return roots

    # Finishing.

    def _finished(self, roots: list[list[Summaries]]) -> ModelComparison:
        finishing = Finishing({name: each.metric for name, each in self.bound.items()}, self.task.nan_policy)
        for source in roots[0][:1] if finishing.nan_policy == "omit" else roots[0]:
            finishing.spoiled(source)  # which warns
        steps, slicings, parts = len(self.columns.slicings) * len(self.columns.models), [], []
        bar = progress_bar(self.progress, desc="intervals", total=steps, bar_format=_SHARE_DONE)
        with bar as advance, undefined_as_nan() as advice:
            for names in self.columns.slicings:
                root = next(place for place, own in enumerate(self.columns.roots) if set(names) <= set(own))
                texts = tuple(map(str, names))
                models = [
                    self._jackknifed(finishing, roots[root], model, texts, advance) for model in range(len(roots[root]))
                ]
                slicings.append(Slicing(texts, models[0].keys))
                parts.append(self._numbers(models))
        if advice:
            warn(f"In some segments: {advice[0]}", UndefinedMetricWarning)
        numbers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        numbers |= {"qvalue": qvalues(numbers["pvalue"])} if self.baseline is not None else {}
        directions = {name: each.known.declaration.higher_is_better for name, each in self.bound.items()}
        return ModelComparison._of(
            slicings, list(self.columns.models), directions, self.baseline, self.confidence_level, numbers
        )

    def _jackknifed(
        self,
        finishing: Finishing,
        sources: list[Summaries],
        model: int,
        names: Sequence[str],
        advance: Callable[[float], object],
    ) -> Jackknifed:
        with self.columns.naming(0, model):  # rankings are checked only as they are ranked
            return jackknifed(finishing, sources[model], names, advance)

    def _errors(self, model: Jackknifed, baseline: Jackknifed | None = None) -> tuple[Array, Array]:
        errors, degrees = standard_errors(model, baseline)
        is_maximum = np.array([each.known.declaration.is_maximum for each in self.bound.values()])
        # A user's function does not say whether it is a maximum, so that is told from its replicates.
        is_own = np.array([each.metric.identity is not None for each in self.bound.values()])
        is_maximum = is_maximum | (is_own & (model.rests_on_one_bucket | (baseline or model).rests_on_one_bucket))
        return np.where(is_maximum, nan, errors), degrees

    @np.errstate(invalid="ignore", over="ignore")
    def _of_model(self, model: Jackknifed, baseline: Jackknifed | None) -> dict[str, Array]:
        least, most = np.transpose(
            [each.metric.bounds or each.known.declaration.bounds for each in self.bound.values()]
        )
        errors, degrees = self._errors(model)
        estimates, reach = model.estimates, errors * critical_value(self.confidence_level, degrees)
        numbers = {"n": np.broadcast_to(model.n[:, None], estimates.shape), "estimate": estimates}
        numbers |= {"low": np.maximum(estimates - reach, least), "high": np.minimum(estimates + reach, most)}
        if baseline is None:
            return numbers
        errors, degrees = self._errors(model, baseline)
        difference = estimates - (nan if model is baseline else baseline.estimates)
        reach = errors * critical_value(self.confidence_level, degrees)
        return numbers | {
            "difference": difference,
            "difference_low": np.maximum(difference - reach, least - most),
            "difference_high": np.minimum(difference + reach, most - least),
            "pvalue": two_sided_pvalue(difference / errors, degrees),
        }

    def _numbers(self, models: list[Jackknifed]) -> dict[str, Array]:
        """One slicing's columns, each of shape (segments, models, metrics)."""
        baseline = None if self.baseline is None else models[list(self.columns.models).index(self.baseline)]
        of_models = [self._of_model(model, baseline) for model in models]
        return {name: np.stack([own[name] for own in of_models], axis=1) for name in of_models[0]}
