"""An evaluator's state as Python builtins.

The names and meanings of the stored fields, the ledgers' terms among them, are a format that users
keep. To change one, raise `FORMAT`, migrate the older form in `state_of`, and keep its test fixtures.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._backends.cpu.backend import CPU
from .._backends.protocol import Batch, Curve, ScoreBuffer
from .._backends.view import Array, View
from .._summaries.ranks import Ranks
from .._summaries.running_totals import Layout, RunningTotals
from .._summaries.score_store import ScoreStore
from .state import State, joined_rows
from .tasks.task import Task

FORMAT = 1
CHUNK_BYTES = 1 << 28  # torch.save cannot write a bytes object of 4 GiB

Saved = dict[str, Any]


def _packed(array: Array | None) -> Saved | None:
    if array is None:
        return None
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    chunks = [flat[start : start + CHUNK_BYTES].tobytes() for start in range(0, len(flat), CHUNK_BYTES)]
    return {"dtype": array.dtype.str, "shape": list(array.shape), "data": chunks}


def _unpacked(saved: Saved | None) -> Array:
    return saved and np.frombuffer(b"".join(saved["data"]), saved["dtype"]).reshape(saved["shape"])


def _without_room(cells: Array | None, counts: Array) -> Array | None:
    """A buffer's rows cut to the fullest one's length, with zeros in whatever room is left."""
    if cells is None:
        return None
    width = int(counts.sum(axis=1).max())
    trimmed = np.zeros((len(cells), width), cells.dtype)
    for row, full, (front, back) in zip(trimmed, cells, counts.tolist(), strict=True):
        row[:front], row[width - back :] = full[:front], full[len(full) - back :]
    return trimmed


def _saved_kept(kept: ScoreStore) -> Saved:
    buffers = [
        {
            "scores": _packed(_without_room(scores.data, counts)),
            "bfloat16": scores.bfloat16,
            "tags": _packed(_without_room(tags, counts)),
            "counts": _packed(counts),
        }
        for scores, tags, counts in kept.buffers
    ]
    return {
        "shelves": buffers,
        "bins": [{"bfloat16": bfloat16, "weights": _packed(bins)} for bfloat16, bins in kept.bins],
        "runs": [{"curve": list(map(_packed, ranks.curve)), "counted": ranks.counted} for ranks in kept.runs],
        "weighted": kept.weighted,
    }


def _loaded_kept(saved: Saved, task: Task) -> ScoreStore:
    buffers = tuple(
        ScoreBuffer(
            View(_unpacked(each["scores"]), "y_pred", CPU, each["bfloat16"]),
            *map(_unpacked, (each["tags"], each["counts"])),
        )
        for each in saved["shelves"]
    )
    return ScoreStore(
        CPU,
        task.columns,
        task.plan.one_against_one,
        buffers,
        rows=sum(buffer.scores.shape[1] for buffer in buffers),
        bins=tuple((each["bfloat16"], _unpacked(each["weights"])) for each in saved["bins"]),
        runs=tuple(Ranks(Curve(*map(_unpacked, each["curve"])), CPU, each["counted"]) for each in saved["runs"]),
        weighted=saved["weighted"],
    )


def _loaded_ledger(saved: Saved, layout: Layout) -> RunningTotals:
    columns = [saved["terms"].index(name) for name in layout.names]
    return RunningTotals(layout, (_unpacked(saved["totals"])[:, columns],), (0,))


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


def saved_form(configuration: Saved, state: State) -> Saved:
    """A checked state on the host, with the configuration that it belongs to."""
    rows = joined_rows(state.rows)[:3] if state.rows else ()
    content = {
        "batches": state.batches,
        "ledgers": [{"terms": list(each.layout.names), "totals": _packed(each.entries[0])} for each in state.ledgers],
        "table": _packed(state.table),
        "kept": state.kept and _saved_kept(state.kept.for_saving()),
        "rows": [view and _packed(view.data) for view in rows],
        "negative": state.negative,
        "weight_kind": state.weight_kind,
    }
    saved = {"format": FORMAT, "configuration": configuration, "state": content}
    return saved | {"checksum": _checksum(saved)}


def require_intact(saved: Any) -> None:
    """Refuse anything but a whole saved state of a known format."""
    if not isinstance(saved, Mapping) or type(saved.get("format")) is not int:
        raise ValueError("This is not a fastmetrics state_dict, or it is damaged: it has no format version.")
    if saved["format"] > FORMAT:
        raise ValueError(
            f"This state has format version {saved['format']}, from a newer fastmetrics. This one reads versions up "
            f"to {FORMAT}, so upgrade it."
        )
    if saved.get("checksum") != _checksum({key: saved.get(key) for key in ("format", "configuration", "state")}):
        raise ValueError("This state is damaged: its content does not match its checksum.")


def state_of(saved: Saved, task: Task) -> State:
    """The state in an intact saved form of this task's configuration."""
    content, names = saved["state"], ("y_true", "y_pred", "sample_weight")
    rows = [each and View(_unpacked(each), name, CPU) for each, name in zip(content["rows"], names, strict=False)]
    return State(
        CPU,
        content["batches"],
        tuple(_loaded_ledger(*pair) for pair in zip(content["ledgers"], (p.layout for p in task.passes), strict=False)),
        _unpacked(content["table"]),
        content["kept"] and _loaded_kept(content["kept"], task),
        (Batch(rows[0], rows[1], rows[2]),) if rows else (),
        content["negative"],
        content["weight_kind"],
    )
