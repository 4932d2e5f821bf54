"""Progress bars, which need tqdm."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

SLOW_SECONDS = 2.0


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def progress_bar(progress: bool | None, **options: Any) -> Iterator[Callable[[float], object]]:
    """Gives a function that advances a bar. If `progress` is None, only slow work that someone watches shows one."""
    if not (progress or (progress is None and _is_watched() and find_spec("tqdm"))):
        yield lambda amount: None
        return
    try:
        # Unlike the plain bar, that of `tqdm.auto` warns in a notebook that has no widgets.
        library = import_module("tqdm.auto" if progress else "tqdm")
    except ImportError as error:
        raise ImportError("progress=True needs tqdm: pip install tqdm") from error
    with library.tqdm(**options, **({} if progress else {"delay": SLOW_SECONDS, "leave": False})) as bar:
        yield bar.update
