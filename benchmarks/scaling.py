"""Times the CPU headline on more and more threads: ``python benchmarks/scaling.py --help``.

A run takes the best of several calls after a warm-up, and each time is the median of three runs.
"""

import argparse
from functools import partial
from statistics import median
from timeit import repeat

import data

import fastmetrics as fm

RUNS, CALLS = 3, 3
WORKLOADS = {
    "ROC AUC": (fm.roc_auc_score, data.scores),
    "Log loss": (fm.log_loss, data.scores),
    "MSE": (fm.mean_squared_error, data.values),
}


def thread_counts():
    """The powers of two below the default, and the default."""
    most = fm.get_config()["num_threads"]
    return [1 << power for power in range((most - 1).bit_length())] + [most]


def measured(call, threads):
    """The result, and the seconds that it takes."""
    with fm.config_context(num_threads=threads):
        return call(), median(min(repeat(call, number=1, repeat=CALLS)) for _ in range(RUNS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=data.ROWS)
    parser.add_argument("--no-times", action="store_true", help="make every call, but print no time")
    options = parser.parse_args()
    print(f"{f'{options.rows:,} rows, threads':<28}", *(f"{threads:>10}" for threads in thread_counts()))
    for title, (metric, maker) in WORKLOADS.items():
        call = partial(metric, *data.made(maker, options.rows))
        results, times = zip(*(measured(call, threads) for threads in thread_counts()), strict=True)
        assert len(set(results)) == 1, f"{title} depends on the number of threads: {results}"
        cells = ["not timed" if options.no_times else f"{1e3 * seconds:.2f} ms" for seconds in times]
        print(f"{title:<28}", *(f"{cell:>10}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
