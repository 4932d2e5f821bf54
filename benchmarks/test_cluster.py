"""Groups on a Dask cluster whose memory cannot hold the rows. ``FASTMETRICS_CLUSTER_ROWS`` makes the run smaller."""

import os
import re
from pathlib import Path
from time import perf_counter

import data
import numpy as np
import pytest
import sklearn.metrics

import fastmetrics as fm

ROWS = int(os.environ.get("FASTMETRICS_CLUSTER_ROWS", "200_000_000"))
GROUPS = 1000
CHUNK = 2_000_000
COLUMNS = "true", "scores", "groups"


def skewed_log():
    """Labels, scores and keys. The first group has a tenth of the rows, so it must be ranked across the workers."""
    rng = np.random.default_rng(0)
    true, scores, groups = np.empty(ROWS, bool), np.empty(ROWS, "f4"), np.empty(ROWS, "i4")
    for start in range(0, ROWS, CHUNK):
        span, size = slice(start, start + CHUNK), min(CHUNK, ROWS - start)
        groups[span] = GROUPS * rng.random(size) ** 3
        true[span] = rng.random(size, "f4") < 0.3
        scores[span] = data.sigmoid(rng.standard_normal(size, "f4") + true[span] * (1 + groups[span] / GROUPS) - 1.3)
    return true, scores, groups


def test_groups_on_two_small_workers(record, tmp_path):
    da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
    evaluator, (true, scores, groups) = fm.BinaryEvaluator(), skewed_log()
    expected = evaluator.evaluate_by(true, scores, groups=groups)
    areas = {key: sklearn.metrics.roc_auc_score(true[groups == key], scores[groups == key]) for key in (0, GROUPS - 1)}
    for column, array in zip(COLUMNS, (true, scores, groups), strict=True):
        da.to_npy_stack(tmp_path / column, da.from_array(array, CHUNK, name=False))
    del true, scores, groups, array

    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **workers) as cluster, distributed.Client(cluster) as client:
        true, scores, groups = (da.from_npy_stack(tmp_path / column, None) for column in COLUMNS)
        before, start = client.run(os.getpid), perf_counter()
        table = evaluator.evaluate_by(true, scores, groups=groups)
        seconds = perf_counter() - start
        assert client.run(os.getpid) == before  # no worker was restarted
        statuses = client.run(lambda: Path("/proc/self/status").read_text()).values()

    assert list(table) == list(expected) and table["group"].tolist() == list(range(GROUPS))
    for name, column in expected.items():
        np.testing.assert_allclose(table[name], column, 1e-11, err_msg=name)
    np.testing.assert_allclose(table["roc_auc_score"][list(areas)], list(areas.values()), 1e-11)
    peak = max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) * 1024
    title = f"Eight binary metrics of {ROWS / 1e6:g} million rows by {GROUPS:,} groups, two Dask workers of 1 GB"
    record("scale", {"title": title, "seconds": seconds, "memory": f"worker peak {peak / 1e9:.2f} GB"})
