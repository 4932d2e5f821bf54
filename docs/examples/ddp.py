"""Exact metrics across ranks: ``torchrun --nproc-per-node=2 docs/examples/ddp.py``."""

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import fastmetrics as fm


def make_problem():
    torch.manual_seed(0)
    model, features = torch.nn.Linear(1, 1), torch.randn(1001, 1)
    return model, features, torch.bernoulli(model(3 * features).sigmoid()).detach()


def main():
    dist.init_process_group("gloo")  # on GPUs: torch.cuda.set_device(local_rank), and "nccl"
    model, features, labels = make_problem()
    rows = TensorDataset(features, labels)
    loader = DataLoader(rows, batch_size=100, sampler=DistributedSampler(rows, shuffle=False))

    # The sampler repeats rows so that every rank gets as many. Those come last, and get weight 0.
    real_rows = len(range(dist.get_rank(), len(rows), dist.get_world_size()))
    evaluator, seen = fm.BinaryEvaluator(from_logits=True), 0
    for x, y in loader:
        is_real = torch.arange(seen, seen + len(y)) < real_rows
        evaluator.update(y, model(x), sample_weight=is_real)
        seen += len(y)

    report = evaluator.compute(sync=True)
    if dist.get_rank() == 0:
        print(report)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
