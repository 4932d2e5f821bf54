"""Lets CuPy take its memory from PyTorch's cache while it works on tensors.

Neither library's pool can use the other's idle memory. With two pools, what training has cached would force
a fallback to the CPU, and what a sort has freed would be lost to training.
"""

import sys
import weakref
from typing import Any

# By device and then by the address of the stream that they were allocated on, the blocks that are in use.
_blocks: dict[int, dict[int, set[weakref.ref[Any]]]] = {}


def allocate(cuda: Any, index: int, stream: int, size: int) -> Any:
    """CuPy's pointer to a new block on the current device and stream. A tensor owns it, and frees it in time."""
    torch = sys.modules["torch"]
    try:
        block = torch.empty(size, dtype=torch.uint8, device=torch.device("cuda", index))
    except torch.cuda.OutOfMemoryError as error:
        # CuPy's sorts pass on only a MemoryError. They would swallow PyTorch's, which is a RuntimeError.
        raise MemoryError(str(error)) from None
    in_use = _blocks.setdefault(index, {}).setdefault(stream, set())
    in_use.add(weakref.ref(block, in_use.discard))
    return cuda.MemoryPointer(cuda.UnownedMemory(block.data_ptr(), size, block, index), 0)


def share_blocks(index: int, address: int) -> None:
    """Tell PyTorch that its current stream, which is at `address`, may use the blocks of a device's other streams.

    An evaluator's state outlives its call. Once it is freed, PyTorch would give it straight to the next tensor
    of the stream that allocated it. The caller cannot prevent that, since it never sees the state's arrays.
    """
    for owner, in_use in list(_blocks.get(index, {}).items()):
        if owner == address or not in_use:
            continue
        stream = sys.modules["torch"].cuda.current_stream()
        for reference in list(in_use):
            if (block := reference()) is not None:
                block.record_stream(stream)
