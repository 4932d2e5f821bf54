"""Stored states: those of earlier formats open, and any state loads into the evaluators that it can answer."""

import gzip
import pickle
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._evaluators import saving

from ..matrix import ROWS, TASKS, evaluator_of, names_for, rows_of, with_options
from ..metrics.compare import quietly
from .saved_states import FOLDER
from .setups import SETUPS, assert_report, computed

BINARY = SETUPS["binary"]


@pytest.mark.parametrize("file", ["format-1", "format-2", "format-2-every-metric", "format-3"])
def test_states_that_releases_saved(file):
    entries = pickle.loads(gzip.decompress((FOLDER / f"{file}.pickle.gz").read_bytes()))
    assert {saved["format"] for _, saved, _ in entries} == {int(file.split("-")[1])}
    for pickled, saved, report in entries:
        evaluator = pickle.loads(pickled)
        assert_report(computed(evaluator), report)
        evaluator.reset()
        evaluator.load_state_dict(saved)
        assert_report(computed(pickle.loads(pickle.dumps(evaluator))), report)


def test_earlier_states_go_on_under_todays_defaults():
    entries = pickle.loads(gzip.decompress((FOLDER / "format-2.pickle.gz").read_bytes()))
    for name, index in (("binary", 0), ("multiclass", 3)):
        setup, saved = SETUPS[name], entries[index][1]
        evaluator = setup.build([fm.accuracy_score, fm.f1_score], **({"labels": 4} if setup.options else {}))
        evaluator.load_state_dict(saved)
        assert evaluator.compute()["f1_score"] == entries[index][2]["f1_score"]
        evaluator.update(*setup.data(seed=2))
        assert evaluator.compute()["f1_score"] != entries[index][2]["f1_score"]


@pytest.mark.parametrize("groups", [None, np.arange(ROWS) % 3], ids=["whole", "by group"])
@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_a_state_loads_into_fewer_metrics_under_other_names(task, groups):
    names = names_for(task, weighted=True)
    full = evaluator_of(task, names)
    full.update(**rows_of(task, weighted=True), groups=groups)
    saved, report = full.state_dict(), computed(full)
    for chosen in (names[::-1], names[::7]):
        fewer = task.build(metrics={f"other {name}": with_options(name) for name in chosen})
        fewer.load_state_dict(saved)
        assert_report(computed(fewer), {f"other {name}": report[name] for name in chosen})


@pytest.mark.parametrize(("classes", "groups"), [(40, None), (4, np.arange(60) % 3)])
def test_a_confusion_matrix_answers_for_each_class_but_not_the_reverse(classes, groups):
    true, predicted = np.random.default_rng(0).integers(classes, size=(2, 60))
    paired, linear = (fm.MulticlassEvaluator([metric], labels=classes) for metric in (fm.confusion_matrix, fm.f1_score))
    paired.update(true, predicted, groups=groups)
    linear.merge(paired).update(true, true, groups=groups)
    expected = quietly(fm.f1_score, np.tile(true, 2), np.append(predicted, true), average="macro")
    assert computed(linear)["f1_score"] == pytest.approx(expected, rel=1e-14)
    with pytest.raises(ValueError, match="cannot answer 'confusion_matrix'"):
        paired.merge(linear)


def test_scores_that_were_kept_for_pairs_answer_one_against_the_rest():
    setup = SETUPS["multiclass"]
    pairs, rest = setup.evaluator([partial(fm.roc_auc_score, multi_class="ovo")]), setup.evaluator([fm.roc_auc_score])
    pairs.update(*setup.data())
    assert rest.merge(pairs).compute() == rest.evaluate(*setup.data())


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (fm.BinaryEvaluator(threshold=0.4), "cannot answer 'accuracy_score' and .*cut at 0.5"),
        (
            fm.BinaryEvaluator([fm.f1_score, fm.log_loss]),
            "cannot answer 'roc_auc_score' and 'average_precision_score':",
        ),
        (fm.BinaryEvaluator(from_logits=True), "from_logits"),
        (fm.BinaryEvaluator(pos_label=0), "pos_label"),
        (fm.RegressionEvaluator(), "'regression' in its task"),
    ],
    ids=repr,
)
def test_an_unsuitable_state_changes_nothing(other, message):
    evaluator = fm.BinaryEvaluator()
    for each in (evaluator, other):
        each.update(*BINARY.data())
    before = evaluator.state_dict()
    for combine in (evaluator.merge, lambda other: evaluator.load_state_dict(other.state_dict())):
        with pytest.raises(ValueError, match=f"configured alike.*{message}"):
            combine(other)
    assert evaluator.state_dict() == before


def _with_flipped_bit(saved):
    chunks = saved["state"]["aggregations"]["rows"]["predictions"]["data"]
    chunks[0] = bytes([chunks[0][0] ^ 1]) + chunks[0][1:]
    return saved


def _resealed(*path, value):
    """A change to a state after which its checksum is right again, as a faulty tool might leave it."""

    def damage(saved):
        part = saved["state"]
        for key in path[:-1]:
            part = part[key]
        part[path[-1]] = value
        del saved["checksum"]
        return saved | {"checksum": saving._checksum(saved)}

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_with_flipped_bit, "damaged"),
        (lambda saved: saved | {"format": saving.FORMAT + 1}, "newer"),
        (lambda saved: saved | {"state": None}, "damaged"),
        (lambda saved: {key: saved[key] for key in ("format", "checksum")}, "damaged"),
        (lambda saved: saved | {"state": saved["state"] | {1: None}}, "damaged"),
        (lambda saved: {}, "no format version"),
        (lambda saved: [saved], "not a fastmetrics state"),
        (_resealed("aggregations", value=None), "damaged"),
        (_resealed("aggregations", "log loss", "shape", value=[1, 3, 2]), "damaged"),
        (_resealed("aggregations", "rows", "groups", "data", value=[b"\x7f" * 240]), "damaged"),
        (_resealed("aggregations", "rows", "target", "data", value=[b""]), "damaged"),
    ],
)
def test_a_damaged_or_newer_state_changes_nothing(damage, message):
    evaluator = fm.BinaryEvaluator()
    evaluator.update(*BINARY.data(), groups=np.arange(60) % 3)
    before = evaluator.state_dict()
    with pytest.raises(ValueError, match=message):
        evaluator.load_state_dict(damage(evaluator.state_dict()))
    assert evaluator.state_dict() == before
