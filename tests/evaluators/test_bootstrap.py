"""Bootstrap intervals equal those of rows that are really resampled, and cover the truth."""

import signal

import numpy as np
import pytest
import scipy.stats

import fastmetrics as fm
from fastmetrics._backends.common import STRATUM
from fastmetrics._backends.cpu.backend import CPU
from fastmetrics._errors import undefined_as_nan
from fastmetrics._evaluators import bootstrap

from ..metrics.compare import quietly
from .setups import AREAS, SETUPS, named, weights_for

BINARY = SETUPS["binary"]


def naive(evaluator, true, models, weights, groups, n_resamples):
    """The same draws, applied by repeating rows."""
    units = np.arange(len(true)) if groups is None else np.unique(groups, return_inverse=True)[1]

    def values(rows):
        own = None if weights is None else weights[rows]
        with undefined_as_nan():
            reports = [evaluator.evaluate(true[rows], model[rows], sample_weight=own) for model in models]
        scalars = [name for name, value in reports[0].items() if isinstance(value, float)]
        return {name: reports[0][name] - (reports[1][name] if reports[1:] else 0) for name in scalars}

    draws = (CPU.draw(units.max() + 1, seed)[units] for seed in bootstrap._seeds(0, n_resamples))
    samples = [values(np.arange(len(true)).repeat(counts)) for counts in draws]
    for name, estimate in values(slice(None)).items():
        own = np.array([sample[name] for sample in samples])
        yield name, (estimate, *np.nanquantile(own, [0.05, 0.95]), np.nanstd(own, ddof=1))


def assert_like_naive(device, evaluator, true, models, weights=None, groups=None):
    options = {"sample_weight": weights, "groups": groups, "n_resamples": 4, "confidence_level": 0.9, "random_state": 0}
    baseline = device.put(models[1]) if models[1:] else None
    report = quietly(evaluator.bootstrap, device.put(true), device.put(models[0]), baseline=baseline, **options)
    expected = dict(naive(evaluator, true, models, weights, groups, 4))
    assert list(report) == list(expected)
    for name, each in report.items():
        ours = each.estimate, each.low, each.high, each.standard_error
        np.testing.assert_allclose(ours, expected[name], 1e-11, 1e-12, err_msg=name)


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_rows(device, setup):
    true, predicted = setup.data()
    assert_like_naive(device, setup.evaluator(), true, [predicted])


@pytest.mark.parametrize("name", ["curves", "multilabel", "regression"])
def test_paired_weighted_groups(device, name):
    (true, predicted), groups = SETUPS[name].data(), np.array(list("abcdefghijkl") * 5)
    assert_like_naive(device, SETUPS[name].evaluator(), true, [predicted, predicted[::-1]], weights_for(60), groups)


def test_whole_images_are_drawn(device):
    rng = np.random.default_rng(0)
    metrics = named("jaccard_score roc_auc_score") | named("roc_auc_score", multi_class="ovo")
    evaluator = fm.MulticlassEvaluator(metrics, labels=3, from_logits=True, ignore_index=3)
    assert_like_naive(device, evaluator, rng.integers(4, size=(6, 4, 5)), [rng.normal(size=(6, 3, 4, 5))])


def test_several_strata_and_runs_that_span_blocks(device):
    true, scores = BINARY.data(STRATUM + 3000)
    assert_like_naive(device, fm.BinaryEvaluator(named(AREAS)), true, [np.minimum(scores, 0.5)])


def test_draws_are_uniform_and_independent():
    draws = np.array([CPU.draw(50_000, seed) for seed in bootstrap._seeds(0, 4)])
    assert (draws.sum(axis=1) == 50_000).all() and abs(np.corrcoef(draws) - np.eye(4)).max() < 0.02
    assert scipy.stats.chisquare(draws.sum(axis=0).reshape(50, -1).sum(axis=1)).pvalue > 0.01
    shares = np.bincount(draws.ravel())[:5] / draws.size
    np.testing.assert_allclose(shares, scipy.stats.poisson.pmf(range(5), 1), atol=0.004)


def test_intervals_cover_the_truth_95_times_in_100():
    rng, hits = np.random.default_rng(0), []
    evaluator, truth = fm.BinaryEvaluator([fm.roc_auc_score]), scipy.stats.norm.cdf(1 / np.sqrt(2))
    for _ in range(200):
        true = rng.integers(2, size=300)
        (interval,) = evaluator.bootstrap(true, rng.normal(size=300) + true, n_resamples=200, random_state=rng).values()
        hits.append(interval.low <= truth <= interval.high)
    assert 0.91 <= np.mean(hits) <= 0.985  # 2.5 standard errors either way


def test_the_same_with_any_number_of_threads():
    data, reports = BINARY.data(bootstrap.MIN_THREAD_ROWS), []
    for threads in (1, 5):
        with fm.config_context(num_threads=threads):
            reports.append(fm.BinaryEvaluator().bootstrap(*data, n_resamples=20, random_state=np.random.RandomState(1)))
    assert reports[0] == reports[1]


def test_undefined_resamples_are_counted_in_one_warning():
    evaluator = fm.BinaryEvaluator(named("roc_auc_score accuracy_score recall_score"))
    without = sum(CPU.draw(20, seed)[0] == 0 for seed in bootstrap._seeds(0, 50))
    with pytest.warns(fm.UndefinedMetricWarning) as caught:
        report = evaluator.bootstrap(np.arange(20) == 0, np.arange(20) == 0, n_resamples=50, random_state=0)
    (warning,) = caught
    assert str(warning.message).endswith(f": {without} for roc_auc_score, {without} for recall_score.")
    assert report["recall_score"] == fm.Interval(1, 1, 1, 0)


def test_progress_and_ctrl_c(capsys):
    evaluator, data = fm.BinaryEvaluator(), BINARY.data(bootstrap.MIN_THREAD_ROWS)
    evaluator.bootstrap(*data, n_resamples=7, progress=True)
    assert "7/7" in capsys.readouterr().err
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.5)
    with pytest.raises(KeyboardInterrupt):
        evaluator.bootstrap(*data, n_resamples=10**6)
    signal.signal(signal.SIGALRM, previous)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"baseline": [0.5]}, "baseline has 1"),
        ({"baseline": [0.5, np.nan]}, "baseline must be finite"),
        ({"sample_weight": [1, -1]}, "not be negative"),
        ({"sample_weight": [0, 0]}, "No row counts"),
        ({"groups": [1, 2, 3]}, "one key for each"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        fm.BinaryEvaluator().bootstrap([0, 1], [0.1, 0.9], **options)
