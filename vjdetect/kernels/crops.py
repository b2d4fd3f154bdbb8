"""Colour patches of any place, size and tilt, cut from the octaves of a picture.

An octave is a row of a table: its address, width and height, and the bytes from pixel to pixel
and from row to row. The first is the caller's own grey, RGB or RGBA array, which is not copied.
Its halvings have four bytes a pixel.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from .emitter import Emitter, Vector, emits, intrinsic
from .jit import inline, kernel
from .vectors import (
    at,
    convert,
    load_as,
    maximum,
    minimum,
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


@intrinsic
def _gather(_: Any, memory: Any, offsets: Any) -> Any:
    """The eight bytes at each offset."""

    def body(emit: Emitter) -> Any:
        words = emit.result(ir.Undefined)
        for lane in map(ir.IntType(32), range(offsets.count)):
            offset = emit.builder.zext(emit.builder.extract_element(emit.values[1], lane), _LONG)
            words = emit.builder.insert_element(
                words, emit.load(emit.address(0, offset), _LONG), lane
            )
        return words

    return emits(Vector(types.uint64, offsets.count)(memory, offsets), body)


_LONG = ir.IntType(64)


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
    """Between two vectors of bytes held in 16 bits; the second's weights are in 256ths."""
    return ((first << 8) + (second - first) * weights + 128) >> 8


@inline
def _between_columns(source: Any, offsets: Any, last: int, depth: int, weights: Any) -> Any:
    """The pixels at `offsets` blended with the next ones: their even bytes, and their odd ones."""
    inside = minimum(offsets, last)
    pairs = _gather(source, inside) >> convert((offsets - inside) << 3, np.uint64)
    left = reinterpret(convert(pairs, np.uint32), np.uint16)
    right = reinterpret(convert(pairs >> 8 * depth, np.uint32), np.uint16)
    return _blend(left & 255, right & 255, weights), _blend(left >> 8, right >> 8, weights)


@inline
def _split(position: Any, size: int) -> tuple[Any, Any]:
    """The pixel before each position, and the next one's weight, twice over. Edges are repeated."""
    fixed = convert(minimum(maximum(position, 0), size) * 256, np.int32)
    before = minimum(fixed >> 8, size - 2)
    weights = minimum(fixed - (before << 8), 256)
    return before, reinterpret(weights | weights << 16, np.uint16)


@kernel
def cut_patches(
    octaves: NDArray[np.int64],
    pictures: NDArray[np.int64],
    places: NDArray[np.float64],
    grid: NDArray[np.float32],
    bgr: bool,
    patches: NDArray[np.uint8],
) -> None:
    """Fill (n, size, size, 3) RGB `patches` by bilinear sampling.

    pictures: (n, 2) the first and last row of `octaves` for each patch; (1, 2) if all are alike.
        An octave has at least 2 columns, 2 rows and 8 bytes.
    places: (n, 5) finite centre x and y, width, height, and counter-clockwise tilt in radians.
        A negative width mirrors the patch.
    grid: (2, size * size) each pixel's x and y in the place, as shares of its width and height.
    """
    floats, count = vector(np.float32, PIXELS), grid.shape[1]
    spacing = abs(grid[0, 1] - grid[0, 0])
    for index in range(len(places)):
        place, picture = at(places, 5 * index), min(index, len(pictures) - 1)
        octave, scale = pictures[picture, 0], 1.0
        apart = spacing * math.sqrt(abs(place[2] * place[3]))
        while apart * scale >= WIDEST_SPACING and octave < pictures[picture, 1]:
            octave, scale = octave + 1, scale / 2
        source, depth = _bytes_at(octaves[octave, ADDRESS]), octaves[octave, DEPTH]
        width, height = octaves[octave, WIDTH], octaves[octave, HEIGHT]
        stride, last = octaves[octave, STRIDE], _extent(octaves, octave) - 8
        cos, sin = scale * math.cos(place[4]), scale * math.sin(place[4])
        centre = splat(place[0] * scale - 0.5, floats), splat(place[1] * scale - 0.5, floats)
        for pixel in range(0, count, PIXELS):
            u, v = load_as(grid, pixel, floats), load_as(grid, count + pixel, floats)
            x, across = _split(centre[0] + u * (place[2] * cos) + v * (place[3] * sin), width)
            y, down = _split(centre[1] - u * (place[2] * sin) + v * (place[3] * cos), height)
            offsets = y * stride + x * depth
            upper = _between_columns(source, offsets, last, depth, across)
            lower = _between_columns(source, offsets + stride, last, depth, across)
            outer = reinterpret(_blend(upper[0], lower[0], down), np.uint32)
            green = reinterpret(_blend(upper[1], lower[1], down) << 8, np.uint32)
            if depth == 1:
                words = (outer & 255) * 0x010101
            else:
                words = green | (outer >> 16 | outer << 16 if bgr else outer)
            store(patches, 3 * (index * count + pixel), _triples(reinterpret(words, np.uint8)))
