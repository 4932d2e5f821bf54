"""The result of an evaluator."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

from .._results import Interval

_STYLE = "text-align: left; vertical-align: top; white-space: pre; padding: 0.2em 0.8em"
_ROW = f'<tr><th style="{_STYLE}">{{}}</th><td style="{_STYLE}; font-family: monospace">{{}}</td></tr>'


def _written(value: Any) -> str:
    if isinstance(value, Interval):
        return f"{value.estimate:.6g} ({value.low:.6g} to {value.high:.6g})"
    if isinstance(value, tuple):
        return "\n".join(map(_written, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value).rstrip()


class Report(Mapping[str, Any]):
    """A read-only mapping of metric names to their values, which prints as a table.

    Examples
    --------
    >>> fm.RegressionEvaluator().evaluate([1, 2, 3], [1, 2, 5])
    root_mean_squared_error  1.1547
    mean_absolute_error      0.666667
    r2_score                 -1
    """

    __module__ = "fastmetrics"

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self._values,)

    def __repr__(self) -> str:
        width = max(map(len, self), default=0) + 2
        return "\n".join(
            name.ljust(width) + _written(value).replace("\n", "\n" + " " * width) for name, value in self.items()
        )

    def _repr_html_(self) -> str:
        rows = "".join(_ROW.format(escape(name), escape(_written(value))) for name, value in self.items())
        # The classes tell MathJax to leave dollar signs alone.
        return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'
