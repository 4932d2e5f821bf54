"""The kernels under AddressSanitizer and ThreadSanitizer, and planted faults that show the checks can fail."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from .devices import activated
from .emulator.building import KERNEL_FILES, kernels_in
from .emulator.machine import MACHINE
from .workload import WORKLOAD

SOURCES = {path.name: path.read_text() for path in KERNEL_FILES}
BARRIER = "__syncthreads();"
LIBRARIES = {"address": "libasan.so", "thread": "libtsan.so"}
SETTINGS = {
    "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit
    "TSAN_OPTIONS": "halt_on_error=1 atexit_sleep_ms=0",  # the emulator's threads are idle at exit
    "OPENBLAS_NUM_THREADS": "1",
    "FASTMETRICS_KERNEL_SOURCES": "",
}


def run_workload(*arguments, sanitizer=None):
    """The exit status and output of the workload, in a process of its own since a faulty kernel may crash it."""
    command, environment = [sys.executable, "-m", "tests.cuda.workload", *arguments], os.environ | SETTINGS
    if sanitizer:
        library = subprocess.check_output(["g++", f"-print-file-name={LIBRARIES[sanitizer]}"], text=True).strip()
        command, environment = [*command, "--sanitizer", sanitizer], environment | {"LD_PRELOAD": library}
    done = subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], text=True, capture_output=True)
    return done.returncode, done.stdout + done.stderr


def mutation(file, old, new):
    assert SOURCES[file].count(old) == 1
    return "--mutation", old, new


def without_barrier(file, index):
    """The text before a barrier tells it from the others."""
    end = [found.start() for found in re.finditer(re.escape(BARRIER), SOURCES[file])][index]
    before = SOURCES[file][max(0, end - 200) : end]
    return mutation(file, before + BARRIER, before + ";")


def test_the_workload_launches_every_kernel():
    with activated("emulated") as device:
        for call in WORKLOAD.values():
            call(device.put)
    assert {name for name, _, _ in MACHINE.record.launches} == set(kernels_in("\n".join(SOURCES.values())))


@pytest.mark.parametrize("sanitizer", LIBRARIES)
def test_the_kernels_are_clean(sanitizer):
    assert run_workload(sanitizer=sanitizer) == (0, f"Made {len(WORKLOAD)} calls.\n")


FIRST_BARRIERS = [("blocks.cuh", 1, "sums"), ("counts.cu", 0, "pairs")]
OTHER_BARRIERS = [
    ("blocks.cuh", 0, "wide batches"),
    ("blocks.cuh", 2, "areas"),
    ("blocks.cuh", 3, "curve"),
    ("classify.cu", 0, "class batches"),
    ("classify.cu", 1, "class batches"),
    ("append_scores.cu", 0, "binary batches"),
    ("counts.cu", 1, "pairs"),
    ("areas.cu", 0, "areas"),
    *(("curve.cu", index, "curve") for index in range(3)),
]


@pytest.mark.parametrize(
    ("file", "index", "call"),
    [*FIRST_BARRIERS, *(pytest.param(*barrier, marks=pytest.mark.thorough) for barrier in OTHER_BARRIERS)],
)
def test_thread_sanitizer_catches_a_removed_barrier(file, index, call):
    status, output = run_workload(call, *without_barrier(file, index), sanitizer="thread")
    assert status and "ThreadSanitizer: data race" in output


@pytest.mark.parametrize("order", ["emulated", "emulated-reversed"])
def test_results_show_a_removed_barrier(order):
    _, output = run_workload("pairs", "--compare", "--backend", order, *without_barrier("counts.cu", 1))
    assert "pairs: differs from the CPU" in output


@pytest.mark.parametrize(
    ("file", "old", "new", "call"),
    [
        ("areas.cu", "i64 back = rows - 1 -", "i64 back = rows -", "areas"),
        ("partials.cu", "part < parts; part += BLOCK", "part <= parts; part += BLOCK", "sums"),
    ],
)
def test_address_sanitizer_catches_an_index_shifted_out_of_bounds(file, old, new, call):
    status, output = run_workload(call, *mutation(file, old, new), sanitizer="address")
    assert status and "AddressSanitizer: heap-buffer-overflow" in output


@pytest.mark.parametrize(
    ("file", "old", "new", "call"),
    [
        ("blocks.cuh", "first][thread + half]", "first][thread + half - 1]", "sums"),
        ("curve.cu", "tp[first + index]", "tp[first + index + 1]", "curve"),
    ],
)
def test_results_show_an_index_shifted_within_bounds(file, old, new, call):
    _, output = run_workload(call, "--compare", *mutation(file, old, new))
    assert f"{call}: differs from the CPU" in output
