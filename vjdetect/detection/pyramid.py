"""The image pyramid: the picture shrinks, and the window keeps its size."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..errors import InputError
from ..kernels.memory import CACHE_LINE
from ..kernels.resize import VIEW, halve, resize_buffers, resize_views

MAX_ENLARGEMENT = 4
MAX_LEVEL_PIXELS = 400_000_000


class Level(NamedTuple):
    """One size of the picture.

    scale: pixels of the picture per pixel of the level.
    width, height: with `pad` pixels of repeated edge on each side.
    step, rows: windows stand at multiples of `step`, above row `rows`.
    x_ratio, y_ratio: pixels of the source per pixel of the level.
    octave: the source is the picture halved this many times, which keeps it from aliasing.
    """

    scale: float
    width: int
    height: int
    step: int
    rows: int
    x_ratio: float
    y_ratio: float
    octave: int = 0
    pad: int = 0


def pyramid_levels(
    shape: tuple[int, ...],
    cascade: Cascade,
    min_size: float | None = None,
    max_size: float | None = None,
    scale_factor: float | None = None,
) -> list[Level]:
    """The levels on which the box's shorter side runs from `min_size` to `max_size`."""
    settings, side = cascade.scan, min(cascade.box)
    if max_size is not None and not max_size >= side / MAX_ENLARGEMENT:
        raise InputError(
            f"the maximum size must be at least {side / MAX_ENLARGEMENT:g} for this model"
        )
    if min_size is None:
        min_size = cascade.default_min_size(max_size)
    if max_size is None and settings.max_size and min_size <= settings.max_size:
        max_size = settings.max_size
    coarse = settings.coarse_levels if scale_factor is None else None
    scale_factor = settings.scale_factor if scale_factor is None else scale_factor
    if not 1.01 <= scale_factor <= 4:
        raise InputError(f"the scale factor must be from 1.01 to 4, not {scale_factor}")
    if not side / MAX_ENLARGEMENT <= min_size < math.inf:
        raise InputError(
            f"the minimum size must be at least {side / MAX_ENLARGEMENT:g} for this model, not"
            f" {min_size:g}: a picture is enlarged at most {MAX_ENLARGEMENT} times"
        )
    if max_size is not None and not max_size >= min_size:
        raise InputError(f"the maximum size {max_size:g} is below the minimum size {min_size:g}")
    scale, pad = min_size / side, settings.margin + settings.overhang
    if shape[0] * shape[1] / scale / scale > MAX_LEVEL_PIXELS:
        raise InputError(
            f"a minimum size of {min_size:g} would enlarge this {shape[1]}x{shape[0]} picture past"
            f" {MAX_LEVEL_PIXELS // 10**6} megapixels"
        )
    levels: list[Level] = []
    while max_size is None or scale * side <= max_size * (1 + 1e-9):
        width, height = round(shape[1] / scale) + 2 * pad, round(shape[0] / scale) + 2 * pad
        if width < cascade.window[0] or height < cascade.window[1] or scale > min(shape):
            break
        octave = max(0, math.ceil(math.log2(scale)) - 1)
        ratio, rows = scale / 2**octave, height - cascade.window[1] + 1
        levels.append(Level(scale, width, height, settings.step, rows, ratio, ratio, octave, pad))
        scale *= scale_factor if coarse is None or len(levels) <= coarse else scale_factor**0.5
    return levels


class Octaves:
    """Where a picture of one shape and its halvings lie in a flat buffer."""

    def __init__(self, shape: tuple[int, ...], levels: Sequence[Level]) -> None:
        height, width = shape
        self.sources = [(0, width, width, height)]  # start, stride, width, height
        end = height * width
        for _ in range(max((level.octave for level in levels), default=0)):
            width, height = (width + 1) // 2, (height + 1) // 2
            self.sources.append((end, width, width, height))
            end += width * height + CACHE_LINE
        self._sources = np.array(self.sources, np.int64)
        self._size = end + 2 * CACHE_LINE

    def build(self, grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """The buffer, filled from this picture."""
        pixels = np.empty(self._size, np.uint8)
        pixels[: grey.size].reshape(grey.shape)[:] = grey
        if len(self.sources) > 1:
            halve(pixels, self._sources)
        return pixels

    def view(self, level: Level, x: int, y: int, width: int, height: int) -> tuple[Any, ...]:
        """The fields of a VIEW of this rectangle of a level."""
        corner = x - level.pad, y - level.pad
        return (*self.sources[level.octave], *corner, width, height, level.x_ratio, level.y_ratio)

    def cut(
        self,
        pixels: NDArray[np.uint8],
        levels: Sequence[Level],
        places: NDArray[Any],
        window: tuple[int, int],
    ) -> NDArray[np.uint8]:
        """(n, height, width) what the scanner sees in the windows at (n, 3) level, x and y."""
        width, height = window
        views = np.array([self.view(level, 0, 0, *window) for level in levels], VIEW)[places[:, 0]]
        views["x"] += places[:, 1]
        views["y"] += places[:, 2]
        patches = np.empty(len(views) * width * height + CACHE_LINE, np.uint8)
        targets = np.full((len(views), 2), width, np.int64)
        targets[:, 0] *= np.arange(len(views)) * height
        resize_views(pixels, views, resize_buffers(height), patches, targets)
        return patches[:-CACHE_LINE].reshape(-1, height, width)
