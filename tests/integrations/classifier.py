"""A LightningModule that logs our metrics beside torchmetrics' own. Run as a module, it is one of two gloo ranks."""

import json
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import lightning
import torch
import torchmetrics.classification as tm
from lightning.pytorch.loggers import Logger
from torchmetrics import MetricCollection

import fastmetrics as fm
from fastmetrics._evaluators import evaluator as evaluator_module
from fastmetrics.integrations import metric_collection

CLASSES, FEATURES = 3, 5
METRICS = {
    "accuracy": fm.accuracy_score,
    "f0.5": partial(fm.fbeta_score, beta=0.5, zero_division=0),
    "recall": partial(fm.recall_score, average=None, zero_division=0),
    "loss": fm.log_loss,
}
NAMES = ["accuracy", "f0.5", "recall/0", "recall/1", "recall/2", "loss"]
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "log_every_n_steps": 1}


def make_evaluator():
    return fm.MulticlassEvaluator(METRICS, labels=CLASSES, from_logits=True)


def make_batches(sizes, seed):
    """Batches of the given sizes, each of which has every class."""
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(sum(sizes)) % CLASSES
    features = torch.randn(len(labels), FEATURES, generator=generator) + torch.eye(FEATURES)[labels]
    return list(zip(features.split(sizes), labels.split(sizes), strict=True))


def loader(batches):
    return torch.utils.data.DataLoader(batches, batch_size=None)


class History(Logger):
    """Keeps every value that is logged, by name."""

    name, version = "history", 0

    def __init__(self):
        super().__init__()
        self.values = {}

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step=None):
        for name, value in metrics.items():
            self.values.setdefault(name, []).append(value)


class Classifier(lightning.LightningModule):
    """It has no hook for its metrics."""

    def __init__(self, learning_rate=0.3, with_torchmetrics=True):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.learning_rate = torch.nn.Linear(FEATURES, CLASSES), learning_rate
        self.train_metrics = metric_collection(make_evaluator(), prefix="train/")
        self.val_metrics = self.train_metrics.clone(prefix="val/")
        theirs = {
            "accuracy": tm.MulticlassAccuracy(CLASSES, average="micro"),
            "fbeta": tm.MulticlassFBetaScore(0.5, CLASSES),
            "recall": tm.MulticlassRecall(CLASSES),
        }
        self.their_train = MetricCollection(theirs if with_torchmetrics else {}, prefix="their train/")
        self.their_val = self.their_train.clone(prefix="their val/")
        self.dtypes = set()

    def forward(self, features):
        return self.layer(features)

    def training_step(self, batch, index):
        logits, labels = self(batch[0]), batch[1]
        self.train_metrics(logits, labels)
        self.log_dict(self.train_metrics, on_step=True, on_epoch=True)
        return self.log_references("their train/loss", self.their_train, logits, labels, on_step=True)

    def validation_step(self, batch, index):
        logits, labels = self(batch[0]), batch[1]
        self.val_metrics.update(logits, labels)
        self.log_dict(self.val_metrics)
        self.log_references("their val/loss", self.their_val, logits, labels, on_step=False)

    @torch.compiler.disable
    def log_references(self, name, theirs, logits, labels, on_step):
        self.dtypes.add(logits.dtype)
        loss = torch.nn.functional.cross_entropy(logits.float(), labels)
        default = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)  # or torchmetrics would divide in bfloat16 under "bf16-true"
        theirs(logits, labels)
        torch.set_default_dtype(default)
        self.log_dict(theirs, on_step=on_step, on_epoch=True)
        self.log(name, loss, on_step=on_step, on_epoch=True, batch_size=len(labels))
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.learning_rate)


VALIDATION_OF_RANKS = [make_batches([9, 6, 4], seed=1), make_batches([5], seed=2)]


def run_rank(rank, folder):
    """Fit for two epochs, with three validation batches on one rank and one on the other."""
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model, training = Classifier(with_torchmetrics=False), make_batches([6 + 3 * rank, 4], seed=3 + rank)
    options = {"accelerator": "cpu", "devices": 2, "strategy": "ddp", "use_distributed_sampler": False}
    trainer = lightning.Trainer(max_epochs=2, logger=False, enable_checkpointing=False, **options, **QUIET)
    with mock.patch.object(evaluator_module, "on_every_rank", wraps=evaluator_module.on_every_rank) as exchange:
        trainer.fit(model, loader(training), loader(VALIDATION_OF_RANKS[rank]))
    logged = {name: value.item() for name, value in trainer.callback_metrics.items() if not name.endswith("_step")}
    weights = {name: value.tolist() for name, value in model.state_dict().items()}
    (folder / str(rank)).write_text(json.dumps({"logged": logged, "syncs": exchange.call_count, "weights": weights}))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), Path(sys.argv[2]))
