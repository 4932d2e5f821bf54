"""Runs tasks side by side.

Numba's own thread pools abort under concurrent callers, kill forked children and reset PyTorch's thread count, so the
kernels are serial, release the GIL and run on ordinary threads. An executor's futures would hold the GIL several times
as long for each thread that is called in, which on many cores takes longer than the tasks.
"""

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

from ..._config import get_config

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_HELPERS = 256


class _Helpers:
    """Threads that wait for jobs. One is started only when none is idle."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.idle: list[None] = []  # an entry for each idle thread; appending and popping need no lock
        self.started = 0

    def submit(self, job: Callable[[], None]) -> None:
        try:
            self.idle.pop()
        except IndexError:
            if self.started < MAX_HELPERS:
                Thread(target=self.serve, name=f"fastmetrics_{self.started}", daemon=True).start()
                self.started += 1
        self.jobs.put(job)

    def serve(self) -> None:
        while True:
            self.jobs.get()()
            self.idle.append(None)


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.reset)  # a child inherits no threads


def thread_count() -> int:
    """The most threads that this call may use."""
    return int(get_config()["num_threads"])


def run_tasks(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Return the result of each task, in order. The calling thread takes part."""
    if len(tasks) == 1:
        return [work(tasks[0])]
    results: list[Any] = [None] * len(tasks)
    waiting = deque(enumerate(tasks))
    errors: list[BaseException] = []

    def drain() -> None:
        while True:
            try:
                index, task = waiting.popleft()
            except IndexError:
                return
            results[index] = work(task)

    def assist(turn: Lock) -> None:
        if not turn.acquire(blocking=False):  # the call ended before this thread woke
            return
        try:
            drain()
        except BaseException as error:
            errors.append(error)
            waiting.clear()
        finally:
            turn.release()

    turns = [Lock() for _ in range(min(thread_count(), len(tasks)) - 1)]
    try:
        with suppress(RuntimeError):  # no thread can start, as while the interpreter exits
            for turn in turns:
                _helpers.submit(partial(assist, turn))
        drain()
    finally:
        waiting.clear()  # after Ctrl-C or an error, helpers stop at the end of their task
        for turn in turns:
            turn.acquire()
    if errors:
        raise errors.pop(0)
    return results
