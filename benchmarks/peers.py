"""The same metrics in other libraries, each handed its own kind of array before the clock starts."""

from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np


def _sklearn(name, true, predicted, options):
    module = import_module("sklearn.metrics")
    function = getattr(module, name, None) or getattr(module.cluster, name, None)
    return function and partial(function, true, predicted, **options)


def _auc_by_searching(true, scores):
    positives, negatives = np.sort(scores[true == 1]), np.sort(scores[true == 0])
    twice_wins = negatives.searchsorted(positives, "left").sum() + negatives.searchsorted(positives, "right").sum()
    return twice_wins / (2 * len(positives) * len(negatives))


def _average_precision_by_searching(true, scores):
    positives, negatives = np.sort(scores[true == 1]), np.sort(scores[true == 0])
    tp, fp = len(positives) - positives.searchsorted(positives), len(negatives) - negatives.searchsorted(positives)
    return (tp / (tp + fp)).mean()


def _confusion_by_counting(true, predicted, classes):
    return np.bincount(classes * true + predicted, minlength=classes**2).reshape(classes, classes)


def _f1_by_counting(true, predicted, classes, average="binary"):
    table = _confusion_by_counting(true, predicted, classes)
    scores = 2 * table.diagonal() / (table.sum(axis=0) + table.sum(axis=1))
    return scores[1] if average == "binary" else scores.mean()


def _numpy(name, true, predicted, options):
    """What someone in a hurry would write. It checks nothing, and is told the number of classes."""
    classes = int(true.max()) + 1
    functions = {
        "roc_auc_score": _auc_by_searching,
        "average_precision_score": _average_precision_by_searching,
        "log_loss": lambda true, p: -np.log(np.where(true == 1, p, 1 - p)).mean(),
        "mean_squared_error": lambda a, b: np.square(a - b).mean(),
        "root_mean_squared_error": lambda a, b: np.sqrt(np.square(a - b).mean()),
        "mean_absolute_error": lambda a, b: np.abs(a - b).mean(),
        "r2_score": lambda a, b: 1 - np.square(a - b).mean() / a.var(),
        "root_mean_squared_log_error": lambda a, b: np.sqrt(np.square(np.log1p(a) - np.log1p(b)).mean()),
        "accuracy_score": lambda a, b: np.count_nonzero(a == b) / len(a),
        "f1_score": partial(_f1_by_counting, classes=classes, **options),
        "confusion_matrix": partial(_confusion_by_counting, classes=classes),
    }
    if name in functions and predicted.ndim == 1 and "sample_weight" not in options:
        return partial(functions[name], true, predicted)


@cache
def _clickhouse():
    return import_module("chdb.session").Session()


def _chdb(name, true, predicted, options):
    """ClickHouse in this process, with the rows in a table in memory. Each call replaces that table."""
    expression = {
        "roc_auc_score": "arrayROCAUC(groupArray(b), groupArray(a))",
        "average_precision_score": "arrayAUCPR(groupArray(b), groupArray(a))",
        "log_loss": "-avg(log(if(a = 1, b, 1 - b)))",
        "mean_squared_error": "avg((a - b) * (a - b))",
        "root_mean_squared_error": "sqrt(avg((a - b) * (a - b)))",
        "mean_absolute_error": "avg(abs(a - b))",
        "r2_score": "1 - avg((a - b) * (a - b)) / varPop(toFloat64(a))",
        "root_mean_squared_log_error": "sqrt(avg(pow(log(1 + a) - log(1 + b), 2)))",
        "accuracy_score": "avg(a = b)",
        "f1_score": "2 * sum(a * b) / (sum(a) + sum(b))",
    }.get(name)
    if not expression or options or predicted.ndim > 1:
        return None
    query = _clickhouse().query
    with TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        import_module("polars").DataFrame({"first": true, "second": predicted}).write_parquet(path)
        columns = "assumeNotNull(first) AS a, assumeNotNull(second) AS b"
        query(f"CREATE OR REPLACE TABLE scored ENGINE = Memory AS SELECT {columns} FROM file('{path}')")
    return lambda: float(query(f"SELECT {expression} FROM scored", "CSV").bytes())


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
    "numpy": _numpy,
    "chdb": _chdb,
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
