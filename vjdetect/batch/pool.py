"""Handing files to workers, and taking their outcomes back in input order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from ..formats.results import Outcome
from .library import Job
from .searcher import Searcher

# Small photos travel together, since a hand-over between threads costs a tenth of searching one.
BUNDLE_FILES = 16
BUNDLE_BYTES = 1_000_000
BUNDLES_PER_WORKER = 4


def search_locally(
    searcher: Searcher, jobs: Iterable[Job], count: int
) -> Generator[Outcome, None, None]:
    """Give each thread whole photos or, if there are too few, share each among all threads.

    count: about how many jobs there are.
    """
    threads = min(searcher.detector.threads, count)
    if threads <= 1:
        for job in jobs:
            yield from searcher.search([job])
        return
    searcher = replace(searcher, photos_at_once=threads)
    with ThreadPoolExecutor(threads) as executor:
        yield from search_in_order(executor, searcher.search, jobs, count, threads)


def search_in_order(
    executor: Executor,
    search: Callable[[list[Job]], Iterable[Outcome]],
    jobs: Iterable[Job],
    count: int,
    workers: int,
) -> Iterator[Outcome]:
    """Keep only a few bundles ahead of the reader, so that memory does not grow with `count`."""
    ahead = BUNDLES_PER_WORKER * workers
    pending: deque[Future[Iterable[Outcome]]] = deque()
    try:
        for bundle in _bundles(jobs, min(BUNDLE_FILES, count // ahead)):
            pending.append(executor.submit(search, bundle))
            if len(pending) > ahead:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _bundles(jobs: Iterable[Job], most: int) -> Iterator[list[Job]]:
    """Runs of small photos. A video or a large photo travels alone."""
    bundle: list[Job] = []
    weight = 0
    for job in jobs:
        size = BUNDLE_BYTES + 1
        if not job.is_video:
            with suppress(OSError):  # The worker will report it.
                size = os.path.getsize(job.path)
        if bundle and (len(bundle) >= most or weight + size > BUNDLE_BYTES):
            yield bundle
            bundle, weight = [], 0
        bundle.append(job)
        weight += size
    if bundle:
        yield bundle
