"""The intervals of `compare` are those of leaving out each bucket, for every metric, and they mean what they say."""

import runpy
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmetrics as fm
from fastmetrics._backends.cpu import left_out as on_cpu
from fastmetrics._backends.cpu import ordering
from fastmetrics._backends.cuda import left_out as in_cuda
from fastmetrics._evaluators import student

from .. import matrix
from ..examples import ROOT
from ..metrics.compare import quietly
from .logs import OPTIONS, assert_same, buckets, make_log, reach, without_each_bucket

AREAS = {"auc": fm.roc_auc_score, "ap": fm.average_precision_score}
COLUMNS = {"y_true": "y_true", "y_pred": "new", "sample_weight": "sample_weight", "queries": "queries"}


def assert_brute_force(result, evaluator, rows, old, segments, clusters):
    """`result` is by "segment", of the models "new" and "old"."""
    of_rows = buckets(clusters)
    counts = pd.Series(rows.get("sample_weight", 1), range(len(old))).groupby([segments, of_rows]).sum() > 0
    table = pd.DataFrame(result.by("segment")).query("model == 'new'").set_index(["metric", "segment"])
    new, baseline = (
        quietly(without_each_bucket, evaluator, rows | {"y_pred": own}, segments, of_rows)[counts.to_numpy()]
        for own in (rows["y_pred"], old)
    )
    whole = pd.DataFrame(quietly(evaluator.evaluate_by, **rows, groups=segments)).set_index("group")
    assert set(new) == set(result["metric"])
    for (metric, segment), ours in table.iterrows():
        bound, own = evaluator._bound[metric], new[metric][segment].to_numpy()
        least, most = bound.metric.bounds or bound.known.declaration.bounds
        assert [ours.n, ours.estimate] == pytest.approx([whole.n[segment], whole[metric][segment]], nan_ok=True), metric
        of_both = own, baseline[metric][segment].to_numpy()
        are_maxima = [
            bound.metric.identity is not None and np.unique(each, return_counts=True)[1].max() == len(each) - 1
            for each in of_both
        ]
        for is_maximum, values, middle, ends, limits in (
            (are_maxima[0], own, ours.estimate, [ours.low, ours.high], (least, most)),
            (
                any(are_maxima),
                own - of_both[1],
                ours.difference,
                [ours.difference_low, ours.difference_high],
                (least - most, most - least),
            ),
        ):
            has_none = bound.known.declaration.is_maximum or np.ptp(values) < 1e-13 * abs(own).max() or not values.any()
            expected = np.clip(
                middle + np.array([-1, 1]) * (np.nan if has_none or is_maximum else reach(values)[0]), *limits
            )
            assert ends == pytest.approx(expected, rel=1e-8, abs=1e-10, nan_ok=True), (metric, segment)
    assert table.low.notna().mean() > 0.5


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("task", matrix.TASKS.values(), ids=matrix.TASKS)
def test_every_metric(task, weighted, device):
    evaluator, rows = matrix.evaluator_of(task, matrix.names_for(task, weighted)), matrix.rows_of(task, weighted)
    clusters, segments = np.arange(matrix.ROWS) % matrix.QUERIES, np.arange(matrix.ROWS) // 70
    data = {COLUMNS[name]: array for name, array in rows.items()} | {"old": np.roll(rows["y_pred"], 1, axis=0)}
    result = quietly(
        evaluator.compare,
        matrix.each_array(device.put, data | {"cluster": clusters, "segment": segments}),
        target="y_true",
        predictions=["new", "old"],
        baseline="old",
        by=["segment"],
        cluster="cluster",
        **{name: name for name in ("sample_weight", "queries") if name in rows},
    )
    assert_brute_force(result, evaluator, rows, data["old"], segments, clusters)


@pytest.mark.parametrize("kind", ["ties", "float64", "weights", "huge weights", "one heavy cluster", "ignored"])
def test_areas_over_many_stretches(kind, device, monkeypatch):
    for module in (on_cpu, in_cuda):
        monkeypatch.setattr(module, "STRETCH_ROWS", 100)
    monkeypatch.setattr(ordering, "MIN_RADIX_ROWS", 100)
    log, rng = make_log(1500), np.random.default_rng(1)
    rows = {"y_true": log.clicked.to_numpy(), "y_pred": log.new.to_numpy().round(1 if kind == "ties" else 3)}
    if kind == "float64":
        rows["y_pred"] = rows["y_pred"] * np.float64(-1e6) + rng.integers(0, 2, len(log)) * 1e-10 + 5e5
    if "weights" in kind:
        rows["sample_weight"] = rng.integers(0, 4, len(log)) * (1e200 if "huge" in kind else 0.3)
    if kind == "one heavy cluster":
        rows["sample_weight"] = np.where(log.user == log.user[0], 1e18, 1.0)
    if kind == "ignored":
        rows["y_true"] = np.where(rng.random(len(log)) < 0.1, -1, rows["y_true"])
    evaluator = fm.BinaryEvaluator(AREAS, ignore_index=-1 if kind == "ignored" else None)
    old, segments, clusters = log.old.to_numpy(), log.day.to_numpy(), log.user.to_numpy()
    data = {COLUMNS[name]: array for name, array in rows.items()} | {"old": old, "segment": segments, "user": clusters}
    options = OPTIONS | {"target": "y_true", "by": "segment", "sample_weight": "sample_weight"}
    options = {key: value for key, value in options.items() if key != "sample_weight" or key in rows}
    result = evaluator.compare(matrix.each_array(device.put, data), **options)
    assert_brute_force(result, evaluator, rows, old, segments, clusters)


def test_a_slicing_does_not_depend_on_those_beside_it():
    log, evaluator = make_log(), fm.BinaryEvaluator(AREAS | {"f1": fm.f1_score, "ks": fm.ks_statistic})
    together = evaluator.compare(log, **OPTIONS)
    for keys in [(), ("country",), ("device", "country"), ("day",)]:
        alone = pd.DataFrame(evaluator.compare(log, **OPTIONS | {"by": [keys]}).by(*keys))
        order = [*keys, "model", "metric"]
        ours, expected = (
            pd.DataFrame(each).sort_values(order, ignore_index=True) for each in (together.by(*keys), alone)
        )
        assert_same(ours.drop(columns="qvalue"), expected.drop(columns="qvalue"))


def test_the_errors_are_delongs_on_independent_rows():
    """One jackknife of 64 buckets has an error of a tenth in its own standard error, so many segments are averaged."""
    log = make_log(60_000, users=60_000).assign(part=lambda log: log.index // 1000)
    result = fm.BinaryEvaluator([fm.roc_auc_score]).compare(log, **OPTIONS | {"by": "part", "cluster": None})
    new = pd.DataFrame(result.by("part")).query("model == 'new'")
    ours = np.array([new.high - new.low, new.difference_high - new.difference_low]) / 2 / stats.t.ppf(0.975, 63)
    theirs = [
        (fm.roc_auc_interval(y, new).standard_error, fm.roc_auc_test(y, new, old).difference.standard_error)
        for y, new, old in (own[["clicked", "new", "old"]].to_numpy().T for _, own in log.groupby("part"))
    ]
    ratios = ours / np.transpose(theirs)
    assert ratios.mean(axis=1) == pytest.approx([1, 1], abs=0.03) and ratios.std() < 0.12


def test_pvalues_and_qvalues():
    log = make_log().assign(third=lambda log: (log.old + log.new) / 2, part=lambda log: log.user // 40)
    log.loc[log.user == 0, "part"] = 99  # a segment that is no test
    options = OPTIONS | {"predictions": ["new", "old", "third"], "by": ["part", "day"], "confidence_level": 0.8}
    table = pd.DataFrame(fm.BinaryEvaluator(AREAS).compare(log, **options))
    assert table.query("model == 'old'").loc[:, "difference":].isna().all(axis=None)
    for _, own in table.query("model != 'old'").groupby(["model", "metric"]):
        tests = own.dropna(subset="pvalue")
        assert len(tests) == len(own) - 1 and own.qvalue.isna().sum() == 1
        assert tests.qvalue.to_numpy() == pytest.approx(stats.false_discovery_control(tests.pvalue))
        overall = own.iloc[0]
        student_t = stats.t(len(set(buckets(log.user))) - 1)
        error = (overall.difference_high - overall.difference) / student_t.ppf(0.9)
        assert overall.pvalue == pytest.approx(2 * student_t.sf(abs(overall.difference) / error), rel=1e-7, abs=0)


def test_students_distribution():
    degrees, statistics = (each.ravel() for each in np.meshgrid(np.arange(1, 64), [0, 1e-9, -0.7, 2.99, 3, 9, 300]))
    expected = 2 * stats.t.sf(abs(statistics), degrees)
    assert student.two_sided_pvalue(statistics, degrees) == pytest.approx(expected, rel=1e-9, abs=0)
    for level in (0.01, 0.95, 0.999999):
        assert student.critical_value(level, degrees) == pytest.approx(stats.t.ppf((1 + level) / 2, degrees), rel=1e-8)


def test_where_there_is_no_interval():
    rng, users = np.random.default_rng(0), np.unique(buckets(np.arange(999)), return_index=True)[1]
    sizes = {"four": 4, "five": 5, "constant error": 20, "weightless": 5}
    user = np.concatenate([users[:size].repeat(3) for size in sizes.values()])
    log = pd.DataFrame({"kind": np.repeat(list(sizes), 3 * np.array(list(sizes.values()))), "user": user})
    log["y"], log["w"] = rng.normal(size=len(log)), np.where((log.kind == "weightless") & (user == users[0]), 0, 0.1)
    log["p"] = log.y + np.where(log.kind == "constant error", 0.1, rng.normal(size=len(log)))
    evaluator = fm.RegressionEvaluator([fm.mean_absolute_error])
    options = {"target": "y", "predictions": {"a": "p", "b": "p"}, "baseline": "a", "by": "kind", "cluster": "user"}
    table = pd.DataFrame(evaluator.compare(log, **options, sample_weight="w")).query("model == 'b'")
    assert table.dropna(subset="low").segment.tolist() == ["overall", "five"]
    assert table.estimate.notna().all() and (table.difference == 0).all() and table.pvalue.isna().all()
    maxima = {"ours": fm.max_error, "own": fm.metric(lambda y_true, y_pred: np.sort(abs(y_true - y_pred))[-1])}
    assert np.isnan(fm.RegressionEvaluator(maxima).compare(log, **options)["low"]).all()
    log["y"] = user == users[0]  # without this user there is no positive
    undefined = fm.BinaryEvaluator([fm.roc_auc_score]).compare(log, **options).by()
    assert np.isfinite(undefined["estimate"]).all() and np.isnan(undefined["low"]).all()


@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_values_whose_squares_leave_the_range(scale):
    log, evaluator = make_log(300), fm.RegressionEvaluator([fm.r2_score, fm.mean_absolute_error])
    log[["clicked", "old", "new"]] = log[["clicked", "old", "new"]].astype(float)
    scaled = log.assign(**{name: log[name] * scale for name in ("clicked", "old", "new")})
    ours, usual = (evaluator.compare(each, **OPTIONS | {"by": "day"}) for each in (scaled, log))
    assert ours["high"] / np.where(ours["metric"] == "r2_score", 1, scale) == pytest.approx(usual["high"])
    assert ours["pvalue"] == pytest.approx(usual["pvalue"], nan_ok=True)


def test_queries_are_the_clusters_by_default_and_may_not_be_cut():
    log = make_log().assign(search=lambda log: log.index % 2)
    evaluator = fm.RankingEvaluator({"ndcg": partial(fm.ndcg_at_k, k=3)})
    options = OPTIONS | {"queries": "user", "by": ["day", ("day", "device")]}
    result = evaluator.compare(log, **options)
    assert_same(result, evaluator.compare(log, **options | {"cluster": None}))
    assert result.by()["estimate"][1] == pytest.approx(
        evaluator.evaluate(log.clicked, log.new, queries=log.user)["ndcg"]
    )
    by_day = evaluator.evaluate_by(log.clicked, log.new, queries=log.user, groups=log.day)
    assert result.by("day")["estimate"][1::2] == pytest.approx(by_day["ndcg"])
    for wrong in ({"queries": "search"}, {"queries": None}, {"queries": None, "cluster": None}):
        with pytest.raises(ValueError, match="whole queries"):
            evaluator.compare(log, **options | wrong)


@pytest.mark.thorough
def test_the_coverage_that_the_docs_give():
    found = runpy.run_path(ROOT / "benchmarks/intervals.py")["shares"](users=300, rate=-1)
    values, differences, false_alarms = np.transpose(list(found.values()))
    assert all(0.93 <= share <= 0.97 for share in [*values, *differences])
    assert false_alarms == pytest.approx([0.05] * len(found), abs=0.02)
