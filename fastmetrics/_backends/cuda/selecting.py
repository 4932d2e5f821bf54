"""Maps and filters vectors."""

from functools import cache

import numpy as np

from ..._formulas.language import Formula
from ..protocol import Params
from ..view import Array, View
from .downloading import download
from .launching import Gpu
from .programs import program
from .tracer import trace


@cache
def _program(formula: Formula, inputs: int, params: int) -> str:
    generated = trace(formula, "formula", 1 + inputs + params)
    return program("select.cu", generated=generated, INPUTS=inputs, PARAMS=params, TERMS=formula.terms)


def select(
    gpu: Gpu, formula: Formula, inputs: tuple[View, ...], params: Params = (), reverse: bool = False
) -> tuple[Array, ...]:
    """See `Backend.select`. It waits for the device once, to learn the size of its results."""
    source, rows = _program(formula, len(inputs), len(params)), inputs[0].shape[0]
    blocks = gpu.blocks_for(rows)
    partials = gpu.xp.empty((blocks, 1), np.float64)
    gpu.launch(source, "count_kept", blocks, list(inputs), params, rows, partials)
    bases = gpu.chain_partials(partials)
    kept = int(download(bases[-1])[0])
    outputs = gpu.xp.empty((formula.terms - 1, kept), np.float64)
    if kept:
        gpu.launch(source, "write_kept", blocks, list(inputs), params, rows, bases, kept, bool(reverse), outputs)
    return tuple(outputs[index] for index in range(formula.terms - 1))
