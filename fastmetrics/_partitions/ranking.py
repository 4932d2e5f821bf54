"""Exact ranking across partitions, for many problems and groups at once.

The pass that summarizes the partitions also takes a sample of each problem's rows. From it, large groups are cut into
`ranges` of score, and small ones are packed into buckets that are ranked whole. No task gets more than a few million
rows. The tasks go in waves that fit the workers' memory, and the partitions are made anew for each wave.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, pairwise
from typing import Any, NamedTuple
from zlib import crc32

import dask
import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.dask.backend import DASK
from .._backends.dask.graphs import Graph, Key
from .._backends.protocol import Areas, Groups
from .._backends.view import Array, View
from .._keys import Keys, union
from .._summaries.areas import AreaTable, area_totals
from .._summaries.problems import GroupedRows, Problem
from .._summaries.ranks import Ranks
from . import ranges
from .ranges import RangeChain, Sides
from .table import Place, Table, pieces_at

MEMORY_SHARE = 0.2  # of the workers' memory, that one wave's rows may take
SEED_ROWS = 64
LOCAL_WAVE_BYTES = 1 << 29  # with no cluster, or one without memory limits


class Partition(NamedTuple):
    """A partition as the ranking sees it. The groups of its rows are positions in `keys`, if there are any."""

    sides: Callable[[Problem], Sides]
    keys: Keys | None = None


class Sample(NamedTuple):
    """Some of a problem's rows, and facts about all of them."""

    scores: Array
    groups: Array
    weighted: bool
    has_negative_weight: bool
    heaviest_negative: float  #: the largest weight of a negative row


class Survey(NamedTuple):
    """The samples of some problems."""

    samples: dict[Problem, Sample]
    keys: Keys | None

    def merge(self, others: Sequence["Survey"]) -> "Survey":
        """The survey of all the partitions."""
        parts = [self, *others]
        keys, places = None, None
        if self.keys is not None:
            keys, places = union([part.keys for part in parts if part.keys is not None])
        samples = {}
        for problem in self.samples:
            of_parts = [part.samples[problem] for part in parts]
            scores, groups, weighted, has_negative, heaviest = zip(*of_parts, strict=True)
            codes = [own if places is None else places[index][own] for index, own in enumerate(groups)]
            arrays = np.concatenate(scores), np.concatenate(codes)
            samples[problem] = Sample(*arrays, any(weighted), any(has_negative), max(heaviest))
        return Survey(samples, keys)


def _sample(sides: Sides) -> Sample:
    sizes = [len(side.scores) for side in sides]
    rate = ranges.SAMPLES_PER_RANGE / ranges.RANGE_ROWS
    # The seed comes from the rows, so that results repeat and yet partitions of one size are not sampled alike.
    generator = np.random.default_rng([*sizes, *(crc32(side.scores[:SEED_ROWS].tobytes()) for side in sides)])
    picked = [
        side.part(generator.choice(size, generator.poisson(rate * size)))
        for side, size in zip(sides, sizes, strict=True)
    ]
    scores = np.concatenate([side.scores for side in picked])
    groups = [np.zeros(len(side.scores), np.int32) if side.groups is None else side.groups for side in picked]
    positives, negatives = (side.weights for side in sides)
    if positives is None or negatives is None:
        return Sample(scores, np.concatenate(groups), False, False, 1.0)
    has_negative = bool((positives < 0).any() or (negatives < 0).any())
    return Sample(scores, np.concatenate(groups), True, has_negative, float(negatives.max(initial=0.0)))


def survey(partition: Partition, problems: Sequence[Problem]) -> Survey:
    """The survey of one partition."""
    return Survey({problem: _sample(partition.sides(problem)) for problem in problems}, partition.keys)


class _Job(NamedTuple):
    """The work on some groups of a problem in one wave: a bucket of whole groups, or some ranges of a large one."""

    problem: Problem
    groups: range
    bounds: list[Any] | None = None

    @property
    def subject(self) -> tuple[Problem, range]:
        """What the job ranks. The jobs of one large group share it."""
        return self.problem, self.groups


def _places_among(keys: Keys, own: Keys) -> Array:
    """Where each of a partition's keys is among those of all. Their union may order categoricals in another way."""
    united, (of_all, of_own) = union([keys, own])
    if len(united) != len(keys):
        raise ValueError("The keys of a Dask collection changed. It must give the same rows each time it is computed.")
    places: Array = np.argsort(of_all).astype(np.int32)[of_own]
    return places


def _extract(
    read: Callable[..., Partition], jobs: list[_Job], keys: Keys | None, place: Place, **blocks: Any
) -> list[Any]:
    """What each job needs of a partition, as one flat list."""
    partition = read(place, **blocks)
    pieces: list[Any] = []
    places = None if keys is None or partition.keys is None else _places_among(keys, partition.keys)
    problem, sides = None, Sides()
    for job in jobs:
        if job.problem != problem:
            problem = job.problem
            sides = [side.renumbered(places) for side in partition.sides(problem)]
        own = [side.of_groups(job.groups) for side in sides]
        pieces += [own] if job.bounds is None else ranges.split(job.bounds, own)
    return pieces


def _bucket_rows(size: int, parts: list[Sides | None]) -> GroupedRows:
    rows, groups = ranges.joined([part for part in parts if part is not None])
    codes = np.zeros(rows.scores.shape, np.int32) if groups is None else groups
    return GroupedRows(rows, Groups(View(codes, "groups", CPU), size))


def _bucket_areas(size: int, has_negative_weight: bool, parts: list[Sides | None]) -> Array:
    bucket = _bucket_rows(size, parts)
    totals = np.reshape(bucket.rows.areas() if size == 1 else bucket.areas(), (-1, size))
    if has_negative_weight:
        totals[AreaTable._fields.index("roc")] = np.nan
    return totals


def _client() -> Any:
    """The distributed client that is Dask's default scheduler, if one is."""
    return getattr(dask.base.get_scheduler(), "__self__", None)


def wave_bytes() -> float:
    """The room for the rows of one wave."""
    client = _client()
    workers = client.scheduler_info()["workers"].values() if client else ()
    limit = min((worker["memory_limit"] or 0 for worker in workers), default=0)
    return MEMORY_SHARE * limit * len(client.nthreads()) if limit else LOCAL_WAVE_BYTES


class PartitionRanker:
    """A `Ranker` of the problems in a survey. `read` makes a `Partition` from a `Place` and the blocks of a table."""

    def __init__(self, table: Table, read: Callable[..., Partition], found: Survey) -> None:
        self._table, self._read, self._survey = table, read, found
        self._size = 1 if found.keys is None else len(found.keys)
        self._areas: dict[Problem, Array] = {}
        self._curves: dict[tuple[Problem, range], Any] = {}
        self._fetched: tuple[Any, GroupedRows] | None = None

    def _jobs_of(self, problem: Problem, most_ranges: int) -> Iterator[tuple[_Job, float]]:
        """A problem's jobs, each with its size in ranges. Those of a large group go from its highest scores down."""
        sample = self._survey.samples[problem]
        sizes = np.bincount(sample.groups, minlength=self._size) / ranges.SAMPLES_PER_RANGE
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
            bounds = ranges.bounds_of(sample.scores[sample.groups == first])
            for end in range(len(bounds), 1, -most_ranges):
                own = bounds[max(0, end - most_ranges - 1) : end]
                yield _Job(problem, range(first, stop), own), len(own) - 1

    def _waves(self) -> Iterator[list[_Job]]:
        samples = self._survey.samples.values()
        # A row takes its score, a float64 for any weight, and an int32 for any group.
        row_bytes = max(sample.scores.itemsize + 8 * sample.weighted for sample in samples) + 4 * (self._size > 1)
        room = max(1, int(wave_bytes() / ranges.RANGE_ROWS / row_bytes))
        wave, filled = list[_Job](), 0.0
        for problem in self._survey.samples:
            for job, size in self._jobs_of(problem, room):
                if wave and filled + size > room:
                    yield wave
                    wave, filled = [], 0.0
                wave.append(job)
                filled += size
        yield wave

    def _rank(self, for_curves: bool) -> dict[tuple[Problem, range], Any]:
        """For each bucket its result, and for each large group its `RangeChain`. The results stay on the workers."""
        results: dict[tuple[Problem, range], Any] = {}
        for jobs in self._waves():
            graph, tasks = Graph(), []
            extracts = self._table.map(graph, partial(_extract, self._read, jobs, self._survey.keys))
            # The jobs take the items of the partitions' lists in the order in which `_extract` made them.
            pieces = map(partial(pieces_at, graph, extracts), count())
            for job in jobs:
                sample, size = self._survey.samples[job.problem], len(job.groups)
                if job.bounds is not None:
                    new_chain = RangeChain(sample.weighted, sample.heaviest_negative, for_curves)
                    chain = results.setdefault(job.subject, new_chain)
                    tasks.append(chain.tasks(graph, job.bounds, pieces))
                elif for_curves:
                    tasks.append([graph.add(list, next(pieces))])
                else:
                    tasks.append([graph.add(partial(_bucket_areas, size, sample.has_negative_weight), next(pieces))])
            done = _persisted(graph, [key for keys in tasks for key in keys])
            for job, keys in zip(jobs, tasks, strict=True):
                own = [next(done) for _ in keys]
                if job.bounds is None:
                    results[job.subject] = own[0]
                else:
                    results[job.subject].finish_wave(own)
        return results

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        """See `Ranker`. The first call ranks every problem."""
        if not self._areas:
            results = self._rank(for_curves=False)
            parts = dask.compute(*(each.parts if isinstance(each, RangeChain) else each for each in results.values()))
            self._areas = {each: np.empty((4, self._size)) for each in self._survey.samples}
            for ((own, groups), result), part in zip(results.items(), parts, strict=True):
                if isinstance(result, RangeChain):
                    areas = Areas(*result.areas(part), self._survey.samples[own].has_negative_weight)
                    part = np.reshape(area_totals(areas, result.scale), (4, 1))
                self._areas[own][:, groups.start : groups.stop] = part
        return tuple(self._areas[problem])

    def ranks(self, problem: Problem, group: int) -> Ranks:
        """See `Ranker`. A large group's curve stays on the workers, and a bucket of small ones comes to the client."""
        self._curves = self._curves or self._rank(for_curves=True)
        groups = next(groups for own, groups in self._curves if own == problem and group in groups)
        subject = problem, groups
        result, sample = self._curves[subject], self._survey.samples[problem]
        if isinstance(result, RangeChain):
            return Ranks(result.curve(sample.scores), DASK, counted=not sample.weighted)
        if self._fetched is None or self._fetched[0] != subject:
            self._fetched = subject, _bucket_rows(len(groups), result.compute())
        bucket = self._fetched[1]
        return bucket.rows.ranks() if len(groups) == 1 else bucket.ranks(problem, group - groups.start)


def _persisted(graph: Graph, keys: list[Key]) -> Iterator[Any]:
    """Some results, computed and left on the workers."""
    results = dask.persist(*graph.delayed(keys))
    if client := _client():
        with client.as_current():
            sys.modules["distributed"].wait(results)  # or two waves would be in memory at once
    return iter(results)
