"""Seeded random functions, with masks, aliases, branches and further passes, equal themselves on NumPy's arrays.

``python -m tests.custom.test_scripts FIRST LAST`` checks a range of seeds.
"""

import sys
import warnings

import numpy as np
import pytest

import fastmetrics as fm

# Every value stays a multiple of a small power of two, so that no comparison hangs on the order of a sum.
ARRAYS = [
    *("{a} + {b}", "{a} - {s}", "np.maximum({a}, {b})", "np.where({m}, {a}, {s})", "np.abs({a}) * {m}"),
    *("{a}", "np.asarray({a})", "np.asarray({a}, dtype=float)", "{a}.ravel()", "{a}.copy()", "np.array({a})"),
    *("np.full_like({a}, {s})", "{a}.astype(int)", "np.clip({a}, -1, {s})"),
]
MASKS = ["{a} > {s}", "{a} <= {b}", "~{m}", "{m} & ({a} != 0)", "{m}", "{a}.astype(bool)"]
NUMBERS = [
    *("{a}.sum()", "{a}[{m}].sum()", "{a}[{m}][{b}[{m}] > 0].size", "len({a})", "np.count_nonzero({m})", "{a}.min()"),
    *("np.median({a})", "np.quantile({a}, 0.75)", "float(np.dot({a}, {m}))", "max({s}, {t})", "np.ptp({a})"),
    *("{a}[{m}].max()", "{s} if {m}.any() else {t}", "({a}[{m}] - {b}[{m}]).sum()", "{s} if {s} > {t} else 0.5"),
]
CHANGES = [
    "{a}[{m}] = {s}",
    "{a}[{m}] = {b}[{m}]",
    "{a}[{m}] *= 2",
    "{a} *= {m}",
    "{m} |= {a} > 1",
    "{m}[{a} < 0] = False",
]
RESULTS = [
    "{a}[{m}].mean()",
    "{a}[{m}].var()",
    "{a}.std()",
    "np.mean(({a} - {a}.mean()) * {b})",
    "float({s}) / len({a}[{m}])",
]


def random_source(rng):
    names, lines = {"a": ["y", "p"], "m": ["m"], "s": ["0.25", "1"]}, ["m = y > p"]

    def filled(templates):
        def pick(kind):
            return names[kind][-min(len(names[kind]), rng.geometric(0.5))]

        return rng.choice(templates).format(
            a=pick("a"), b=rng.choice(names["a"]), m=pick("m"), s=pick("s"), t=pick("s")
        )

    for number in range(8):
        kind = rng.choice(["a", "m", "s", "change"], p=[0.3, 0.15, 0.3, 0.25])
        if kind == "change":
            lines.append(filled(CHANGES))
        else:
            lines.append(f"v{number} = {filled({'a': ARRAYS, 'm': MASKS, 's': NUMBERS}[kind])}")
            names[kind].append(f"v{number}")
    lines.append(f"return {filled(RESULTS)} + {rng.choice(names['a'])}.sum() + {names['s'][-1]}")
    return "def function(y, p):\n" + "".join(f"    {line}\n" for line in lines)


def outcome_of(function, *arrays):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return float(function(*(array.copy() for array in arrays)))
        except (ValueError, ZeroDivisionError) as error:
            return type(error)


def check(seed):
    """Returns the function's route."""
    rng, namespace = np.random.default_rng(seed), {"np": np}
    source = random_source(rng)
    exec(source, namespace)
    function = namespace["function"]
    metric = fm.metric(function)
    # A trace that was refused only because the sample rows showed it to be wrong is a fault of the tracer's rules.
    assert "sample rows" not in metric.explain(), source
    evaluator, groups = fm.RegressionEvaluator([metric]), np.arange(45) % 2
    for dtype in (float, float, int):
        true, predicted = (rng.integers(-8, 12, 45) / 4).astype(dtype), rng.integers(-8, 12, 45) / 4
        expected = [
            outcome_of(function, true[rows], predicted[rows]) for rows in (groups >= 0, groups == 0, groups == 1)
        ]
        found = [outcome_of(metric, true, predicted)]
        if all(type(each) is float for each in expected):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", RuntimeWarning)
                found += evaluator.evaluate_by(true, predicted, groups=groups)["function"].tolist()
        assert found == pytest.approx(expected[: len(found)], rel=1e-10, abs=1e-12, nan_ok=True), source
    return metric.route


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 60), marks=pytest.mark.thorough)])
def test_random_functions(seeds):
    assert list(map(check, seeds)).count("fused") >= len(seeds) // 2


if __name__ == "__main__":
    for each in range(*map(int, sys.argv[1:])):
        print(each, check(each), flush=True)
