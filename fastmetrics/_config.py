"""Settings: process-wide values, which a thread may override for a block of code."""

import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Literal

from ._errors import OptionError

__version__ = "0.2.0"

Fallback = Literal["warn", "allow", "raise"]


class _Overrides(threading.local):
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}


_shared: dict[str, Any] = {"num_threads": None, "fallback": "warn"}
_overrides = _Overrides()


def _default_threads() -> int:
    # OpenMP allows a list, one count for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _checked(num_threads: int | None, fallback: Fallback | None) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if num_threads is not None:
        if isinstance(num_threads, bool) or not isinstance(num_threads, Integral) or num_threads < 1:
            raise OptionError(f"num_threads must be an integer of at least 1, not {num_threads!r}.")
        changes["num_threads"] = int(num_threads)
    if fallback is not None:
        if fallback not in ("warn", "allow", "raise"):
            raise OptionError(f"fallback must be 'warn', 'allow' or 'raise', not {fallback!r}.")
        changes["fallback"] = fallback
    return changes


def get_config() -> dict[str, Any]:
    """Return the settings in force in this thread.

    Returns
    -------
    dict
        A copy, with the keys "num_threads" and "fallback".

    See Also
    --------
    set_config : Describes and changes the settings.

    Examples
    --------
    >>> fm.get_config()["fallback"]
    'warn'
    """
    config = _shared | _overrides.values
    config["num_threads"] = config["num_threads"] or _default_threads()
    return config


def set_config(*, num_threads: int | None = None, fallback: Fallback | None = None) -> None:
    """Change settings for the whole process. None leaves a setting as it is.

    Parameters
    ----------
    num_threads : int, optional
        The most CPU threads that one call uses. It starts as ``OMP_NUM_THREADS`` where that is
        set, and otherwise as the number of cores this process may use. Results do not depend on it.
    fallback : {"warn", "allow", "raise"}, optional
        What happens to device data that the CUDA back end cannot serve: it is evaluated on the
        CPU with a `FallbackWarning` (the default) or silently, or it raises a `RuntimeError`.

    See Also
    --------
    config_context : Changes them for one thread and one block.
    get_config : Reads them.

    Examples
    --------
    >>> before = fm.get_config()["fallback"]
    >>> fm.set_config(fallback="raise")
    >>> fm.get_config()["fallback"]
    'raise'
    >>> fm.set_config(fallback=before)
    """
    _shared.update(_checked(num_threads, fallback))


@contextmanager
def config_context(*, num_threads: int | None = None, fallback: Fallback | None = None) -> Iterator[None]:
    """Override the settings of `set_config` for this thread inside a ``with`` block.

    Parameters
    ----------
    num_threads : int, optional
        The most CPU threads that one call uses.
    fallback : {"warn", "allow", "raise"}, optional
        Whether device data that CUDA cannot serve goes to the CPU with a warning, silently, or not at all.

    Returns
    -------
    context manager
        It restores the settings when the block ends.

    See Also
    --------
    set_config : Changes the settings for the whole process.

    Examples
    --------
    >>> with fm.config_context(num_threads=1):
    ...     fm.get_config()["num_threads"]
    1
    """
    previous = _overrides.values
    _overrides.values = previous | _checked(num_threads, fallback)
    try:
        yield
    finally:
        _overrides.values = previous


def show_versions() -> None:
    """Print the versions and settings that a bug report needs.

    See Also
    --------
    get_config : The settings alone.

    Examples
    --------
    >>> fm.show_versions()
       fastmetrics: ...
            python: ...
    """
    from importlib import metadata

    related = ("numpy", "numba", "llvmlite", "cupy", "torch", "scipy", "pandas", "polars", "pyarrow", "jax", "dask")
    facts = {"fastmetrics": __version__, "python": platform.python_version(), "system": platform.platform()}
    installed = {package.name: package.version for package in metadata.distributions() if package.name}
    facts |= {name: installed[name] for name in sorted(installed) if name.split("-cuda")[0] in related}
    for name, value in (facts | get_config()).items():
        print(f"{name:>14}: {value}")
