"""Everything that the plots need of matplotlib, which is imported only here and only on use."""

from importlib import import_module
from typing import Any

from .._backends.view import Array

Axes = Any  # matplotlib's

#: Text properties under which a label is shown as it is, not read as mathematics.
AS_TEXT = {"parse_math": False, "usetex": False}
_CURVE, _GUIDE = "_fastmetrics_curve", "_fastmetrics_guide"  # attributes that mark our lines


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
    return matplotlib_module("pyplot").subplots(layout="constrained")[1] if ax is None else ax


def draw_guide(ax: Axes, heights: tuple[float, float], name: str) -> None:
    """Draw a dashed reference line across the unit square, unless an earlier plot did."""
    if not any(getattr(line, _GUIDE, None) == heights for line in ax.lines):
        (line,) = ax.plot((0, 1), heights, linestyle="--", linewidth=1, color="0.55", label=name, zorder=1.5)
        setattr(line, _GUIDE, heights)


def draw_curve(ax: Axes, x: Array, y: Array, label: str | None, figure: str, **style: Any) -> None:
    """Draw a model's line in the unit square, labelled with its name and a figure of merit."""
    (line,) = ax.plot(x, y, label=f"{label} ({figure})" if label else figure, **style)
    setattr(line, _CURVE, True)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")


def draw_legend(ax: Axes, place: str) -> None:
    """List our curves, even those whose leading underscore would hide them, and then all else that has a label."""
    curves = [line for line in ax.lines if hasattr(line, _CURVE)]
    handles = curves + [handle for handle in ax.get_legend_handles_labels()[0] if handle not in curves]
    legend = ax.legend(handles, [handle.get_label() for handle in handles], loc=place)
    for text in legend.get_texts()[: len(curves)]:
        text.update(AS_TEXT)
