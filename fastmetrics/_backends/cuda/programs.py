"""Assembles CUDA source from constants, the shared headers, traced formulas and kernel files."""

from collections.abc import Iterable
from importlib.resources import files

BLOCK = 256  # threads in every block
WARP = 32
PACK = 4  # elements that a thread reads with one wide load
GROUP_CELLS = 4096  # of float64, in a block's table of groups

# An element's type is the code of its kind plus its size in bytes.
KIND_STEP = 16
UNSIGNED, SIGNED, FLOAT, BRAIN_FLOAT = (KIND_STEP * kind for kind in range(1, 5))

#: Formulas rely on each operation being rounded on its own, as on the CPU.
OPTIONS = ("--std=c++17", "--fmad=false")

_HEADERS = ("elements.cuh", "blocks.cuh", "keys.cuh")
_CONSTANTS = {
    "BLOCK": BLOCK,
    "PACK": PACK,
    "GROUP_CELLS": GROUP_CELLS,
    "KIND_STEP": KIND_STEP,
    "UNSIGNED": UNSIGNED,
    "SIGNED": SIGNED,
    "FLOAT": FLOAT,
    "BRAIN_FLOAT": BRAIN_FLOAT,
}


def kernel_file(name: str) -> str:
    """The text of a file in `kernels`."""
    return (files(__package__) / "kernels" / name).read_text(encoding="utf-8")


def _marked(name: str) -> str:
    return f'#line 1 "{name}"\n{kernel_file(name)}'


def program(*names: str, generated: str = "", **constants: int) -> str:
    """The whole source of some kernel files. Callers cache it: it is also the key to its compiled form."""
    defines = "".join(f"#define {name} {int(value)}\n" for name, value in (_CONSTANTS | constants).items())
    return "".join([defines, *map(_marked, _HEADERS), f'#line 1 "generated"\n{generated}', *map(_marked, names)])


def list_macro(name: str, values: Iterable[int]) -> str:
    """Define a name as some integers with commas between them."""
    return f"#define {name} {', '.join(map(str, values))}\n"


def key_type(size: int) -> str:
    """Declare `Key` to be the unsigned integer of so many bytes."""
    return f"typedef u{8 * size} Key;\n"
