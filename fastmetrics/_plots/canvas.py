"""Everything that the plots need of matplotlib, which is imported only here and only on use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from .._backends.view import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any

#: Text properties under which a label is shown as it is, not read as mathematics.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE_POINTS = 100
GUIDE_STYLE: dict[str, Any] = {"linestyle": "--", "linewidth": 1, "color": "0.55", "zorder": 1.5}
MARGIN = 0.02
REPEATED_STYLES = (":", "-.", "--")
MAX_ENTRIES_INSIDE = 8  # a longer legend would hide the curves
SMALLEST_DOT, LARGEST_DOT = 4.0, 400.0  # areas, in square points
MAX_WRITTEN_SHARES = 20
#: Attributes that mark what we drew.
_CURVE, _GUIDE, _SHARE = "_fastmetrics_curve", "_fastmetrics_guide", "_fastmetrics_share"


def matplotlib_module(name: str) -> Any:
    """Import a part of matplotlib, or say how to get it."""
    try:
        import_module("matplotlib")
    except ImportError as error:
        cure = (
            'Install this package with its plot extra: pip install "PATH[plot]", where PATH is your copy of the source.'
        )
        raise ImportError(f"Plots need matplotlib. {cure}") from error
    return import_module(f"matplotlib.{name}")


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure."""
    return matplotlib_module("pyplot").subplots(layout="compressed")[1] if ax is None else ax


def _lowest_drawn(ax: Axes) -> float:
    """The smallest position above 0 that has been drawn, or a half if that is less."""
    return float(min(ax.dataLim.minposx, 0.5))


def draw_guide(ax: Axes, heights: tuple[float, float], name: str) -> None:
    """Draw a dashed reference line across the unit square, unless an earlier plot did."""
    if any(getattr(line, _GUIDE, None) == heights for line in ax.lines):
        return
    across = np.array([0.0, 1.0])
    if heights[0] != heights[1]:
        # A sloping line bends on a logarithmic axis, and cannot reach 0 there, so it takes many points.
        across = np.append(0, np.geomspace(_lowest_drawn(ax), 1, GUIDE_POINTS))
    (line,) = ax.plot(across, np.interp(across, (0, 1), heights), label=name, **GUIDE_STYLE)
    setattr(line, _GUIDE, heights)


def draw_curve(ax: Axes, x: Array, y: Array, label: str | None, figure: str, style: dict[str, Any]) -> Any:
    """Draw a model's line in the unit square, labelled with its name and a figure of merit."""
    (line,) = ax.plot(x, y, label=f"{label} ({figure})" if label else figure, **style)
    same_color = matplotlib_module("colors").same_color
    repeats = sum(hasattr(each, _CURVE) and same_color(each.get_color(), line.get_color()) for each in ax.lines)
    if repeats and not style.keys() & {"c", "color", "ls", "linestyle"}:  # matplotlib has run out of colours
        line.set_linestyle(REPEATED_STYLES[(repeats - 1) % len(REPEATED_STYLES)])
    setattr(line, _CURVE, True)
    # Limits and an aspect that are left to matplotlib still suit the axes if their scale is or becomes logarithmic.
    ax.update_datalim([(0, 0), (1, 1)])
    ax.margins(MARGIN)
    ax.set_box_aspect(1)
    return line


def draw_shares(ax: Axes, line: Any, shares: Array) -> None:
    """Put a dot on each point of a line, with an area that shows its share.

    A lone model's shares are also written out, unless they are all alike, as those of quantile bins are.
    """
    areas = np.maximum(LARGEST_DOT * shares, SMALLEST_DOT)
    x, y = line.get_data()
    ax.scatter(x, y, s=areas, color=line.get_color(), alpha=0.6, linewidths=0, clip_on=False)
    for text in [text for text in ax.texts if hasattr(text, _SHARE)]:
        text.remove()
    if sum(hasattr(each, _CURVE) for each in ax.lines) > 1 or len(shares) > MAX_WRITTEN_SHARES:
        return
    percents = [float(f"{100 * share:.2g}") for share in shares]  # two digits, and then written without an exponent
    if len(percents) > 1 and len(set(percents)) == 1:
        return
    for point, percent, area in zip(line.get_xydata(), percents, areas, strict=True):
        offset = 2 + area**0.5 / 2
        text = ax.annotate(f"{percent:g}%", point, (offset, 2), textcoords="offset points", size="x-small", **AS_TEXT)
        setattr(text, _SHARE, True)


def readable_on(background: tuple[float, ...]) -> str:
    """Black or white, whichever contrasts more with an sRGB colour. That is always by more than 4.5 to 1."""
    channels = np.array(background[:3])
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    luminance = linear @ (0.2126, 0.7152, 0.0722)
    return "black" if (luminance + 0.05) / 0.05 > 1.05 / (luminance + 0.05) else "white"


def draw_legend(ax: Axes, place: str, title: str | None = None) -> None:
    """List our curves, even those whose leading underscore would hide them, and then all else that has a label."""
    curves = [line for line in ax.lines if hasattr(line, _CURVE)]
    handles = curves + [handle for handle in ax.get_legend_handles_labels()[0] if handle not in curves]
    layout: dict[str, Any] = {"loc": place}
    if len(handles) > MAX_ENTRIES_INSIDE:
        layout = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "x-small"}
    names = [str(handle.get_label()) for handle in handles]
    legend = ax.legend(handles, names, title=title, title_fontsize="small", **layout)
    for text in legend.get_texts()[: len(curves)]:
        text.update(AS_TEXT)
