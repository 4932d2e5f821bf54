"""The result of `Evaluator.compare`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends.view import Array
from .._inputs.keys import Keys
from .._inputs.keys.column import object_array
from .comparison_view import OVERALL, Layout, as_html, as_text


class Slicing(NamedTuple):
    """The names of some keys, and their values in each segment. The overall slicing has none."""

    names: tuple[str, ...]
    keys: Keys | None


class ModelComparison(dict[str, Any]):
    """A dict of columns with a row for each segment, model and metric, which pandas and Polars take as it is.

    It prints as a short table: the overall rows, and then the segments that differ most surely from the baseline.
    `Evaluator.compare` describes the columns.
    """

    __module__ = "fastmetrics"

    # These hold only builtins, so that pickles outlive changes to our private classes.
    _slicings: list[tuple[tuple[str, ...], dict[str, Any] | None, int]]  #: the names, saved keys and number of segments
    _models: list[str]
    _directions: dict[str, bool | None]  #: whether a higher value of each metric is better
    _baseline: str | None
    _confidence_level: float

    @classmethod
    def _of(
        cls,
        slicings: Sequence[Slicing],
        models: list[str],
        directions: dict[str, bool | None],
        baseline: str | None,
        confidence_level: float,
        numbers: Mapping[str, Array],
    ) -> "ModelComparison":
        """From columns of shape (segments, models, metrics)."""
        segments = [[OVERALL] if keys is None else keys.texts() for _, keys in slicings]
        titles = [", ".join(names) or OVERALL for names, _ in slicings]
        texts = {
            "by": object_array(titles).repeat(list(map(len, segments)))[:, None, None],
            "segment": object_array([text for own in segments for text in own])[:, None, None],
            "model": object_array(models)[:, None],
            "metric": object_array(directions),
        }
        result = cls(
            {name: np.broadcast_to(own, numbers["n"].shape).flatten() for name, own in (texts | dict(numbers)).items()}
        )
        result._slicings = [
            (names, None if keys is None else keys.saved(), len(own))
            for (names, keys), own in zip(slicings, segments, strict=True)
        ]
        result._models, result._directions = models, directions
        result._baseline, result._confidence_level = baseline, float(confidence_level)
        return result

    @property
    def _layout(self) -> Layout:
        slicings = [(names, size) for names, _, size in self._slicings]
        return Layout(slicings, self._models, self._directions, self._baseline, self._confidence_level)

    def by(self, *keys: str) -> dict[str, Any]:
        """Return one slicing's rows as a dict of columns, with its keys in their own types, fit to join on.

        A key that has the name of another column, such as "model", gets the suffix "_key".

        Parameters
        ----------
        *keys : str
            The slicing's keys. Without any, the overall rows.
        """
        layout = self._layout
        place, segments = layout.find(keys)
        rows = layout.rows()[segments].reshape(-1)
        columns = {name: column[rows] for name, column in self.items() if name not in ("by", "segment")}
        if (saved := self._slicings[place][1]) is None:
            return columns
        typed = Keys.from_saved(saved).take(np.arange(len(segments)).repeat(len(rows) // len(segments))).columns()
        return {f"{key}_key" if key in columns else key: typed[key] for key in map(str, keys)} | columns

    def __repr__(self) -> str:
        return as_text(self, self._layout)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(repr(self))  # IPython would otherwise print it as a dict

    def _repr_html_(self) -> str:
        return as_html(self, self._layout)
