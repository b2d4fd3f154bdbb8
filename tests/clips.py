"""Small videos, made of the astronaut."""

from fractions import Fraction

import av
import numpy as np
from detecting import FACE_CENTRE, portrait
from PIL import Image

RATE = 25


def scene(*centres, size=(320, 160), seed=0):
    """An RGB frame with a face at each centre, to a fraction of a pixel, on a mottled wall."""
    blotches = np.random.default_rng(seed).integers(60, 200, (3, 5, 3), np.uint8)
    frame = Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)
    for x, y in centres:
        left, top = round(x) - 36, round(y) - 36
        shift = (1, 0, FACE_CENTRE[0] + left - x, 0, 1, FACE_CENTRE[1] + top - y)
        card = portrait().transform(
            (72, 72), Image.Transform.AFFINE, shift, Image.Resampling.BICUBIC
        )
        frame.paste(card, (left, top))
    return np.asarray(frame)


def walk(frames):
    """A face that is at (60 + 3n, 80) in frame n."""
    return [scene((60 + 3 * number, 80)) for number in range(frames)]


def save_clip(
    path,
    frames,
    *,
    codec="libx264",
    layout="yuv420p",
    times=None,
    rotation=0,
    mirror=False,
    aspect=None,
    sound=None,
):
    """times: of each frame, in milliseconds. sound: an audio codec."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, RATE, {"g": "10"})
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.thread_count, context.bit_rate = layout, 1, 1_000_000
        tick = Fraction(1, 1000 if times else RATE)
        stream.time_base = context.time_base = tick
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if aspect:
            context.sample_aspect_ratio = aspect
        # FFmpeg's own Vorbis encoder is experimental, and takes only stereo.
        audio = sound and container.add_stream(sound, 48000, {"strict": "-2"}, layout="stereo")
        if sound == "wmav2":
            audio.codec_context.bit_rate = 64_000
        for number, pixels in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            picture.pts, picture.time_base = times[number] if times else number, tick
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
        if audio:
            tone = np.sin(np.arange(48000 * len(frames) // RATE, dtype=np.float32) / 20)
            samples = av.AudioFrame.from_ndarray(tone[None] / 4, "flt", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            container.mux([*audio.encode(samples), *audio.encode()])
    return path


def decoded(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def sound_packets(path):
    with av.open(str(path)) as container:
        return [(float(p.pts * p.time_base), bytes(p)) for p in container.demux(audio=0) if p.size]
