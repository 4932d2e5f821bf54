"""The sweep by group: each kind of metric beside a Polars ``group_by``, for few and many groups, even and skewed.

Each answer is first checked against Polars'. Run it as ``python benchmarks/sweep_groups.py [word ...]``.
"""

import sys
from functools import partial
from timeit import repeat

import data
import numpy as np
import polars as pl

import fastmetrics as fm

COUNTS = 10, 1000, 100_000, 1_000_000
ROUNDS, TOLERANCE = 3, 1e-6  # Polars keeps some float32 results in float32
TRUE, PREDICTED = pl.col("true"), pl.col("predicted")
ERROR = TRUE.cast(pl.Float64) - PREDICTED
POSITIVES, NEGATIVES = TRUE.sum().cast(pl.Float64), (1 - TRUE).sum().cast(pl.Float64)
HITS = (TRUE * (PREDICTED >= 0.5)).sum()


def _ks():
    """The gap counts only after the last row of a tie."""
    labels, scores = TRUE.sort_by(PREDICTED), PREDICTED.sort()
    gap = (labels.cum_sum() / POSITIVES - (1 - labels).cum_sum() / NEGATIVES).abs()
    return gap.filter(scores.ne_missing(scores.shift(-1))).max()


BINARY, REGRESSION = (fm.BinaryEvaluator, data.scores), (fm.RegressionEvaluator, data.values)
#: By title: the evaluator, the inputs, the metric, and the same in Polars.
CASES = {
    "MSE": (*REGRESSION, fm.mean_squared_error, (ERROR**2).mean()),
    "R2": (*REGRESSION, fm.r2_score, 1 - (ERROR**2).mean() / TRUE.cast(pl.Float64).var(ddof=0)),
    "Median error": (*REGRESSION, fm.median_absolute_error, ERROR.abs().median()),
    "Spearman": (*REGRESSION, fm.spearman_corrcoef, pl.corr(TRUE, PREDICTED, method="spearman")),
    "F1": (*BINARY, fm.f1_score, 2 * HITS / (POSITIVES + (PREDICTED >= 0.5).sum())),
    "ROC AUC": (
        *BINARY,
        fm.roc_auc_score,
        ((PREDICTED.rank() * TRUE).sum() / POSITIVES - (POSITIVES + 1) / 2) / NEGATIVES,
    ),
    "KS": (*BINARY, fm.ks_statistic, _ks()),
}


def keys(count, is_skewed):
    """Skewed keys have about as many rows in each decade, as in Zipf's law."""
    uniform = np.random.default_rng(data.KEY_SEED).random(data.ROWS)
    return ((count + 1) ** uniform - 1 if is_skewed else count * uniform).astype(np.int64)


def lead(title, groups):
    """Our time in milliseconds, and Polars' time over ours."""
    make, inputs, metric, expression = CASES[title]
    true, predicted = data.made(inputs)
    ours = partial(make({"value": metric}).evaluate_by, true, predicted, groups=groups)
    frame = pl.LazyFrame({"group": groups, "true": true, "predicted": predicted})
    theirs = frame.group_by("group").agg(n=pl.len(), value=expression).sort("group").collect
    found, expected = ours(), theirs()
    is_defined = np.isfinite(found["value"]) & (found["n"] > 1)
    assert is_defined.mean() > 0.2
    np.testing.assert_allclose(
        found["value"][is_defined], expected["value"].to_numpy()[is_defined], TOLERANCE, TOLERANCE
    )
    our_time, their_time = min(repeat(ours, number=1, repeat=ROUNDS)), min(repeat(theirs, number=1, repeat=1))
    return 1e3 * our_time, their_time / our_time


def main(words):
    print("| ms (lead over Polars) |", " | ".join(f"{count:,} groups" for count in COUNTS), "|")
    print("| --- " * (1 + len(COUNTS)) + "|")
    for title in [title for title in CASES if not words or any(word in title for word in words)]:
        for is_skewed in (False, True):
            cells = ["{:.0f} ({:.1f})".format(*lead(title, keys(count, is_skewed))) for count in COUNTS]
            print(f"| {title}{', skewed' if is_skewed else ''} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
