"""The vectorised replacements for libm."""

import ml_dtypes
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._formulas.language import exp, formula, log, log1p, log_ratio, power
from fastmetrics._inputs.arrays import as_view


@formula(sums=5)
def functions(position, x):
    return True, x, log(x), log1p(x), exp(x)


def evaluate(x):
    return dict(zip(("identity", "log", "log1p", "exp"), CPU.select(functions, (as_view(x, "x"),)), strict=True))


def arguments(name):
    rng = np.random.default_rng(0)
    any_positive = rng.integers(1, 0x7FF0 << 48, 200_000).view(float)
    subnormal = rng.integers(1, 1 << 52, 10_000).view(float)
    tiny = 2 ** rng.uniform(-53, 0, 100_000)
    ends = [5e-324, 1.0, np.finfo(float).max]
    return np.concatenate(
        {
            "log": [any_positive, subnormal, 1 + tiny, 1 - tiny, ends],
            "log1p": [any_positive, subnormal, tiny, -tiny, tiny - 1, ends],
            "exp": [rng.uniform(-745, 709.7, 200_000), tiny, -tiny],
        }[name]
    )


@pytest.mark.parametrize("name", ["log", "log1p", "exp"])
def test_within_two_ulp(name):
    x = arguments(name)
    exact = getattr(np, name)(x.astype(np.longdouble))
    assert (abs(evaluate(x)[name] - exact) <= 2 * np.spacing(abs(exact.astype(float)))).all()


@formula(sums=2)
def ratio(position, a, b):
    return True, log_ratio(a, b, a - b)


def test_log_ratio_within_three_ulp():
    rng = np.random.default_rng(0)
    a, far = rng.integers(30 << 52, 0x7FF0 << 48, (2, 300_000)).view(float)
    for b in (far, a * rng.uniform(0.3, 1, len(a)), a * (1 - 2 ** rng.uniform(-53, -1, len(a)))):
        gaps, low = abs(a.astype(np.longdouble) - b), np.minimum(a, b)
        exact = np.sign(a - b) * np.log1p(gaps / low)
        for pair, sign in (((a, b), 1), ((b, a), -1)):
            (ours,) = CPU.select(ratio, tuple(as_view(x, "x") for x in pair))
            assert (abs(ours - sign * exact) <= 3 * np.spacing(abs(exact.astype(float)))).all()


@formula(sums=2)
def powers(position, x, exponent):
    return True, power(x, exponent)


@pytest.mark.parametrize("exponent", [0.0, 0.5, -0.3, 0.7, -1.0, -2.0, 3.0, -11.7, 1e12])
def test_powers_lose_no_digits_to_the_size_of_the_base(exponent):
    x = arguments("log")
    (ours,) = CPU.select(powers, (as_view(x, "x"),), (exponent,))
    with np.errstate(over="ignore", under="ignore"):
        exact = (x.astype(np.longdouble) ** exponent).astype(float)
    np.testing.assert_allclose(ours, exact, rtol=(2 + min(abs(exponent), 1500)) * 2.0**-52, atol=1e-323)


@pytest.mark.parametrize("error", [0.5, 1e-2, 1e-3, 1e-9, 1 - 1e-15])
def test_log_loss_keeps_its_digits_when_logarithms_are_shared(error):
    p = 1 - error * np.random.default_rng(0).uniform(1 - 1e-16 / (1 - error), 1, 10_007)
    loss = fm.log_loss(np.ones(len(p)), p, labels=[0, 1])
    assert loss == pytest.approx(float(-np.log(p.astype(np.longdouble)).mean()), rel=2e-14, abs=0)


def test_64_bit_integers_are_rounded_correctly():
    x = np.random.default_rng(0).integers(-(2**63), 2**63, 64_000) >> np.arange(64_000) % 64
    np.testing.assert_array_equal(evaluate(x)["identity"], x.astype(float))


def test_exp_at_its_ends():
    np.testing.assert_array_equal(
        evaluate(np.array([-np.inf, -1e9, 0, 710, np.inf, np.nan]))["exp"], [0, 0, 1, np.inf, np.inf, np.nan]
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_16_bit_float_is_read_exactly(dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(evaluate(x)["identity"], x.astype(float))
