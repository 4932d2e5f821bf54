"""Tells PyTorch's wrappers, such as `DTensor`, from the tensors that hold their own values.

A wrapper's address is only its offset from 0. A kernel that read there would ruin the whole process's CUDA context.
"""

import sys
from typing import Any

from .._errors import OptionError


def is_wrapper(tensor: Any) -> bool:
    """Whether a tensor's class, and not its memory, says what its values are."""
    plain = sys.modules["torch"].Tensor
    return type(tensor) is not plain and type(tensor).__torch_dispatch__ is not plain.__torch_dispatch__


def unwrapped(tensor: Any, name: str) -> Any:
    """A plain tensor. The current stream waits for a collective's result, and other wrappers are refused."""
    if not is_wrapper(tensor):
        return tensor
    collectives = sys.modules.get("torch.distributed._functional_collectives")
    if collectives and isinstance(tensor, collectives.AsyncCollectiveTensor):
        return unwrapped(tensor.trigger_wait(), name)
    raise OptionError(
        f"{name} is a {type(tensor).__name__}, which only wraps other tensors. Pass a plain one. Of a DTensor, "
        f"{name}.full_tensor() gathers all the rows, and {name}.to_local() gives this rank's own."
    )
