"""Integral images of a vector of patches, one patch in each lane.

A plane has (height + 1) x (width + 1) vectors. The grey and the tilted channel of `features.py` are
the first two planes. The gradient channels follow, interleaved, so that they are written in one
stream. The first row and column of every channel must hold zeros. Two more rows are work space.
"""

from typing import Any

import numpy as np

from ..features import GRADIENTS, MAGNITUDE, TILTED
from .emitter import as_written
from .integral import FLATTEST
from .jit import by_width, inline, routine
from .shuffles import PIECE, transpose_bytes
from .vectors import (
    at,
    convert,
    lanes,
    load,
    load_as,
    maximum,
    minimum,
    multiply_high,
    splat,
    store,
)

# A gradient is divided by the mean magnitude within RADIUS pixels, plus DAMPING of the window's
# deviation and 1, and multiplied by GAIN. Stored models depend on all three.
RADIUS, DAMPING, GAIN = 3, 0.2, 64
_GRADIENTS = len(GRADIENTS)


@routine
def pack(patches: Any, starts: Any, width: int, height: int, pixels: Any, table: Any) -> None:
    """Transpose the patches at `starts` into `pixels`, and integrate them into the first plane.

    A patch is at least a CACHE_LINE long.
    """
    as_written()
    count, area = lanes(table), width * height
    for lane in range(0, count, PIECE):
        for chunk in range(0, area, lanes(patches)):
            first = max(min(chunk, area - lanes(patches)), 0)
            target = at(pixels, first * count + lane)
            transpose_bytes(at(patches, first), at(starts, lane), target, count, patches)
    row = (width + 1) * count
    for y in range(height):
        running = splat(0, table)
        line, above = at(pixels, y * width * count), at(table, y * row + count)
        for x in range(0, width * count, count):
            running += load_as(line, x, table)
            store(above, row + x, load(above, x) + running)


@inline
def _accumulate(corner: Any, right: int, down: int, value: Any) -> None:
    """Extend an integral image by the pixel whose top-left entry is `corner`."""
    column_above = load(corner, right) - load(corner, 0)
    store(corner, down + right, load(corner, down) + (column_above + value))


@inline
def _gradient(pixels: Any, x: int, y: int, width: int, height: int, like: Any) -> tuple[Any, Any]:
    """Central differences, with the patch's edge repeated."""
    count = lanes(like)
    left, right = y * width + max(x - 1, 0), y * width + min(x + 1, width - 1)
    up, down = max(y - 1, 0) * width + x, min(y + 1, height - 1) * width + x
    return (
        load_as(pixels, right * count, like) - load_as(pixels, left * count, like),
        load_as(pixels, down * count, like) - load_as(pixels, up * count, like),
    )


def _integrate_gradients(table: Any, pixels: Any, width: int, height: int, norm: Any) -> None:
    """Channel features (Dollár et al. 2009): the gradient's magnitude, and eight directions.

    Gradients are normalised by local contrast. Each is split between the nearest axis and the
    nearest diagonal, which takes only minima and differences. The tilted plane, which these models
    lack, holds the raw magnitudes.
    """
    count = lanes(table)
    row = (width + 1) * count
    plane = (height + 1) * row
    raw, easts = at(table, TILTED * plane), at(table, (MAGNITUDE + _GRADIENTS) * plane)
    souths = at(easts, row)
    for y in range(height):
        for x in range(width):
            dx, dy = _gradient(pixels, x, y, width, height, table)
            magnitude = maximum(dx, 0 - dx) + maximum(dy, 0 - dy)
            _accumulate(at(raw, y * row + x * count), count, row, magnitude)

    damping = (DAMPING * FLATTEST * 32767) / convert(maximum(norm, 1), np.float32) + 1
    for y in range(height):
        top, bottom = max(y - RADIUS, 0), min(y + RADIUS + 1, height)
        upper, lower = at(raw, top * row), at(raw, bottom * row)
        for x in range(width):
            left, right = max(x - RADIUS, 0), min(x + RADIUS + 1, width)
            nearby = load(lower, right * count) - load(lower, left * count)
            nearby -= load(upper, right * count) - load(upper, left * count)
            area = (bottom - top) * (right - left)
            gain = (512 * GAIN * area) / (convert(nearby, np.float32) + damping * area)
            store(easts, x * count, convert(gain, np.int32))
        # Three short loops let the processor overlap many pixels, where one long one would wait.
        for x in range(width):
            factor = load(easts, x * count)
            dx, dy = _gradient(pixels, x, y, width, height, table)
            store(easts, x * count, minimum(maximum(multiply_high(dx << 7, factor), -255), 255))
            store(souths, x * count, minimum(maximum(multiply_high(dy << 7, factor), -255), 255))
        for x in range(width):
            east, south = load(easts, x * count), load(souths, x * count)
            west, north = 0 - east, 0 - south
            across, down = maximum(east, west), maximum(south, north)
            corner = at(table, MAGNITUDE * plane + (y * row + x * count) * _GRADIENTS)
            for value in (
                maximum(across, down),
                east - down,
                minimum(east, south),
                south - across,
                minimum(west, south),
                west - down,
                minimum(west, north),
                north - across,
                minimum(east, north),
            ):
                _accumulate(corner, count * _GRADIENTS, row * _GRADIENTS, maximum(value, 0))
                corner = at(corner, count)


def _integrate_tilted(table: Any, pixels: Any, width: int, height: int, norm: Any) -> None:
    """The tilted plane, by the method of `integral.py`; two more planes hold the diagonals."""
    as_written()
    count = lanes(table)
    row = (width + 1) * count
    plane = (height + 1) * row
    tilted, rising, falling = at(table, TILTED * plane), at(table, 2 * plane), at(table, 3 * plane)
    for index in range(0, (width + height + 1) * count, count):
        store(rising, index, splat(0, table))
        store(falling, index, splat(0, table))
    for y in range(1, height + 1):
        before = splat(0, table)
        for x in range(0, row, count):
            running = load(table, y * row + x) - load(table, (y - 1) * row + x)
            up = load(rising, x + y * count) + running
            down = load(falling, x + (height - y) * count) + before
            store(rising, x + y * count, up)
            store(falling, x + (height - y) * count, down)
            store(tilted, y * row + x, up - down)
            before = running


# The planes after the first: gradients for a 16-bit model, the tilted integral for a 32-bit one.
integrate_channels = by_width(_integrate_gradients, _integrate_tilted)
