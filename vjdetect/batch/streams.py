"""Searching what can be read only once: an address, a pipe or a camera."""

import os
import re
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..formats.results import Outcome
from ..video.addresses import is_address
from ..video.sources import MediaSource, open_source
from .library import Job
from .searcher import Searcher, failure, require_pyav

if TYPE_CHECKING:
    from ..video.frames import Frame
    from ..video.reader import VideoReader

_VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm")


@dataclass(frozen=True)
class StreamOptions:
    """timeout: the seconds for which a server may be silent.

    reconnect: the seconds for which a lost live stream is tried again.
    webcam: whether the input is a camera, or is to be watched as one.
    show: whether that happens in a window.
    """

    timeout: float
    reconnect: float
    webcam: bool = False
    show: bool = False


class Stream:
    """One such input, opened. Bad input raises `InputError`, here or in `outcomes`.

    alone: whether the run has nothing else to do, which it would never come to after a live source.
    notify: is told of a lost connection.
    """

    def __init__(
        self,
        job: Job,
        searcher: Searcher,
        options: StreamOptions,
        alone: bool,
        notify: Callable[[str], None],
    ) -> None:
        self._job, self._searcher, self._options, self._notify = job, searcher, options, notify
        self._argument, self._alone = job.stream or "", alone
        self._stop = threading.Event()
        self._camera: Any = None
        self._window: Any = None
        self._source: MediaSource | None = None
        # Load or compile the kernels now, and not while a live source runs.
        searcher.detector.detect(np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8))
        with ExitStack() as stack:
            self._connection = stack.enter_context(ExitStack())
            if options.webcam:
                from ..video.camera import Camera
                from ..video.window import Window

                self._camera = None if job.is_stream else Camera(self._argument, job.name)
                self._window = stack.enter_context(Window()) if options.show else None
                require_pyav(job)
            if self._camera is None:
                opened = open_source(self._argument, options.timeout)
                self._source = self._connection.enter_context(opened)
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    @property
    def is_picture(self) -> bool:
        return self._source is not None and self._source.picture is not None

    def outcomes(self) -> Iterator[Outcome]:
        source = self._source
        if source is None:
            yield from self._watch(self._camera.frames(), in_bursts=False)
        elif source.picture is not None:
            suffix = ".jpg" if source.picture.startswith(b"\xff\xd8") else ".png"
            job = self._job._replace(place=self._place()[0] + suffix, content=source.picture)
            yield self._searcher.search_photo(job)
        else:
            require_pyav(self._job)
            from ..video.reader import VideoReader

            options, threads = self._searcher.options, self._searcher.detector.threads
            video = VideoReader(source, options.start, options.end, threads)
            self._connection.enter_context(video)
            if self._options.webcam or (source.endless and not video.length):
                yield from self._watch_stream(source, video)
            else:
                yield from self._read(source, video)

    def _read(self, source: MediaSource, video: "VideoReader") -> Iterator[Outcome]:
        """Search every frame. Ctrl-C ends a pipe where it is, so that the drawn copy is kept."""
        from .videos import search_frames

        stem, suffix = self._place()
        job = self._job._replace(place=stem + (suffix if suffix in _VIDEO_SUFFIXES else ".mp4"))

        def stop() -> None:
            self._stop.set()
            video.stop()

        with _on_signals(stop):
            yield from search_frames(job, self._searcher.detector, self._searcher.options, video)
        if self._stop.is_set():
            raise KeyboardInterrupt

    def _watch_stream(self, source: MediaSource, video: "VideoReader") -> Iterator[Outcome]:
        from ..video.live import stream_frames

        if not self._alone and self._searcher.options.end is None:
            raise InputError(f"{source.name}: is live and has no end; give it a command of its own")
        video.start, video.end = 0.0, float("inf")  # They would begin anew with each connection.
        # From here on the connection belongs to the thread that reads it.
        first = source, video, self._connection.pop_all()
        patience = self._options.reconnect
        frames = stream_frames(self._argument, first, patience, self._stop, self._notify)
        try:
            yield from self._watch(frames, in_bursts=video.container.format.name != "rtsp")
        finally:
            source.interrupt()

    def _watch(self, frames: "Generator[Frame, None, None]", in_bursts: bool) -> Iterator[Outcome]:
        """Search the newest frame until `q`, Ctrl-C or `--end`, each of which is a normal end."""
        from ..video.frames import Converter
        from ..video.live import NewestFrames
        from .videos import VideoSearch

        options = self._searcher.options
        # A recording cannot be made again, so each gets a name of its own.
        job = self._job._replace(place=f"{self._place()[0]}-{datetime.now():%Y%m%d-%H%M%S}.mp4")
        newest = NewestFrames(frames, self._stop, in_bursts, options.end)
        to_bgr = Converter("bgr24")
        with (
            _on_signals(self._stop.set),
            VideoSearch(job, self._searcher.detector, options, None) as search,
        ):
            with newest:
                for frame in (frame for frame in newest if frame.time >= options.start):
                    yield from search.search([frame])
                    if self._window and not self._window.show(to_bgr(frame), search.detections):
                        break
            yield from search.finish()
        if newest.failure:
            raise newest.failure
        yield search.outcome

    def _place(self) -> tuple[str, str]:
        """The stem and the suffix that outputs are named after. They hold no password."""
        name = "stdin" if self._job.name == "-" else self._job.name
        if is_address(name):
            host, *path = re.split("[?#]", name.partition("://")[2])[0].rstrip("/").split("/")
            host = host.rpartition("@")[2]
            stem, suffix = os.path.splitext(path[-1] if path else "")
            stem = f"{host}-{stem}"
        else:
            stem, suffix = os.path.splitext(os.path.basename(name))
        return re.sub(r"[^\w.]+", "-", stem).strip("-.")[:100] or "stream", suffix.lower()


def search_stream(job: Job, opener: Callable[[Job], Stream]) -> Iterator[Outcome]:
    """The outcomes of a stream, which end in a failed one if it cannot be read."""
    try:
        with closing(opener(job)) as stream:
            yield from stream.outcomes()
    except (InputError, MemoryError) as error:
        yield failure(job, error)


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Let Ctrl-C or a request to terminate call `stop`. A second one has its usual effect."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if is_main}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        restore()
        stop()

    for number in usual:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
