"""The scores of many batches, kept so that they can be ranked exactly in the least room.

Scores arrive in buffers, at one key each. Those of 16 bits are later counted into bins, and wider ones
that repeat are ranked into runs. Every method returns a new value and leaves the old one usable, so
a batch that fails half way loses nothing.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from ..._backends.protocol import Backend, Batch, ScoreBuffer
from ..._backends.view import Array, View, moved_array
from ..._inputs.arrays import moved
from .problems import Labelled, Problem, labelled, leading_ones
from .ranks import Ranks
from .totals import area_totals

MIN_BUFFER_CELLS = 1 << 14
MAX_BUFFER_ROWS = 1 << 20  # and as many rows come between attempts to compact
SPARE_SHARE = 16  # at most one part in this many of the room is left unused
BINS = 1 << 16
BINNED_ROWS = 1 << 22  # at a time
RUN_BYTES = 24
SAMPLED_COLUMNS = 4


def _buffer_form(batch: Batch) -> tuple[np.dtype[np.generic], bool]:
    """The dtype that keeps a batch's scores apart, and whether it stands for bfloat16."""
    scores, dtype = batch.predictions, batch.predictions.data.dtype
    if batch.from_logits or not (dtype.itemsize == 8 or (scores.kind == "f" and dtype.itemsize < 8)):
        return np.dtype(np.float64), False
    return dtype if dtype.isnative else dtype.newbyteorder("="), scores.bfloat16


def _is_narrow(buffer: ScoreBuffer) -> bool:
    return bool(buffer.scores.data.dtype.itemsize == 2)


def _trimmed(buffer: ScoreBuffer, room: int, backend: Backend) -> ScoreBuffer:
    """Without some of the free room between its positives and its negatives. The counts stay on their device."""
    xp, kept = backend.xp, buffer.scores.shape[1] - room
    is_positive = xp.arange(kept) < buffer.counts[:, :1]

    def closed_up(array: Array) -> Array:
        return xp.where(is_positive, array[:, :kept], array[:, room:])

    tags = None if buffer.tags is None else closed_up(buffer.tags)
    return ScoreBuffer(buffer.scores.holding(closed_up(buffer.scores.data)), tags, buffer.counts)


def _bin_scores(bfloat16: bool, bits: Array, backend: Backend) -> View:
    return View(bits.astype(np.uint16).view(np.int16 if bfloat16 else np.float16), "y_pred", backend, bfloat16)


def _binned(buffer: ScoreBuffer, column: int, backend: Backend) -> Array:
    """The weight of the positives and the negatives at each 16-bit score. The free room counts as a third class."""
    xp, bits, total = backend.xp, buffer.scores.data[column].view(np.uint16), 0.0
    for start in range(0, len(bits), BINNED_ROWS):
        span, ends = slice(start, start + BINNED_ROWS), buffer.counts[column]
        places = xp.arange(len(bits[span]))
        side = (places >= ends[0] - start).view(np.uint8) + (places >= len(bits) - start - ends[1]).view(np.uint8)
        weight = None if buffer.tags is None else View(buffer.tags[column, span], "sample_weight", backend)
        views = View(side, "y_true", backend), View(bits[span], "y_pred", backend)
        counts, weights = backend.count_pairs(*views, weight, (0, 0), (3, BINS))
        total = total + (counts if weights is None else weights)[:-1].reshape(3, BINS)[::2]
    return total


def _estimated_distinct(scores: list[Array]) -> float:
    """Chao's estimate from a sample: the more of its values are alone, the more it has missed."""
    size, generator = sum(map(len, scores)), np.random.default_rng(0)
    rate = min(1.0, 16 / isqrt(size + 1))
    sample = [part[generator.choice(len(part), int(rate * len(part)), replace=False)] for part in scores]
    _, repeats = np.unique(np.concatenate(sample), return_counts=True)
    return float(len(repeats) + np.count_nonzero(repeats == 1) ** 2 / (2 * np.count_nonzero(repeats == 2) + 2))


class ScoreStore(NamedTuple):
    """The scores of each column. A score's tag is its weight, or its row's class, in which case none is compacted."""

    backend: Backend
    columns: int
    tags_are_classes: bool = False
    buffers: tuple[ScoreBuffer, ...] = ()
    room: int = 0  #: rows that certainly fit in the last buffer
    rows: int = 0  #: at most this many are in the buffers
    next_look: int = 0  #: how many must be there before compacting is worth another try
    bins: tuple[tuple[bool, Array], ...] = ()  #: whether the scores are bfloat16, and weights as (columns, 2, BINS)
    runs: tuple[Ranks, ...] = ()
    weighted: bool = False

    def added(self, batch: Batch, tags: View | None) -> "ScoreStore":
        """With the scores of a checked batch."""
        size, (dtype, bfloat16), has_tags = batch.target.data.shape[0], _buffer_form(batch), tags is not None
        buffers, room = self.buffers, self.room
        if size <= room and (dtype, bfloat16, has_tags) == _form_of(buffers[-1]):
            buffers, buffer = buffers[:-1], buffers[-1]
        else:
            buffers = self._without_room().buffers
            wanted = MAX_BUFFER_ROWS if self.bins else max(MIN_BUFFER_CELLS // self.columns, self.rows // SPARE_SHARE)
            room = size * max(1, min(wanted, MAX_BUFFER_ROWS) // size)  # equal batches then fill it exactly
            xp, shape = self.backend.xp, (self.columns, room)
            scores = View(xp.empty(shape, dtype), "y_pred", self.backend, bfloat16)
            buffer = ScoreBuffer(scores, xp.empty(shape) if has_tags else None, xp.zeros((self.columns, 2), np.int64))
        buffers += (ScoreBuffer(buffer.scores, buffer.tags, self.backend.append_scores(batch, tags, buffer)),)
        kept = self._replace(
            buffers=buffers, room=room - size, rows=self.rows + size, weighted=self.weighted or has_tags
        )
        return kept.compacted(may_wait=not self.backend.is_async) if kept._is_due() else kept

    def _is_due(self) -> bool:
        return self.rows >= max(self.next_look, MAX_BUFFER_ROWS) and not self.tags_are_classes

    def compacted(self, may_wait: bool = True) -> "ScoreStore":
        """The same scores in less room, if there are enough of them to gain from it."""
        if not self._is_due():
            return self
        kept = self._with_bins() if any(map(_is_narrow, self.buffers)) else self
        return kept._with_runs() if may_wait and kept._is_due() else kept

    def for_saving(self) -> "ScoreStore":
        """Compacted without waiting for it to pay off over later batches."""
        return self._with_runs() if self.rows >= MIN_BUFFER_CELLS and not self.tags_are_classes else self

    def _with_bins(self) -> "ScoreStore":
        bins = dict(self.bins)
        for buffer in filter(_is_narrow, self.buffers):
            counted = self.backend.xp.stack([_binned(buffer, column, self.backend) for column in range(self.columns)])
            bins[buffer.scores.bfloat16] = bins.get(buffer.scores.bfloat16, 0.0) + counted
        others = tuple(buffer for buffer in self.buffers if not _is_narrow(buffer))
        rows = sum(buffer.scores.shape[1] for buffer in others)
        return self._replace(buffers=others, room=0, rows=rows, bins=tuple(bins.items()))

    def _with_runs(self) -> "ScoreStore":
        row_bytes = self.buffers[-1].scores.data.dtype.itemsize + 8 * self.weighted
        most_runs = self.rows * row_bytes / RUN_BYTES
        if not self.backend.is_async:  # a device sorts faster than the host could sample
            sampled = range(0, self.columns, -(-self.columns // SAMPLED_COLUMNS))
            estimates = [_estimated_distinct([part for _, part, _ in self._parts((column,))]) for column in sampled]
            most_runs = most_runs if np.mean(estimates) < most_runs else 0
        fresh = [self.labelled(Problem((column,))).ranks() for column in range(self.columns if most_runs else 0)]
        if not fresh or np.mean([ranks.size for ranks in fresh]) > most_runs:
            return self._replace(next_look=2 * self.rows)
        runs = tuple(old.merge(new) for old, new in zip(self.runs, fresh, strict=True)) if self.runs else tuple(fresh)
        next_look = 2 * RUN_BYTES // row_bytes * max(ranks.size for ranks in runs)
        return self._replace(buffers=(), room=0, rows=0, runs=runs, next_look=next_look)

    def _parts(self, columns: tuple[int, ...]) -> list[tuple[ScoreBuffer, Array, Array | None]]:
        """The scores and tags of every buffer's positives, and then of every buffer's negatives."""
        wanted = slice(columns[0], columns[-1] + 1)
        counts = self.backend.xp.stack([buffer.counts[wanted] for buffer in self.buffers])
        parts = []
        for side, by_buffer in enumerate(self.backend.to_host(counts).transpose(2, 0, 1).tolist()):
            for buffer, sizes in zip(self.buffers, by_buffer, strict=True):
                for column in columns:
                    size = sizes[column - columns[0]]
                    span = slice(buffer.scores.shape[1] - size, None) if side else slice(size)
                    tags = None if buffer.tags is None else buffer.tags[column, span]
                    parts.append((buffer, buffer.scores.data[column, span], tags))
        return parts

    def in_buffers(self, columns: tuple[int, ...]) -> tuple[Array, View, Array]:
        """The rows of some columns that are still in buffers: whether each is positive, its score, and any tag."""
        xp, parts = self.backend.xp, self._parts(columns)
        if len({_form_of(buffer)[:2] for buffer in self.buffers}) == 1:
            scores = self.buffers[0].scores.holding(xp.concatenate([part for _, part, _ in parts]))
        else:
            values = [buffer.scores.holding(part).float64() for buffer, part, _ in parts]
            scores = View(xp.concatenate(values), "y_pred", self.backend)
        tags = [xp.full(len(part), 1.0) if tags is None else tags for _, part, tags in parts if self.weighted]
        positives = sum(len(part) for _, part, _ in parts[: len(parts) // 2])
        return leading_ones(positives, scores.shape[0], self.backend), scores, xp.concatenate(tags) if tags else None

    def labelled(self, problem: Problem) -> Labelled:
        """A problem's rows that are still in buffers."""
        is_positive, scores, tags = self.in_buffers(problem.columns)
        rows = labelled(is_positive, scores, None if self.tags_are_classes else tags)
        if problem.against is None:
            return rows
        return rows.take(self.backend.xp.flatnonzero((tags == problem.columns[0]) | (tags == problem.against)))

    def _in_bins(self, columns: tuple[int, ...], bfloat16: bool, bins: Array) -> Ranks:
        weights = sum((bins[column] for column in columns[1:]), bins[columns[0]]).reshape(-1)
        cells = self.backend.xp.flatnonzero(weights)
        ranks = labelled(cells < BINS, _bin_scores(bfloat16, cells & (BINS - 1), self.backend), weights[cells]).ranks()
        return Ranks(ranks.curve, self.backend, counted=not self.weighted)

    def ranks(self, problem: Problem, group: int = 0) -> Ranks:
        """See `Ranker`."""
        parts = [self._in_bins(problem.columns, *bins) for bins in self.bins]
        parts += [self.runs[column] for column in problem.columns if self.runs]
        parts += [self.labelled(problem).ranks()] if self.buffers else []
        return parts[0].merge(*parts[1:]) if len(parts) > 1 else parts[0]

    def areas(self, problem: Problem) -> tuple[Array, ...]:
        """See `Ranker`."""
        return area_totals(*self.ranks(problem).areas()) if self.bins or self.runs else self.labelled(problem).areas()

    def moved(self, backend: Backend) -> "ScoreStore":
        """The same scores on a given back end. New ones go to a new buffer, so the others can be shared."""
        return self._replace(
            backend=backend,
            buffers=tuple(
                ScoreBuffer(moved(scores, backend), *(moved_array(array, self.backend, backend) for array in arrays))
                for scores, *arrays in (self._without_room() if backend is self.backend else self).buffers
            ),
            room=0,
            bins=tuple((bfloat16, moved_array(bins, self.backend, backend)) for bfloat16, bins in self.bins),
            runs=tuple(ranks.moved(backend) for ranks in self.runs),
        )

    def _without_room(self) -> "ScoreStore":
        """Without the free room of its last buffer, which would add up over many small stores."""
        if not self.room or self.room * SPARE_SHARE <= self.buffers[-1].scores.shape[1]:
            return self
        return self._replace(buffers=(*self.buffers[:-1], _trimmed(self.buffers[-1], self.room, self.backend)), room=0)

    def merge(self, other: "ScoreStore") -> "ScoreStore":
        """The scores of both."""
        other, bins = other.moved(self.backend), dict(self.bins)
        for bfloat16, counted in other.bins:
            bins[bfloat16] = bins.get(bfloat16, 0.0) + counted
        merged = tuple(ours.merge(theirs) for ours, theirs in zip(self.runs, other.runs, strict=False))
        return self._replace(
            buffers=other.buffers + self.buffers,
            rows=self.rows + other.rows,
            bins=tuple(bins.items()),
            runs=merged or self.runs or other.runs,
            weighted=self.weighted or other.weighted,
        ).compacted()


def _form_of(buffer: ScoreBuffer) -> tuple[np.dtype[np.generic], bool, bool]:
    return buffer.scores.data.dtype, buffer.scores.bfloat16, buffer.tags is not None
