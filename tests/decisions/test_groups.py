"""Areas within groups, against one group at a time."""

from math import isnan

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fastmetrics
from fastmetrics._backends.protocol import BinaryLabels

from . import naive

pytestmark = pytest.mark.barriers


def rank_groups(view, y, scores, weight, groups, n_groups):
    backend, weight = view(y).backend, None if weight is None else view(weight)
    table = backend.rank_groups(BinaryLabels(view(y), 1, 0), view(scores), weight, view(groups), n_groups)
    return None if table is None else backend.to_host(table)


def skewed_problem(rows, n_groups, weighted):
    """A few large groups, many small ones and some that are empty."""
    rng = np.random.default_rng(1)
    y, logits, _ = naive.problem(rows)
    weight = rng.random(rows) * (rng.random(rows) < 0.8) if weighted else None
    return y, logits, weight, (n_groups * rng.random(rows) ** 12).astype(np.int64)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", ["float32", "float64", "ties", "bfloat16", "int64"])
def test_the_table_of_areas(view, shape, weighted):
    y, logits, weight, groups = skewed_problem(3000, 300, weighted)
    arguments = y, naive.SHAPES[shape](logits), weight, groups, 300
    np.testing.assert_allclose(rank_groups(view, *arguments), naive.group_areas(*arguments), rtol=1e-12)


@pytest.mark.large
@pytest.mark.parametrize(("n_groups", "weighted"), [(1, False), (3, True), (5001, False), (5001, True)])
def test_many_rows_with_any_number_of_threads(view, n_groups, weighted):
    y, logits, weight, groups = skewed_problem(400_000, n_groups, weighted)
    arguments, tables = (y, logits.astype("f4"), weight, groups, n_groups), []
    for threads in (1, 3):
        with fastmetrics.config_context(num_threads=threads):
            tables.append(rank_groups(view, *arguments))
    np.testing.assert_array_equal(*tables)
    np.testing.assert_allclose(tables[0], naive.group_areas(*arguments), rtol=1e-12)


def test_a_light_group_is_not_lost_after_a_heavy_one(view):
    y, scores, _ = naive.problem(600)
    arguments = y, scores, np.repeat([1e12, 1e-12], 300), np.repeat([0, 1], 300), 2
    np.testing.assert_allclose(rank_groups(view, *arguments), naive.group_areas(*arguments), rtol=1e-12)


@pytest.mark.parametrize(("column", "value"), [(0, 2), (1, np.nan), (2, np.inf), (3, -1), (3, 2)])
def test_an_invalid_row_gives_no_table(view, column, value):
    columns = [np.array([0, 1, 1]), np.array([0.1, 0.2, 0.3]), np.ones(3), np.array([0, 0, 1])]
    columns[column][2] = value
    assert rank_groups(view, *columns, 2) is None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("weighting", ["size", "positives", "uniform"])
def test_the_mean_against_scikit_learn(fm, weighting, weighted):
    y, scores, weight, groups = skewed_problem(400, 40, weighted)
    amounts, areas, shares = weight if weighted else np.ones(len(y)), [], []
    for rows in (groups == group for group in np.unique(groups)):
        if len(set(y[rows & (amounts > 0)])) == 2:
            areas.append(roc_auc_score(y[rows], scores[rows], sample_weight=amounts[rows]))
            shares.append({"size": amounts[rows].sum(), "positives": amounts[rows] @ y[rows], "uniform": 1}[weighting])
    result = fm.group_roc_auc_score(y, scores, groups, sample_weight=weight, weighting=weighting)
    assert result == pytest.approx(np.average(areas, weights=shares), rel=1e-12)


def polars_categories(codes):
    import polars as pl

    return pl.Series(codes.astype(str)).cast(pl.Categorical)


def repeating_dictionary(codes):
    import pyarrow as pa

    indices = codes + 20 * (np.arange(len(codes)) % 2)
    return pa.DictionaryArray.from_arrays(indices, [str(code % 20) for code in range(40)])


KEYS = {
    "negative": lambda codes: codes - 3,
    "offset": lambda codes: codes + 10**12,
    "sparse": lambda codes: codes * 10**12,
    "past 2**53": lambda codes: codes + 2**60,
    "whole floats": lambda codes: codes.astype(float),
    "strings": lambda codes: codes.astype(str),
    "objects": lambda codes: codes.astype(str).astype(object),
    "pandas": lambda codes: pd.Categorical(codes, categories=range(50, -1, -1)),
    "polars": polars_categories,
    "repeating dictionary": repeating_dictionary,
}


@pytest.mark.parametrize("kind", KEYS)
def test_kinds_of_key(fm, kind):
    y, scores, _, codes = skewed_problem(300, 20, weighted=False)
    expected = fm.group_roc_auc_score(y, scores, codes)
    assert fm.group_roc_auc_score(y, scores, KEYS[kind](codes)) == pytest.approx(expected, rel=1e-12)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["i8", "u8", "f8"])
def test_many_scattered_keys(view, dtype):
    keys = (np.random.default_rng(0).integers(-200_000, 200_000, 600_000) << 40).astype(dtype)
    keys[:2] = 0.0, -0.0
    codes, distinct = view(keys).backend.number_labels(view(keys))
    np.testing.assert_array_equal(distinct[codes.to_numpy()], keys)
    assert len(distinct) == len(np.unique(keys))


def test_users_with_no_click_are_left_out(fm):
    assert fm.group_roc_auc_score([0, 1, 0, 0, 1], [0.1, 0.2, 0.9, 0.8, 0.0], [0, 0, 1, 1, 2]) == 1


def test_no_group_with_both_classes(fm):
    with pytest.warns(fastmetrics.UndefinedMetricWarning, match="No group"):
        assert isnan(fm.group_roc_auc_score([0, 1], [0.1, 0.2], [0, 1]))
