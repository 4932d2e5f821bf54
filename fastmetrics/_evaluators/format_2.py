"""Reads states of format 2 as states of format 3. This file is frozen: it must not depend on today's metrics.

Format 2 stores its sums in a list, in the order in which the metrics first needed them, with equal ones stored once.
The tables here say what each metric of that release needed, under the names of format 3.
"""

from itertools import starmap
from math import frexp, inf
from typing import Any

from .._aggregations.packing import Saved, packed, unpacked
from .._formulas.programs import leading_to, reduction_name

_RATIOS = {  # how much tn, fp, fn and tp each count in the numerator, and then in the denominator
    "precision_score": (0, 0, 0, 1, 0, 1, 0, 1),
    "recall_score": (0, 0, 0, 1, 0, 0, 1, 1),
    "f1_score": (0, 0, 0, 2, 0, 1, 1, 2),
    "jaccard_score": (0, 0, 0, 1, 0, 1, 1, 1),
    "specificity_score": (1, 0, 0, 0, 1, 1, 0, 0),
    "negative_predictive_value": (1, 0, 0, 0, 1, 0, 1, 0),
    "false_positive_rate": (0, 1, 0, 0, 1, 1, 0, 0),
    "false_negative_rate": (0, 0, 1, 0, 0, 0, 1, 1),
}
_REDUCTIONS = "sum", "mean", "var", "max", "min"
_OF_MATCHES = "accuracy_score", "zero_one_loss", "hamming_loss"
OF_COUNTS = (
    *(
        *_RATIOS,
        *_OF_MATCHES,
        "fbeta_score",
        "precision_recall_fscore_support",
        "classification_report",
        "count_metric",
    ),
    *("balanced_accuracy_score", "matthews_corrcoef", "cohen_kappa_score", "class_likelihood_ratios"),
    *("confusion_matrix", "multilabel_confusion_matrix", "d2_log_loss_score", "d2_brier_score"),
)
_LOSSES = {
    **dict.fromkeys(["log_loss", "perplexity", "d2_log_loss_score"], "log loss"),
    **dict.fromkeys(["brier_score_loss", "d2_brier_score"], "brier loss"),
}
_DEFAULT_BINS = {"calibration_curve": 5, "expected_calibration_error": 15}
_OF_VALUES = {
    "mean_squared_error": ["squared error"],
    "root_mean_squared_error": ["squared error"],
    "mean_absolute_error": ["absolute error"],
    "mean_error": ["error"],
    "max_error": ["largest error"],
    "mean_absolute_percentage_error": ["relative error"],
    "symmetric_mean_absolute_percentage_error": ["symmetric relative error"],
    "weighted_absolute_percentage_error": ["absolute error and target"],
    "mean_squared_log_error": ["squared log error"],
    "root_mean_squared_log_error": ["squared log error"],
    "mean_poisson_deviance": ["deviance(1.0)"],
    "mean_gamma_deviance": ["deviance(2.0)"],
    "r2_score": ["moments of the target", "squared error"],
    "explained_variance_score": ["moments of the target", "moments of the residual"],
    "pearson_corrcoef": ["joint moments"],
}
_MEASURES = {
    "precision_at_k": "precision",
    "recall_at_k": "recall",
    "hit_rate_at_k": "hit_rate",
    "reciprocal_rank_at_k": "reciprocal_rank",
}
_QUERY_WEIGHTS = {"size": (1.0, 1.0, 0.0), "positives": (1.0, 0.0, 0.0), "uniform": (0.0, 0.0, 1.0)}


def _of_values(metric: str, options: Saved) -> list[str]:
    if metric in ("mean_pinball_loss", "d2_pinball_score", "d2_absolute_error_score"):
        return [f"pinball loss({float(options.get('alpha', 0.5))})"]
    if metric in ("mean_tweedie_deviance", "d2_tweedie_score"):
        deviance = f"deviance({float(options['power'])})" if options.get("power") else "squared error"
        return ["moments of the target", deviance] if metric == "d2_tweedie_score" else [deviance]
    return _OF_VALUES.get(metric, [])


def _of_one_label(metric: str, options: Saved, task: Saved, is_binary: bool) -> list[str]:
    checks_sums = not (is_binary or task["from_logits"])
    names = [_LOSSES[metric], *["rows that do not sum to 1"] * checks_sums] if metric in _LOSSES else []
    if metric in OF_COUNTS and is_binary:
        names.append(f"outcomes, cut at {task['threshold']}")
    if metric == "hinge_loss":
        names.append("hinge loss")
    if metric == "top_k_accuracy_score":
        names.append("top(1.0)" if is_binary else f"top({float(options.get('k', 2))})")
    if metric == "roc_auc_score" and checks_sums:
        names.append("rows sum to 1")
    if metric in _DEFAULT_BINS:
        bins = f"{int(options.get('n_bins', _DEFAULT_BINS[metric]))} bins"
        names += ["probabilities", "lightest row" if options.get("strategy") == "quantile" else bins]
    return names


def _f_score(beta: float) -> tuple[float, ...]:
    square = float(beta) * float(beta)
    return _RATIOS["recall_score"] if square == inf else (0, 0, 0, 1 + square, 0, 1, square, 1 + square)


def _scores_of_rows(metric: str, options: Saved) -> list[str]:
    """What a metric of counts sums over the rows of indicator matrices."""
    if metric == "count_metric":
        return [f"formula {options['digest']}"] if options["options"].get("average") == "samples" else []
    if metric != "classification_report" and options.get("average") != "samples":
        return ["matches"] if metric in _OF_MATCHES else []
    ratios = [_RATIOS.get(metric) or _f_score(options.get("beta", 1))]
    if metric in ("classification_report", "precision_recall_fscore_support"):
        ratios = [_RATIOS["precision_score"], _RATIOS["recall_score"], *ratios]
    return [f"ratio{tuple(map(float, each))}" for each in ratios]


def _of_many_labels(metric: str, options: Saved, task: Saved) -> list[str]:
    by_rows = options.get("average") == "samples"
    if metric in OF_COUNTS:
        of_rows = _scores_of_rows(metric, options)
        names = ["outcomes", *of_rows] if metric == "classification_report" else of_rows or ["outcomes"]
        return [f"{name}, cut at {task['threshold']}" for name in names]
    if metric in ("dcg_score", "ndcg_score"):
        depth = min(options.get("k") or task["n_labels"], task["n_labels"])
        return [f"gains({depth}, {float(options.get('log_base', 2))}, {bool(options.get('ignore_ties'))})"]
    if metric == "roc_auc_score":
        return [f"row areas({float(options.get('max_fpr') or 1)})"] if by_rows else []
    if metric == "average_precision_score" and not by_rows:
        return []
    return ["row misorders" if metric in ("label_ranking_loss", "coverage_error") else "row precisions"]


def _of_program(program: list[list[Any]]) -> list[tuple[str, Any]]:
    """The sums of a user's formula. Two of one name were stored apart if they were compiled differently."""
    found = []
    for place, (operation, *_) in enumerate(program):
        if operation in _REDUCTIONS:
            steps = [program[each] for each in leading_to(program, place)]
            numbers = sum(step[0] in ("constant", "option") for step in steps)
            last_operands = [(step[0], program[step[-1]]) for step in steps if step[0] in ("divide", "power")]
            found.append((reduction_name(program, place), (numbers, *starmap(_is_built_in, last_operands))))
    return found


def _is_built_in(operation: str, operand: list[Any]) -> bool:
    """Whether a divisor or an exponent became a part of the formula, and not a parameter."""
    if operand[0] != "constant":
        return False
    return abs(frexp(operand[1])[0]) == 0.5 if operation == "divide" else operand[1] in (1, 2, 3, 4, -1, 0.5)


def names_of_sums(configuration: Saved) -> list[str]:
    """The name of each stored sum."""
    kind, task = configuration["task"], configuration["options"]
    found: list[tuple[str, Any]] = []
    for _, metric, options in configuration["metrics"]:
        if metric == "metric":
            found += _of_program(options["program"])
        elif kind == "regression":
            found += [(name, None) for name in _of_values(metric, options)]
        elif kind == "multilabel":
            found += [(name, None) for name in _of_many_labels(metric, options, task)]
        else:
            found += [(name, None) for name in _of_one_label(metric, options, task, kind == "binary")]
    return [name for name, _ in dict.fromkeys(found)]


def _name_of_mean(metric: str, options: Saved) -> str:
    if metric == "group_roc_auc_score":
        return f"ROC AUC of queries that weigh {_QUERY_WEIGHTS[options.get('weighting', 'size')]}"
    if metric == "ndcg_at_k":
        measure = "exponential_ndcg" if options.get("gain") == "exponential" else "ndcg"
    elif metric == "average_precision_at_k":
        measure = "capped_average_precision" if options.get("denominator") == "capped" else "average_precision"
    else:
        measure = _MEASURES[metric]
    return f"{measure} at {options.get('k')}, no_relevant={options.get('no_relevant', 'zero')}"


def _state(batches: int, keys: Saved | None, aggregations: Saved, **form: Any) -> Saved:
    shared = {"has_groups": keys is not None} | form if aggregations else None
    # Each earlier batch was read as it came, so these can be too.
    settled = ["classes are on axis 1", "matrices are queries"] if aggregations else []
    return {"batches": batches, "settled": settled, "form": shared, "keys": keys, "aggregations": aggregations}


def _of_ranking(content: Saved, configuration: Saved) -> Saved:
    totals, rows = content["totals"], content["rows"]
    if totals:
        names = dict.fromkeys(["queries", *(_name_of_mean(*each[1:]) for each in configuration["metrics"])])
        pairs = unpacked(totals["sums"]).reshape(len(names), 2, -1)
        return _state(0, totals["keys"], dict(zip(names, map(packed, pairs), strict=True)), layout="matrices")
    if not rows:
        return _state(0, None, {})
    groups = rows["groups"] or {"codes": None, "keys": None}
    layout = "vectors with queries" if rows["queries"] else "vectors without queries"
    return _state(0, groups["keys"], {"rows": rows | {"groups": groups["codes"], "absent": None}}, layout=layout)


def state_of(content: Saved, configuration: Saved) -> Saved:
    """A state in the form of format 3."""
    if configuration["task"] == "ranking":
        return _of_ranking(content, configuration)
    part, metrics = content["part"], configuration["metrics"]
    if part is None:
        return _state(content["batches"], None, {})
    stored = dict(zip(names_of_sums(configuration), part["sums"], strict=True))
    if any(metric == "perplexity" for _, metric, _ in metrics):
        stored["surprisal"] = stored["log loss"]  # perplexity clipped its probabilities as the log loss does
    for program in (own["program"] for _, metric, own in metrics if metric == "metric"):
        for place in (place for place, step in enumerate(program) if step[0] in _REDUCTIONS):
            stored[reduction_name(program, place, is_typed=True)] = stored[reduction_name(program, place)]
    is_by_pairs = configuration["task"] == "multiclass" and any(
        own.get("multi_class") == "ovo" for _, _, own in metrics
    )
    others = {
        "sizes": {"totals": part["sizes"], "negative": content["negative"], "weight_kind": content["weight_kind"]},
        "table of classes": part["table"],
        "scores with their classes" if is_by_pairs else "scores": content["scores"],
        "rows": part["rows"] and part["rows"] | {"columns": {}},
        "top classes": part["top_rows"] and part["top_rows"] | {"columns": {}},
    }
    stored |= {name: state for name, state in others.items() if state}
    outputs = part["sizes"]["shape"][1] if configuration["task"] == "regression" else 1
    return _state(content["batches"], part["keys"], stored, outputs=outputs)
