"""Compiles CUDA programs as CuPy would, but with no driver: ``python -m tests.cuda.nvrtc [--thorough] FOLDER``.

The emulator writes each program that it runs to the folder named by FASTMETRICS_KERNEL_SOURCES.
"""

import argparse
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from cupy_backends.cuda.libs import nvrtc

from fastmetrics._backends.cuda.programs import OPTIONS

from .emulator.building import CACHE, KERNEL_FILES, digest

ARCHITECTURES = ("sm_80", "sm_90")
ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
NUMBER = re.compile(r"-?0x[\da-f.]+p[+-]\d+|(?<=\bv)\d+|\b\d+\b")  # a constant, a variable's number or an index


def _faults_in(log, ptx):
    if not (spills := re.findall(r"Function properties for (\w+)\n.* (\d+) bytes spill stores", log)):
        yield "the assembler reported nothing, so spills cannot be ruled out"
    yield from (f"{name} spills {size} bytes of registers" for name, size in spills if int(size))
    if "cvt.ftz.f64.f32" in ptx:
        yield "cvt.ftz.f64.f32 turns float32 subnormals into zero"


def _compiled(source, architecture):
    """The log, and the PTX or None if it does not compile."""
    program = nvrtc.createProgram(source, "program.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*OPTIONS, *ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v"])
        return nvrtc.getProgramLog(program), nvrtc.getPTX(program).decode()
    except nvrtc.NVRTCError:
        return nvrtc.getProgramLog(program), None
    finally:
        nvrtc.destroyProgram(program)


def registers_of(source, architecture):
    """How many each kernel of a program uses."""
    log, _ = _compiled(source, architecture)
    return {name: int(used) for name, used in re.findall(r"properties for (\w+)\n.*\n.*Used (\d+) registers", log)}


def faults_of(source, architecture):
    """What is wrong with a program, as a list of sentences."""
    log, ptx = _compiled(source, architecture)
    return [f"it does not compile:\n{log}"] if ptx is None else list(_faults_in(log, ptx))


def _files_of(source):
    return re.findall(r'^#line 1 "(\w+\.cu)"', source, re.MULTILINE)


def _check(path, architecture):
    """Like `faults_of`, but remembers which programs this compiler and these rules have passed."""
    source = path.read_text()
    passed = CACHE / digest(source, architecture, *OPTIONS, str(nvrtc.getVersion()), Path(__file__).read_text())
    faults = [] if passed.exists() else faults_of(source, architecture)
    if not faults:
        passed.touch()
    return [f"{path.name} ({', '.join(_files_of(source))}) for {architecture}: {fault}" for fault in faults]


def _traits_of(source):
    """Each kind of line in a program and each dtype that it is compiled for, with its kernel files."""
    files = tuple(_files_of(source))
    dtypes = re.findall(r"\d+", "".join(re.findall(r"#define FIXED_TYPES.*", source)))
    return {(files, trait) for trait in (*NUMBER.sub("", source).splitlines(), *dtypes)}


def covering(paths):
    """Enough programs to have each operation and each dtype with each kernel file.

    Most programs differ only in how their formulas combine the same operations. The longest are taken first,
    because they are the likeliest to spill registers.
    """
    chosen, seen = [], set()
    for path in sorted(paths, key=lambda path: path.stat().st_size, reverse=True):
        traits = _traits_of(path.read_text())
        if not traits <= seen:
            chosen.append(path)
            seen |= traits
    return chosen


def main(folder, takes_all=False):
    written = sorted(Path(folder).glob("*.cu"))
    paths = written if takes_all else covering(written)
    used = {name for path in paths for name in _files_of(path.read_text())}
    faults = [f"no test ran {path.name}" for path in KERNEL_FILES if path.suffix == ".cu" and path.name not in used]
    # Programs of the same files differ only in their formulas and dtypes, so one of each serves the older processor.
    oldest, *newer = ARCHITECTURES
    one_of_each = {tuple(_files_of(path.read_text())): path for path in paths}.values()
    jobs = [*product(one_of_each, [oldest]), *product(paths, newer)]
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for found in pool.map(lambda job: _check(*job), jobs):
            faults += found
    counts = f"{len(paths)} of {len(written)} programs, {len(one_of_each)} also for {oldest}, {len(faults)} faults"
    print(*faults, f"NVRTC: {counts}", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--thorough", action="store_true", help="compile every program, and not only a covering set")
    options = parser.parse_args()
    sys.exit(main(options.folder, options.thorough))
