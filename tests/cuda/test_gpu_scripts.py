"""As much of `ci/gpu` and its benchmark as runs with no GPU. No time is looked at."""

import os
import runpy
import subprocess
import sys
import types
from pathlib import Path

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
        names.update(ROUNDS=1, BATCHES=2)
        names["peers_of"] = lambda metric, on_host, _: {
            "plain": lambda: names["PLAIN"][metric](np, *on_host),
            "wrong": lambda: -1.0,
            "broken": lambda: 1 / 0,
        }
        yield types.SimpleNamespace(**names)


def test_the_benchmark_races_only_peers_that_are_right(script, capsys):
    lines = script.table([script.metric_row(workload, ROWS) for workload in script.WORKLOADS]).splitlines()[1:]
    assert ["x plain" in line for line in lines] == [True] * len(script.WORKLOADS)
    assert capsys.readouterr().err.count("Left out") == 2 * len(script.WORKLOADS)
    assert {"read_all", "split_keys"} <= {name for name, _, _ in MACHINE.record.launches}


def test_the_benchmark_times_an_update(script):
    assert script.update_row()[0] == "update, 4,096 rows"


def test_with_no_gpu_the_gpu_check_fails():
    environment = os.environ | {"PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([ROOT / "ci/gpu"], env=environment, text=True, capture_output=True)
    assert done.returncode == 1 and "no usable CUDA driver and device" in done.stderr
