"""Exchanges evaluators' states between the ranks of a ``torch.distributed`` group.

Whatever may fail on one rank alone is a step whose outcome all the ranks then share, so none is left waiting.
NCCL sends only from GPU memory, so the states go through one small buffer that is allocated in such a step.
"""

import pickle
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .._errors import NoRows

CHUNK_BYTES = 8 << 20


class _Outcome(NamedTuple):
    """A step's result, or its error in a form that any rank can unpickle."""

    result: Any = None
    error: tuple[type[Exception], str] | None = None


def _attempt(step: Callable[[], Any]) -> _Outcome:
    try:
        return _Outcome(step())
    except NoRows as error:
        return _Outcome(error=(NoRows, str(error)))
    except ValueError as error:
        return _Outcome(error=(ValueError, str(error)))
    except MemoryError as error:
        return _Outcome(error=(MemoryError, str(error)))
    except Exception as error:
        return _Outcome(error=(RuntimeError, repr(error)))


def _gathered(small: Any, group: Any) -> list[Any]:
    distributed = sys.modules["torch.distributed"]
    values = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(values, small, group=group)
    return values


def _together(step: Callable[[], Any], group: Any) -> Any:
    """This rank's result of a step. If the step fails on any rank, all raise the first such error."""
    outcome = _attempt(step)
    for rank, error in enumerate(_gathered(outcome.error, group)):
        if error is not None:
            kind, message = error
            raise kind(f"On rank {rank}: {message}")
    return outcome.result


def _room_for(sizes: list[int], own: bytes, group: Any) -> tuple[list[bytearray], Any]:
    """Host memory for each rank's message, with ours filled in, and a buffer that the group can send from."""
    torch, distributed = sys.modules["torch"], sys.modules["torch.distributed"]
    own_rank = distributed.get_rank(group)
    messages = [bytearray(own) if rank == own_rank else bytearray(size) for rank, size in enumerate(sizes)]
    devices = [entry.split(":")[0] for entry in distributed.get_backend_config(group).split(",")]  # as in "cuda:nccl"
    device = "cpu" if "cpu" in devices else devices[0]
    return messages, torch.empty(min(max(sizes), CHUNK_BYTES), dtype=torch.uint8, device=device)


def _broadcast(message: bytearray, rank: int, buffer: Any, group: Any) -> None:
    """Copy one rank's message to the others a chunk at a time, with no allocation."""
    torch, distributed = sys.modules["torch"], sys.modules["torch.distributed"]
    source = rank if group is None else distributed.get_global_rank(group, rank)
    is_source = rank == distributed.get_rank(group)
    for chunk in torch.frombuffer(message, dtype=torch.uint8).split(len(buffer)):
        carried = buffer[: len(chunk)]
        if is_source:
            carried.copy_(chunk)
        distributed.broadcast(carried, source, group=group)
        if not is_source:
            chunk.copy_(carried)


def on_every_rank(share: Callable[[], Any], combine: Callable[[list[Any]], Any], group: Any) -> Any:
    """Gather what each rank shares, and combine it on each. None if there is no process group.

    A rank that fails still takes part in every exchange, so the others raise its error and do not hang.
    """
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    if distributed.get_rank(group) < 0:
        raise ValueError("This rank is not in process_group.")
    own = _together(lambda: pickle.dumps(share()), group)
    sizes = _gathered(len(own), group)
    messages, buffer = _together(lambda: _room_for(sizes, own, group), group)
    for rank in range(len(sizes)):
        _broadcast(messages[rank], rank, buffer, group)
    # Each message is dropped as soon as it has been unpickled.
    return _together(lambda: combine([pickle.loads(messages.pop(0)) for _ in sizes]), group)
