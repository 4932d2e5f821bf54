"""Reads states of format 1 as states of format 2. This file is frozen: it must not depend on today's metrics.

Format 1 has a ledger for each pass, whose terms are named after the Python function of their formula and its
parameters, as in "decided(0.5)[0]". A multilabel evaluator's formulas of whole rows each have a later ledger of their
own, in the order in which the metrics first needed them.
"""

from typing import Any

import numpy as np

from .._aggregations.packing import Saved, packed, unpacked
from .format_2 import OF_COUNTS, names_of_sums

#: The options that evaluators have gained since, with the values that they had in effect.
_LATER_OPTIONS: dict[str, dict[str, Any]] = {
    "binary": {},
    "multiclass": {"average_over": "declared", "class_axis": None},
    "multilabel": {"average_over": "declared"},
    "regression": {"ignore_index": None, "pool": False},
}
#: The function of each sum, by the start of its name in format 3: for binary or real values, and for rows of scores.
_FUNCTIONS = {
    "squared error": "squared_error",
    "absolute error": "absolute_error",
    "largest error": "largest_error",
    "relative error": "relative_error",
    "squared log error": "squared_log_error",
    "pinball loss": "pinball",
    "deviance(1.0)": "poisson_deviance",
    "deviance(2.0)": "gamma_deviance",
    "deviance": "tweedie_deviance",
    "moments of the target": "target_moments",
    "moments of the residual": "error_moments",
    "outcomes": "decided",
    "log loss": "binary_log_loss",
    "brier loss": "binary_brier",
    "hinge loss": "binary_hinge",
    "top": "binary_top_1",
}
_ROW_FUNCTIONS = {
    "rows that do not sum to 1": "_row_is_off",
    "rows sum to 1": "_row_must_be_one",
    "log loss": "_row_log_loss",
    "brier loss": "_row_brier",
    "hinge loss": "_row_hinge",
    "top": "_row_top_k",
}
_WITH_PARAMETER = "pinball", "tweedie_deviance", "_row_top_k"  # one ledger may have these with several values
_R2_SQUARED_ERROR = "target_moments()[2]"  # R² kept its squared error as a third moment
_MOST_PAIRED_CLASSES = 32  # up to here the table was of pairs, provided that any metric read it


def configuration_of(saved: Saved) -> Saved:
    """A configuration in the form of format 2."""
    return saved | {"options": _LATER_OPTIONS[saved["task"]] | saved["options"]}


def _terms_of(name: str, stored: list[str], functions: dict[str, str]) -> list[str]:
    """Those of a ledger's terms that make up a sum."""
    function = next(function for start, function in functions.items() if name.startswith(start))
    if function.endswith("_moments"):
        return [f"{function}()[0]", f"{function}()[1]", f"centre of {function}()[0]"]
    start = function + (name[name.index("(") :] if function in _WITH_PARAMETER else "(")
    terms = sorted(term for term in stored if term.startswith(start))
    return terms or [_R2_SQUARED_ERROR]


def _picked(ledger: Saved, terms: list[str]) -> Saved | None:
    return packed(unpacked(ledger["totals"])[None, :, [ledger["terms"].index(term) for term in terms]])


def _table_of(saved: Saved | None, configuration: Saved) -> Saved | None:
    if saved is None:
        return None
    classes, weights = len(configuration["options"]["labels"]), unpacked(saved)
    if classes <= _MOST_PAIRED_CLASSES and not any(metric in OF_COUNTS for _, metric, _ in configuration["metrics"]):
        weights = np.zeros(classes * classes)
    return {"paired": weights.size == classes * classes, "weights": packed(weights.reshape(1, -1)), "places": None}


def _part_of(content: Saved, configuration: Saved) -> Saved:
    first, *of_rows = content["ledgers"]
    kind, later = configuration["task"], iter(of_rows)

    def totals_of(name: str) -> Saved | None:
        if kind == "multilabel" and not name.startswith("outcomes"):
            return packed(unpacked(next(later)["totals"])[None])
        terms = _terms_of(name, first["terms"], _ROW_FUNCTIONS if kind == "multiclass" else _FUNCTIONS)
        return _picked(first, ["weight", *terms])

    rows = dict(zip(("target", "predictions", "weight", "groups"), [*content["rows"], None], strict=False))
    return {
        "keys": None,
        "sizes": _picked(first, ["weight", "rows"]),
        "sums": list(map(totals_of, names_of_sums(configuration))),
        "table": _table_of(content["table"], configuration),
        "rows": rows if content["rows"] else None,
        "top_rows": None,
    }


def state_of(content: Saved, configuration: Saved) -> Saved:
    """A state in the form of format 2."""
    scores = content["kept"] and {
        "buffers" if key == "shelves" else key: value for key, value in content["kept"].items()
    }
    unchanged = {key: content[key] for key in ("batches", "negative", "weight_kind")}
    return unchanged | {"part": _part_of(content, configuration) if content["ledgers"] else None, "scores": scores}
