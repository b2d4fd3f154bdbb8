"""Decoding a video, on a thread that keeps a few frames ahead of its reader."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from time import monotonic
from typing import Any

import av
from av.stream import Disposition

from ..errors import InputError
from .frames import Frame, Geometry
from .sources import MediaSource

Packets = Iterator[av.Packet | None]

FRAMES_AHEAD = 6
# PyAV 18 refuses tags that are not UTF-8. Later ones lack this option.
_ANY_TAGS: Any = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
# Times that FFmpeg makes up would misorder an AVI's B-frames.
_FILE_OPTIONS = {"fflags": "-genpts"}
# FFmpeg would otherwise hold back five seconds of a stream to study them.
_STREAM_OPTIONS = _FILE_OPTIONS | {"analyzeduration": "500000"}
_RTSP_OPTIONS = _STREAM_OPTIONS | {"rtsp_flags": "prefer_tcp"}  # UDP loses packets.


class VideoReader:
    """The frames whose time is at least `start` and less than `end`, in seconds.

    source: a file's path, or a stream that has been opened.
    interval: the usual time between two frames.
    recorded: when the video says it was made, if it does.
    length: the seconds that the video says it has, or 0.
    sound: the audio packets read so far, if they were asked for. Their user removes them.
    damage: after the last frame, what was wrong with the file, if anything.
    """

    def __init__(
        self,
        source: str | MediaSource,
        start: float = 0.0,
        end: float | None = None,
        threads: int = 1,
    ) -> None:
        self._source = source = MediaSource(source, source) if isinstance(source, str) else source
        self.container = _open(source)
        streams = self.container.streams.video
        stream = next((s for s in streams if not s.disposition & Disposition.attached_pic), None)
        if stream is None or stream.codec_context is None:
            self.container.close()
            raise InputError(f"{source.name}: holds no video that can be decoded")
        self.stream = stream
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = min(threads + 1, 16) if threads > 1 else 1
        self.start, self.end, self.threads = start, math.inf if end is None else end, threads
        self.origin = max(self.container.start_time or 0, 0) / av.time_base
        self.interval = 1 / float(stream.guessed_rate or stream.average_rate or 25)
        self.sound: deque[av.Packet] = deque()
        self.damage: str | None = None
        self.length = (self.container.duration or 0) / av.time_base
        self.recorded = self.container.metadata.get("creation_time", "")
        self._stopped = False
        self._reached = 0.0
        self._skipped = 0
        self._decoder = ThreadPoolExecutor(1, thread_name_prefix="vjdetect-decoder")

    def __enter__(self) -> "VideoReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._decoder.shutdown(cancel_futures=True)
        self.container.close()

    def stop(self) -> None:
        """End the frames early, as if the video were whole. Any thread may call this."""
        self._stopped = True
        self._source.interrupt()

    def frames(self, sound: bool = False) -> Iterator[Frame]:
        """The frames, decoded ahead. With `sound`, its packets are collected on the way."""
        frames = self.decode(sound)
        ahead = deque(self._decoder.submit(next, frames, None) for _ in range(FRAMES_AHEAD))
        while frame := ahead.popleft().result():
            ahead.append(self._decoder.submit(next, frames, None))
            yield frame

    def share(self, time: float) -> float:
        """How much of the part to be read lies before `time`; always under 1."""
        span = min(self.end, self.length) - self.start
        return min((time - self.start) / span, 0.999) if span > 0 else 0.0

    def decode(
        self, sound: bool = False, select: Callable[[Packets], Packets] = iter
    ) -> Iterator[Frame]:
        """The frames, decoded on the caller's own thread from the packets that `select` gives."""
        number, time, given = -1, -self.interval, 0
        geometry, stored = Geometry(0, 0), None
        packets = select(self._packets(sound))
        for picture in self._pictures(packets):
            stamp = picture.best_effort_timestamp
            stamped = -math.inf if stamp is None else self._seconds(stamp, self.stream)
            time = stamped if stamped > time else round(time + self.interval, 6)
            number += 1
            if time < self.start:
                continue
            if time >= self.end:
                if sound:
                    self._read_last_sound(packets)
                break
            if not given:
                number = max(number, self._skipped)
            ratio = self.stream.codec_context.sample_aspect_ratio
            if stored != (stored := (picture.width, picture.height, ratio)):
                # The container's word on the pixels' shape is for the first frames alone.
                stated = ratio if given else self.stream.sample_aspect_ratio or ratio
                geometry = Geometry.of(picture, stated)
            if picture.is_corrupt:
                self._note_damage(time)
            given += 1
            yield Frame(number, time, picture, geometry)
        else:
            self._check_length()
        if self._stopped:
            self.damage = None
        elif not given and not self.damage:
            self.damage = "has no frames" + (" between --start and --end" if number >= 0 else "")

    def _read_last_sound(self, packets: Packets) -> None:
        """Sound can be stored a second or two behind its pictures."""
        damage = self.damage
        deque(islice(packets, round(2 / self.interval)), maxlen=0)
        self.damage = damage

    def _pictures(self, packets: Packets) -> Iterator[av.VideoFrame]:
        for packet in self._skip_to_start(packets):
            try:
                yield from self.stream.decode(packet)
            except av.FFmpegError:
                self._note_damage(self._reached)

    def _packets(self, sound: bool) -> Packets:
        """The video's packets, then None, which drains the decoder."""
        try:
            for packet in self.container.demux():
                if self._stopped:
                    break
                if not packet.size:
                    continue
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    time = self._seconds(stamp + (packet.duration or 0), packet.stream)
                    self._reached = max(self._reached, time)
                    if (
                        sound
                        and packet.stream.type == "audio"
                        and self._is_heard(stamp, packet.stream)
                    ):
                        self.sound.append(packet)
                if packet.is_corrupt:
                    self._note_damage(self._reached)
                elif packet.stream is self.stream:
                    yield packet
        except (av.FFmpegError, OSError):
            self._note_damage(self._reached)
        yield None

    def _skip_to_start(self, packets: Packets) -> Packets:
        """Count the frames before `start`, but decode only those since the last key frame.

        Seeking would lose their count. Only MP4 and Matroska are sure to give every packet a time.
        """
        skipping = self.start > 0 and self.container.format.name.startswith(("mov", "matroska"))
        held: list[av.Packet] = []
        for packet in packets:
            if skipping and packet is not None and packet.pts is not None:
                early = self._seconds(packet.pts, self.stream) < self.start
                self._skipped += early and not packet.is_discard
                if early and (held or packet.is_keyframe):
                    held = [] if packet.is_keyframe else held
                    held.append(packet)
                    continue
            yield from held
            held = []
            yield packet

    def _note_damage(self, time: float) -> None:
        self.damage = self.damage or f"damaged or cut off near {time:.2f} s"

    def _is_heard(self, stamp: int, stream: av.stream.Stream) -> bool:
        time = self._seconds(stamp, stream)
        return (time >= self.start or not self.start) and time < self.end

    def _check_length(self) -> None:
        """A file that is cut off between two packets just ends, before its header said it would."""
        kind, promised = self.container.format.name, 0.0
        if kind == "avi":
            promised = self.stream.frames * float(self.stream.time_base or 0)
        elif kind.startswith(("mov", "matroska", "flv", "asf")):
            promised = self.length - self.origin
        entries, size = self.stream.index_entries, self.container.size
        missing = kind.startswith("mov") and len(entries) and 0 < size <= entries[-1].pos
        if missing or self._reached < promised - max(2.5 * self.interval, 0.1):
            self.damage = f"cut off at {self._reached:.2f} s of {promised:.2f} s"

    def _seconds(self, stamp: int, stream: av.stream.Stream) -> float:
        return round(float(stamp * (stream.time_base or 0)) - self.origin, 6)


def _open(source: MediaSource) -> Any:
    target, options = source.target, _STREAM_OPTIONS
    if source.is_file:
        # An absolute path is never taken for an address.
        target, options = os.path.abspath(target), _FILE_OPTIONS
    elif source.is_address and target.startswith("rtsp"):
        options = _RTSP_OPTIONS
    timeout = source.timeout if source.is_address else None
    deadline = monotonic() + (timeout or math.inf)
    try:
        return av.open(
            target, format=source.format, container_options=options, timeout=timeout, **_ANY_TAGS
        )
    except (av.FFmpegError, OSError) as error:
        cause = "not a video, or cut off"
        if isinstance(error, TimeoutError) or monotonic() >= deadline:  # RTSP names no cause.
            cause = f"no answer in {source.timeout:g} s"
        elif isinstance(error, av.error.HTTPUnauthorizedError):
            cause = "the user name or the password is wrong"
        elif isinstance(error, OSError | av.error.HTTPError):
            cause = error.strerror or str(error)
        # FFmpeg's own error holds the whole address, password and all.
        raise InputError(f"{source.name}: {cause}") from None
