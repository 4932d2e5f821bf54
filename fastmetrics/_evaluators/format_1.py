"""Reads states of format 1 as states of format 2. What that format left implicit is written down here, and is frozen.

Format 1 has a ledger for each pass, whose terms are named after the Python function of their formula and its
parameters, as in "decided(0.5)[0]". A multilabel evaluator's formulas of whole rows each have a later ledger of their
own, in the order in which the metrics first needed them.
"""

from typing import Any

import numpy as np

from .._backends.view import Array
from .._formulas import guards, regression, scores
from .._summaries import needs
from .packing import Saved, packed, unpacked
from .plan import Plan

#: The options that evaluators have gained since, with the values that they had in effect.
_LATER_OPTIONS: dict[str, dict[str, Any]] = {
    "binary": {},
    "multiclass": {"average_over": "declared", "class_axis": None},
    "multilabel": {"average_over": "declared"},
    "regression": {"ignore_index": None, "pool": False},
}
_NAMES: dict[Any, str] = {
    regression.squared_error: "squared_error",
    regression.absolute_error: "absolute_error",
    regression.largest_error: "largest_error",
    regression.relative_error: "relative_error",
    regression.squared_log_error: "squared_log_error",
    regression.pinball: "pinball",
    regression.poisson_deviance: "poisson_deviance",
    regression.gamma_deviance: "gamma_deviance",
    regression.tweedie_deviance: "tweedie_deviance",
    regression.target: "target_moments",
    regression.residual: "error_moments",
    guards.thresholded: "decided",
    guards.row_is_off: "_row_is_off",
    guards.row_must_be_one: "_row_must_be_one",
    scores.binary_log_loss: "binary_log_loss",
    scores.binary_brier: "binary_brier",
    scores.binary_hinge: "binary_hinge",
    scores.binary_argmax: "binary_top_1",
    scores.log_loss: "_row_log_loss",
    scores.brier: "_row_brier",
    scores.hinge: "_row_hinge",
    scores.top_k_of_argmax: "_row_top_k",
}
_R2_SQUARED_ERROR = "target_moments()[2]"  # R² kept its squared error as a third moment
_MOST_PAIRED_CLASSES = 32  # up to here the table was of pairs, provided that any metric read it


def configuration_of(saved: Saved) -> Saved:
    """A configuration in the form of format 2."""
    return saved | {"options": _LATER_OPTIONS[saved["task"]] | saved["options"]}


def _term_names(need: Any) -> list[str]:
    params = ", ".join(str(getattr(param, "value", param)) for param in need.params)
    name = f"{_NAMES[need.formula]}({params})"
    if isinstance(need, needs.Moments):
        return [f"{name}[0]", f"{name}[1]", f"centre of {name}[0]"]
    terms = need.formula.row.terms if isinstance(need, needs.RowSums) else need.formula.terms
    return [f"{name}[{index}]" for index in range(terms)]


def _picked(ledger: Saved, names: list[str]) -> Array:
    stored = ledger["terms"]
    names = [_R2_SQUARED_ERROR if name == "squared_error()[0]" and name not in stored else name for name in names]
    return unpacked(ledger["totals"])[None, :, [stored.index(name) for name in names]]


def _table_of(saved: Saved | None, plan: Plan) -> Saved | None:
    if saved is None:
        return None
    classes, weights = plan.task.columns, unpacked(saved)
    is_read = any(
        isinstance(need, needs.ClassCounts | needs.Matches | needs.Confusion | needs.ClassWeights)
        for need in plan.needs
    )
    if classes <= _MOST_PAIRED_CLASSES and not is_read:
        weights = np.zeros((1, classes * classes))
    return {"paired": weights.size == classes * classes, "weights": packed(weights), "places": None}


def _part_of(content: Saved, plan: Plan) -> Saved:
    first, *of_rows = content["ledgers"]
    later = iter(of_rows)

    def totals_of(need: Any) -> Array:
        if plan.task.KIND == "multilabel" and isinstance(need, needs.RowSums):
            return unpacked(next(later)["totals"])[None]
        return _picked(first, ["weight", *_term_names(need)])

    rows = dict(zip(("target", "predictions", "weight", "groups"), [*content["rows"], None], strict=False))
    return {
        "keys": None,
        "sizes": packed(_picked(first, ["weight", "rows"])),
        "sums": [packed(totals_of(need)) for need in plan.sums],
        "table": _table_of(content["table"], plan),
        "rows": rows if content["rows"] else None,
        "top_rows": None,
    }


def state_of(content: Saved, plan: Plan) -> Saved:
    """A state in the form of format 2, given the plan of its configuration."""
    scores = content["kept"] and {
        "buffers" if key == "shelves" else key: value for key, value in content["kept"].items()
    }
    unchanged = {key: content[key] for key in ("batches", "negative", "weight_kind")}
    return unchanged | {"part": _part_of(content, plan) if content["ledgers"] else None, "scores": scores}
