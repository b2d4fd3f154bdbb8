"""Runs a cascade over the levels of a pyramid: validates, allocates and shares out the work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..features import GREY
from ..kernels.memory import aligned_zeros
from ..kernels.patches import Patches, Program
from ..kernels.resize import VIEW, resize_buffers
from ..kernels.scan import KEY_BITS, TILE_HEIGHT, TILE_WIDTH, Opening, Tile, scan_bands
from ..kernels.vectors import VECTOR_BYTES
from ..threads import run_tasks, thread_count
from .patches import score_patches
from .program import (
    arithmetic_of,
    compile_program,
    new_lanes,
    opening_stages,
    stage_channels,
    stage_nodes,
    tree_nodes,
)
from .pyramid import Level, Octaves

# Windows in one call of the kernel: enough to be worth a thread, and few enough for Ctrl-C.
SMALLEST_TASK, LARGEST_TASK = 15_000, 1_000_000
QUEUE_BYTES = 1 << 21


class Hits(NamedTuple):
    """The windows that passed every stage, sorted by level, row and column."""

    level: NDArray[np.int32]
    x: NDArray[np.int32]
    y: NDArray[np.int32]
    score: NDArray[np.float64]


class Plan(NamedTuple):
    """The work on pictures of one shape: bands, which `calls` calls of the kernel share out.

    windows: the most that one call can see.
    """

    shape: tuple[int, ...]
    levels: Sequence[Level]
    octaves: Octaves
    views: NDArray[Any]
    bands: NDArray[np.int64]
    calls: int
    windows: int


class _Workspace:
    """The buffers of one call of the kernel at a time."""

    def __init__(self, cascade: Cascade, stride: int, plane: int) -> None:
        types, (width, height) = arithmetic_of(cascade.kind), cascade.window
        size = max(width * height, VECTOR_BYTES)
        capacity = QUEUE_BYTES // size + TILE_WIDTH + 2 * VECTOR_BYTES
        self.tile = Tile(
            stride,
            aligned_zeros(plane + stride, np.uint8),
            aligned_zeros(2 * plane + stride, types.table),
            aligned_zeros(6 * stride, np.int32),
            aligned_zeros(4 * (stride + TILE_HEIGHT + height), types.table),
            np.ones(stride, types.norm),
            np.zeros(TILE_HEIGHT, np.int64),
            np.zeros(capacity, np.int64),
        )
        self.queue = Patches(
            np.empty((capacity, size), np.uint8),
            *(np.zeros(capacity, dtype) for dtype in (types.norm, types.score, np.int32, np.int64)),
        )
        self.lanes = new_lanes(cascade.kind, cascade.window)
        self.source_width = self.windows = -1

    def fit(self, plan: Plan) -> None:
        """Grow what depends on the picture."""
        if plan.shape[1] > self.source_width:
            self.source_width = plan.shape[1]
            resizing = resize_buffers(self.tile.stride, self.source_width)
            self.buffers = resizing, self.tile, self.queue, self.lanes
        if plan.windows > self.windows:
            self.windows = plan.windows
            self.keys, self.scores = np.empty(self.windows, np.int64), np.empty(self.windows)


class Scanner:
    """The one scanner, for every kind of cascade. Threads may share it."""

    def __init__(self, cascade: Cascade, threads: int | None = None) -> None:
        self.cascade, self.threads = cascade, thread_count(threads)
        width, height = cascade.window
        self._stride = -(-(TILE_WIDTH + width + 1) // VECTOR_BYTES) * VECTOR_BYTES
        self._plane = (TILE_HEIGHT + height) * self._stride
        self._units = arithmetic_of(cascade.kind).units
        self._idle: list[_Workspace] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Scanner, (self.cascade, self.threads)

    @cached_property
    def _compiled(self) -> tuple[Program, tuple[int, NDArray[np.int32], int]]:
        cascade, stride, plane = self.cascade, self._stride, self._plane
        stages = opening_stages(cascade)
        layouts = (
            lambda x, y, channel: channel * plane + y * stride + x,
            lambda x, y, channel: channel * plane + y * stride + x // 2 + x % 2 * (stride // 2),
        )
        count = stage_nodes(cascade)[stages]
        nodes = np.stack([tree_nodes(cascade, layout, count) for layout in layouts])
        tilted = plane if (stage_channels(cascade)[:stages] != GREY).any() else 0
        return compile_program(cascade, stages), (stages, nodes, tilted)

    def plan(self, shape: tuple[int, ...], levels: Sequence[Level]) -> Plan:
        """Cut the levels into bands. The small ones come last, so threads end together."""
        width, height = self.cascade.window
        octaves = Octaves(shape, levels)
        views, bands = [], []
        for index, level in enumerate(levels):
            rows, step = min(level.rows, level.height - height + 1), level.step
            if level.width < width or rows < 1:
                continue
            count = -(-rows // TILE_HEIGHT)
            band_rows = -(-rows // (count * step)) * step
            for y in range(0, rows, band_rows):
                span = min(band_rows, rows - y)
                views.append(octaves.view(level, 0, y, level.width, span + height - 1))
                key = ((index << KEY_BITS) + y) << KEY_BITS
                bands.append((step, key, -(-level.width // step) * -(-span // step)))
        sizes = [windows for _, _, windows in bands]
        total = sum(sizes)
        calls = total // LARGEST_TASK + min(self.threads, total // SMALLEST_TASK + 1)
        tables = np.array(views, VIEW), np.array(bands, np.int64).reshape(-1, 3)
        windows = min(total, LARGEST_TASK + max(sizes, default=0))
        return Plan(tuple(shape), levels, octaves, *tables, calls, windows)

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
        program, tables = self._compiled
        deviation = -1.0 if self.cascade.kind == "lbp" else float(min_deviation)
        opening = Opening(*tables, deviation, bool(skip))
        share = plan.views, plan.bands, np.zeros(1, np.int64), LARGEST_TASK

        def call(_: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
            with self._workspace() as work:
                work.fit(plan)
                results = work.keys, work.scores
                found = scan_bands(pixels, *share, program, opening, work.buffers, *results)
                return work.keys[:found].copy(), work.scores[:found] / self._units

        parts = run_tasks(call, plan.calls, self.threads)
        keys, scores = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        order = keys.argsort(kind="stable")
        fields = (keys[order] >> _KEY_SHIFTS & (1 << KEY_BITS) - 1).astype(np.int32)
        return Hits(fields[0], fields[1], fields[2], scores[order])

    def score_patches(
        self, patches: NDArray[np.uint8]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """For (n, height, width) patches: the stages each passes, and its last sum."""
        return score_patches(self.cascade, patches, self.threads)

    @contextmanager
    def _workspace(self) -> Iterator[_Workspace]:
        try:
            work = self._idle.pop()
        except IndexError:
            work = _Workspace(self.cascade, self._stride, self._plane)
        yield work
        self._idle.append(work)


_KEY_SHIFTS = np.array([[2 * KEY_BITS], [0], [KEY_BITS]])
