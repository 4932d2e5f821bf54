"""A saved state as a tensor of bytes, since code that handles a ``state_dict`` takes every value for a tensor."""

import io
import pickle
from typing import Any, NoReturn

import torch


class _OnlyBuiltins(pickle.Unpickler):
    """Runs no code, so that a checkpoint stays as safe as ``weights_only=True`` makes it."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"It refers to {module}.{name}.")


def as_tensor(saved: dict[str, Any]) -> torch.Tensor:
    """Some Python builtins as a tensor on the host."""
    return torch.frombuffer(bytearray(pickle.dumps(saved, protocol=5)), dtype=torch.uint8)


def from_checkpoint(stored: torch.Tensor | dict[str, Any]) -> dict[str, Any]:
    """What `as_tensor` was given, even after a move or a cast. Earlier versions stored the builtins themselves."""
    if isinstance(stored, dict):
        return stored
    try:
        saved: dict[str, Any] = _OnlyBuiltins(io.BytesIO(stored.to("cpu", torch.uint8).numpy().tobytes())).load()
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise ValueError(f"The metrics' state in this checkpoint is damaged. {error}") from error
    return saved
