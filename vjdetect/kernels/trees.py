"""Features and trees, on one vector of windows.

`table` points at the windows' top-left entries in an integral image, and a node holds its corners
as offsets from there. So the same code reads windows that lie side by side in a tile, and patches
that were packed into lanes. An int16 table means 16-bit arithmetic; an int32 one, OpenCV's.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .jit import by_width, inline, routine
from .shuffles import PIECE, concatenate, halves, pick_bytes, splat_piece
from .vectors import (
    add_saturating,
    at,
    convert,
    lanes,
    load,
    load_for,
    maximum,
    multiply_high,
    prefetch,
    reinterpret,
    splat,
    splat_word,
    store,
    where,
)

# A node is NODE_WORDS int32 words: twelve corners, then these. A word that meets a vector holds
# the bits of a lane (of two, in 16 bits). FLOOR is the least normalising factor.
WEIGHTS, THRESHOLD, LEFT, RIGHT, NAME, FLOOR, FLAGS, NODE_WORDS = 12, 15, 16, 17, 18, 19, 20, 21
# A test is a node's words from THRESHOLD on. In place of a FLOOR it has the place of its value.
VALUE, TEST_WORDS = FLOOR, NODE_WORDS - THRESHOLD
# A local binary pattern has four column offsets, four row offsets, and its subset from here.
SUBSET = 8
# FLAGS: first and last node of a tree; has a third rectangle; has a second one with four corners
# of its own; tests the same feature as the node before; is a local binary pattern; is
# a chequerboard of nine corners: the outer four, the middles of the sides, and the centre.
ROOT, LAST, THIRD, SECOND, REPEAT, PATTERN, CHEQUERED = 1, 2, 4, 8, 16, 32, 64
# What a stage is made of, which picks its loop. A stump on gradient channels counts as a tree.
STUMPS, TREES, PATTERNS = range(3)


class StageTables(NamedTuple):
    """Stages of a cascade, as the kernels read them.

    nodes: (layouts, nodes, NODE_WORDS) the same nodes, with corners for each layout of the table.
    starts: (stages + 1,) each stage's first node.
    loops: (stages,) what each is made of.
    limits: (stages,) the least sum that passes.
    running: whether a sum carries over to the next stage.
    """

    nodes: NDArray[np.int32]
    starts: NDArray[np.int64]
    loops: NDArray[np.int64]
    limits: NDArray[Any]
    running: bool


@inline
def stage_part(nodes: Any, start: Any, words: int) -> tuple[Any, int]:
    """The first of a stage's nodes and their number, from its entry in a table of starts."""
    return at(nodes, start[0] * words), start[1] - start[0]


@inline
def rectangle(table: Any, a: int, b: int, c: int, d: int) -> Any:
    """The sum of a rectangle, from four entries of the integral image (Viola and Jones 2001)."""
    return load(table, a) - load(table, b) - load(table, c) + load(table, d)


def _haar_16(table: Any, node: Any, norm: Any) -> Any:
    """Two rectangles that share a side take six corners; `detection/program.py` arranges them."""
    if node[FLAGS] & CHEQUERED:
        value = load(table, node[8]) << 1
        value = value - load(table, node[4]) - load(table, node[5])
        value = value - load(table, node[6]) - load(table, node[7]) << 1
        value = value + load(table, node[0]) + load(table, node[1])
        value = value + load(table, node[2]) + load(table, node[3])
        return multiply_high(value * splat_word(node[WEIGHTS], norm), norm)
    value = load(table, node[4]) - load(table, node[5])
    if node[FLAGS] & SECOND:
        value = value - load(table, node[6]) + load(table, node[7])
    value *= splat_word(node[WEIGHTS + 1], norm)
    if node[FLAGS] & THIRD:
        third = rectangle(table, node[8], node[9], node[10], node[11])
        value += third * splat_word(node[WEIGHTS + 2], norm)
    value += rectangle(table, node[0], node[1], node[2], node[3]) * splat_word(node[WEIGHTS], norm)
    return multiply_high(value, norm)


def _haar_32(table: Any, node: Any, norm: Any) -> Any:
    first = rectangle(table, node[0], node[1], node[2], node[3])
    second = rectangle(table, node[4], node[5], node[6], node[7])
    value = convert(first, np.float32) * splat_word(node[WEIGHTS], norm)
    value += convert(second, np.float32) * splat_word(node[WEIGHTS + 1], norm)
    if node[FLAGS] & THIRD:
        third = rectangle(table, node[8], node[9], node[10], node[11])
        value += convert(third, np.float32) * splat_word(node[WEIGHTS + 2], norm)
    return value * norm


haar_value = by_width(_haar_16, _haar_32)


@inline
def _strips(row: Any, node: Any) -> tuple[Any, Any, Any]:
    """The sums above one line of the 3x3 grid, for each of its columns."""
    a, b, c, d = load(row, node[0]), load(row, node[1]), load(row, node[2]), load(row, node[3])
    return b - a, c - b, d - c


@inline
def pattern_code(table: Any, node: Any) -> Any:
    """One bit for each outer cell that sums to at least the centre, clockwise from top left.

    This is the multi-block local binary pattern of Liao et al. (2007).
    """
    b, c = _strips(at(table, node[5]), node), _strips(at(table, node[6]), node)
    centre, zero = c[1] - b[1], splat(0, table)
    code = where(c[0] - b[0] < centre, zero, 1) | where(c[2] - b[2] < centre, zero, 16)
    a = _strips(at(table, node[4]), node)
    code |= where(b[0] - a[0] < centre, zero, 128)
    code |= where(b[1] - a[1] < centre, zero, 64)
    code |= where(b[2] - a[2] < centre, zero, 32)
    d = _strips(at(table, node[7]), node)
    code |= where(d[2] - c[2] < centre, zero, 8)
    code |= where(d[1] - c[1] < centre, zero, 4)
    return code | where(d[0] - c[0] < centre, zero, 2)


@inline
def _in_subset(code: Any, subset: Any) -> Any:
    """Whether bit `code` of eight words is set. They are looked up as two PIECEs of bytes."""
    places = reinterpret(code >> 3 & PIECE - 1, np.uint8)
    low = reinterpret(pick_bytes(splat_piece(subset, 0, code), places), np.int32)
    high = reinterpret(pick_bytes(splat_piece(subset, 4, code), places), np.int32)
    return where(code << 24 < 0, high, low) << (31 - (code & 7)) < 0


def _add_leaf_16(leaf: Any, score: Any) -> Any:
    return add_saturating(score, leaf)


def _add_leaf_32(leaf: Any, score: Any) -> Any:
    return score + convert(reinterpret(leaf, np.float32), np.float64)


_add_leaf = by_width(_add_leaf_16, _add_leaf_32)


@inline
def _descend(left: Any, node: Any, reached: Any, score: Any) -> tuple[Any, Any]:
    """Move on the windows that have reached this node, and add their leaves at the tree's end.

    Every node is tested for every window, so nothing branches on a pixel. A lane of `reached` holds
    either the name of a node or a leaf; no name has the bits of a leaf.
    """
    child = where(left, splat_word(node[LEFT], reached), splat_word(node[RIGHT], reached))
    if not node[FLAGS] & ROOT:
        child = where(reached == splat_word(node[NAME], reached), child, reached)
    if node[FLAGS] & LAST:
        score = _add_leaf(child, score)
    return child, score


@routine
def add_stumps(table: Any, node: Any, count: int, norm: Any, score: Any) -> Any:
    """`score` plus the leaves of the `count` stumps from `node` on."""
    as_written()
    for _ in range(count):
        left = haar_value(table, node, norm) < splat_word(node[THRESHOLD], norm)
        leaf = where(left, splat_word(node[LEFT], table), splat_word(node[RIGHT], table))
        score, node = _add_leaf(leaf, score), at(node, NODE_WORDS)
    return score


@routine
def add_trees(table: Any, node: Any, count: int, norm: Any, score: Any) -> Any:
    """`score` plus the leaves of the whole trees in the `count` nodes from `node` on."""
    as_written()
    reached, value = splat(0, table), norm
    for _ in range(count):
        if not node[FLAGS] & REPEAT:
            value = haar_value(table, node, norm)
        reached, score = _descend(value < splat_word(node[THRESHOLD], norm), node, reached, score)
        node = at(node, NODE_WORDS)
    return score


@routine
def add_patterns(table: Any, node: Any, count: int, score: Any) -> Any:
    """Like `add_trees`, for nodes that test local binary patterns."""
    as_written()
    reached = splat(0, table)
    for _ in range(count):
        left = _in_subset(pattern_code(table, node), at(node, SUBSET))
        reached, score = _descend(left, node, reached, score)
        node = at(node, NODE_WORDS)
    return score


@inline
def channel_value(table: Any, node: Any, norm: Any) -> Any:
    """A 16-bit feature's value, where it may read gradient channels."""
    return haar_value(table, node, maximum(norm, splat_word(node[FLOOR], norm)))


@routine
def add_shared_trees(
    table: Any, features: Any, tests: Any, norm: Any, score: Any, values: Any
) -> Any:
    """Like `add_trees` in 16 bits, but each distinct feature is first computed once, into `values`.

    `features` and `tests` are each a first one and a count. Up to half the nodes of a long stage
    repeat another's feature.
    """
    as_written()
    feature, node, reached = features[0], at(tests[0], -THRESHOLD), splat(0, table)
    for index in range(features[1]):
        prefetch(feature, 16 * NODE_WORDS)
        store(values, index * lanes(table), channel_value(table, feature, norm))
        feature = at(feature, NODE_WORDS)
    for _ in range(tests[1]):
        prefetch(node, 64 * TEST_WORDS)
        left = load_for(values, node[VALUE], table) < splat_word(node[THRESHOLD], norm)
        reached, score = _descend(left, node, reached, score)
        node = at(node, TEST_WORDS)
    return score


def _add_stage_16(table: Any, node: Any, count: int, loop: int, norm: Any, score: Any) -> Any:
    if loop == STUMPS:
        return add_stumps(table, node, count, norm, score)
    return add_trees(table, node, count, norm, score)


def _add_stage_32(table: Any, node: Any, count: int, loop: int, norm: Any, score: Any) -> Any:
    if loop == STUMPS:
        return add_stumps(table, node, count, norm, score)
    if loop == TREES:
        return add_trees(table, node, count, norm, score)
    # A pattern keeps many sums in registers, so it takes half the windows at a time.
    (lower, upper), (low, high) = halves(table), halves(score)
    return concatenate(
        add_patterns(lower, node, count, low), add_patterns(upper, node, count, high)
    )


# `score` plus the leaves of a stage of `count` nodes, by the loop that suits it.
add_stage = by_width(_add_stage_16, _add_stage_32)
