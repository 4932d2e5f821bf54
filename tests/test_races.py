"""An input that another thread rewrites gives some number or a clear error, and never a crash or a hang."""

import subprocess
import sys
from pathlib import Path

import pytest

from .racing import CASES

TIMEOUT = 600  # seconds, which leaves time to compile every kernel


@pytest.mark.parametrize("rows", [50_000, 1_000_000])
def test_inputs_that_change_during_the_call(rows):
    command = [sys.executable, "-m", "tests.racing", str(rows)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], text=True, capture_output=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines() == list(CASES)
