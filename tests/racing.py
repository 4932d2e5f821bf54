"""Calls metrics while another thread rewrites their inputs. A script, because a fault would crash or hang it.

Run it with a number of rows, and optionally the names of some cases. It prints each name before it starts.
"""

import faulthandler
import sys
import threading
import warnings
from contextlib import contextmanager
from itertools import cycle

import numpy as np

import fastmetrics as fm

CALLS_BY_ROWS = 400_000  # small calls are short, so it takes more of them to meet a write
MIN_CALLS = 2
CLASSES, FEW_CLASSES = 80, 10  # wide and narrow rows have kernels of their own


def versions_of(kind, rows):
    """The contents that an input takes in turn. Any mixture of the first two is good input, and the third is bad."""
    rng = np.random.default_rng(0)
    uniform, steps, cells = rng.random(rows), np.arange(rows), (rows // CLASSES, CLASSES)
    match kind:
        case "labels":
            return np.int64(uniform < 0.02), np.int64(uniform < 0.98), np.full(rows, 2**40)
        case "float16" | "float32" | "float64":
            return [scores.astype(kind) for scores in (0.5 + uniform / 9, uniform**9, np.full(rows, np.nan))]
        case "logits":
            return np.float32(uniform), np.float32(rng.normal(size=rows) * 1e3), np.float32(uniform * np.inf)
        case "weights":
            return 1.0 * (steps % 50 < 3), 1.0 + uniform, np.full(rows, np.nan)
        case "classes":
            return steps % 3, steps % 700, steps * -(2**30)
        case "keys":
            return steps % 3, rng.integers(rows // 10, size=rows), steps * -(2**30)
        case "far keys":
            return steps % 7 * 10**10, steps % 300 * 10**11, steps % 5
        case "text":
            return [np.array(list(letters))[steps % 3] for letters in ("abc", "xyz", "pqr")]
        case "targets":
            return steps[: cells[0]] % FEW_CLASSES, np.where(steps[: cells[0]] % 9, -100, 1), np.full(cells[0], 2**40)
        case "class scores":
            rising = np.float32(steps % CLASSES).reshape(cells)
            return rising + 99, -rising, rising * np.nan
        case "relevance":
            return [np.float64(marks).reshape(cells) for marks in (uniform < 0.1, uniform < 0.9, uniform * np.nan)]


def updated(evaluator, *batch, size=None):
    for start in range(0, len(batch[0]), size or len(batch[0])):
        evaluator.update(*(array[start:][:size] for array in batch))
    return evaluator.compute()


def weighted(metric):
    return lambda *arrays: metric(*arrays[:-1], sample_weight=arrays[-1])


def binary(*batch, size=None):
    return updated(fm.BinaryEvaluator([fm.roc_auc_score, fm.f1_score]), *batch, size=size)


def multiclass(true, scores):
    metrics = [fm.accuracy_score, fm.log_loss, fm.roc_auc_score]
    evaluator = fm.MulticlassEvaluator(metrics, labels=scores.shape[1], from_logits=True, ignore_index=-100)
    evaluator.update(true, scores)


CASES = {
    "AUC": (fm.roc_auc_score, "labels", "float32"),
    "AUC of logits": (fm.roc_auc_score, "labels", "logits"),
    "AUC of float64": (fm.roc_auc_score, "labels", "float64"),
    "AUC of float16": (fm.roc_auc_score, "labels", "float16"),
    "weighted AUC": (weighted(fm.roc_auc_score), "labels", "float32", "weights"),
    "weighted AUC of float64": (weighted(fm.roc_auc_score), "labels", "float64", "weights"),
    "ROC curve": (fm.roc_curve, "labels", "float64"),
    "weighted precision-recall curve": (weighted(fm.precision_recall_curve), "labels", "float32", "weights"),
    "DeLong": (fm.roc_auc_interval, "labels", "float32"),
    "DeLong of float64": (fm.roc_auc_interval, "labels", "float64"),
    "group AUC": (fm.group_roc_auc_score, "labels", "float32", "keys"),
    "group AUC with hashed keys": (fm.group_roc_auc_score, "labels", "float32", "far keys"),
    "calibration": (fm.calibration_curve, "labels", "float32"),
    "confusion matrix": (fm.confusion_matrix, "classes", "classes"),
    "F1": (lambda *labels: fm.f1_score(*labels, average="macro"), "classes", "keys"),
    "hashed labels": (fm.confusion_matrix, "far keys", "far keys"),
    "text labels": (fm.confusion_matrix, "text", "text"),
    "binary update": (binary, "labels", "float32"),
    "small binary updates": (lambda *batch: binary(*batch, size=10_000), "labels", "float32"),
    "multiclass update": (multiclass, "targets", "class scores"),
    "narrow multiclass update": (lambda true, x: multiclass(true, x[:, :FEW_CLASSES]), "targets", "class scores"),
    "label ranking": (fm.label_ranking_loss, "relevance", "class scores"),
    "NDCG": (fm.ndcg_score, "relevance", "class scores"),
    "median": (fm.median_absolute_error, "float64", "float64"),
    "weighted median": (weighted(fm.median_absolute_error), "float64", "float64", "weights"),
}


@contextmanager
def rewritten(array, versions):
    """Meanwhile another thread copies each version into the array in turn."""
    done, word = threading.Event(), f"u{array.itemsize}"

    def rewrite():
        for version in cycle(versions):
            # A copy of bytes can be interrupted within an element, which leaves a value that is in no version.
            np.positive(version.view(word), out=array.view(word))
            if done.is_set():
                return

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        yield
    finally:
        done.set()
        writer.join()
        np.copyto(array, versions[0])


def call(metric, arrays, may_be_bad):
    try:
        metric(*arrays)
    except RuntimeError as error:
        assert "changed during the call" in str(error)
    except ValueError:
        if not may_be_bad:
            raise


def race(metric, kinds, rows):
    """Rewrite each input in turn: first between good contents, and then with bad ones too."""
    inputs = [versions_of(kind, rows) for kind in kinds]
    arrays = [versions[0].copy() for versions in inputs]
    metric(*arrays)  # so that the writer does not compete with the compiler
    for array, versions in zip(arrays, inputs, strict=True):
        for may_be_bad in (False, True):
            with rewritten(array, versions[: 2 + may_be_bad]):
                for _ in range(max(MIN_CALLS, CALLS_BY_ROWS // rows)):
                    call(metric, arrays, may_be_bad)


if __name__ == "__main__":
    faulthandler.enable()
    warnings.simplefilter("ignore")
    sys.setswitchinterval(1e-4)
    for name in sys.argv[2:] or CASES:
        print(name, flush=True)
        race(CASES[name][0], CASES[name][1:], int(sys.argv[1]))
