"""One of two gloo ranks: ``python -m tests.evaluators.group_worker RANK FOLDER``. Pickles each case's outcome."""

import pickle
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch.distributed as dist

import fastmetrics as fm

COUNTRIES = np.array(["de", "fr", "it"])


def outcome(rows, keys):
    evaluator = fm.BinaryEvaluator()
    try:
        evaluator.update(rows["y"], rows["p"], rows["w"], groups=keys)
        evaluator.compute_by(sync=True)
        return evaluator.compute_by(sync=True)  # the first must not have changed the state
    except ValueError as error:
        return str(error)


def outcomes(rank, rows):
    """Each rank has one key to itself, and they share the rows of the third."""
    places = rows["place"]
    is_own = np.where(places == 1, np.arange(len(places)) % 2 == rank, places == 2 * (1 - rank))
    own = {name: column[is_own] for name, column in rows.items()}
    all_or_none = {name: column[: None if rank else 0] for name, column in rows.items()}
    return {
        "different keys": outcome(own, COUNTRIES[own["place"]]),
        "several keys": outcome(own, {"country": COUNTRIES[own["place"]], "day": own["place"].astype("M8[D]")}),
        "one rank is empty": outcome(all_or_none, COUNTRIES[all_or_none["place"]]),
        "kinds differ": outcome(own, COUNTRIES[own["place"]] if rank else own["place"]),
        "one rank has no groups": outcome(own, own["place"] if rank else None),
    }


if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    dist.init_process_group("gloo", (folder / "rendezvous").as_uri(), timedelta(seconds=200), world_size=2, rank=rank)
    (folder / str(rank)).write_bytes(pickle.dumps(outcomes(rank, dict(np.load(folder / "rows.npz")))))
    dist.destroy_process_group()
