"""The result of an evaluator."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from .._inputs.compiled_graphs import outside_compiled_graphs
from .._metrics.spec import Axes
from .._results import Interval
from .flattening import flat_numbers

_STYLE = "text-align: left; vertical-align: top; white-space: pre; padding: 0.2em 0.8em"
_ROW = f'<tr><th style="{_STYLE}">{{}}</th><td style="{_STYLE}; font-family: monospace">{{}}</td></tr>'


def _written(value: Any) -> str:
    if isinstance(value, Interval):
        return f"{value.estimate:.6g} ({value.low:.6g} to {value.high:.6g})"
    if isinstance(value, tuple):
        return "\n".join(map(_written, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value).rstrip()


class Report(dict[str, Any]):
    """A dict of metric names to their values, which prints as a table. A value cannot be replaced by assignment.

    Examples
    --------
    >>> fm.RegressionEvaluator().evaluate([1, 2, 3], [1, 2, 5])
    root_mean_squared_error  1.1547
    mean_absolute_error      0.666667
    r2_score                 -1
    """

    __module__ = "fastmetrics"

    def __init__(self, values: Mapping[str, Any] | Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(values)
        self._axes: dict[str, Axes | None] = {}

    def __setitem__(self, name: str, value: Any) -> None:
        # Trainers add entries to the dict that they are given, and rename them, so only replacing is refused.
        if name in self:
            raise TypeError(f"A Report's value for {name!r} cannot be replaced. Change a copy, dict(report), instead.")
        super().__setitem__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (dict(self),), {"_axes": self._axes}

    @outside_compiled_graphs
    def flatten(self, prefix: str = "") -> dict[str, float]:
        """Return a plain dict of floats, for a logger. Curves and text are left out.

        A class's value is named as in "f1/cat", a cell of a matrix as in "matrix/cat/dog", and a result's field as in
        "auc/low". Outputs are numbered, and the classes of a binary evaluator are 0 and 1.

        Parameters
        ----------
        prefix : str, default ""
            Text to put before every name, such as "val/".

        Examples
        --------
        >>> from functools import partial
        >>> recalls = partial(fm.recall_score, average=None)
        >>> evaluator = fm.MulticlassEvaluator({"recall": recalls}, labels=["cat", "dog"])
        >>> evaluator.evaluate(["cat", "dog", "dog"], ["cat", "cat", "dog"]).flatten("val/")
        {'val/recall/cat': 1.0, 'val/recall/dog': 0.5}
        """
        numbers: dict[str, float] = {}
        for name, value in self.items():
            numbers |= flat_numbers(f"{prefix}{name}", value, self._axes.get(name, ()))
        return numbers

    def __repr__(self) -> str:
        width = max(map(len, self), default=0) + 2
        return "\n".join(
            name.ljust(width) + _written(value).replace("\n", "\n" + " " * width) for name, value in self.items()
        )

    def _repr_html_(self) -> str:
        rows = "".join(_ROW.format(escape(name), escape(_written(value))) for name, value in self.items())
        # The classes tell MathJax to leave dollar signs alone.
        return f'<table class="tex2jax_ignore mathjax_ignore">{rows}</table>'


def report_of(values: Mapping[str, Any], axes: Mapping[str, Axes | None]) -> Report:
    """A report that knows the names along its values' axes."""
    report = Report(values)
    report._axes = dict(axes)
    return report
