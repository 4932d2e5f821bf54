"""Exchanges evaluators' states between the ranks of a ``torch.distributed`` group."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class _Outcome(NamedTuple):
    """A step's result, or its error in a form that any rank can unpickle."""

    result: Any = None
    error: tuple[type[Exception], str] | None = None


def _attempt(step: Callable[[], Any]) -> _Outcome:
    try:
        return _Outcome(step())
    except Exception as error:
        kind = next((kind for kind in (ValueError, MemoryError) if isinstance(error, kind)), RuntimeError)
        return _Outcome(error=(kind, str(error) if kind is not RuntimeError else repr(error)))


def on_every_rank(share: Callable[[], Any], combine: Callable[[list[Any]], Any], group: Any) -> Any:
    """Gather what each rank shares, and combine it on each. None if there is no process group.

    A rank that fails still takes part in every exchange, so the others raise its error and do not hang.
    """
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    if distributed.get_rank(group) < 0:
        raise ValueError("This rank is not in process_group.")

    def gathered(own: _Outcome) -> list[Any]:
        outcomes: list[Any] = [None] * distributed.get_world_size(group)
        distributed.all_gather_object(outcomes, own, group=group)
        for rank, (_, error) in enumerate(outcomes):
            if error is not None:
                raise error[0](f"On rank {rank}: {error[1]}")
        return [outcome.result for outcome in outcomes]

    shared = gathered(_attempt(share))
    combined = _attempt(lambda: combine(shared))
    gathered(combined._replace(result=None))
    return combined.result
