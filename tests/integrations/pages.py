"""Runs the programs in docs/training.md. Its interactive examples are doctests, like those of every page."""

import re
from pathlib import Path
from types import SimpleNamespace


def example_with(word):
    """What the page's one block of code that has a word defines."""
    page = (Path(__file__).parents[2] / "docs/training.md").read_text()
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if word in block)
    exec(code, names := {"__name__": "example"})
    return SimpleNamespace(**names)
