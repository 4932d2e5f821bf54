"""What the released version stored still opens, and every metric in every evaluator still gives what it gave."""

import dataclasses
import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

from ..metrics.compare import assert_close, quietly
from .released import GROUPS, batch, results
from .setups import assert_report, computed

RECORDS = pickle.loads(gzip.decompress((Path(__file__).parent / "saved/release-0.1.0.pickle.gz").read_bytes()))
EACH_RECORD = pytest.mark.parametrize("record", RECORDS["evaluators"], ids=lambda record: str(record["setting"]))


def unchanged_since(values):
    """Without top-k accuracy, whose ties the release broke otherwise than its own argmax."""
    return {name: value for name, value in values.items() if not name.startswith("top_k")}


@EACH_RECORD
def test_each_metrics_own_pickle(record):
    for name, pickled in record["alone"].items():
        assert_report(computed(pickle.loads(pickled)), {name: record["report"][name]})


@EACH_RECORD
def test_a_stored_state_goes_on(record):
    evaluator = pickle.loads(record["together"])
    assert_report(computed(evaluator), record["report"])
    evaluator.reset()
    evaluator.load_state_dict(record["state"])
    evaluator.update(**batch(*record["setting"], seed=1))
    report = computed(pickle.loads(pickle.dumps(evaluator)))
    assert_report(unchanged_since(report), unchanged_since(record["after another batch"]))


def corrected_table(record, evaluator, rows):
    """The release's evaluate_by disagreed with its own evaluate on labels=None: it averaged over absent classes too."""
    if record["setting"][0] != "many classes":
        return record["by group"]
    parts = [
        {name: None if array is None else array[key == GROUPS] for name, array in rows.items()} for key in range(3)
    ]
    reports = [quietly(evaluator.evaluate, **part) for part in parts]
    names = [name for name in record["by group"] if "average=macro-labels=None" in name or "micro-labels=None" in name]
    return record["by group"] | {name: np.array([report[name] for report in reports]) for name in names}


@EACH_RECORD
def test_groups_and_intervals(record):
    evaluator, rows = pickle.loads(record["together"]), batch(*record["setting"], seed=0)
    table = quietly(evaluator.evaluate_by, **rows, groups=GROUPS)
    assert_report(unchanged_since(table), unchanged_since(corrected_table(record, evaluator, rows)))
    intervals = quietly(evaluator.bootstrap, **rows, n_resamples=5, random_state=0)
    assert list(intervals) == list(record["intervals"])
    for name, interval in unchanged_since(record["intervals"]).items():
        np.testing.assert_allclose(*map(dataclasses.astuple, (intervals[name], interval)), 1e-11, 1e-13, err_msg=name)


@pytest.mark.parametrize("kind", RECORDS["results"])
def test_pickled_results(kind):
    stored, fresh = RECORDS["results"][kind], results()[kind]
    assert type(stored) is type(fresh)
    fields = dict if kind == "report" else dataclasses.asdict
    stored, fresh = fields(stored), fields(fresh)
    assert list(stored) == list(fresh)
    for name, value in stored.items():
        assert_close(fresh[name] if isinstance(value, dict) else float(fresh[name]), value)
