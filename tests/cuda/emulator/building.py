"""Compiles CUDA source with g++, and keeps the libraries in the user's cache folder."""

import ctypes
import hashlib
import os
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastmetrics._backends import cuda

HERE = Path(__file__).parent
KERNEL_FILES = sorted((Path(cuda.__file__).parent / "kernels").iterdir())
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fastmetrics-emulator"
COMMON_FLAGS = (
    *("-std=c++17", "-shared", "-fPIC", "-pipe", "-pthread", "-ffp-contract=off", "-fno-strict-aliasing"),
    "-fno-gnu-unique",  # or every library would share one copy of a template's shared memory
    "-Wl,-Bsymbolic",  # and might call another's kernel or formula of the same name
    "-U_FORTIFY_SOURCE",  # which forbids jumps between stacks
    "-fcf-protection=none",
)
SANITIZER_FLAGS = {
    None: ("-O0",),
    "address": ("-O0", "-g1", "-DREAL_THREADS", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    "thread": ("-O0", "-g1", "-DREAL_THREADS", "-fsanitize=thread"),
    "work": ("-O0", "-DCOUNT_WORK"),
}
COUNT_STEPS = "-fsanitize-coverage=trace-pc"  # every basic block then calls the runtime, which counts it


class Work(NamedTuple):
    steps: int  # the basic blocks that the busiest thread ran
    global_atomics: int  # on float64, by the whole grid
    shared_queue: int  # the most lanes of one warp that added to one float64 in shared memory


def digest(*texts):
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def _built(source, flags, libraries=()):
    command = ["g++", *COMMON_FLAGS, *flags, f"-I{HERE}", "-xc++", "-", "-xnone", *libraries]
    library = CACHE / f"{digest(source, (HERE / 'shim.h').read_text(), *command)}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = library.with_suffix(f".{os.getpid()}")  # another process may be building it too
        environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
        done = subprocess.run(
            [*command, "-o", unfinished], input=source, text=True, capture_output=True, env=environment
        )
        if done.returncode:
            raise RuntimeError(f"g++ failed:\n{done.stderr}")
        unfinished.replace(library)
    return str(library)


@cache
def _runtime(sanitizer):
    return _built((HERE / "runtime.cpp").read_text(), (*SANITIZER_FLAGS[sanitizer], "-O2"))


def kernels_in(source):
    return re.findall(r"^KERNEL (\w+)", source, re.MULTILINE)


@cache
def library_of(source, sanitizer):
    """The kernels of a program. Calls keep Python's lock, since the runtime can run only one grid at a time."""
    exports = "".join(f"EXPORT({name})\n" for name in kernels_in(source))
    text = f'#include "shim.h"\n{source}\n{exports}'
    flags = SANITIZER_FLAGS[sanitizer] + ((COUNT_STEPS,) if sanitizer == "work" else ())
    return ctypes.PyDLL(_built(text, flags, (_runtime(sanitizer),)))


def work_of_last_grid():
    """What the runtime counted, when the sanitizer is "work"."""
    return Work(*(ctypes.c_longlong * len(Work._fields)).in_dll(ctypes.PyDLL(_runtime("work")), "work"))
