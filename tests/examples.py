"""Runs the examples in a docstring or a page."""

import doctest
import re
import sys
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: The blocks of Python that are not doctests, each known by its page and by a word. A test of its own runs each.
PROGRAMS = {
    "LightningModule": "training.md",
    "shift_labels": "training.md",
    "fit_xgboost": "training.md",
    "mean_huber_loss": "architecture.md",
    "bfloat16": "gpu.md",
}
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_examples(text, name, **names):
    """Fail unless the text has examples, and each prints what it shows. They may use the given names."""
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), names, name, None, 0)
    try:
        failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(examples)
    finally:
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")
    assert attempted and not failed and "+SKIP" not in text


def programs_in(page):
    return [block for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) if ">>>" not in block]


def program_with(word):
    (code,) = (block for block in programs_in(ROOT / "docs" / PROGRAMS[word]) if word in block)
    return code


def example_with(word):
    """What one of the `PROGRAMS` defines."""
    exec(program_with(word), names := {"__name__": "example"})
    return SimpleNamespace(**names)
