"""A few calls that launch every kernel, small enough for sanitizers: ``python -m tests.cuda.workload --help``."""

import argparse
import sys
from functools import partial

import numpy as np

import fastmetrics as fm

from .devices import activated

ROWS = 5003  # two blocks, which each go round their loop again and end on a partial pack

_rng = np.random.default_rng(0)
BINARY, GUESSES = _rng.integers(2, size=(2, ROWS))
CLASSES = _rng.integers(7, size=ROWS, dtype="u1")
SCORES = (_rng.integers(1, 2000, ROWS) / 2048).astype("f4")
WEIGHTS = _rng.integers(4, size=ROWS) / 2
MARKS, MATRIX = _rng.integers(2, size=(45, 37)), _rng.integers(9, size=(45, 37)).astype("f2")
QUERIES = np.arange(700) % 9
PROBABILITIES = _rng.dirichlet(np.ones(37), 45)


def _streamed(evaluator, *batch):
    for _ in range(4):  # the last two are staged, if they are plain
        evaluator.update(*batch)
    return tuple(evaluator.compute().values())


def _classifier():
    micro = partial(fm.average_precision_score, average="micro")
    return fm.MulticlassEvaluator([fm.accuracy_score, fm.log_loss, micro], labels=37, from_logits=True)


def _calibrator():
    by_quantiles = partial(fm.expected_calibration_error, strategy="quantile")
    return fm.BinaryEvaluator({"uniform": fm.expected_calibration_error, "quantile": by_quantiles}, from_logits=True)


def _labeller():
    return fm.MultilabelEvaluator([fm.accuracy_score], n_labels=37, threshold=4)


def _regressor():
    """It has more terms than a block merges at once."""
    return fm.RegressionEvaluator([fm.r2_score, fm.explained_variance_score, fm.mean_absolute_error])


def _resampled(*data):
    return fm.BinaryEvaluator([fm.roc_auc_score]).bootstrap(*data, n_resamples=2, random_state=0)["roc_auc_score"].low


def _compared(**columns):
    result = fm.BinaryEvaluator([fm.roc_auc_score]).compare(columns, target="y", predictions=["p"], by=["by"])
    return tuple(result["low"].tolist())  # this table is always on the host


#: To add a call, give it a name and hand each array through `put`. It returns a number, an array or a tuple of them.
WORKLOAD = {
    "sums": lambda put: fm.mean_squared_error(put(BINARY), put(SCORES), sample_weight=put(WEIGHTS)),
    "column sums": lambda put: fm.r2_score(put(MARKS), put(MATRIX), multioutput="raw_values"),
    "row pairs": lambda put: fm.accuracy_score(put(MARKS), put(MARKS[::-1])),
    "row classes": lambda put: fm.top_k_accuracy_score(put(np.arange(45) % 37), put(MATRIX), k=5),
    "row ranks": lambda put: fm.label_ranking_loss(put(MARKS), put(MATRIX)),
    "row discounts": lambda put: fm.ndcg_score(put(MARKS[:, :9]), put(MATRIX[:, :9])),
    "pairs": lambda put: fm.confusion_matrix(put(CLASSES), put(GUESSES), sample_weight=put(WEIGHTS)),
    "classes": lambda put: fm.f1_score(put(np.arange(ROWS) % 700), put(CLASSES), average="macro"),
    "sparse labels": lambda put: fm.confusion_matrix(put(BINARY * 10**12), put(GUESSES * 10**12)),
    "text labels": lambda put: fm.roc_auc_score(np.array(["yes", "no"])[BINARY], put(SCORES)),
    "listed labels": lambda put: fm.confusion_matrix(put(np.arange(ROWS) % 700), put(CLASSES), labels=[5, 0]),
    "areas": lambda put: fm.roc_auc_score(put(BINARY), put(SCORES)),
    "curve": lambda put: fm.roc_curve(put(BINARY), put(SCORES), sample_weight=put(WEIGHTS)),
    "placements": lambda put: fm.roc_auc_test(put(BINARY), put(SCORES), put(WEIGHTS)).statistic,
    "group areas": lambda put: fm.group_roc_auc_score(put(BINARY), put(SCORES), put(CLASSES)),
    "bins": lambda put: fm.calibration_curve(put(BINARY), put(SCORES)),
    "logit bins": lambda put: _streamed(_calibrator(), put(BINARY[:700]), put(SCORES[:700] - 0.5)),
    "top classes": lambda put: fm.expected_calibration_error(put(np.arange(45) % 37), put(PROBABILITIES)),
    "queries": lambda put: fm.ndcg_at_k(put(CLASSES[:700]), put(SCORES[:700]), k=10, queries=put(QUERIES)),
    "query matrices": lambda put: fm.average_precision_at_k(put(MARKS[:, :9]), put(MATRIX[:, :9]), k=3),
    "id lists": lambda put: _streamed(fm.RankingEvaluator(inputs="ids"), put(MARKS[:, :3]), put(MARKS[::-1, :9])),
    "ordered pairs": lambda put: fm.concordance_index(put(CLASSES[:700]), put(SCORES[:700]), event=put(BINARY[:700])),
    "binary batches": lambda put: _streamed(fm.BinaryEvaluator(), put(BINARY[:700]), put(SCORES[:700])),
    "class batches": lambda put: _streamed(_classifier(), put(np.arange(45) % 37), put(MATRIX)),
    "pixel batches": lambda put: _streamed(_classifier(), put(MARKS[:2, :3]), put(MATRIX[:6].reshape(2, 37, 3))),
    "wide batches": lambda put: _streamed(_regressor(), *(put(x[:300].reshape(3, 100)) for x in (SCORES, WEIGHTS))),
    "group sums": lambda put: fm.RegressionEvaluator().evaluate_by(put(BINARY), put(SCORES), groups=put(CLASSES))[
        "r2_score"
    ],
    "group rows": lambda put: _labeller().evaluate_by(put(MARKS), put(MATRIX), groups=put(CLASSES[:45]))[
        "accuracy_score"
    ],
    "left out": lambda put: _compared(y=put(BINARY[:700]), p=put(SCORES[:700]), by=put(GUESSES[:700])),
    "resamples": lambda put: _resampled(put(BINARY[:700]), put(SCORES[:700])),
}


def _parts(result):
    return result if isinstance(result, tuple) else (result,)


def agrees_with_cpu(call, device):
    pairs = zip(map(device.get, _parts(call(device.put))), _parts(call(np.asarray)), strict=True)
    return all(np.shape(ours) == np.shape(cpu) and np.allclose(ours, cpu, rtol=1e-12, atol=0) for ours, cpu in pairs)


def _options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(WORKLOAD), help="which calls to make (default: all)")
    parser.add_argument("--backend", default="emulated")
    parser.add_argument("--sanitizer", choices=["address", "thread"], help="its library must be preloaded")
    parser.add_argument("--mutation", nargs=2, metavar=("OLD", "NEW"), help="replace some text in the kernels")
    parser.add_argument("--compare", action="store_true", help="check each result against the CPU's")
    return parser.parse_args()


def main():
    options = _options()
    mutation = options.mutation and tuple(options.mutation)
    with activated(options.backend, sanitizer=options.sanitizer, mutation=mutation) as device:
        if device.is_real:
            sys.modules["cupy"].cuda.set_allocator(None)  # a pool's blocks would hide the ends of arrays
        for name in options.names:
            if not options.compare:
                WORKLOAD[name](device.put)
            elif not agrees_with_cpu(WORKLOAD[name], device):
                sys.exit(f"{name}: differs from the CPU")
    print(f"Made {len(options.names)} calls.")


if __name__ == "__main__":
    main()
