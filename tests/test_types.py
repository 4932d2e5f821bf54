"""What mypy makes of users' programs. Each is in `tests/programs`, where a comment marks every line that it refuses."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROGRAMS = sorted(Path(__file__).parent.glob("programs/*.py"))


def marked_errors():
    for program in PROGRAMS:
        for number, line in enumerate(program.read_text().splitlines(), 1):
            if "# refused" in line:
                yield program.name, number


def test_mypy_refuses_the_marked_lines_and_no_others():
    # The project's settings let this share the cache of the project's own run.
    result = subprocess.run([sys.executable, "-m", "mypy", *PROGRAMS], cwd=ROOT, capture_output=True, text=True)
    found = {(name, int(number)) for name, number in re.findall(r"(\w+\.py):(\d+): error", result.stdout)}
    assert found and found == set(marked_errors()), result.stdout + result.stderr
