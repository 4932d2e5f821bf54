"""Times metrics on data that is already on a GPU: ``python benchmarks/gpu.py --help``.

Sums and counts are set against a bare read of their inputs, and ranking against one sort of as many
uint32 keys. A run takes the best of several interleaved calls after a warm-up, with validation on, and each time is
the median of three runs.
"""

import argparse
import sys
import time
import traceback
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from statistics import median
from typing import NamedTuple

import cupy
import data
import numpy as np
from peers import peer_calls

import fastmetrics as fm
from fastmetrics._backends.cuda.backend import backend_on
from fastmetrics._backends.cuda.programs import program

ROWS, ROUNDS, RUNS = 100_000_000, 5, 3
BATCH_ROWS, BATCHES = 4096, 520  # enough that the time includes emptying the evaluator's stage
VOCABULARY = 50_257
MOST_READS, MOST_SORTS, LEAST_RANKING_LEAD, MOST_UPDATE_SECONDS = 1.3, 1.5, 4, 40e-6
PEER_TOLERANCE = 1e-3  # peers work in float32
HEADING = ("Workload", "Time", "Against floor", "Lead over best peer", "Target")
WIDTHS = (30, 12, 14, 22, 6)

READ = """
KERNEL read_all(const u8* first, i64 first_bytes, const u8* second, i64 second_bytes, u32* unlikely) {
    u32 total = 0;
    const auto fold = [&](const u8* bytes, i64 size) {
        for (i64 index = thread_in_grid(); index < size / 16; index += threads_in_grid()) {
            const Wide<4> wide = ((const Wide<4>*)bytes)[index];
            total ^= wide.words[0] ^ wide.words[1] ^ wide.words[2] ^ wide.words[3];
        }
    };
    fold(first, first_bytes);
    fold(second, second_bytes);
    if (total == 0x9E3779B9u) atomicAdd(unlikely, 1u);  // so that the loads cannot be dropped
}
"""


class Workload(NamedTuple):
    title: str
    metric: str
    inputs: tuple  #: a function of `data`, and its arguments after the number of rows
    ranks: bool = False


WORKLOADS = [
    Workload("MSE", "mean_squared_error", (data.values,)),
    Workload("R2", "r2_score", (data.values,)),
    Workload("Accuracy", "accuracy_score", (data.labels,)),
    Workload("Binary F1", "f1_score", (data.labels,)),
    Workload("Confusion, 10 classes", "confusion_matrix", (data.labels, 10)),
    Workload("Log loss", "log_loss", (data.scores,)),
    Workload("ROC AUC", "roc_auc_score", (data.scores,), ranks=True),
    Workload("Average precision", "average_precision_score", (data.scores,), ranks=True),
]


def _curve(xp, true, scores):
    order = xp.argsort(-scores)
    ordered = scores[order]
    ends = xp.concatenate([xp.flatnonzero(ordered[1:] != ordered[:-1]), xp.full(1, len(scores) - 1)])
    tp = xp.cumsum(true[order])[ends]
    return (xp.concatenate([xp.zeros(1), totals]) for totals in (tp, ends + 1 - tp))


def _roc_auc(xp, true, scores):
    tp, fp = _curve(xp, true, scores)
    return ((fp[1:] - fp[:-1]) * (tp[1:] + tp[:-1])).sum() / (2 * tp[-1] * fp[-1])


def _average_precision(xp, true, scores):
    tp, fp = _curve(xp, true, scores)
    return ((tp[1:] - tp[:-1]) * tp[1:] / (tp[1:] + fp[1:])).sum() / tp[-1]


#: What a user would write in plain CuPy, as functions of the array module and the two inputs.
PLAIN = {
    "mean_squared_error": lambda xp, a, b: ((a - b) ** 2).mean(),
    "r2_score": lambda xp, a, b: 1 - ((a - b) ** 2).mean() / a.var(),
    "accuracy_score": lambda xp, a, b: (a == b).mean(),
    "f1_score": lambda xp, a, b: 2 * (a & b).sum() / (a.sum() + b.sum()),
    "confusion_matrix": lambda xp, a, b: xp.bincount(10 * a + b, minlength=100).reshape(10, 10),
    "log_loss": lambda xp, a, b: -xp.log(xp.where(a == 1, b, 1 - b)).mean(),
    "roc_auc_score": _roc_auc,
    "average_precision_score": _average_precision,
}


def has_tensors():
    return bool(find_spec("torch")) and import_module("torch").cuda.is_available()


def as_tensor(array):
    return import_module("torch").from_numpy(array).to("cuda")


def peers_of(metric, on_host, on_device):
    """A ready call for each installed peer that offers the metric, handed its own kind of array."""
    calls = {"cupy": partial(PLAIN[metric], cupy, *on_device)}
    if has_tensors():
        for name, call in peer_calls(["torchmetrics", "torcheval"], metric, *on_host, {}).items():
            calls[name] = partial(call.func, *(tensor.to("cuda") for tensor in call.args), **call.keywords)
    if find_spec("cuml") and hasattr(module := import_module("cuml.metrics"), metric):
        calls["cuml"] = partial(getattr(module, metric), *on_device)
    return calls


def _as_numpy(result):
    if isinstance(result, cupy.ndarray):
        return result.get()
    return np.asarray(result.tolist() if hasattr(result, "tolist") else result)


def gives_answer(name, call, expected):
    try:
        if np.allclose(_as_numpy(call()), expected, rtol=PEER_TOLERANCE, atol=0):
            return True
        problem = "gives another answer"
    except Exception as error:  # one peer's failure should not cost the whole table
        problem = f"raised {error!r}"
    print(f"Left out: {name} {problem}", file=sys.stderr)
    return False


def bare_read(first, second):
    gpu, source = backend_on(cupy, first.device.id), program(generated=READ)
    first, second, unlikely = first.view(np.uint8), second.view(np.uint8), cupy.zeros(1, np.uint32)
    return partial(gpu.launch, source, "read_all", gpu.max_blocks, first, first.size, second, second.size, unlikely)


def bare_sort(rows):
    return partial(cupy.sort, cupy.asarray(np.random.default_rng(0).integers(1 << 32, size=rows, dtype=np.uint32)))


def best_times(calls, rounds, wait=True):
    """The least time of each call after the first round. Without `wait`, that is only the host's time."""
    times = {name: [] for name in calls}
    for _ in range(1 + rounds):
        for name, call in calls.items():
            cupy.cuda.Device().synchronize()
            start = time.perf_counter()
            call()
            if wait:
                cupy.cuda.Device().synchronize()
            times[name].append(time.perf_counter() - start)
    return {name: min(taken[1:]) for name, taken in times.items()}


def median_times(calls, rounds, wait=True):
    runs = [best_times(calls, rounds, wait) for _ in range(RUNS)]
    return {name: median(run[name] for run in runs) for name in calls}


def _verdict(met):
    return "met" if met else "MISSED"


def metric_row(workload, rows, rounds):
    maker, *arguments = workload.inputs
    on_host = data.made(maker, rows, *arguments)
    on_device, metric = [cupy.asarray(array) for array in on_host], getattr(fm, workload.metric)
    expected = _as_numpy(metric(*on_device))
    np.testing.assert_allclose(expected, metric(*on_host), rtol=1e-12)
    peers = peers_of(workload.metric, on_host, on_device)
    peers = {name: call for name, call in peers.items() if gives_answer(f"{name}'s {workload.title}", call, expected)}
    floor = bare_sort(rows) if workload.ranks else bare_read(*on_device)
    times = median_times({"ours": partial(metric, *on_device), "floor": floor, **peers}, rounds)
    ratio, peer = times["ours"] / times["floor"], min(peers, key=times.get, default=None)
    lead = times[peer] / times["ours"] if peer else float("nan")
    met = ratio <= MOST_SORTS and lead >= LEAST_RANKING_LEAD if workload.ranks else ratio <= MOST_READS
    against = f"{ratio:.2f} {'sorts' if workload.ranks else 'reads'}"
    return workload.title, f"{1e3 * times['ours']:.3f} ms", against, f"{lead:.1f}x {peer}", _verdict(met)


def update_row(title, evaluator, arrays, put, batches, rounds):
    """The host's time for one update of a long stream."""
    batch = list(map(put, arrays))

    def updates():
        for _ in range(batches):
            evaluator.update(*batch)

    each = median_times({"updates": updates}, rounds, wait=False)["updates"] / batches
    return title, f"{1e6 * each:.1f} us", "host time", "", _verdict(each < MOST_UPDATE_SECONDS)


def update_measures(batches):
    libraries = {"CuPy": cupy.asarray} | ({"PyTorch": as_tensor} if has_tensors() else {})
    tasks = {
        "Binary": (fm.BinaryEvaluator, data.scores(BATCH_ROWS)),
        "Regression": (fm.RegressionEvaluator, data.values(BATCH_ROWS)),
        "10-class": (partial(fm.MulticlassEvaluator, labels=10), data.class_scores(BATCH_ROWS, 10)),
    }
    return [
        partial(update_row, f"{task} update, {library}", build(), arrays, put, batches)
        for task, (build, arrays) in tasks.items()
        for library, put in libraries.items()
    ]


def logits_row(rows, rounds):
    """A language model's loss from bfloat16 logits, with four times as many cells as the other rows have."""
    torch, tokens = import_module("torch"), max(1, 4 * rows // VOCABULARY)
    torch.manual_seed(0)
    logits = torch.randn(tokens, VOCABULARY, device="cuda", dtype=torch.bfloat16)
    labels = torch.randint(VOCABULARY, (tokens,), device="cuda")
    evaluator = fm.MulticlassEvaluator([fm.log_loss], labels=VOCABULARY, from_logits=True)
    loss = torch.nn.functional.cross_entropy
    exact = loss(logits.double(), labels).item()
    np.testing.assert_allclose(evaluator.evaluate(labels, logits)["log_loss"], exact, rtol=1e-12)
    calls = {
        "ours": partial(evaluator.evaluate, labels, logits),
        "floor": bare_read(cupy.from_dlpack(labels), cupy.from_dlpack(logits.view(torch.int16)).ravel()),
        "peer": lambda: loss(logits.float(), labels).item(),  # in bfloat16 the loss has only three digits
    }
    ours, floor, peer = median_times(calls, rounds).values()
    against, lead = f"{ours / floor:.2f} reads", f"{peer / ours:.1f}x torch"
    return f"Logits, {tokens:,} x {VOCABULARY:,}", f"{1e3 * ours:.3f} ms", against, lead, ""


def show(row):
    """Print a row at once, so that a run that is cut short keeps what it has measured."""
    print("  ".join(map(str.ljust, row, WIDTHS)).rstrip(), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--batches", type=int, default=BATCHES)
    parser.add_argument("--no-times", action="store_true", help="make every call, but print no time or verdict")
    options = parser.parse_args()
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(f"{card}, CuPy {cupy.__version__}, {options.rows:,} rows")
    show(HEADING)
    measures = [partial(metric_row, workload, options.rows) for workload in WORKLOADS]
    measures += [partial(logits_row, options.rows)] * has_tensors()
    status = 0
    for measure in [*update_measures(options.batches), *measures]:  # the quickest first
        try:
            with fm.config_context(fallback="raise"):
                row = measure(options.rounds)
            show((row[0], "not timed") if options.no_times else row)
        except Exception:  # one row's failure should not cost the others
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
