"""The same metrics in other libraries, each handed its own kind of array before the clock starts."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np


def _sklearn(name, true, predicted, options):
    module = import_module("sklearn.metrics")
    function = getattr(module, name, None) or getattr(module.cluster, name, None)
    return function and partial(function, true, predicted, **options)


def _scors(name, true, predicted, options):
    function = {"roc_auc_score": "roc_auc", "average_precision_score": "average_precision"}.get(name)
    if function and predicted.ndim == 1 and predicted.itemsize > 2:
        weights = options.get("sample_weight")
        return partial(getattr(import_module("scors"), function), true.astype(bool), predicted, weights)


def _rapidstats(name, true, predicted, options):
    module, series = import_module("rapidstats.metrics"), import_module("polars").Series
    field = {"accuracy_score": "acc", "f1_score": "fbeta"}.get(name)
    if field and not options:
        true, predicted = series(true), series(predicted)
        return lambda: getattr(module.confusion_matrix(true, predicted), field)
    names = {"roc_auc_score": "roc_auc", "average_precision_score": "average_precision", "r2_score": "r2"}
    function = getattr(module, names.get(name, name), None)
    if function and name != "confusion_matrix" and name != "roc_curve" and predicted.ndim == 1:
        return partial(
            function, series(true), series(predicted), **{key: series(value) for key, value in options.items()}
        )


def _polars_ds(name, true, predicted, options):
    module = import_module("polars_ds")
    queries = {
        "roc_auc_score": module.query_roc_auc,
        "mean_squared_error": module.query_l2,
        "root_mean_squared_error": lambda *columns: module.query_l2(*columns).sqrt(),
        "mean_absolute_error": module.query_l1,
        "root_mean_squared_log_error": lambda *columns: module.query_msle(*columns).sqrt(),
        "r2_score": module.query_r2,
        "log_loss": module.query_log_loss,
    }
    if name in queries and not options and predicted.ndim == 1:
        frame = import_module("polars").DataFrame({"true": true, "predicted": predicted})
        return lambda: frame.select(queries[name]("true", "predicted")).item()


def _tensors(*arrays):
    return map(import_module("torch").from_numpy, arrays)


def _torcheval(name, true, predicted, options):
    module, classes = import_module("torcheval.metrics.functional"), int(true.max()) + 1
    weights = {"weight": next(_tensors(options["sample_weight"]))} if "sample_weight" in options else {}
    functions = {
        "roc_auc_score": partial(module.binary_auroc, **weights),
        "average_precision_score": None if weights else module.binary_auprc,
        "mean_squared_error": module.mean_squared_error,
        "r2_score": module.r2_score,
        "accuracy_score": module.binary_accuracy,
        "f1_score": partial(module.multiclass_f1_score, num_classes=classes, **options)
        if options
        else module.binary_f1_score,
        "confusion_matrix": partial(module.multiclass_confusion_matrix, num_classes=classes),
    }
    if predicted.ndim == 2:
        functions = {"roc_auc_score": partial(module.multiclass_auroc, num_classes=classes)}
    return functions.get(name) and partial(functions[name], *_tensors(predicted, true))


def _torchmetrics(name, true, predicted, options):
    module, classes = import_module("torchmetrics.functional"), int(true.max()) + 1
    task = {"task": "binary"} if classes == 2 else {"task": "multiclass", "num_classes": classes}
    task["validate_args"] = False
    functions = {
        "roc_auc_score": partial(module.auroc, **task),
        "average_precision_score": partial(module.average_precision, **task),
        "mean_squared_error": module.mean_squared_error,
        "root_mean_squared_error": partial(module.mean_squared_error, squared=False),
        "mean_absolute_error": module.mean_absolute_error,
        "r2_score": module.r2_score,
        "accuracy_score": partial(module.accuracy, **task),
        "f1_score": partial(module.f1_score, **task, **options),
        "confusion_matrix": partial(module.confusion_matrix, **task),
    }
    if name in functions and "sample_weight" not in options:
        return partial(functions[name], *_tensors(predicted, true))


PEERS = {
    "sklearn": _sklearn,
    "scors": _scors,
    "rapidstats": _rapidstats,
    "polars_ds": _polars_ds,
    "torcheval": _torcheval,
    "torchmetrics": _torchmetrics,
}


def peer_calls(names, metric, true, predicted, options):
    """A ready call for each of the named peers that is installed and offers the metric."""
    if predicted.dtype == np.float16:
        predicted = predicted.astype(np.float32)  # several peers cannot read float16
    calls = {name: PEERS[name](metric, true, predicted, options) for name in names if find_spec(name)}
    return {name: call for name, call in calls.items() if call}
