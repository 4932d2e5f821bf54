"""Data as people hold it gives the same result as a clean array."""

import decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import torch

import fastmetrics as fm
from fastmetrics._inputs.arrays import as_view

from .metrics.catalogue import BASIC_CASES, CASES, make_data
from .metrics.compare import assert_close, quietly, takes_weights


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def by_column(vector, table):
    return lambda x: (
        vector(x) if x.ndim == 1 else table({str(i): vector(column.copy()) for i, column in enumerate(x.T)})
    )


def arrow_chunks(x):
    return pa.chunked_array([pa.array(np.append(x[:2], x[:7]))[2:], x[7:7], x[7:]])


def unaligned(x):
    shifted = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    shifted[...] = x
    return shifted


FORMS = {
    "list": np.ndarray.tolist,
    "objects": lambda x: x.astype(object),
    "unaligned": unaligned,
    "unmasked": np.ma.masked_invalid,
    "dlpack": OnlyDLPack,
    "pandas": by_column(lambda x: pd.Series(x, index=np.arange(len(x))[::-1]), pd.DataFrame),
    "pandas nullable": by_column(pd.array, pd.DataFrame),
    "pandas categorical": by_column(lambda x: pd.Categorical(x, categories=[99, *np.unique(x)[::-1]]), pd.DataFrame),
    "pandas on arrow": by_column(lambda x: pd.Series(pd.arrays.ArrowExtensionArray(arrow_chunks(x))), pd.DataFrame),
    "polars": by_column(lambda x: pl.concat([pl.Series(x[:9]), pl.Series(x[9:])], rechunk=False), pl.DataFrame),
    "polars rows": pl.Series,
    "arrow": by_column(arrow_chunks, pa.table),
    "arrow dictionary": by_column(
        lambda x: pa.chunked_array([pa.array(p).dictionary_encode() for p in (x[:9], x[9:])]), pa.table
    ),
    "arrow rows": lambda x: (
        pa.array(x) if x.ndim == 1 else pa.array(x.tolist(), pa.list_(pa.from_numpy_dtype(x.dtype), x.shape[1]))
    ),
    "torch": lambda x: torch.tensor(x, requires_grad=x.dtype.kind == "f"),
    "jax": jnp.asarray,
}


def as_numpy(result):
    if isinstance(result, tuple):
        return tuple(map(as_numpy, result))
    return result.numpy() if isinstance(result, torch.Tensor) else result


@pytest.mark.parametrize("case", BASIC_CASES, ids=str)
def test_every_metric_on_every_form(case):
    def run(convert):
        options = {"sample_weight": convert(np.arange(60) % 4 / 2)} if takes_weights(case) else {}
        return quietly(getattr(fm, case.name), *map(convert, make_data(case.kind)), **case.options, **options)

    expected = run(np.asarray)
    for name, convert in FORMS.items():
        if name != "jax" or case.name in ("f1_score", "r2_score"):  # its 32-bit dtypes would compile every kernel again
            assert_close(as_numpy(run(convert)), expected)


TEXT_FORMS = {
    "list": list,
    "unicode": np.array,
    "swapped unicode": lambda x: np.array(x, ">U9"),
    "variable width": lambda x: np.array(x, np.dtypes.StringDType()),
    "objects": lambda x: np.array(x, object),
    "column": lambda x: pd.DataFrame({"label": x}),
    "pandas": pd.Series,
    "pandas python strings": lambda x: pd.Series(x, dtype="string[python]"),
    "pandas categorical": lambda x: pd.Series(pd.Categorical(x, ["unused", *sorted(set(x), reverse=True)])),
    "polars": pl.Series,
    "polars categorical": lambda x: pl.Series(["unused", *x], dtype=pl.Categorical)[1:],
    "polars enum": lambda x: pl.Series(x, dtype=pl.Enum(["unused", *sorted(set(x), reverse=True)])),
    "arrow": lambda x: pa.chunked_array([x[:9], x[9:]]),
    "arrow views": lambda x: pa.array(x, pa.string_view()),
    "arrow dictionary": lambda x: pa.array(["unused", *x]).dictionary_encode()[1:],
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_labels(form):
    names, convert = np.array(["", "cat", "catfish", "żółw"]), TEXT_FORMS[form]
    true, predicted = make_data("multiclass")
    texts = names[true].tolist(), names[predicted].tolist()
    for second in (convert(texts[1]), texts[1]):
        assert_close(fm.confusion_matrix(convert(texts[0]), second), fm.confusion_matrix(true, predicted))
    assert fm.adjusted_rand_score(
        texts[0], convert(texts[1]).squeeze() if form == "column" else convert(texts[1])
    ) == fm.adjusted_rand_score(true, predicted)
    true, scores = make_data("class_scores")
    assert fm.log_loss(convert(names[true].tolist()), scores) == fm.log_loss(true, scores)


@pytest.mark.parametrize(
    "dtype", ["Int64", "boolean", "category", object, "bool[pyarrow]", pd.SparseDtype(int)], ids=str
)
def test_nullable_and_object_labels(dtype):
    assert fm.roc_auc_score(pd.Series([0, 1, 0, 1]).astype(dtype), [0.1, 0.2, 0.3, 0.4]) == 0.75


def test_decimals():
    prices = [decimal.Decimal("1.5"), decimal.Decimal("2.25")]
    assert {fm.mean_absolute_error(form(prices), [1, 2]) for form in (list, pd.Series, pl.Series, pa.array)} == {0.375}


WITH_NULLS = [
    *(
        pd.Series([0, None, 1, None], dtype=dtype)
        for dtype in ("Int64", "Float64", "category", object, "int64[pyarrow]")
    ),
    pd.Series(["a", None, "b", None]),
    pd.Series([True, pd.NA, False, pd.NA], dtype=object),
    pl.Series([0, None, 1, None]),
    pa.chunked_array([[0, None], [1, None]]),
    pa.DictionaryArray.from_arrays([0, 1, 0, 1], ["a", None]),
    np.ma.array([0, 1, 1, 0], mask=[0, 1, 0, 1]),
    [0, None, 1, None],
]


@pytest.mark.parametrize("data", WITH_NULLS, ids=lambda data: type(data).__name__)
@pytest.mark.parametrize("metric", [fm.accuracy_score, fm.mean_squared_error])
def test_nulls_are_counted(metric, data):
    with pytest.raises(ValueError, match=r"y_true has 2 (null|masked) .*entries, the first at position 1"):
        metric(data, [0, 1, 0, 1])


@pytest.mark.parametrize(("labels", "message"), [(["a", np.nan], "1 null"), (["a", 1], "only numbers or only strings")])
def test_a_list_is_not_quietly_made_text(labels, message):
    with pytest.raises(ValueError, match=message):
        fm.accuracy_score(labels, ["a", "1"])


@pytest.mark.parametrize("case", [case for case in CASES if case.kind == "multilabel"], ids=str)
def test_sparse_indicators(case):
    true, predicted = make_data("multilabel")
    for weights in (None, np.arange(60) % 4 / 2):
        expected = quietly(getattr(fm, case.name), true, predicted, sample_weight=weights, **case.options)
        for second in (scipy.sparse.coo_matrix(predicted), predicted):
            result = quietly(
                getattr(fm, case.name), scipy.sparse.csr_array(true), second, sample_weight=weights, **case.options
            )
            assert_close(result, expected)


def test_sparse_indicators_too_large_to_be_dense():
    n = 300_000
    true = scipy.sparse.eye_array(n, dtype=bool, format="csr")
    predicted = (true + scipy.sparse.eye_array(n, k=1, dtype=bool)).tocsr()
    assert fm.accuracy_score(true, predicted) == 1 / n
    assert fm.precision_score(true, predicted, average="micro") == n / (2 * n - 1)


def test_stored_zeros_are_zeros_and_stay_stored():
    matrix = scipy.sparse.csr_array(np.ones((2, 2)))
    matrix.data[0] = 0
    assert fm.hamming_loss(matrix, scipy.sparse.csr_array(np.ones((2, 2)))) == 0.25
    assert matrix.nnz == 4


def test_sparse_targets_of_label_rankings():
    true, scores = make_data("label_scores")
    for metric in (fm.label_ranking_loss, fm.label_ranking_average_precision_score):
        assert metric(scipy.sparse.csr_array(true), scores) == metric(true, scores)
    with pytest.raises(TypeError, match="sparse"):
        fm.roc_auc_score(scipy.sparse.csr_array(true), scores)


@pytest.mark.parametrize(
    "convert", [lambda x: torch.tensor(x, dtype=torch.bfloat16), lambda x: jnp.asarray(x, jnp.bfloat16)]
)
def test_bfloat16(convert):
    true, scores = make_data("binary_scores")
    assert fm.roc_auc_score(true, convert(scores)) == fm.roc_auc_score(true, scores)


def test_arrays_come_back_in_the_library_of_the_predictions():
    true, scores = make_data("binary_scores")
    assert {type(part) for part in fm.precision_recall_curve(true, torch.tensor(scores))} == {torch.Tensor}
    assert type(fm.confusion_matrix(y_true=true, y_pred=torch.tensor(true))) is torch.Tensor
    assert type(fm.confusion_matrix(torch.tensor(true), pd.Series(true))) is np.ndarray


def test_memory_maps(tmp_path):
    true, predicted = make_data("values")
    np.save(tmp_path / "true.npy", true)
    assert fm.r2_score(np.load(tmp_path / "true.npy", mmap_mode="r"), predicted) == fm.r2_score(true, predicted)


@pytest.mark.parametrize(
    "wrap", [lambda x: pd.Series(x, copy=False), pl.Series, pa.array, torch.from_numpy, OnlyDLPack]
)
def test_no_copy(wrap):
    array = np.arange(100.0)
    assert np.shares_memory(as_view(wrap(array), "x").data, array)


def test_chunks_are_read_in_pieces():
    true, scores = make_data("binary_scores", 300_000)
    chunked = pa.chunked_array(np.split(scores, [1, 32_768, 32_768, 100_001]))
    assert fm.roc_auc_score(true, chunked) == fm.roc_auc_score(true, scores)
    assert_close(fm.log_loss(true, chunked), fm.log_loss(true, scores))
