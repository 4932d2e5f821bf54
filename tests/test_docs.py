"""The examples in the README and the docs run, and say what they claim."""

import os
import re
import runpy
import socket
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import sklearn.metrics
import torch

import fastmetrics as fm
from fastmetrics import __main__ as demo
from fastmetrics._metrics.entry import REGISTRY

from .cuda.devices import activated
from .examples import PAGES, PROGRAMS, ROOT, program_with, programs_in, run_examples


@pytest.mark.parametrize("page", [page for page in PAGES if ">>>" in page.read_text()], ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text(), page.name)


def test_every_program_in_the_docs_has_a_test():
    assert {code for page in PAGES for code in programs_in(page)} == set(map(program_with, PROGRAMS))


def moving(make):
    """One of PyTorch's constructors, for an emulator whose tensors can only be moved to its device."""
    return lambda *arguments, device, **options: make(*arguments, **options).to(device)


def test_the_program_on_the_gpu_page():
    *setup, area, curve = program_with("bfloat16").replace("1_000_000", "1_000").strip().splitlines()
    with activated("emulated-torch"):
        with mock.patch.multiple("torch", rand=moving(torch.rand), randint=moving(torch.randint)):
            torch.manual_seed(0)
            exec("\n".join(setup), names := {})
        on_host = names["labels"].tolist(), names["scores"].tolist()
        assert eval(area, names) == pytest.approx(sklearn.metrics.roc_auc_score(*on_host), rel=1e-12)
        assert [points.device for points in eval(curve, names)] == [names["scores"].device] * 3


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_in(target)), (path, anchor)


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


def test_the_distributed_example_counts_each_row_once():
    example = str(ROOT / "docs/examples/ddp.py")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address, example]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200, env=environment).stdout
    model, features, labels = runpy.run_path(example)["make_problem"]()
    assert printed.strip() == str(fm.BinaryEvaluator(from_logits=True).evaluate(labels, model(features)))


def test_the_demonstration(capsys, monkeypatch):
    monkeypatch.setattr(demo, "ROWS", 100_000)
    demo.main()
    data = demo._make_data()
    assert f"{sklearn.metrics.roc_auc_score(data['labels'], data['scores']):.6f}" in capsys.readouterr().out


def test_the_metric_that_the_architecture_page_adds_works_everywhere(device, tmp_path):
    imports = "from fastmetrics._formulas.language import *\nfrom fastmetrics._metrics.regression.errors import *\n"
    (tmp_path / "added.py").write_text(imports + program_with("mean_huber_loss"))
    with mock.patch.dict(REGISTRY):
        metric, data = (
            runpy.run_path(tmp_path / "added.py")["mean_huber_loss"],
            [device.put(np.array(x)) for x in ([0, 0], [0.5, 3])],
        )
        evaluator = fm.RegressionEvaluator([metric])
    evaluator.update(*data)
    assert metric(*data) == evaluator.compute()["mean_huber_loss"] == (0.125 + 2.5) / 2
    assert device.get(evaluator.evaluate_by(*data, groups=[0, 1])["mean_huber_loss"]).tolist() == [0.125, 2.5]
