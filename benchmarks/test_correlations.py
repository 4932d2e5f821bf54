"""The correlations, which scikit-learn lacks. Answers are checked against SciPy before anything is timed."""

from functools import partial

import data
import numpy as np
import pytest
import scipy.stats
from floor import bare_read
from test_evaluators import measure
from test_speed import TOLERANCE, agree

import fastmetrics as fm


def test_pearson(benchmark, record):
    inputs = data.made(data.values)
    ours = partial(fm.pearson_corrcoef, *inputs)
    assert agree(ours(), scipy.stats.pearsonr(*(each.astype(float) for each in inputs)).statistic, TOLERANCE)
    measure(benchmark, record, "Pearson's correlation", ours, "the read", bare_read(*inputs))


def test_spearman(benchmark, record):
    inputs = data.made(data.values)
    ours = partial(fm.spearman_corrcoef, *inputs)
    assert agree(ours(), scipy.stats.spearmanr(*inputs).statistic, TOLERANCE)
    area = partial(fm.roc_auc_score, *data.made(data.scores))
    measure(benchmark, record, "Spearman's correlation", ours, "one ROC AUC", area, 7)


def test_kendall(benchmark, record):
    inputs = data.made(data.values)
    ours, theirs = partial(fm.kendall_corrcoef, *inputs), partial(scipy.stats.kendalltau, *inputs)
    assert agree(ours(), theirs().statistic, TOLERANCE)
    measure(benchmark, record, "Kendall's tau", ours, "SciPy", theirs, 2)


def test_concordance(benchmark, record):
    lifelines = pytest.importorskip("lifelines.utils")
    times, predicted = (each[:100_000] for each in data.made(data.values))
    event = np.random.default_rng(data.KEY_SEED).random(len(times)) < 0.7
    ours = partial(fm.concordance_index, times, predicted, event=event)
    theirs = partial(lifelines.concordance_index, times, predicted, event)
    assert agree(ours(), theirs(), TOLERANCE)
    measure(benchmark, record, "Harrell's C of 100,000 rows", ours, "lifelines", theirs, 3)
