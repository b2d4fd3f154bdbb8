"""Carrying a video's sound into its drawn copy."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import av

_EVERYWHERE = {"aac", "ac3", "eac3", "mp2", "mp3", "alac"}
_PCM = {"pcm_s16le", "pcm_s24le"}
# The codecs that each container holds in a way that ordinary players understand.
_COPIED = {
    "mp4": _EVERYWHERE | {"opus", "flac"},
    "mov": _EVERYWHERE | _PCM | {"pcm_s16be", "pcm_s24be"},
    "matroska": _EVERYWHERE | _PCM | {"opus", "vorbis", "flac", "dts"},
    "webm": {"opus", "vorbis"},
}
_RATE = 48_000
_GAP = 0.1  # seconds. A smaller gap between two packets' times is only their rounding.


class SoundTrack:
    """One audio stream of a container: copied if that suits it, and otherwise encoded anew.

    shift: the seconds by which the sound is moved earlier.
    """

    def __init__(self, container: Any, kind: str, source: Any, shift: float) -> None:
        self._source, self._shift = source, shift
        context = source.codec_context
        self._copies = context.codec.canonical_name in _COPIED[kind]
        self._next: int | None = None
        self._resampler: Any = None
        self._input: object = None
        if self._copies:
            self._stream = container.add_stream_from_template(source, opaque=True)
        else:
            layout = {1: "mono", 6: "5.1"}.get(context.channels, "stereo")
            codec = "libopus" if kind == "webm" else "aac"
            self._stream = container.add_stream(codec, _RATE, layout=layout)
            self._stream.codec_context.time_base = Fraction(1, _RATE)

    def convert(self, packet: Any) -> Iterator[av.Packet]:
        """The packets to write for one that was read."""
        stamp = (packet.dts if packet.pts is None else packet.pts) or 0
        if self._copies:
            stamp -= round(self._shift / packet.time_base)
            # A container refuses times that go back, as they do in recordings that were joined.
            if self._next is None or stamp >= self._next:
                packet.pts = packet.dts = stamp
                packet.stream, self._next = self._stream, stamp + 1
                yield packet
            return
        start = round((stamp * packet.time_base - self._shift) * _RATE)
        if self._next is None or start > self._next + _GAP * _RATE:
            self._next = start
        with suppress(av.InvalidDataError):  # A damaged packet leaves a gap.
            for samples in self._source.decode(packet):
                yield from self._encode(samples)

    def finish(self) -> Iterator[av.Packet]:
        """The packets that the encoder still holds."""
        if not self._copies and self._resampler:
            yield from self._stream.encode(None)

    def _encode(self, samples: av.AudioFrame) -> Iterator[av.Packet]:
        context = self._stream.codec_context
        key = samples.format.name, samples.layout.name, samples.sample_rate
        if key != self._input:  # Broadcasts switch between stereo and surround sound.
            self._input = key
            self._resampler = av.AudioResampler(context.format, context.layout, _RATE)
        samples.pts = None
        for part in self._resampler.resample(samples):
            part.pts, part.time_base = self._next, context.time_base
            self._next += part.samples
            yield from self._stream.encode(part)
