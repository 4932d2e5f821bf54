"""Keys come back with their own values, in order, whatever holds them."""

import io
import pickle
import threading
import weakref
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fastmetrics as fm
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._backends.view import View
from fastmetrics._inputs.keys import Keys, pair_codes, read_keys, require_compatible, union
from fastmetrics._inputs.placement import run_where
from fastmetrics._inputs.tables import ordered_categories

PARIS = ZoneInfo("Europe/Paris")
ROWS = [2, 0, 1, 2, 0]
DAYS = [date(1969, 1, 1), date(2020, 2, 29), date(2021, 1, 1)]
MOMENTS = [datetime(2020, 1, 1, hour) for hour in (1, 2, 3)]
ZONED = [moment.replace(tzinfo=PARIS) for moment in MOMENTS]
SPANS = [timedelta(seconds=seconds) for seconds in (-1, 0, 5)]
DECIMALS = [Decimal("0.25"), Decimal(2**60), Decimal(2**60 + 1)]
#: Three keys in order.
VALUES = {
    "small": [0, 3, 4],
    "negative": [-(2**63), -1, 2**63 - 1],
    "offset": [10**12, 10**12 + 1, 10**12 + 5],
    "unsigned": [1, 2**63, 2**63 + 1],
    "wide": [-1, 2**70, 2**70 + 1],
    "floats": [-0.5, 0.0, 1e300],
    "strings": ["", "a\0b", "é"],
    "decimals": DECIMALS,
    "dates": DAYS,
    "datetimes": MOMENTS,
    "zoned": ZONED,
    "durations": SPANS,
}


def read(data, **options):
    return read_keys(data, "groups", CPU, **options)


def keys_of(data):
    return read(data).keys


def values_of(keys):
    column = keys.columns()["group"]
    return column.tolist() if isinstance(column, np.ndarray) and column.dtype.kind != "M" else list(column)


def read_back(data):
    """The table of keys after a trip through storage, given that the rows are ROWS of three keys."""
    codes, keys, shape = read(data)
    assert codes.data.tolist() == ROWS and codes.data.dtype == np.int32 and shape == (5,)
    return Keys.from_saved(pickle.loads(pickle.dumps(keys)).saved()).columns() | {"place": np.arange(3)}


@pytest.mark.parametrize("kind", VALUES)
def test_python_values(kind):
    table = read_back([VALUES[kind][row] for row in ROWS])
    assert pd.DataFrame(table)["group"].tolist() == VALUES[kind]


PANDAS = {kind: pd.Series(values) for kind, values in VALUES.items()} | {
    "objects": pd.Series(VALUES["strings"], dtype=object),
    "nullable": pd.Series([1, 2, 2**60 + 1], dtype="Int64"),
    "int8": pd.Series([-128, 0, 127], dtype="int8"),
    "seconds": pd.Series(MOMENTS, dtype="M8[s]"),
    "nanoseconds": pd.Series(pd.to_datetime([1, 2, 3], utc=True).tz_convert("+02:00")),
    "periods": pd.Series(pd.period_range("2020-11", periods=3, freq="M")),
    "weeks": pd.Series(pd.period_range("2020-11", periods=3, freq="W")),
    "intervals": pd.Series(pd.IntervalIndex.from_tuples([(0, 1), (0, 2), (1, 2)], closed="left")),
    "time intervals": pd.Series(pd.interval_range(pd.Timestamp(ZONED[0]), periods=3)),
    "cut": pd.Series(pd.cut([-5, 0.5, 9], [-np.inf, 0, 1, 2, np.inf])),
    "ordered": pd.Series(pd.Categorical(["low", "mid", "high"], ["low", "unused", "mid", "high"], ordered=True)),
    "unordered": pd.Series(pd.Categorical(["a", "b", "c"], list("zcba"))),
    "arrow dates": pd.Series(DAYS, dtype="date32[pyarrow]"),
    "arrow decimals": pd.Series(DECIMALS, dtype=pd.ArrowDtype(pa.decimal128(30, 2))),
}


@pytest.mark.parametrize("kind", PANDAS)
def test_pandas_merges(kind):
    source = pd.DataFrame({"group": PANDAS[kind].iloc[ROWS]})
    table = pd.DataFrame(read_back(source["group"]))
    assert source.merge(table, how="left")["place"].tolist() == ROWS
    assert table["group"].tolist() == PANDAS[kind].tolist()
    if kind != "ordered":
        assert pd.DataFrame(read_back(source["group"].tolist()))["group"].tolist() == PANDAS[kind].tolist()


def test_polars_joins_and_takes_every_column():
    import polars as pl

    columns = [pl.Series(values) for kind, values in VALUES.items() if kind not in ("wide", "unsigned")] + [
        pl.Series(VALUES["wide"], dtype=pl.Int128),
        pl.Series(DECIMALS, dtype=pl.Decimal(25, 3)),
        pl.Series(["a", "b", "c"], dtype=pl.Categorical),
        pl.Series(["a", "b", "c"], dtype=pl.Categorical(pl.Categories("own", physical=pl.UInt8))),
        pl.Series(["low", "mid", "high"], dtype=pl.Enum(["low", "unused", "mid", "high"])),
        pl.Series(ZONED).dt.cast_time_unit("ns"),
        pl.Series(SPANS).dt.cast_time_unit("ms"),
    ]
    for column in columns:
        source = pl.DataFrame({"group": column.gather(ROWS)})
        table = read_back(source["group"])
        assert source.join(pl.DataFrame(table), "group", maintain_order="left")["place"].to_list() == ROWS
        assert column.dtype == pl.Int128 or len(pd.DataFrame(table)) == 3
    for column in PANDAS.values():
        assert len(pl.DataFrame(keys_of(column).columns())) == 3


ARROW = {kind: pa.array(values) for kind, values in VALUES.items() if kind not in ("wide", "unsigned")} | {
    "int16": pa.array([1, 2, 3], pa.int16()),
    "date64": pa.array(DAYS, pa.date64()),
    "seconds": pa.array(MOMENTS, pa.timestamp("s")),
    "nanoseconds": pa.array([1, 2, 3], pa.timestamp("ns", "Europe/Paris")),
    "ordered": pa.DictionaryArray.from_arrays([0, 2, 3], ["low", "unused", "mid", "high"], ordered=True),
    "repeating": pa.DictionaryArray.from_arrays([3, 2, 0], ["c", "a", "b", "a"]),
}


@pytest.mark.parametrize("kind", ARROW)
def test_arrow_joins(kind):
    column = pa.chunked_array([ARROW[kind].take(ROWS[:2]), ARROW[kind].take(ROWS[2:])])
    joined = pa.table({"group": column, "row": range(5)}).join(pa.table(read_back(column)), "group")
    assert joined.sort_by("row")["place"].to_pylist() == ROWS


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", "g", "U3", "T", "M8[h]", "m8[D]"])
def test_arrays_of_any_dtype_and_layout(dtype):
    array = np.random.default_rng(0).integers(-9, 90, (6, 8, 5)).astype(dtype).T[::2]
    codes, keys, shape = read(array)
    distinct, expected = np.unique(array.reshape(-1), return_inverse=True)
    assert shape == array.shape and codes.data.tolist() == expected.tolist()
    assert (keys.columns()["group"] == distinct).all()


@pytest.mark.parametrize("spread", [1, 3, -7, 2**40])
def test_many_keys_with_threads(spread):
    array = np.random.default_rng(0).integers(50_000, size=1_100_000) * spread
    with fm.config_context(num_threads=3):
        codes, keys, _ = read(array)
    distinct = keys.columns()["group"]
    assert (np.diff(distinct) > 0).all() and (distinct[codes.data] == array).all()
    assert np.bincount(codes.data).all()


def test_nothing_is_shared_with_the_caller():
    array = np.arange(4, dtype=np.int32)
    codes, keys, _ = read(array)
    array[:] = 9
    keys.columns()["group"][:] = 9
    assert codes.data.tolist() == values_of(keys) == [0, 1, 2, 3]


def test_codes_stay_in_range_while_the_input_changes():
    array, done = np.zeros(200_000, np.int64), threading.Event()

    def rewrite():
        while not done.is_set():
            for value in (5, -3, 2**40, 70_000):
                array[::3] = value

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for _ in range(20):
            codes, keys, _ = read(array)
            assert codes.data.min() >= 0 and codes.data.max() < len(keys)
    finally:
        done.set()
        writer.join()


def test_types_that_their_own_library_cannot_encode():
    import polars as pl

    narrow = pa.array([Decimal(2), Decimal(1)], pa.decimal64(5, 1))
    assert keys_of(narrow).columns()["group"].equals(narrow[::-1])
    assert values_of(keys_of(pa.array(PANDAS["cut"]))) == PANDAS["cut"].tolist()
    assert len(keys_of(pl.Series([], dtype=pl.Decimal(5, 1)))) == 0


def test_values_that_python_or_numpy_would_confuse():
    assert values_of(keys_of([0.0, -0.0])) == [0]
    assert values_of(keys_of([2**60 + 1, 0.5, 2**60])) == [0.5, 2**60, 2**60 + 1]
    twice = [datetime(2020, 10, 25, 2, 30, tzinfo=PARIS, fold=fold) for fold in (1, 0)]
    assert read(twice).codes.data.tolist() == [1, 0]


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pa.table])
def test_several_columns(table):
    codes, keys, _ = read(table({"site": list("babab"), "day": [2, 9, 1, 9, 2], "new": [True] * 4 + [False]}))
    assert codes.data.tolist() == [3, 0, 1, 0, 2] and keys.names == ("site", "day", "new")
    rows = list(zip(*keys.take(np.array([0, 2, 3])).columns().values(), strict=True))
    assert rows == [("a", 9, True), ("b", 2, False), ("b", 2, True)]


def test_the_names_of_one_column():
    assert list(keys_of(pd.Series([1], name="site")).columns()) == ["group"]
    assert list(keys_of({"site": [1]}).columns()) == ["site"]
    assert list(keys_of(pd.DataFrame({"site": [1]})).columns()) == ["group", "site"]


@pytest.mark.parametrize("data", [[], np.empty((0, 3)), pd.Series([], dtype="category"), pa.array([], pa.string())])
def test_no_rows(data):
    codes, keys, _ = read(data)
    assert codes.shape == (0,) and len(Keys.from_saved(keys.saved())) == len(union([keys, keys])[0]) == 0
    united, places = union([keys, keys_of(["a"])])
    assert values_of(united) == ["a"] and [own.tolist() for own in places] == [[], [0]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, np.nan], "groups must be finite, but it contains NaN at position 1"),
        (np.array([[1, 2], [np.inf, -np.inf]]), r"finite, but it contains infinity at position \(1, 0\)"),
        ([Decimal(1), Decimal("inf")], "finite.* position 1"),
        ([Decimal(1), Decimal("nan")], "null.* position 1"),
        (["a", None, None], "groups has 2 null .* position 1"),
        (np.array(["2020", "NaT"], "M8[s]"), "null.* position 1"),
        ([MOMENTS[0], pd.NaT], "null.* position 1"),
        (pd.Series(["a", None], dtype="category"), "null.* position 1"),
        (pa.DictionaryArray.from_arrays([0, 1], ["a", None]), "null.* position 1"),
        (np.ma.array([1, 2], mask=[0, 1]), "masked.* position 1"),
        (["a", "a", 1], "one kind.* 1 at position 2"),
        ([MOMENTS[0], ZONED[0]], "one kind.* position 1"),
        (pd.Series([1, [2]]), r"hashable.* \[2\] at position 1"),
        ([1, object()], "must hold numbers, strings.* position 1"),
        ([timedelta(1), timedelta.max], "no timedelta like this.* position 1"),
        (["a", b"a"], "one kind"),
        ([(1, 2), (1,)], "same length"),
        (np.array([1j]), "complex128"),
        ({"a": [1, 2], "b": [1.0, np.nan]}, r"groups\['b'\] must be finite.* position 1"),
        ({"a": [1, 2], "b": [1]}, r"same length.*groups\['b'\]"),
        ({}, "one or more columns"),
    ],
)
def test_bad_keys(data, message):
    with pytest.raises(ValueError, match=message):
        read(data, nullable=False)


def ordered(values, categories):
    return pd.Categorical(values, categories, ordered=True)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([np.array([3, 1], "i4"), np.array([2**63 + 1, 3], "u8")], [1, 3, 2**63 + 1]),
        ([np.array([-1, 3]), np.array([2**63 + 1, 3], "u8")], [-1, 3, 2**63 + 1]),
        ([[1.0, 2.5], [1, 2], [True]], [1, 2, 2.5]),
        ([[2.0**60], [2**60, 2**60 + 1]], [2**60, 2**60 + 1]),
        ([[0.5], [2**60 + 1], [Decimal("0.5"), Decimal("0.1")]], [Decimal("0.1"), 0.5, 2**60 + 1]),
        ([["b"], ["b"], pd.Categorical(["c", "a"]), pa.array(["b"])], ["a", "b", "c"]),
        ([ordered(["z"], list("zy")), ordered(["a", "y"], list("ya")), ["a"]], ["z", "y", "a"]),
        ([ordered(["z"], list("zy")), ordered(["y"], list("yz"))], ["y", "z"]),
        ([np.array([1], "M8[s]"), np.array([1, 10**9], "M8[ns]")], list(np.array([1, 10**9], "M8[ns]"))),
        ([np.array([10**11], "M8[s]"), np.array([10**9], "M8[ns]")], list(np.array([1, 10**11], "M8[s]"))),
        ([ZONED[:2], [moment.astimezone(UTC) for moment in ZONED[1:]]], ZONED),
        ([pd.cut([1], [0, 2]), pd.cut([1, 2.2], [0, 2, 2.5])], [pd.Interval(0, 2), pd.Interval(2, 2.5)]),
    ],
)
def test_union(parts, expected):
    parts = list(map(keys_of, parts))
    require_compatible(*parts[:2])
    united, places = union(parts)
    assert values_of(united) == expected
    for part, own in zip(parts, places, strict=True):
        assert own.dtype == np.int32 and values_of(united.take(own)) == values_of(part)
    assert values_of(union(parts[::-1])[0]) == values_of(united)


def test_the_union_of_batches_is_the_whole():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": ordered(rng.choice(list("xyz"), 90), list("zxy")), "b": rng.integers(9, size=90)})
    batches, whole = [read(table[start : start + 10]) for start in range(0, 90, 10)], read(table)
    united, places = union([batch.keys for batch in batches])
    assert united.saved() == whole.keys.saved()
    codes = np.concatenate([own[batch.codes.data] for own, batch in zip(places, batches, strict=True)])
    assert (codes == whole.codes.data).all()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1], ["1"], "both numbers and strings"),
        (MOMENTS, ZONED, "time zone"),
        (PANDAS["periods"], PANDAS["weeks"], r"period\[M\]"),
        (PANDAS["intervals"], PANDAS["cut"], "closed"),
        (np.array([10**11], "M8[s]"), np.array([1], "M8[ns]"), "units"),
        ({"a": [1]}, {"b": [1]}, "same columns"),
        (pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), "same columns"),
    ],
)
def test_keys_that_cannot_be_united(first, second, message):
    for check in (require_compatible, lambda *parts: union(parts)):
        with pytest.raises(ValueError, match=message):
            check(keys_of(first), keys_of(second))


def test_the_stored_form():
    import torch

    values = {"dtype": "decimal", "items": ["0.25"]}
    column = {"kind": "number", "values": values, "detail": None, "closed": None, "order": None, "source": []}
    stored = {"format": 1, "names": ["group"], "alias": None, "columns": [column]}
    assert keys_of(DECIMALS[:1]).saved() == stored
    saved, file = [keys_of(data).saved() for data in (*PANDAS.values(), *ARROW.values(), [], [True])], io.BytesIO()
    torch.save(saved, file)
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=True) == saved
    for damage in ({"format": 2}, {"names": []}, {"columns": [{}]}):
        with pytest.raises(ValueError, match="saved keys cannot be read"):
            Keys.from_saved(stored | damage)


def ordered_column(library, categories):
    import polars as pl

    if library == "polars":
        return pl.Series(categories, dtype=pl.Enum(categories))
    column = pd.Series(ordered(categories, categories))
    return column.array if library == "pandas" else pa.array(column)


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_batches_share_their_ordered_categories_and_then_let_them_go(library):
    categories = [f"level {number}" for number in range(1000, 0, -1)]
    column = ordered_column(library, categories)
    parts = [keys_of(column[start : start + 5]) for start in (995, 0, 500)]
    parts.append(keys_of(ordered_column(library, categories)[:1]))
    united, _ = union(parts)
    assert values_of(united) == categories[:5] + categories[500:505] + categories[995:]
    order = weakref.ref(united._columns[0].order)
    assert all(part._columns[0].order is order() for part in parts)
    assert values_of(keys_of(ordered_column(library, categories[::-1])[:2])) == categories[:-3:-1]
    del parts, united
    assert order() is None


def test_ordered_dictionaries_that_differ_repeat_and_hold_nulls():
    chunks = [([2, 0, 3], ["z", None, "y", "z"]), ([1, 0], ["y", "a"])]
    column = pa.chunked_array([pa.DictionaryArray.from_arrays(*chunk, ordered=True) for chunk in chunks])
    assert values_of(keys_of(column)) == ["z", "y", "a"]
    assert read(column).codes.data.tolist() == [1, 0, 0, 2, 1]
    for indices, dictionary in (([0, 1], ["z", None]), ([0, None], ["z"])):
        with pytest.raises(ValueError, match="position 1"):
            read(pa.DictionaryArray.from_arrays(indices, dictionary, ordered=True), nullable=False)


@pytest.mark.parametrize("nested", [list, lambda times: [np.array([time]) for time in times]], ids=["flat", "rows"])
@pytest.mark.parametrize(("kind", "far"), [(np.datetime64, "3000-01-01"), (np.timedelta64, 400_000)])
def test_times_of_several_units_do_not_wrap(kind, far, nested):
    assert values_of(keys_of(nested([kind(far, "D"), kind(0, "ns")]))) == [kind(0, "s"), kind(far, "D")]
    with pytest.raises(ValueError, match="none of those holds them all"):
        read(nested([kind(far, "D"), kind(1, "ns")]))


def test_ordered_categories():
    import polars as pl

    order = ["low", "unused", "mid", "high"]
    in_pandas = pd.Series(pd.arrays.ArrowExtensionArray(ARROW["ordered"]))
    for data in (PANDAS["ordered"], ARROW["ordered"], in_pandas, pl.Series(["mid"], dtype=pl.Enum(order))):
        assert ordered_categories(data) == order
    for data in (PANDAS["unordered"], ARROW["repeating"], pl.Series(["a"], dtype=pl.Categorical), [1], np.ones(2)):
        assert ordered_categories(data) is None


def test_polars_decimals_keep_their_values():
    import polars as pl

    decimals = pl.Series(np.random.default_rng(0).random(500) * 1000).cast(pl.Decimal(38, 20))
    assert fm.max_error(decimals, list(map(float, decimals))) == 0
    assert fm.accuracy_score(pl.Series(DECIMALS[1:]), pl.Series(DECIMALS[1:2] * 2)) == 0.5
    assert fm.accuracy_score(pl.Series([Decimal(1), Decimal(2)]), [1, 1]) == 0.5


def on_device(device, work):
    """Call `work` with the device's back end, as a metric would."""
    return run_where(device.put(np.ones(1)), "y", lambda view: work(getattr(view, "backend", CPU)))


@pytest.mark.parametrize("may_wait_often", [False, True])
def test_keys_on_a_device(device, may_wait_often):
    rng = np.random.default_rng(0)
    columns = {"a": rng.random((9, 7)) < 0.5, "b": rng.integers(-2, 2, (9, 7)) / 2, "c": rng.integers(3, size=(9, 7))}
    expected = read(columns)

    def work(backend):
        data = {name: device.put(column) for name, column in columns.items()}
        codes, keys, shape = read_keys(data, "groups", backend, may_wait_often=may_wait_often)
        assert codes.backend is backend and codes.data.dtype == np.int32 and shape == (9, 7)
        assert (codes.to_numpy() == expected.codes.data).all() and keys.saved() == expected.keys.saved()
        with pytest.raises(ValueError, match="finite, but it contains NaN at position 1"):
            read_keys(device.put(np.array([1, np.nan])), "queries", backend, may_wait_often=may_wait_often)
        codes, keys, _ = read_keys(device.put(np.array([np.nan, 1])), "groups", backend, may_wait_often=may_wait_often)
        assert codes.to_numpy().tolist() == [1, 0] and values_of(keys) == [1, None]

    on_device(device, work)


@pytest.mark.parametrize("size", [4, 2**30])
def test_pairs(device, size):
    def work(backend):
        first, second = (View(backend.from_host(np.array(own, "i4")), "", backend) for own in ([3, 0, 3], [1, 2, 0]))
        codes, firsts, seconds = pair_codes(first, size, second, size)
        assert (codes.to_numpy().tolist(), firsts.tolist(), seconds.tolist()) == ([2, 0, 1], [0, 3, 3], [2, 0, 1])

    on_device(device, work)


def test_several_columns_on_a_device_cost_one_wait():
    from .cuda.devices import activated
    from .cuda.emulator.machine import MACHINE

    with activated("emulated") as device:
        data = {"a": device.put(np.arange(5, dtype="i1")), "b": device.put(np.ones(5)), "c": list("abcde")}
        record = MACHINE.new_record()
        assert on_device(device, lambda backend: len(read_keys(data, "groups", backend).keys)) == 5
    assert record.waits == 1


@pytest.mark.parametrize("kind", PANDAS)
def test_different_keys_have_different_hashes(kind):
    keys = keys_of(PANDAS[kind])
    assert len(set(keys.hashes())) == 3 and keys.take(np.array([2])).hashes() == keys.hashes()[2]


@pytest.mark.parametrize(
    "forms",
    [
        [np.int8([-3, 0]), np.float32([-3, -0.0]), [Decimal(-3), Decimal("0.00")], [-3, 0, 2**2000]],
        [np.uint64([2**60, 2**60 + 1]), np.int64([2**60, 2**60 + 1]), DECIMALS[1:], [2**60, 2**60 + 1, 2**70]],
        [[-0.5, 0.25], [Decimal("-0.5"), Decimal("0.25")]],
        [DAYS, *(np.array(DAYS, f"M8[{unit}]") for unit in ("s", "ms", "ns"))],
        [ZONED, [moment.astimezone(UTC) for moment in ZONED]],
        [np.array([-1500, 20], "m8[ms]"), np.array([-1500_000, 20_000], "m8[us]")],
        [["a", "b"], pd.Categorical(["a", "b"], list("zba")), pa.array(["a", "b"])],
    ],
)
def test_equal_keys_have_one_hash_whatever_their_dtype(forms):
    assert len({tuple(keys_of(form).hashes()[:2]) for form in forms}) == 1
