"""`compare` gives one result from every kind of source, and says what is wrong with a bad one."""

import _thread
import signal
import uuid
from functools import partial

import dask
import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import fastmetrics as fm
from fastmetrics._aggregations import waves
from fastmetrics._engines import cells
from fastmetrics._engines.dask import engine
from fastmetrics._inputs import frames

from ..clusters import local_client
from .logs import OPTIONS, assert_same, buckets, make_log, reach

LOG = make_log()
SUMS = fm.BinaryEvaluator([fm.f1_score, fm.log_loss, fm.expected_calibration_error])
RANKS = fm.BinaryEvaluator([fm.f1_score, fm.roc_auc_score, fm.average_precision_score])


def pieces(log, size=700):
    return [log.iloc[start : start + size] for start in range(0, len(log), size)]


def in_one_buffer(log):
    """A loader that overwrites each batch with the next."""
    buffers = {name: np.empty(500, column.to_numpy().dtype) for name, column in log.items()}
    for piece in pieces(log, 500):
        for name, buffer in buffers.items():
            buffer[:] = piece[name]
        yield buffers


SOURCES = {
    "polars": lambda log, path: pl.from_pandas(log),
    "arrow": lambda log, path: pa.concat_tables(map(pa.Table.from_pandas, pieces(log))),
    "dict": lambda log, path: {name: column.to_numpy() for name, column in log.items()},
    "lazy frame": lambda log, path: pl.scan_parquet(path),
    "duckdb": lambda log, path: duckdb.connect().read_parquet(str(path)),
    "dataset": lambda log, path: pyarrow.dataset.dataset(path),
    "scanner": lambda log, path: pyarrow.dataset.dataset(path).scanner(),
    "stream": lambda log, path: pa.Table.from_pandas(log).to_reader(400),
    "tables": lambda log, path: iter([log[:0], log[:1], pl.from_pandas(log[1:900]), pa.Table.from_pandas(log[900:])]),
    "one buffer": lambda log, path: in_one_buffer(log),
    "dask": lambda log, path: dd.read_parquet(path, split_row_groups=True),
}


@pytest.fixture
def source(request, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_ROWS", 700)
    monkeypatch.setattr(cells, "PIECE_ROWS", 1200)

    def make(log):
        log.to_parquet(tmp_path / "log.parquet", row_group_size=1000, index=False)
        return SOURCES[request.param](log.reset_index(drop=True), tmp_path / "log.parquet")

    return make


def over(*names):
    return pytest.mark.parametrize("source", names or SOURCES, indirect=True)


@over()
def test_neither_the_source_nor_the_order_matters(source):
    log = LOG.assign(user=[f"é{user}" for user in LOG.user], country=LOG.country.where(LOG.user % 7 > 0))
    for evaluator in (SUMS, RANKS):
        assert_same(evaluator.compare(source(log.sort_values("country")), **OPTIONS), evaluator.compare(log, **OPTIONS))


@over("lazy frame", "tables")
def test_without_a_cluster_positions_count_through_the_batches(source):
    options = OPTIONS | {"cluster": None}
    assert_same(SUMS.compare(source(LOG), **options), SUMS.compare(LOG.assign(user=LOG.index), **OPTIONS))


@over("duckdb", "dask")
def test_metrics_that_need_the_rows(source):
    log, options = LOG.assign(user=LOG.user % 6, search=LOG.user), OPTIONS | {"by": "day"}
    for evaluator, own in (
        (fm.RegressionEvaluator([fm.median_absolute_error, fm.spearman_corrcoef, fm.r2_score]), {}),
        (fm.BinaryEvaluator([fm.ks_statistic]), {}),
        (fm.RankingEvaluator([fm.ndcg_at_k, fm.group_roc_auc_score]), {"queries": "search"}),
    ):
        assert_same(evaluator.compare(source(log), **options, **own), evaluator.compare(log, **options, **own))


@over("polars", "arrow", "dict", "duckdb", "dask")
def test_columns_of_class_scores(source):
    log = LOG.assign(not_old=1 - LOG.old, not_new=1 - LOG.new)
    options = OPTIONS | {"predictions": {"old": ["not_old", "old"], "new": ("not_new", "new")}, "by": ()}
    metrics = {"auc": fm.roc_auc_score}
    expected = fm.BinaryEvaluator(metrics).compare(LOG, **OPTIONS | {"by": ()})
    assert_same(fm.MulticlassEvaluator(metrics, labels=2).compare(source(log), **options), expected)


@over("polars", "arrow", "lazy frame", "duckdb", "dataset", "dask")
def test_names_stay_text(source):
    names = {"clicked": 'a "b", c', "old": "*", "new": "^.*$", "country": "x.y' --", "user": ".1"}
    options = {"target": 'a "b", c', "predictions": {"old": "*", "new": "^.*$"}, "by": "x.y' --", "cluster": ".1"}
    expected = SUMS.compare(LOG, **OPTIONS | {"by": "country", "baseline": None})
    assert SUMS.compare(source(LOG.rename(columns=names)), **options)["low"] == pytest.approx(expected["low"])


@over()
def test_a_missing_column_and_a_bad_value_are_named(source):
    with pytest.raises(ValueError, match=r"no column 'Contry'\. Did you mean 'country'"):
        SUMS.compare(source(LOG), **OPTIONS | {"by": ["Contry"]})
    position = "(In partition 2: .* position 345|^The.* position 2345)"
    with pytest.raises(ValueError, match=position) as refusal:
        SUMS.compare(source(LOG.assign(new=LOG.new.where(LOG.index != 2345, 7))), **OPTIONS)
    assert "The column 'new' must hold probabilities" in str(refusal.value)
    with pytest.raises(ValueError, match=r"cluster\['user'\] has 1 null"):
        SUMS.compare(source(LOG.assign(user=LOG.country.where(LOG.index != 2345))), **OPTIONS)


def test_only_the_named_columns_are_read_and_only_once():
    seen = []

    def watched(column):
        seen.append(len(column))
        return column

    lazy = pl.from_pandas(LOG).lazy()
    lazy = lazy.with_columns(
        pl.col("new").map_batches(watched, pl.Float32, is_elementwise=True), bad=pl.col("country").cast(pl.Int8)
    )
    RANKS.compare(lazy, **OPTIONS)
    assert sum(seen) == len(LOG)
    seen.clear()
    frame = dd.from_pandas(LOG, npartitions=3)
    RANKS.compare(frame.map_partitions(watched, meta=frame._meta), **OPTIONS | {"by": "day"})
    assert sum(seen) == len(LOG)


@pytest.mark.parametrize("weights", [None, "day"])
def test_dask_ranks_by_ranges_in_waves(weights, monkeypatch):
    monkeypatch.setattr(waves, "RANGE_ROWS", 600)
    monkeypatch.setattr(engine, "LOCAL_ROOM", 25_000)
    log = LOG.assign(new=LOG.new.clip(0.3), day=(LOG.user % 3) * 0.7e-200)
    options = OPTIONS | {"by": "device", "sample_weight": weights}
    with dask.config.set(scheduler="sync"):
        assert_same(RANKS.compare(dd.from_pandas(log, npartitions=3), **options), RANKS.compare(log, **options))


def test_a_cluster_of_processes_after_a_shuffle():
    log = LOG.assign(user=LOG.user.astype(str))
    frame, options = dd.from_pandas(log, npartitions=4).shuffle("day"), OPTIONS | {"by": "country"}
    with local_client(processes=True, threads_per_worker=1) as client, dask.config.set(scheduler=client):
        assert_same(RANKS.compare(frame, **options), RANKS.compare(log, **options))
        by_position = RANKS.compare(frame, **options | {"cluster": None})
    assert by_position["low"] == pytest.approx(RANKS.compare(log, **options | {"cluster": None})["low"], abs=0.02)


def test_batches_on_a_device(gpu):
    log = LOG[:600].drop(columns=["country", "device"])
    batches = [
        {name: gpu.put(column.to_numpy().copy()) for name, column in piece.items()} for piece in pieces(log, 250)
    ]
    options = OPTIONS | {"by": "day"}
    assert_same(RANKS.compare(batches, **options), RANKS.compare(log, **options))
    plain = fm.RegressionEvaluator([fm.metric(lambda y_true, y_pred: np.sort(y_pred)[1:].mean())])
    with fm.config_context(fallback="allow"):
        assert_same(plain.compare(batches, **options), plain.compare(log, **options))
        with pytest.raises(RuntimeError, match="cannot be read again"):
            plain.compare(iter(batches), **options)
    batches[2]["old"] = gpu.put(np.full(100, np.nan, np.float32))
    with pytest.raises(ValueError, match=r"The column 'old' must be finite.* position 500"):
        RANKS.compare(batches, **options)


def test_a_key_has_one_bucket_in_every_form():
    numbers, texts = np.array([0, 1, 77, 5000, 2**20 + 1, -3]), ["", "a", "é", "ab", "ba", "a" * 99]
    for forms in (
        [numbers, numbers.astype(np.int32), numbers * 1.0, list(numbers), pl.Series(numbers), pd.Categorical(numbers)],
        [texts, pd.Series(texts), pl.Series(texts), pa.array(["x", *texts])[1:], pa.array(texts, pa.string_view())],
        [texts, pl.Series(texts, dtype=pl.Categorical), pa.chunked_array([texts[:2], [], texts[2:]], pa.string())],
    ):
        (own,) = {tuple(buckets(form)) for form in forms}
        assert len(set(own)) > 3


@pytest.mark.parametrize("key", [lambda n: n, lambda n: n << 32, str, "user-{:08}".format, lambda n: uuid.UUID(int=n)])
def test_regular_keys_fill_the_buckets_evenly(key):
    counts = np.bincount(buckets(np.array(list(map(key, range(12_800))))), minlength=64)
    assert counts.var() < 1.6 * 200


def test_bad_predictions_follow_the_policy():
    log = LOG.assign(new=LOG.new.where((LOG.index > 40) | (LOG.day > 0)))
    build, options = partial(fm.BinaryEvaluator, [fm.roc_auc_score, fm.f1_score]), OPTIONS | {"by": "day"}
    with pytest.warns(fm.UndefinedMetricWarning, match=f"{log.new.isna().sum()} predictions") as warned:
        omitted = build(nan_policy="omit").compare(pieces(log), **options)
    assert len(warned) == 1
    assert_same(omitted, build().compare(log.dropna(), **options))
    with pytest.warns(fm.UndefinedMetricWarning):
        table = pd.DataFrame(build(nan_policy="propagate").compare(log, **options))
    is_spoiled = (table.model == "new") & (table.segment != "1")
    assert table.estimate.isna().equals(is_spoiled) and table.low.isna().equals(is_spoiled)


def test_a_metrics_own_column_is_found_by_name():
    @fm.metric(columns=["day"])
    def on_day_one(y_true, y_pred, day):
        return (day * abs(y_true - y_pred)).sum() / day.sum()

    ours = fm.RegressionEvaluator({"mae": on_day_one}).compare(pieces(LOG), **OPTIONS | {"by": ()})
    usual = fm.RegressionEvaluator({"mae": fm.mean_absolute_error}).compare(LOG[LOG.day > 0], **OPTIONS | {"by": ()})
    assert ours["low"] == pytest.approx(usual["low"], rel=1e-5)
    with pytest.raises(ValueError, match="no column 'day'"):
        fm.RegressionEvaluator([on_day_one]).compare(LOG.drop(columns="day"), **OPTIONS | {"by": ()})


@over("dict", "lazy frame", "duckdb", "dask")
def test_events_are_read_if_they_are_there(source):
    log, evaluator = LOG[:300].assign(user=LOG.user % 6), fm.RegressionEvaluator([fm.concordance_index])
    for event in (None, log.day):
        data = source(log if event is None else log.assign(event=event))
        result = evaluator.compare(data, target="old", predictions=["new"], cluster="user")
        assert result["estimate"] == pytest.approx([fm.concordance_index(log.old, log.new, event=event)])
        assert result["low"] < result["estimate"]


def test_a_plain_function_gets_its_rows_in_order_of_arrival():
    @fm.metric(columns=["day"], higher_is_better=False)
    def drift(y_true, y_pred, day):
        return np.abs(np.diff(np.sort(y_pred)[np.argsort(np.argsort(y_pred))] + day - y_true)).mean()

    log, evaluator = LOG.assign(user=LOG.user % 7), fm.RegressionEvaluator([drift])
    result = evaluator.compare(pieces(log), **OPTIONS | {"by": "device"})
    values = [
        drift(own.clicked, own.new, day=own.day)
        for own in (log[buckets(log.user) != b] for b in set(buckets(log.user)))
    ]
    assert drift.route == "plain" and result["high"][1] - result["estimate"][1] == pytest.approx(reach(values)[0])
    with pytest.raises(ValueError, match="drift does not take Dask"):
        evaluator.compare(dd.from_pandas(log, npartitions=2), **OPTIONS)


@over("polars", "dict", "lazy frame", "duckdb", "dask")
def test_lists_of_ids(source):
    rng, evaluator = np.random.default_rng(0), fm.RankingEvaluator({"ndcg": partial(fm.ndcg_at_k, k=3)}, inputs="ids")
    lists = {
        name: [list(rng.permutation(9)[: rng.integers(1, 6)]) for _ in LOG.index] for name in ("clicked", "old", "new")
    }
    log = LOG.assign(**{name: pd.Series(own, dtype=pd.ArrowDtype(pa.list_(pa.int64()))) for name, own in lists.items()})
    result = evaluator.compare(source(LOG.assign(**lists)), **OPTIONS)
    assert result["estimate"][1] == pytest.approx(evaluator.evaluate(lists["clicked"], lists["new"])["ndcg"])
    assert_same(result, evaluator.compare(log, **OPTIONS))


def test_the_pixels_of_an_image_stay_together():
    images = {name: LOG[name].to_numpy().reshape(100, 5, 6) for name in ("clicked", "old", "new")}
    options = OPTIONS | {"by": "half", "cluster": None}
    pixels = LOG.assign(user=LOG.index // 30, half=LOG.index // 1500)
    ours = RANKS.compare(images | {"half": np.arange(100) // 50}, **options)
    assert_same(ours, RANKS.compare(pixels, **options | {"cluster": "user"}))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("log.parquet", {}, "scan_parquet"),
        (3, {}, "data must be a pandas"),
        (np.zeros((3, 3)), {}, "yields a ndarray"),
        ([3], {}, "yields a int"),
        ([], {}, "data is empty"),
        (LOG[:0], {}, "data is empty"),
        (dd.from_pandas(LOG[:0], npartitions=1), {}, "data is empty"),
        (dd.from_pandas(LOG, npartitions=1).new, {}, "Dask DataFrame"),
        (dict(LOG.items()) | {"day": [1, 2]}, {}, "same length"),
        (dict(LOG.items()) | {"new": LOG.new.sort_values()}, {}, "different orders"),
        (pd.concat([LOG, LOG.new], axis=1), {}, "2 columns named 'new'"),
        (LOG, {"target": LOG.clicked}, "target must be the name of a column.* not a Series"),
        (LOG, {"predictions": []}, "predictions must be"),
        (LOG, {"baseline": "older"}, "baseline must be one of"),
        (LOG, {"by": [("day", "day")]}, "twice"),
        (LOG, {"queries": "user"}, "Only a RankingEvaluator"),
        (LOG, {"confidence_level": 95}, "confidence_level"),
        (LOG, {"progress": "yes"}, "progress"),
        (LOG.assign(w=0), {"sample_weight": "w"}, "No row counts"),
        (LOG.assign(w=-1.0), {"sample_weight": "w"}, "The column 'w' must not be negative"),
        (LOG.assign(clicked=LOG.user), {}, "The column 'clicked' must be binary"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(ValueError, match=message):
        SUMS.compare(data, **OPTIONS | options)


def endless(segments_per_batch, interrupt_at=None):
    for number in range(200):
        if number == interrupt_at:
            _thread.interrupt_main()
        yield LOG.assign(day=number * segments_per_batch + LOG.index % segments_per_batch)
    raise AssertionError("The source was read to its end.")


@pytest.mark.parametrize("segments_per_batch", [2000, 30])
def test_too_many_segments_are_refused_without_reading_on(segments_per_batch, monkeypatch):
    monkeypatch.setattr(cells, "MAX_SEGMENTS", 100)
    with pytest.raises(ValueError, match=r"\['day'\] has at least .* the limit is 100"):
        SUMS.compare(endless(segments_per_batch), **OPTIONS | {"by": "day"})


@pytest.fixture
def interruptible():
    """A process that a shell has started in the background ignores Ctrl-C."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


def test_ctrl_c_stops_it_and_the_state_is_left_alone(interruptible):
    evaluator = fm.BinaryEvaluator([fm.f1_score])
    evaluator.update(LOG.clicked, LOG.new)
    before = evaluator.state_dict()
    with pytest.raises(KeyboardInterrupt):
        evaluator.compare(endless(1, interrupt_at=3), **OPTIONS)
    evaluator.compare(LOG, **OPTIONS)
    assert evaluator.state_dict() == before
