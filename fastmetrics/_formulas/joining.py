"""Joins several formulas into one, in which the terms and the steps that they share are worked out once."""

from collections.abc import Sequence
from typing import NamedTuple

from .expressions import arguments, as_number, key_of
from .language import Formula, RowFormula, Terms, Value


class Places(NamedTuple):
    """Where one part's terms are among the joined sums, and among the joined maxima."""

    sums: list[int]
    maxima: list[int]


class _Distinct:
    """A list of terms that holds each once."""

    def __init__(self) -> None:
        self.terms: list[Value] = []
        self._places: dict[str, int] = {}

    def place(self, term: Value) -> int:
        key = key_of(as_number(term))
        if key not in self._places:
            self._places[key] = len(self.terms)
            self.terms.append(term)
        return self._places[key]


def join_terms(arity: int, parts: Sequence[tuple[Terms, Terms]]) -> tuple[Formula, list[Places]]:
    """One formula with the sums and maxima of all the parts, and the places of each part's terms."""
    sums, maxima = _Distinct(), _Distinct()
    places = [Places(list(map(sums.place, part[0])), list(map(maxima.place, part[1]))) for part in parts]
    return Formula(arity, sums.terms, maxima.terms), places


def share_out(values: Sequence[Value], counts: Sequence[int]) -> list[Terms]:
    """Cut some values into runs of the given lengths."""
    remaining = iter(values)
    return [tuple(next(remaining) for _ in range(count)) for count in counts]


def join_class_formulas(formulas: Sequence[RowFormula], params: Sequence[int]) -> tuple[RowFormula, list[Places]]:
    """Several "class" formulas as one, whose parameters are those of each in turn."""
    score, own, offset, *shared_params = arguments(3 + sum(params))
    pairs = zip(formulas, share_out(shared_params, params), strict=True)
    cell, cell_places = join_terms(
        3 + sum(params), [each.cell.split(score, own, offset, *own_params) for each, own_params in pairs]
    )

    own, *rest = arguments(1 + cell.terms + sum(params))
    sums, maxima, shared_params = rest[: cell.sums], rest[cell.sums : cell.terms], rest[cell.terms :]
    parts = []
    for each, places, own_params in zip(formulas, cell_places, share_out(shared_params, params), strict=True):
        reduced = [sums[place] for place in places.sums] + [maxima[place] for place in places.maxima]
        parts.append(each.row.split(own, *reduced, *own_params))
    row, row_places = join_terms(1 + len(rest), parts)
    return RowFormula("class", cell, row), row_places
