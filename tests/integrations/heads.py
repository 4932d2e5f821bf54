"""A LightningModule with three heads, beside PyTorch's losses and torchmetrics. Run as a module, it is a gloo rank."""

import json
import sys
from functools import partial
from pathlib import Path

import lightning
import torch
import torchmetrics.functional as tm
from torch.nn import functional
from torchmetrics.functional.segmentation import dice_score

import fastmetrics as fm
from fastmetrics.integrations import as_metric, metric_collection, unpadded_sampler

from .classifier import QUIET

ROWS, CUTS = 41, [0.3, 0.6]  # the rows do not share out evenly, and only one rank has a third batch


def make_rows():
    features = torch.randn(ROWS, 8, generator=torch.Generator().manual_seed(0))
    return features, features[:, :3].softmax(dim=1), (features[:, 3:] > 0).long(), torch.arange(ROWS)


class Heads(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer = torch.nn.Linear(8, 12)
        self.soft = as_metric(fm.MulticlassEvaluator([fm.log_loss], labels=3, from_logits=True, targets="soft"))
        pair = {"auc": fm.roc_auc_score, "entropy": fm.normalized_entropy}
        self.pair = metric_collection(fm.BinaryEvaluator(pair, from_logits=True, class_axis=1))
        tags = {"bce": fm.log_loss, "f1": partial(fm.f1_score, average=None)}
        self.tags = metric_collection(
            fm.MultilabelEvaluator(tags, n_labels=2, from_logits=True, threshold=CUTS, names=["a", "b"])
        )
        dice = fm.BinaryEvaluator({"dice": fm.f1_score}, from_logits=True)
        self.masks = metric_collection(dice, reduce_groups="mean")

    def forward(self, features):
        return self.layer(features).split([3, 2, 2, 5], dim=1)

    def training_step(self, batch, index):
        return functional.cross_entropy(self(batch[0])[0], batch[1])

    def validation_step(self, batch, index):
        (classes, pair, tags, masks), (_, shares, bits, ids) = self(batch[0]), batch
        self.soft(classes, shares)
        self.pair(pair, bits[:, 0])
        self.tags(tags, bits[:, :2])
        self.masks(masks, bits, groups=ids)
        self.log("soft", self.soft)
        self.log_dict(self.pair)
        self.log_dict(self.tags)
        self.log_dict(self.masks)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def references(self):
        features, shares, bits, _ = make_rows()
        (classes, pair, tags, masks), rate = self(features), bits[:, 0].float().mean()
        f1 = [tm.f1_score(tags[:, own].sigmoid(), bits[:, own], "binary", threshold=CUTS[own]) for own in range(2)]
        one_hot = (each.long()[:, None, :, None] for each in (masks > 0, bits))
        values = {
            "soft": functional.cross_entropy(classes, shares),
            "auc": tm.auroc(pair.softmax(dim=1)[:, 1], bits[:, 0], "binary"),
            "entropy": functional.cross_entropy(pair, bits[:, 0]) / functional.binary_cross_entropy(rate, rate),
            "bce": functional.binary_cross_entropy_with_logits(tags, bits[:, :2].float()),
            "f1/a": f1[0],
            "f1/b": f1[1],
            "dice": dice_score(*one_hot, num_classes=1, average="macro").nanmean(),
        }
        return {name: value.item() for name, value in values.items()}


def make_loader():
    rows = torch.utils.data.TensorDataset(*make_rows())
    return torch.utils.data.DataLoader(rows, batch_size=10, sampler=unpadded_sampler(rows))


def fit(validation, **options):
    """What was logged, and what should have been."""
    model, training = Heads(), torch.utils.data.DataLoader(validation.dataset, batch_size=10)
    trainer = lightning.Trainer(
        max_epochs=2, logger=False, enable_checkpointing=False, accelerator="cpu", **QUIET, **options
    )
    trainer.fit(model, training, validation)
    return {name: value.item() for name, value in trainer.callback_metrics.items()}, model.references()


def run_rank(rank, folder):
    validation = make_loader()  # before the ranks are known, as in a script that Lightning launches
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    (folder / str(rank)).write_text(json.dumps(fit(validation, devices=2, strategy="ddp")))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), Path(sys.argv[2]))
