"""One pool of threads for the kernels, which release the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count
from numbers import Integral
from typing import TypeVar

from .errors import OptionError

T = TypeVar("T")
# One quick pass over fewer pixels than this takes less time than waking a thread.
WORTH_A_THREAD = 300_000


def thread_count(threads: int | None) -> int:
    """The number of threads to use; None means one for each core that the process may use."""
    if threads is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise OptionError(f"threads must be a whole number of at least 1, not {threads!r}")
    return threads


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool without its threads."""
    return ThreadPoolExecutor(max(8, os.cpu_count() or 1), thread_name_prefix="vjdetect")


def run_tasks(task: Callable[[int], T], tasks: int, threads: int) -> list[T]:
    """Return `[task(0), ..., task(tasks - 1)]`, computed on up to `threads` threads.

    The caller takes tasks too and never waits for a helper that has not started, so calls
    may nest and may come from many threads at once.
    """
    if threads == 1 or tasks <= 1:
        return [task(index) for index in range(tasks)]
    results: dict[int, T] = {}
    tickets = count()
    failed = False

    def work() -> None:
        nonlocal failed
        try:
            while not failed and (index := next(tickets)) < tasks:
                results[index] = task(index)
        except BaseException:
            failed = True
            raise

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(threads, tasks) - 1)]
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[index] for index in range(tasks)]
