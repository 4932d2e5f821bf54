"""The examples in the docstrings, the README and the docs run, and say what they claim."""

import doctest
import runpy
from pathlib import Path

import pytest
import sklearn.metrics

import fastmetrics as fm
from fastmetrics import __main__ as demo
from fastmetrics._metrics.entry import REGISTRY

ROOT = Path(__file__).parents[1]
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if ">>>" in page.read_text()]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_examples(text, name):
    examples = doctest.DocTestParser().get_doctest(text.replace("```", ""), {"fm": fm}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(examples)
    assert attempted and not failed


@pytest.mark.parametrize("name", [*sorted(REGISTRY), "get_config", "config_context"])
def test_docstring(name):
    run_examples(getattr(fm, name).__doc__, name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    run_examples(page.read_text(), page.name)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text()
    assert set(REGISTRY) <= set(fm.__all__)
    assert [name for name in fm.__all__ if f"`{name}" not in reference] == []


def test_the_run_on_real_data_prints_what_scikit_learn_would(capsys, monkeypatch):
    example = str(ROOT / "docs/examples/real_data.py")
    runpy.run_path(example)
    ours = capsys.readouterr().out
    for name in REGISTRY.keys() & set(sklearn.metrics.__all__):
        monkeypatch.setattr(fm, name, getattr(sklearn.metrics, name))
    runpy.run_path(example)
    assert ours == capsys.readouterr().out and ours.count("0.9") >= 8


def test_the_demonstration(capsys, monkeypatch):
    monkeypatch.setattr(demo, "ROWS", 100_000)
    demo.main()
    data = demo._make_data()
    assert f"{sklearn.metrics.roc_auc_score(data['labels'], data['scores']):.6f}" in capsys.readouterr().out
