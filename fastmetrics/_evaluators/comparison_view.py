"""Chooses the rows of a `ModelComparison` that are worth reading, and writes them as text or as HTML."""

from collections.abc import Mapping, Sequence
from html import escape
from math import floor, isfinite, isnan, log10
from typing import Any, NamedTuple

import numpy as np

from .._backends.view import Array

OVERALL = "overall"
MAX_SEGMENT_ROWS = 12
MAX_CHARACTERS = 36  # of a name
COLOURS = {"better": "#1a8a5a", "worse": "#d1402b"}  # legible on light and on dark
_NUMERIC = frozenset(["n", "baseline", "estimate", "difference", "p", "q"])

Columns = Mapping[str, Array]


class Layout(NamedTuple):
    """What the rows of a comparison stand for."""

    slicings: list[tuple[tuple[str, ...], int]]  #: the keys of each, and its number of segments
    models: list[str]
    directions: dict[str, bool | None]
    baseline: str | None
    confidence_level: float

    def rows(self) -> Array:
        """The number of each row, in the shape (segments, models, metrics)."""
        shape = sum(size for _, size in self.slicings), len(self.models), len(self.directions)
        return np.arange(np.prod(shape)).reshape(shape)

    def find(self, keys: Sequence[Any]) -> tuple[int, range]:
        """The place of the slicing by some keys, and the numbers of its segments."""
        first = 0
        for place, (names, size) in enumerate(self.slicings):
            if sorted(names) == sorted(map(str, keys)):
                return place, range(first, first + size)
            first += size
        raise ValueError(f"There is no slicing by {tuple(keys)}. There are {[names for names, _ in self.slicings]}.")

    @property
    def challengers(self) -> list[int]:
        """The places of the models that are not the baseline."""
        return [place for place, model in enumerate(self.models) if model != self.baseline]

    @property
    def has_differences(self) -> bool:
        """Whether some model is compared with a baseline."""
        return 0 < len(self.challengers) < len(self.models)

    def verdict(self, columns: Columns, row: int) -> str:
        """What is sure of a row's difference. The overall rows go by their p-value, and segments by their q-value."""
        is_overall = row < len(self.models) * len(self.directions)
        if not columns["pvalue" if is_overall else "qvalue"][row] <= 1 - self.confidence_level:
            return ""
        is_higher, higher_is_better = columns["difference"][row] > 0, self.directions[columns["metric"][row]]
        if higher_is_better is None:
            return "higher" if is_higher else "lower"
        return "better" if is_higher == higher_is_better else "worse"


class _Section(NamedTuple):
    title: str
    lines: list[dict[str, str]]  #: each maps the headings to its cells


def shortened(text: str) -> str:
    """A name on one short line."""
    text = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    return text if len(text) <= MAX_CHARACTERS else text[: MAX_CHARACTERS - 3] + "..."


def _number(value: float, width: float, sign: str = "") -> str:
    """A value with the digits that an interval of some width makes worth reading."""
    if not (isfinite(value) and 0 < width < np.inf):
        return "NaN" if isnan(value) else f"{value:{sign}.4g}"
    decimals = 1 - floor(log10(width))
    return f"{value:{sign}.{max(decimals, 0)}f}" if decimals <= 8 and abs(value) < 1e9 else f"{value:{sign}.4g}"


def _interval(low: float, high: float, sign: str = "") -> str:
    return "none" if isnan(low) else f"{_number(low, high - low, sign)} to {_number(high, high - low, sign)}"


def _line(columns: Columns, layout: Layout, row: int, is_overall: bool) -> dict[str, str]:
    own, heading = (
        {name: column[row] for name, column in columns.items()},
        f"{layout.confidence_level * 100:g}% interval",
    )
    line = (
        {} if is_overall else {"by": shortened(own["by"]), "segment": shortened(own["segment"]), "n": f"{own['n']:,}"}
    )
    line |= {"metric": shortened(own["metric"])} | (
        {"model": shortened(own["model"])} if len(layout.challengers) > 1 else {}
    )
    if not layout.has_differences:
        return line | {
            "estimate": _number(own["estimate"], own["high"] - own["low"]),
            heading: _interval(own["low"], own["high"]),
        }
    width, chance = own["difference_high"] - own["difference_low"], own["pvalue" if is_overall else "qvalue"]
    steps_to_baseline = layout.models.index(layout.baseline or "") - layout.models.index(own["model"])
    return line | {
        "baseline": _number(columns["estimate"][row + steps_to_baseline * len(layout.directions)], width),
        "estimate": _number(own["estimate"], width),
        "difference": _number(own["difference"], width, "+"),
        heading: _interval(own["difference_low"], own["difference_high"], "+"),
        "p" if is_overall else "q": "<0.001" if chance < 0.001 else _number(chance, 0.01),
        "": layout.verdict(columns, row),
    }


def surest(columns: Columns, layout: Layout, rows: Array, most: int) -> Array:
    """The rows that differ most surely. Better and worse take turns, so that many of one do not hide the other."""
    sure = rows[columns["qvalue"][rows] <= 1 - layout.confidence_level]
    sure = sure[np.argsort(columns["pvalue"][sure], kind="stable")]
    falls_with_merit = [metric for metric, direction in layout.directions.items() if direction is False]
    is_gain = (columns["difference"][sure] > 0) != np.isin(columns["metric"][sure], falls_with_merit)
    turns = np.where(is_gain, is_gain.cumsum(), (~is_gain).cumsum())
    return sure[np.sort(np.argsort(turns, kind="stable")[:most])]


def _spread_over_segments(columns: Columns, layout: Layout, sure: Array) -> Array:
    """Each segment gets a line for each model before any gets a second, since its metrics mostly tell one story."""
    _, firsts, owners = np.unique(sure // len(layout.directions), return_index=True, return_inverse=True)
    leading = surest(columns, layout, sure[firsts], MAX_SEGMENT_ROWS)
    others = surest(columns, layout, np.delete(sure, firsts), MAX_SEGMENT_ROWS - len(leading))
    shown = np.flatnonzero(np.isin(sure, [*leading, *others]))
    return sure[shown[np.argsort(firsts[owners[shown]], kind="stable")]]


def _of_segments(columns: Columns, layout: Layout) -> _Section:
    rows = layout.rows()[1:, layout.challengers or [0]]
    count = f"{len(rows):,} segment{'s' * (len(rows) > 1)}"
    if not layout.has_differences:
        shown = rows.transpose(0, 2, 1).reshape(-1)[:MAX_SEGMENT_ROWS]
        title = count if len(shown) == rows.size else f"{count}: the first {len(shown)} of {rows.size:,} rows"
    else:
        sure = surest(columns, layout, rows.reshape(-1), rows.size)
        shown = _spread_over_segments(columns, layout, sure)
        differing = len(np.unique(sure // rows.shape[2] // len(layout.models)))
        title = f"{differing:,} of {count} differ{'s' * (differing == 1)} (q <= {1 - layout.confidence_level:.3g})"
        title += f". The surest {len(shown)} of {len(sure):,} differences" if len(shown) < len(sure) else ""
    return _Section(title, [_line(columns, layout, row, False) for row in shown])


def _sections(columns: Columns, layout: Layout) -> list[_Section]:
    rows = layout.rows()
    subject = shortened(layout.models[(layout.challengers or [0])[0]]) if len(layout.challengers) < 2 else "Each model"
    against = f" against {shortened(layout.baseline or '')}" if layout.has_differences else ""
    lines = [_line(columns, layout, row, True) for row in rows[0, layout.challengers or [0]].T.reshape(-1)]
    overall = _Section(f"{subject}{against}, overall (n = {columns['n'][0]:,})", lines)
    return [overall, _of_segments(columns, layout)] if len(rows) > 1 else [overall]


def _aligned(lines: list[dict[str, str]]) -> list[str]:
    table = [{heading: heading for heading in lines[0]}, *lines] if lines else []
    widths = {heading: max(len(line[heading]) for line in table) for line in table[:1] for heading in line}
    return [
        "  ".join(
            (cell.rjust if name in _NUMERIC else cell.ljust)(widths[name]) for name, cell in line.items()
        ).rstrip()
        for line in table
    ]


def as_text(columns: Columns, layout: Layout) -> str:
    """The short table, for a terminal."""
    return "\n".join(
        line
        for title, lines in _sections(columns, layout)
        for line in (title, *(f"  {own}" for own in _aligned(lines)))
    )


def _cell(tag: str, heading: str, text: str) -> str:
    style = f"text-align: {'right' if heading in _NUMERIC else 'left'}; white-space: nowrap; padding: 0.2em 0.6em"
    style += f"; font-weight: bold; color: {COLOURS[text]}" if not heading and text in COLOURS else ""
    return f'<{tag} style="{style}">{escape(text)}</{tag}>'


def _html_table(lines: list[dict[str, str]]) -> str:
    head = "".join(_cell("th", heading, heading) for heading in lines[0])
    body = "".join(f"<tr>{''.join(_cell('td', *cell) for cell in line.items())}</tr>" for line in lines)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def as_html(columns: Columns, layout: Layout) -> str:
    """The short table, for a notebook."""
    parts = [
        f"<p><b>{escape(title)}</b></p>{_html_table(lines) if lines else ''}"
        for title, lines in _sections(columns, layout)
    ]
    # The classes tell MathJax to leave dollar signs alone.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
