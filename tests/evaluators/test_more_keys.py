"""Null keys, UUIDs and bytes, further forms of several keys, and rolling a table up."""

import pickle
from functools import partial
from uuid import UUID

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastmetrics as fm

from ..test_keys import ARROW, PANDAS, VALUES

ERRORS = np.array([1.0, 2, 4, 8, 16, 32])
PLACES = [None, 2, 0, None, 0, 1]  # of each row's key among three
BIAS = partial(fm.RegressionEvaluator, {"bias": fm.mean_error})
OBJECTS = VALUES | {"uuids": [UUID(int=n) for n in (0, 7, 2**127)], "bytes": [b"", b"a\0", b"\xff"]}


def with_nulls(values):
    return [None if place is None else values[place] for place in PLACES]


KEYS = {
    **{f"list of {name}": with_nulls(values) for name, values in OBJECTS.items()},
    **{
        f"{library.__name__} {name}": make(with_nulls(values))
        for library, make in ((pl, pl.Series), (pa, pa.array))
        for name, values in OBJECTS.items()
        if name not in ("wide", "unsigned")
    },
    **{f"arrow {name}": column.take(pa.array(PLACES)) for name, column in ARROW.items() if "view" not in name},
    **{
        f"pandas {name}": column.reset_index(drop=True).reindex([3, 2, 0, 4, 0, 1])
        for name, column in PANDAS.items()
        if name != "unsigned"
    },
    "NaN": np.array(with_nulls([1, 2, 3]), float),
    "masked": np.ma.array([5, 3, 1, 1, 1, 2], mask=[place is None for place in PLACES]),
    "NaT": np.array(with_nulls(["2020", "2021", "2022"]), "M8[ms]"),
    "enum": pl.Series(with_nulls("zam"), dtype=pl.Enum(list("zam"))),
    "views": pa.array(with_nulls("abc"), pa.string_view()),
}


@pytest.mark.parametrize("name", KEYS)
def test_null_is_the_last_group(name):
    keys, evaluator = KEYS[name], BIAS()
    for rows in (slice(0, 1), slice(1, 3), slice(3, 6)):  # the first batch has only a null, which is of no kind
        evaluator.update(0 * ERRORS[rows], ERRORS[rows], groups=getattr(keys, "iloc", keys)[rows])
        evaluator = pickle.loads(pickle.dumps(evaluator))
    for table in (evaluator.compute_by(), BIAS().evaluate_by(0 * ERRORS, ERRORS, groups=keys)):
        assert table["bias"].tolist() == [10, 32, 2, 4.5] and table["n"].tolist() == [2, 1, 1, 2]
        if isinstance(table["group"], pl.Series) or name.startswith("polars"):
            assert pl.DataFrame(table)["group"].is_null().to_list() == [False, False, False, True]
        else:
            assert pd.DataFrame(table).group.isna().tolist() == [False, False, False, True]
        if name.startswith("list") and "dates" not in name and "durations" not in name and "datetimes" not in name:
            assert table["group"] == [*OBJECTS[name.removeprefix("list of ")], None]


def test_several_keys_with_nulls_are_grouped_as_pandas_groups_them():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"a": rng.choice(["x", "y", None], 200), "b": rng.choice([1, 2, np.nan], 200), "zero": 0.0})
    log = log.assign(error=rng.normal(size=200)).sort_values("a", na_position="first", ignore_index=True)
    expected, lazy = log.groupby(["a", "b"], dropna=False).error.mean().reset_index(name="bias"), dd.from_pandas(log, 9)
    for frame in (log, lazy):
        table = pd.DataFrame(BIAS().evaluate_by(frame.zero, frame.error, groups=[frame.a, frame.b]))
        pd.testing.assert_frame_equal(table.drop(columns="n"), expected)
    medians = fm.RegressionEvaluator([fm.median_absolute_error]).evaluate_by(lazy.zero, lazy.error, groups=lazy.a)
    assert medians["median_absolute_error"] == pytest.approx(log.error.abs().groupby(log.a, dropna=False).median())


def test_a_null_query_or_cluster_is_refused():
    y, scores, keys = [0, 1, 1], [0.1, 0.2, 0.3], ["a", None, "a"]
    for call in (
        partial(fm.BinaryEvaluator().bootstrap, groups=keys),
        partial(fm.RankingEvaluator().bootstrap, groups=keys, queries=[1, 2, 3]),
        partial(fm.group_roc_auc_score, groups=keys),
        partial(fm.RankingEvaluator().evaluate, queries=keys),
    ):
        with pytest.raises(ValueError, match=r"1 null .* position 1"):
            call(y, scores)


def test_forms_of_several_keys():
    log = pd.DataFrame({"shop": list("aabbba"), "day": [1, 2, 1, 1, 2, 1]})
    expected = pd.DataFrame(BIAS().evaluate_by(0 * ERRORS, ERRORS, groups=log))
    for groups, names in (
        (list(zip(log.shop, log.day, strict=True)), ["group_0", "group_1"]),
        (list(log.itertuples(index=False)), ["shop", "day"]),
        (pd.MultiIndex.from_frame(log), ["shop", "day"]),
        ([log.shop, log.day.rename(None)], ["shop", "group_1"]),
        (pl.from_pandas(log).get_columns(), ["shop", "day"]),
    ):
        table = pd.DataFrame(BIAS().evaluate_by(0 * ERRORS, ERRORS, groups=groups))
        pd.testing.assert_frame_equal(table, expected.set_axis([*names, "n", "bias"], axis=1))
    with pytest.raises(ValueError, match="different orders"):
        BIAS().evaluate_by(0 * ERRORS, ERRORS, groups=[log.shop, log.day.sort_values()])


def test_rolling_up(device):
    rng, evaluator = np.random.default_rng(0), fm.BinaryEvaluator([fm.roc_auc_score, fm.f1_score])
    y, scores = device.put(rng.integers(2, size=300)), device.put(rng.random(300, "f4"))
    keys = {"a": rng.choice(["x", "y", None], 300), "b": rng.integers(3, size=300), "c": rng.integers(2, size=300)}
    evaluator.update(y, scores, groups=keys)
    for names in (["b"], ["c", "a"]):
        expected = evaluator.evaluate_by(y, scores, groups={name: keys[name] for name in names})
        ours, theirs = (
            {name: device.get(own) for name, own in table.items()}
            for table in (evaluator.compute_by(keys=names), expected)
        )
        pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs))
    for names, message in ((["d"], "no key named 'd'"), ([], "one or more"), (["a", "a"], "different")):
        with pytest.raises(ValueError, match=message):
            evaluator.compute_by(keys=names)
