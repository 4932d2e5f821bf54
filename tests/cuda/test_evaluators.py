"""What an evaluator asks of a device, and what it does when a batch is elsewhere or memory runs out."""

import sys

import ml_dtypes
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._aggregations.areas import score_store
from fastmetrics._engines import state as states

from ..evaluators.setups import SETUPS, assert_report, computed, weights_for
from .devices import CupyDevice, Foreign, emulated, imported_as
from .emulator import cupy as stand_in
from .emulator.machine import MACHINE

BINARY, DEVICE = SETUPS["binary"], CupyDevice(stand_in)
MOST_PYTHON_CALLS = 60


def doubled(setup):
    return setup.expected(*(np.concatenate([array] * 2) for array in setup.data()))


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16], ids=str)
@pytest.mark.parametrize("name", SETUPS)
def test_update_never_waits_or_copies_to_the_host(monkeypatch, name, dtype):
    monkeypatch.setattr(states, "MAX_PARTS", 3)
    monkeypatch.setattr(score_store, "MAX_BUFFER_ROWS", 200)
    setup = SETUPS[name]
    with emulated():
        true, predicted = setup.data()
        true, predicted, weights = map(DEVICE.put, (true, predicted.astype(dtype), weights_for(60)))
        evaluator, record = setup.evaluator(), MACHINE.new_record()
        for batch in range(9):
            evaluator.update(true, predicted, sample_weight=weights if batch % 4 == 3 else None)
        assert record.launches and (record.waits, record.bytes_to_host) == (0, 0)


def test_recoded_labels_and_logits_need_no_wait_and_no_room_for_a_softmax():
    with emulated():
        true, logits = DEVICE.put(np.full((2, 40, 50), 7)), DEVICE.put(np.zeros((2, 3, 40, 50), "f4"))
        for labels, allocations in (([9, 7, 3], 11), ([5, 6, 7], 3)):
            evaluator = fm.MulticlassEvaluator([fm.log_loss, fm.f1_score], labels=labels, from_logits=True)
            record = MACHINE.new_record()
            evaluator.update(true, logits)
            assert record.waits == 0 and record.allocations <= allocations + 1


def test_the_first_binary_update_is_two_launches():
    with emulated():
        evaluator, data = fm.BinaryEvaluator(), list(map(DEVICE.put, BINARY.data(4096)))
        record = MACHINE.new_record()
        evaluator.update(*data)
        assert [name for name, _, _ in record.launches] == ["sum_cells", "append_scores"]


def python_calls_of(call):
    """The functions that it runs, apart from what runs inside CuPy's stand-in and PyTorch."""
    found = []

    def note(frame, event, _):
        if event == "call" and frame.f_back.f_globals["__name__"].startswith("fastmetrics"):
            found.append(frame.f_code.co_name)

    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(None)
    return found


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", SETUPS)
def test_a_steady_update_is_one_launch_and_few_calls(gpu, name, weighted):
    evaluator, data = SETUPS[name].evaluator(), (*SETUPS[name].data(), *[weights_for(60)] * weighted)
    batch = list(map(gpu.put, data))
    for _ in range(2):
        evaluator.update(*batch)
    record = MACHINE.new_record()
    calls = python_calls_of(lambda: evaluator.update(*batch))
    assert "update" in calls and len(calls) <= MOST_PYTHON_CALLS
    assert (len(record.launches), record.allocations, record.waits) == (1, 0, 0)


def test_a_host_batch_follows_the_state_and_a_device_batch_is_never_copied_silently():
    with emulated():
        on_device, on_host, data = BINARY.evaluator(), BINARY.evaluator(), BINARY.data()
        on_device.update(*map(DEVICE.put, data))
        on_device.update(*data)
        on_host.update(*data)
        with fm.config_context(fallback="raise"), pytest.raises(RuntimeError, match="first batch"):
            on_host.update(*map(DEVICE.put, data))
        with pytest.warns(fm.FallbackWarning, match="first batch"):
            on_host.update(*map(DEVICE.put, data))
        assert_report(computed(on_device), doubled(BINARY), DEVICE)
        assert_report(computed(on_host), doubled(BINARY))


def test_another_librarys_batches_are_waited_for_and_get_numpy_back():
    with emulated():
        evaluator = BINARY.evaluator()
        for _ in range(2):
            record = MACHINE.new_record()
            evaluator.update(*(Foreign(DEVICE.put(array)) for array in BINARY.data()))
            assert record.waits == 1  # or that library could reuse the memory before it has been read
        assert_report(computed(evaluator), doubled(BINARY))


@pytest.mark.parametrize("batches", [1, 2, 18])  # after the last of these the stage is full
@pytest.mark.parametrize("allocations", range(2))
def test_out_of_device_memory_loses_nothing(allocations, batches):
    with emulated():
        evaluator, data = BINARY.evaluator(), list(map(DEVICE.put, BINARY.data()))
        for _ in range(batches):
            evaluator.update(*data)
        if batches == 2:
            data[0] = data[0].astype("i4")  # or it would be staged, which takes no memory
        MACHINE.allocations_left = allocations
        with pytest.warns(fm.FallbackWarning, match="out of memory"):
            evaluator.update(*data)
        MACHINE.allocations_left = 10**6
        expected = BINARY.expected(*(np.concatenate([array] * (batches + 1)) for array in BINARY.data()))
        assert_report(computed(evaluator), expected, DEVICE)


def test_a_bad_staged_batch_is_found_when_memory_runs_out():
    with emulated():
        evaluator, (labels, scores) = BINARY.evaluator(), map(DEVICE.put, BINARY.data())
        for batch in range(6):
            evaluator.update(labels, scores * (np.nan if batch == 4 else 1.0))
        MACHINE.allocations_left = 0
        with pytest.warns(fm.FallbackWarning, match="out of memory"), pytest.raises(ValueError, match="batch 4"):
            evaluator.compute()


def test_without_cupy():
    with emulated():
        data = [Foreign(DEVICE.put(array)) for array in BINARY.data()]
    evaluator = BINARY.evaluator()
    with imported_as("cupy", None):
        for _ in range(2):
            with pytest.warns(fm.FallbackWarning, match="CuPy cannot be imported"):
                evaluator.update(*data)
        assert_report(computed(evaluator), doubled(BINARY))
