"""The plots. Each reduces its rows where they live, and only then touches the axes."""

from math import isqrt

import numpy as np

from .._analysis.calibration import filled_bins
from .._analysis.entry import binary_rows, decision, refuse_negative
from .._backends.protocol import Areas
from .._backends.view import Array
from .._formulas.drawing import precision_recall_corner, roc_corner
from .._formulas.language import Formula
from .._formulas.ranking import step_areas
from .._inputs.arrays import ArrayLike
from .._inputs.checks import require_vector
from .._metrics.areas import whole_roc_area
from .._metrics.confusion import confusion_of
from .._metrics.options import NONE, Allowed, one_of
from .._metrics.targets import named_positive
from .._rows.labels import PredictedLabels
from .._rows.scores import Scores
from .._rows.values import Values
from .._summaries.coding import Label
from .canvas import AS_TEXT, Axes, axes_or_new, draw_curve, draw_guide, draw_legend, matplotlib_module
from .density import residual_counts

MODULE = "fastmetrics.plot"
NAME = Allowed(lambda value: isinstance(value, str), "a string") | NONE
CALIBRATION_BINS = 10
MAX_WRITTEN_CLASSES = 15  # with more, the numbers no longer fit their cells
MAX_TICKS = 20
MIN_CELLS, MAX_CELLS = 20, 150  # along each side of the residuals' grid


def _thinned(rows: Scores, pos_label: Label | None, corner: Formula) -> tuple[list[Array], Areas]:
    """The points of a curve that show, on the host, and the areas under the whole of it."""
    ranks = rows.ranks(named_positive(pos_label))
    if not all(totals := ranks.totals()):
        raise ValueError("A curve needs both positive and negative rows, but y_true has only one kind.")
    discordance, precision_sum = ranks.sum_steps(step_areas).terms()
    points = [ranks.backend.to_host(part) for part in ranks.points(corner, thin=True)]
    return points, Areas(*totals, discordance, precision_sum)


@decision("y_score", MODULE, label=NAME)
def roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve, with its area in the legend.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `roc_curve`. Weights must not be negative.
    label : a string or None, default None
        The model's name in the legend.
    ax : matplotlib Axes or None, default None
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> ax = fm.plot.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], label="forest")
    >>> ax.get_legend().get_texts()[0].get_text()
    'forest (AUC 0.750)'
    """
    (fpr, tpr), areas = _thinned(binary_rows(y_true, y_score, sample_weight, "y_score"), pos_label, roc_corner)
    ax = axes_or_new(ax)
    draw_curve(ax, fpr, tpr, label, f"AUC {whole_roc_area(areas):.3f}")
    draw_guide(ax, (0.0, 1.0), "Chance")
    draw_legend(ax, "lower right")
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    return ax


@decision("y_score", MODULE, label=NAME)
def precision_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw precision against recall, in steps whose area is the average precision, and the level of chance.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `precision_recall_curve`. Weights must not be negative.
    label : a string or None, default None
        The model's name in the legend.
    ax : matplotlib Axes or None, default None
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> ax = fm.plot.precision_recall([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['AP 0.833', 'Chance (0.5)']
    """
    rows = binary_rows(y_true, y_score, sample_weight, "y_score")
    (recall, precision), areas = _thinned(rows, pos_label, precision_recall_corner)
    chance = areas.positives / (areas.positives + areas.negatives)
    ax = axes_or_new(ax)
    draw_curve(ax, recall, precision, label, f"AP {areas.precision_sum / areas.positives:.3f}", drawstyle="steps-pre")
    draw_guide(ax, (round(chance, 12),) * 2, f"Chance ({chance:.3g})")  # models' sums of weights differ in rounding
    draw_legend(ax, "best")
    ax.set(xlabel="Recall", ylabel="Precision")
    return ax


@decision("y_score", MODULE, label=NAME)
def calibration(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the calibration curve in ten equally wide bins, with those bins' calibration error in the legend.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `calibration_curve`: the scores are probabilities.
    label : a string or None, default None
        The model's name in the legend.
    ax : matplotlib Axes or None, default None
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> ax = fm.plot.calibration([0, 1, 1, 1], [0.75, 0.75, 0.75, 0.75])
    >>> ax.lines[0].get_xydata().tolist()
    [[0.75, 0.75]]
    """
    rows = binary_rows(y_true, y_score, sample_weight, "y_score")
    weight, positives, probabilities = filled_bins(rows, pos_label, CALIBRATION_BINS, "uniform")
    error = f"{CALIBRATION_BINS}-bin ECE {abs(positives - probabilities).sum() / weight.sum():.3f}"
    ax = axes_or_new(ax)
    draw_curve(ax, probabilities / weight, positives / weight, label, error, marker="o", markersize=4)
    draw_guide(ax, (0.0, 1.0), "Calibrated")
    draw_legend(ax, "best")
    ax.set(xlabel="Mean predicted probability", ylabel="Share of positives")
    return ax


def _normalised(matrix: Array, normalize: str) -> Array:
    totals = matrix.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return matrix / np.where(totals == 0, 1, totals)


def _write_cells(ax: Axes, matrix: Array) -> None:
    size = "medium" if len(matrix) <= 6 else "x-small"
    for (row, column), value in np.ndenumerate(matrix):
        text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"
        colour = "white" if value > matrix.max() / 2 else "black"
        ax.text(column, row, text, ha="center", va="center", color=colour, size=size)


def _name_classes(ax: Axes, classes: list[Label]) -> None:
    places = range(0, len(classes), -(-len(classes) // MAX_TICKS))
    names = [str(classes[place]) for place in places]
    crowded = len(names) * (max(map(len, names)) + 1) > 50  # about as many characters as fit across
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(places, names, **AS_TEXT, **slant)
    ax.set_yticks(places, names, **AS_TEXT)


@decision("y_pred", MODULE, normalize=one_of("true", "pred", "all", None))
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    normalize: str | None = None,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the confusion matrix, with its numbers if they fit and otherwise with a colour bar.

    Parameters
    ----------
    y_true, y_pred, labels, normalize, sample_weight
        As in `fastmetrics.confusion_matrix`. Weights must not be negative.
    ax : matplotlib Axes or None, default None
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> ax = fm.plot.confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> [text.get_text() for text in ax.texts]
    ['1', '0', '1', '1']
    """
    rows = PredictedLabels.of(y_true, y_pred, sample_weight, multilabel=False)
    refuse_negative(rows.weight)
    confusion = confusion_of(rows, labels)
    matrix = confusion.matrix if normalize is None else _normalised(confusion.matrix, normalize)
    ax = axes_or_new(ax)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=matrix.max() or 1)
    if len(matrix) <= MAX_WRITTEN_CLASSES:
        _write_cells(ax, matrix)
    else:
        ax.figure.colorbar(image, ax=ax)
    _name_classes(ax, confusion.classes)
    ax.set(xlabel="Predicted", ylabel="True")
    return ax


@decision("y_pred", MODULE)
def residuals(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the density of ``y_true - y_pred`` against the prediction. Colour is logarithmic, so single rows show.

    Parameters
    ----------
    y_true, y_pred : arrays
        One true value and one prediction for each row.
    ax : matplotlib Axes or None, default None
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> ax = fm.plot.residuals([1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
    >>> list(ax.images[0].get_extent())
    [1.5, 3.0, -0.5, 1.0]
    """
    rows = Values.of(y_true, y_pred)
    require_vector(rows.predicted)
    counts, across, up = residual_counts(rows, min(max(isqrt(rows.n_rows), MIN_CELLS), MAX_CELLS))
    ax = axes_or_new(ax)
    scale = matplotlib_module("colors").LogNorm(1, max(10, counts.max()))
    shown = np.ma.masked_equal(counts, 0)
    image = ax.imshow(shown, norm=scale, extent=(*across, *up), origin="lower", aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Rows")
    ax.axhline(0, linestyle="--", linewidth=1, color="0.4")
    ax.use_sticky_edges = False  # a margin keeps the outermost rows clear of the frame
    ax.autoscale()
    ax.set(xlabel="Prediction", ylabel="Residual (true - predicted)")
    return ax
