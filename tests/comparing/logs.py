"""A log of clicks, and the jackknife by brute force."""

import numpy as np
import pandas as pd
from scipy import stats

from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._inputs.keys.buckets import buckets_of_keys

OPTIONS = {
    "target": "clicked",
    "predictions": ["old", "new"],
    "baseline": "old",
    "by": ["country", ("country", "device"), "day"],
    "cluster": "user",
}


def make_log(rows=3000, users=400, seed=0):
    rng = np.random.default_rng(seed)
    user = rng.integers(0, users, rows)
    signal = rng.normal(size=rows) + rng.normal(size=users)[user]
    log = {
        "user": user,
        "country": np.array(["de", "fr", "jp"])[user % 3],
        "device": rng.choice(["phone", "tv"], rows),
        "day": rng.integers(0, 2, rows),
        "clicked": (rng.random(rows) < 1 / (1 + np.exp(-signal))).astype(np.int64),
    }
    for model, noise in (("old", 1.0), ("new", 0.3)):
        log[model] = (1 / (1 + np.exp(-signal - noise * rng.normal(size=rows)))).round(3).astype(np.float32)
    return pd.DataFrame(log)


def buckets(keys):
    return buckets_of_keys({"key": keys}, "cluster", CPU)


def without_each_bucket(evaluator, rows, segments, of_rows):
    """A frame of each segment's metrics without each of its buckets, from a copy of the rows that stay."""
    cells = sorted(set(zip(segments, of_rows, strict=True)))
    staying = [np.flatnonzero((segments == segment) & (of_rows != bucket)) for segment, bucket in cells]
    places, replicate = np.concatenate(staying), np.arange(len(cells)).repeat(list(map(len, staying)))
    copies = {name: array[places] for name, array in rows.items() if name != "columns"}
    if "columns" in rows:
        copies["columns"] = {name: array[places] for name, array in rows["columns"].items()}
    table = pd.DataFrame(evaluator.evaluate_by(**copies, groups=replicate))
    return table.drop(columns=["group", "n"]).set_index(np.array([segment for segment, _ in cells]))


def reach(replicates, level=0.95):
    """How far the interval reaches to each side, and its standard error."""
    error = np.sqrt((len(replicates) - 1) * np.var(replicates))
    return error * stats.t.ppf((1 + level) / 2, len(replicates) - 1), error


def assert_same(ours, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(expected), rtol=1e-7, atol=1e-10)
