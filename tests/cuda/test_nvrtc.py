"""The budget of registers, and planted faults that show the check of the other programs can fail."""

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cuda.programs import program

from . import nvrtc
from .devices import activated

WIDENS = "KERNEL widen(const float* given, double* wide) { *wide = %s; }"
HOARDS = """extern "C" __global__ void __launch_bounds__(1024, 2) hoard(volatile double* values) {
    double held[64];
    UNROLL for (int i = 0; i < 64; i++) held[i] = values[i];
    UNROLL for (int i = 0; i < 64; i++) values[i] = held[63 - i];
}"""


@pytest.mark.parametrize(
    ("metric", "dtypes", "kernel"),
    [
        (fm.mean_squared_error, "ff", "sum_cells"),
        (fm.r2_score, "ff", "sum_moments"),
        (fm.accuracy_score, "qq", "sum_cells"),
        (fm.f1_score, "qq", "count_labels"),
        (fm.log_loss, "qf", "sum_cells"),
        (fm.roc_auc_score, "qf", "split_keys"),
    ],
)
def test_the_core_reductions_use_few_registers(tmp_path, monkeypatch, metric, dtypes, kernel):
    """With more than 64, a multiprocessor would hold too few threads to keep its memory busy."""
    monkeypatch.setenv("FASTMETRICS_KERNEL_SOURCES", str(tmp_path))
    with activated("emulated") as device:
        metric(*(device.put((np.arange(50_000) % 2).astype(dtype)) for dtype in dtypes))
    (source,) = (text for path in tmp_path.iterdir() if (text := path.read_text()).startswith("#define FIXED_TYPES"))
    assert 0 < nvrtc.registers_of(source, "sm_90")[kernel] <= 64


def test_our_widening_keeps_subnormals():
    assert nvrtc.faults_of(program(generated=WIDENS % "from_float32(__float_as_uint(*given))"), "sm_80") == []


@pytest.mark.parametrize(
    ("kernel", "fault"),
    [(WIDENS % "*given", "cvt.ftz.f64.f32"), (HOARDS, "hoard spills"), (WIDENS % "undeclared", "does not compile")],
    ids=["a plain cast", "a spill", "an error"],
)
def test_a_fault_is_found(kernel, fault):
    (found,) = nvrtc.faults_of(program(generated=kernel), "sm_80")
    assert fault in found


def test_compiling_nothing_is_no_success(tmp_path, capsys):
    assert nvrtc.main(tmp_path)
    assert "no test ran areas.cu" in capsys.readouterr().out


def test_a_covering_set_drops_only_programs_with_nothing_new(tmp_path):
    sources = {
        "long": '#line 1 "a.cu"\nv2 = v0 * v1;\nv3 = v2 + Number(0x1.8p+1);\nv4 = v3 * v3;',
        "the same operations": '#line 1 "a.cu"\nv7 = v5 + Number(0x1.0p-3);',
        "another operation": '#line 1 "a.cu"\nv2 = log1p(v0);',
        "another file": '#line 1 "b.cu"\nv2 = v0 * v1;',
        "dtypes": '#define FIXED_TYPES 52\n#line 1 "a.cu"',
        "other dtypes": '#define FIXED_TYPES 56\n#line 1 "a.cu"',
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    assert {path.name for path in nvrtc.covering(tmp_path.iterdir())} == set(sources) - {"the same operations"}


def test_a_program_is_collected_though_it_was_compiled_before(tmp_path, monkeypatch):
    with activated("emulated") as device:
        values = device.put(np.ones(3))
        fm.mean_squared_error(values, values)
        monkeypatch.setenv("FASTMETRICS_KERNEL_SOURCES", str(tmp_path))
        fm.mean_squared_error(values, values)
    assert any("KERNEL sum_cells" in path.read_text() for path in tmp_path.iterdir())
