"""A cascade translated into the tables that the kernels read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import SCORE_UNITS, Cascade, Kind
from ..features import GREY, LAST_CHANNEL, TILTED, Features
from ..kernels import trees
from ..kernels.memory import aligned_zeros
from ..kernels.patches import Lanes, Program
from ..kernels.vectors import VECTOR_BYTES

# The offset in a table of the entries at given columns, rows and channels.
Layout = Callable[[Any, Any, Any], Any]
# The opening ends once it has cost this share of a packing; about one lane in ten then lives.
OPENING_SHARE = 0.25
# About one window in a hundred gets this far.
DEEP_NODES = 200


class Arithmetic(NamedTuple):
    """The types of the integral images, of the normalising factors and of the sums."""

    table: type
    norm: type
    score: type
    units: int

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // np.dtype(self.table).itemsize


def arithmetic_of(kind: Kind) -> Arithmetic:
    if kind == "haar16":
        return Arithmetic(np.int16, np.int16, np.int16, SCORE_UNITS)
    return Arithmetic(np.int32, np.float32, np.float64, 1)


def packed_layout(kind: Kind, window: tuple[int, int]) -> Layout:
    """The layout of `kernels/packing.py`."""
    (width, height), lanes = window, arithmetic_of(kind).lanes
    return lambda x, y, channel: ((channel * (height + 1) + y) * (width + 1) + x) * lanes


def new_lanes(kind: Kind, window: tuple[int, int]) -> Lanes:
    """Room for one vector of patches."""
    types = arithmetic_of(kind)
    return Lanes(
        aligned_zeros(packed_layout(kind, window)(0, 0, LAST_CHANNEL + 1), types.table),
        aligned_zeros((window[0] * window[1] + VECTOR_BYTES) * types.lanes, np.uint8),
        *(np.zeros(types.lanes, dtype) for dtype in (np.int64, types.norm, types.score, np.int32)),
    )


def _words(kind: Kind, values: NDArray[Any]) -> NDArray[np.int32]:
    """The bits of each value as one lane, or as two lanes of 16 bits."""
    if kind == "haar16":
        return (values.astype(np.int16).view(np.uint16) * np.uint32(0x10001)).view(np.int32)
    return values.astype(np.float32).view(np.int32)


def feature_nodes(kind: Kind, features: Features, layout: Layout) -> NDArray[np.int32]:
    """(n, NODE_WORDS) nodes that compute these features, and belong to no tree yet."""
    nodes = np.zeros((len(features), trees.NODE_WORDS), np.int32)
    x, y, width, height, channel = np.moveaxis(features.rectangles, 2, 0)
    if kind == "lbp":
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
    nodes[:, trees.WEIGHTS : trees.THRESHOLD] = _words(kind, features.weights)
    # Gradient channels are already normalised, pixel by pixel.
    nodes[:, trees.FLOOR] = _words(kind, 32767 * (channel[:, 0] > TILTED))
    nodes[:, trees.FLAGS] = trees.THIRD * (features.weights[:, 2] != 0)
    return nodes


def tree_nodes(cascade: Cascade, layout: Layout, count: int) -> NDArray[np.int32]:
    """(count, NODE_WORDS) the cascade's first nodes."""
    kind = cascade.kind
    nodes = feature_nodes(kind, cascade.features[:count], layout)
    tree = np.repeat(np.arange(len(cascade.tree_sizes)), cascade.tree_sizes)[:count]
    root, children = cascade.tree_starts[tree], cascade.children[:count]
    place = np.arange(count) - root

    def name(node: NDArray[Any]) -> NDArray[Any]:
        """Bits that no leaf has: below -MAX_LEAF_16, or a NaN."""
        return _words(kind, node - 2**15) if kind == "haar16" else node + 0x7FC00000

    leaves = _words(kind, cascade.leaves * arithmetic_of(kind).units)
    leaf = leaves[(root + tree)[:, None] - np.minimum(children, 0)]
    nodes[:, trees.LEFT : trees.NAME] = np.where(children > 0, name(np.maximum(children, 0)), leaf)
    nodes[:, trees.NAME] = name(place)
    flags = nodes[:, trees.FLAGS]
    flags |= trees.ROOT * (place == 0) | trees.LAST * (place == cascade.tree_sizes[tree] - 1)
    if kind == "lbp":
        nodes[:, trees.SUBSET : trees.SUBSET + 8] = cascade.subsets[:count]
    else:
        nodes[:, trees.THRESHOLD] = _words(kind, cascade.thresholds[:count])
        feature = nodes[:, : trees.THRESHOLD]
        flags[1:] |= trees.REPEAT * ((feature[1:] == feature[:-1]).all(1) & (place[1:] > 0))
    return nodes


def stage_nodes(cascade: Cascade) -> NDArray[np.int64]:
    """(stages + 1,) the first node of each stage."""
    return cascade.tree_starts[cascade.stage_starts]


def stage_channels(cascade: Cascade) -> NDArray[np.int32]:
    """(stages,) the highest channel that each stage reads."""
    highest = cascade.features.rectangles[:, :, 4].max(1, initial=GREY)
    return np.maximum.reduceat(highest, stage_nodes(cascade)[:-1]) if len(highest) else highest


def _packing_cost(cascade: Cascade, channel: int) -> float:
    """What packing a vector of patches costs, in nodes evaluated on it."""
    per_pixel = 3.0 if channel > TILTED else 0.7 if channel else 0.35
    return cascade.window[0] * cascade.window[1] * per_pixel / (3 if cascade.kind == "lbp" else 1)


def opening_stages(cascade: Cascade) -> int:
    """How many stages run on the tile before packing pays. This changes speed and nothing else."""
    starts, channels = stage_nodes(cascade), stage_channels(cascade)
    budget = OPENING_SHARE * _packing_cost(cascade, GREY)
    stages = 0
    while stages < len(channels) and channels[stages] <= TILTED and starts[stages] < budget:
        stages += 1
    return stages


def compile_program(cascade: Cascade, first_stage: int) -> Program:
    """The cascade, with legs from `first_stage` on."""
    starts, channels = stage_nodes(cascade).tolist(), stage_channels(cascade).tolist()
    legs: list[list[int]] = []
    for stage in range(first_stage, len(channels)):
        if legs:
            first, _, channel = legs[-1]
            length = max(_packing_cost(cascade, channel), starts[first])
            if starts[stage] - starts[first] < length and channels[stage] <= channel:
                legs[-1][1] += 1
                continue
        legs.append(
            [stage, stage + 1, LAST_CHANNEL if channels[stage] > TILTED else channels[stage]]
        )

    types = arithmetic_of(cascade.kind)
    limits = cascade.stage_limits
    if cascade.kind == "haar16":
        limits = np.ceil(limits * SCORE_UNITS).clip(-(2**15), 2**15 - 1)
    return Program(
        *cascade.window,
        cascade.running,
        tree_nodes(cascade, packed_layout(cascade.kind, cascade.window), starts[-1]),
        np.array(starts, np.int64),
        limits.astype(types.score),
        np.array(legs, np.int64).reshape(-1, 3),
        sum(starts[first] < DEEP_NODES and channel <= TILTED for first, _, channel in legs),
    )
