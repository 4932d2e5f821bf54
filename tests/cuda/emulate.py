"""Runs a script with the stand-in as its CuPy: ``python -m tests.cuda.emulate SCRIPT [ARGUMENT...]``."""

import runpy
import sys
from pathlib import Path

from .devices import emulated

if __name__ == "__main__":
    del sys.argv[0]
    sys.path.append(str(Path(sys.argv[0]).parent))
    with emulated():
        runpy.run_path(sys.argv[0], run_name="__main__")
