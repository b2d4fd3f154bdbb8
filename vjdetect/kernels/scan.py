"""The sliding window (Viola and Jones 2001).

A band of a level is resized and integrated tile by tile, in cache, and stages run on the windows
where they lie (`runs.py`). What follows depends on the model's arithmetic, so there are two
kernels. Both write the key and the sum of each window that passes, and return their number.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .hits import KEY_BITS
from .integral import integrate, integrate_tilted, normalise_tile
from .jit import inline, kernel, routine
from .memory import CACHE_LINE
from .patches import Lanes, Patches, Program, run_segments
from .resize import VIEW, ResizeBuffers, resize
from .runs import Runs, halve_runs, list_unskipped, list_windows, run_stages
from .shuffles import PIECE
from .trees import StageTables
from .vectors import at, convert, lanes, load_for, lowest_bit, minimum, store, take_next, vector

# A view that is scanned as a whole, in tiles that are `columns` window positions apart. `key` is
# that of its first window.
BAND = np.dtype(
    [("area", VIEW)] + [(name, np.int64) for name in ("step", "columns", "key", "windows")]
)


class Tile(NamedTuple):
    """The buffers of one tile. They share one stride, and a window's place indexes all but two.

    pixels: the tile, after a window's height of rows of zeros.
    table: the integral image, then `plane` entries later the tilted one. The first rows stay zero.
    squares, diagonals: work space for the normalisation and for the tilted integral.
    """

    window: tuple[int, int]
    stride: int
    plane: int
    resizing: ResizeBuffers
    pixels: NDArray[np.uint8]
    table: NDArray[Any]
    norms: NDArray[Any]
    scores: NDArray[Any]
    squares: NDArray[np.int32]
    runs: Runs


class Queue(NamedTuple):
    """Copies of the windows that outlive the stages on the tile, and room to pack them."""

    patches: Patches
    keys: NDArray[np.int64]
    block: Lanes


class Screen(NamedTuple):
    """16-bit stages that reject only what the exact ones reject (`detection/screen.py`).

    gain: turns an exact normalising factor into a 16-bit one.
    shift: the low bits that the coarse integral images lack, or 0 if no node reads those.
    """

    stages: StageTables
    gain: float
    shift: int


class ExactBuffers(NamedTuple):
    """What `scan_exact` needs beside the tile.

    table: for the screen, the low 16 bits of each integral image, each followed by its coarse one.
    diagonals: work space for the tilted integral, or empty if the model reads none.
    beside, hidden: for `list_unskipped`.
    """

    table: NDArray[np.int16]
    norms: NDArray[np.int16]
    scores: NDArray[np.int16]
    diagonals: NDArray[np.int32]
    beside: NDArray[np.int64]
    hidden: NDArray[np.int64]


@inline
def _grid(tile: Tile, band: Any, x: int) -> tuple[int, tuple[int, int, int]]:
    """The width of the tile at column `x`; its rows of windows, their pitch and their length."""
    (width, height), step = tile.window, band.step
    span = min(band.area.width - x, band.columns + width - 1)
    return span, (
        (band.area.height - height) // step + 1,
        step * tile.stride,
        (span - width) // step + 1,
    )


@inline
def _key(band: Any, x: int, place: int, stride: int) -> int:
    row = np.int64(np.uint32(place) // np.uint32(stride))
    return band.key + (row << KEY_BITS) + x + (place - row * stride) * band.step


@inline
def _copy_patch(source: Any, stride: int, width: int, height: int, patch: Any) -> None:
    """Up to a PIECE spills past the patch."""
    as_written()
    for column in range((width - 1) & -PIECE, -1, -PIECE):
        line, target, end = at(source, column), column, width * height
        while target < end:
            store(patch, target, load_for(line, 0, vector(np.uint8, PIECE)))
            line, target = at(line, stride), target + width


@inline
def _collect(queue: Queue, found: int, keys: Any, scores: Any) -> int:
    """Write the windows that `run_segments` has left in the queue, and count them."""
    as_written()
    patches = queue.patches
    for index in range(found):
        patch = at(patches.order, index)[0]
        keys[index], scores[index] = at(queue.keys, patch)[0], at(patches.scores, patch)[0]
    return found


@kernel
def scan_integer(
    pixels: NDArray[np.uint8],
    bands: NDArray[Any],
    taken: NDArray[np.int64],
    quota: int,
    min_deviation: float,
    stages: StageTables,
    program: Program,
    tile: Tile,
    queue: Queue,
    keys: NDArray[np.int64],
    scores: NDArray[np.float64],
) -> int:
    """Scan with a 16-bit model: `stages` on the tile, then `program` on packed patches.

    Calls on several threads share the bands out by counting in `taken`, and each takes bands until
    it has seen `quota` windows. `keys` and `scores` have room for every window that it may see.
    """
    as_written()
    (width, height), stride, patches = tile.window, tile.stride, queue.patches
    image, table = at(tile.pixels, height * stride), at(tile.table, 0)
    norms, sums, runs = at(tile.norms, 0), at(tile.scores, 0), tile.runs
    size, room = patches.pixels.shape[1], len(queue.keys) - CACHE_LINE
    none: Any = np.int64(0)  # Numba would compile a callee again for a constant 0.
    found = queued = none
    while quota > 0:
        index = take_next(taken, 0)
        if index >= len(bands):
            break
        band = bands[index]
        step, quota = band.step, quota - band.windows
        for x in range(0, band.area.width - width + 1, band.columns):
            span, grid = _grid(tile, band, x)
            resize(at(pixels, 0), band.area, x, span, tile.resizing, image, stride)
            integrate(image, span, band.area.height, step, stride, table)
            tables = table, at(tile.squares, 0), norms
            normalise_tile(
                image, (span, band.area.height), tile.window, step, stride, min_deviation, tables
            )
            count = list_windows(runs, norms, *grid)
            count = run_stages(
                stages, none, len(stages.limits), step, (table, norms, sums), runs, count
            )
            for run in range(1, count + 1):
                mask = at(runs.masks, run)[0]
                while mask:
                    place = at(runs.places, run)[0] + lowest_bit(mask)
                    mask &= mask - 1
                    at(queue.keys, queued)[0] = key = _key(band, x, place, stride)
                    at(patches.scores, queued)[0] = sums[place]
                    at(patches.norms, queued)[0] = norms[place]
                    if len(program.segments):
                        column = (key & (1 << KEY_BITS) - 1) - x
                        source = at(image, place - column // step + column)
                        _copy_patch(
                            source, stride, width, height, at(patches.pixels, queued * size)
                        )
                    queued += 1
                if queued > room:
                    left = run_segments(program, patches, queued, queue.block)
                    found += _collect(queue, left, at(keys, found), at(scores, found))
                    queued = none
    left = run_segments(program, patches, queued, queue.block)
    return found + _collect(queue, left, at(keys, found), at(scores, found))


@routine
def _narrow(
    table: Any, span: int, height: int, step: int, stride: int, shift: int, fine: Any, coarse: Any
) -> None:
    """Copy an integral image's low 16 bits, and those after the lowest `shift`."""
    as_written()
    for half in range(step, (height + 1) * step):
        start = half * (stride >> step - 1)
        for index in range(start, start + (span >> step - 1) + 1, lanes(fine)):
            entries = load_for(table, index, fine)
            store(fine, index, entries)
            if shift:
                store(coarse, index, entries >> shift)


@routine
def _narrow_norms(norms: Any, grid: tuple[int, int, int], gain: float, narrow: Any) -> None:
    as_written()
    rows, pitch, windows = grid
    for row in range(rows):
        for place in range(row * pitch, row * pitch + windows, lanes(narrow)):
            factor = minimum(load_for(norms, place, narrow) * gain, 32767)
            store(narrow, place, convert(factor, np.int32))


@kernel
def scan_exact(
    pixels: NDArray[np.uint8],
    bands: NDArray[Any],
    taken: NDArray[np.int64],
    quota: int,
    min_deviation: float,
    skip: bool,
    stages: StageTables,
    screen: Screen,
    tile: Tile,
    buffers: ExactBuffers,
    keys: NDArray[np.int64],
    scores: NDArray[np.float64],
) -> int:
    """Like `scan_integer`, in OpenCV's arithmetic: `stages` confirm what the screen lets through.

    `min_deviation` is below 0 for a model that is not normalised. With `skip`, a window that fails
    the first stage hides the next one.
    """
    as_written()
    (width, height), stride, plane, runs = tile.window, tile.stride, tile.plane, tile.runs
    image, table = at(tile.pixels, height * stride), at(tile.table, 0)
    norms, sums, hidden = at(tile.norms, 0), at(tile.scores, 0), at(buffers.hidden, 0)
    exact, narrow = (table, norms, sums), at(buffers.table, 0)
    rough = narrow, at(buffers.norms, 0), at(buffers.scores, 0)
    beside = at(buffers.beside, 0)
    screened, tilted = len(screen.stages.limits), len(buffers.diagonals) > 0
    none: Any = np.int64(0)  # Numba would compile a callee again for a constant 0.
    found = none
    while quota > 0:
        index = take_next(taken, 0)
        if index >= len(bands):
            break
        band = bands[index]
        step, quota, size = band.step, quota - band.windows, band.area.height
        for row in range(len(buffers.hidden)):
            hidden[row] = 0
        for x in range(0, band.area.width - width + 1, band.columns):
            span, grid = _grid(tile, band, x)
            resize(at(pixels, 0), band.area, x, span, tile.resizing, image, stride)
            integrate(image, span, size, step, stride, table)
            if tilted:
                scratch = at(buffers.diagonals, 0)
                integrate_tilted(at(table, plane), image, span, size, step, stride, scratch)
            if min_deviation >= 0:
                tables = table, at(tile.squares, 0), norms
                normalise_tile(
                    image, (span, size), tile.window, step, stride, min_deviation, tables
                )
            if screened:
                for channel in range(1 + tilted):
                    fine = at(narrow, 2 * channel * plane)
                    source = at(table, channel * plane)
                    _narrow(source, span, size, step, stride, screen.shift, fine, at(fine, plane))
                _narrow_norms(norms, grid, screen.gain, rough[1])
            first = none
            if skip:
                run, skipping = lanes(narrow) if screened else lanes(table), (beside, hidden)
                count = list_unskipped(stages, step, exact, skipping, grid, runs, run)
                first = none + (not stages.running)
            elif screened:
                count = list_windows(runs, rough[1], *grid)
            else:
                count = list_windows(runs, norms, *grid)
            if screened:
                count = run_stages(screen.stages, first, screened, step, rough, runs, count)
                count = halve_runs(runs, count, lanes(table))
            count = run_stages(stages, none + skip, len(stages.limits), step, exact, runs, count)
            for run in range(1, count + 1):
                mask = at(runs.masks, run)[0]
                while mask:
                    place = at(runs.places, run)[0] + lowest_bit(mask)
                    mask &= mask - 1
                    at(keys, found)[0], at(scores, found)[0] = (
                        _key(band, x, place, stride),
                        sums[place],
                    )
                    found += 1
    return found
