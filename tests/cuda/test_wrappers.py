"""PyTorch's wrappers have no address of their own, so they are waited for or refused, and never read in place."""

import pytest
import torch
import torch.distributed as distributed
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore

import fastmetrics as fm
from fastmetrics._inputs.devices import is_plain_tensor
from fastmetrics._inputs.raw_arrays import raw_array

from .devices import activated
from .emulator.machine import MACHINE

REFUSED = r"is a \w*DTensor.*full_tensor\(\).*to_local\(\)"
TRUE, PREDICTED = torch.tensor([9.0, 1, 2, 3]), torch.tensor([9.0, 1, 2, 6])


@pytest.fixture(scope="module")
def sharded():
    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    mesh = init_device_mesh("cpu", (1,))
    yield lambda tensor: DTensor.from_local(tensor, mesh, [Shard(0)])
    distributed.destroy_process_group()


def dressed_as_cuda(wrapper):
    """The same wrapper, on the emulated device."""
    kind = type(wrapper)
    wrapper.__class__ = type(
        f"Cuda{kind.__name__}", (kind,), {"__slots__": (), "device": torch.device("cuda", 0), "is_cpu": False}
    )
    return wrapper


def test_a_slice_of_a_wrapper_has_an_address_but_no_memory():
    wrapper = AsyncCollectiveTensor(PREDICTED)[2:]
    assert wrapper.data_ptr() == 8
    assert not is_plain_tensor(wrapper) and raw_array(wrapper) is None


def test_on_the_host(sharded):
    assert fm.mean_absolute_error(AsyncCollectiveTensor(TRUE)[1:], AsyncCollectiveTensor(PREDICTED)[1:]) == 1
    for name in ("y_true", "y_pred", "sample_weight"):
        with pytest.raises(TypeError, match=f"{name} {REFUSED}"):
            fm.mean_absolute_error(**{"y_true": TRUE, "y_pred": PREDICTED} | {name: sharded(TRUE)})
    assert fm.max_error(sharded(TRUE).full_tensor(), sharded(PREDICTED).to_local()) == 3


@pytest.mark.parametrize("on_host", [True, False], ids=["host", "device"])
def test_in_a_stream_of_batches(sharded, on_host):
    refused = sharded(PREDICTED[1:]) if on_host else dressed_as_cuda(sharded(PREDICTED[1:]))
    with activated("emulated-torch"):
        true, predicted = (each if on_host else each.to("cuda") for each in (TRUE, PREDICTED))
        pending = AsyncCollectiveTensor(predicted[1:])
        pending = pending if on_host else dressed_as_cuda(pending)
        evaluator = fm.RegressionEvaluator([fm.mean_absolute_error])
        for batch in (predicted[1:], predicted[1:], predicted[1:], pending):
            evaluator.update(true[1:], batch)
        assert on_host or pending.completed  # on the host, its own `numpy` waits
        record = MACHINE.new_record()
        with pytest.raises(TypeError, match=REFUSED):
            evaluator.update(true[1:], refused)
        assert not record.launches
        assert evaluator.compute()["mean_absolute_error"] == 1
