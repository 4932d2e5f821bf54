"""The union of what some metrics need, and the accumulators that collect it."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from .._aggregations.interface import Access, Accumulator, Aggregation, Setting, Task
from .._aggregations.vocabulary import Form


class Plan:
    """What must be done with each batch of a task for some needs. It never changes."""

    def __init__(self, task: Task, needs: Iterable[Aggregation]) -> None:
        given = list(needs)
        self.task, self.needs = task, tuple(dict.fromkeys(given))
        self._resolved: dict[Aggregation, Aggregation] = {}
        # Hashing a need hashes all its parts, which a small call notices. A need that is kept keeps its id.
        self._by_identity: dict[int, Aggregation] = {}
        self._kept: list[Aggregation] = []
        for need in given:
            self._resolve(need)
        self.aggregations = tuple(dict.fromkeys(self._resolved.values()))
        self.shared_pass = task.shared_pass([each for each in self.aggregations if each.is_term])
        self.orders_values = any(each.orders_values for each in self.aggregations)
        self._accumulators: dict[tuple[Access, Form], tuple[Accumulator[Any], ...]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker traces the formulas again, which is less than it would take to send them."""
        return Plan, (self.task, self.needs)

    def _resolve(self, need: Aggregation) -> None:
        if need not in self._resolved:
            self._resolved[need] = self.task.resolve(need)
            for part in self._resolved[need].parts:
                self._resolve(part)
        self._by_identity[id(need)] = self._resolved[need]
        self._kept.append(need)

    def columns(self, are_optional: bool = False) -> tuple[str, ...]:
        """The names of the further columns that the aggregations need, or of those that they read if they are there."""
        listed = (getattr(each, "optional_columns" if are_optional else "columns", None) for each in self.aggregations)
        names = (name for own in listed for name in own or () if isinstance(name, str))
        return tuple(dict.fromkeys(name for name in names if not name.startswith("\0")))  # a task supplies those

    def resolved(self, need: Aggregation) -> Aggregation:
        """What answers a need. One that a second pass asks for answers itself."""
        return self._by_identity.get(id(need)) or self._resolved.get(need, need)

    def setting(self, access: Access, form: Form) -> Setting:
        """The plan as its aggregations see it."""
        return Setting(self.task, self.aggregations, access, form)

    def accumulators(self, access: Access, form: Form) -> tuple[Accumulator[Any], ...]:
        """All that is collected from batches of some form. Those of the shared pass come first, since they check."""
        if (access, form) not in self._accumulators:
            setting = self.setting(access, form)
            wanted = (each.accumulators(setting) for each in (self.shared_pass, *self.aggregations))
            self._accumulators[access, form] = tuple(dict.fromkeys(chain(*wanted)))
        return self._accumulators[access, form]
