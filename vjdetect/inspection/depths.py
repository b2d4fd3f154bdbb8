"""How far into the cascade each window of a picture gets, and what that costs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..detection.patches import prepare_patches, score_patches
from ..detection.pyramid import Level, Octaves, pyramid_levels
from ..threads import run_tasks
from .stages import stage_features

# The depth of a window that is too flat to be looked at.
FLAT = -1
# A level with more windows than this is sampled on a coarser grid.
MOST_WINDOWS = 250_000
BYTES_PER_TASK = 4 << 20


@dataclass(frozen=True, eq=False)
class LevelDepths:
    """The windows of one level, or a grid of them.

    stride: pixels of the level between the windows in `depths`.
    depths: (rows, columns) the stages that each passed, or FLAT.
    windows: how many the scanner has on this level.
    """

    level: Level
    stride: int
    depths: NDArray[np.int32]
    windows: int


@dataclass(frozen=True, eq=False)
class Depths:
    """Every level of one picture."""

    cascade: Cascade
    shape: tuple[int, ...]
    levels: list[LevelDepths]

    @property
    def windows(self) -> int:
        return sum(each.windows for each in self.levels)

    @property
    def sampled(self) -> bool:
        """Whether the counts are estimates."""
        return any(each.stride > each.level.step for each in self.levels)

    @property
    def reached(self) -> NDArray[np.float64]:
        """(stages + 1,) the windows that each stage looks at; last, those that pass them all."""
        ended = np.zeros(len(self.cascade.stage_sizes) + 1)
        for each in self.levels:
            counts = np.bincount(each.depths[each.depths != FLAT], minlength=len(ended))
            ended += counts * (each.windows / each.depths.size)
        return np.cumsum(ended[::-1])[::-1]

    @property
    def mean_features(self) -> float:
        """Features computed for each window that is looked at; flat ones do not lower it."""
        reached = self.reached
        return float(reached[:-1] @ stage_features(self.cascade) / max(reached[0], 1))

    def deepest(self) -> NDArray[np.int32]:
        """A grid over the picture: the greatest depth among windows of any size centred there."""
        cell = min((each.stride * each.level.scale for each in self.levels), default=math.inf)
        counts = [max(math.ceil(side / cell), 1) for side in self.shape]
        deepest = np.full(counts, FLAT, np.int32)
        for each in self.levels:
            nearest, inside = [], []
            for axis, count in enumerate(counts):
                centres = (np.arange(count) + 0.5) * self.shape[axis] / count / each.level.scale
                corners = centres + each.level.pad - self.cascade.window[1 - axis] / 2
                index = np.rint(corners / each.stride).astype(int)
                inside.append(np.flatnonzero((index >= 0) & (index < each.depths.shape[axis])))
                nearest.append(index[inside[-1]])
            covered = np.ix_(*inside)
            deepest[covered] = np.maximum(deepest[covered], each.depths[np.ix_(*nearest)])
        return deepest


def measure_depths(
    cascade: Cascade,
    grey: NDArray[np.uint8],
    min_size: float | None = None,
    max_size: float | None = None,
    scale_factor: float | None = None,
    *,
    threads: int = 1,
    most_windows: int = MOST_WINDOWS,
) -> Depths:
    """Cut out the windows that `Detector.detect` would scan, and score each as a patch."""
    levels = pyramid_levels(grey.shape, cascade, min_size, max_size, scale_factor)
    octaves = Octaves(grey.shape, levels)
    pixels = octaves.build(grey)

    def measure(level: Level) -> LevelDepths:
        spans = level.rows, level.width - cascade.window[0] + 1
        windows = math.prod(-(-span // level.step) for span in spans)
        stride = level.step * math.ceil(math.sqrt(windows / most_windows))
        y, x = np.mgrid[: spans[0] : stride, : spans[1] : stride]
        places = np.column_stack([np.zeros(x.size, int), x.ravel(), y.ravel()])
        size = BYTES_PER_TASK // math.prod(cascade.window)

        def task(index: int) -> NDArray[np.int32]:
            some = places[index * size : (index + 1) * size]
            return _patch_depths(cascade, octaves.cut(pixels, [level], some, cascade.window))

        depths = np.concatenate(run_tasks(task, -(-len(places) // size), threads))
        return LevelDepths(level, stride, depths.reshape(x.shape), windows)

    return Depths(cascade, grey.shape, [measure(level) for level in levels])


def _patch_depths(cascade: Cascade, patches: NDArray[np.uint8]) -> NDArray[np.int32]:
    depths, _ = score_patches(cascade, patches)
    if cascade.traits.normalised:
        # A "haar" factor is 1 / (area * deviation), or 0 where there is no deviation.
        factors = prepare_patches("haar", patches).norms[: len(patches)].astype(np.float64)
        area = math.prod(side - 2 for side in cascade.window)
        depths[(factors == 0) | (factors * area * cascade.scan.min_deviation >= 1)] = FLAT
    return depths
