"""Live sources, which do not wait: always the newest frame, and a new connection for a lost one."""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing

from ..errors import InputError
from .frames import Frame
from .reader import Packets, VideoReader
from .sources import MediaSource, open_source

RETRY_PAUSE = 1.0  # seconds
MOST_LAG = 1.0  # seconds by which the decoder may fall behind
_GRACE = 1.0  # seconds by which the last frames may be late
# These carry no times, so FFmpeg numbers their frames at a rate that it makes up.
_UNTIMED = ("mpjpeg", "mjpeg", "h264", "hevc", "png_pipe", "ppm_pipe", "pgm_pipe", "jpeg_pipe")


class NewestFrames:
    """Reads frames on a thread as they come, and drops those that nobody was ready for.

    frames: a generator, which is closed on that thread.
    in_bursts: whether frames may come ahead of their time, as a playlist's do. Such a frame waits
        for the reader until it is due.
    stop: ends the frames once it is set, also while the source is silent.
    end: the time at which the frames end, also if the source is silent by then.
    failure: afterwards, the error that ended the frames, if any.
    """

    def __init__(
        self,
        frames: Generator[Frame, None, None],
        stop: threading.Event,
        in_bursts: bool = False,
        end: float | None = None,
    ) -> None:
        self._frames, self._stop, self._in_bursts = frames, stop, in_bursts
        self._newest: Frame | None = None
        self._end = math.inf if end is None else end
        self.failure: Exception | None = None
        self._running = True
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._read, name="vjdetect-live", daemon=True)

    def __enter__(self) -> "NewestFrames":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(timeout=1)

    def __iter__(self) -> Iterator[Frame]:
        deadline = math.inf
        while not self._stop.is_set() and time.monotonic() < deadline:
            with self._changed:
                self._changed.wait_for(lambda: self._newest or not self._running, 0.1)
                frame, self._newest, running = self._newest, None, self._running
                self._changed.notify()
            if frame and frame.time < self._end:
                yield frame
                deadline = time.monotonic() + self._end - frame.time + _GRACE
            elif frame or not running:
                return

    def _read(self) -> None:
        began = time.monotonic()
        try:
            with closing(self._frames):
                for frame in self._frames:
                    with self._changed:
                        early = began + frame.time - time.monotonic() if self._in_bursts else 0
                        self._changed.wait_for(lambda: not self._newest, min(max(early, 0), 1))
                        self._newest = frame
                        self._changed.notify()
                    if self._stop.is_set():
                        break
        except Exception as error:
            self.failure = error
        finally:
            with self._changed:
                self._running = False
                self._changed.notify()


class CatchUp:
    """Drops packets up to a key frame, when the decoder is slower than the stream.

    interval: the seconds between packets that carry no time.
    dropped: how many it has dropped.
    """

    def __init__(self, interval: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval, self._clock = interval, clock
        self.dropped = 0

    def __call__(self, packets: Packets) -> Packets:
        lag, reached, dropping, asked = 0.0, -math.inf, False, self._clock()
        for packet in packets:
            came = self._clock()
            if packet is not None:
                step = self._interval
                if packet.pts is not None:
                    stamp = float(packet.pts * packet.time_base)
                    step, reached = stamp - reached, max(reached, stamp)
                # A packet that had to be waited for shows that no backlog is left.
                lag = max(lag - max(step, came - asked), 0)
                dropping = lag > MOST_LAG or (dropping and not packet.is_keyframe)
            if dropping and packet is not None:
                self.dropped += 1
            else:
                yield packet
            asked = self._clock()
            lag += asked - came


def stream_frames(
    name: str,
    first: tuple[MediaSource, VideoReader, ExitStack],
    patience: float,
    stop: threading.Event,
    notify: Callable[[str], None],
) -> Generator[Frame, None, None]:
    """A live stream's frames, numbered and timed from the first, through any loss of connection.

    first: the connection that has been made, its reader, and the stack that closes both.
    patience: the seconds for which to try again before raising `InputError`.
    notify: is told when the connection is lost, and when it is back.
    """
    source, video, connection = first
    number, latest, began, lost = 0, 0.0, None, None
    while True:
        with connection:
            offset, untimed = None, video.container.format.name in _UNTIMED
            catch_up = CatchUp(video.interval)
            for frame in video.decode(select=catch_up):
                number, catch_up.dropped = number + catch_up.dropped, 0
                now = time.monotonic()
                began = began or now
                if lost:
                    notify(f"{source.name}: connected again")
                    lost = None
                if offset is None or untimed:
                    offset = max(now - began, latest + 0.001 * bool(number)) - frame.time
                latest = round(frame.time + offset, 6)
                yield frame._replace(number=number, time=latest)
                number += 1
            if _has_ended(source, video):
                return
        cause = f"{source.name}: the stream stopped"
        if not lost and patience:
            notify(f"{cause}; trying again for {patience:g} s")
        lost = lost or time.monotonic()
        while True:
            if time.monotonic() - lost >= patience:
                raise InputError(f"{cause}{f'; gave up after {patience:g} s' * bool(patience)}")
            if stop.wait(min(RETRY_PAUSE, patience / 4)):
                return
            try:
                source, video, connection = _connect(name, source.timeout)
                break
            except InputError as error:
                cause = str(error)


def _connect(name: str, timeout: float | None) -> tuple[MediaSource, VideoReader, ExitStack]:
    with ExitStack() as stack:
        source = stack.enter_context(open_source(name, timeout))
        return source, stack.enter_context(VideoReader(source)), stack.pop_all()


def _has_ended(source: MediaSource, video: VideoReader) -> bool:
    """Whether the stream was meant to end here. A pipe, for one, cannot be opened again."""
    if source.format == "hls":
        return not video.damage
    return (
        bool(video.length)
        or not source.endless
        or (source.is_complete and source.format != "mpjpeg")
    )
