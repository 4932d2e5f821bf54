"""Compares the configurations of two evaluators, which must be alike for their states to be merged or exchanged."""

from reprlib import repr as brief
from typing import Any

from .binding import compared
from .packing import Saved
from .saving import are_same


def _first_difference(theirs: Any, own: Any) -> tuple[Any, Any]:
    """The first entries in which two parts of a configuration differ, or the whole parts if they do not pair up."""
    if isinstance(own, dict) and isinstance(theirs, dict) and own.keys() == theirs.keys():
        theirs, own = list(theirs.items()), [(name, own[name]) for name in theirs]
    if isinstance(own, list) and isinstance(theirs, list) and len(own) == len(theirs):
        return next(pair for pair in zip(theirs, own, strict=True) if not are_same(*pair))
    return theirs, own


def _of_the_state(value: Any, part: str) -> Any:
    """A part of a configuration without the options that leave no mark on a state."""
    if part != "options":
        return value
    options = {name: own for name, own in value.items() if name not in ("average_over", "nan_policy")}
    return options | {"threshold": 0.5} if options.get("threshold", 0) is None else options


def require_alike(own: Saved, other: Saved, whose: str) -> None:
    """Refuse another configuration that differs from an evaluator's own. `whose` names its evaluator."""
    for part in own:
        theirs, ours = (_of_the_state(compared(each[part], part), part) for each in (other, own))
        if not are_same(ours, theirs):
            theirs, ours = _first_difference(theirs, ours)
            found = f"{whose} has {brief(theirs)} in its {part}, and this one {brief(ours)}"
            raise ValueError(f"The evaluators must be configured alike, but {found}.")
