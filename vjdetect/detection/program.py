"""A cascade translated into the tables that the kernels read."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import TRAITS, Cascade, Kind
from ..features import GRADIENTS, GREY, LAST_CHANNEL, MAGNITUDE, TILTED, Features
from ..kernels import trees
from ..kernels.memory import CACHE_LINE, aligned_zeros
from ..kernels.patches import Lanes, Program, SharedFeatures
from ..kernels.pointers import packed_lanes
from ..kernels.trees import StageTables

# The offset in a table of the entries at given columns, rows and channels.
Layout = Callable[[Any, Any, Any], Any]
# Stages run on the tile until they have cost this share of a packing.
TILE_SHARE = 0.6


class Arithmetic(NamedTuple):
    """The types of the integral images, of the normalising factors and of the sums."""

    table: type
    norm: type
    score: type


ARITHMETIC = {
    16: Arithmetic(np.int16, np.int16, np.int16),
    32: Arithmetic(np.int32, np.float32, np.float64),
}


def packed_layout(kind: Kind, window: tuple[int, int]) -> Layout:
    """The layout of `kernels/packing.py`."""
    (width, height), lanes = window, packed_lanes(TRAITS[kind].bits)
    plane = (width + 1) * (height + 1)

    def offset(x: Any, y: Any, channel: Any) -> Any:
        entry = y * (width + 1) + x
        interleaved = MAGNITUDE * plane + entry * len(GRADIENTS) + channel - MAGNITUDE
        return lanes * np.where(channel < MAGNITUDE, channel * plane + entry, interleaved)

    return offset


def tile_layouts(stride: int, plane: int) -> tuple[Layout, Layout]:
    """The layouts of `kernels/integral.py` for steps of 1 and 2, with channels `plane` apart."""
    return (
        lambda x, y, channel: channel * plane + y * stride + x,
        lambda x, y, channel: channel * plane + y * stride + (x >> 1) + (x & 1) * (stride // 2),
    )


def new_lanes(kind: Kind, window: tuple[int, int], program: Program | None = None) -> Lanes:
    """Room for one vector of patches, and to run this program on it."""
    types, lanes = ARITHMETIC[TRAITS[kind].bits], packed_lanes(TRAITS[kind].bits)
    rows = (LAST_CHANNEL + 1) * (window[1] + 1) + 2
    features = 0 if program is None else int(np.diff(program.shared.starts).max(initial=0))
    return Lanes(
        aligned_zeros(rows * (window[0] + 1) * lanes, types.table),
        aligned_zeros(features * lanes, np.int16),
        aligned_zeros((window[0] * window[1] + CACHE_LINE) * lanes, np.uint8),
        *(np.zeros(lanes, dtype) for dtype in (np.int64, types.norm, types.score, np.int32)),
    )


def lane_words(kind: Kind, values: NDArray[Any]) -> NDArray[np.int32]:
    """The bits of each value as one lane, or as two lanes of 16 bits."""
    if TRAITS[kind].integer:
        return (values.astype(np.int32).astype(np.uint16) * np.uint32(0x10001)).view(np.int32)
    return values.astype(np.float32).view(np.int32)


def feature_nodes(kind: Kind, features: Features, layout: Layout) -> NDArray[np.int32]:
    """(n, NODE_WORDS) nodes that compute these features, and belong to no tree yet."""
    nodes = np.zeros((len(features), trees.NODE_WORDS), np.int32)
    x, y, width, height, channel = np.moveaxis(features.rectangles, 2, 0)
    if TRAITS[kind].categorical:
        lines = np.arange(4)
        nodes[:, :4] = layout(x[:, :1] + lines * width[:, :1], 0, GREY)
        nodes[:, 4:8] = layout(0, y[:, :1] + lines * height[:, :1], GREY)
        nodes[:, trees.FLAGS] = trees.PATTERN
        return nodes
    slant = channel == TILTED
    for corner, (across, down) in enumerate([(0, 0), (width, 0), (0, height), (width, height)]):
        nodes[:, corner : trees.WEIGHTS : 4] = layout(
            x + across - slant * down, y + down + slant * across, channel
        )
    nodes[:, trees.WEIGHTS : trees.THRESHOLD] = lane_words(kind, features.weights)
    # Gradient channels are already normalised, pixel by pixel.
    nodes[:, trees.FLOOR] = lane_words(kind, 32767 * (channel[:, 0] >= MAGNITUDE))
    nodes[:, trees.FLAGS] = trees.SECOND | trees.THIRD * (features.weights[:, 2] != 0)
    return nodes


def merge_corners(nodes: NDArray[np.int32], weights: NDArray[np.float32]) -> None:
    """Let 16-bit nodes read a corner only once where their rectangles share it.

    A rectangle and its half take six corners: the two that they share count with the first's
    weight, and the opposite sign. A rectangle and two opposite quarters take nine.
    """
    halves = (weights[:, 1] == -2 * weights[:, 0]) & (weights[:, 2] == 0)
    # Corners 0 and 3 are added, and corners 1 and 2 are subtracted.
    for added, subtracted in ((0, 1), (0, 2), (3, 1), (3, 2)):
        shared = (nodes[:, added] == nodes[:, 4 + added]) & (
            nodes[:, subtracted] == nodes[:, 4 + subtracted]
        )
        rows = np.flatnonzero(halves & shared)
        order = [3 - added, 3 - subtracted, added, subtracted, 7 - added, 7 - subtracted]
        nodes[rows, :6] = nodes[rows][:, order]
        nodes[rows, trees.FLAGS] &= ~trees.SECOND
        halves &= ~shared
    quarters = (weights[:, 1:] == -2 * weights[:, :1]).all(1)
    for near, far in ((0, 3), (1, 2), (2, 1), (3, 0)):
        shared = (nodes[:, [near, far, 4 + far]] == nodes[:, [4 + near, 8 + far, 8 + near]]).all(1)
        rows, sides = np.flatnonzero(quarters & shared), np.array([near ^ 1, near ^ 2])
        nodes[rows, 4:9] = nodes[rows][:, [*4 + sides, *8 + sides, 4 + far]]
        sign = -1 if near in (0, 3) else 1
        nodes[rows, trees.WEIGHTS] = lane_words("haar16", sign * weights[rows, 0])
        nodes[rows, trees.FLAGS] |= trees.CHEQUERED
        quarters &= ~shared


def link_trees(
    kind: Kind, nodes: NDArray[np.int32], cascade: Cascade, leaves: NDArray[Any]
) -> None:
    """Join nodes into the cascade's trees, with these leaves in the arithmetic of `kind`."""
    tree = np.repeat(np.arange(len(cascade.tree_sizes)), cascade.tree_sizes)
    root, children = cascade.tree_starts[tree], cascade.children
    place = np.arange(len(nodes)) - root

    def name(node: NDArray[Any]) -> NDArray[Any]:
        """Bits that no leaf has: below -MAX_LEAF_16, or a NaN."""
        return lane_words(kind, node - 2**15) if TRAITS[kind].integer else node + 0x7FC00000

    leaf = lane_words(kind, leaves)[(root + tree)[:, None] - np.minimum(children, 0)]
    nodes[:, trees.LEFT : trees.NAME] = np.where(children > 0, name(np.maximum(children, 0)), leaf)
    nodes[:, trees.NAME] = name(place)
    ends = trees.ROOT * (place == 0) | trees.LAST * (place == cascade.tree_sizes[tree] - 1)
    nodes[:, trees.FLAGS] |= ends


def _tree_nodes(cascade: Cascade, layout: Layout) -> NDArray[np.int32]:
    """(nodes, NODE_WORDS) the cascade's nodes."""
    kind, traits, features = cascade.kind, cascade.traits, cascade.features
    nodes = feature_nodes(kind, features, layout)
    link_trees(kind, nodes, cascade, cascade.leaves * traits.score_units)
    if traits.categorical:
        nodes[:, trees.SUBSET : trees.SUBSET + 8] = cascade.subsets
        return nodes
    nodes[:, trees.THRESHOLD] = lane_words(kind, cascade.thresholds)
    feature, flags = nodes[:, : trees.THRESHOLD], nodes[:, trees.FLAGS]
    flags[1:] |= trees.REPEAT * (
        (feature[1:] == feature[:-1]).all(1) & (flags[1:] & trees.ROOT == 0)
    )
    return nodes


def sort_trees(stages: StageTables, tree_sizes: NDArray[Any]) -> StageTables:
    """The stages with trees of like shape together, so that the kernels' branches are predictable.

    The caller guarantees that the order in which leaves are added changes no result.
    """
    tree = np.repeat(np.arange(len(tree_sizes)), tree_sizes)
    firsts = np.cumsum(tree_sizes) - tree_sizes
    # The first few nodes' flags, one byte for each, stand for a tree's shape.
    place = np.arange(len(tree)) - firsts[tree]
    flags = stages.nodes[0, :, trees.FLAGS].astype(np.int64) << 8 * (place % 7)
    shapes = np.bincount(tree, flags, len(tree_sizes))
    order = np.lexsort((tree, shapes[tree], stages.starts.searchsorted(firsts, "right")[tree]))
    return stages._replace(nodes=stages.nodes.take(order, 1))


def stage_nodes(cascade: Cascade) -> NDArray[np.int64]:
    """(stages + 1,) the first node of each stage."""
    return cascade.tree_starts[cascade.stage_starts]


def stage_channels(cascade: Cascade) -> NDArray[np.int32]:
    """(stages,) the highest channel that each stage reads."""
    highest = cascade.features.rectangles[:, :, 4].max(1, initial=GREY)
    return np.maximum.reduceat(highest, stage_nodes(cascade)[:-1]) if len(highest) else highest


def stage_loops(cascade: Cascade) -> NDArray[np.int64]:
    """(stages,) the simplest of the kernels' loops that can run each stage."""
    loops = np.where(np.diff(stage_nodes(cascade)) > cascade.stage_sizes, trees.TREES, trees.STUMPS)
    loops[stage_channels(cascade) >= MAGNITUDE] = trees.TREES
    loops[:] = trees.PATTERNS if cascade.traits.categorical else loops
    return loops.astype(np.int64)


def compile_stages(cascade: Cascade, layouts: Sequence[Layout]) -> StageTables:
    """The cascade, for tables of each of these layouts."""
    traits, limits = cascade.traits, cascade.stage_limits
    starts, loops = stage_nodes(cascade), stage_loops(cascade)
    nodes = np.stack([_tree_nodes(cascade, layout) for layout in layouts])
    if traits.integer:
        limits = np.ceil(limits * traits.score_units).clip(-(2**15), 2**15 - 1)
        for table in nodes:
            merge_corners(table, cascade.features.weights)
    return StageTables(
        nodes, starts, loops, limits.astype(ARITHMETIC[traits.bits].score), cascade.running
    )


def _share_features(cascade: Cascade, stages: StageTables) -> SharedFeatures:
    """Set the distinct features of each 16-bit stage of trees apart from the tests on them.

    Features are sorted by shape, so that branches are predictable, and then by channel, so that
    more corners are in the nearest cache.
    """
    nodes, stage = stages.nodes[0], np.repeat(np.arange(len(stages.loops)), np.diff(stages.starts))
    chosen = np.flatnonzero((stages.loops[stage] == trees.TREES) & cascade.traits.integer)
    words, channels = nodes[chosen, : trees.THRESHOLD], cascade.features.rectangles[chosen, :2, 4]
    shapes = nodes[chosen, trees.FLAGS] & (trees.SECOND | trees.THIRD | trees.CHEQUERED)
    kinds = (stage[chosen] << 16) + (shapes << 8) + (channels[:, 0] << 4) + channels[:, 1]
    # Equal features have equal digests, which brings them together.
    order = np.lexsort((words @ 31 ** np.arange(trees.THRESHOLD)[::-1], kinds))
    chosen, rows = chosen[order], np.column_stack([kinds, words])[order]
    is_new = np.diff(rows, axis=0, prepend=-1).any(1)
    features = nodes[chosen[is_new]]
    starts = stage[chosen[is_new]].searchsorted(np.arange(len(stages.starts)))
    tests, values = nodes[:, trees.THRESHOLD :].copy(), is_new.cumsum() - 1 - starts[stage[chosen]]
    tests[chosen, trees.VALUE - trees.THRESHOLD] = values * packed_lanes(16)
    return SharedFeatures(features, starts, tests)


def _packing_cost(cascade: Cascade, channel: int) -> float:
    """What packing a vector of patches costs, in nodes evaluated on it."""
    per_pixel = 6.0 if channel >= MAGNITUDE else 0.7 if channel else 0.35
    return (
        cascade.window[0] * cascade.window[1] * per_pixel / (3 if cascade.traits.categorical else 1)
    )


def tile_stages(cascade: Cascade) -> int:
    """How many 16-bit stages run on the tile before packing pays. It changes no result."""
    starts, channels = stage_nodes(cascade), stage_channels(cascade)
    budget = TILE_SHARE * _packing_cost(cascade, GREY)
    stages = 0
    while stages < len(channels) and channels[stages] == GREY:
        if starts[stages] + starts[stages + 1] > 2 * budget:
            break
        stages += 1
    return stages


def compile_program(cascade: Cascade, first_stage: int) -> Program:
    """The cascade for packed patches, in segments from `first_stage` on."""
    starts, channels = stage_nodes(cascade).tolist(), stage_channels(cascade).tolist()
    segments: list[list[int]] = []
    for stage in range(first_stage, len(channels)):
        if segments:
            first, _, channel = segments[-1]
            length = max(_packing_cost(cascade, channel), starts[first])
            if starts[stage] - starts[first] < length and channels[stage] <= channel:
                segments[-1][1] += 1
                continue
        highest = LAST_CHANNEL if channels[stage] >= MAGNITUDE else channels[stage]
        segments.append([stage, stage + 1, highest])
    stages = compile_stages(cascade, [packed_layout(cascade.kind, cascade.window)])
    shared = _share_features(cascade, stages)
    return Program(*cascade.window, stages, shared, np.array(segments, np.int64).reshape(-1, 3))
