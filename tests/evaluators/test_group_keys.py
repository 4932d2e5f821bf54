"""Each kind of key, from pandas, Polars and Arrow, gives a group-by's results and joins back onto its source."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastmetrics as fm

from ..test_keys import ARROW, DECIMALS, PANDAS, SPANS, VALUES, ZONED
from .grouped import assert_like_group_by, clicks, on_host

FRAME, PLACES = clicks()
#: The rows of each batch. The greatest key comes first, and the least is only in the last.
BATCHES = np.split(np.argsort(-PLACES, kind="stable"), [10, 10, 60])


def tables_by(device, keys_at):
    """The table from one call, and from batches that went through a merge and a pickle. Keys are given by place."""

    def arguments(rows):
        true, scores, weights = (device.put(FRAME[name].to_numpy()[rows]) for name in "ypw")
        return {"y_true": true, "y_pred": scores, "sample_weight": weights, "groups": keys_at(PLACES[rows])}

    first, second = fm.BinaryEvaluator(), fm.BinaryEvaluator()
    for evaluator, rows in zip((first, first, second, second), BATCHES, strict=True):
        evaluator.update(**arguments(rows))
    streamed = first.merge(pickle.loads(pickle.dumps(second))).compute_by()
    for table in (on_host(device, first.evaluate_by(**arguments(slice(None)))), on_host(device, streamed)):
        assert_like_group_by(table, FRAME)
        yield table | {"place": np.arange(3)}


@pytest.mark.parametrize("kind", PANDAS)
def test_pandas(device, kind):
    source = pd.DataFrame({"group": PANDAS[kind].iloc[PLACES]})
    for table in tables_by(device, lambda places: PANDAS[kind].iloc[places]):
        assert source.merge(pd.DataFrame(table), "left")["place"].tolist() == PLACES.tolist()


POLARS = {
    kind: lambda pl, values=values: pl.Series(values)
    for kind, values in VALUES.items()
    if kind not in ("wide", "unsigned")
} | {
    "wide": lambda pl: pl.Series(VALUES["wide"], dtype=pl.Int128),
    "unsigned": lambda pl: pl.Series(VALUES["unsigned"], dtype=pl.UInt64),
    "scaled decimals": lambda pl: pl.Series(DECIMALS, dtype=pl.Decimal(25, 3)),
    "categorical": lambda pl: pl.Series(["a", "b", "c"], dtype=pl.Categorical),
    "enum": lambda pl: pl.Series(["low", "mid", "high"], dtype=pl.Enum(["low", "unused", "mid", "high"])),
    "nanoseconds": lambda pl: pl.Series(ZONED).dt.cast_time_unit("ns"),
    "milliseconds": lambda pl: pl.Series(SPANS).dt.cast_time_unit("ms"),
}


@pytest.mark.parametrize("kind", POLARS)
def test_polars(device, kind):
    import polars as pl

    keys = POLARS[kind](pl)
    source = pl.DataFrame({"group": keys.gather(PLACES)})
    for table in tables_by(device, keys.gather):
        assert source.join(pl.DataFrame(table), "group", maintain_order="left")["place"].to_list() == PLACES.tolist()


@pytest.mark.parametrize("kind", ARROW)
def test_arrow(device, kind):
    source = pa.table({"group": ARROW[kind].take(PLACES), "row": range(len(PLACES))})
    for table in tables_by(device, ARROW[kind].take):
        assert source.join(pa.table(table), "group").sort_by("row")["place"].to_pylist() == PLACES.tolist()


@pytest.mark.parametrize("library", ["dict", "pandas", "polars", "arrow"])
def test_several_keys(device, library):
    keys = pd.DataFrame({"paid": [False, False, True], "country": ["de", "fr", "de"], "hour": PANDAS["datetimes"]})

    def keys_at(places):
        own = keys.iloc[places].reset_index(drop=True)
        if library == "polars":
            import polars as pl

            return pl.from_pandas(own)
        return {"dict": dict, "pandas": pd.DataFrame, "arrow": pa.table}[library](own)

    for table in tables_by(device, keys_at):
        assert list(table)[:4] == ["paid", "country", "hour", "n"]
        assert keys.iloc[PLACES].merge(pd.DataFrame(table), "left")["place"].tolist() == PLACES.tolist()


def test_keys_on_the_device(device):
    keys = np.array([-5, 2**60, 2**60 + 1])
    for table in tables_by(device, lambda places: device.put(keys[places])):
        assert table["group"].tolist() == keys.tolist()
