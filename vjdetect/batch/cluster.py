"""The same search on a Dask cluster, whose workers see the files at the same paths."""

from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from functools import partial
from uuid import uuid4

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from ..errors import InputError
from ..formats.results import Outcome
from .library import Job
from .pool import search_in_order
from .searcher import Searcher

CONNECT_SECONDS = 10


class _Holder(WorkerPlugin):
    """Brings the model to each worker once, and to those that join or restart later."""

    def __init__(self, searcher: Searcher) -> None:
        self.searcher = searcher


def _search_on_worker(holder: str, jobs: list[Job]) -> list[Outcome]:
    outcomes = get_worker().plugins[holder].searcher.search(jobs)  # type: ignore[attr-defined]
    return [outcome for outcome in outcomes if outcome.detections or outcome.frame is None]


def search_on_cluster(
    searcher: Searcher, jobs: Iterable[Job], count: int, address: str
) -> Generator[Outcome, None, None]:
    """Dask runs a lost worker's tasks again. Outputs are written whole, so that does no harm."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: cannot reach a Dask scheduler: {error}") from error
    holder = f"vjdetect-{uuid4().hex}"
    with client:
        try:
            on_one_thread = Searcher(searcher.detector.with_threads(1), searcher.options)
            client.register_plugin(_Holder(on_one_thread), name=holder)
            # Never fewer than 8, to keep busy a cluster that is still starting.
            workers = max(8, sum(client.nthreads().values()))
            search = partial(_search_on_worker, holder)
            yield from search_in_order(
                client.get_executor(pure=False), search, jobs, count, workers
            )
        except ImportError as error:
            raise InputError(f"{address}: the cluster lacks this vjdetect: {error}") from error
        except KilledWorker as error:
            raise InputError(f"{address}: workers keep dying on the same files") from error
        except CancelledError as error:
            raise InputError(f"{address}: the scheduler went away") from error
        finally:
            if client.status == "running" and client.scheduler:
                client.unregister_worker_plugin(holder)
