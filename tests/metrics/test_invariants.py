"""What must hold for every metric in the registry."""

import ml_dtypes
import numpy as np
import pytest

import fastmetrics

from .catalogue import BASIC_CASES, make_data
from .compare import assert_close, quietly, takes_weights

UNORDERED = [case for case in BASIC_CASES if case.name != "auc"]
# A report in text is left out, because it prints weights with a decimal point.
WEIGHTED = [case for case in BASIC_CASES if takes_weights(case) and "digits" not in case.options]
# Between them these read their inputs through every primitive.
ONE_OF_EACH = [
    case
    for case in BASIC_CASES
    if (case.name, case.kind)
    in {
        ("mean_squared_error", "values"),
        ("median_absolute_error", "values"),
        ("confusion_matrix", "multiclass"),
        ("roc_auc_score", "binary_scores"),
        ("top_k_accuracy_score", "class_scores"),
    }
]
FLOATS = ["f2", ml_dtypes.bfloat16, "f4", ">f4", ">f8", np.longdouble]
INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", ">i8", "u8"]


def run(fm, case, *data, **options):
    return quietly(getattr(fm, case.name), *data, **case.options, **options)


@pytest.mark.parametrize("case", UNORDERED, ids=str)
def test_row_order(fm, case):
    true, predicted = make_data(case.kind)
    order = np.random.default_rng(0).permutation(len(true))
    assert_close(run(fm, case, true[order], predicted[order]), run(fm, case, true, predicted))


@pytest.mark.parametrize("case", WEIGHTED, ids=str)
def test_integer_weights_repeat_rows(fm, case):
    true, predicted = make_data(case.kind)
    weights = np.random.default_rng(0).integers(1, 4, len(true))
    repeated = run(fm, case, true.repeat(weights, axis=0), predicted.repeat(weights, axis=0))
    assert_close(run(fm, case, true, predicted, sample_weight=weights.astype(float)), repeated)


@pytest.mark.parametrize("case", WEIGHTED, ids=str)
def test_zero_weights_drop_rows(fm, case):
    true, predicted = make_data(case.kind)
    kept = np.arange(len(true)) % 3 != 0
    assert_close(run(fm, case, true, predicted, sample_weight=kept * 1.0), run(fm, case, true[kept], predicted[kept]))


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_layouts(fm, case):
    data = make_data(case.kind)
    expected = run(fm, case, *data)
    for arrange in (np.asfortranarray, lambda x: x.repeat(2, axis=0)[::2], lambda x: x[::-1].copy()[::-1]):
        assert_close(run(fm, case, *map(arrange, data)), expected)


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_inputs_are_not_changed(case):
    data = make_data(case.kind)
    run(fastmetrics, case, *data)
    for used, fresh in zip(data, make_data(case.kind), strict=True):
        assert used.flags.writeable and (used == fresh).all()


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_narrow_dtypes(fm, case):
    data = make_data(case.kind)
    narrow = [array.astype("f4" if array.dtype.kind == "f" else "u1") for array in data]
    assert_close(run(fm, case, *narrow), run(fm, case, *data))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=lambda dtype: str(np.dtype(dtype)))
@pytest.mark.parametrize("case", ONE_OF_EACH, ids=str)
def test_every_dtype(fm, case, dtype):
    data = [array * 32 // 1 if array.dtype.kind == "f" else array for array in make_data(case.kind)]
    data[1] = np.minimum(data[1], 127)
    assert_close(run(fm, case, *(array.astype(dtype) for array in data)), run(fm, case, *data))


@pytest.mark.parametrize("dtype", ["?", "f2", "f4", "i4"])
@pytest.mark.parametrize("name", ["f1_score", "mean_absolute_error", "average_precision_score"])
def test_dtypes_of_weights(fm, name, dtype):
    data, weights = make_data("binary"), (np.arange(60) % 4).astype(dtype)
    assert_close(
        getattr(fm, name)(*data, sample_weight=weights), getattr(fm, name)(*data, sample_weight=weights.astype(float))
    )
