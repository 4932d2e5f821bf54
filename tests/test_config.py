import os
import threading
import warnings

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics import _config

from .metrics.catalogue import make_data


@pytest.fixture(autouse=True)
def fresh_settings(monkeypatch):
    monkeypatch.setattr(_config, "_shared", dict(_config._shared))


@pytest.mark.parametrize(("value", "threads"), [("3", 3), ("5,2", 5), ("", None), ("0", None), ("many", None)])
def test_the_default_number_of_threads(monkeypatch, value, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert fm.get_config() == {"num_threads": threads or len(os.sched_getaffinity(0)), "fallback": "warn"}


def test_set_config_keeps_what_is_not_given():
    fm.set_config(num_threads=7)
    fm.set_config(fallback="raise")
    assert fm.get_config() == {"num_threads": 7, "fallback": "raise"}


@pytest.mark.parametrize("bad", [{"num_threads": 0}, {"num_threads": 1.5}, {"num_threads": 9, "fallback": "no"}])
def test_a_bad_setting_changes_nothing(bad):
    before = fm.get_config()
    with pytest.raises(ValueError, match=list(bad)[-1]):
        fm.set_config(**bad)
    assert fm.get_config() == before


def test_a_context_is_local_to_its_thread_and_its_block():
    fm.set_config(num_threads=7)
    seen = []
    with pytest.raises(KeyError), fm.config_context(num_threads=1), fm.config_context(fallback="allow"):
        other = threading.Thread(target=lambda: seen.append(fm.get_config()))
        other.start()
        other.join()
        seen.append(fm.get_config())
        raise KeyError
    assert seen == [fm.get_config(), {"num_threads": 1, "fallback": "allow"}]
    assert fm.get_config()["num_threads"] == 7


def test_show_versions(capsys):
    fm.show_versions()
    printed = capsys.readouterr().out
    assert f"fastmetrics: {fm.__version__}" in printed and f"numpy: {np.__version__}" in printed


def test_warnings_point_at_the_caller():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fm.precision_score([0, 1], [0, 0])
    assert [(warning.category, warning.filename) for warning in caught] == [(fm.UndefinedMetricWarning, __file__)]


def test_the_same_bits_with_any_number_of_threads():
    rng, n = np.random.default_rng(0), 3_000_000
    true, _ = make_data("binary", n)
    scores, weights = rng.random(n), rng.random(n)
    decisions = (scores > 0.5).astype(int)

    def results(threads):
        with fm.config_context(num_threads=threads):
            return [
                fm.roc_auc_score(true, scores, sample_weight=weights),
                fm.average_precision_score(true, scores.astype("f4"), sample_weight=weights),
                fm.roc_curve(true, scores, sample_weight=weights)[0].tobytes(),
                fm.log_loss(true, scores, sample_weight=weights),
                fm.r2_score(weights, scores),
                fm.f1_score(true, decisions, sample_weight=weights),
            ]

    assert results(1) == results(2) == results(64)
