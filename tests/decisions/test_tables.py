"""The tables of lift and of calibration."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fastmetrics

RNG = np.random.default_rng(0)
SCORES = RNG.beta(1, 3, 203).round(1)
Y, WEIGHTS = (RNG.random(203) < SCORES).astype(np.int64), RNG.integers(0, 4, 203)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("n_bins", [1, 10, 300])
def test_lift_is_that_of_rows_cut_into_equal_slivers(fm, n_bins, weights):
    rows = pd.DataFrame({"y": Y, "score": SCORES}).take(np.arange(203).repeat(1 if weights is None else weights))
    rows = rows.assign(y=rows.groupby("score").y.transform("mean")).sort_values("score", ascending=False)
    y, scores = (rows[name].to_numpy().repeat(n_bins).reshape(n_bins, -1) for name in ("y", "score"))
    rate, steps = y.mean(axis=1), np.arange(1, n_bins + 1)
    expected = {
        "n": np.full(n_bins, len(rows) / n_bins),
        "positives": y.sum(axis=1) / n_bins,
        "rate": rate,
        "lift": rate / y.mean(),
        "cumulative_gain": rate.cumsum() / rate.sum(),
        "cumulative_lift": rate.cumsum() / steps / y.mean(),
        "lowest_score": scores[:, -1],
    }
    table = fm.lift_table(Y, SCORES, n_bins=n_bins, sample_weight=weights)
    pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(expected), rtol=1e-9, atol=1e-11)


def test_rounding_takes_no_score_from_the_next_bin(fm):
    table = fm.lift_table(np.arange(30) % 2, np.arange(30.0), sample_weight=np.full(30, 0.1))
    assert table["lowest_score"].tolist() == list(range(27, -1, -3))


def test_lift_without_positives(fm):
    with pytest.warns(fastmetrics.UndefinedMetricWarning, match="no positive"):
        table = fm.lift_table([0, 0], [0.1, 0.2], n_bins=2)
    assert table["rate"].tolist() == [0, 0] and np.isnan(table["lift"]).all()


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
def test_the_calibration_table_has_every_bin(fm, strategy):
    table = pd.DataFrame(fm.calibration_table(Y, SCORES, n_bins=20, strategy=strategy, sample_weight=WEIGHTS))
    y, scores, steps = Y.repeat(WEIGHTS), SCORES.repeat(WEIGHTS), np.linspace(0, 1, 21)
    edges = steps if strategy == "uniform" else np.percentile(scores, 100 * steps)
    assert [*table.low_edge, table.high_edge[19]] == pytest.approx(edges)
    bins = pd.DataFrame({"mean_probability": scores, "rate": y}).groupby(np.searchsorted(table.low_edge[1:], scores))
    assert table.n.tolist() == bins.size().reindex(range(20), fill_value=0).tolist() and (table.n == 0).any()
    pd.testing.assert_frame_equal(table[["mean_probability", "rate"]], bins.mean().reindex(range(20)))


def test_expand_has_the_tables_and_refuses_a_curve_by_name():
    tables = {"lift": partial(fastmetrics.lift_table, n_bins=2), "bins": fastmetrics.calibration_table}
    table = fastmetrics.BinaryEvaluator(tables).evaluate_by(Y, SCORES, groups=WEIGHTS > 1, expand=True)
    assert table["lift/rate/1"][1] == fastmetrics.lift_table(Y[WEIGHTS > 1], SCORES[WEIGHTS > 1], n_bins=2)["rate"][1]
    assert sum(table[f"bins/n/{place}"] for place in range(5)).tolist() == table["n"].tolist()
    evaluator = fastmetrics.BinaryEvaluator([fastmetrics.f1_score, fastmetrics.calibration_curve])
    for call in (partial(evaluator.evaluate_by, groups=Y), evaluator.bootstrap):
        with pytest.raises(ValueError, match="cannot make columns of 'calibration_curve'"):
            call(Y, SCORES, expand=True)


def test_the_plot_of_gains(device):
    ax = fastmetrics.plot.gains(device.put(Y), device.put(SCORES), n_bins=10, label="$a", ax=Figure().subplots())
    table = fastmetrics.lift_table(Y, SCORES)
    assert ax.lines[0].get_ydata() == pytest.approx([0, *table["cumulative_gain"]])
    assert ax.get_legend().get_texts()[0].get_text() == f"$a (lift {table['lift'][0]:.3g} at 10%)"
    with pytest.raises(ValueError, match="needs positive rows"):
        fastmetrics.plot.gains([0, 0], [0.1, 0.2])


def test_results_are_pickled_under_their_public_names():
    for result in (fastmetrics.operating_point(Y, SCORES), fastmetrics.roc_auc_test(Y, SCORES, WEIGHTS)):
        assert b"fastmetrics._" not in pickle.dumps(result) and pickle.loads(pickle.dumps(result)) == result
        assert type(result) in (fastmetrics.OperatingPoint, fastmetrics.Comparison)
