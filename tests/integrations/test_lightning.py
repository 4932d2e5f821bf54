"""Real Lightning runs. They use the GPU under ``--backend torch-cuda``.

Lightning cannot drive the emulator, so there the model stays on the CPU and only the metrics' inputs are moved.
"""

import json
import os
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import lightning
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from numpy.testing import assert_allclose

import fastmetrics as fm
from fastmetrics._integrations.collection import EvaluatorCollection
from fastmetrics.integrations import metric_collection

from ..examples import example_with
from . import heads
from .classifier import NAMES, QUIET, VALIDATION_OF_RANKS, Classifier, History, loader, make_batches, make_evaluator

TRAINING, VALIDATION = make_batches([12, 12, 5], seed=0), make_batches([9, 9, 9, 4], seed=1)
FLOAT32 = 2e-6  # the references are float32
REAL_TO = torch.Tensor.to


def feed_the_emulator(monkeypatch):
    """Give the collections their batches as emulated CUDA tensors, and let every other ``to`` be PyTorch's own."""
    to_emulator = torch.Tensor.to

    def to(tensor, *args, **options):
        is_emulated = tensor.device.type == "cuda" or any(str(arg).startswith("cuda") for arg in args)
        return (to_emulator if is_emulated else REAL_TO)(tensor, *args, **options)

    def fed(method):
        return torch.compiler.disable(lambda self, *batch: method(self, *(each.detach().to("cuda") for each in batch)))

    monkeypatch.setattr(torch.Tensor, "to", to)
    for name in ("update", "forward"):
        monkeypatch.setattr(EvaluatorCollection, name, fed(getattr(EvaluatorCollection, name)))


@pytest.fixture
def make_trainer(backend, device, tmp_path):
    def make(**options):
        accelerator = "cuda" if backend == "torch-cuda" else "cpu"
        defaults = {"logger": History(), "enable_checkpointing": False, "default_root_dir": tmp_path, "max_epochs": 2}
        return lightning.Trainer(accelerator=accelerator, devices=1, **QUIET, **defaults | options)

    if backend != "cpu" and "torch" not in backend:
        pytest.skip("Lightning needs tensors")
    with pytest.MonkeyPatch.context() as monkeypatch:
        if backend == "emulated-torch":
            feed_the_emulator(monkeypatch)
        yield make


def fitted(trainer, model, **options):
    trainer.fit(model, loader(TRAINING), loader(VALIDATION), **options)
    return trainer.logger.values


def assert_as_references(logged, epochs):
    for stage, suffix, count in [
        ("train", "_step", epochs * len(TRAINING)),
        ("train", "_epoch", epochs),
        ("val", "", epochs),
    ]:
        ours = {name: logged[f"{stage}/{name}{suffix}"] for name in NAMES}
        assert {len(values) for values in ours.values()} == {count}
        recalls = [ours.pop(name) for name in NAMES if name.startswith("recall/")]
        ours |= {"fbeta": ours.pop("f0.5"), "recall": np.mean(recalls, axis=0)}
        for name, values in ours.items():
            assert_allclose(values, logged[f"their {stage}/{name}{suffix}"], FLOAT32, err_msg=f"{stage}/{name}{suffix}")


@pytest.mark.parametrize(
    ("precision", "dtype"), [("32-true", torch.float32), ("bf16-mixed", torch.bfloat16), ("bf16-true", torch.bfloat16)]
)
def test_steps_and_epochs_after_a_sanity_check(make_trainer, precision, dtype):
    model = Classifier()
    logged = fitted(make_trainer(precision=precision, num_sanity_val_steps=2), model)
    assert_as_references(logged, epochs=2)
    assert model.dtypes == {dtype} and logged["val/loss"][0] != logged["val/loss"][1]


def test_validation_in_the_middle_of_an_epoch(make_trainer):
    logged = fitted(make_trainer(val_check_interval=1, max_epochs=1), Classifier())
    assert len(logged["val/loss"]) == len(TRAINING)
    for name in ("val/loss", "train/loss_epoch"):
        assert_allclose(logged[name], logged[f"their {name}"], FLOAT32)


def test_checkpoints_and_early_stopping_follow_our_metric(make_trainer, tmp_path):
    best, stop = ModelCheckpoint(tmp_path, monitor="val/loss"), EarlyStopping("val/loss", patience=2)
    trainer = make_trainer(callbacks=[best, stop], enable_checkpointing=True, max_epochs=30)
    losses = fitted(trainer, Classifier(learning_rate=2.0))["their val/loss"]
    assert len(losses) == np.argmin(losses) + 3 < 30
    assert best.best_model_score.item() == pytest.approx(min(losses), FLOAT32)
    model = Classifier.load_from_checkpoint(best.best_model_path, weights_only=True)
    (again,) = make_trainer().validate(model, loader(VALIDATION), verbose=False)
    assert again["val/loss"] == pytest.approx(best.best_model_score.item(), 1e-12)


def test_resuming(make_trainer, tmp_path):
    whole = fitted(make_trainer(max_epochs=3), Classifier())
    last = ModelCheckpoint(tmp_path)
    fitted(make_trainer(callbacks=[last], enable_checkpointing=True, max_epochs=1), Classifier())
    resumed = fitted(make_trainer(max_epochs=3), Classifier(), ckpt_path=last.best_model_path)
    assert_as_references(resumed, epochs=2)
    for name in ("val/loss", "train/loss_epoch"):
        assert_allclose(resumed[name], whole[name][1:], FLOAT32)


class Compilable(Classifier):
    """PyTorch 2.13 cannot trace Lightning's ``log`` in a training step, whatever is logged."""

    log = torch.compiler.disable(lightning.LightningModule.log)


@pytest.mark.thorough
def test_a_compiled_module(make_trainer):
    graphs = []

    def count_graphs(graph, inputs):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    assert_as_references(fitted(make_trainer(), torch.compile(Compilable(), backend=count_graphs)), epochs=2)
    assert any("linear" in graph.code for graph in graphs)


def test_the_module_in_the_docs(make_trainer):
    torch.manual_seed(0)
    module = example_with("LightningModule").Classifier(torch.nn.Linear(5, 3))
    logged = fitted(make_trainer(), module)
    assert {name for name in logged if "val/" in name} == {"val/accuracy", "val/f1/0", "val/f1/1", "val/f1/2"}
    hits = torch.cat([module.model(features).argmax(dim=1) == labels for features, labels in VALIDATION])
    assert logged["val/accuracy"][-1] == hits.double().mean().item()


class Forecaster(lightning.LightningModule):
    """Its metric has a name for each output, which only a batch can tell."""

    def __init__(self):
        super().__init__()
        errors = {"mae": partial(fm.mean_absolute_error, multioutput="raw_values")}
        self.metrics = metric_collection(fm.RegressionEvaluator(errors))

    def validation_step(self, batch, index):
        self.metrics.update(batch[0][:, :2], batch[0][:, 2:4])
        self.log_dict(self.metrics)


def test_a_name_for_each_output(make_trainer):
    (logged,) = make_trainer().validate(Forecaster(), loader(VALIDATION), verbose=False)
    features = torch.cat([features for features, _ in VALIDATION]).double()
    errors = (features[:, :2] - features[:, 2:4]).abs().mean(dim=0).tolist()
    assert logged == pytest.approx({"mae/0": errors[0], "mae/1": errors[1]}, FLOAT32)


class Screening(lightning.LightningModule):
    """Each batch holds the logits themselves, so that a test can spoil them."""

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))
        metrics = {"auc": fm.roc_auc_score, "point": partial(fm.operating_point, min_specificity=1)}
        evaluator = fm.BinaryEvaluator(metrics, from_logits=True, ignore_index=-100)
        self.train_metrics = metric_collection(evaluator, prefix="train/")
        self.val_metrics = self.train_metrics.clone(prefix="val/")

    def training_step(self, batch, index):
        logits = batch[0].clone()
        logits[0] = torch.nan if self.global_step == 1 else logits[0]
        self.train_metrics(logits, batch[1])
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        return self.unused**2

    def validation_step(self, batch, index):
        self.val_metrics.update(*batch)
        self.log_dict(self.val_metrics)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def test_a_run_outlives_a_nan_logit_an_empty_sanity_check_and_an_unmet_bound(make_trainer):
    logits, labels = torch.tensor([-1.0, 0.5, 1, 2]), torch.tensor([0, 0, 1, 1])
    validation = [(logits, torch.full((4,), -100)), (logits, torch.tensor([0, 1, 1, 0]))]
    trainer = make_trainer(num_sanity_val_steps=1)
    with warnings.catch_warnings(record=True, action="always", category=fm.UndefinedMetricWarning) as caught:
        trainer.fit(Screening(), loader([(logits, labels)] * 2), loader(validation))
    for cause in ("No row counts", "1 prediction was NaN", "No threshold meets"):
        assert any(cause in str(each.message) for each in caught)
    logged = trainer.logger.values
    assert_allclose(logged["train/auc_step"], [1, np.nan, 1, 1])
    assert_allclose(logged["train/auc_epoch"], [np.nan, 1])
    assert_allclose(logged["train/point/recall_epoch"], [np.nan, 1])
    assert_allclose([logged["val/auc"], logged["val/point/recall"]], [[0.5, 0.5], [np.nan, np.nan]])


def results_of_two_ranks(module, tmp_path):
    # With LOCAL_RANK set, Lightning takes the processes as they are, and starts none of its own.
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"tests.integrations.{module}", str(rank), tmp_path],
            cwd=Path(__file__).parents[2],
            env=environment | {"LOCAL_RANK": str(rank)},
        )
        for rank in range(2)
    ]
    try:
        assert [process.wait(240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [json.loads((tmp_path / str(rank)).read_text()) for rank in range(2)]


def test_soft_targets_two_logits_tags_and_masks():
    with warnings.catch_warnings(action="ignore", category=fm.UndefinedMetricWarning):  # of an image with no mask
        logged, references = heads.fit(heads.make_loader())
    assert logged == pytest.approx(references, FLOAT32)


@pytest.mark.thorough
def test_those_heads_count_each_row_once_on_two_ranks(tmp_path):
    for logged, references in results_of_two_ranks("heads", tmp_path):
        assert logged == pytest.approx(references, FLOAT32)


def test_two_ranks_with_uneven_batches_sync_once_for_all_the_metrics(tmp_path):
    first, second = results_of_two_ranks("classifier", tmp_path)
    ours = [{name: value for name, value in each["logged"].items() if "their" not in name} for each in (first, second)]
    assert ours[0] == ours[1]
    assert first["syncs"] == second["syncs"] == 1 + 2 * 2  # the sanity check, then two stages in each epoch

    model = Classifier()
    model.load_state_dict({name: torch.tensor(value) for name, value in first["weights"].items()})
    batches = [batch for own in VALIDATION_OF_RANKS for batch in own]
    logits, labels = model(torch.cat([batch[0] for batch in batches])), torch.cat([batch[1] for batch in batches])
    expected = make_evaluator().evaluate(labels, logits).flatten("val/")
    assert {name: ours[0][name] for name in expected} == pytest.approx(expected, FLOAT32)
    assert ours[0]["val/loss"] == pytest.approx(torch.nn.functional.cross_entropy(logits, labels).item(), FLOAT32)
