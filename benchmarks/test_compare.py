"""`compare` of two models, with a million clusters, overall and in 350 segments. The runs from Parquet need Linux."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import data
import numpy as np
import polars as pl
import pytest
from test_speed import TOLERANCE, agree, race

import fastmetrics as fm

ROUNDS, CLUSTERS, SEGMENTS, FILES = 3, 1_000_000, 350, 20
SUMS = [fm.accuracy_score, fm.precision_score, fm.recall_score, fm.f1_score, fm.log_loss, fm.brier_score_loss]
OPTIONS = {"target": "y", "predictions": ["old", "new"], "baseline": "old", "by": ["segment"], "cluster": "user"}
SOURCES = {"Polars": "polars.scan_parquet(files)", "DuckDB": "duckdb.read_parquet(files)"}
FROM_PARQUET = """
import re, sys, time, {library}, fastmetrics as fm
evaluator, options, files = fm.BinaryEvaluator({metrics}), {options}, sys.argv[1:2]
evaluator.compare({source}.limit(100_000), **options)
files, start = sys.argv[1:], time.perf_counter()
rows = evaluator.compare({source}, **options)["n"][0]
print(rows, time.perf_counter() - start, re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


@cache
def log():
    (y, old), rng = data.scores(), np.random.default_rng(1)
    new = data.sigmoid(np.log(old / (1 - old)) + rng.standard_normal(data.ROWS, "f4") / 2)
    keys = {"user": rng.integers(CLUSTERS, size=data.ROWS), "segment": rng.integers(SEGMENTS, size=data.ROWS)}
    return {"y": y, "old": old, "new": new} | keys


def by_segment(evaluator):
    return [evaluator.evaluate_by(log()["y"], log()[model], groups=log()["segment"]) for model in ("old", "new")]


def measure(benchmark, record, evaluator, title, beside, other, table):
    ours, expected = partial(evaluator.compare, table, **OPTIONS), by_segment(evaluator)
    estimates = [[list(each.values())[2:]] for each in expected]
    assert agree(ours().by("segment")["estimate"], np.transpose(estimates, (3, 0, 1, 2)).ravel(), TOLERANCE)
    seconds = race(benchmark, ours, {"other": other}, {}, ROUNDS)
    record("evaluators", {"title": title, "beside": beside, "seconds": seconds})


@pytest.mark.parametrize("users", ["integers", "strings"])
def test_the_defaults(benchmark, record, users):
    evaluator, table = fm.BinaryEvaluator(), log()
    if users == "strings":
        table = pl.DataFrame(table).with_columns(user=pl.format("user-{}", "user"))
    title = f"`compare`, the eight defaults, clusters as {users}"
    other = partial(evaluator.evaluate, log()["y"], log()["new"])
    measure(benchmark, record, evaluator, title, "one `evaluate`", other, table)


def test_sums_and_counts(benchmark, record):
    evaluator = fm.BinaryEvaluator(SUMS)
    other = partial(by_segment, evaluator)
    measure(benchmark, record, evaluator, "`compare`, sums and counts", "two `evaluate_by`", other, log())


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Links to one file, whose rows are read anew for each."""
    folder = tmp_path_factory.mktemp("log")
    pl.DataFrame(log()).write_parquet(folder / "0.parquet")
    for number in range(1, FILES):
        (folder / f"{number}.parquet").hardlink_to(folder / "0.parquet")
    return list(folder.iterdir())


@pytest.mark.parametrize("library", SOURCES)
@pytest.mark.parametrize("has_areas", [False, True], ids=["sums", "areas"])
def test_from_parquet(record, files, library, has_areas):
    metrics = None if has_areas else f"[{', '.join(f'fm.{metric.__name__}' for metric in SUMS)}]"
    code = FROM_PARQUET.format(library=library.lower(), metrics=metrics, options=OPTIONS, source=SOURCES[library])
    run = subprocess.run(
        [sys.executable, "-c", code, *files], capture_output=True, check=True, cwd=Path(__file__).parent
    )
    rows, seconds, kilobytes = map(float, run.stdout.split()[-3:])  # DuckDB's progress comes before them
    assert rows == FILES * data.ROWS
    kind = "the eight defaults" if has_areas else "sums and counts"
    title = f"`compare`, {kind}, {rows / 1e6:.0f} million rows of Parquet through {library}"
    record("scale", {"title": title, "seconds": seconds, "memory": f"{kilobytes * 1024 / 1e9:.1f} GB"})
