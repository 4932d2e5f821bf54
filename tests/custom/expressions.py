"""Seeded random formulas over every allowed operation, and what NumPy makes of them.

``python -m tests.custom.expressions BACKEND FIRST LAST`` checks the formulas of a range of seeds.
"""

import operator
import sys
from contextlib import nullcontext
from itertools import product

import numpy as np

import fastmetrics as fm

# Their results may differ from NumPy's in the last digits.
INEXACT = {name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "tanh")} | {
    f"power {exponent}": lambda x, exponent=exponent: np.power(x, exponent) for exponent in (3, 4, -2, 1.5, -0.5, 0)
}
UNARY = {
    **{name: getattr(np, name) for name in ("abs", "sign", "sqrt", "square", "floor", "ceil", "round", "negative")},
    **{f"power {exponent}": lambda x, exponent=exponent: np.power(x, exponent) for exponent in (1, 2, -1, 0.5)},
    **{f"round {decimals}": lambda x, decimals=decimals: x.round(decimals) for decimals in (1, -1)},
    "clip": lambda x: x.clip(-1.5, 2),
    "clip above": lambda x: np.clip(x, None, 0.25),
    "quarter": lambda x: x / 4,
    **INEXACT,
}
BINARY = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod")},
    "power": np.power,
    # Which of two zeros these return depends on the processor, so adding 0 makes it the positive one.
    "minimum": lambda a, b: np.minimum(a, b) + 0.0,
    "maximum": lambda a, b: np.maximum(a, b) + 0.0,
}
#: Further operations, which the random trees do not draw.
MORE_UNARY = {
    **{name: getattr(np, name) for name in ("sin", "cos", "sinh", "cosh", "arctan", "trunc", "nan_to_num")},
    **{name: lambda x, name=name: getattr(np, name)(x) + 0.0 for name in ("isnan", "isinf", "isfinite")},
}
MORE_BINARY = {
    **{name: getattr(np, name) for name in ("hypot", "logaddexp")},
    **{name: lambda a, b, name=name: getattr(np, name)(a, b) + 0.0 for name in ("fmin", "fmax", "isclose")},
}
COMPARISONS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": lambda a, b: ~a & b}
CHOICES = {"where": np.where, "astype": lambda truth: truth.astype(float), "masked": operator.mul}
REDUCTIONS = {name: getattr(np, name) for name in ("sum", "mean", "var", "std", "max", "min")}
OPERATIONS = UNARY | BINARY | MORE_UNARY | MORE_BINARY | COMPARISONS | LOGIC | CHOICES
OPERATIONS |= {f"reduce {k}": v for k, v in REDUCTIONS.items()}

NUMBERS = (0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 3.0, 1e300, np.inf, -np.inf, np.nan)
VALUES = (0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -3.0, 2.5, 0.3, -17.25, 750.0, -750.0, 1e-310, 1e200, -1e308)
#: Every pair of values. They are finite, as inputs must be, so NaN and the infinities arise inside the formulas.
TRUE, PREDICTED = np.array(list(product(VALUES, repeat=2))).T.copy()
TOLERANCE, NUDGE = 1e-9, 2.0**-50


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def random_truth(rng, depth, leaf):
    if depth > 1 and rng.random() < 0.4:
        return pick(rng, LOGIC), random_truth(rng, depth - 1, leaf), random_truth(rng, depth - 1, leaf)
    return pick(rng, COMPARISONS), random_number(rng, depth - 1, leaf), random_operand(rng, depth - 1, leaf)


def random_operand(rng, depth, leaf):
    return pick(rng, NUMBERS) if rng.random() < 0.3 else random_number(rng, depth, leaf)


def random_number(rng, depth, leaf):
    """A tree of operations' names and their operands, whose leaves come from a function."""
    if depth <= 0:
        return leaf(rng)
    kind, first = rng.random(), random_number(rng, depth - 1, leaf)
    if kind < 0.4:
        return pick(rng, UNARY), first
    pair = [first, random_operand(rng, depth - 1, leaf)][:: pick(rng, (1, -1))]
    if kind < 0.8:
        return pick(rng, BINARY), *pair
    truth = random_truth(rng, depth, leaf)
    return pick(rng, [("where", truth, *pair), ("astype", truth), ("masked", truth, first)])


def random_input(rng):
    return pick(rng, ("y_true", "y_pred"))


def random_reduction(rng):
    return f"reduce {pick(rng, REDUCTIONS)}", random_number(rng, 1, random_input)


def value_of(tree, y_true, y_pred, nudges=None):
    """With `nudges`, each result that is allowed to differ a little from NumPy's is moved up or down."""
    if not isinstance(tree, tuple):
        return {"y_true": y_true, "y_pred": y_pred}.get(tree, tree)
    name, *operands = tree
    result = OPERATIONS[name](*(value_of(operand, y_true, y_pred, nudges) for operand in operands))
    if nudges and (name in INEXACT or name in ("power", "reduce sum", "reduce mean", "reduce var", "reduce std")):
        return result * (1 + NUDGE * nudges.choice([-1, 1], np.shape(result)))
    return result + 0.0 if name in ("reduce max", "reduce min", "reduce sum", "reduce mean") else result


def names_in(tree):
    return {tree[0]}.union(*map(names_in, tree[1:])) if isinstance(tree, tuple) else set()


def are_close(found, expected, tolerance):
    """Zeros must have the same sign."""
    have_one_sign = (np.signbit(found) == np.signbit(expected)) | np.isnan(expected)
    return np.isclose(found, expected, tolerance, 1e-320, equal_nan=True) & have_one_sign


def by_numpy(tree, y_true, y_pred):
    """NumPy's value, and where it does not hang on the last digits of a step, as floor(log(exp(x))) does."""
    nudges = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        expected = value_of(tree, y_true, y_pred)
        nudged = [are_close(value_of(tree, y_true, y_pred, nudges), expected, TOLERANCE / 100) for _ in range(24)]
        return expected, np.all(nudged, axis=0)


def as_metric(tree, reduce=lambda value: value):
    return fm.metric(lambda y_true, y_pred: reduce(value_of(tree, y_true, y_pred)))


def check_rows(trees, put, get):
    """Each row is a group, whose maximum is its own value to the bit. Returns the values that were compared."""
    evaluator = fm.RegressionEvaluator({str(tree): as_metric(tree, np.max) for tree in trees})
    table, compared = evaluator.evaluate_by(put(TRUE), put(PREDICTED), groups=np.arange(len(TRUE))), []
    for tree in trees:
        found, (expected, is_stable) = get(table[str(tree)]), by_numpy(tree, TRUE, PREDICTED)
        with np.errstate(all="ignore"):
            wrong = is_stable & ~are_close(found, expected, TOLERANCE)
        assert not wrong.any(), (tree, *(each[wrong][:4] for each in (TRUE, PREDICTED, found, expected)))
        compared.append(expected[is_stable])
    return np.concatenate(compared)


def check_reductions(trees, put, seed):
    """Whole metrics, on a few small sets of rows. Returns the values that were compared."""
    evaluator, compared = fm.RegressionEvaluator({str(tree): as_metric(tree) for tree in trees}), []
    rng = np.random.default_rng(seed)
    for size in (1, 2, 5, 70, 70):
        # In 70 rows the vector loop runs. Quarters keep sums exact, so that their order does not matter.
        true, predicted = rng.integers(-8 * rng.integers(2), 9, (2, size)) / 4 * rng.choice([1, -1])
        report = evaluator.evaluate(put(true), put(predicted))
        for tree in trees:
            found, (expected, is_stable) = report[str(tree)], by_numpy(tree, true, predicted)
            if is_stable and not _has_rounding_noise(tree, true, predicted):
                assert are_close(found, expected, TOLERANCE), (tree, true, predicted, found, expected)
                compared.append(expected)
    return np.array(compared)


def _has_rounding_noise(tree, y_true, y_pred):
    """Whether a reduction cancels, or nearly overflows. Its value then depends on the order of the additions."""
    if not isinstance(tree, tuple):
        return False
    if not tree[0].startswith("reduce"):
        return any(_has_rounding_noise(operand, y_true, y_pred) for operand in tree[1:])
    with np.errstate(all="ignore"):
        rows, value = value_of(tree[1], y_true, y_pred), value_of(tree, y_true, y_pred)
        size = np.abs(rows).max()
        if tree[0] in ("reduce max", "reduce min") or not np.isfinite(size):
            return False
        return size > 1e150 or ((rows * 64 % 1).any() and abs(value) < 1e-6 * size)


def row_trees(seed, count):
    rng = np.random.default_rng(seed)
    return list(dict.fromkeys(random_number(rng, rng.integers(1, 5), random_input) for _ in range(count)))


def reduced_trees(seed, count):
    rng = np.random.default_rng(seed)
    return list(dict.fromkeys(random_number(rng, rng.integers(3), random_reduction) for _ in range(count)))


def main(backend, first, last):
    from ..cuda.devices import activated

    with nullcontext() if backend == "cpu" else activated(backend) as device:
        put, get = (np.asarray, np.asarray) if device is None else (device.put, device.get)
        for seed in range(int(first), int(last)):
            rows, whole = check_rows(row_trees(seed, 12), put, get), check_reductions(reduced_trees(seed, 5), put, seed)
            print(f"seed {seed}: {len(rows)} values of rows and {len(whole)} of whole metrics agree", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
