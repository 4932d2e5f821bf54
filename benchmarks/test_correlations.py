"""The correlations, which scikit-learn lacks. Answers are checked against SciPy before anything is timed."""

from functools import partial

import data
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
