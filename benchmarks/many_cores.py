"""Estimates the gain from more cores than this machine has: ``python benchmarks/many_cores.py --help``.

The library is told that it has so many threads, and cuts its work as it would for them. The tasks then run one by one,
and the time that each spends without the GIL, in kernels and in NumPy's zeroing and copying, is laid on the least busy
core. Everything else counts in full, the Python inside tasks included. The gain is over a real run on one thread.

These are estimates, and upper bounds: they ignore the memory's bandwidth and the time that threads take to wake.
`scaling.py` measures the real thing.
"""

import argparse
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from time import perf_counter
from unittest.mock import patch

import data
import numpy as np
from numba.core.registry import CPUDispatcher

import fastmetrics as fm
from fastmetrics._backends.cpu import threads

CALLS = 5  # each time is the best of so many
RELEASE_THE_GIL = (CPUDispatcher, "__call__"), (np, "zeros"), (np, "copyto")


class Machine:
    """Runs tasks in turn, and keeps account of the time that its cores would have saved."""

    def __init__(self, cores):
        self.cores = cores
        self.without_gil = 0.0
        self.saved = 0.0
        self.is_in_task = False

    def run_tasks(self, work, tasks):
        if self.is_in_task:  # the cores are already taken
            return [work(task) for task in tasks]
        results, loads = [], [0.0] * self.cores
        self.is_in_task = True
        for task in tasks:
            before = self.without_gil
            results.append(work(task))
            loads[loads.index(min(loads))] += self.without_gil - before
        self.is_in_task = False
        # Tasks with a `ticket` draw small jobs from one queue. Here the first has emptied it, but threads would share.
        has_queue = "ticket" in getattr(getattr(work, "__code__", None), "co_freevars", ())
        longest = sum(loads) / min(len(tasks), self.cores) if has_queue else max(loads)
        self.saved += sum(loads) - longest
        return results

    def clocked(self, function):
        def call(*arguments, **options):
            start = perf_counter()
            result = function(*arguments, **options)
            self.without_gil += perf_counter() - start
            return result

        return call

    @contextmanager
    def standing_in(self):
        """Take the place of the thread pool, and put a clock on what releases the GIL."""
        real = threads.run_tasks
        with ExitStack() as stack:
            for owner, name in RELEASE_THE_GIL:
                stack.enter_context(patch.object(owner, name, self.clocked(getattr(owner, name))))
            for name, module in list(sys.modules.items()):
                if name.startswith("fastmetrics.") and vars(module).get("run_tasks") is real:
                    stack.enter_context(patch.object(module, "run_tasks", self.run_tasks))
            yield


def estimated_seconds(call, cores):
    machine, times = Machine(cores), []
    with fm.config_context(num_threads=cores), machine.standing_in():
        for _ in range(CALLS):
            machine.saved, start = 0.0, perf_counter()
            result = call()
            times.append(perf_counter() - start - machine.saved)
            del result  # freeing the result is the caller's business
    return min(times)


def keys(rows, count):
    return np.random.default_rng(data.KEY_SEED).integers(count, size=rows)


def by_group(evaluator, arrays, count):
    return partial(evaluator.evaluate_by, *arrays, groups=keys(len(arrays[0]), count))


def workloads(rows):
    """By title, a function that makes the inputs and returns the call."""
    scores, values = partial(data.made, data.scores, rows), partial(data.made, data.values, rows)
    return {
        "ROC AUC": lambda: partial(fm.roc_auc_score, *scores()),
        "ROC curve": lambda: partial(fm.roc_curve, *scores()),
        "Log loss": lambda: partial(fm.log_loss, *scores()),
        "NDCG@10": lambda: partial(fm.ndcg_at_k, *scores(), k=10, queries=np.arange(rows) // 100),
        "Eight binary defaults": lambda: partial(fm.BinaryEvaluator().evaluate, *scores()),
        "The same by 1,000 groups": lambda: by_group(fm.BinaryEvaluator(), scores(), 1000),
        "The same by groups of 10 rows": lambda: by_group(fm.BinaryEvaluator(), scores(), rows // 10),
        "MSE": lambda: partial(fm.mean_squared_error, *values()),
        "Median error": lambda: partial(fm.median_absolute_error, *values()),
        "Spearman": lambda: partial(fm.spearman_corrcoef, *values()),
        "Regression by groups of 10 rows": lambda: by_group(fm.RegressionEvaluator(), values(), rows // 10),
        "F1": lambda: partial(fm.f1_score, *data.labels(rows)),
        "ROC AUC, float64": lambda: partial(fm.roc_auc_score, *data.scores(rows, "f8")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("titles", nargs="*", help="the workloads to run; by default, all")
    parser.add_argument("--cores", type=int, default=16)
    parser.add_argument("--rows", type=int, default=data.ROWS)
    options = parser.parse_args()
    makers = workloads(options.rows)
    print(f"| {options.rows:,} rows | ms on one core | Estimated gain on {options.cores} cores, at most |")
    print("| --- | --- | --- |")
    for title in options.titles or makers:
        call = makers[title]()
        call()  # compiles, and imports what the call needs
        one, many = estimated_seconds(call, 1), estimated_seconds(call, options.cores)
        print(f"| {title} | {1e3 * one:.1f} | {one / many:.1f} |", flush=True)


if __name__ == "__main__":
    main()
