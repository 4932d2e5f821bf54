"""What people really pass, beside clean arrays; and every power of ten of rows, beside the peers."""

from functools import partial

import data
import numpy as np
import pytest
from test_speed import ROUNDS, TOLERANCE, agree, measure, race
from workloads import Workload

import fastmetrics as fm

pytestmark = pytest.mark.filterwarnings("ignore")

CALLS = {"roc_auc_score": data.scores, "mean_squared_error": data.values, "f1_score": data.labels}


def _each(convert):
    return lambda *arrays: tuple(map(convert, arrays))


def _labels_as(dtype):
    return _each(lambda array: array.astype(dtype) if array.dtype.kind == "i" else array)


FORMS = {
    "int8 labels": _labels_as("i1"),
    "bool labels": _labels_as(bool),
    "float32 labels": _labels_as("f4"),
    "float64": _each(lambda array: array.astype(float)),
    "a strided column": lambda true, predicted: (true, np.stack([predicted] * 2, axis=1)[:, 1]),
    "pandas": _each(lambda array: pytest.importorskip("pandas").Series(array)),
    "PyTorch": _each(lambda array: pytest.importorskip("torch").from_numpy(array)),
}


@pytest.mark.parametrize(
    ("metric", "form"),
    [(metric, form) for metric in CALLS for form in FORMS if "labels" not in form or CALLS[metric] is not data.values],
)
def test_forms(benchmark, record, metric, form):
    inputs, function = data.made(CALLS[metric]), getattr(fm, metric)
    ours, usual = partial(function, *FORMS[form](*inputs)), partial(function, *inputs)
    assert agree(ours(), usual(), TOLERANCE)
    record("inputs", {"title": f"{metric}, {form}", "seconds": race(benchmark, ours, {"usual": usual}, {}, ROUNDS)})


@pytest.mark.parametrize("power", range(2, 7))  # the headline has 10 million rows, and the growth table 100 million
@pytest.mark.parametrize("metric", CALLS)
def test_sizes(benchmark, record, metric, power):
    record("sizes", measure(benchmark, Workload(f"{metric}, {10**power:,} rows", metric, (CALLS[metric], 10**power))))
