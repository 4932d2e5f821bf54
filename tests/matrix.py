"""Every metric, with its main options, beside every task: the matrix of `test_contract.py` and of the stored fixtures.

The metrics come from the registry, and their exceptions from their declarations.
"""

import inspect
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import fastmetrics as fm
from fastmetrics._metrics.entry import REGISTRY, published

from .custom.examples import OF_COUNTS, OF_ROWS
from .evaluators.setups import with_ties_as_in_an_evaluator
from .metrics.catalogue import make_data
from .metrics.compare import quietly

ROWS, QUERIES = 120, 10
AREAS = "roc_auc_score average_precision_score"
#: The options that make a metric need something else, or combine it otherwise.
VARIANTS = [
    *((f"f1_score {AREAS}", {"average": average}) for average in ("micro", "weighted", "samples", None)),
    ("precision_recall_fscore_support jaccard_score specificity_score", {"average": "samples"}),
    ("f1_score", {"labels": [2, 1], "average": "macro", "zero_division": np.nan}),
    ("roc_auc_score", {"max_fpr": 0.4}),
    ("top_k_accuracy_score ndcg_score ndcg_at_k recall_at_k", {"k": 1}),
    ("cohen_kappa_score", {"weights": "quadratic"}),
    ("balanced_accuracy_score", {"adjusted": True}),
    ("expected_calibration_error", {"strategy": "quantile"}),
    ("d2_tweedie_score mean_tweedie_deviance", {"power": 1.5}),
    ("d2_pinball_score", {"alpha": 0.3}),
    ("r2_score", {"multioutput": "variance_weighted"}),
    ("root_mean_squared_error median_absolute_error spearman_corrcoef", {"multioutput": "raw_values"}),
    ("ndcg_at_k", {"gain": "exponential", "no_relevant": "skip"}),
    ("r_precision precision_at_k", {"min_relevance": 1}),
    ("group_roc_auc_score", {"weighting": "uniform"}),
]
_VARIED = {f"{name} {options}": (REGISTRY[name], options) for names, options in VARIANTS for name in names.split()}
METRICS = REGISTRY | {
    **{name: function for name, (function, _) in _VARIED.items()},
    **{f"own {name}": fm.metric(function) for name, function in OF_ROWS.items()},
    **{f"own {name}": fm.count_metric(function) for name, function in OF_COUNTS.items()},
}
#: A value for each option that some metric gives no default.
REQUIRED = {"beta": 2.0, "metric_func": fm.f1_score}


class Task(NamedTuple):
    kind: str
    data: str
    build: object
    classes: int = 0


TASKS = {
    "binary": Task("binary", "binary_scores", fm.BinaryEvaluator, 2),
    "multiclass": Task("multiclass", "class_scores", partial(fm.MulticlassEvaluator, labels=4), 4),
    "multilabel": Task("multilabel", "label_scores", partial(fm.MultilabelEvaluator, n_labels=3)),
    "regression": Task("regression", "values", fm.RegressionEvaluator),
    "outputs": Task("regression", "outputs", fm.RegressionEvaluator),
    "matrices": Task("ranking", "label_scores", fm.RankingEvaluator),
    "ranking": Task("ranking", "binary_scores", fm.RankingEvaluator),
}


def declaration_of(name):
    return published(METRICS[name]).declaration


def parameters_of(name):
    return inspect.signature(METRICS[name]).parameters


def with_options(name):
    required = [key for key, each in parameters_of(name).items() if each.default is each.empty]
    options = {key: REQUIRED[key] for key in required if key in REQUIRED} | _VARIED.get(name, (None, {}))[1]
    options |= {"digits": 6} if "digits" in parameters_of(name) else {}  # at two, the last bit of 27/40 decides a tie
    return partial(METRICS[name], **options)


def rows_of(task, weighted):
    rows = dict(zip(("y_true", "y_pred"), make_data(task.data, ROWS), strict=True))
    weights = np.random.default_rng(1).integers(0, 8, ROWS) / 4
    if task.kind == "ranking" and rows["y_true"].ndim == 1:  # each query is spread over the batches, and has one weight
        rows["queries"] = np.arange(ROWS) % QUERIES
        weights = weights[rows["queries"]]
    return rows | ({"sample_weight": weights} if weighted else {})


def each_array(change, rows):
    return {key: change(array) for key, array in rows.items()}


def taken(rows, index):
    return each_array(lambda array: array[index], rows)


def called(name, task, rows, place=lambda array: array):
    """A metric's function on an evaluator's rows, told what that evaluator knows."""
    parameters, declaration, rows = parameters_of(name), declaration_of(name), dict(rows)
    true, predicted = rows.pop("y_true"), rows.pop("y_pred")
    if list(parameters)[1] in ("y_pred", "y2") and "regression" not in declaration.tasks:
        predicted = predicted.argmax(axis=1) if task.kind == "multiclass" else (predicted >= 0.5).astype(int)
    if METRICS[name] is fm.top_k_accuracy_score:
        predicted = with_ties_as_in_an_evaluator(predicted)
    if "groups" in parameters and "queries" not in rows:  # matrices, which this function takes only as vectors
        rows = each_array(lambda array: array.repeat(true.shape[1]), rows | {"queries": np.arange(len(true))})
        true, predicted = true.ravel(), predicted.ravel()
    if "groups" in parameters:
        rows["groups"] = rows.pop("queries")
    known = {} if task.kind == "binary" else {**declaration.defaults_for_many, "multi_class": "ovr"}
    known |= {"labels": list(range(task.classes))} if task.classes else {}
    options = {
        key: value for key, value in known.items() if key in parameters and key not in with_options(name).keywords
    }
    return quietly(with_options(name), place(true), place(predicted), **each_array(place, rows), **options)


def refusal_of(name, task):
    """What the function itself says against this kind of data, such as that it takes only two classes."""
    try:
        called(name, task, rows_of(task, weighted=False))
    except ValueError as error:
        return error
    return None


@cache
def names_for(task, weighted):
    declared = [name for name in METRICS if task.kind in declaration_of(name).tasks]
    if task.kind in ("multiclass", "ranking"):  # where a function of rows is one of class scores, or of a query
        declared = [name for name in declared if not hasattr(METRICS[name], "route")]
    declared = [name for name in declared if not refusal_of(name, task)]
    if task.kind == "multiclass":  # whose evaluator keeps no indicator matrix
        declared = [name for name in declared if "samples" not in name]
    return [name for name in declared if not weighted or "sample_weight" in parameters_of(name)]


def evaluator_of(task, names):
    return task.build(metrics={name: with_options(name) for name in names})
