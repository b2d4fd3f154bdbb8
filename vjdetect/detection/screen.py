"""A 16-bit screen for a cascade in OpenCV's arithmetic: twice the lanes, and the same windows.

The screen has the cascade's own trees, with every rounding bounded and turned in the window's
favour. So it never rejects a window that the cascade accepts, and the few that it lets through are
then run exactly.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..features import TILTED, Features, positive_area
from ..kernels import trees
from ..kernels.scan import Screen
from ..kernels.trees import StageTables
from .program import (
    feature_nodes,
    lane_words,
    link_trees,
    merge_corners,
    sort_trees,
    stage_loops,
    stage_nodes,
    tile_layouts,
)

LARGEST = 2**15 - 1
# A bound on the relative error of a few operations in float32.
FLOAT_ERROR = 2.0**-21
# The screen's factors fit 16 bits for windows whose deviation is at least the minimum. Below this
# minimum they would be too coarse to be worth it.
LEAST_DEVIATION = 1
MOST_DEVIATION = 127.5

NO_SCREEN = Screen(
    StageTables(
        np.zeros((2, 0, trees.NODE_WORDS), np.int32),
        np.zeros(1, np.int64),
        np.zeros(0, np.int64),
        np.zeros(0, np.int16),
        False,
    ),
    0.0,
    0,
)


class _Tests(NamedTuple):
    """Each node's test in 16 bits.

    coarse: whether it reads the integral image that lacks its lowest `shift` bits.
    below, above: a window whose value is less than `below` surely goes left, and one whose value
        is at least `above` surely goes right.
    """

    features: Features
    coarse: NDArray[np.bool_]
    shift: int
    below: NDArray[np.float64]
    above: NDArray[np.float64]


def compile_screen(cascade: Cascade, min_deviation: float, stride: int, plane: int) -> Screen:
    """The screen for windows whose deviation is above the minimum, or NO_SCREEN if none helps."""
    if (
        not cascade.traits.normalised
        or min_deviation < LEAST_DEVIATION
        or not len(cascade.features)
    ):
        return NO_SCREEN
    # The 16-bit factor is `brightest / deviation`, and the exact one is `1 / (area * deviation)`.
    brightest = LARGEST * min(min_deviation, MOST_DEVIATION)
    gain = float(np.float32(brightest * (cascade.window[0] - 2) * (cascade.window[1] - 2)))
    tests = _bound_tests(cascade, gain, MOST_DEVIATION / brightest)
    if np.mean(tests.above - tests.below > LARGEST) > 0.1:
        return NO_SCREEN
    leaves, limits = _bound_sums(cascade)
    lowest, highest = _leaf_ranges(cascade, leaves)
    favours_left = lowest[:, 0] >= highest[:, 1]
    # A doubtful window goes to the side whose leaves are all the higher. A node that has no such
    # side becomes two, of which the second gives those windows the best leaf below it.
    inner = ~favours_left & (lowest[:, 1] < highest[:, 0])
    firsts = np.concatenate([[0], np.cumsum(1 + inner)])
    best = highest.max(1)
    tables = []
    for layout in tile_layouts(stride, 2 * plane):
        nodes = feature_nodes("haar16", tests.features, layout)
        nodes[:, : trees.WEIGHTS] += plane * tests.coarse[:, None]
        merge_corners(nodes, tests.features.weights)
        link_trees("haar16", nodes, cascade, leaves)
        nodes[:, trees.THRESHOLD] = lane_words(
            "haar16", np.where(favours_left, tests.above, tests.below)
        )
        nodes = nodes.repeat(1 + inner, 0)
        first = firsts[:-1][inner]
        nodes[first, trees.RIGHT] = nodes[first, trees.NAME]
        nodes[first + 1, trees.THRESHOLD] = lane_words("haar16", tests.above[inner])
        nodes[first + 1, trees.LEFT] = lane_words("haar16", best[inner])
        nodes[first + 1, trees.FLAGS] = trees.REPEAT
        tables.append(nodes)
    starts, loops = firsts[stage_nodes(cascade)], stage_loops(cascade)
    stages = StageTables(np.stack(tables), starts, loops, limits, cascade.running)
    return Screen(sort_trees(stages, np.diff(firsts[cascade.tree_starts])), gain, tests.shift)


def _leaf_ranges(cascade: Cascade, leaves: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """(nodes, 2) the lowest leaf on each node's left and right, and the highest."""
    tree = np.repeat(np.arange(len(cascade.tree_sizes)), cascade.tree_sizes)
    root, children = cascade.tree_starts[tree, None], cascade.children
    lowest = highest = leaves[root + tree[:, None] - np.minimum(children, 0)]
    below = root + np.maximum(children, 0)
    # Each round settles one more level of every tree, counted from the leaves.
    while True:
        lower = np.where(children > 0, lowest.min(1)[below], lowest)
        higher = np.where(children > 0, highest.max(1)[below], highest)
        if np.array_equal(lower, lowest) and np.array_equal(higher, highest):
            return lowest, highest
        lowest, highest = lower, higher


def _upright(features: Features) -> Features:
    """The features with each tilted rectangle turned upright, where a pixel has an area of 2."""
    x, y, width, height, channel = np.moveaxis(features.rectangles, 2, 0)
    turned = np.stack([x + y, y - x, 2 * width, 2 * height, channel], 2)
    slant = channel == TILTED
    return Features(
        np.where(slant[..., None], turned, features.rectangles), features.weights / (1 + slant)
    )


def _bound_tests(cascade: Cascade, gain: float, factor_error: float) -> _Tests:
    """Scale each feature to fill 16 bits, and bound how far its value is then from the exact one.

    `gain` is the ratio of the 16-bit factor to the exact one, and `factor_error` the largest share
    of it that is lost by cutting it to a whole number. A feature whose weights are not small whole
    numbers is always in doubt.
    """
    rectangles, weights = cascade.features.rectangles, cascade.features.weights
    usable = ((weights == np.rint(weights)) & (np.abs(weights) <= 1024)).all(1)
    weights = np.where(usable[:, None], weights, 0)
    upright = _upright(Features(rectangles, weights))
    largest = 255 * positive_area(upright)
    coarse = largest > LARGEST
    # A coarse entry is less than 1 too low, and a rectangle adds two entries and subtracts two.
    lost = 2 * np.abs(weights).sum(1) * coarse
    shift = int(np.ceil(np.log2((largest / (LARGEST - lost)).max(initial=1))))
    unit = 2.0 ** (shift * coarse)
    times = LARGEST // np.maximum(largest / unit + lost, 255)
    sums = 255 * (np.abs(upright.weights) * upright.rectangles[:, :, 2:4].prod(2)).sum(1)
    # A value is the high half of the feature times a factor, which is below 2**15.
    exact = cascade.thresholds.astype(np.float64) * gain * times / unit / 2**16
    error = (
        np.abs(exact) * (factor_error + FLOAT_ERROR)
        + times * (lost + FLOAT_ERROR * sums / unit) / 2
    )
    error[~usable | (shift > 16) & coarse] = np.inf
    below, above = np.floor(exact - error), np.floor(exact + error) + 1
    features = Features(rectangles, weights * times[:, None])
    return _Tests(features, coarse, min(shift, 16), *np.clip([below, above], -LARGEST, LARGEST))


def _first_leaves(cascade: Cascade) -> NDArray[np.int64]:
    return cascade.tree_starts[:-1] + np.arange(len(cascade.tree_sizes))


def _bound_sums(cascade: Cascade) -> tuple[NDArray[Any], NDArray[np.int16]]:
    """Leaves rounded up and limits rounded down, both counted from each tree's lowest leaf.

    No leaf is then negative, so a sum that saturates passes.
    """
    leaves, counts = cascade.leaves.astype(np.float64), cascade.tree_sizes + 1
    lowest = np.minimum.reduceat(leaves, _first_leaves(cascade))
    floors = np.add.reduceat(lowest, cascade.stage_starts[:-1])
    # The exact sums are rounded too, by far less than this.
    slack = 1e-9 * np.abs(leaves).sum()
    needed = cascade.stage_limits - (floors.cumsum() if cascade.running else floors) - slack
    highest = np.full_like(needed, needed.max()) if cascade.running else needed
    units = LARGEST / np.maximum(highest, 1e-30)
    scaled = (leaves - lowest.repeat(counts)) * units.repeat(cascade.stage_sizes).repeat(counts)
    return np.ceil(scaled).clip(0, LARGEST), np.floor(needed * units).clip(0, LARGEST).astype(
        np.int16
    )
