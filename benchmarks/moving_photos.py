"""Clips made of moving photos, in which every face's box is known."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from vjdetect.formats.annotations import read_annotations
from vjdetect.formats.images import find_images, to_grey

RATE = 30
FACES = 3
CARD = 1.6  # the side of a photo, in face sizes


def shots(
    data: Path, size: tuple[int, int], count: int, frames: int, seed: int = 0
) -> Iterator[tuple[NDArray[np.uint8], NDArray[np.float64]]]:
    """Each grey frame with its (FACES, 4) boxes, for `count` shots of so many `frames`.

    Photos sway and zoom at their own paces over a panning scene, and brush past each other.
    The paths run on through a cut, so that each new face stands where an old one was.
    """
    rng = np.random.default_rng(seed)
    width, height = size
    pictures = read_annotations(data / "caltech-web-faces" / "faces.csv").pictures
    portraits = [
        p for p in pictures if len(p.boxes) == 1 and p.boxes[0, 2] > 60 and not p.ignore[0]
    ]
    scenes = list(find_images(data / "backgrounds" / "haartraining"))
    grain = rng.normal(0, 3, (height + 64, width + 64)).round().astype(np.int16)
    phases, periods = rng.uniform(0, 2 * math.pi, (FACES, 3)), rng.uniform(90, 200, (FACES, 3))
    for shot in range(count):
        scene = Image.fromarray(to_grey(scenes[rng.integers(len(scenes))]))
        scene = scene.resize((width + 2 * frames, height), Image.Resampling.BICUBIC)
        cast = [portraits[index] for index in rng.choice(len(portraits), FACES, replace=False)]
        photos = [Image.fromarray(to_grey(p.path)).filter(ImageFilter.SMOOTH) for p in cast]
        for number in range(frames):
            frame = scene.crop((2 * number, 0, 2 * number + width, height))
            sway = np.sin(2 * math.pi * (shot * frames + number) / periods + phases)
            sides = height * (0.17 + 0.03 * sway[:, 2])
            x = width * (0.5 + 0.25 * sway[:, 0])
            y = height * (0.5 + 0.28 * (np.arange(FACES) - 1) + 0.04 * sway[:, 1])
            boxes = np.stack([x - sides / 2, y - sides / 2, sides, sides], 1)
            for photo, portrait, box in zip(photos, cast, boxes, strict=True):
                _paste(frame, photo, portrait.boxes[0], box)
            top, left = rng.integers(64, size=2)
            noisy = np.asarray(frame) + grain[top : top + height, left : left + width]
            yield noisy.clip(0, 255).astype(np.uint8), boxes


def _paste(
    frame: Image.Image, photo: Image.Image, face: NDArray[np.float64], box: NDArray[np.float64]
) -> None:
    """Put the photo's `face` on the frame's `box`, to a fraction of a pixel."""
    left, top = np.rint(box[:2] - box[2] * (CARD - 1) / 2).astype(int).tolist()
    side, zoom = round(box[2] * CARD), face[2] / box[2]
    x, y = face[:2] + ((left, top) - box[:2]) * zoom
    card = photo.transform(
        (side, side), Image.Transform.AFFINE, (zoom, 0, x, 0, zoom, y), Image.Resampling.BILINEAR
    )
    frame.paste(card, (left, top))


def encode(path: Path, frames: Iterable[NDArray[np.uint8]], size: tuple[int, int]) -> None:
    """Write grey frames as H.264, High profile with B-frames, at 8 Mbit/s for 1080p."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size
        stream.thread_type, stream.bit_rate = "AUTO", 4 * size[0] * size[1]
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())


def repeat(source: Path, path: Path, times: int) -> int:
    """Write a clip so many times over, without encoding it again. Returns the frames written."""
    with av.open(str(source)) as clip, av.open(str(path), "w") as container:
        video = clip.streams.video[0]
        stream = container.add_stream_from_template(video)
        tick = video.time_base or Fraction(1)
        packets = [p for p in clip.demux(video) if p.size]
        for turn in range(times):
            shift = round(turn * len(packets) / (RATE * tick))
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = (packet.pts or 0) + shift, (packet.dts or 0) + shift
                copy.duration, copy.is_keyframe = packet.duration, packet.is_keyframe
                copy.time_base, copy.stream = tick, stream
                container.mux(copy)
    return times * len(packets)
