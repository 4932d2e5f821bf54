"""The accumulator of a stream's scores, and the form in which they are saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..._backends.cpu.backend import CPU
from ..._backends.protocol import Backend, Curve, ScoreBuffer
from ..._backends.view import Array, View
from ..interface import Accumulator, Move, Setting
from ..packing import Saved, packed, unpacked, unpacked_as
from .rankers import tags_of
from .ranks import Ranks
from .score_store import BINS, ScoreStore

_PLAIN, _WITH_CLASSES = "scores", "scores with their classes"


def _without_room(cells: Array | None, counts: Array) -> Array | None:
    """A buffer's rows cut to the fullest one's length, with zeros in whatever room is left."""
    if cells is None:
        return None
    width = int(counts.sum(axis=1).max())
    trimmed = np.zeros((len(cells), width), cells.dtype)
    for row, full, (front, back) in zip(trimmed, cells, counts.tolist(), strict=True):
        row[:front], row[width - back :] = full[:front], full[len(full) - back :]
    return trimmed


def _saved_scores(store: ScoreStore) -> Saved:
    buffers = [
        {
            "scores": packed(_without_room(scores.data, counts)),
            "bfloat16": scores.bfloat16,
            "tags": packed(_without_room(tags, counts)),
            "counts": packed(counts),
        }
        for scores, tags, counts in store.buffers
    ]
    return {
        "buffers": buffers,
        "bins": [{"bfloat16": bfloat16, "weights": packed(bins)} for bfloat16, bins in store.bins],
        "runs": [{"curve": list(map(packed, ranks.curve)), "counted": ranks.counted} for ranks in store.runs],
        "weighted": store.weighted,
    }


def _loaded_buffer(saved: Saved, columns: int, keeps_tags: bool) -> ScoreBuffer:
    scores, counts = unpacked(saved["scores"]), unpacked(saved["counts"])
    if (
        counts.shape != (columns, 2)
        or len(scores) != columns
        or counts.min() < 0
        or counts.sum(axis=1).max() > scores.shape[1]
    ):
        raise ValueError("its scores do not match their counts")
    tags = unpacked_as(saved["tags"], *scores.shape) if saved["tags"] and keeps_tags else None
    return ScoreBuffer(View(scores, "y_pred", CPU, saved["bfloat16"]), tags, counts)


@dataclass(frozen=True)
class StoredScores(Accumulator[ScoreStore]):
    """Keeps the scores of rows without groups. To rank `by_pairs` of classes, it keeps each one's class too."""

    columns: int
    by_pairs: bool

    def add(self, states: tuple[ScoreStore, ...], rows: Any) -> tuple[ScoreStore, ...]:
        """See `Accumulator`. A batch goes straight into the room that the last store has left."""
        store = states[-1] if states else ScoreStore(rows.backend, self.columns, self.by_pairs)
        return *states[:-1], store.added(rows.batch, tags_of(rows.batch, self.by_pairs))

    def merge(self, states: Sequence[ScoreStore], numbers: Sequence[Array] | None, backend: Backend) -> ScoreStore:
        """See `Accumulator`."""
        return reduce(ScoreStore.merge, states)

    def checked(self, state: ScoreStore, backend: Backend) -> ScoreStore:
        """See `Accumulator`."""
        return state.compacted()

    def moved(self, state: ScoreStore, move: Move) -> ScoreStore:
        """See `Accumulator`."""
        return state.moved(move.backend)

    def saved(self, state: ScoreStore) -> dict[str, Any]:
        """See `Accumulator`."""
        return {_WITH_CLASSES if self.by_pairs else _PLAIN: _saved_scores(state.for_saving())}

    def loaded(self, saved: Mapping[str, Any], setting: Setting, groups: int) -> ScoreStore:
        """See `Accumulator`. Scores that were kept with their classes serve without them too."""
        name = _WITH_CLASSES if self.by_pairs or _WITH_CLASSES in saved else _PLAIN
        own, keeps_tags = saved[name], self.by_pairs or name == _PLAIN
        buffers = tuple(_loaded_buffer(each, self.columns, keeps_tags) for each in own["buffers"])
        return ScoreStore(
            CPU,
            self.columns,
            self.by_pairs,
            buffers,
            rows=sum(buffer.scores.shape[1] for buffer in buffers),
            bins=tuple((each["bfloat16"], unpacked_as(each["weights"], self.columns, 2, BINS)) for each in own["bins"]),
            runs=tuple(Ranks(Curve(*map(unpacked, each["curve"])), CPU, each["counted"]) for each in own["runs"]),
            weighted=own["weighted"] and keeps_tags,
        )
