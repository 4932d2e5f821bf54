"""The forest plot of a comparison."""

from collections.abc import Sequence

import numpy as np

from .._backends.view import Array
from .._errors import OptionError
from .._evaluators.comparison_view import COLOURS, Layout, shortened, surest
from .._evaluators.model_comparison import ModelComparison
from .canvas import AS_TEXT, GUIDE_STYLE, Axes, matplotlib_module

MAX_SEGMENTS = 25
LINE_INCHES, MARGIN_INCHES, WIDTH_INCHES = 0.24, 1.5, 7.0
UNSURE_COLOUR, SHIFT_COLOUR = "0.45", "C0"
MODELS_HEIGHT = 0.7  # of a segment's line, over which its models are spread
_DIRECTIONS = {True: " (higher is better)", False: " (lower is better)", None: ""}


def _chosen(result: ModelComparison, layout: Layout, rows: Array) -> Array:
    """The rows of shape (segments, models) that fit: first the sure differences, and then the largest segments."""
    if len(rows) <= MAX_SEGMENTS:
        return rows
    is_sure: Array = np.zeros(len(rows), bool)
    if layout.has_differences:
        is_sure = np.isin(rows, surest(result, layout, rows.reshape(-1), MAX_SEGMENTS)).any(axis=1)
    chosen = rows[np.lexsort((-result["n"][rows[:, 0]], ~is_sure))[:MAX_SEGMENTS]]
    return chosen[np.argsort(-result["difference" if layout.has_differences else "estimate"][chosen[:, 0]])]


def _draw_model(
    ax: Axes, result: ModelComparison, layout: Layout, rows: Array, heights: Array, colour: str | None
) -> None:
    """A dot is filled unless its difference is unsure, and is a cross if it has no interval."""
    names = (
        ("difference", "difference_low", "difference_high") if layout.has_differences else ("estimate", "low", "high")
    )
    values, low, high = (result[name][rows] for name in names)
    verdicts = [layout.verdict(result, row) if layout.has_differences else "estimate" for row in rows]
    colours = np.array([colour or COLOURS.get(each, SHIFT_COLOUR if each else UNSURE_COLOUR) for each in verdicts])
    faces, has_none = np.where(np.array(verdicts) == "", "white", colours), np.isnan(low)
    ax.hlines(heights, low, high, colors=list(colours), linewidth=1.5)
    dots = np.where(has_none, np.nan, values)
    ax.scatter(dots, heights, s=24, c=list(faces), edgecolors=list(colours), zorder=3)
    ax.plot(values[has_none], heights[has_none], "x", color=colour or UNSURE_COLOUR, markersize=5)


def _name_segments(ax: Axes, result: ModelComparison, rows: Array) -> None:
    slicings = result["by"][rows]
    has_several = len(set(slicings[1:])) > 1
    names = [shortened(segment) for segment in result["segment"][rows]]
    names[1:] = [
        f"{shortened(by)}: {name}" if has_several else name for by, name in zip(slicings[1:], names[1:], strict=True)
    ]
    ax.set_yticks(range(len(rows)), names, **AS_TEXT)
    ax.get_yticklabels()[0].set_fontweight("bold")
    ax.set_ylabel("" if has_several or len(rows) == 1 else shortened(slicings[1]), **AS_TEXT)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    sizes = ax.secondary_yaxis("right")
    sizes.set_yticks(range(len(rows)), [f"n = {n:,}" for n in result["n"][rows]], size="small", color=UNSURE_COLOUR)
    sizes.tick_params(length=0)
    ax.axhline(0.5, color="0.8", linewidth=0.8)


def _title(layout: Layout, shown: int, segments: int) -> str:
    title = f"{layout.confidence_level * 100:g}% intervals"
    title += ", filled where the difference is sure" if layout.has_differences else ""
    if shown == segments:
        return title
    return f"{title}\n{shown} of {segments:,} segments: the {'surest, then the ' * layout.has_differences}largest"


def _explain(ax: Axes, layout: Layout, metric: str, models: list[str]) -> None:
    subject = "" if len(models) > 1 else f" of {models[0]}"
    if layout.has_differences:
        subject += f" minus that of {shortened(layout.baseline or '')}"
        ax.axvline(0, **GUIDE_STYLE)
    ax.set_xlabel(f"{shortened(metric)}{subject}{_DIRECTIONS[layout.directions[metric]]}", **AS_TEXT)
    if len(models) > 1:
        handles = [
            matplotlib_module("lines").Line2D([], [], color=f"C{place}", marker="o") for place in range(len(models))
        ]
        for text in ax.legend(handles, models, fontsize="small").get_texts():
            text.update(AS_TEXT)


def comparison(
    result: ModelComparison, metric: str, *, by: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw one metric's intervals, overall and by segment. With a baseline they are those of the differences.

    Of more than 25 segments, it shows those that differ most surely and then the largest, in the order of their values.
    A value that has no interval is a cross.

    Parameters
    ----------
    result : ModelComparison
        What an evaluator's `compare` returned.
    metric : str
        The name of one of its metrics.
    by : str or tuple of str, optional
        The keys of one of its slicings. By default, all are drawn.
    ax : matplotlib Axes, optional
        Where to draw. By default, in a new figure.

    Returns
    -------
    matplotlib Axes
        The axes that it drew on.

    See Also
    --------
    Evaluator.compare : Makes the comparison.

    Examples
    --------
    >>> data = {"y": [1, 2, 3, 4] * 20, "p": [1, 3, 3, 2] * 20, "shop": ["a", "b"] * 40}
    >>> result = fm.RegressionEvaluator().compare(data, target="y", predictions=["p"], by=["shop"])
    >>> [label.get_text() for label in fm.plot.comparison(result, "mean_absolute_error").get_yticklabels()]
    ['overall', 'a', 'b']
    """
    if not isinstance(result, ModelComparison):
        raise OptionError(f"result must be what an evaluator's compare returned, not a {type(result).__name__}.")
    layout = result._layout
    if not isinstance(metric, str) or metric not in layout.directions:
        raise OptionError(f"metric must be one of {list(layout.directions)}, not {metric!r}.")
    models = layout.challengers or [0]
    rows = layout.rows()[:, models, list(layout.directions).index(metric)]
    segments = range(len(rows)) if by is None else layout.find(by if isinstance(by, list | tuple) else [by])[1]
    candidates = rows[max(segments.start, 1) : segments.stop]
    rows = np.concatenate([rows[:1], _chosen(result, layout, candidates)])
    if ax is None:
        height = MARGIN_INCHES + LINE_INCHES * len(rows) * max(1, len(models) / 1.5)
        ax = matplotlib_module("pyplot").subplots(figsize=(WIDTH_INCHES, height), layout="constrained")[1]
    names = [shortened(layout.models[model]) for model in models]
    for place in range(len(models)):
        heights = np.arange(len(rows)) + MODELS_HEIGHT * ((place + 0.5) / len(models) - 0.5)
        _draw_model(ax, result, layout, rows[:, place], heights, f"C{place}" if len(models) > 1 else None)
    _name_segments(ax, result, rows[:, 0])
    _explain(ax, layout, metric, names)
    ax.set_title(_title(layout, len(rows) - 1, len(candidates)), size="medium", loc="left")
    return ax


comparison.__module__ = "fastmetrics.plot"
