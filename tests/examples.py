"""Runs the examples in a docstring or a page."""

import doctest
import sys

import fastmetrics as fm

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_examples(text, name):
    """Fail unless the text has examples, and each prints what it shows. `fm` is the package."""
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {"fm": fm}, name, None, 0)
    try:
        failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(examples)
    finally:
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close("all")
    assert attempted and not failed
