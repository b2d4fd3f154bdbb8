"""Colour patches of any place, size and tilt, cut from the octaves of a picture.

An octave is a row of a table: its address, width and height, and the bytes from pixel to pixel
and from row to row. The first is the caller's own grey, RGB or RGBA array, which is not copied.
Its halvings have four bytes a pixel.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from .emitter import Vector, as_written, emits, intrinsic
from .jit import inline, kernel
from .shuffles import NO_BYTE, PIECE, gather, pick_bytes, splat_piece
from .vectors import (
    as_type,
    at,
    bits,
    convert,
    load_as,
    load_for,
    maximum,
    minimum,
    multiply_rounding,
    reinterpret,
    splat,
    store,
    vector,
)

ADDRESS, WIDTH, HEIGHT, DEPTH, STRIDE = range(5)
# Pixels in one step of a loop. A patch has a multiple of this many.
PIXELS = 8
# A patch is cut from the first octave in which its pixels are less than this far apart.
WIDEST_SPACING = 1.6


@intrinsic
def _bytes_at(_: Any, address: Any) -> Any:
    pointer = types.CPointer(types.uint8)
    return emits(pointer(address), lambda e: e.builder.inttoptr(e.values[0], e.result))


def _picker(picks: list[int]) -> Any:
    """An intrinsic that takes these bytes of a vector."""

    def pick(_: Any, source: Any) -> Any:
        result = Vector(types.uint8, len(picks))
        return emits(result(source), lambda e: e.shuffle(e.values[0], e.values[0], picks))

    return intrinsic(pick)


_even_greys, _even_triples, _even_words = (
    _picker([2 * pixel * depth + byte % depth for pixel in range(PIXELS) for byte in range(4)])
    for depth in (1, 3, 4)
)
_triples = _picker([4 * pixel + byte for pixel in range(PIXELS) for byte in range(3)])
_four_times = _picker([2 * pixel + byte % 2 for pixel in range(PIXELS) for byte in range(8)])


def channel_picks(bgr: bool) -> NDArray[np.uint8]:
    """For each depth, a PIECE of picks for the left pixel of a pair, and one for the right pixel.

    A pair has eight bytes. They become its red, green and blue and a spare, in 16 bits each.
    """
    picks = np.full((5, 2, 2, 4, 2), NO_BYTE, np.uint8)
    colours = np.array([2, 1, 0] if bgr else [0, 1, 2])
    for depth, channels in ((1, 0), (3, colours), (4, colours)):
        for side, pair in np.ndindex(2, 2):
            picks[depth, side, pair, :3, 0] = 8 * pair + side * depth + channels
    return picks


@inline
def _extent(octaves: NDArray[np.int64], index: int) -> int:
    """The bytes from an octave's first to its last. A last alpha may not be the caller's."""
    row = at(octaves, index * octaves.shape[1])
    return (row[HEIGHT] - 1) * row[STRIDE] + (row[WIDTH] - 1) * row[DEPTH] + min(row[DEPTH], 3)


@inline
def _mean(first: Any, second: Any) -> Any:
    total = convert(first, np.uint16) + convert(second, np.uint16)
    return convert((total + 1) >> 1, np.uint8)


@inline
def _block_means(source: Any, index: int, depth: int, stride: int, like: Any) -> Any:
    """Each byte's mean with those of the pixels to its right and below it."""
    upper = _mean(load_as(source, index, like), load_as(source, index + depth, like))
    index += stride
    return _mean(upper, _mean(load_as(source, index, like), load_as(source, index + depth, like)))


@kernel
def fill_octaves(octaves: NDArray[np.int64]) -> None:
    """Make each octave after the first from the one before. Each has 32 spare bytes after it."""
    as_written()
    wide = vector(np.uint8, 64)
    for index in range(1, len(octaves)):
        source, target = _bytes_at(octaves[index - 1, ADDRESS]), _bytes_at(octaves[index, ADDRESS])
        depth, width = octaves[index - 1, DEPTH], octaves[index, WIDTH]
        stride = octaves[index - 1, STRIDE]
        last = _extent(octaves, index - 1) - stride - depth - 64
        for y in range(octaves[index, HEIGHT]):
            x, row = 0, at(target, 4 * y * width)
            while x < width and 2 * (y * stride + x * depth) <= last:
                means = _block_means(source, 2 * (y * stride + x * depth), depth, stride, wide)
                if depth == 3:
                    store(row, 4 * x, _even_triples(means))
                else:
                    store(row, 4 * x, _even_greys(means) if depth == 1 else _even_words(means))
                x += PIXELS
            for byte in range(4 * x, 4 * width):  # A whole vector would read past the picture.
                place = 2 * (y * stride + (byte >> 2) * depth) + (byte & 3) % min(depth, 3)
                store(row, byte, _block_means(source, place, depth, stride, vector(np.uint8, 1)))


@inline
def _blend(first: Any, second: Any, weights: Any) -> Any:
    """Between two vectors of bytes held in 16 bits, by the second's weights from `_split`."""
    return first + multiply_rounding(first - second, weights)


@inline
def _between_columns(source: Any, offsets: Any, picks: tuple[Any, Any], weights: Any) -> Any:
    """The pixels at `offsets`, blended with the next ones."""
    pairs = reinterpret(gather(source, offsets, vector(np.uint64, PIXELS)), np.uint8)
    left, right = pick_bytes(pairs, picks[0]), pick_bytes(pairs, picks[1])
    return _blend(reinterpret(left, np.int16), reinterpret(right, np.int16), weights)


@inline
def _split(position: Any, size: int) -> tuple[Any, Any]:
    """The pixel before each position, and the next one's weight. Edges are repeated.

    A weight is a whole number of 256ths, counted in units of -1 / 2**15 so that 1 fits 16 bits.
    """
    fixed = convert(minimum(maximum(position, 0), size) * 256, np.int32)
    before = minimum(fixed >> 8, size - 2)
    return before, maximum((before << 8) - fixed, -256) << 7


@kernel
def cut_patches(
    octaves: NDArray[np.int64],
    pictures: NDArray[np.int64],
    places: NDArray[np.float64],
    grid: NDArray[np.float32],
    picks: NDArray[np.uint8],
    work: NDArray[np.int32],
    patches: NDArray[np.uint8],
) -> None:
    """Fill (n, size, size, 3) RGB `patches` by bilinear sampling.

    pictures: (n, 2) the first and last row of `octaves` for each patch; (1, 2) if all are alike.
        An octave has at least 2 columns, 2 rows and 8 bytes.
    places: (n, 5) finite centre x and y, width, height, and counter-clockwise tilt in radians.
        A negative width mirrors the patch.
    grid: (2, size * size) each pixel's x and y in the place, as shares of its width and height.
    picks: from `channel_picks`.
    work: (6 * size * size,)
    """
    as_written()
    floats, count = vector(np.float32, PIXELS), grid.shape[1]
    spacing = abs(at(grid, 1)[0] - at(grid, 0)[0])
    offsets, across = at(work, 0), as_type(at(work, count), np.int16)
    down, copies = at(across, count), as_type(at(work, 2 * count), np.uint8)
    for index in range(len(places)):
        place = at(places, 5 * index)
        picture = at(pictures, 2 * index if len(pictures) > 1 else 0)
        octave, scale = picture[0], 1.0
        apart = spacing * math.sqrt(abs(place[2] * place[3]))
        while apart * scale >= WIDEST_SPACING and octave < picture[1]:
            octave, scale = octave + 1, scale / 2
        row, extent = at(octaves, octave * octaves.shape[1]), _extent(octaves, octave)
        source, width, height = _bytes_at(row[ADDRESS]), row[WIDTH], row[HEIGHT]
        depth, stride = row[DEPTH], row[STRIDE]
        cos, sin = scale * math.cos(place[4]), scale * math.sin(place[4])
        centre = splat(place[0] * scale - 0.5, floats), splat(place[1] * scale - 0.5, floats)
        furthest = vector(np.int32, PIXELS)
        for pixel in range(0, count, PIXELS):
            u, v = load_as(grid, pixel, floats), load_as(grid, count + pixel, floats)
            x, x_weights = _split(centre[0] + u * (place[2] * cos) + v * (place[3] * sin), width)
            y, y_weights = _split(centre[1] - u * (place[2] * sin) + v * (place[3] * cos), height)
            furthest = maximum(furthest, y * stride + x * depth)
            store(offsets, pixel, y * stride + x * depth)
            store(across, pixel, x_weights)
            store(down, pixel, y_weights)

        if octave == picture[0] and bits(furthest > extent - stride - 8):
            # Eight bytes would reach past the caller's array, so each pair is copied out first.
            for byte in range(16 * count):
                wanted = offsets[byte >> 4] + (byte >> 3 & 1) * stride + (byte & 7)
                copies[byte] = source[wanted if wanted < extent else 0]
            for pixel in range(count):
                offsets[pixel] = 16 * pixel
            source, stride = copies, 8

        piece = vector(np.uint8, PIECE)
        pairs, left = vector(np.uint64, PIXELS), 2 * depth * PIECE
        sides = splat_piece(picks, left, pairs), splat_piece(picks, left + PIECE, pairs)
        for pixel in range(0, count, PIXELS):
            x_bytes = _four_times(load_for(as_type(across, np.uint8), 2 * pixel, piece))
            y_bytes = _four_times(load_for(as_type(down, np.uint8), 2 * pixel, piece))
            x_shares, y_shares = reinterpret(x_bytes, np.int16), reinterpret(y_bytes, np.int16)
            upper = _between_columns(source, at(offsets, pixel), sides, x_shares)
            lower = _between_columns(at(source, stride), at(offsets, pixel), sides, x_shares)
            colours = convert(_blend(upper, lower, y_shares), np.uint8)
            store(patches, 3 * (index * count + pixel), _triples(colours))
