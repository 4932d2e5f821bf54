"""Groups, calibration, thresholds and users' metrics on Dask collections."""

import os
from dataclasses import astuple, is_dataclass
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics._aggregations import waves
from fastmetrics._aggregations.areas import ranges

from .clusters import dies_once, local_client
from .evaluators.grouped import assert_like_group_by, assert_same_table, clicks
from .evaluators.setups import AREAS, SETUPS, assert_report, named, weights_for
from .metrics.compare import assert_close, quietly
from .test_dask import in_this_thread, small_ranges, unaligned  # noqa: F401
from .test_keys import PANDAS


def skewed(n):
    """Keys of one large group, some middling ones and many small ones."""
    return np.minimum(np.random.default_rng(1).zipf(1.7, n), 40) * 7 % 41


@pytest.mark.parametrize(("name", "weighted"), [("binary", False), *((name, True) for name in SETUPS)])
@pytest.mark.usefixtures("small_ranges")
def test_groups_of_very_unequal_sizes(name, weighted):
    setup = SETUPS[name]
    evaluator = setup.evaluator(
        {name: metric for name, metric in setup.metrics.items() if setup.evaluator()._metrics[name].axes is not None}
    )
    data, keys = setup.data(800), skewed(800)
    options = {"sample_weight": weights_for(800) * (keys != 14) if weighted else None, "expand": True}
    table = quietly(evaluator.evaluate_by, *unaligned(*data), groups=da.from_array(keys, 700), **options)
    assert_same_table(table, quietly(evaluator.evaluate_by, *data, groups=keys, **options))


@pytest.mark.parametrize("kind", PANDAS)
def test_kinds_of_keys(kind):
    frame, places = clicks()
    order = np.argsort(-places, kind="stable")  # so that the partitions meet different keys
    frame = frame.assign(group=PANDAS[kind].iloc[places].array).iloc[order].reset_index(drop=True)
    lazy = dd.from_pandas(frame, npartitions=4)
    table = fm.BinaryEvaluator().evaluate_by(lazy.y, lazy.p, groups=lazy.group, sample_weight=lazy.w)
    assert_like_group_by(table, frame)
    assert frame.merge(pd.DataFrame(table).reset_index(), "left", "group")["index"].tolist() == places[order].tolist()


SEVERAL = {
    "table": lambda lazy, frame: lazy[["country", "day"]],
    "dict": lambda lazy, frame: {"country": lazy.country, "day": lazy.day},
    "partly in memory": lambda lazy, frame: {"country": frame.country, "day": lazy.day.values},
    "in memory": lambda lazy, frame: frame[["country", "day"]],
    "unknown categories": lambda lazy, frame: lazy[["country", "day"]].astype({"country": "category"}),
}


@pytest.mark.parametrize("keys", SEVERAL.values(), ids=SEVERAL)
def test_several_keys(keys):
    frame, places = clicks(240, 6)
    frame = frame.assign(country=np.array(["de", "fr"])[places // 3], day=PANDAS["datetimes"].to_numpy()[places % 3])
    frame = frame.sort_values("country", ascending=False, ignore_index=True)
    with dask.config.set({"dataframe.convert-string": True}):
        lazy = dd.from_pandas(frame, npartitions=6)
    lazy, frame = lazy[lazy.index.to_series() >= 40], frame[40:]  # leaves a partition empty
    table = fm.BinaryEvaluator().evaluate_by(lazy.y, lazy.p, groups=keys(lazy, frame), sample_weight=lazy.w)
    assert_like_group_by(table, frame)
    assert list(zip(table["country"], table["day"], strict=True)) == sorted(frame.groupby(["country", "day"]).groups)
    area = fm.group_roc_auc_score(lazy.y, lazy.p, keys(lazy, frame), sample_weight=lazy.w, weighting="uniform")
    assert_close(area, table["roc_auc_score"].mean())


def test_the_index_as_keys():
    frame, _ = clicks()
    lazy = dd.from_pandas(frame, npartitions=3).set_index("place")
    assert_like_group_by(
        fm.BinaryEvaluator().evaluate_by(lazy.y, lazy.p, groups=lazy.index, sample_weight=lazy.w), frame
    )


def test_partitions_that_order_their_categories_differently():
    frame, _ = clicks()
    parts = [
        part.assign(group=pd.Categorical(part.place, order, ordered=True))
        for part, order in ((frame[:60], [2, 1, 0]), (frame[60:], [1, 2, 0]))
    ]
    lazy = dd.from_delayed(list(map(dask.delayed, parts)), verify_meta=False)
    table = fm.BinaryEvaluator().evaluate_by(lazy.y, lazy.p, groups=lazy.group, sample_weight=lazy.w)
    assert_like_group_by(table, frame)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            lambda lazy: (lazy.place * 1.0).where(lazy.index.to_series() != 70, np.inf),
            r"partition 1.*ity at position 10",
        ),
        (lambda lazy: lazy.place[lazy.index.to_series() != 70], "groups has 119 rows"),
        (lambda lazy: {}, "one or more columns"),
    ],
)
def test_bad_keys(keys, message):
    lazy = dd.from_pandas(clicks()[0], npartitions=2)
    for call in (fm.BinaryEvaluator().evaluate_by, fm.group_roc_auc_score):
        with pytest.raises(ValueError, match=message):
            call(lazy.y, lazy.p, groups=keys(lazy))


@pytest.mark.usefixtures("small_ranges")
def test_a_large_group_is_never_in_one_place(monkeypatch):
    (true, scores), keys, sizes, join = SETUPS["binary"].data(6000), skewed(6000), [], ranges.joined

    def counted(parts):
        sizes.append(sum(len(side.scores) for part in parts for side in part))
        return join(parts)

    monkeypatch.setattr(ranges, "joined", counted)
    lazy, lazy_keys = (da.from_array(true, 1500), da.from_array(scores, 1500)), da.from_array(keys, 1500)
    evaluator = fm.BinaryEvaluator(named(f"{AREAS} ks_statistic") | named("roc_auc_score", max_fpr=0.5))
    table = quietly(evaluator.evaluate_by, *lazy, groups=lazy_keys)
    assert_same_table(table, quietly(evaluator.evaluate_by, true, scores, groups=keys))
    for weighting in ("size", "positives", "uniform"):
        area = partial(fm.group_roc_auc_score, weighting=weighting)
        assert_close(area(*lazy, lazy_keys), area(true, scores, keys))
    assert max(sizes) < 3 * waves.RANGE_ROWS < table["n"].max() / 3


@pytest.mark.usefixtures("small_ranges")
def test_images_with_ignored_pixels_by_group():
    rng = np.random.default_rng(0)
    true, logits, keys = (
        rng.integers(4, size=(6, 14, 15)),
        rng.normal(size=(6, 3, 14, 15)),
        np.array([5, 1, 5, 1, 2, 2]),
    )
    true[4:] = 3
    metrics = named("jaccard_score roc_auc_score expected_calibration_error") | named(
        "roc_auc_score", multi_class="ovo"
    )
    metrics |= named("expected_calibration_error", strategy="quantile")
    evaluator = fm.MulticlassEvaluator(metrics, labels=3, from_logits=True, ignore_index=3)
    table = quietly(evaluator.evaluate_by, da.from_array(true, 2), da.from_array(logits, 3), groups=keys)
    assert_same_table(table, quietly(evaluator.evaluate_by, true, logits, groups=keys))


@fm.count_metric
def profit(tp, fp, fn, tn):
    return 5 * tp - fp


DECISIONS = {
    "ks": fm.ks_statistic,
    "curve": fm.calibration_curve,
    "quantile curve": partial(fm.calibration_curve, n_bins=7, strategy="quantile"),
    "error": fm.expected_calibration_error,
    "quantile error": partial(fm.expected_calibration_error, strategy="quantile"),
    "best f1": partial(fm.operating_point, maximize=fm.f1_score),
    "best profit": partial(fm.operating_point, maximize=profit),
    "matrices": fm.confusion_matrix_at_thresholds,
    "at thresholds": partial(fm.metric_at_thresholds, metric_func=fm.f1_score),
}


@pytest.mark.parametrize("metric", DECISIONS.values(), ids=DECISIONS)
@pytest.mark.parametrize("rows", [60, 1000], ids=["one bucket", "ranges"])
@pytest.mark.usefixtures("small_ranges")
def test_calibration_and_thresholds(metric, rows):
    data = SETUPS["binary"].data(rows)
    for weights in (None, weights_for(rows)):
        ours, expected = (quietly(metric, *each, sample_weight=weights) for each in (unaligned(*data), data))
        assert type(ours) is type(expected)
        if is_dataclass(expected):
            ours, expected = astuple(ours), astuple(expected)
        np.testing.assert_allclose(np.array(ours, float), np.array(expected, float), 1e-12, 1e-13)


def test_clusters_with_a_sparse_table():
    true, predicted = np.random.default_rng(0).integers(400, size=(2, 900))
    expected = sklearn.metrics.adjusted_rand_score(true, predicted)
    assert_close(fm.adjusted_rand_score(*unaligned(true, predicted)), expected)


@pytest.mark.parametrize("options", [{}, {"ignore_index": np.nan}, {"pool": True}], ids=str)
def test_quantiles_of_more_rows_than_are_sampled(options):
    true, predicted = np.random.default_rng(0).normal(size=(2, 70_001, 2))
    true[: 30_000 * ("ignore_index" in options), 0] = np.nan
    evaluator = fm.RegressionEvaluator(named("median_absolute_error") | named("d2_pinball_score", alpha=0.2), **options)
    lazy = da.from_array(true, 25_000), da.from_array(predicted, 25_000)
    assert_report(evaluator.evaluate(*lazy), evaluator.evaluate(true, predicted))


def scaled_error(scale):
    return fm.metric(lambda y_true, y_pred: np.abs(scale * y_true - y_pred).mean())


@pytest.mark.usefixtures("small_ranges")
@pytest.mark.thorough
def test_process_workers(tmp_path):
    """They share one test, since starting them is slow."""
    (true, scores), keys, flag = SETUPS["binary"].data(4000), skewed(4000), str(tmp_path / "flag")
    lazy = da.from_array(true, 1000), da.from_array(scores, 1000)
    evaluator = fm.BinaryEvaluator(
        named(AREAS) | {"twice": scaled_error(2), "gain": fm.count_metric(lambda tp, fp, fn, tn: 3 * tp - fp)}
    )
    with local_client(threads_per_worker=1) as client, dask.config.set(scheduler=client):
        for scale in (2, 3):
            assert_close(scaled_error(scale)(*lazy), np.abs(scale * true - scores).mean())
        before = set(client.run(os.getpid).values())
        fatal = lazy[1].map_blocks(dies_once, flag, meta=scores[:0])
        table = quietly(evaluator.evaluate_by, lazy[0], fatal, groups=da.from_array(keys, 1000))
        assert not before <= set(client.run(os.getpid).values())
    assert_same_table(table, quietly(evaluator.evaluate_by, true, scores, groups=keys))
