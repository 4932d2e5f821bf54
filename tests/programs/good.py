"""A user's program that is right, and the types that it is promised. It is checked, and never run."""

from functools import partial
from typing import Any, Literal, assert_type

import numpy as np
from numpy.typing import NDArray

import fastmetrics as fm
from fastmetrics import make_scorer
from fastmetrics.integrations import compute_metrics

y, p = np.array([0, 1, 1]), np.array([0.2, 0.4, 0.9])

assert_type(fm.f1_score(y, y), float)
assert_type(fm.fbeta_score(y, y, beta=2, average="macro", zero_division=np.nan, sample_weight=p), float)
assert_type(fm.roc_auc_score(y, p, multi_class="ovr"), float)
assert_type(fm.cohen_kappa_score(y, y, weights="quadratic"), float)
assert_type(fm.mean_squared_error(p, p), float)
assert_type(fm.mean_squared_error(p, p, multioutput=[0.3, 0.7]), float)
assert_type(fm.r2_score(p, p, multioutput=p), float)
assert_type(fm.r2_score(p, p, multioutput="variance_weighted"), float)
assert_type(fm.ndcg_at_k(y, p, k=2, gain="exponential"), float)
assert_type(fm.classification_report(y, y), str)
assert_type(fm.classification_report(y, y, output_dict=True), dict[str, Any])
assert_type(fm.precision_recall_fscore_support(y, y, average="macro"), tuple[float, float, float, None])
assert_type(fm.confusion_matrix([0, 1], [0, 1], normalize="true"), NDArray[Any])
assert_type(fm.roc_auc_interval(y, p), fm.Interval)
assert_type(fm.roc_auc_test(y, p, p).difference.low, float)
assert_type(fm.operating_point(y, p, maximize="youden").threshold, float)

# An array may be of any library, so a checker must let it be used as one.
worst = fm.recall_score(y, y, average=None).min(), fm.roc_auc_score(y, p, average=None)[0]
on_host = fm.mean_absolute_error(p, p, multioutput="raw_values").cpu()
fpr, tpr, thresholds = fm.roc_curve(y, p)


def summary(average: Literal["macro", "weighted"] | None, as_dict: bool) -> object:
    return fm.f1_score(y, y, average=average), fm.classification_report(y, y, output_dict=as_dict)


@fm.metric
def wape(y_true: Any, y_pred: Any) -> Any:
    return abs(y_true - y_pred).sum() / abs(y_true).sum()


@fm.count_metric
def profit(tp: Any, fp: Any, fn: Any, tn: Any, *, cost: float = 1.0) -> Any:
    return tp - cost * fp


assert_type(wape(p, p, sample_weight=p), float)
assert_type(profit(y, y, average="macro", cost=2.0), float)

evaluator = fm.BinaryEvaluator([wape, profit, fm.roc_auc_score, partial(fm.fbeta_score, beta=2)], from_logits=True)
evaluator.update(y, p)
assert_type(evaluator.merge(evaluator), fm.BinaryEvaluator)
assert_type(evaluator.compute().flatten("val/"), dict[str, float])
score = compute_metrics(fm.MulticlassEvaluator({"f1": fm.f1_score, "loss": fm.log_loss}, labels=3))
scorers = make_scorer(fm.f1_score), fm.make_scorer(profit)
fm.plot.roc(y, p, color="red").set_xscale("log")
