"""The kernel that suits a cascade, with its tables and its buffers."""

from typing import Any

import numpy as np

from ..cascade import Cascade
from ..kernels.memory import CACHE_LINE, aligned_zeros
from ..kernels.patches import Patches
from ..kernels.pointers import MOST_RUNS
from ..kernels.resize import resize_buffers
from ..kernels.runs import new_runs
from ..kernels.scan import ExactBuffers, Queue, Screen, Tile, scan_exact, scan_integer
from ..kernels.vectors import VECTOR_BYTES
from .program import (
    ARITHMETIC,
    compile_program,
    compile_stages,
    new_lanes,
    tile_layouts,
    tile_stages,
)
from .screen import compile_screen

# The most columns and rows of window positions in a tile, by the bits of the arithmetic.
TILE_SIZES = {16: (256, 192), 32: (256, 128)}
QUEUE_BYTES = 1 << 21


class TileSearch:
    """What both kernels need. A subclass makes the `buffers` for one call at a time, and `run`s."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self.columns, self.rows = TILE_SIZES[cascade.traits.bits]
        self.stride = -(-(self.columns + cascade.window[0] + 1) // CACHE_LINE) * CACHE_LINE
        self.plane = (self.rows + cascade.window[1] + 1) * self.stride
        self._layouts = tile_layouts(self.stride, self.plane)

    def buffers(self) -> tuple[Any, ...]:
        """New buffers: the kernel's last arguments."""
        raise NotImplementedError

    def run(self, work: tuple[Any, ...], min_deviation: float, skip: bool, *buffers: Any) -> int:
        """Call the kernel with `work` as its first arguments, and count the windows found."""
        raise NotImplementedError

    def _tile(self, planes: int) -> Tile:
        types, height = ARITHMETIC[self.cascade.traits.bits], self.cascade.window[1]
        places = (self.rows + 1) * self.stride
        norms = aligned_zeros(places, types.norm)
        if not self.cascade.traits.normalised:
            norms[:] = 1
        lanes = VECTOR_BYTES // np.dtype(types.table).itemsize
        return Tile(
            self.cascade.window,
            self.stride,
            self.plane,
            resize_buffers(self.rows + height),
            aligned_zeros(self.plane + height * self.stride, np.uint8),
            aligned_zeros(planes * self.plane, types.table),
            norms,
            aligned_zeros(places, types.score),
            aligned_zeros(4 * self.stride, np.int32),
            new_runs(self.rows * (self.columns // lanes + 2)),
        )


class IntegerSearch(TileSearch):
    """For a 16-bit model: the first stages on the tile, and the rest on packed patches."""

    def __init__(self, cascade: Cascade) -> None:
        super().__init__(cascade)
        count = tile_stages(cascade)
        self._stages = compile_stages(cascade.first_stages(count), self._layouts)
        self._program = compile_program(cascade, count)

    def buffers(self) -> tuple[Tile, Queue]:
        width, height = self.cascade.window
        size = max(width * height, CACHE_LINE)
        capacity = QUEUE_BYTES // size + 2 * CACHE_LINE
        norms, scores = np.zeros((2, capacity), np.int16)
        depths, order = np.zeros(capacity, np.int32), np.zeros(capacity, np.int64)
        patches = Patches(np.empty((capacity, size), np.uint8), norms, scores, depths, order)
        block = new_lanes(self.cascade.kind, self.cascade.window, self._program)
        return self._tile(1), Queue(patches, np.zeros(capacity, np.int64), block)

    def run(self, work: tuple[Any, ...], min_deviation: float, skip: bool, *buffers: Any) -> int:
        if skip:
            raise ValueError("only models in OpenCV's arithmetic skip windows as it does")
        return int(scan_integer(*work, min_deviation, self._stages, self._program, *buffers))


class ExactSearch(TileSearch):
    """For a model in OpenCV's arithmetic: a 16-bit screen, then the stages themselves."""

    def __init__(self, cascade: Cascade) -> None:
        super().__init__(cascade)
        self._stages = compile_stages(cascade, self._layouts)
        self._screens: dict[float, Screen] = {}

    def buffers(self) -> tuple[Tile, ExactBuffers]:
        tilted = self.cascade.features.read_channels
        places, rows = (self.rows + 1) * self.stride, self.rows + self.cascade.window[1]
        return self._tile(1 + tilted), ExactBuffers(
            aligned_zeros(2 * (1 + tilted) * self.plane, np.int16),
            aligned_zeros(places, np.int16),
            aligned_zeros(places, np.int16),
            aligned_zeros(4 * (self.stride + rows) * tilted, np.int32),
            np.arange(MOST_RUNS, dtype=np.int64) * (VECTOR_BYTES // 4),
            np.zeros(self.rows, np.int64),
        )

    def run(self, work: tuple[Any, ...], min_deviation: float, skip: bool, *buffers: Any) -> int:
        cascade = self.cascade
        if min_deviation not in self._screens:
            screen = compile_screen(cascade, min_deviation, self.stride, self.plane)
            self._screens[min_deviation] = screen
        options = (
            min_deviation if cascade.traits.normalised else -1.0,
            skip and len(cascade.stage_sizes) > 0,
        )
        return int(
            scan_exact(*work, *options, self._stages, self._screens[min_deviation], *buffers)
        )
