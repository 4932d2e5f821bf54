"""Runs scikit-learn's own metric tests, as installed, with fastmetrics swapped in. Arguments go to pytest.

Kinds of exception and warning must match. Their wording is ours, so `match=` is ignored.
"""

import functools
import sys
from pathlib import Path

import pytest
import sklearn.exceptions
import sklearn.metrics
import sklearn.metrics.cluster

import fastmetrics

FILES = (
    "tests/test_classification.py",
    "tests/test_ranking.py",
    "tests/test_regression.py",
    "cluster/tests/test_supervised.py",
)
FAMILIES = ("._classification", "._ranking", "._regression", "._supervised")
FEWEST_REACHED = 500  # far fewer would mean that the swap has stopped working

WORDING = "compares the text of a warning, and our wording is our own"
UNSORTED = "expects unsorted labels to be sorted, whereas we refuse them, since the columns may be in either order"
LEFT_OUT = {
    "test_brier_score_loss_warnings": UNSORTED,
    "test_d2_brier_score_with_labels": UNSORTED,
    "test_d2_log_loss_score_label_order": UNSORTED,
    "test_log_loss_warnings": UNSORTED,
    "test_classification_report_zero_division_warning": WORDING,
    "test_fscore_warnings": WORDING,
    "test_precision_warnings": WORDING,
    "test_prf_warnings": WORDING,
    "test_recall_warnings": WORDING,
}


def ignoring_match(expect):
    return lambda *args, match=None, **kwargs: expect(*args, **kwargs)


class Swap:
    """A pytest plugin that makes the swap, and counts the tests that reach fastmetrics."""

    def __init__(self):
        self.reached = False
        self.passed = self.failed = 0
        self.missing = []

    def watch(self, metric):
        @functools.wraps(metric)
        def call(*args, **kwargs):
            self.reached = True
            return metric(*args, **kwargs)

        return call

    def pytest_configure(self):
        sklearn.exceptions.UndefinedMetricWarning = fastmetrics.UndefinedMetricWarning
        pytest.raises, pytest.warns = ignoring_match(pytest.raises), ignoring_match(pytest.warns)
        homes = {name: getattr(getattr(sklearn.metrics, name), "__module__", "") for name in sklearn.metrics.__all__}
        for name in (name for name, home in homes.items() if home.endswith(FAMILIES)):
            if not hasattr(fastmetrics, name):
                self.missing.append(name)
                continue
            for module in (sklearn.metrics, sklearn.metrics.cluster, sys.modules[homes[name]]):
                if hasattr(module, name):
                    setattr(module, name, self.watch(getattr(fastmetrics, name)))

    def pytest_collection_modifyitems(self, items):
        # The array API tests are of scikit-learn's own dispatch setting, which we have no need of.
        items[:] = [item for item in items if "array_api" not in item.name and item.originalname not in LEFT_OUT]

    def pytest_runtest_setup(self):
        self.reached = False

    def pytest_runtest_logreport(self, report):
        self.passed += report.when == "call" and report.passed and self.reached
        self.failed += report.failed


def main(arguments):
    root, swap = Path(sklearn.metrics.__file__).parent, Swap()
    options = ["-q", "--disable-warnings", "-p", "no:cacheprovider", "-c", "/dev/null", "--rootdir", str(root)]
    status = pytest.main([*options, *(str(root / name) for name in FILES), *arguments], plugins=[swap])
    print(f"scikit-learn's tests that reach us: {swap.passed} passed, {swap.failed} failed. Missing: {swap.missing}")
    return bool(status or swap.missing or (not arguments and swap.passed < FEWEST_REACHED))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
