"""Runs tasks side by side.

Numba's own thread pools abort under concurrent callers, kill forked children and reset PyTorch's
thread count, so the kernels are serial, release the GIL and run on an ordinary executor.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from ..._config import get_config

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_WORKERS = 256  # the executor starts a thread only when none is idle
_pool: ThreadPoolExecutor


def _make_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_WORKERS, thread_name_prefix="fastmetrics")


_make_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_make_pool)  # a child inherits the executor without its threads


def thread_count() -> int:
    """The most threads that this call may use."""
    return int(get_config()["num_threads"])


def run_tasks(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Return the result of each task, in order. The calling thread takes part."""
    if len(tasks) == 1:
        return [work(tasks[0])]
    results: list[Any] = [None] * len(tasks)
    waiting = deque(enumerate(tasks))

    def drain() -> None:
        while True:
            try:
                index, task = waiting.popleft()
            except IndexError:
                return
            results[index] = work(task)

    helpers: list[Future[None]] = []
    try:
        with suppress(RuntimeError):  # no thread can start, as while the interpreter exits
            for _ in range(min(thread_count(), len(tasks)) - 1):
                helpers.append(_pool.submit(drain))
        drain()
    finally:
        waiting.clear()  # after Ctrl-C or an error, helpers stop at the end of their task
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results
