"""Working beside other libraries' streams, memory and graphs. These run on real GPUs too."""

import ml_dtypes
import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics._backends.cuda.labels import order_keys
from fastmetrics._inputs.devices import device_of, device_view, visiting

from .devices import CupyDevice, InterfaceOnly
from .workload import BINARY, SCORES

AREA = fm.roc_auc_score


def warmed_up(evaluator, *batch):
    """Compiling and allocating would outlast a stall, so they are done first."""
    for _ in range(2):
        evaluator.update(*batch)
    evaluator.compute()
    evaluator.reset()
    return evaluator


def test_pinned_labels_may_be_overwritten_after_an_update(gpu):
    labels, scores = gpu.pinned(BINARY), gpu.put(SCORES)
    evaluator = warmed_up(fm.BinaryEvaluator([AREA]), labels, scores)
    gpu.stall()
    evaluator.update(labels, scores)
    labels[:] = 1 - BINARY
    assert evaluator.compute()["roc_auc_score"] == AREA(BINARY, SCORES)


@pytest.mark.parametrize("fallback", ["allow", "raise"])
def test_a_capturing_stream_is_refused_and_no_state_is_lost(gpu, fallback):
    batch, evaluator = (gpu.put(BINARY), gpu.put(SCORES)), fm.BinaryEvaluator([AREA])
    evaluator.update(*batch)
    before = evaluator.state_dict()
    with fm.config_context(fallback=fallback), gpu.capturing():
        for call in (lambda: evaluator.update(*batch), evaluator.compute, lambda: AREA(*batch)):
            with pytest.raises(RuntimeError, match="capturing a CUDA graph"):
                call()
    assert evaluator.state_dict() == before


@pytest.mark.tensors
@pytest.mark.parametrize("labels_are_tensors", [True, False])
def test_labels_on_another_librarys_capturing_stream_are_refused(gpu, labels_are_tensors):
    lender, owner = (gpu, CupyDevice(gpu.cupy))[:: 1 if labels_are_tensors else -1]
    labels, scores = lender.put(BINARY), owner.put(SCORES)
    with lender.capturing(), pytest.raises(RuntimeError, match="capturing a CUDA graph"):
        AREA(labels, scores)


@pytest.mark.tensors
@pytest.mark.parametrize("labels_are_tensors", [True, False])
def test_two_libraries_streams_wait_for_each_other(gpu, labels_are_tensors):
    lender, owner = (gpu, CupyDevice(gpu.cupy))[:: 1 if labels_are_tensors else -1]
    with lender.side_stream(), owner.side_stream():
        labels, wanted, scores = lender.put(1 - BINARY), lender.put(BINARY), owner.put(SCORES)
        evaluator = warmed_up(fm.BinaryEvaluator([AREA]), labels, scores)
        lender.stall()
        labels[...] = wanted  # this is late, and the update must wait for it
        evaluator.update(labels, scores)
        for _ in range(2):
            owner.stall()
        evaluator.update(labels, scores)
        labels[...] = 0  # this is early, and must wait for the update
        assert evaluator.compute()["roc_auc_score"] == AREA(BINARY, SCORES)


def test_the_cuda_array_interface_and_its_stream(gpu):
    cupy = CupyDevice(gpu.cupy)
    with cupy.side_stream():
        labels, scores, wanted = cupy.put(BINARY), cupy.put(-SCORES), cupy.put(SCORES)
        batch = InterfaceOnly(labels), InterfaceOnly(scores)
        assert device_of(batch[1]) == device_of(scores)
        fm.roc_curve(*batch)
        cupy.stall()
        scores[...] = wanted
        with cupy.side_stream():
            curve = fm.roc_curve(*batch)
    np.testing.assert_array_equal(curve, fm.roc_curve(BINARY, SCORES))


@pytest.mark.tensors
def test_tensors_take_no_memory_from_cupys_pool(gpu):
    def refuse(size):
        raise MemoryError("PyTorch's cache has it all.")

    labels, scores = gpu.put(BINARY), gpu.put(SCORES)
    with gpu.cupy.cuda.using_allocator(refuse):
        curve = fm.roc_curve(labels, scores)
    np.testing.assert_array_equal(list(map(gpu.get, curve)), fm.roc_curve(BINARY, SCORES))


@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16], ids=["float32", "bfloat16"])
def test_jax_on_the_card(gpu, dtype):
    if not gpu.is_real:
        pytest.skip("JAX cannot put an array on the emulator")
    import jax

    if jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA plugin")
    on_host = SCORES.astype(dtype)
    labels, scores = jax.numpy.asarray(BINARY), -jax.numpy.asarray(-on_host)
    assert device_of(scores).cuda_index is not None
    np.testing.assert_array_equal(fm.roc_curve(labels, scores), fm.roc_curve(BINARY, on_host))
    assert AREA(labels, gpu.put(on_host)) == AREA(gpu.put(BINARY), scores) == AREA(BINARY, on_host)
    evaluator = fm.BinaryEvaluator([AREA])
    evaluator.update(labels, scores)
    assert evaluator.compute()["roc_auc_score"] == AREA(BINARY, on_host)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4", "f8", "i1", "u8"], ids=str)
def test_order_keys_compare_as_the_values_do(gpu, dtype):
    steps = np.array([3, 0.0, -0.0, 1, 3, 2] + ([] if dtype == "u8" else [-1, -2]))
    unit = 1 if dtype in ("i1", "u8") else float(ml_dtypes.finfo(dtype).smallest_subnormal)
    values = gpu.put((steps * unit).astype(dtype))
    with visiting(device_of(values), values) as backend:
        keys = order_keys(backend, device_view(values, "values")).get()
    assert keys.dtype.kind == "u"
    np.testing.assert_array_equal(keys[:, None] < keys, steps[:, None] > steps)


def test_cupy_flushes_float32_subnormals_except_in_copies_and_sorts(gpu):
    """On a GPU this checks what the stand-in assumes."""
    on_host = np.array([3, 1, 2], np.uint32).view(np.float32)
    tiny = gpu.cupy.asarray(on_host)
    assert (tiny[1:] == tiny[:-1]).get().all()
    assert not tiny.astype(np.float64).get().any()
    assert tiny.copy().get().tolist() == on_host.tolist()
    assert gpu.cupy.argsort(tiny).get().tolist() == [1, 2, 0]
