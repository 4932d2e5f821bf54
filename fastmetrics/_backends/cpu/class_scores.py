"""Finds the class scores of each position where they lie, whatever the strides of (images, classes, pixels)."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..view import Array, View
from .compiling import step
from .counts import index_of
from .elements import as_label
from .intrinsics import read_once
from .pieces import MIN_PIECE_ROWS, PIECE_CELLS, Rows, is_readable_dtype, readable
from .scratch import local_record

BLOCK = 128  # the most positions that are worked on together
MAX_NARROW_CLASSES = 40  # up to here vectors run across a block's positions, and beyond it along each one's classes
COPIED_CELLS = 1 << 17


class Scores(NamedTuple):
    """Some positions' scores, as a vector of all the memory that they span. Steps count its elements."""

    cells: Array
    origin: int  #: the place of the first class of the first pixel of the first image
    image_step: int
    class_step: int  #: 1 if there are more than `MAX_NARROW_CLASSES`, unless they are read as planes
    pixel_step: int
    classes: int
    pixels: int
    first: int  #: the first position that is meant, counted from the origin


class Block(NamedTuple):
    """Room for what is known about each of a few positions that are not ignored."""

    rows: Array  #: its place in the target
    places: Array  #: the place of its first score
    true: Array  #: its true class's column, or the number of classes for a bad target
    best: Array  #: the first column with its highest score, or `INVALID`
    shifts: Array  #: for logits the highest, and otherwise 0
    log_totals: Array  #: for logits the log-sum-exp of what is left after the shift, and otherwise 0
    tile: Array  #: narrow scores as float64, with a row for each class


def is_wide(classes: int) -> bool:
    """Whether each position has enough scores for a vector loop of its own."""
    return classes > MAX_NARROW_CLASSES


def is_in_place(scores: View) -> bool:
    """Whether kernels can read the elements where they are, given their steps."""
    data = scores.data
    return is_readable_dtype(scores) and data.flags.aligned and data.dtype.alignment == data.itemsize


def scores_in_place(scores: View, first: int) -> Scores:
    """Describe scores that are `is_in_place`, from a position on. No element between them is ever read."""
    data, (_, classes, pixels) = scores.data, scores.data.shape
    if data.flags.c_contiguous:
        return Scores(readable(scores, data.reshape(-1)), 0, classes * pixels, pixels, 1, classes, pixels, first)
    steps = [stride // data.itemsize for stride in data.strides]
    reaches = [(length - 1) * step for length, step in zip(data.shape, steps, strict=True)]
    rising = data[tuple(slice(None, None, -1 if reach < 0 else 1) for reach in reaches)]
    cells = as_strided(rising, (1 + sum(map(abs, reaches)),), (data.itemsize,))
    origin = -sum(reach for reach in reaches if reach < 0)
    return Scores(readable(scores, cells), origin, steps[0], steps[1], steps[2], classes, pixels, first)


def dense_rows(rows: Array, classes: int) -> Scores:
    """Describe a readable array that holds the scores of one position after another."""
    return Scores(rows.ravel(), 0, classes, 1, 1, classes, 1, 0)


def _copied_pieces(scores: View, positions: Rows) -> Iterator[tuple[slice, Scores]]:
    """Copy runs of whole images, and parts of one image, with each position's classes side by side."""
    (start, stop), (_, classes, pixels) = positions, scores.shape
    most = max(MIN_PIECE_ROWS, COPIED_CELLS // classes)
    while start < stop:
        image, low = divmod(start, pixels)
        images = max(1, min(most, stop - start) // pixels) if low == 0 else 1
        width = min(pixels - low, most, stop - start)
        rows = readable(scores, scores.data[image : image + images, :, low : low + width].transpose(0, 2, 1))
        yield slice(start, start + images * width), dense_rows(rows, classes)
        start += images * width


def spans_of(positions: Rows) -> list[slice]:
    """Cut a range of positions so that a converted copy of their targets stays in the cache."""
    return [slice(start, min(start + PIECE_CELLS, positions[1])) for start in range(*positions, PIECE_CELLS)]


def score_pieces(scores: View, positions: Rows) -> Iterable[tuple[slice, Scores]]:
    """Some ranges of positions with their scores, which are copied only if kernels cannot read them in place."""
    if is_in_place(scores) and (not is_wide(scores.shape[1]) or scores.data.strides[1] == scores.data.itemsize):
        return [(span, scores_in_place(scores, span.start)) for span in spans_of(positions)]
    return _copied_pieces(scores, positions)


new_block = local_record(
    Block(
        rows=np.zeros(BLOCK, np.int64),
        places=np.zeros(BLOCK, np.int64),
        true=np.zeros(BLOCK, np.int32),
        best=np.zeros(BLOCK, np.int32),
        shifts=np.zeros(BLOCK),
        log_totals=np.zeros(BLOCK),
        tile=np.zeros((MAX_NARROW_CLASSES, BLOCK)),
    )
)


@step
def fill_block(block: Block, target: Array, scores: Scores, rows: Rows, first_label: int, ignored: float) -> Any:
    """List the positions of some rows of the target that are not ignored, and return how many they are."""
    count, image, pixel = 0, (scores.first + rows[0]) // scores.pixels, (scores.first + rows[0]) % scores.pixels
    for row in range(rows[0], rows[1]):
        label, i = as_label(read_once(target, row)), np.uint64(count)
        block.rows[i], block.true[i] = row, index_of(label, first_label, scores.classes)
        block.places[i] = scores.origin + image * scores.image_step + pixel * scores.pixel_step
        count += label != ignored
        pixel += 1
        if pixel == scores.pixels:
            image, pixel = image + 1, 0
    return count
