"""Device arrays are read where they lie, on their device and in the order of their streams."""

import gc
import weakref
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
import torch

import fastmetrics as fm
from fastmetrics._inputs.devices import device_of, device_view, visiting

from .devices import Foreign, InterfaceOnly, activated
from .emulator import cupy
from .emulator.machine import MACHINE
from .workload import BINARY, SCORES, WEIGHTS

SMALL = 1024  # bytes, far fewer than any input has
ERROR = fm.mean_absolute_error(BINARY, SCORES)


@pytest.fixture(autouse=True)
def _machine():
    with activated("emulated-torch"):
        yield


def as_cupy(array, device=0):
    with cupy.cuda.Device(device):
        return cupy.asarray(array)


def as_tensor(array, device=0):
    return torch.from_numpy(array).to(f"cuda:{device}")


def as_foreign(array, device=0):
    return Foreign(as_cupy(array, device))


def on_host(array, device=0):
    return array


LIBRARIES = [as_cupy, as_tensor, as_foreign]


def viewed(data):
    with visiting(device_of(data), data):
        return device_view(data, "data")


def places(record):
    """The devices and streams that kernels were launched on."""
    return {(device, stream) for _, device, stream in record.launches}


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8", ml_dtypes.bfloat16])
def test_cupy_arrays_are_not_copied(dtype):
    array = as_cupy(np.ones((9, 4), dtype))[7:0:-2, 1]
    view = viewed(array)
    assert (view.data.data.ptr, view.data.strides) == (array.data.ptr, array.strides)
    assert view.bfloat16 == (dtype is ml_dtypes.bfloat16)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_tensors_are_not_copied(dtype):
    tensor = torch.ones((9, 4), dtype=dtype, requires_grad=dtype.is_floating_point).to("cuda")[1::2, 1]
    view = viewed(tensor)
    assert (view.data.data.ptr, view.data.strides) == (tensor.data_ptr(), (8 * tensor.element_size(),))
    assert view.bfloat16 == (dtype == torch.bfloat16)


def test_other_dlpack_arrays_are_not_copied():
    array = as_cupy(SCORES)[1::3]
    assert viewed(Foreign(array)).data.data.ptr == array.data.ptr


@pytest.mark.parametrize(
    "convert", [lambda x: torch._neg_view(-x), lambda x: x.type(torch.float8_e4m3fn)], ids=["lazily negated", "float8"]
)
def test_tensors_that_cupy_cannot_read_as_they_are(convert):
    assert fm.max_error([1, 1, 1], convert(torch.tensor([0.5, 0.25, 0.125]).to("cuda"))) == 0.875


@pytest.mark.parametrize("others", LIBRARIES)
@pytest.mark.parametrize("predictions", LIBRARIES)
def test_work_runs_on_the_predictions_device(predictions, others):
    data, weights = (others(BINARY, 1), predictions(SCORES, 1)), others(WEIGHTS, 1)
    record = MACHINE.new_record()
    error = fm.mean_absolute_error(*data, sample_weight=weights)
    assert places(record) == {(1, 0)} and record.bytes_to_host + record.bytes_to_device < SMALL
    assert (cupy.cuda.runtime.getDevice(), torch.cuda.current_device()) == (0, 0)
    assert error == fm.mean_absolute_error(BINARY, SCORES, sample_weight=WEIGHTS)


@pytest.mark.parametrize("others", [on_host, *LIBRARIES])
@pytest.mark.parametrize("predictions", LIBRARIES)
def test_labels_and_weights_follow_the_predictions_to_a_device(predictions, others):
    data, weights = (others(BINARY, 0), predictions(SCORES, 1)), others(WEIGHTS, 0)
    record = MACHINE.new_record()
    error = fm.mean_absolute_error(*data, sample_weight=weights)
    assert places(record) == {(1, 0)} and record.bytes_to_device == BINARY.nbytes + WEIGHTS.nbytes
    assert error == fm.mean_absolute_error(BINARY, SCORES, sample_weight=WEIGHTS)


@pytest.mark.parametrize("others", LIBRARIES)
def test_labels_and_weights_follow_the_predictions_to_the_host(others):
    curve = fm.roc_curve(others(BINARY), SCORES, sample_weight=others(WEIGHTS))
    assert not MACHINE.record.launches
    np.testing.assert_array_equal(curve, fm.roc_curve(BINARY, SCORES, sample_weight=WEIGHTS))


@pytest.mark.parametrize("metric", [fm.roc_curve, fm.confusion_matrix], ids=["made on the device", "made on the host"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_arrays_come_back_in_the_predictions_library(library, metric):
    predictions = library(BINARY[::-1].copy(), 1)
    for part in result if isinstance(result := metric(as_cupy(BINARY, 1), predictions), tuple) else [result]:
        if library is as_foreign:
            assert type(part) is np.ndarray
        else:
            assert type(part) is type(predictions) and part.__dlpack_device__() == (2, 1)


def test_cupy_arrays_use_cupys_stream():
    with cupy.cuda.Stream() as stream, torch.cuda.stream(torch.cuda.Stream()):
        assert fm.mean_absolute_error(as_cupy(BINARY), as_cupy(SCORES)) == ERROR
    assert places(MACHINE.record) == {(0, stream.ptr)} and not MACHINE.record.orderings


@pytest.mark.parametrize("address", [0, 0x5000], ids=["default", "side"])
def test_tensors_use_pytorchs_stream(address):
    with cupy.cuda.Stream() as other, torch.cuda.stream(torch.cuda.ExternalStream(address)):
        fm.roc_curve(as_tensor(BINARY), as_tensor(SCORES))
        assert cupy.cuda.get_current_stream() is other
    assert places(MACHINE.record) == {(0, address)} and not MACHINE.record.orderings


@pytest.mark.parametrize(("labels", "predictions"), [(as_cupy, as_tensor), (as_tensor, as_cupy)])
def test_streams_of_two_libraries_wait_for_each_other(labels, predictions):
    with cupy.cuda.Stream() as stream, torch.cuda.stream(torch.cuda.Stream()):
        addresses = {as_cupy: stream.ptr, as_tensor: torch.cuda.current_stream().cuda_stream}
        assert fm.mean_absolute_error(labels(BINARY), predictions(SCORES)) == ERROR
    ours, lender = addresses[predictions], addresses[labels]
    assert places(MACHINE.record) == {(0, ours)} and MACHINE.record.orderings == [(ours, lender), (lender, ours)]


def test_other_exporters_are_told_which_stream_must_wait():
    with cupy.cuda.Stream() as stream:
        assert fm.mean_absolute_error(BINARY, as_foreign(SCORES)) == ERROR
    assert places(MACHINE.record) == {(0, stream.ptr)}
    assert MACHINE.record.orderings == [(stream.ptr, Foreign.STREAM.ptr)]


def test_a_stream_chosen_with_use_stays_current():
    stream = cupy.cuda.Stream().use()
    fm.mean_absolute_error(BINARY, as_tensor(SCORES))
    assert cupy.cuda.get_current_stream() is stream


def test_an_error_leaves_the_device_and_stream_as_they_were():
    with torch.cuda.stream(torch.cuda.Stream()), pytest.raises(ValueError, match="NaN at position 0"):
        fm.mean_absolute_error(BINARY, as_tensor(SCORES * np.nan, 1))
    assert (cupy.cuda.runtime.getDevice(), torch.cuda.current_device()) == (0, 0)
    with cupy.cuda.Device(1):
        assert cupy.cuda.get_current_stream().ptr == 0


def test_interface_arrays_are_read_in_place_on_their_device():
    array = as_cupy(SCORES, 1)[::-3]
    view = viewed(InterfaceOnly(array))
    assert (view.data.data.ptr, view.data.strides, view.data.device.id) == (array.data.ptr, array.strides, 1)


@pytest.mark.parametrize(("entry", "lender"), [(0x5000, 0x5000), (1, 0), (None, None)], ids=["side", "legacy", "none"])
def test_an_interfaces_stream_and_ours_wait_for_each_other(entry, lender):
    evaluator, labels = fm.BinaryEvaluator(), InterfaceOnly(as_cupy(BINARY), stream=entry)
    with cupy.cuda.Stream() as ours:
        evaluator.update(labels, as_cupy(SCORES))
    expected = ([], 1) if lender is None else ([(ours.ptr, lender), (lender, ours.ptr)], 0)
    assert (MACHINE.record.orderings, MACHINE.record.waits) == expected


def test_pytorch_is_told_of_each_other_stream_that_may_use_a_state():
    """Or it would hand a freed state to the first stream's next tensor, while the second is still reading it."""
    evaluator, batch = fm.BinaryEvaluator(), (as_tensor(BINARY), as_tensor(SCORES))
    gc.collect()  # other tests' arrays would be guarded too
    for _ in range(2):
        evaluator.update(*batch)
    assert not MACHINE.record.guarded
    with torch.cuda.stream(side := torch.cuda.Stream()):
        evaluator.update(*batch)
    assert {stream for _, stream in MACHINE.record.guarded} == {side.cuda_stream}


def test_pytorch_gets_its_memory_back_with_the_last_result():
    blocks, empty = [], torch.empty

    def watched(*size, **options):
        blocks.append(weakref.ref(block := empty(*size, **options)))
        return block

    with mock.patch.object(torch, "empty", watched):
        curve = fm.precision_recall_curve(as_tensor(BINARY), as_tensor(SCORES))
    assert 0 < sum(block() is not None for block in blocks) <= len(curve)
    del curve
    assert all(block() is None for block in blocks)


def test_a_download_waits_for_the_stream_of_the_arrays_device_and_leaves_it_current():
    with cupy.cuda.Device(1):
        stream = cupy.cuda.Stream().use()
    assert fm.mean_absolute_error(as_cupy(np.repeat(BINARY, 2), 1)[::2], SCORES) == ERROR
    assert MACHINE.record.downloads == [(1, stream.ptr)] and cupy.cuda.get_current_stream().ptr == 0
    with cupy.cuda.Device(1):
        assert cupy.cuda.get_current_stream() is stream


def test_a_stream_chosen_with_use_outlasts_the_search_for_a_bad_value():
    stream = cupy.cuda.Stream().use()
    with pytest.raises(ValueError, match="NaN at position 0"):
        fm.mean_absolute_error(BINARY, as_cupy(np.repeat(SCORES * np.nan, 2))[::2])
    assert cupy.cuda.get_current_stream() is stream


@pytest.mark.parametrize("predictions", [on_host, as_cupy, as_tensor])
def test_a_column_that_refuses_numpy_is_copied_through_its_interface(predictions):
    assert fm.mean_absolute_error(InterfaceOnly(as_cupy(BINARY, 1)), predictions(SCORES)) == ERROR
    with pytest.raises(ValueError, match="y_true has a mask of missing values"):
        fm.mean_absolute_error(InterfaceOnly(as_cupy(BINARY, 1), mask=as_cupy(BINARY, 1)), predictions(SCORES))


def test_a_column_that_refuses_numpy_can_fall_back():
    scores = InterfaceOnly(as_cupy(SCORES))
    MACHINE.allocations_left = 0
    with fm.config_context(fallback="allow"):
        assert fm.mean_absolute_error(BINARY, scores) == ERROR


@pytest.mark.parametrize("library", [as_cupy, as_tensor])
def test_a_host_that_can_pin_no_more_still_uploads(library):
    scores = library(SCORES)
    MACHINE.can_pin = False
    assert fm.mean_absolute_error(np.repeat(BINARY, 2).astype(">i8")[::2], scores) == ERROR
