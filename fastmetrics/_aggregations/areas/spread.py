"""Exact ranking across batches, for many problems and groups at once.

The first pass takes a sample of each problem's rows. From it, large groups are cut into `ranges` of score, and small
ones are packed into buckets that are ranked whole.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Areas, Backend, Groups
from ..._backends.view import Array, View
from .. import waves
from ..interface import Accumulator, Engine
from . import ranges
from .problems import CurveWork, GroupedRows, Problem, end_to_end
from .ranges import RangeChain, Sides
from .ranks import Ranks
from .totals import AreaTable, area_totals


class Sample(NamedTuple):
    """Some of a problem's rows, and facts about all of them."""

    scores: Array
    groups: Array
    weighted: bool
    has_negative_weight: bool
    heaviest_negative: float  #: the largest weight of a negative row


def _sample(sides: Sides) -> Sample:
    picked = [side.part(waves.sampled_places(side.scores)) for side in sides]
    scores = np.concatenate([side.scores for side in picked])
    groups = [np.zeros(len(side.scores), np.int32) if side.groups is None else side.groups for side in picked]
    positives, negatives = (side.weights for side in sides)
    if positives is None or negatives is None:
        return Sample(scores, np.concatenate(groups), False, False, 1.0)
    has_negative = bool((positives < 0).any() or (negatives < 0).any())
    return Sample(scores, np.concatenate(groups), True, has_negative, float(negatives.max(initial=0.0)))


def _merged_samples(samples: Sequence[Sample], numbers: Sequence[Array] | None) -> Sample:
    scores, groups, weighted, has_negative, heaviest = zip(*samples, strict=True)
    codes = groups if numbers is None else [own[codes] for own, codes in zip(numbers, groups, strict=True)]
    return Sample(np.concatenate(scores), np.concatenate(codes), any(weighted), any(has_negative), max(heaviest))


Survey = dict[Problem, Sample]


@dataclass(frozen=True)
class Surveyed(Accumulator[Survey]):
    """Takes a sample of each of some problems."""

    problems: tuple[Problem, ...]

    def summarize(self, rows: Any) -> Survey:
        """See `Accumulator`."""
        return {problem: _sample(rows.sides(problem)) for problem in self.problems}

    def merge(self, states: Sequence[Survey], numbers: Sequence[Array] | None, backend: Backend) -> Survey:
        """See `Accumulator`."""
        return {problem: _merged_samples([each[problem] for each in states], numbers) for problem in self.problems}


class _Job(NamedTuple):
    """The work on some groups of a problem in one wave: a bucket of whole groups, or some ranges of a large one."""

    problem: Problem
    groups: range
    bounds: list[Any] | None = None

    @property
    def subject(self) -> tuple[Problem, range]:
        """What the job ranks. The jobs of one large group share it."""
        return self.problem, self.groups


def _deal(jobs: list[_Job], rows: Any) -> list[Any]:
    """What each job needs of a batch, as one flat list."""
    pieces: list[Any] = []
    for problem, of_problem in groupby(jobs, lambda job: job.problem):
        sides = rows.sides(problem)
        for job in of_problem:
            own = [side.of_groups(job.groups) for side in sides]
            pieces += [own] if job.bounds is None else ranges.split(job.bounds, own)
    return pieces


def _bucket_rows(size: int, parts: list[Sides]) -> GroupedRows:
    rows, groups = ranges.joined(parts)
    codes = np.zeros(rows.scores.shape, np.int32) if groups is None else groups
    return GroupedRows(rows, Groups(View(codes, "groups", CPU), size))


def _bucket_areas(size: int, has_negative_weight: bool, parts: list[Sides]) -> Array:
    bucket = _bucket_rows(size, parts)
    totals = np.reshape(bucket.rows.areas() if size == 1 else bucket.areas(), (-1, size))
    if has_negative_weight:
        totals[AreaTable._fields.index("roc")] = np.nan
    return totals


class SpreadRanker:
    """A `GroupRanker` of the problems in a survey, whose rows an engine has. They are in so many groups."""

    def __init__(self, engine: Engine, samples: Survey, groups: int) -> None:
        self._engine, self._samples, self._size = engine, samples, groups
        self._areas: dict[Problem, Array] = {}
        self._curves: dict[tuple[Problem, range], Any] = {}
        self._fetched: tuple[Any, GroupedRows] | None = None

    def _jobs_of(self, problem: Problem, most_ranges: int) -> Iterator[tuple[_Job, float]]:
        """A problem's jobs, each with its size in ranges. Those of a large group go from its highest scores down."""
        sample = self._samples[problem]
        sizes = waves.sizes_in_ranges(sample.groups, self._size)
        is_large = sizes > 1
        # Small groups share a bucket until their running size passes a whole range. A large group stands alone.
        ranges_before = np.floor(np.cumsum(sizes) - sizes)
        starts_bucket = np.diff(ranges_before, prepend=-1.0) > 0
        follows_large = np.append(False, is_large[:-1])
        firsts = np.flatnonzero(starts_bucket | is_large | follows_large)
        for first, stop in pairwise([*firsts.tolist(), self._size]):
            if not is_large[first]:
                yield _Job(problem, range(first, stop)), float(sizes[first:stop].sum())
                continue
            bounds = [None, *waves.bounds_of(sample.scores[sample.groups == first]), None]
            for end in range(len(bounds), 1, -most_ranges):
                own = bounds[max(0, end - most_ranges - 1) : end]
                yield _Job(problem, range(first, stop), own), len(own) - 1

    def _waves(self) -> Iterator[list[_Job]]:
        samples = self._samples.values()
        # A row takes its score, a float64 for any weight, and an int32 for any group.
        row_bytes = max(sample.scores.itemsize + 8 * sample.weighted for sample in samples) + 4 * (self._size > 1)
        room = waves.ranges_per_wave(self._engine, row_bytes)
        wave, filled = list[_Job](), 0.0
        for problem in self._samples:
            for job, size in self._jobs_of(problem, room):
                if wave and filled + size > room:
                    yield wave
                    wave, filled = [], 0.0
                wave.append(job)
                filled += size
        yield wave

    def _joins_of(self, job: _Job, for_curves: bool) -> list[Callable[[list[Any]], Any]]:
        if job.bounds is not None:
            return RangeChain.joins(job.bounds)
        if for_curves:
            return [list]
        return [partial(_bucket_areas, len(job.groups), self._samples[job.problem].has_negative_weight)]

    def _rank_wave(self, jobs: list[_Job], for_curves: bool, results: dict[tuple[Problem, range], Any]) -> None:
        """The rows of a wave are let go when this returns, so that two waves are never in memory at once."""
        joins = [self._joins_of(job, for_curves) for job in jobs]
        gathered = iter(self._engine.exchange(partial(_deal, jobs), list(chain(*joins))))
        for job, own_joins in zip(jobs, joins, strict=True):
            own, sample = [next(gathered) for _ in own_joins], self._samples[job.problem]
            if job.bounds is None:
                results[job.subject] = own[0]
            else:
                first_wave = RangeChain(self._engine, sample.weighted, sample.heaviest_negative, for_curves)
                results.setdefault(job.subject, first_wave).finish_wave(job.bounds, own)

    def _rank(self, for_curves: bool) -> dict[tuple[Problem, range], Any]:
        """For each bucket its held result, and for each large group its `RangeChain`."""
        results: dict[tuple[Problem, range], Any] = {}
        for jobs in self._waves():
            self._rank_wave(jobs, for_curves, results)
        return results

    def _all_areas(self) -> dict[Problem, Array]:
        results = self._rank(for_curves=False)
        buckets = iter(self._engine.fetch([each for each in results.values() if not isinstance(each, RangeChain)]))
        areas = {problem: np.empty((4, self._size)) for problem in self._samples}
        for (problem, groups), result in results.items():
            if isinstance(result, RangeChain):
                of_group = Areas(*result.areas(), self._samples[problem].has_negative_weight)
                areas[problem][:, groups.start] = area_totals(of_group, result.scale)
            else:
                areas[problem][:, groups.start : groups.stop] = next(buckets)
        return areas

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        """See `Ranker`. The first call ranks every problem."""
        self._areas = self._areas or self._all_areas()
        return tuple(self._areas[problem])

    def ranks(self, problem: Problem, group: int) -> Ranks:
        """See `Ranker`. A large group's curve stays with the engine, and a bucket of small ones is fetched."""
        self._curves = self._curves or self._rank(for_curves=True)
        groups = next(groups for own, groups in self._curves if own == problem and group in groups)
        subject = problem, groups
        result = self._curves[subject]
        if isinstance(result, RangeChain):
            return result.ranks(self._samples[problem].scores)
        if self._fetched is None or self._fetched[0] != subject:
            self._fetched = subject, _bucket_rows(len(groups), self._engine.fetch([result])[0])
        bucket = self._fetched[1]
        return bucket.rows.ranks() if len(groups) == 1 else bucket.ranks(problem, group - groups.start)

    def over_groups(self, problem: Problem, work: CurveWork) -> list[Array]:
        """See `GroupRanker`."""
        self._curves = self._curves or self._rank(for_curves=True)

        def of_job(groups: range) -> Sequence[Array]:
            if len(groups) == 1:
                return work(self.ranks(problem, groups.start), groups)
            bucket = _bucket_rows(len(groups), self._engine.fetch([self._curves[problem, groups]])[0])
            return bucket.over_groups(problem, lambda ranks, own: work(ranks, groups[own.start : own.stop]))

        return end_to_end([of_job(groups) for own, groups in self._curves if own == problem])
