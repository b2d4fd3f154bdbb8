"""Integral images of a tile, laid out so that neighbouring windows are neighbouring lanes.

Entry (y, x) is the sum of the pixels above and to the left of it. Sums wrap, which leaves every
rectangle that fits the type exact. For windows two pixels apart, a row holds its even columns and
then, from `stride // 2`, its odd ones. `stride` is at least `width + 1` rounded up to 64.
"""

from typing import Any

import numpy as np

from .emitter import as_written
from .jit import by_width, inline, routine
from .shuffles import cumulative_sum, evens, odds, splat_last
from .trees import rectangle
from .vectors import (
    as_type,
    at,
    convert,
    lanes,
    load,
    load_as,
    load_for,
    minimum,
    multiply_pairs,
    reinterpret,
    splat,
    splat_word,
    sqrt,
    store,
    where,
)

# In 16 bits, a feature is multiplied by 32767 * FLATTEST / deviation, so windows flatter than
# this are not stretched further.
FLATTEST = 3


@inline
def place(column: int, step: int, stride: int) -> int:
    """Where a column lies within its row."""
    return column if step == 1 else (column >> 1) + (column & 1) * (stride >> 1)


@inline
def _columns(pixels: Any, x: int, step: int, like: Any) -> tuple[Any, Any]:
    """The even and the odd pixels from pair `x` on; or for a step of 1, all pixels and zeros."""
    if step == 1:
        return load_as(pixels, x, like), splat(0, like)
    pairs = load_as(as_type(pixels, np.uint16), x, like)
    return pairs & 255, pairs >> 8 & 255


@inline
def _sum_before(values: Any, carry: Any) -> tuple[Any, Any]:
    """`carry` plus the sum of the lanes before each one, and the carry for the next vector."""
    running = cumulative_sum(values)
    return carry + running - values, carry + splat_last(running)


@inline
def _integrate_row(pixels: Any, width: int, step: int, stride: int, above: Any, row: Any) -> None:
    """`row[x] = above[x] + sum(pixels[:x])` for x up to `width`."""
    as_written()
    carry, half = splat(0, row), stride >> 1
    for x in range(0, (width >> (step - 1)) + 1, lanes(row)):
        even, odd = _columns(pixels, x, step, row)
        before, carry = _sum_before(even + odd, carry)
        store(row, x, load(above, x) + before)
        if step == 2:
            store(row, half + x, load(above, half + x) + before + even)


@routine
def integrate(tile: Any, width: int, height: int, step: int, stride: int, table: Any) -> None:
    """Rows 1 to `height` of the integral image; row 0 must hold zeros."""
    as_written()
    for y in range(height):
        above, row = at(table, y * stride), at(table, (y + 1) * stride)
        _integrate_row(at(tile, y * stride), width, step, stride, above, row)


@routine
def integrate_tilted(
    table: Any, tile: Any, width: int, height: int, step: int, stride: int, scratch: Any
) -> None:
    """The tilted integral of Lienhart and Maydt (2002), as row sums added along both diagonals.

    A triangle cut off by the tile's edge is wrong by a constant along each diagonal, which the
    four corners of a rectangle cancel. `scratch` holds `4 * (stride + height)`.
    """
    as_written()
    count = lanes(table)
    rising, falling = scratch, at(scratch, stride + height)
    sums, row = at(scratch, 2 * (stride + height) + 1), at(scratch, 3 * (stride + height))
    for index in range(4 * (stride + height)):
        scratch[index] = 0
    for y in range(1, height + 1):
        _integrate_row(at(tile, (y - 1) * stride), width, np.int64(1), stride, table, sums)
        for x in range(0, width + 1, count):
            up = load(rising, x + y) + load(sums, x)
            down = load(falling, x + height - y) + load(sums, x - 1)
            store(rising, x + y, up)
            store(falling, x + height - y, down)
            store(at(table, y * stride) if step == 1 else row, x, up - down)
        if step == 2:
            for x in range(0, (width >> 1) + 1, count):
                first, second = load(row, 2 * x), load(row, 2 * x + count)
                store(table, y * stride + x, evens(first, second))
                store(table, y * stride + (stride >> 1) + x, odds(first, second))


def _normalise_16(norms: Any, total: Any, squares: Any, area: int, min_deviation: float) -> None:
    mean = convert(total, np.float32)
    spread = convert(convert(squares, np.uint32), np.float32) * area - mean * mean
    gain = minimum(32767.0 * FLATTEST * area / sqrt(spread), 32767)
    store(norms, 0, convert(where(spread > (area * min_deviation) ** 2, gain, 0), np.int32))


def _normalise_32(norms: Any, total: Any, squares: Any, area: int, min_deviation: float) -> None:
    mean = convert(total, np.float64)
    spread = convert(convert(squares, np.uint32), np.float64) * area - mean * mean
    gain = convert(1.0 / sqrt(spread), np.float32)
    varied = (spread > 0) & (convert(gain, np.float64) * area < 1.0 / min_deviation)
    store(norms, 0, where(varied, gain, 0))


# Variance normalisation (Viola and Jones 2001): from the sum and the sum of squares of `area`
# pixels, the factor for a window's features, or 0 for one that is too flat to look at.
normalise = by_width(_normalise_16, _normalise_32)


@inline
def _slide_squares(
    entering: Any, leaving: Any, count: int, step: int, keep: int, sums: Any
) -> None:
    """Add one row's squares to `count` sums, each of `step` columns, and take another's away.

    `keep` masks each pair of columns, as two 16-bit lanes.
    """
    as_written()
    pairs = as_type(sums, np.int16)
    for x in range(0, count, lanes(sums)):
        if step == 2:
            new, old = load_as(entering, 2 * x, pairs), load_as(leaving, 2 * x, pairs)
        else:
            new = reinterpret(load_as(entering, x, sums), np.int16)
            old = reinterpret(load_as(leaving, x, sums), np.int16)
        change = multiply_pairs(new - old & splat_word(keep, pairs), new + old)
        store(sums, x, load(sums, x) + change)


@routine
def normalise_tile(
    tile: Any,
    size: tuple[int, int],
    window: tuple[int, int],
    step: int,
    stride: int,
    min_deviation: float,
    tables: Any,
) -> None:
    """Write each window's factor at its place. Like OpenCV, this leaves out its outermost pixels.

    tile: pixels of this width and height, which follow a window's height of rows of zeros.
    tables: the tile's integral image, four rows of int32 to work in, and the factors.
    """
    as_written()
    (span, rows), (width, height), (table, squares, norms) = size, window, tables
    left, right = place(1, step, stride), place(width - 1, step, stride)
    # A sum in 16 bits is taken in strips of rows that cannot overflow.
    narrow = lanes(table) > lanes(squares)
    strip, low_bits = (257 // (width - 2) * stride, 0xFFFF) if narrow else (height * stride, -1)
    # Squares are summed down groups of `step` columns, and then along the row. A window of odd
    # width ends with the first column of a pair, so those have sums of their own.
    firsts, integral = at(squares, stride), at(squares, 2 * stride)
    count, groups, odd = (span >> step - 1) + 1, (width - 2) >> step - 1, width & step - 1
    for x in range(0, 2 * stride, lanes(squares)):
        store(squares, x, splat(0, squares))
    row = 1
    for y in range(0, rows - height + 1, step):
        while row < y + height - 1:
            entering = at(tile, row * stride + 1)
            leaving = at(entering, (2 - height - (row == height - 2)) * stride)
            for part in range(1 + odd):
                keep = 0xFFFF if part else -1
                _slide_squares(entering, leaving, count, step, keep, at(squares, part * stride))
            row += 1
        carry = splat(0, squares)
        for x in range(0, count, lanes(squares)):
            before, carry = _sum_before(load(squares, x), carry)
            store(integral, x, before)
        for x in range(0, ((span - width) >> (step - 1)) + 1, lanes(table)):
            square = load_for(integral, x + groups, table) - load_for(integral, x, table)
            square += load_for(firsts, x + groups, table)
            total, top, end = splat(0, square), (y + 1) * stride, (y + height - 1) * stride
            while top < end:
                bottom = min(top + strip, end)
                part = rectangle(
                    at(table, x), top + left, top + right, bottom + left, bottom + right
                )
                total, top = total + (convert(part, np.int32) & low_bits), bottom
            area = (width - 2) * (height - 2)
            normalise(at(norms, y * stride + x), total, square, area, min_deviation)
