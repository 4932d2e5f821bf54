"""One of two gloo ranks: ``python -m tests.queries.rank_worker RANK FOLDER``. Pickles its results."""

import pickle
import sys
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

import fastmetrics as fm

from .logs import METRICS, make_log, make_matrices


def results_on(rank):
    log, evaluator = make_log(), fm.RankingEvaluator(METRICS)
    own = log.take((log.groups == "fr") == rank)  # the ranks share queries, but see different groups
    evaluator.update(*own[:2], own.weights, queries=own.queries, groups=own.groups)
    results = {"overall": evaluator.compute(sync=True), "by group": evaluator.compute_by(sync=True)}

    evaluator.reset()
    if rank:
        evaluator.update(*make_matrices()[0][:2])
    results["matrices on one rank"] = evaluator.compute(sync=True)

    evaluator.reset()
    evaluator.update([1], [0.5], [1 + rank], queries=["a"])
    try:
        evaluator.compute(sync=True)
    except ValueError as error:
        results["two weights"] = str(error)
    return results


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    dist.init_process_group("gloo", (folder / "rendezvous").as_uri(), timedelta(seconds=200), world_size=2, rank=rank)
    (folder / str(rank)).write_bytes(pickle.dumps(results_on(rank)))
    dist.destroy_process_group()
