"""What `compare` returns: its columns, its short table and its plot."""

import io
import pickle
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

import fastmetrics as fm
from fastmetrics._evaluators import progress

from .logs import OPTIONS, assert_same, make_log

LOG = make_log()
EVALUATOR = fm.BinaryEvaluator({"auc": fm.roc_auc_score, "loss": fm.log_loss, "curve": fm.roc_curve})


def test_the_columns():
    result = EVALUATOR.compare(LOG, **OPTIONS)
    table = pl.DataFrame(result)
    assert table.columns == [
        *("by", "segment", "model", "metric", "n", "estimate", "low", "high"),
        *("difference", "difference_low", "difference_high", "pvalue", "qvalue"),
    ]
    assert table.dtypes[:6] == [pl.String] * 4 + [pl.Int64, pl.Float64] and len(table) == (1 + 3 + 6 + 2) * 2 * 2
    assert table.row(1)[:5] == ("overall", "overall", "old", "loss", 3000)
    assert table.row(18)[:4] == ("country, device", "de, phone", "new", "auc")
    assert list(EVALUATOR.compare(LOG, **OPTIONS | {"baseline": None}))[-1] == "high"
    copy = pickle.loads(pickle.dumps(result))
    assert b"fastmetrics._" not in pickle.dumps(result) and repr(copy) == repr(result)
    assert_same(copy.by("day"), result.by("day"))


def test_a_slicing_joins_on_its_typed_keys():
    log = LOG.assign(day=pd.Timestamp("2026-01-01") + pd.to_timedelta(LOG.day, "D"), model=LOG.device)
    result = EVALUATOR.compare(log.assign(day=log.day.where(log.user > 50)), **OPTIONS | {"by": [("day", "model")]})
    assert list(result["segment"][4::8]) == ["2026-01-01, phone", "2026-01-02, phone", "null, phone"]
    table = pd.DataFrame(result.by("day", "model")).query("metric == 'auc' and model == 'new'")
    assert len(log.merge(table, left_on=["day", "model"], right_on=["day", "model_key"])) == len(log)
    with pytest.raises(ValueError, match="no slicing by"):
        result.by("day")


@pytest.fixture(scope="module")
def many():
    """The new model is better in 199 segments, and less surely worse in the one whose name has markup."""
    log = make_log(40_000, users=40_000).assign(shop=lambda log: (log.index % 200).astype(str))
    log["shop"] = log.shop.replace("7", "<b>$\\x$&\n")
    log["old"], log["new"] = np.where(log.shop.str.isdigit(), [1 - log.new, log.new], [log.new, 1 - log.old])
    log["old"] = np.where(log.shop.str.isdigit(), log.old, 0.5)
    return EVALUATOR.compare(log, **OPTIONS | {"by": "shop", "predictions": {"old": "old", "<i>$^": "new"}})


def test_the_short_table_shows_a_loss_among_many_gains(many):
    lines = repr(many).splitlines()
    assert len(lines) == 18 and lines[0] == "<i>$^ against old, overall (n = 40,000)"
    assert [line.split()[-1] for line in lines[2:4]] == ["better", "better"]  # one rises, and the other falls
    assert lines[4].startswith("200 of 200 segments differ")
    assert [line.split()[1] for line in lines if line.endswith("worse")] == ["<b>$\\x$&\\n"]
    page = ElementTree.fromstring(many._repr_html_())
    assert "<b>$\\x$&\\n" in [cell.text for cell in page.iter("td")] and not list(page.iter("i"))
    assert len(list(page.iter("tr"))) == 16


def test_the_plot_shows_it_too(many):
    ax = fm.plot.comparison(many, "auc", ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())  # which would fail if a name were read as mathematics
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert len(names) == 26 and (names[0], names[-1]) == ("overall", "<b>$\\x$&\\n")
    (low, _), (high, _) = ax.collections[0].get_segments()[0]
    assert (low, high) == (many["difference_low"][2], many["difference_high"][2])
    for arguments, message in (((many, "f1"), "one of"), ((dict(many), "auc"), "what an evaluator's compare")):
        with pytest.raises(ValueError, match=message):
            fm.plot.comparison(*arguments)


@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize(
    ("models", "baseline"), [(["new"], None), (["new"], "new"), (["old", "new"], None), (["day", "old", "new"], "old")]
)
def test_every_kind_of_result_is_shown(models, baseline, rows):
    options = OPTIONS | {"predictions": models, "baseline": baseline}
    result = fm.RegressionEvaluator({"bias": fm.mean_error}).compare(LOG[:rows], **options)
    assert f"overall (n = {rows:,})" in repr(result) and ElementTree.fromstring(result._repr_html_()).tag == "div"
    assert "better" not in repr(result) and "worse" not in repr(result)  # a bias has no good direction
    ax = fm.plot.comparison(result, "bias", by="day", ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    assert len(ax.get_yticks()) == 1 + LOG[:rows].day.nunique()


@pytest.mark.parametrize(
    ("option", "is_terminal", "is_slow", "shows"),
    [(None, 1, 1, True), (None, 0, 1, False), (None, 1, 0, False), (False, 1, 1, False), (True, 0, 0, True)],
)
def test_progress(option, is_terminal, is_slow, shows, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(progress, "SLOW_SECONDS", 0 if is_slow else 1000)
    EVALUATOR.compare([LOG, LOG], **OPTIONS, progress=option)
    printed = capsys.readouterr().err
    assert ("reading" in printed and "intervals" in printed) if shows else not printed
