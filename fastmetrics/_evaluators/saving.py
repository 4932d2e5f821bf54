"""An evaluator's state as Python builtins. The stored fields are a format that users keep.

    {"format": 3, "checksum": ...,
     "configuration": {"task": its kind, "options": {...}, "metrics": [[name, function, options], ...]},
     "state": {"batches": ..., "settled": [...], "form": ..., "keys": ..., "aggregations": {name: its state}}}

Each accumulator stores its state under names that never change, so an evaluator takes whatever it needs from any state
of its task. To change what a name stands for, raise `FORMAT`, migrate the older form as `format_2` does, and keep its
test fixtures.
"""

import zlib
from collections.abc import Mapping
from reprlib import repr as brief
from typing import Any, NoReturn, cast

from .._aggregations.interface import NotSaved, Task
from .._aggregations.packing import Saved, unpacked
from .._aggregations.sums.needs import DROPPED
from .._aggregations.vocabulary import Form
from .._engines.plan import Plan
from .._engines.state import State
from .._inputs.keys import Keys
from .._metrics.spec import Metric
from .._tasks.task import EvaluatorTask
from . import format_1, format_2

FORMAT = 3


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
    aggregations: Saved = {}
    for accumulator, (own,) in state.by_accumulator(plan):
        aggregations |= accumulator.saved(own)
    keys = state.keys[0] if state.keys else None
    content = {
        "batches": state.batches,
        "settled": sorted(state.settled),
        "form": state.form and state.form._asdict(),
        "keys": None if keys is None else keys.saved(),
        "aggregations": aggregations,
    }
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


def _first_difference(theirs: Any, own: Any) -> tuple[Any, Any]:
    """The first entries in which two parts of a configuration differ, or the whole parts if they do not pair up."""
    if isinstance(own, dict) and isinstance(theirs, dict) and own.keys() == theirs.keys():
        theirs, own = list(theirs.items()), [(name, own[name]) for name in theirs]
    if isinstance(own, list) and isinstance(theirs, list) and len(own) == len(theirs):
        return next(pair for pair in zip(theirs, own, strict=True) if not are_same(*pair))
    return theirs, own


def _require_same(own: Any, theirs: Any, part: str, whose: str) -> None:
    if not are_same(own, theirs):
        theirs, own = _first_difference(theirs, own)
        found = f"{whose} has {brief(theirs)} in its {part}, and this one {brief(own)}"
        raise ValueError(f"The evaluators must be configured alike, but {found}.")


def require_alike(own: Saved, other: Saved, whose: str) -> None:
    """Refuse another configuration that differs from an evaluator's own in any way. `whose` names its evaluator."""
    for part in own:
        _require_same(own[part], other[part], part, whose)


def _require_same_task(task: EvaluatorTask, other: Saved, whose: str) -> None:
    """Refuse a configuration whose batches were read in another way than a task would."""
    _require_same(task.KIND, other["task"], "task", whose)
    own, theirs = (
        {name: each.get(name) for name in task.options if name not in task.FREE_OPTIONS}
        for each in (task.options, other["options"])
    )
    _require_same(own, theirs, "options", whose)


class _Stored(dict[str, Any]):
    """The states of some accumulators, by name."""

    def __missing__(self, name: str) -> NoReturn:
        raise NotSaved(name)


def _state_in(content: Saved, plan: Plan) -> State:
    state = State(batches=int(content["batches"]), settled=frozenset(content["settled"]))
    if content["form"] is None:
        return state
    form, keys = Form(**content["form"]), content["keys"] and Keys.from_saved(content["keys"])
    stored, setting = _Stored(content["aggregations"]), plan.setting("stream", form)
    accumulators = plan.accumulators("stream", form)
    parts = [each.loaded(stored, setting, 1 if keys is None else len(keys)) for each in accumulators]
    cells = sum(each.cells(part) for each, part in zip(accumulators, parts, strict=True))
    return state._replace(form=form, parts=tuple((part,) for part in parts), keys=(keys,), cells=(cells,))


def _can_answer(content: Saved, task: Task, metric: Metric) -> bool:
    try:
        _state_in(content, Plan(task, metric.needs))
    except NotSaved:
        return False
    return True


def _content_of(saved: Saved, configuration: Saved) -> Saved:
    content: Saved = saved["state"]
    if saved["format"] == 1:
        content = format_1.state_of(content, configuration)
    return content if saved["format"] == FORMAT else format_2.state_of(content, configuration)


def state_of(saved: Any, plan: Plan, metrics: Mapping[str, Metric], whose: str) -> State:
    """The state in a saved form, for the plan of some metrics. One that cannot answer them all is refused."""
    task, configuration = cast(EvaluatorTask, plan.task), configuration_of(saved)
    _require_same_task(task, configuration, whose)
    try:
        content = _content_of(saved, configuration)
        dropped = content["aggregations"].get(DROPPED.name)
        has_dropped = dropped is not None and unpacked(dropped).any()
        state = _state_in(content, plan)
    except NotSaved as error:
        names = [repr(name) for name, metric in metrics.items() if not _can_answer(content, task, metric)]
        raise ValueError(
            f"The evaluators must be configured alike in what they collect, but {whose} cannot answer "
            f"{' and '.join(names)}: it lacks {error.args[0]!r}."
        ) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"This state is damaged: {error}.") from error
    if has_dropped and not task.screens:
        raise ValueError(f"This evaluator has nan_policy='raise', but {whose} has met predictions that are not finite.")
    return state
