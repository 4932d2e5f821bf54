"""What a training loop asks for, beside PyTorch and torchmetrics. Answers are checked before anything is timed."""

from functools import partial

import data
import pytest
from test_evaluators import measure
from test_speed import agree

import fastmetrics as fm

torch, peer = pytest.importorskip("torch"), pytest.importorskip("torchmetrics")
WORDS, BATCH, BATCHES = 50_257, 256, 100


@pytest.mark.parametrize("shape", [(1024,), (8, 128)], ids=str)
def test_wide_logits(benchmark, record, shape):
    generator = torch.Generator().manual_seed(0)
    true, logits = torch.randint(WORDS, shape, generator=generator), torch.randn(*shape, WORDS, generator=generator)
    evaluator = fm.MulticlassEvaluator([fm.log_loss], labels=WORDS, from_logits=True, class_axis=-1)
    ours = partial(evaluator.evaluate, true, logits)
    theirs = partial(torch.nn.functional.cross_entropy, logits.view(-1, WORDS), true.view(-1))
    assert agree(ours()["log_loss"], theirs().item(), 1e-6)
    title = f"Log loss from {' x '.join(f'{size:,}' for size in logits.shape)} logits"
    measure(benchmark, record, title, ours, "torch's cross_entropy", theirs, 9)


def race_updates(benchmark, record, title, evaluator, metrics, inputs):
    true, predicted = (torch.from_numpy(array).split(BATCH) for array in inputs)
    collection = peer.MetricCollection(metrics)

    def ours():
        evaluator.reset()
        return list(map(evaluator.update, true, predicted))

    def theirs():
        collection.reset()
        return list(map(collection.update, predicted, true))

    ours(), theirs()
    for name, value in collection.compute().items():
        assert agree(evaluator.compute()[name], value.item(), 1e-4)
    measure(benchmark, record, title, ours, "MetricCollection", theirs)


def test_small_multiclass_updates(benchmark, record):
    averaged = {"precision_score": peer.Precision, "recall_score": peer.Recall, "f1_score": peer.F1Score}
    metrics = {name: metric("multiclass", num_classes=10, average="macro") for name, metric in averaged.items()}
    metrics["accuracy_score"] = peer.Accuracy("multiclass", num_classes=10)
    evaluator, inputs = fm.MulticlassEvaluator(labels=10), data.class_scores(BATCH * BATCHES, 10)
    race_updates(benchmark, record, "100 multiclass updates of 256 x 10", evaluator, metrics, inputs)


def test_small_regression_updates(benchmark, record):
    metrics = {
        "root_mean_squared_error": peer.MeanSquaredError(squared=False),
        "mean_absolute_error": peer.MeanAbsoluteError(),
        "r2_score": peer.R2Score(),
    }
    inputs = data.values(BATCH * BATCHES)
    race_updates(benchmark, record, "100 regression updates of 256", fm.RegressionEvaluator(), metrics, inputs)
