"""Records what a release stores and computes, for `test_released.py`. It uses public names alone.

With the release on the path: ``python -m tests.evaluators.released FILE``. Keep the records of older releases.
"""

import gzip
import pickle
import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import fastmetrics as fm

from ..metrics.catalogue import CASES, make_data
from .setups import weights_for

ROWS, IGNORED = 60, -7
GROUPS = np.arange(ROWS) % 3
TASKS = {
    "binary": (fm.BinaryEvaluator, {}, ("binary", "binary_scores")),
    "multiclass": (fm.MulticlassEvaluator, {"labels": 4}, ("multiclass", "class_scores")),
    "many classes": (fm.MulticlassEvaluator, {"labels": 40}, ("multiclass",)),
    "multilabel": (fm.MultilabelEvaluator, {"n_labels": 3}, ("multilabel", "relevances", "label_scores")),
    "regression": (fm.RegressionEvaluator, {}, ("values",)),
    "outputs": (fm.RegressionEvaluator, {}, ("outputs",)),
}


def batch(task, options, weighted, seed):
    """The arguments of one update."""
    true, predicted = make_data(TASKS[task][2][-1], ROWS, seed)
    if options.get("from_logits"):
        predicted = np.log(predicted) + 1
    if "ignore_index" in options:
        true.reshape(-1)[5::11] = IGNORED
    return {"y_true": true, "y_pred": predicted, "sample_weight": weights_for(ROWS) if weighted else None}


def _variants(task):
    yield {}
    if TASKS[task][0] is not fm.RegressionEvaluator:
        yield {"ignore_index": IGNORED}
    if task in ("binary", "multiclass", "multilabel"):
        yield {"from_logits": True}


def _accepted(task, options, weighted):
    """Each metric that the evaluator takes, by name, as an evaluator of its own that has had a batch."""
    build, fixed, kinds = TASKS[task]
    for case in (case for case in CASES if case.kind in kinds):
        metric = partial(getattr(fm, case.name), **case.options)
        try:
            evaluator = build({str(case): metric}, **fixed, **options)
            evaluator.update(**batch(task, options, weighted, seed=0))
            evaluator.compute()
        except (ValueError, TypeError):
            continue
        yield str(case), metric, evaluator


def _record(task, options, weighted):
    build, fixed, _ = TASKS[task]
    accepted = list(_accepted(task, options, weighted))
    evaluator = build({name: metric for name, metric, _ in accepted}, **fixed, **options)
    first, second = (batch(task, options, weighted, seed) for seed in range(2))
    evaluator.update(**first)
    record = {
        "setting": (task, options, weighted),
        "alone": {name: pickle.dumps(each) for name, _, each in accepted},
        "together": pickle.dumps(evaluator),
        "state": evaluator.state_dict(),
        "report": evaluator.compute(),
        "by group": evaluator.evaluate_by(**first, groups=GROUPS),
        "intervals": evaluator.bootstrap(**first, n_resamples=5, random_state=0),
    }
    evaluator.update(**second)
    return record | {"after another batch": evaluator.compute()}


def results():
    """One result of each kind."""
    true, scores = make_data("binary_scores")
    return {
        "interval": fm.roc_auc_interval(true, scores),
        "comparison": fm.roc_auc_test(true, scores, scores[::-1]),
        "point": fm.operating_point(true, scores),
        "report": fm.BinaryEvaluator().evaluate(true, scores),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    settings = [(task, *each) for task in TASKS for each in product(_variants(task), (False, True))]
    records = {"evaluators": [_record(*setting) for setting in settings], "results": results()}
    with Path(sys.argv[1]).open("xb") as file:
        file.write(gzip.compress(pickle.dumps(records), mtime=0))
