"""Exact metrics across ranks: ``torchrun --nproc-per-node=2 docs/examples/ddp.py``."""

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, TensorDataset

import fastmetrics as fm
from fastmetrics.integrations import unpadded_sampler


def make_problem():
    torch.manual_seed(0)
    model, features = torch.nn.Linear(1, 1), torch.randn(1001, 1)
    return model, features, torch.bernoulli(model(3 * features).sigmoid()).detach()


def main():
    dist.init_process_group("gloo")  # on GPUs: torch.cuda.set_device(local_rank), and "nccl"
    model, features, labels = make_problem()
    rows = TensorDataset(features, labels)
    evaluator = fm.BinaryEvaluator(from_logits=True)
    for x, y in DataLoader(rows, batch_size=100, sampler=unpadded_sampler(rows)):
        evaluator.update(y, model(x))

    report = evaluator.compute(sync=True)
    if dist.get_rank() == 0:
        print(report)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
