"""Bilinear resizing in 8.8 fixed point, bit for bit OpenCV's INTER_LINEAR_EXACT."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .jit import inline, kernel, routine
from .memory import CACHE_LINE
from .pointers import doubled, in_pieces
from .shuffles import PIECE, gather, pick_bytes
from .vectors import (
    as_type,
    at,
    lanes,
    load,
    multiply_high,
    reinterpret,
    splat_word,
    store,
    where,
)

# A rectangle of a resized picture. The source is a picture within a flat buffer, which must go on
# for CACHE_LINE bytes after it. Pixel d of the result shows source position
# (d + 0.5) * ratio - 0.5; where that is outside the source, the edge is repeated.
VIEW = np.dtype(
    [(name, np.int64) for name in ("start", "stride", "source_width", "source_height")]
    + [(name, np.int64) for name in ("x", "y", "width", "height")]
    + [(name, np.float64) for name in ("x_ratio", "y_ratio")]
)


class ResizeBuffers(NamedTuple):
    """Where the pixels of the result come from.

    rows: (height, 3) the start of the upper and of the lower source row, and the lower's weight.
    lefts: for one vector of columns, each one's left source pixel; then the first of each PIECE.
    columns: for the same columns, the right pixel's weight; then its pair's place in the PIECE.
    """

    rows: NDArray[np.int64]
    lefts: NDArray[np.int64]
    columns: NDArray[np.uint16]


def resize_buffers(height: int) -> ResizeBuffers:
    """Room for results up to this height."""
    return ResizeBuffers(
        np.empty((height, 3), np.int64),
        np.empty(CACHE_LINE, np.int64),
        np.empty(CACHE_LINE, np.uint16),
    )


@inline
def _locate(pixel: int, ratio: float, size: int) -> tuple[int, int]:
    """The source pixel before the one wanted, and the weight in 256ths of the one after."""
    position = min(max((pixel + 0.5) * ratio - 0.5, 0.0), size - 1.0)
    fixed = int(np.rint(256 * position))
    return fixed >> 8, fixed & 255


@inline
def _blend(upper_pairs: Any, lower_pairs: Any, across: Any, down: Any) -> Any:
    """Pixels from the pairs of neighbours above and below them, without leaving 16 bits.

    A pair is `left + 256 * right`. `across` is in 256ths, and `down` in 65536ths.
    """
    of_pair = 256 - across
    of_right = across - (of_pair << 8)
    upper = upper_pairs * of_pair + (upper_pairs >> 8) * of_right
    lower = lower_pairs * of_pair + (lower_pairs >> 8) * of_right
    # A negative difference wraps by 65536, which adds `down` to the product's high half.
    change = multiply_high(lower - upper, down) - where(lower >= upper, 0, down)
    return (upper + change + 128) >> 8


@routine
def resize(
    pixels: Any, view: Any, x: int, width: int, buffers: ResizeBuffers, target: Any, stride: int
) -> None:
    """Write `width` columns of the view, from its column `x`, in whole vectors.

    The vectors go from right to left, so one that spills into the next row is overwritten.
    """
    as_written()
    rows, lefts, weights = at(buffers.rows, 0), at(buffers.lefts, 0), at(buffers.columns, 0)
    count, pairs = lanes(doubled(weights)), PIECE // 2
    firsts, picks, end = at(lefts, count), at(weights, count), 3 * view.height
    same_size = view.x_ratio == 1 and view.y_ratio == 1
    for row in range(view.height):
        top, weight = _locate(view.y + row, view.y_ratio, view.source_height)
        rows[3 * row] = upper = view.start + top * view.stride
        rows[3 * row + 1] = upper + (view.stride if weight else 0)
        rows[3 * row + 2] = weight * 0x01000100
    for first in range((width - 1) & -count, -1, -count):
        # Up to a ratio of 2, the sources of a PIECE lie within a PIECE.
        nearby = True
        for lane in range(count):
            left, weights[lane] = _locate(
                view.x + x + first + lane, view.x_ratio, view.source_width
            )
            lefts[lane] = left
            firsts[lane // pairs] = start = lefts[lane & -pairs]
            picks[lane] = 0x0100 + 0x0101 * (left - start)
            nearby &= left - start < PIECE - 1
        across, result = load(doubled(weights), 0), at(target, first)
        pieces, order = (
            in_pieces(pixels, firsts, across),
            load(doubled(as_type(picks, np.uint8)), 0),
        )
        row = 0
        while same_size and row < end:
            store(result, 0, reinterpret(pick_bytes(load(pieces, rows[row]), order), np.uint16))
            row, result = row + 3, at(result, stride)
        while nearby and row < end:
            above = reinterpret(pick_bytes(load(pieces, rows[row]), order), np.uint16)
            below = reinterpret(pick_bytes(load(pieces, rows[row + 1]), order), np.uint16)
            store(result, 0, _blend(above, below, across, splat_word(rows[row + 2], across)))
            row, result = row + 3, at(result, stride)
        while row < end:
            above = gather(at(pixels, rows[row]), lefts, across)
            below = gather(at(pixels, rows[row + 1]), lefts, across)
            store(result, 0, _blend(above, below, across, splat_word(rows[row + 2], across)))
            row, result = row + 3, at(result, stride)


@kernel
def halve(pixels: NDArray[np.uint8], sources: NDArray[np.int64]) -> None:
    """Make each picture after the first from the one before, as `resize` would at a ratio of 2.

    sources: (n, 4) the start, stride, width and height of each. Half a CACHE_LINE may spill.
    """
    as_written()
    for octave in range(len(sources) - 1):
        source, target = at(sources, 4 * octave), at(sources, 4 * octave + 4)
        stride, width, height = source[1], source[2], source[3]
        for y in range(target[3]):
            upper, row = (
                at(pixels, source[0] + 2 * y * stride),
                at(pixels, target[0] + y * target[1]),
            )
            lower = at(upper, stride if 2 * y + 1 < height else 0)
            above, below = as_type(upper, np.uint16), as_type(lower, np.uint16)
            for x in range(0, target[2], lanes(above)):
                first, second = load(above, x), load(below, x)
                total = (first & 255) + (first >> 8) + (second & 255) + (second >> 8)
                store(row, x, (total + 2) >> 2)
            if width & 1:
                row[width >> 1] = (upper[width - 1] + lower[width - 1] + 1) >> 1


@kernel
def resize_views(
    pixels: NDArray[np.uint8],
    views: NDArray[Any],
    buffers: ResizeBuffers,
    target: NDArray[np.uint8],
    places: NDArray[np.int64],
) -> None:
    """Write each view in turn to its (start, stride) in `target`; half a CACHE_LINE may spill."""
    as_written()
    for index in range(len(views)):
        view, start, stride = views[index], places[index, 0], places[index, 1]
        resize(at(pixels, 0), view, np.int64(0), view.width, buffers, at(target, start), stride)
