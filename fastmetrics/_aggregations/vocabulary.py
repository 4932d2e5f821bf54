"""The words in which metrics, tasks and aggregations describe predictions to each other."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from .._inputs.checks import Rule

Label = Any  # a Python int, float, bool or str
Kind = Literal["binary", "multiclass", "multilabel", "regression", "ranking"]
Domain = tuple[Rule | None, ...]  # what a formula demands of the target and of the prediction, besides being finite

#: Which binary problems are meant: each column against its own target; all their cells pooled; each ordered pair of
#: classes; or whether the best class is right, with its probability as the score.
Scope = Literal["columns", "pooled", "pairs", "top"]


class TaskInfo(NamedTuple):
    """What is known of the predictions before their values are read. A metric declares its needs from this."""

    kind: Kind
    columns: int = 1  #: of scores, labels or outputs; 0 for an evaluator's outputs until it has had a batch
    classes: Sequence[Label] | None = None  #: those that an evaluator declares; a call finds its own
    ignored: Label | None = None  #: a declared class that is never a target, and so is left out of averages
    from_logits: bool = False  #: whether an evaluator's scores are logits
    averages_present: bool = False  #: whether averages leave out the classes that do not occur
    has_soft_targets: bool = False  #: whether each target is a distribution, whose most likely class is its label
    names: Sequence[str] | None = None  #: of a multilabel evaluator's columns, for flattened values


class Form(NamedTuple):
    """What all the batches of one evaluation have in common."""

    has_groups: bool = False
    outputs: int = 1  #: of a regression
    layout: str = ""  #: which of its forms a task's rows have, if it has several

    def require_alike(self, other: "Form") -> None:
        """Refuse a batch that does not go with the earlier ones."""
        if self.layout != other.layout:
            raise ValueError(f"Every batch must have the same form, but {other.layout} follow {self.layout}.")
        if self.outputs != other.outputs:
            raise ValueError(
                f"Every batch must have the same number of outputs, but {other.outputs} follow {self.outputs}. "
                "To count every cell as a row, build the evaluator with pool=True."
            )
        if self.has_groups != other.has_groups:
            raise ValueError("groups must be given in every batch or in none, but only some batches have them.")
