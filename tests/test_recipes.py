"""The recipes for data frames give what scikit-learn gives group by group, for bad models as for good ones."""

import doctest

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics

from .examples import ROOT


@pytest.fixture(scope="module", params=["good", "backwards", "constant", "certain and wrong"])
def names(request):
    """What the page's examples define when its table is a shuffled one, and `forest` is a given kind of model."""
    rng = np.random.default_rng(0)
    clicked = rng.random(600) < 0.2
    good = (0.3 * clicked + 0.1 + 0.5 * rng.random(600)).round(1)
    forest = {"good": good, "backwards": 1 - good, "constant": 0.9, "certain and wrong": 1.0 - clicked}[request.param]
    columns = {"country": rng.choice(list("abcde"), 600), "clicked": 1 * clicked, "forest": forest}
    log = pd.DataFrame(columns | {"linear": rng.random(600)}, index=rng.permutation(600))
    names = {}
    for example in doctest.DocTestParser().get_examples((ROOT / "docs/recipes.md").read_text()):
        exec(example.source, names)
        names["log"] = log
    return names


def expected(rows, model="forest"):
    metrics = sklearn.metrics.roc_auc_score, sklearn.metrics.log_loss
    return [metric(rows.clicked, rows[model]) for metric in metrics]


def test_by_segment(names):
    by_country = [expected(rows) for _, rows in names["log"].groupby("country")]
    np.testing.assert_allclose(names["by_country"][["auc", "loss"]], by_country, rtol=1e-12)
    in_polars = names["frame"].group_by("country").agg(auc=names["auc"]).sort(pl.col("country"))
    np.testing.assert_allclose(in_polars["auc"], [area for area, _ in by_country], rtol=1e-12)


def test_the_leaderboard(names):
    for model, report in names["reports"].items():
        assert [report["auc"], report["loss"]] == pytest.approx(expected(names["log"], model), rel=1e-12)
