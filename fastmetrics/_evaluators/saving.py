"""An evaluator's state as Python builtins.

The stored fields are a format that users keep. No formula is named in it: "sums" has an array for each of `Plan.sums`,
in that order. So the format includes which sums each metric needs, in what order, and what their terms mean. To change
any of that, raise `FORMAT`, migrate the older form as `format_1` does, and keep its test fixtures.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import COUNTED, WEIGHT, Batch, Curve, ScoreBuffer
from .._backends.view import Array, View
from .._keys import Keys
from .._summaries.ranks import Ranks
from .._summaries.score_store import ScoreStore
from . import format_1
from .class_table import ClassTable
from .kept_rows import KeptRows, as_one
from .packing import Saved, packed, unpacked
from .parts import Part
from .plan import Plan
from .state import State

FORMAT = 2

_ARRAYS_OF_A_BATCH = {"target": "y_true", "predictions": "y_pred", "weight": "sample_weight"}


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


def _loaded_scores(saved: Saved, plan: Plan) -> ScoreStore:
    buffers = tuple(
        ScoreBuffer(
            View(unpacked(each["scores"]), "y_pred", CPU, each["bfloat16"]),
            *map(unpacked, (each["tags"], each["counts"])),
        )
        for each in saved["buffers"]
    )
    return ScoreStore(
        CPU,
        plan.task.columns,
        plan.ranks_pairs,
        buffers,
        rows=sum(buffer.scores.shape[1] for buffer in buffers),
        bins=tuple((each["bfloat16"], unpacked(each["weights"])) for each in saved["bins"]),
        runs=tuple(Ranks(Curve(*map(unpacked, each["curve"])), CPU, each["counted"]) for each in saved["runs"]),
        weighted=saved["weighted"],
    )


def _saved_rows(kept: tuple[KeptRows, ...]) -> Saved | None:
    if not kept:
        return None
    rows = as_one(kept)
    views = rows.batch.target, rows.batch.predictions, rows.batch.weight
    arrays = {name: view and packed(view.data) for name, view in zip(_ARRAYS_OF_A_BATCH, views, strict=True)}
    return arrays | {"groups": packed(rows.group_codes())}


def _loaded_rows(saved: Saved | None, as_batch: Any) -> tuple[KeptRows, ...]:
    if saved is None:
        return ()
    views = [saved[key] and View(unpacked(saved[key]), name, CPU) for key, name in _ARRAYS_OF_A_BATCH.items()]
    return (KeptRows(as_batch(*views), unpacked(saved["groups"])),)


def _saved_part(part: Part, plan: Plan) -> Saved:
    table = part.table
    return {
        "keys": None if part.keys is None else part.keys.saved(),
        "sizes": packed(part.totals[0][..., [WEIGHT, COUNTED]]),
        "sums": [packed(part.totals[index][..., own.places]) for index, own in map(plan.places.__getitem__, plan.sums)],
        "table": table and {"paired": table.paired, "weights": packed(table.weights), "places": packed(table.places)},
        "rows": _saved_rows(part.rows),
        "top_rows": _saved_rows(part.top_rows),
        "dropped": packed(part.totals[-1]) if plan.screens else None,
    }


def _loaded_table(saved: Saved | None, classes: int) -> ClassTable | None:
    if saved is None:
        return None
    cells = classes * (classes if saved["paired"] else 3)
    return ClassTable(saved["paired"], cells, unpacked(saved["weights"]), unpacked(saved["places"]), is_merged=True)


def _loaded_part(saved: Saved, plan: Plan) -> Part:
    sizes = unpacked(saved["sizes"])
    totals = {0: np.zeros((*sizes.shape[:2], plan.passes[0].width))}
    totals[0][..., [WEIGHT, COUNTED]] = sizes
    for need, stored in zip(plan.sums, map(unpacked, saved["sums"]), strict=True):
        index, own = plan.places[need]
        totals.setdefault(index, np.zeros((*stored.shape[:2], plan.passes[index].width)))[..., own.places] = stored
    dropped = unpacked(saved.get("dropped"))
    totals[len(plan.passes)] = np.zeros((len(sizes), 1, 2)) if dropped is None else dropped
    return Part(
        tuple(totals[index] for index in range(len(plan.layouts))),
        _loaded_table(saved["table"], plan.task.columns),
        saved["keys"] and Keys.from_saved(saved["keys"]),
        _loaded_rows(saved["rows"], plan.task.batch_of),
        _loaded_rows(saved["top_rows"], lambda *views: Batch(*views)._replace(label=1.0)),
    )


def _checksum(value: Any, total: int = 0) -> int:
    if isinstance(value, Mapping):
        value = [part for key in sorted(value) for part in (key, value[key])]
    if not isinstance(value, list | tuple):
        return zlib.crc32(value if isinstance(value, bytes) else repr(value).encode(), total)
    for part in value:
        total = _checksum(part, total)
    return zlib.crc32(b"]", total)


def are_same(first: Any, second: Any) -> bool:
    """Whether two parts of a configuration are equal, with NaN equal to itself."""
    if isinstance(first, dict) and isinstance(second, dict):
        return are_same(sorted(first.items()), sorted(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(are_same, first, second))
    return bool(first == second or (first != first and second != second))


def saved_form(configuration: Saved, state: State, plan: Plan) -> Saved:
    """A checked state on the host, with the configuration that it belongs to."""
    content = {
        "batches": state.batches,
        "part": _saved_part(state.parts[0], plan) if state.parts else None,
        "scores": state.scores and _saved_scores(state.scores.for_saving()),
        "negative": state.negative,
        "weight_kind": state.weight_kind,
    }
    return sealed(configuration, content)


def sealed(configuration: Saved, content: Saved) -> Saved:
    """The content of a state with its configuration, the format's version and a checksum."""
    saved = {"format": FORMAT, "configuration": configuration, "state": content}
    return saved | {"checksum": _checksum(saved)}


def _is_intact(saved: Mapping[str, Any]) -> bool:
    try:
        return bool(
            saved.get("checksum") == _checksum({key: saved.get(key) for key in ("format", "configuration", "state")})
        )
    except TypeError:  # keys of mixed types, which cannot be sorted
        return False


def configuration_of(saved: Any) -> Saved:
    """The configuration in a saved form. Anything but a whole saved state of a known format is refused."""
    if not isinstance(saved, Mapping) or type(saved.get("format")) is not int:
        raise ValueError("This is not a fastmetrics state_dict, or it is damaged: it has no format version.")
    if saved["format"] > FORMAT:
        raise ValueError(
            f"This state has format version {saved['format']}, from a newer fastmetrics. This one reads versions up "
            f"to {FORMAT}, so upgrade it."
        )
    if not _is_intact(saved):
        raise ValueError("This state is damaged: its content does not match its checksum.")
    configuration: Saved = saved["configuration"]
    return format_1.configuration_of(configuration) if saved["format"] == 1 else configuration


def state_of(saved: Saved, plan: Plan) -> State:
    """The state in an intact saved form of this plan's configuration."""
    content = format_1.state_of(saved["state"], plan) if saved["format"] == 1 else saved["state"]
    parts = (_loaded_part(content["part"], plan),) if content["part"] else ()
    scores = content["scores"] and _loaded_scores(content["scores"], plan)
    return State(CPU, content["batches"], parts, 0, scores, content["negative"], content["weight_kind"])
