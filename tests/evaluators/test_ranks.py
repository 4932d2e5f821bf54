"""``compute(sync=True)`` across real gloo processes on loopback."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import fastmetrics as fm
from fastmetrics._errors import NoRows

from .rank_worker import CHUNK_BYTES, RANKS
from .setups import SETUPS, assert_report

ERRORS = {
    "bad batch": (ValueError, "On rank 1: Bad input in batch 0"),
    "out of memory": (MemoryError, "On rank 2: no room"),
    "no room to receive": (MemoryError, "On rank 1: no room"),
    "two negatives": (ValueError, "must be binary"),
    "configured differently": (ValueError, "configured alike"),
    "all empty": (NoRows, "No row counts"),
}


def test_every_rank_gets_the_same_report_or_the_same_error(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    commands = [[sys.executable, "-m", "tests.evaluators.rank_worker", str(rank), tmp_path] for rank in range(RANKS)]
    processes = [subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment) for command in commands]
    try:
        assert [process.wait(240) for process in processes] == [0] * RANKS
    finally:
        for process in processes:
            process.kill()
    first, outside, last = (pickle.loads((tmp_path / str(rank)).read_bytes()) for rank in range(RANKS))

    assert outside.pop("subgroup") == (ValueError, "This rank is not in process_group.")
    assert first.pop("subgroup") == last.pop("subgroup") == {"mean_absolute_error": 50.5}
    assert first == outside == last
    assert first["large states"] == (True, CHUNK_BYTES)
    for name, (kind, message) in ERRORS.items():
        assert first[name][0] is kind and message in first[name][1]
    for name, setup in SETUPS.items():
        assert_report(first[name], setup.build(**setup.options).evaluate(*setup.data()))
    assert_report(first["split classes"], first["binary"])
    assert first["split classes"]["roc_auc_score"] == fm.roc_auc_score(*SETUPS["binary"].data())


def test_without_a_process_group_it_is_local():
    evaluator = fm.RegressionEvaluator([fm.mean_absolute_error])
    evaluator.update([0], [2])
    assert evaluator.compute(sync=True) == {"mean_absolute_error": 2}
