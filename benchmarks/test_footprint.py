"""Memory and start-up, each measured in a new process. Memory needs Linux."""

import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import data
import pytest

import fastmetrics as fm

MEMORY = """
import re, data, fastmetrics as fm
def kilobytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
inputs = data.{inputs}
fm.{metric}(*(array[:2_000_000] for array in inputs), **{options})
open("/proc/self/clear_refs", "w").write("5")  # resets the peak
before = kilobytes("VmRSS")
fm.{metric}(*inputs, **{options})
print((kilobytes("VmHWM") - before) * 1024)
"""
FIRST_CALL = """
from time import perf_counter
start = perf_counter()
import numpy as np, fastmetrics as fm
labels = np.arange({rows}) % 3 // 2
fm.{metric}(labels, {predictions})
print(perf_counter() - start)
"""
NEWCOMER = """
from time import perf_counter
began = perf_counter()
import numpy as np, fastmetrics as fm
rng = np.random.default_rng(0)
labels, double, groups = rng.integers(2, size=10**6), rng.random(10**6), rng.integers(20, size=10**6)
single, times = double.astype("f4"), []
for call in [
    lambda: fm.roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]),
    lambda: fm.roc_auc_score(labels, double),
    lambda: fm.roc_auc_score(labels, single),
    lambda: fm.roc_auc_score(labels > 0, single),
    lambda: fm.roc_curve(labels, single),
    lambda: fm.log_loss(labels, single),
    lambda: fm.f1_score(labels, double > 0.5),
    lambda: fm.mean_squared_error(double, single),
    lambda: fm.r2_score(double, single),
    lambda: fm.BinaryEvaluator().evaluate(labels, single),
    lambda: fm.BinaryEvaluator().evaluate_by(labels, single, groups=groups),
]:
    start = perf_counter()
    call()
    times.append(perf_counter() - start)
print(perf_counter() - began, max(times))
"""
SCORES = "np.linspace(0, 1, len(labels), dtype='f4')"
GROUPS = "np.arange(len(labels)) % 1000"


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    return done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("metric", "inputs", "options"),
    [
        ("mean_squared_error", "values(50_000_000)", {}),
        ("log_loss", "scores(50_000_000)", {}),
        ("f1_score", "labels(50_000_000)", {}),
        ("f1_score", "labels(50_000_000, 50_000)", {"average": "macro"}),
        ("roc_auc_score", "scores(50_000_000)", {}),
        ("roc_auc_score", "scores(50_000_000, shape='all exponents')", {}),
        ("roc_auc_score", "scores(50_000_000, 'f8')", {}),
    ],
)
def test_memory(record, metric, inputs, options):
    # A low threshold makes malloc return freed blocks, so that the warm-up cannot hide any.
    used = int(run(MEMORY.format(metric=metric, inputs=inputs, options=options), MALLOC_MMAP_THRESHOLD_="65536"))
    record("memory", {"title": f"{metric}({inputs})", "bytes": used})


@pytest.mark.parametrize(
    ("metric", "rows", "predictions"),
    [
        ("roc_auc_score", 10**6, SCORES),
        ("log_loss", 1000, SCORES),
        ("f1_score", 1000, "labels"),
        ("group_roc_auc_score", 10**6, f"{SCORES}, {GROUPS}"),
        ("BinaryEvaluator().evaluate", 10**6, SCORES),
        ("BinaryEvaluator().evaluate_by", 10**6, f"{SCORES}, groups={GROUPS}"),
    ],
)
def test_start_up(record, tmp_path, metric, rows, predictions):
    def seconds():
        code = FIRST_CALL.format(metric=metric, rows=rows, predictions=predictions)
        # An installed package has its bytecode, so a checkout may write its own.
        return float(run(code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE=""))

    record(
        "start-up",
        {"title": f"{metric}, {rows:,} rows", "empty": seconds(), "filled": min(seconds() for _ in range(3))},
    )


def test_start_up_of_a_newcomer(record, tmp_path):
    def seconds():
        return map(float, run(NEWCOMER, NUMBA_CACHE_DIR=str(tmp_path), PYTHONDONTWRITEBYTECODE="").split())

    titles = "A newcomer's eleven calls, one after another", "The slowest of those alone"
    for title, empty, filled in zip(titles, seconds(), seconds(), strict=True):
        record("start-up", {"title": title, "empty": empty, "filled": filled})


@pytest.mark.skipif(not os.environ.get("FASTMETRICS_HUGE"), reason="needs 20 GB of memory: set FASTMETRICS_HUGE=1")
def test_more_than_2_to_the_32_rows(record):
    """One chunk, many times over: that takes no memory, and must give the chunk's own answers."""
    arrow, (true, scores), repeats = pytest.importorskip("pyarrow"), data.scores(), 2**32 // data.ROWS + 1
    chunks = true.astype("i1"), scores, (scores >= 0.5).astype("i1")
    many_true, many_scores, many_decisions = (arrow.chunked_array([arrow.array(chunk)] * repeats) for chunk in chunks)
    start = perf_counter()
    assert (fm.confusion_matrix(many_true, many_decisions) == repeats * fm.confusion_matrix(true, chunks[2])).all()
    assert fm.roc_auc_score(many_true, many_scores) == fm.roc_auc_score(true, scores)
    title = f"Confusion matrix and ROC AUC of {repeats * data.ROWS:,} rows"
    record("scale", {"title": title, "seconds": perf_counter() - start, "memory": "not measured"})
