"""Runs a cascade over the levels of a pyramid: validates, allocates and shares out the work."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..kernels.hits import KEY_BITS, HitSettings, describe_hits
from ..kernels.scan import BAND
from ..threads import run_tasks, thread_count
from .patches import score_patches
from .pyramid import Level, Octaves
from .tiles import TILE_SIZES, ExactSearch, IntegerSearch, TileSearch

# Windows in one call of the kernel: enough to be worth a thread, and few enough for Ctrl-C.
SMALLEST_TASK, LARGEST_TASK = 15_000, 1_000_000

_Windows = tuple[NDArray[np.int64], NDArray[np.float64]]


class Hits(NamedTuple):
    """The windows that passed every stage, sorted by level, row and column.

    score: (n,) the last sum of each, and weight: (n,) its evidence for an object.
    boxes: (n, 4) where each lies in the picture, if the levels are those of `pyramid_levels`.
    """

    level: NDArray[np.int32]
    x: NDArray[np.int32]
    y: NDArray[np.int32]
    score: NDArray[np.float64]
    weight: NDArray[np.float64]
    boxes: NDArray[np.float64]


class Plan(NamedTuple):
    """The work on pictures of one shape: bands, which `calls` calls of the kernel share out.

    windows: the most that one call can see.
    """

    shape: tuple[int, ...]
    levels: Sequence[Level]
    scales: NDArray[np.float64]
    octaves: Octaves
    bands: NDArray[Any]
    calls: int
    windows: int


class _Workspace:
    """The buffers of one call of the kernel at a time."""

    def __init__(self, search: TileSearch) -> None:
        self.buffers = search.buffers()
        self.keys, self.scores = np.empty(0, np.int64), np.empty(0)


class Scanner:
    """The one scanner, for every kind of cascade. Threads may share it."""

    def __init__(self, cascade: Cascade, threads: int | None = None) -> None:
        self.cascade, self.threads = cascade, thread_count(threads)
        self._idle: list[_Workspace] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Scanner, (self.cascade, self.threads)

    @cached_property
    def _search(self) -> TileSearch:
        return (IntegerSearch if self.cascade.traits.integer else ExactSearch)(self.cascade)

    @cached_property
    def _hit_settings(self) -> HitSettings:
        cascade = self.cascade
        last = cascade.stage_thresholds[-1] if len(cascade.stage_sizes) else 0
        width, height, overhang, units, threshold = map(
            float, (*cascade.box, cascade.scan.overhang, cascade.traits.score_units, last)
        )
        return HitSettings(width, height, overhang, units, threshold, cascade.running)

    def plan(self, shape: tuple[int, ...], levels: Sequence[Level]) -> Plan:
        """Cut the levels into bands. The small ones come last, so threads end together."""
        width, height = self.cascade.window
        most_columns, most_rows = TILE_SIZES[self.cascade.traits.bits]
        octaves = Octaves(shape, levels)
        bands = []
        for index, level in enumerate(levels):
            rows, step = min(level.rows, level.height - height + 1), level.step
            if level.width < width or rows < 1:
                continue
            columns = _even_share(level.width - width + 1, most_columns, 32)
            band_rows = _even_share(rows, most_rows, step)
            for y in range(0, rows, band_rows):
                span = min(band_rows, rows - y)
                view = octaves.view(level, 0, y, level.width, span + height - 1)
                key = ((index << KEY_BITS) + y) << KEY_BITS
                bands.append((view, step, columns, key, -(-level.width // step) * -(-span // step)))
        sizes = [band[-1] for band in bands]
        total = sum(sizes)
        calls = total // LARGEST_TASK + min(self.threads, total // SMALLEST_TASK + 1)
        windows = min(total, LARGEST_TASK + max(sizes, default=0))
        scales = np.array([level.scale for level in levels], np.float64)
        return Plan(tuple(shape), levels, scales, octaves, np.array(bands, BAND), calls, windows)

    def scan(
        self, grey: NDArray[np.uint8], plan: Plan, *, min_deviation: float, skip: bool = False
    ) -> Hits:
        """Find the windows that pass. With `skip`, one that fails stage 0 hides the next."""
        if grey.shape != plan.shape:
            raise ValueError(f"the plan is for shape {plan.shape}, not {grey.shape}")
        return self.scan_octaves(plan.octaves.build(grey), plan, min_deviation, skip)

    def scan_octaves(
        self, pixels: NDArray[np.uint8], plan: Plan, min_deviation: float, skip: bool = False
    ) -> Hits:
        """Like `scan`, on what `plan.octaves.build` returned."""
        search = self._search
        task = pixels, plan.bands, np.zeros(1, np.int64), LARGEST_TASK

        def call(_: int) -> _Windows:
            try:
                work = self._idle.pop()
            except IndexError:
                work = _Workspace(search)
            if plan.windows > len(work.keys):
                work.keys, work.scores = np.empty(plan.windows, np.int64), np.empty(plan.windows)
            buffers = *work.buffers, work.keys, work.scores
            found = search.run(task, float(min_deviation), bool(skip), *buffers)
            results = work.keys[:found].copy(), work.scores[:found].copy()
            self._idle.append(work)
            return results

        parts = run_tasks(call, plan.calls, self.threads)
        keys, scores = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        places, table = np.empty((3, len(keys)), np.int32), np.empty((6, len(keys)))
        order = keys.argsort(kind="stable")
        describe_hits(keys, scores, order, plan.scales, self._hit_settings, places, table)
        return Hits(places[0], places[1], places[2], table[4], table[5], table[:4].T)

    def score_patches(
        self, patches: NDArray[np.uint8]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """For (n, height, width) patches: the stages each passes, and its last sum."""
        return score_patches(self.cascade, patches, self.threads)


def _even_share(total: int, most: int, multiple: int) -> int:
    """The size of the fewest equal parts of at most `most`, rounded up to a multiple."""
    return -(-total // (-(-total // most) * multiple)) * multiple
