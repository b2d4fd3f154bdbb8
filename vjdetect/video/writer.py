"""Writing a copy of a video with boxes drawn on it."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from ..formats.drawing import draw_detections
from ..formats.results import Detection
from ..formats.seals import MARK, Source, sealed_file
from .frames import Frame, plane_pixels
from .reader import VideoReader
from .sound import SoundTrack

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_H264 = "libx264", {"crf": "20", "preset": "veryfast"}
_VP9 = "libvpx-vp9", {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "8"}
_GREEN_YUV, _BLACK_YUV = (160, 48, 30), (16, 128, 128)


class VideoWriter:
    """Encodes the pictures anew, and keeps their times, orientation and colours, and the sound.

    The picture is 4:2:0, the one layout that every player shows, so an odd side gains a pixel.
    Frames of another shape than the first are fitted into it. The file appears once it is whole.

    seal: identifies the original, so that only its own later copy replaces this one.
    source: what the frames were read by. An excerpt of it is moved to begin at 0. A live source
        has none, and its frames may come at any times.
    """

    def __init__(
        self, path: Path, seal: Source, source: VideoReader | None, threads: int = 1
    ) -> None:
        self._source, self._threads = source, threads
        self._interval = source.interval if source else 1 / 30
        self._origin = source.origin if source else 0.0
        self._shift = source.start + source.origin if source and source.start else 0.0
        self._reformatter = VideoReformatter()
        self._durations: dict[int, int] = {}
        self._last_stamp: int | None = None
        self._stream: Any = None
        self._sounds: dict[int, SoundTrack] = {}
        self._kind = _CONTAINERS[path.suffix.lower()]
        with ExitStack() as stack:
            partial = stack.enter_context(sealed_file(path, seal))
            self._container = av.open(str(partial.absolute()), "w", self._kind)
            stack.push(self._finish)
            self._container.metadata["comment"] = MARK
            self._stack = stack.pop_all()

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, frame: Frame, detections: Sequence[Detection]) -> None:
        if self._stream is None:
            self._add_streams(frame)
        picture, planes = self._canvas(frame)
        width, height = frame.geometry.shown_size
        for plane, green, black in zip(planes, _GREEN_YUV, _BLACK_YUV, strict=True):
            scale = plane.shape[1] / width, plane.shape[0] / height
            draw_detections(plane, detections, green, scale, black)
        tick = self._stream.codec_context.time_base
        stamp = round((frame.time + self._origin - self._shift) / tick)
        if self._last_stamp is not None:
            stamp = max(stamp, self._last_stamp + 1)
        own = frame.picture.duration if self._source else 0
        self._durations[stamp] = own or round(self._interval / tick)
        picture.pts = self._last_stamp = stamp
        picture.time_base = tick
        self._encode(picture)

    def _add_streams(self, frame: Frame) -> None:
        source, first = self._source, frame.picture
        self._geometry = geometry = frame.geometry
        codec, options = _VP9 if self._kind == "webm" else _H264
        rate = Fraction(1 / self._interval).limit_denominator(1001)
        stream: Any = self._container.add_stream(codec, rate, dict(options))
        context = stream.codec_context
        context.width, context.height = _even(geometry.width), _even(geometry.height)
        context.pix_fmt = "yuv420p"
        tick = source.stream.time_base if source else Fraction(1, 1000)
        stream.time_base = context.time_base = tick
        stream.set_display_matrix(geometry.matrix)
        context.sample_aspect_ratio = geometry.aspect
        context.thread_type, context.thread_count = "AUTO", self._threads
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        self._from_rgb = first.format.is_rgb or first.format.has_palette
        context.colorspace = Colorspace.ITU709 if self._from_rgb else first.colorspace
        context.color_range = ColorRange.MPEG if self._from_rgb else first.color_range
        self._stream = stream
        self._sounds = {
            sound.index: SoundTrack(self._container, self._kind, sound, self._shift)
            for sound in (source.container.streams.audio if source else ())
            if sound.codec_context is not None and sound.codec_context.sample_rate
        }
        self._container.start_encoding()

    def _canvas(self, frame: Frame) -> tuple[av.VideoFrame, list[NDArray[np.uint8]]]:
        """A copy to draw on, and upright views of the part of its planes that the frame fills."""
        context, outer, inner = self._stream.codec_context, self._geometry, frame.geometry
        width, height = inner.width, inner.height
        if inner != outer:
            zoom = min(np.divide(outer.shown_size, inner.shown_size))
            width, height = (zoom * side for side in inner.square_size)
            if inner.turns[0] == outer.turns[0]:
                width /= outer.aspect
            else:
                height /= outer.aspect
            width, height = max(1, round(width)), max(1, round(height))
        converted = self._reformatter.reformat(
            frame.picture,
            width,
            height,
            context.pix_fmt,
            dst_colorspace=Colorspace.ITU709 if self._from_rgb else None,
            dst_color_range=context.color_range,
        )
        canvas, parts = av.VideoFrame(context.width, context.height, context.pix_fmt), []
        for index, black in enumerate(_BLACK_YUV):
            plane = outer.upright(plane_pixels(canvas, index))
            pixels = inner.upright(plane_pixels(converted, index))[: len(plane), : plane.shape[1]]
            if plane.shape != pixels.shape:
                plane[:] = black
            # Luma starts at an even pixel, where its chroma does.
            unit = 1 if index else 2
            top, left = np.subtract(plane.shape, pixels.shape) // (2 * unit) * unit
            parts.append(plane[top : top + len(pixels), left : left + pixels.shape[1]])
            parts[-1][:] = pixels
        return canvas, parts

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for encoded in self._stream.encode(picture):
            encoded.duration = self._durations.pop(encoded.pts, 0)
            self._container.mux(encoded)
        while self._source and self._source.sound:
            packet: Any = self._source.sound.popleft()
            if sound := self._sounds.get(packet.stream.index):
                self._container.mux(list(sound.convert(packet)))

    def _finish(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._encode(None)
                for sound in self._sounds.values():
                    self._container.mux(list(sound.finish()))
                self._container.close()
        finally:
            with suppress(av.FFmpegError):  # The first error is the one to report.
                self._container.close()


def _even(side: int) -> int:
    return side + side % 2
