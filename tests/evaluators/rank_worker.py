"""One of three gloo ranks: ``python -m tests.evaluators.rank_worker RANK FOLDER``. Pickles each case's outcome."""

import pickle
import sys
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torch.distributed as dist

import fastmetrics as fm
from fastmetrics._engines import torch_ranks as exchange

from ..cuda.devices import activated
from .setups import SETUPS

RANKS = 3
CHUNK_BYTES = 1000


def uneven(rank, name):
    setup, share = SETUPS[name], (slice(45), slice(0), slice(45, None))[rank]
    evaluator = setup.build(**setup.options)
    evaluator.update(*(array[share] for array in setup.data()))
    evaluator.compute(sync=True)
    return evaluator.compute(sync=True)  # the first must not have changed the state


def split_classes(rank):
    (true, scores), evaluator = SETUPS["binary"].data(), fm.BinaryEvaluator()
    if rank < 2:
        evaluator.update(true[true == rank], scores[true == rank])
    return evaluator.compute(sync=True)


def two_of_three(rank):
    group, evaluator = dist.new_group([0, 2]), fm.RegressionEvaluator([fm.mean_absolute_error])
    evaluator.update([0], [10**rank])
    return evaluator.compute(sync=True, process_group=group)


def bad_batch_on_a_gpu(rank):
    with activated("emulated") as device:
        evaluator = fm.BinaryEvaluator()
        evaluator.update([0, 1], device.put(np.array([0.5, np.nan if rank == 1 else 0.5])))
        return evaluator.compute(sync=True)


def out_of_memory_at_the_end(rank):
    evaluator = fm.BinaryEvaluator()
    evaluator.update([0, 1], [0.1, 0.9])
    with mock.patch.object(evaluator, "_finishing", side_effect=MemoryError("no room") if rank == 2 else None):
        return evaluator.compute(sync=True)


def two_negative_labels(rank):
    evaluator = fm.BinaryEvaluator()
    evaluator.update([-rank, 1], [0.1, 0.9])
    return evaluator.compute(sync=True)


def large_states(rank):
    """Whether each state arrived whole, and the most bytes that were sent at once, which NCCL would put on a GPU."""
    states = [np.random.default_rng(each).bytes(size) for each, size in enumerate([20 * CHUNK_BYTES + 7, 0, 2500])]
    with (
        mock.patch.object(exchange, "CHUNK_BYTES", CHUNK_BYTES),
        mock.patch.object(dist, "broadcast", wraps=dist.broadcast) as broadcast,
        mock.patch.object(dist, "all_gather_object", wraps=dist.all_gather_object) as gather,
    ):
        arrived = exchange.on_every_rank(lambda: states[rank], list, None)
    sizes = [len(call.args[0]) for call in broadcast.call_args_list]
    sizes += [RANKS * len(pickle.dumps(call.args[1])) for call in gather.call_args_list]
    return arrived == states, max(sizes)


def no_room_to_receive(rank):
    empty = torch.empty

    def scarce(size, **options):
        if rank == 1 and size > CHUNK_BYTES:
            raise MemoryError("no room")
        return empty(size, **options)

    with mock.patch.object(torch, "empty", scarce):
        return exchange.on_every_rank(lambda: bytes(20 * CHUNK_BYTES), list, None)


CASES = {
    "large states": large_states,
    "no room to receive": no_room_to_receive,
    "bad batch": bad_batch_on_a_gpu,
    "out of memory": out_of_memory_at_the_end,
    "two negatives": two_negative_labels,
    "configured differently": lambda rank: fm.BinaryEvaluator(threshold=rank / 2).compute(sync=True),
    "all empty": lambda rank: fm.BinaryEvaluator().compute(sync=True),
    "split classes": split_classes,
    "subgroup": two_of_three,
    **{name: lambda rank, name=name: uneven(rank, name) for name in SETUPS},
}


def outcome(case, rank):
    try:
        return case(rank)
    except (ValueError, MemoryError) as error:
        return type(error), str(error)


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    address = (folder / "rendezvous").as_uri()
    dist.init_process_group("gloo", address, timedelta(seconds=200), world_size=RANKS, rank=rank)
    (folder / str(rank)).write_bytes(pickle.dumps({name: outcome(case, rank) for name, case in CASES.items()}))
    dist.destroy_process_group()
