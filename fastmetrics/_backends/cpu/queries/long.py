"""Ranks one query that is too long for the cache, with all the threads. NumPy's vector sorts do the ordering."""

from itertools import pairwise
from math import fsum
from typing import Any, NamedTuple

import numpy as np

from ...._formulas.queries import cutoff, measure_of
from ...queries import BAD, LEADING_COLUMNS, RELEVANT
from ...view import Array
from ..compiling import kernel
from ..pieces import Rows, even_split
from ..threads import run_tasks, thread_count
from .candidates import HIT_GRADES, HIT_KEYS, IDEAL_KEYS, MISS_KEYS, THROUGH, TIED, make_room, pick
from .loading import INFINITE, PIECE_ROWS, Source, make_space
from .totals import ideal_total, ranked_total

TASK_ROWS = 4 * PIECE_ROWS

_pick, _ranked_total, _ideal_total = kernel(pick), kernel(ranked_total), kernel(ideal_total)


class Job(NamedTuple):
    """What every query is measured by, and where the results go."""

    measures: Array  #: a float64 row of the kind and k for each
    depth: int  #: the largest k
    last_key: int
    table: Array


def _ranges(start: int, stop: int, length: int) -> list[Rows]:
    return [(low, min(low + length, stop)) for low in range(start, stop, length)]


def _candidates(source: Source, rows: Rows, job: Job) -> list[tuple[Any, ...]]:
    """What `pick` finds in each piece. The top k of the query are among the top k of its pieces."""
    space, room, found = make_space(PIECE_ROWS), make_room(PIECE_ROWS), []
    for start, stop in _ranges(*rows, PIECE_ROWS):
        keys, grades = source.load(start, stop, space)
        hits, misses, ideal, *counts = _pick(keys, grades, 0, stop - start, job.depth, job.last_key, room)
        lists = room[HIT_KEYS, :hits], room[HIT_GRADES, :hits], room[IDEAL_KEYS, :ideal], room[MISS_KEYS, :misses]
        found.append((*(part.copy() for part in lists), *counts))
    return found


def _sort(keys: Array, grades: Array | None = None) -> None:
    """Sort in place: halve at the median until each thread has a part. The order of equal keys never matters."""

    def arrange(rows: Rows, middle: int | None = None) -> None:
        part = keys[slice(*rows)]
        if grades is not None:
            order = np.argsort(part) if middle is None else np.argpartition(part, middle)
            part[:], grades[slice(*rows)] = part[order], grades[slice(*rows)][order]
        elif middle is None:
            part.sort()
        else:
            part.partition(middle)

    def halve(rows: Rows) -> list[Rows]:
        start, stop = rows
        arrange(rows, (stop - start) // 2)
        return [(start, (start + stop) // 2), ((start + stop) // 2, stop)]

    parts = [(0, len(keys))]
    while len(parts) < min(thread_count(), len(keys) // PIECE_ROWS):
        parts = [half for halves in run_tasks(halve, parts) for half in halves]
    run_tasks(arrange, parts)


def _count_misses(room: Array, hits: int, misses: Array) -> None:
    def count(rows: Rows) -> None:
        keys = room[HIT_KEYS, slice(*rows)]
        low, high = np.searchsorted(misses, keys[0]), np.searchsorted(misses, keys[-1], "right")
        through = np.searchsorted(misses[low:high], keys, "right")
        room[TIED, slice(*rows)] = through - np.searchsorted(misses[low:high], keys)
        room[THROUGH, slice(*rows)] = through + low

    run_tasks(count, _ranges(0, hits, PIECE_ROWS))


def _totals(room: Array, hits: int, ideal: int, kind: int, k: float) -> tuple[float, float]:
    """A measure's total and its ideal, in parts that are cut at fixed places, or at the start of the run there."""
    keys = room[HIT_KEYS, :hits]
    cuts = sorted({*np.searchsorted(keys, keys[::PIECE_ROWS]).tolist(), hits})
    totals = run_tasks(lambda rows: _ranked_total(kind, k, room, *rows), list(pairwise(cuts)))
    ideals = run_tasks(lambda rows: _ideal_total(kind, k, room, *rows), _ranges(0, ideal, PIECE_ROWS))
    return fsum(totals), fsum(ideals)


def rank_long(source: Source, start: int, stop: int, query: int, job: Job) -> None:
    """Fill in a query's row of the table from a range of rows."""
    tasks = [(start + low, start + high) for low, high in even_split(stop - start, -((start - stop) // TASK_ROWS))]
    found = [piece for pieces in run_tasks(lambda rows: _candidates(source, rows, job), tasks) for piece in pieces]
    hit_keys, hit_grades, ideal_keys, miss_keys, relevant, retrieved = zip(*found, strict=True)
    hits, ideal, row = sum(map(len, hit_keys)), sum(map(len, ideal_keys)), job.table[query]
    if not ideal:
        return
    room, misses = make_room(max(ideal, hits)), np.concatenate(miss_keys)
    _sort(np.concatenate(ideal_keys, out=room[IDEAL_KEYS, :ideal]))
    if room[IDEAL_KEYS, 0] == -INFINITE:
        row[BAD] = 1.0
        return
    row[RELEVANT] = sum(relevant)
    _sort(np.concatenate(hit_keys, out=room[HIT_KEYS, :hits]), np.concatenate(hit_grades, out=room[HIT_GRADES, :hits]))
    _sort(misses)
    _count_misses(room, hits, misses)
    for column, (kind, k) in enumerate(job.measures, LEADING_COLUMNS):
        total, best = map(np.float64, _totals(room, hits, ideal, int(kind), float(cutoff(kind, k, row[RELEVANT]))))
        with np.errstate(divide="ignore", invalid="ignore"):
            row[column] = measure_of(kind, k, total, best, row[RELEVANT], float(sum(retrieved)))
