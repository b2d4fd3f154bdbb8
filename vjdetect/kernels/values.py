"""Many features on many patches, by the scanner's own arithmetic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .histograms import BLOCK
from .jit import by_width, kernel
from .patches import Lanes, Patches, fill_lanes
from .pointers import packed
from .shuffles import PIECE, transpose_bytes
from .trees import FLAGS, NODE_WORDS, PATTERN, channel_value, haar_value, pattern_code
from .vectors import at, convert, lanes, load_for, maximum, minimum, store, vector


def _value_16(table: Any, node: Any, norm: Any) -> Any:
    return convert(channel_value(table, node, norm), np.float32)


def _value_32(table: Any, node: Any, norm: Any) -> Any:
    if node[FLAGS] & PATTERN:
        return convert(pattern_code(table, node), np.float32)
    return haar_value(table, node, norm)


_value = by_width(_value_16, _value_32)


@kernel
def feature_values(
    nodes: NDArray[np.int32],
    patches: Patches,
    window: tuple[int, int],
    channels: bool,
    block: Lanes,
    values: NDArray[np.float32],
) -> None:
    """Fill (features, patches) `values`, whose rows are padded to whole vectors."""
    table, count = packed(block.table), len(patches.order)
    for first in range(0, count, lanes(table)):
        fill_lanes(patches, first, count, window[0], window[1], channels, block)
        norm = load_for(block.norms, 0, table)
        for feature in range(len(nodes)):
            value = _value(table, at(nodes, feature * NODE_WORDS), norm)
            store(values, feature * values.shape[1] + first, value)


@kernel
def feature_codes(
    nodes: NDArray[np.int32],
    patches: Patches,
    window: tuple[int, int],
    channels: bool,
    block: Lanes,
    grids: NDArray[np.float32],
    codes: NDArray[np.uint8],
    first_sample: int,
) -> None:
    """Bin whole blocks of features into (blocks, samples, BLOCK) `codes`, from `first_sample`.

    grids: (features, 3) a factor, then the lowest and the highest product that has a bin. The
    factor is a power of two and the rest are whole, so the edges of the bins are exact.
    """
    table, count = packed(block.table), len(patches.order)
    rows, turned = (
        np.empty(BLOCK * lanes(table), np.uint8),
        np.empty(BLOCK * lanes(table), np.uint8),
    )
    starts, piece = np.empty(BLOCK, np.int64), vector(np.uint8, PIECE)
    for row in range(BLOCK):
        starts[row] = row * lanes(table)
    for first in range(0, count, lanes(table)):
        fill_lanes(patches, first, count, window[0], window[1], channels, block)
        norm = load_for(block.norms, 0, table)
        for group in range(len(codes)):
            for row in range(BLOCK):
                feature = group * BLOCK + row
                grid = at(grids, 3 * feature)
                value = _value(table, at(nodes, feature * NODE_WORDS), norm) * grid[0]
                value = minimum(maximum(value, grid[1]), grid[2])
                whole = convert(value, np.int32)
                below = convert(convert(whole, np.float32) > value, np.int32)
                store(rows, row * lanes(table), whole - below - np.int32(grid[1]))
            for row in range(0, BLOCK, PIECE):
                for lane in range(0, lanes(table), PIECE):
                    corner = at(turned, lane * BLOCK + row)
                    transpose_bytes(at(rows, lane), at(starts, row), corner, BLOCK, piece)
            target = at(codes, (group * codes.shape[1] + first_sample + first) * BLOCK)
            for byte in range(0, min(lanes(table), count - first) * BLOCK, PIECE):
                store(target, byte, load_for(turned, byte, piece))
