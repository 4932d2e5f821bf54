"""Maps and filters vectors: one pass counts the rows that each task keeps, and one writes them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import accumulate

import numpy as np

from ..._errors import input_changed
from ..._formulas.language import Formula
from ..protocol import Params
from ..view import Array, View
from .compiling import Kernel, kernel
from .elements import load, store
from .formulas import compiled
from .intrinsics import trailing_zeros
from .pieces import Rows, piece_reader, split_rows
from .small import as_float64, is_small
from .threads import run_tasks

BLOCK = 64  # the bits of a word


@cache
def _kernels(formula: Formula) -> tuple[Kernel, Kernel]:
    function = compiled(formula)

    def count_kept(first: int, inputs: tuple[Array, ...], params: Params) -> int:
        kept = 0
        for row in range(inputs[0].size):
            kept += function((float(first + row),) + load(inputs, row) + params)[0] != 0
        return kept

    def write_kept(
        first: int, inputs: tuple[Array, ...], params: Params,
        block: tuple[Array, ...], outputs: tuple[Array, ...], place: int, stop: int, direction: int,
    ) -> int:  # fmt: skip
        for start in range(0, inputs[0].size, BLOCK):
            # Vectors map a block and set a bit for each row to keep. Only those rows are then visited.
            kept = np.uint64(0)
            for i in range(min(BLOCK, inputs[0].size - start)):
                results = function((float(first + start + i),) + load(inputs, start + i) + params)
                store(block, i, results[1:])
                kept |= np.uint64(results[0] != 0) << np.uint64(i)
            while kept and place != stop:  # the second test guards against inputs that changed since the count
                store(outputs, place, load(block, trailing_zeros(kept)))
                place += direction
                kept &= kept - np.uint64(1)  # clears the lowest set bit
        return place

    return kernel(count_kept, function), kernel(write_kept, function)


def _numbered_pieces(
    pieces_of: Callable[[Rows], Iterable[list[Array]]], rows: Rows, first_position: int
) -> Iterator[tuple[int, tuple[Array, ...]]]:
    first = first_position + rows[0]
    for piece in pieces_of(rows):
        yield first, tuple(piece)
        first += len(piece[0])


def select(
    formula: Formula, inputs: tuple[View, ...], params: Params = (), reverse: bool = False, first_position: int = 0
) -> tuple[Array, ...]:
    """See `Backend.select`."""
    count_kept, write_kept = _kernels(formula)
    if is_small(inputs[0]):
        inputs = tuple(map(as_float64, inputs))
    tasks = split_rows(inputs[0].shape)
    numbered = partial(_numbered_pieces, piece_reader(inputs), first_position=first_position)
    kept = run_tasks(lambda rows: sum(count_kept(*piece, params) for piece in numbered(rows)), tasks)
    edges = list(accumulate(kept, initial=0))
    outputs = tuple(np.empty(edges[-1]) for _ in range(formula.terms - 1))
    places = [edges[-1] - 1 - edge for edge in edges] if reverse else edges

    def write(task: int) -> None:
        block, place = tuple(np.empty((len(outputs), BLOCK))), places[task]
        for piece in numbered(tasks[task]):
            place = write_kept(*piece, params, block, outputs, place, places[task + 1], -1 if reverse else 1)
        if place != places[task + 1]:
            raise input_changed()

    run_tasks(write, range(len(tasks)))
    return outputs
