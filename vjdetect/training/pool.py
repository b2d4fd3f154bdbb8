"""A random pool of candidate features, and their binned values on the samples."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..boosting.binning import Binned, blank_codes
from ..cascade import MAX_AREA_16, TRAITS, Kind
from ..detection.patches import feature_values, prepare_patches
from ..detection.program import feature_nodes, new_lanes, packed_layout
from ..features import FAMILIES, MAGNITUDE, SHAPES, Features, place, placements, positive_area
from ..kernels.histograms import BLOCK
from ..kernels.values import feature_codes
from ..threads import run_tasks

BINS = 64
# The range of a feature's bins is the range of its values on this many samples.
PROBES = 128
SAMPLES_PER_TASK = 2048


@dataclass(frozen=True)
class Pool:
    """Features, their codes, and each one's bins: bin c starts at `(lowest + c) * width`."""

    features: Features
    binned: Binned
    lowest: NDArray[np.float32]
    widths: NDArray[np.float32]

    def tests(self, features: NDArray[np.int64], cuts: NDArray[Any]) -> dict[str, Any]:
        """The tables of a `Cascade` by which the scanner splits the samples as these cuts do."""
        if self.binned.categorical:
            subsets = np.packbits(cuts, 1, bitorder="little").view("<i4")
            return {"thresholds": np.zeros(len(cuts)), "subsets": subsets}
        return {"thresholds": (self.lowest[features] + cuts) * self.widths[features]}


def draw_features(
    kind: Kind,
    window: tuple[int, int],
    family: str,
    gradients: bool,
    count: int,
    rng: np.random.Generator,
) -> Features:
    """`count` features, rounded up to whole blocks."""
    count = -(-count // BLOCK) * BLOCK
    if TRAITS[kind].categorical:
        return _patterns(window, count, rng)
    if not TRAITS[kind].integer:
        return _haar_shapes(window, family, count, rng)
    # Twice as many are drawn, as some are too large for 16 bits.
    shares = (0.3, 0.2, 1.5) if gradients else (1.3, 0.7, 0)
    shapes, pairs, edges = (round(share * count) for share in shares)
    drawn = Features.join(
        [
            _haar_shapes(window, family, shapes, rng),
            _pairs(window, pairs, rng),
            _gradient_sums(window, edges, rng),
        ]
    )
    area = positive_area(drawn)
    chosen = np.resize(rng.permutation(np.flatnonzero((area > 0) & (area <= MAX_AREA_16))), count)
    # Weights as large as fit keep the most bits when the value is normalised.
    gain = MAX_AREA_16 // np.maximum(area, np.abs(drawn.weights).max(1))[chosen, None]
    return Features(drawn.rectangles[chosen], drawn.weights[chosen] * gain)


def _haar_shapes(
    window: tuple[int, int], family: str, count: int, rng: np.random.Generator
) -> Features:
    """Drawn evenly from all the placements of the family's shapes."""
    names = FAMILIES[family]
    tables = [_placements(name, window) for name in names]
    sizes = np.array([len(table) for table in tables])
    counts = rng.multinomial(count, sizes / sizes.sum())
    return Features.join(
        [
            place(SHAPES[name], table[rng.choice(len(table), some, replace=some > len(table))])
            for name, table, some in zip(names, tables, counts, strict=True)
        ]
    )


def _patterns(window: tuple[int, int], count: int, rng: np.random.Generator) -> Features:
    """Local binary patterns: grids of three by three cells, each known by its first cell."""
    grids = _placements("centre", window)
    rectangles = np.zeros((count, 3, 5), np.int32)
    rectangles[:, 0, :4] = np.resize(rng.permutation(grids), (count, 4))
    return Features(rectangles, np.tile(np.array([1, 0, 0], np.float32), (count, 1)))


@lru_cache(len(SHAPES))
def _placements(name: str, window: tuple[int, int]) -> NDArray[np.int32]:
    """A large window has too many to list, so there they lie on a coarser grid."""
    grain = 1 if window[0] * window[1] <= 64 * 64 else 3
    return grain * placements(SHAPES[name], (window[0] // grain, window[1] // grain))


def _two_rectangles(
    window: tuple[int, int], count: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """(count, 3, 5) with two rectangles of one size; and where the second mirrors the first."""
    rectangles = np.zeros((count, 3, 5), np.int64)
    size = (np.minimum(window, 24) * 0.55) ** rng.random((count, 1, 2)) + 0.5
    rectangles[:, :2, 2:4] = size
    room = window - rectangles[:, 0, 2:4]
    first = rectangles[:, 0, :2] = rng.integers(room + 1)
    near = (first + np.rint(rng.normal(0, 0.2, (count, 2)) * window)).clip(0, room)
    mirrored = rng.random(count) < 0.25
    rectangles[:, 1, :2] = np.where(mirrored[:, None], first * (-1, 1) + room * (1, 0), near)
    return rectangles, mirrored


def _pairs(window: tuple[int, int], count: int, rng: np.random.Generator) -> Features:
    """Two-rectangle features whose halves need not touch."""
    rectangles, _ = _two_rectangles(window, count, rng)
    weights = np.tile(np.array([-1, 1, 0], np.float32), (count, 1))
    return Features(rectangles.astype(np.int32), weights)


def _gradient_sums(window: tuple[int, int], count: int, rng: np.random.Generator) -> Features:
    """Channel features (Dollár et al. 2009): the gradient of some direction in a rectangle.

    It stands alone, or is added to or taken from that of another rectangle.
    """
    rectangles, mirrored = _two_rectangles(window, count, rng)
    weights = np.tile(np.array([1, 1, 0], np.float32), (count, 1))
    direction = rng.integers(8, size=count)
    alone, opposite, rival, elsewhere = np.eye(4, dtype=bool)[:, rng.integers(4, size=count)]
    alone, opposite, rival = alone & ~mirrored, opposite & ~mirrored, rival & ~mirrored
    second = np.select(
        [mirrored, opposite, rival],
        [4 - direction, direction + 4, direction + rng.integers(1, 8, count)],
        direction,
    )
    rectangles[opposite | rival, 1] = rectangles[opposite | rival, 0]
    rectangles[:, :2, 4] = MAGNITUDE + 1 + np.column_stack([direction, second % 8])
    rectangles[(rng.random(count) < 0.15) & ~opposite & ~rival, :2, 4] = MAGNITUDE
    weights[rival | (elsewhere & ~mirrored), 1] = -1
    rectangles[alone, 1], weights[alone, 1] = 0, 0
    return Features(rectangles.astype(np.int32), weights)


def _fit_bins(
    kind: Kind, features: Features, patches: NDArray[np.uint8]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """`lowest` and `widths` of bins that cover the values on these patches."""
    probes = feature_values(kind, features, patches)
    low, high = probes.min(1), probes.max(1)
    least = 1 if TRAITS[kind].integer else 2.0**-24
    widths = np.exp2(np.ceil(np.log2(np.maximum((high - low) / (1.2 * BINS), least))))
    lowest = np.rint((low + high) / 2 / widths) - BINS // 2
    if TRAITS[kind].integer:  # Every edge must be a 16-bit threshold.
        lowest = lowest.clip(1 - 2**15 / widths, 2**15 / widths - BINS)
    return lowest, widths


def bin_features(
    kind: Kind,
    features: Features,
    patches: NDArray[np.uint8],
    rng: np.random.Generator,
    threads: int,
) -> Pool:
    """Compute whole blocks of features on the patches, in BINS equal bins or as patterns."""
    categorical = TRAITS[kind].categorical
    bins = 256 if categorical else BINS
    if categorical:
        lowest, widths = np.zeros(len(features), np.float32), np.ones(len(features), np.float32)
    else:
        lowest, widths = _fit_bins(kind, features, patches[rng.integers(len(patches), size=PROBES)])
    grids = np.column_stack([1 / widths, lowest, lowest + bins - 1]).astype(np.float32)

    window = patches.shape[2], patches.shape[1]
    nodes = feature_nodes(kind, features, packed_layout(kind, window))
    codes, channels = blank_codes(len(patches), len(features)), features.read_channels

    def task(index: int) -> None:
        first = index * SAMPLES_PER_TASK
        chunk = prepare_patches(kind, patches[first : first + SAMPLES_PER_TASK])
        feature_codes(nodes, chunk, window, channels, new_lanes(kind, window), grids, codes, first)

    run_tasks(task, -(-len(patches) // SAMPLES_PER_TASK), threads)
    return Pool(features, Binned(codes, len(features), bins, categorical), lowest, widths)
