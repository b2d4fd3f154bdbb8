"""Thumbnails of a detector's worst mistakes."""

from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ..errors import InputError
from ..formats.annotations import Picture
from ..formats.images import read_picture
from ..threads import run_tasks

SIDE = 144
CONTEXT = 1.9
LABEL, IGNORED_LABEL, DETECTION = "#19c3ff", "#bbbbbb", "#ff5a1f"


class Mistake(NamedTuple):
    """A false positive, or else a missed object, whose score is -inf if it was never found."""

    picture: Picture
    box: NDArray[np.float64]
    score: float
    is_false: bool
    label: str = ""


def thumbnails(mistakes: Sequence[Mistake], threads: int) -> list[bytes | None]:
    """A JPEG of each mistake, or None where its picture cannot be read. Each is decoded once."""
    by_path: dict[Path, list[int]] = defaultdict(list)
    for index, mistake in enumerate(mistakes):
        by_path[mistake.picture.path].append(index)
    paths = list(by_path)
    drawn: list[bytes | None] = [None] * len(mistakes)

    def draw_picture(task: int) -> None:
        indices = by_path[paths[task]]
        smallest = min(mistakes[index].box[2:].max() for index in indices)
        try:
            pixels, factor = read_picture(paths[task], shrink=max(1.0, CONTEXT * smallest / SIDE))
        except (InputError, OSError):
            return  # a file of detections can be scored without the pictures
        image = Image.fromarray(pixels)
        for index in indices:
            drawn[index] = _thumbnail(image, factor, mistakes[index])

    run_tasks(draw_picture, len(paths), threads)
    return drawn


def _thumbnail(image: Image.Image, factor: float, mistake: Mistake) -> bytes:
    """The square around a mistake, with the labels in it. Boxes are `factor` times the image."""
    box = mistake.box / factor
    side = CONTEXT * max(*box[2:], 8)
    corner = box[:2] + (box[2:] - side) / 2
    zoom = SIDE / side
    view = Image.new("RGB", (SIDE, SIDE), "#222222")
    start, end = np.clip([corner, corner + side], 0, image.size)
    size = np.rint((end - start) * zoom).astype(int)
    if size.min() > 0:
        part = image.resize(tuple(size), Image.Resampling.BICUBIC, (*start, *end))
        view.paste(part, tuple(np.rint((start - corner) * zoom).astype(int)))

    picture = mistake.picture
    labels = picture.boxes / factor
    shown = ((labels[:, :2] < corner + side) & (labels[:, :2] + labels[:, 2:] > corner)).all(axis=1)
    outlines = [
        (label, IGNORED_LABEL if ignore else LABEL)
        for label, ignore in zip(labels[shown], picture.ignore[shown], strict=True)
    ]
    if mistake.is_false:
        outlines.append((box, DETECTION))
    pen = ImageDraw.Draw(view)
    for outline, colour in outlines:
        ends = (np.array([outline[:2], outline[:2] + outline[2:]]) - corner) * zoom
        pen.rectangle(ends.clip(-9, SIDE + 9).ravel().tolist(), outline=colour, width=2)
    content = BytesIO()
    view.save(content, "JPEG", quality=85, subsampling=0)
    return content.getvalue()
