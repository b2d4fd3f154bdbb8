"""Boxes, labels and landmarks drawn on pictures."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..errors import printable
from .results import Detection

GREEN = (0, 255, 0)


def corners(detection: Detection) -> NDArray[np.float64]:
    """(4, 2) x and y of the turned box, clockwise from the object's own top left."""
    cos, sin = math.cos(math.radians(detection.angle)), math.sin(math.radians(detection.angle))
    half = np.array([detection.width, detection.height]) / 2
    upright = half * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return upright @ [(cos, -sin), (sin, cos)] + half + (detection.x, detection.y)


def draw_detections(
    pixels: NDArray[np.uint8],
    detections: Iterable[Detection],
    colour: int | Sequence[int] = GREEN,
    scale: tuple[float, float] = (1, 1),
    black: int = 0,
) -> None:
    """Draw each box and its landmarks in place, under its class and its track number or score.

    pixels: (height, width) or (height, width, channels); any view of a picture will do.
    scale: pixels across and down for one unit of a box.
    black: what lies behind a caption, so that it can be read on any picture.
    """
    height, width = pixels.shape[:2]
    for detection in detections:
        points = np.vstack([corners(detection), *detection.landmarks]) * scale
        side = min(detection.width * scale[0], detection.height * scale[1])
        line = max(1, round(side / 60), round(min(height, width) / 400))
        letters = max(1, round(min(max(side / 5, 12 * min(scale)), 200)))
        caption = _caption(detection)
        font = _font(letters, caption.isascii())
        length = font.getlength(caption, mode="1")
        start = points[:4, 0].min()
        if start < width:  # The caption moves in from the picture's edges.
            start = max(min(start, width - length), min(0, points[:4, 0].max() - length))
        # Only the box's surroundings go through Pillow, which matters in every frame of a video.
        reach = np.vstack([points, (start, points[0, 1]), (start + length, points[0, 1])])
        left, top = np.maximum(reach.min(0) - 2 * line - (0, 1.3 * letters), 0).astype(int)
        right, bottom = np.maximum(reach.max(0) + 2 * line + (2, letters), 0).astype(int)
        part = pixels[top:bottom, left:right]
        mask = Image.new("1", (part.shape[1], part.shape[0]))
        places = [tuple(point) for point in np.rint(points - (left, top)).tolist()]
        pen = ImageDraw.Draw(mask)
        pen.line(places[:4] + places[:2], 1, line, "curve")
        for x, y in places[4:]:
            pen.ellipse((x - line, y - line, x + line, y + line), 1)
        begin, foot = round(start - left), max(int(min(y for _, y in places[:4])) - line, letters)
        pen.text((begin, foot - letters // 6), caption, 1, font, anchor="ls")
        part[foot - letters : foot, max(0, begin) : max(0, begin + math.ceil(length))] = black
        part[np.asarray(mask)] = colour


def _caption(detection: Detection) -> str:
    number = f"{detection.score:.2f}" if detection.track is None else f"#{detection.track}"
    return f"{printable(detection.label)} {number}".lstrip()


@lru_cache(maxsize=64)
def _font(size: int, is_ascii: bool) -> ImageFont.ImageFont | ImageFont.FreeTypeFont:
    """Pillow's own font has few letters beyond ASCII. Matplotlib's is slower to find."""
    if is_ascii:
        return ImageFont.load_default(size)

    from matplotlib.font_manager import findfont

    return ImageFont.truetype(str(findfont("DejaVu Sans")), size)
