"""As much of `ci/gpu` and its benchmark as runs with no GPU. No time is looked at."""

import os
import runpy
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from .devices import activated
from .emulator.machine import MACHINE

ROOT = Path(__file__).parents[2]
ROWS = 3000


@pytest.fixture
def script(monkeypatch):
    """The benchmark on the emulator. Its plain CuPy code needs more than the stand-in has, so it gets NumPy."""
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    with activated("emulated"):
        names = runpy.run_path(str(ROOT / "benchmarks/gpu.py"))["main"].__globals__
        names.update(RUNS=1)
        names["peers_of"] = lambda metric, on_host, _: {
            "plain": lambda: names["PLAIN"][metric](np, *on_host),
            "wrong": lambda: -1.0,
            "broken": lambda: 1 / 0,
        }
        yield types.SimpleNamespace(**names)


def test_the_benchmark_races_only_peers_that_are_right(script, capsys):
    rows = [script.metric_row(workload, ROWS, 1) for workload in script.WORKLOADS]
    assert ["x plain" in row[3] for row in rows] == [True] * len(script.WORKLOADS)
    assert capsys.readouterr().err.count("Left out") == 2 * len(script.WORKLOADS)
    assert {"read_all", "split_keys"} <= {name for name, _, _ in MACHINE.record.launches}


def test_an_interrupted_benchmark_has_printed_its_rows(script, capsys, monkeypatch):
    metric_row = mock.Mock(side_effect=[ValueError("a bad row"), ("A good row", "1 ms"), KeyboardInterrupt])
    monkeypatch.setitem(script.main.__globals__, "metric_row", metric_row)
    monkeypatch.setattr(sys, "argv", ["gpu.py", "--rounds", "1", "--batches", "2"])
    with pytest.raises(KeyboardInterrupt):
        script.main()
    printed = capsys.readouterr()
    assert "Binary update, CuPy" in printed.out and "A good row" in printed.out and "a bad row" in printed.err


def test_only_what_needs_an_absent_optional_package_is_skipped(tmp_path):
    (tmp_path / "test_whole.py").write_text("import polars")
    (tmp_path / "test_parts.py").write_text(
        "def test_optional(): import polars\n"
        "def test_required(): import misspelt\n"
        "def test_newer(): import sklearn.metrics; sklearn.metrics.of_a_later_release\n"
        "def test_plain(): pass\n"
    )
    (tmp_path / "polars.py").write_text("raise ModuleNotFoundError(\"No module named 'polars'\")")
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--skip-absent", tmp_path]
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True)
    assert "1 failed, 1 passed, 3 skipped" in done.stdout


def test_an_unknown_step_is_refused():
    done = subprocess.run([ROOT / "ci/gpu", "partiy"], text=True, capture_output=True)
    assert done.returncode == 2 and "parity" in done.stderr


@pytest.mark.parametrize(("chosen", "last"), [([], "scaling"), (["parity"], "parity")])
def test_the_steps_that_run_and_their_logs(tmp_path, chosen, last):
    """Every program succeeds at once, except that `versions` ends as it does when its time runs out."""
    for name in ("python", "compute-sanitizer"):
        (tmp_path / name).write_text('#!/bin/sh\necho "ran $*"\n[ "$1" != tests/cuda/versions.py ] || exit 124\n')
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PYTHON": "python", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    subprocess.run([ROOT / "ci/gpu", "--logs", tmp_path / "logs", *chosen], env=environment, capture_output=True)
    logs = {path.name: path.read_text() for path in (tmp_path / "logs").iterdir()}
    _, first, *others = logs["summary.log"].splitlines()
    assert "CUT SHORT" in first and all("passed" in line for line in others) and others[-1].startswith(last)
    assert len(logs) <= 4 and "ran -m pytest" in logs["tests.log"] and "ran tests/cuda/versions" in logs["timings.log"]


def test_with_no_gpu_the_gpu_check_fails():
    environment = os.environ | {"PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([ROOT / "ci/gpu"], env=environment, text=True, capture_output=True)
    assert done.returncode == 1 and "no usable CUDA driver and device" in done.stdout
