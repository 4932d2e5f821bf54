"""Device data that the CUDA back end cannot serve gets the right answer from the CPU, and never silently."""

import itertools
import subprocess
import sys
import warnings
from contextlib import contextmanager
from unittest import mock

import cupy
import numpy as np
import pytest
import torch

import fastmetrics as fm
from fastmetrics._backends.cuda.backend import backend_on
from fastmetrics._inputs.devices import cuda_problem

from .devices import Foreign, SelfCopying, activated, emulated, imported_as
from .emulator import cupy as stand_in
from .emulator.machine import MACHINE
from .emulator.tensors import mocked_cuda
from .workload import BINARY, SCORES, WEIGHTS

METAL = 8  # DLPack's number for Apple's GPUs


@contextmanager
def no_cupy():
    with mocked_cuda(), imported_as("cupy", None):
        yield torch.from_numpy(SCORES).to("cuda")


@contextmanager
def no_driver():
    with mocked_cuda(), emulated(has_driver=False):
        yield torch.from_numpy(SCORES).to("cuda")


@contextmanager
def no_compiler():
    backend_on.cache_clear()  # it remembers that the compiler once worked
    with emulated(has_compiler=False):
        yield stand_in.asarray(SCORES)


@contextmanager
def another_kind_of_device():
    with emulated():
        yield Foreign(stand_in.asarray(SCORES), kind=METAL)


@contextmanager
def rocm():
    with mocked_cuda(), emulated(), mock.patch.object(torch.version, "hip", "7.0"):
        yield torch.from_numpy(SCORES).to("cuda")


@contextmanager
def refused_export():
    with emulated(), mock.patch.object(stand_in.ndarray, "__dlpack__", side_effect=BufferError("not for export")):
        yield Foreign(stand_in.asarray(SCORES))


@contextmanager
def out_of_memory():
    with emulated(allocations_left=1):
        yield stand_in.asarray(SCORES)


@contextmanager
def pytorch_out_of_memory():
    with mocked_cuda(), emulated(torch_allocations_left=0):
        yield torch.from_numpy(SCORES).to("cuda")


@contextmanager
def old_cupy():
    with emulated(), mock.patch.object(stand_in, "__version__", "14.0.1"):
        yield stand_in.asarray(SCORES)


@contextmanager
def interface_with_a_mask():
    with emulated():
        yield SelfCopying(stand_in.asarray(SCORES), mask=stand_in.asarray(SCORES > 0))


@contextmanager
def interface_and_no_cupy():
    with emulated():
        scores = SelfCopying(stand_in.asarray(SCORES))
    with imported_as("cupy", None):
        yield scores


CAUSES = {
    no_cupy: r"cuda:0, .* CuPy cannot be imported .* pip install .*\[cuda12\]",
    no_driver: "no usable CUDA driver .* install an NVIDIA driver",
    no_compiler: r"cannot compile kernels \(Failed to find the NVRTC library\).* pip install",
    another_kind_of_device: "DLPack type 8, .* move the data to the CPU",
    rocm: "a ROCm device, .* move the data to the CPU",
    refused_export: r"through DLPack \(not for export\).* move the data to the CPU",
    out_of_memory: "ran out of memory.* pass fewer rows",
    pytorch_out_of_memory: "ran out of memory.* pass fewer rows",
    old_cupy: r"CuPy 14.0.1 is older than 14.1.* pip install",
    interface_with_a_mask: r"CuPy cannot read an argument \(Masked arrays.* move the data to the CPU",
    interface_and_no_cupy: "CuPy cannot be imported .* pip install",
}
each_cause = pytest.mark.parametrize("cause", CAUSES, ids=lambda cause: cause.__name__)


@each_cause
def test_one_warning_gives_the_cause_and_the_cure(cause):
    with cause() as scores, pytest.warns(fm.FallbackWarning, match=f"^y_score is on .*{CAUSES[cause]}") as caught:
        assert fm.roc_auc_score(BINARY, scores) == fm.roc_auc_score(BINARY, SCORES)
    assert [warning.filename for warning in caught] == [__file__]


@each_cause
def test_allow_is_silent(cause):
    with cause() as scores, fm.config_context(fallback="allow"), warnings.catch_warnings(action="error"):
        assert fm.roc_auc_score(BINARY, scores) == fm.roc_auc_score(BINARY, SCORES)


@each_cause
def test_raise_copies_nothing(cause):
    with cause() as scores, fm.config_context(fallback="raise"):
        record = MACHINE.new_record()
        with pytest.raises(RuntimeError, match=CAUSES[cause]):
            fm.roc_auc_score(BINARY, scores)
    assert record.bytes_to_host == 0


def test_memory_may_run_out_at_any_allocation():
    expected = fm.roc_curve(BINARY, SCORES, sample_weight=WEIGHTS)
    for allowed in itertools.count():
        with emulated() as machine, warnings.catch_warnings(record=True, action="always") as caught:
            labels, scores, weights = map(stand_in.asarray, (BINARY, SCORES, WEIGHTS))
            machine.allocations_left = allowed
            curve = fm.roc_curve(labels, scores, sample_weight=weights)
        np.testing.assert_array_equal([part if caught else part.get() for part in curve], expected)
        if not caught:
            break
        assert [warning.category for warning in caught] == [fm.FallbackWarning]
    assert allowed > 10


def test_pytorchs_memory_may_run_out_at_any_allocation():
    """Within a sort, CuPy would swallow PyTorch's own error and go on."""
    expected = fm.roc_curve(BINARY, SCORES)
    for allowed in itertools.count():
        machine = emulated(torch_allocations_left=allowed)
        with mocked_cuda(), machine, warnings.catch_warnings(record=True, action="always") as caught:
            curve = fm.roc_curve(BINARY, torch.from_numpy(SCORES).to("cuda"))
        np.testing.assert_array_equal([part.numpy(force=True) for part in curve], expected)
        if not caught:
            break
    assert allowed > 10


def test_a_capture_is_refused_even_where_the_cpu_would_take_over():
    with no_cupy() as scores, torch.cuda.graph(None), pytest.raises(RuntimeError, match="capturing a CUDA graph"):
        fm.roc_auc_score(BINARY, scores)


@pytest.mark.parametrize(
    "error",
    [MemoryError("std::bad_alloc"), torch.cuda.OutOfMemoryError(), cupy.cuda.runtime.CUDARuntimeError(2)],
    ids=["Thrust", "PyTorch", "CUDA"],
)
def test_other_reports_of_a_failed_allocation(error):
    with emulated(), mock.patch.object(stand_in.ndarray, "sort", side_effect=error):
        with pytest.warns(fm.FallbackWarning, match="ran out of memory"):
            area = fm.roc_auc_score(BINARY, stand_in.asarray(SCORES))
        assert area == fm.roc_auc_score(BINARY, SCORES)


def test_other_device_errors_are_not_hidden():
    illegal_address = cupy.cuda.runtime.CUDARuntimeError(700)
    with (
        emulated(),
        mock.patch.object(stand_in.ndarray, "sort", side_effect=illegal_address),
        pytest.raises(RuntimeError, match="IllegalAddress"),
    ):
        fm.roc_auc_score(BINARY, stand_in.asarray(SCORES))


@pytest.mark.parametrize("cause", [no_cupy, no_compiler], ids=["tensors", "CuPy"])
def test_arrays_go_back_to_the_device(cause):
    with cause() as scores, fm.config_context(fallback="allow"):
        assert {type(part) for part in fm.roc_curve(BINARY, scores)} == {type(scores)}


@pytest.mark.skipif(cupy.cuda.is_available(), reason="this machine has a driver")
def test_the_real_cupy_without_a_driver():
    with mocked_cuda(), pytest.warns(fm.FallbackWarning, match="no usable CUDA driver"):
        assert fm.roc_auc_score(BINARY, torch.from_numpy(SCORES).to("cuda")) == fm.roc_auc_score(BINARY, SCORES)


def test_cuda_problem():
    with no_driver():
        assert "no usable CUDA driver" in cuda_problem()
    with activated("emulated"):
        assert cuda_problem() is None


@pytest.mark.parametrize("prelude", ["sys.modules['cupy'] = None", ""], ids=["absent", "installed"])
def test_host_data_is_silent_and_imports_no_cupy(prelude):
    script = f"import sys; {prelude}\nimport fastmetrics as fm\nprint(fm.max_error([0], [2]), sys.modules.get('cupy'))"
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], text=True, capture_output=True)
    assert (done.stdout, done.stderr) == ("2.0 None\n", "")
