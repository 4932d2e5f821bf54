"""The plots draw the right numbers, in few points, with labels as plain text."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import calibration_curve

import fastmetrics
from fastmetrics._formulas.drawing import GRID
from fastmetrics._plots import density

from ..cuda.devices import imported_as
from . import naive

matplotlib.use("agg")
AWKWARD = ["$\\nonsense{$", "$x", "<b>", "_x"]


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn_texts(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue().replace("&lt;", "<").replace("&gt;", ">")


def whole_curve(name, y, scores, weight=None):
    if name == "roc":
        return np.stack(metrics.roc_curve(y, scores, sample_weight=weight, drop_intermediate=False)[:2], axis=1)
    return np.stack(metrics.precision_recall_curve(y, scores, sample_weight=weight)[1::-1], axis=1)[::-1]


@pytest.mark.parametrize(("name", "area"), [("roc", "roc_auc_score"), ("precision_recall", "average_precision_score")])
def test_a_short_curve_is_drawn_whole(fm, ax, name, area):
    y, scores, _ = naive.problem(60)
    weight = 1.0 + np.arange(60) % 3
    assert getattr(fm.plot, name)(y, scores, sample_weight=weight, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), whole_curve(name, y, scores, weight), rtol=1e-12)
    assert ax.lines[0].get_label().endswith(f"{getattr(metrics, area)(y, scores, sample_weight=weight):.3f}")


@pytest.mark.large
@pytest.mark.parametrize("name", ["roc", "precision_recall"])
def test_a_long_curve_is_thinned_within_a_cell(fm, ax, name):
    y, scores, _ = naive.problem(300_000)
    drawn, whole = getattr(fm.plot, name)(y, scores, ax=ax).lines[0].get_xydata(), whole_curve(name, y, scores)
    kept = np.isin(whole @ [1, 1j], drawn @ [1, 1j])
    last_kept = np.maximum.accumulate(np.where(kept, np.arange(len(whole)), 0))
    assert len(drawn) < 25_000 and kept[0] and kept[-1]
    assert abs(whole - whole[last_kept]).max() < 1 / GRID


def test_the_steps_enclose_the_average_precision_and_models_share_a_chance_line(fm, ax):
    y, first, second = naive.problem(80)
    for scores in (first, second):
        fm.plot.precision_recall(y, scores, ax=ax)
    recall, precision = ax.lines[0].get_path().vertices.T
    assert np.trapezoid(precision, recall) == pytest.approx(metrics.average_precision_score(y, first), rel=1e-12)
    assert len(ax.lines) == 3 and ax.lines[1].get_ydata() == pytest.approx([y.mean()] * 2)


def test_calibration(fm, ax):
    y, logits, _ = naive.problem(500)
    drawn = fm.plot.calibration(y, naive.sigmoid(logits), ax=ax).lines[0].get_data()
    np.testing.assert_allclose(drawn[::-1], calibration_curve(y, naive.sigmoid(logits), n_bins=10), rtol=1e-12)
    error = fastmetrics.expected_calibration_error(y, naive.sigmoid(logits), n_bins=10)
    assert ax.lines[0].get_label() == f"10-bin ECE {error:.2g}"


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_confusion_matrix(fm, ax, normalize):
    arguments, options = ([0, 1, 2, 2, 2], [0, 2, 2, 2, 0]), {"labels": [2, 0, 1], "normalize": normalize}
    fm.plot.confusion_matrix(*arguments, **options, ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), metrics.confusion_matrix(*arguments, **options))
    assert [text.get_text() for text in ax.get_xticklabels()] == ["2", "0", "1"]


def test_a_calibration_plot_shows_the_share_of_each_bin(ax):
    scores = np.repeat([0.001, 0.55], [9990, 10])
    fastmetrics.plot.calibration(np.arange(10_000) >= 9995, scores, ax=ax, color="red")
    assert [text.get_text() for text in ax.texts] == ["100%", "0.1%"]
    crowded, sparse = ax.collections[0].get_sizes()
    assert crowded > 50 * sparse and ax.lines[0].get_color() == "red"
    y, logits, _ = naive.problem(500)
    options = {"n_bins": 4, "strategy": "quantile"}
    drawn = fastmetrics.plot.calibration(y, naive.sigmoid(logits), **options, ax=ax).lines[-1].get_data()
    np.testing.assert_allclose(drawn[::-1], calibration_curve(y, naive.sigmoid(logits), **options), rtol=1e-12)
    assert not ax.texts


@pytest.mark.parametrize("is_set_first", [False, True])
def test_a_roc_curve_on_a_logarithmic_axis(ax, is_set_first):
    y, scores, _ = naive.problem(100_000)
    if is_set_first:
        ax.set_xscale("log")
    fastmetrics.plot.roc(y, scores, ax=ax, linestyle=":").set_xscale("log")
    ax.figure.draw_without_rendering()
    box, (low, high) = ax.get_window_extent(), ax.get_xlim()
    assert box.width == pytest.approx(box.height) and 1e-6 < low < 1e-4 and 1 <= high < 2
    rates = np.unique(ax.lines[0].get_xdata())[1:]
    np.testing.assert_allclose(rates[:20], np.arange(1, 21) / (y == 0).sum())


def test_twenty_models_can_be_told_apart(ax):
    for _ in range(20):
        fastmetrics.plot.roc([0, 1], [0.1, 0.9], ax=ax)
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 21  # with the line of chance


def test_a_long_legend_fits_a_new_figure():
    scores, ax = np.linspace(0, 1, 100), None
    for model in range(20):
        ax = fastmetrics.plot.calibration(scores > 0.3, scores, label=f"model {model}", ax=ax)
    ax.figure.canvas.draw()
    drawn, page = ax.get_tightbbox(), ax.figure.bbox
    pyplot.close(ax.figure)
    assert page.x0 <= drawn.x0 and drawn.x1 <= page.x1


def test_equal_shares_are_not_written_out(ax):
    scores = np.linspace(0, 0.01, 1000)
    fastmetrics.plot.calibration(scores > 0.009, scores, strategy="quantile", ax=ax)
    assert not ax.texts and len(set(ax.collections[0].get_sizes())) == 1


def test_the_numbers_of_a_confusion_plot_stand_out(ax):
    def luminance(colour):
        linear = [x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in matplotlib.colors.to_rgb(colour)]
        return np.dot(linear, [0.2126, 0.7152, 0.0722]) + 0.05

    cells = np.arange(100)
    fastmetrics.plot.confusion_matrix(cells // 10, cells % 10, sample_weight=cells + 1, ax=ax)
    for text, weight in zip(ax.texts, cells + 1, strict=True):
        darker, lighter = sorted([luminance(text.get_color()), luminance(ax.images[0].to_rgba(weight))])
        assert lighter / darker >= 4.5


def test_residuals(fm, ax, monkeypatch):
    monkeypatch.setattr(density, "CHUNK_ROWS", 1000)
    _, true, predicted = naive.problem(2500)
    image = fm.plot.residuals(true, predicted, ax=ax).images[0]
    counts, up, across = np.histogram2d(true - predicted, predicted, bins=50)
    np.testing.assert_array_equal(image.get_array().filled(0), counts)
    assert image.get_extent() == pytest.approx([*across[[0, -1]], *up[[0, -1]]], rel=1e-12)


def test_residuals_without_spread(fm, ax):
    assert fm.plot.residuals([3.0, 3.0], [3.0, 3.0], ax=ax).images[0].get_array().max() == 2


@pytest.mark.parametrize("name", ["roc", "precision_recall", "calibration"])
def test_names_of_models_stay_text(ax, name):
    for label in AWKWARD:
        getattr(fastmetrics.plot, name)([0, 1], [0.2, 0.7], label=label, ax=ax)
    drawn = drawn_texts(ax)
    assert [label for label in AWKWARD if f">{label} (" not in drawn] == []


def test_names_of_classes_stay_text(ax):
    drawn = drawn_texts(fastmetrics.plot.confusion_matrix(AWKWARD, AWKWARD, ax=ax))
    assert [drawn.count(f">{label}</text>") for label in AWKWARD] == [2] * len(AWKWARD)


@pytest.mark.parametrize(
    ("name", "arguments", "options", "message"),
    [
        ("roc", ([1, 1], [0.1, 0.2]), {}, "both positive and negative"),
        ("calibration", ([0, 1], [0.1, 2.0]), {}, "y_score must hold probabilities"),
        ("confusion_matrix", ([0, 1], [0, 1]), {"sample_weight": [1.0, -1.0]}, "not be negative"),
        ("residuals", ([0.0, np.nan], [0.0, 1.0]), {}, "y_true must be finite"),
        ("residuals", ([np.nan, 0.0], [0.0, 1.0]), {}, "y_true must be finite"),
        ("residuals", (np.ones((2, 2)), np.ones((2, 2))), {}, "one value for each row"),
    ],
)
def test_bad_input_opens_no_figure(fm, name, arguments, options, message):
    figures = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        getattr(fm.plot, name)(*arguments, **options)
    assert pyplot.get_fignums() == figures


def test_only_the_plots_are_public():
    public = [name for name in dir(fastmetrics.plot) if not name.startswith("_")]
    assert public == ["calibration", "comparison", "confusion_matrix", "gains", "precision_recall", "residuals", "roc"]


def test_matplotlib_is_imported_on_use():
    subprocess.run(
        [sys.executable, "-c", "import sys, fastmetrics; assert 'matplotlib' not in sys.modules"], check=True
    )


def test_the_message_without_matplotlib():
    with imported_as("matplotlib", None), pytest.raises(ImportError, match=r'pip install "PATH\[plot\]"'):
        fastmetrics.plot.roc([0, 1], [0.1, 0.2])
