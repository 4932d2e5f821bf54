"""Planted faults that show the NVRTC check can fail. `ci/cuda` runs that check on every program."""

import pytest

from fastmetrics._backends.cuda.programs import program

from . import nvrtc

WIDENS = "KERNEL widen(const float* given, double* wide) { *wide = %s; }"
HOARDS = """extern "C" __global__ void __launch_bounds__(1024, 2) hoard(volatile double* values) {
    double held[64];
    UNROLL for (int i = 0; i < 64; i++) held[i] = values[i];
    UNROLL for (int i = 0; i < 64; i++) values[i] = held[63 - i];
}"""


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
