"""The plots. Each reduces its rows where they live, and only then touches the axes."""

from collections.abc import Callable
from math import ceil, isqrt
from typing import Any

import numpy as np

from .._aggregations import needs
from .._aggregations.areas.totals import AreaTable, area_totals
from .._aggregations.vocabulary import Label
from .._backends.view import Array
from .._errors import undefined_as_nan
from .._formulas.drawing import precision_recall_corner, roc_corner
from .._formulas.language import Formula
from .._inputs.arrays import ArrayLike
from .._inputs.checks import require_vector
from .._metrics.entry import Arguments, Decorator, Result, publish
from .._metrics.labels.confusion import confusion_need, matrix_of, normalized
from .._metrics.options import NONE, NORMALIZE, RULES, Allowed, Normalize
from .._metrics.scores.calibration import BIN_RULES, Strategy, calibration_errors, curve_of, of_bins, two_classes
from .._metrics.scores.lift import lift_table
from .._metrics.spec import Declaration
from .._metrics.targets import binary, named_positive
from .._tasks.calls.labels import PredictedLabels
from .._tasks.calls.reading import AnyScores, read_classes, read_scores
from .._tasks.calls.scores import refuse_negative
from .._tasks.calls.values import Values
from .canvas import (
    AS_TEXT,
    Axes,
    axes_or_new,
    draw_curve,
    draw_guide,
    draw_legend,
    draw_shares,
    matplotlib_module,
    readable_on,
)
from .density import residual_counts

NAME = Allowed(lambda value: isinstance(value, str), "a string") | NONE
MAX_WRITTEN_CLASSES = 15  # with more, the numbers no longer fit their cells
MAX_TICKS = 20
CHARACTERS_ACROSS = 50  # about as many as fit along an axis
MIN_CELLS, MAX_CELLS = 20, 150  # along each side of the residuals' grid


def plot(**own_rules: Allowed) -> Decorator:
    """Publish a function of `fastmetrics.plot`."""

    def wrap(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        call = publish(function, Declaration(otherwise="it draws a picture"), RULES | own_rules)
        call.__module__ = "fastmetrics.plot"
        return call

    return wrap


def _binary_rows(y_true: ArrayLike, y_score: ArrayLike, sample_weight: ArrayLike | None) -> AnyScores:
    """Read labels and scores whose weights are not negative."""
    return read_scores(y_true, y_score, sample_weight, negative_weights=False)


def _thinned(rows: AnyScores, pos_label: Label | None, corner: Formula) -> tuple[list[Array], AreaTable]:
    """The points of a curve that show, on the host, and the areas under the whole of it."""
    (curves,) = binary(rows, named_positive(pos_label)).summarize([needs.Curves()])
    (ranks,) = curves.each()
    if not all(ranks.totals()):
        raise ValueError("A curve needs both positive and negative rows, but y_true has only one kind.")
    points = [ranks.backend.to_host(part) for part in ranks.points(corner, thin=True)]
    return points, AreaTable(*area_totals(*ranks.areas()))


@plot(label=NAME)
def roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the ROC curve, with its area in the legend.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    label : str, optional
        The model's name in the legend.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.
    **style
        Keywords for matplotlib's line, such as `color`.

    Returns
    -------
    matplotlib Axes
        Pass it as `ax` to add another model.

    See Also
    --------
    roc_curve : The points of the curve.
    plot.precision_recall : A curve that shows more when positives are rare.

    Examples
    --------
    >>> ax = fm.plot.roc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8], label="forest")
    >>> ax.get_legend().get_texts()[0].get_text()
    'forest (AUC 0.750)'
    """
    (fpr, tpr), areas = _thinned(_binary_rows(y_true, y_score, sample_weight), pos_label, roc_corner)
    ax = axes_or_new(ax)
    draw_curve(ax, fpr, tpr, label, f"AUC {areas.roc:.3f}", style)
    draw_guide(ax, (0.0, 1.0), "Chance")
    draw_legend(ax, "lower right")
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    return ax


@plot(label=NAME)
def precision_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw precision against recall, in steps whose area is the average precision, and the level of chance.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    label : str, optional
        The model's name in the legend.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.
    **style
        Keywords for matplotlib's line, such as `color`.

    Returns
    -------
    matplotlib Axes
        Pass it as `ax` to add another model.

    See Also
    --------
    precision_recall_curve : The points of the curve.
    average_precision_score : The area in the legend.

    Examples
    --------
    >>> ax = fm.plot.precision_recall([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['AP 0.833', 'Chance (0.5)']
    """
    rows = _binary_rows(y_true, y_score, sample_weight)
    (recall, precision), areas = _thinned(rows, pos_label, precision_recall_corner)
    steps = {} if "ds" in style else {"drawstyle": "steps-pre"}  # matplotlib refuses a keyword beside its alias
    chance = areas.positives / (areas.positives + areas.negatives)
    ax = axes_or_new(ax)
    draw_curve(ax, recall, precision, label, f"AP {areas.precision_sum / areas.positives:.3f}", steps | style)
    level = round(chance, 12)  # so that models whose sums of weights differ only in rounding share one line
    draw_guide(ax, (level, level), f"Chance ({chance:.3g})")
    draw_legend(ax, "best")
    ax.set(xlabel="Recall", ylabel="Precision")
    return ax


@plot(label=NAME, **BIN_RULES)
def calibration(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    n_bins: int = 10,
    strategy: Strategy = "uniform",
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the calibration curve with its bins' calibration error in the legend.

    Each dot's area shows its bin's share of the rows, because a rare class can leave most bins nearly empty.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row, of at most two classes.
    y_score : array of shape (n_rows,)
        The probability of the positive class.
    n_bins : int from 1 to 2**24, default 10
        The number of bins. A probability on an edge belongs to the bin below it.
    strategy : {'uniform', 'quantile'}, default 'uniform'
        Whether the bins are equally wide, or hold equal weight.
    pos_label : label, optional
        The positive class. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    label : str, optional
        The model's name in the legend.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.
    **style
        Keywords for matplotlib's line, such as `color`.

    Returns
    -------
    matplotlib Axes
        Pass it as `ax` to add another model.

    See Also
    --------
    calibration_curve : The points of the curve.
    expected_calibration_error : The figure in the legend.

    Examples
    --------
    >>> ax = fm.plot.calibration([0, 1, 1, 1], [0.75, 0.75, 0.75, 0.75])
    >>> ax.lines[0].get_xydata().tolist()
    [[0.75, 0.75]]
    """
    rows = two_classes(_binary_rows(y_true, y_score, sample_weight), pos_label)
    bins = of_bins(rows.task, n_bins, strategy, lambda totals: totals).of(rows)
    shares, probabilities = curve_of(bins)
    error = f"{n_bins}-bin ECE {calibration_errors(bins[None])[0]:.2g}"
    ax = axes_or_new(ax)
    line = draw_curve(ax, probabilities, shares, label, error, style)
    weights = bins[:, 0]
    draw_shares(ax, line, weights[weights != 0] / weights.sum())
    draw_guide(ax, (0.0, 1.0), "Calibrated")
    draw_legend(ax, "best", "Dot area: share of the rows")
    ax.set(xlabel="Mean predicted probability", ylabel="Share of positives")
    return ax


@plot(label=NAME, n_bins=BIN_RULES["n_bins"])
def gains(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    n_bins: int = 100,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """Draw the share of the positives that each share of the rows finds, with the lift of the best tenth or so.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_score : array of shape (n_rows,)
        Scores that rise with the chance of the positive class. Only their order matters.
    n_bins : int from 1 to 2**24, default 100
        The number of equal steps along the rows.
    pos_label : label, optional
        The positive class, against all the others. The default is 1, if the labels are 0 and 1 or -1 and 1.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    label : str, optional
        The model's name in the legend.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.
    **style
        Keywords for matplotlib's line, such as `color`.

    Returns
    -------
    matplotlib Axes
        Pass it as `ax` to add another model.

    See Also
    --------
    lift_table : The points of the curve.

    Examples
    --------
    >>> ax = fm.plot.gains([1, 0, 0, 0], [0.9, 0.5, 0.3, 0.1], n_bins=2)
    >>> ax.lines[0].get_xydata().tolist()
    [[0.0, 0.0], [0.5, 1.0], [1.0, 1.0]]
    """
    with undefined_as_nan():
        table = lift_table(y_true, y_score, n_bins=n_bins, pos_label=pos_label, sample_weight=sample_weight)
    if not table["positives"].any():
        raise ValueError("A curve of gains needs positive rows, but y_true has none.")
    shares, bins = np.linspace(0, 1, n_bins + 1), ceil(n_bins / 10)
    lift = f"lift {table['cumulative_lift'][bins - 1]:.3g} at {shares[bins]:.0%}"
    ax = axes_or_new(ax)
    draw_curve(ax, shares, np.append(0, table["cumulative_gain"]), label, lift, style)
    draw_guide(ax, (0.0, 1.0), "Chance")
    draw_legend(ax, "lower right")
    ax.set(xlabel="Share of the rows, from the highest score", ylabel="Share of the positives")
    return ax


def _written(value: float) -> str:
    """A cell's count or share, in few enough digits to fit."""
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def _write_cells(ax: Axes, image: Any, matrix: Array) -> None:
    size = "medium" if len(matrix) <= 6 else "x-small"
    for (row, column), value in np.ndenumerate(matrix):
        colour = readable_on(image.to_rgba(value))
        ax.text(column, row, _written(value), ha="center", va="center", color=colour, size=size)


def _name_classes(ax: Axes, classes: list[Label]) -> None:
    places = range(0, len(classes), ceil(len(classes) / MAX_TICKS))
    names = [str(classes[place]) for place in places]
    crowded = len(names) * (max(map(len, names)) + 1) > CHARACTERS_ACROSS
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(places, names, **AS_TEXT, **slant)
    ax.set_yticks(places, names, **AS_TEXT)


@plot(normalize=NORMALIZE)
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    normalize: Normalize | None = None,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the confusion matrix, with its numbers if they fit and otherwise with a colour bar.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The true label of each row.
    y_pred : array of shape (n_rows,)
        The predicted label of each row.
    labels : array of shape (n_classes,), optional
        The classes, in order. Rows with any other label are left out. By default, those that occur, sorted.
    normalize : {'true', 'pred', 'all'} or None, default None
        Whether to divide by the total of each true class, of each predicted class, or of the whole matrix.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, which must not be negative. By default every row counts once.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    See Also
    --------
    confusion_matrix : The numbers themselves.

    Examples
    --------
    >>> ax = fm.plot.confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> [text.get_text() for text in ax.texts]
    ['1', '0', '1', '1']
    """
    rows = read_classes(y_true, y_pred, sample_weight)
    if isinstance(rows, PredictedLabels):
        refuse_negative(rows.weight)
    (confusion,) = rows.summarize([confusion_need(labels)])
    matrix = normalized(matrix_of(confusion), normalize)[0]
    ax = axes_or_new(ax)
    image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=matrix.max() or 1)
    if len(matrix) <= MAX_WRITTEN_CLASSES:
        _write_cells(ax, image, matrix)
    else:
        ax.figure.colorbar(image, ax=ax)
    _name_classes(ax, confusion.classes)
    ax.set(xlabel="Predicted", ylabel="True")
    return ax


@plot()
def residuals(y_true: ArrayLike, y_pred: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the density of ``y_true - y_pred`` against the prediction. Colour is logarithmic, so single rows show.

    Parameters
    ----------
    y_true : array of shape (n_rows,)
        The target values.
    y_pred : array of shape (n_rows,)
        The predicted values.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that were drawn on.

    See Also
    --------
    mean_error : The bias, which is minus the mean residual.
    root_mean_squared_error : The size of the residuals.

    Examples
    --------
    >>> ax = fm.plot.residuals([1.0, 2.0, 4.0], [1.5, 2.0, 3.0])
    >>> list(ax.images[0].get_extent())
    [1.5, 3.0, -0.5, 1.0]
    """
    rows = Values.read(y_true, y_pred)
    require_vector(rows.predicted)
    cells = min(max(isqrt(rows.n_rows), MIN_CELLS), MAX_CELLS)
    counts, across, up = residual_counts(rows, cells)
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
