"""Seeded inputs: int64 labels with 30% positives, and float32 scores, unless a name says otherwise."""

from functools import lru_cache

import numpy as np

ROWS = 10_000_000
KEY_SEED = 2  # for the keys of groups, which must not follow the labels or the weights


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


#: Scores from the labels' logits z.
SHAPES = {
    "usual": lambda rng, z: sigmoid(z),
    "0.1% positives, crowded near 0": lambda rng, z: sigmoid(z - 6),
    "logits of both signs": lambda rng, z: z,
    "100 distinct scores": lambda rng, z: np.floor(sigmoid(z) * 100) / 100,
    "all equal": lambda rng, z: np.full(len(z), 0.5),
    "within 0.5 +- 0.001": lambda rng, z: 0.499 + 0.002 * sigmoid(z),
    "half exactly 0": lambda rng, z: sigmoid(z) * (rng.random(len(z)) < 0.5),
    "saturated sigmoids": lambda rng, z: sigmoid(12 * z),
    "sorted": lambda rng, z: sigmoid(z),
    "all exponents": lambda rng, z: np.sign(z) * 2 ** rng.uniform(-126, 127, len(z)),
}


def scores(n=ROWS, dtype="f4", shape="usual"):
    rng = np.random.default_rng(0)
    labels = (rng.random(n) < (0.001 if shape.startswith("0.1%") else 0.3)).astype(np.int64)
    values = SHAPES[shape](rng, rng.normal(size=n) + labels - 1.3).astype(dtype)
    order = np.argsort(values) if shape == "sorted" else slice(None)
    return labels[order], values[order]


def weights(n=ROWS):
    return np.random.default_rng(1).random(n, "f4")


def values(n=ROWS):
    rng = np.random.default_rng(0)
    true = (0.01 + rng.gamma(2, size=n)).astype("f4")
    return true, true * rng.lognormal(0, 0.2, n).astype("f4")


def labels(n=ROWS, classes=2):
    rng = np.random.default_rng(0)
    true = rng.integers(classes, size=n) if classes > 2 else (rng.random(n) < 0.3).astype(np.int64)
    return true, np.where(rng.random(n) < 0.7, true, rng.integers(classes, size=n))


def class_scores(n, classes):
    rng = np.random.default_rng(0)
    true, logits = rng.integers(classes, size=n), rng.standard_normal((n, classes), "f4")
    logits[np.arange(n), true] += 2
    np.exp(logits, out=logits)
    return true, logits / logits.sum(axis=1, keepdims=True)


def label_scores(n, columns):
    return tuple(array.reshape(n, columns) for array in scores(n * columns))


@lru_cache(maxsize=2)
def made(maker, *arguments):
    """Neighbouring workloads share their inputs."""
    return maker(*arguments)
