"""Arithmetic that is the same for every back end."""

from typing import Any

import numpy as np

from .._formulas.ranking import run_discordance
from .protocol import Backend
from .view import Array

STEPS_AT_ONCE = 1 << 20  # bounds the temporaries of `counted_discordance`
STRATUM = 1 << 15  # things that are drawn from together, whose counts fit the fastest cache


def exact_discordance(wrapped: int, approximate: float) -> int:
    """Recover a sum that may pass 2**64 from its value modulo 2**64 and its float64 estimate."""
    wrapped %= 2**64
    return wrapped + (round((approximate - wrapped) / 2**64) << 64)


def counted_discordance(tp: Array, fp: Array, approximate: float, backend: Backend) -> int:
    """The exact discordance of the steps between some float64 running totals of rows."""
    wrapped = 0
    for start in range(0, len(tp) - 1, STEPS_AT_ONCE):
        tps, fps = (totals[start : start + STEPS_AT_ONCE + 1].astype(np.int64) for totals in (tp, fp))
        wrapped += int(backend.to_host(run_discordance(tps[1:] - tps[:-1], fps[:-1], fps[1:]).sum(keepdims=True))[0])
    return exact_discordance(wrapped, approximate)


def merge_totals(parts: Array, sums: int, xp: Any) -> Array:
    """Merge totals that are stacked along a first axis. The first `sums` terms are sums, and the rest maxima."""
    with np.errstate(invalid="ignore", over="ignore"):
        return xp.concatenate([parts[..., :sums].sum(axis=0), parts[..., sums:].max(axis=0)], axis=-1)


def first_draws(size: int, seed: int) -> Array:
    """The number of the first of `size` draws that falls in each stratum, and then `size`.

    Sharing the draws out as a multinomial, and then drawing within each stratum, is the same as drawing from all.
    """
    if size <= STRATUM:
        return np.array([0, size])
    lengths = np.diff(np.arange(0, size, STRATUM), append=size)
    return np.append(0, np.random.default_rng(seed).multinomial(size, lengths / size).cumsum())
