"""Small batches that wait on the device. These run on real GPUs too."""

import ml_dtypes
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._engines import state as states

from ..evaluators.setups import SETUPS, assert_report, computed, weights_for

BINARY = SETUPS["binary"]
SIZES = [6, 5, 7, 2, 6, 1, 6, 0, 4, 9] + [6] * 19  # the first stage fills up, and one row or none interrupts it
ROWS = sum(SIZES)


def feed(evaluator, *arrays):
    """The batches are slices, as a loop over a tensor gives."""
    for start, size in zip(np.cumsum([0, *SIZES]), SIZES, strict=False):
        evaluator.update(*(array[start : start + size] for array in arrays))
    return evaluator


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["curves", "multiclass", "multilabel", "outputs"])
def test_many_small_batches_give_the_functions_values(gpu, name, weighted):
    setup = SETUPS[name]
    data = (*setup.data(ROWS), *[weights_for(ROWS)] * weighted)
    evaluator = feed(setup.evaluator(), *map(gpu.put, data))
    assert_report(computed(evaluator), setup.expected(*data), gpu)


FORMS = {
    "a column of a matrix": lambda put, array: put(np.stack([-array, array], axis=1))[:, 1],
    "a matrix of one column": lambda put, array: put(array[:, None].copy()),
    "a strided matrix": lambda put, array: put(np.stack([-array, array], axis=1))[:, 1:],
    "tokens": lambda put, array: put(np.stack([array, array], axis=1)),
    "transposed tokens": lambda put, array: put(np.stack([array, array])).T,
}


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("form", FORMS)
def test_layouts(gpu, form, dtype):
    labels, scores = BINARY.data(ROWS)
    data = labels.astype("i1"), scores.astype(dtype)
    evaluator = feed(fm.BinaryEvaluator(), *(FORMS[form](gpu.put, array) for array in data))
    assert_report(evaluator.compute(), fm.BinaryEvaluator().evaluate(*data))


def test_a_batch_of_another_dtype_or_with_weights_is_not_taken_for_the_last_one(gpu):
    labels, scores = BINARY.data(40)
    kinds = [(labels, scores), (labels.astype("i4"), scores), (labels, scores.astype("f4")), (labels, scores, scores)]
    on_device, on_host = fm.BinaryEvaluator(), fm.BinaryEvaluator()
    for batch in [batch for kind in [*kinds, kinds[0]] for batch in [kind] * 3]:
        on_device.update(*map(gpu.put, batch))
        on_host.update(*batch)
    assert_report(on_device.compute(), on_host.compute())


def test_a_batch_may_be_overwritten_at_once(gpu):
    labels, scores = BINARY.data(ROWS)
    evaluator, wanted = fm.BinaryEvaluator(), [gpu.put(array) for array in (labels, scores)]
    with gpu.side_stream():
        batch = [gpu.put(array[:10]) for array in (labels, scores)]
        for start in range(0, ROWS, 10):
            for own, whole in zip(batch, wanted, strict=True):
                own[...] = whole[start : start + 10]
            evaluator.update(*batch)
        report = evaluator.compute()
    assert_report(report, fm.BinaryEvaluator().evaluate(labels, scores))


FAULTS = {
    "NaN": ("binary", 1, np.nan, "y_pred must be finite"),
    "no probability": ("binary", 1, 1.5, "y_pred must"),
    "a third label": ("binary", 0, 7, "must be binary"),
    "a negative weight": ("regression", 2, -1, "sample_weight must"),
    "an unknown class": ("multiclass", 0, 9, "y_true must"),
}


@pytest.mark.parametrize("batch", [2, 3, 9, 27])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_bad_batch_is_named(gpu, monkeypatch, fault, batch):
    monkeypatch.setattr(states, "MAX_PARTS", 4)
    name, side, value, message = FAULTS[fault]
    data = [*(array.copy() for array in SETUPS[name].data(ROWS)), weights_for(ROWS)]
    data[side][[sum(SIZES[:batch]) + 1, -1]] = value
    evaluator = feed(SETUPS[name].evaluator(), *map(gpu.put, data))
    for _ in range(2):
        with pytest.raises(ValueError, match=rf"batch {batch} \(counting from 0\).*{message}"):
            evaluator.compute()


def test_waiting_batches_are_saved_and_merged(gpu):
    data = BINARY.data(ROWS)
    first, second, third = (feed(fm.BinaryEvaluator(), *map(gpu.put, data)) for _ in range(3))
    loaded = fm.BinaryEvaluator()
    loaded.load_state_dict(first.state_dict())
    assert_report(loaded.compute(), fm.BinaryEvaluator().evaluate(*data))
    assert_report(second.merge(third).compute(), fm.BinaryEvaluator().evaluate(*(np.tile(x, 2) for x in data)))


def test_a_capturing_stream_is_refused(gpu):
    batch, evaluator = [gpu.put(array) for array in BINARY.data()], fm.BinaryEvaluator([fm.confusion_matrix])
    for _ in range(3):
        evaluator.update(*batch)
    with gpu.capturing(), pytest.raises(RuntimeError, match="capturing a CUDA graph"):
        evaluator.update(*batch)
    assert gpu.get(evaluator.compute()["confusion_matrix"]).sum() == 3 * len(batch[0])
