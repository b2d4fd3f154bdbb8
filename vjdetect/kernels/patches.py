"""The cascade on loose patches: the survivors of a scan, or the trainer's samples."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .integral import normalise
from .jit import by_width, kernel, routine
from .memory import CACHE_LINE
from .packing import integrate_channels, pack
from .pointers import packed
from .trees import (
    NODE_WORDS,
    STUMPS,
    TEST_WORDS,
    StageTables,
    add_shared_trees,
    add_stage,
    add_stumps,
    stage_part,
)
from .vectors import (
    at,
    bits,
    lanes,
    load,
    load_for,
    maximum,
    prefetch,
    splat,
    store,
    where,
    zeros_for,
)


class SharedFeatures(NamedTuple):
    """The 16-bit stages of trees, as `add_shared_trees` reads them.

    features: (features, NODE_WORDS) the distinct ones of each such stage.
    starts: (stages + 1,) each stage's first feature.
    tests: (nodes, TEST_WORDS) the test of each node.
    """

    features: NDArray[np.int32]
    starts: NDArray[np.int64]
    tests: NDArray[np.int32]


class Program(NamedTuple):
    """A cascade for patches of this width and height.

    stages: with corners in the packed layout.
    segments: (segments, 3) first stage, end stage, and the highest channel that they may read.
        Between segments the survivors are packed again, into full vectors.
    """

    width: int
    height: int
    stages: StageTables
    shared: SharedFeatures
    segments: NDArray[np.int64]


class Patches(NamedTuple):
    """pixels: (n, at least CACHE_LINE). order: which of the n are alive, from the front."""

    pixels: NDArray[np.uint8]
    norms: NDArray[Any]
    scores: NDArray[Any]
    depths: NDArray[np.int32]
    order: NDArray[np.int64]


class Lanes(NamedTuple):
    """One vector of patches: their planes, features and pixels, then one entry for each lane."""

    table: NDArray[Any]
    values: NDArray[np.int16]
    pixels: NDArray[np.uint8]
    starts: NDArray[np.int64]
    norms: NDArray[Any]
    scores: NDArray[Any]
    depths: NDArray[np.int32]


@routine
def fill_lanes(
    patches: Patches, first: int, count: int, width: int, height: int, channels: bool, block: Lanes
) -> None:
    """Pack the patches from `order[first]`, repeating `order[count - 1]` to fill the vector."""
    as_written()
    table, size, order = packed(block.table), patches.pixels.shape[1], at(patches.order, 0)
    for lane in range(lanes(table)):
        patch = order[min(first + lane, count - 1)]
        at(block.starts, lane)[0] = patch * size
        at(block.norms, lane)[0] = at(patches.norms, patch)[0]
        at(block.scores, lane)[0] = at(patches.scores, patch)[0]
        upcoming = order[min(first + lanes(table) + lane, count - 1)] * size
        for byte in range(0, size, CACHE_LINE):
            prefetch(patches.pixels, upcoming + byte)
    pack(at(patches.pixels, 0), at(block.starts, 0), width, height, at(block.pixels, 0), table)
    if channels:
        norm = load_for(block.norms, 0, table)
        integrate_channels(table, at(block.pixels, 0), width, height, norm)


def _add_stage_16(table: Any, nodes: Any, loop: int, norm: Any, score: Any, shared: Any) -> Any:
    if loop == STUMPS:
        return add_stumps(table, nodes[0], nodes[1], norm, score)
    return add_shared_trees(table, shared[0], shared[1], norm, score, shared[2])


def _add_stage_32(table: Any, nodes: Any, loop: int, norm: Any, score: Any, shared: Any) -> Any:
    return add_stage(table, nodes[0], nodes[1], loop, norm, score)


_add_stage = by_width(_add_stage_16, _add_stage_32)


@routine
def run_segments(program: Program, patches: Patches, count: int, block: Lanes) -> int:
    """Take `count` patches through every segment; list and count those left in `order`."""
    as_written()
    stages, table, order = program.stages, packed(block.table), at(patches.order, 0)
    starts, loops, limits = at(stages.starts, 0), at(stages.loops, 0), at(stages.limits, 0)
    features, tests = at(program.shared.features, 0), at(program.shared.tests, 0)
    zero, width = zeros_for(limits, table), lanes(table)
    segments, index, end = at(program.segments, 0), 0, 3 * len(program.segments)
    for patch in range(count):
        order[patch] = patch
    while index < end and count:
        first_stage, channels = segments[index], segments[index + 2]
        index += 3
        # Packing a single vector again would gain nothing.
        while count <= width and index < end and segments[index + 2] <= channels:
            index += 3
        end_stage, kept = segments[index - 2], 0
        for first in range(0, count, width):
            fill_lanes(patches, first, count, program.width, program.height, channels > 0, block)
            norm, score = load_for(block.norms, 0, table), load_for(block.scores, 0, table)
            # Which lanes are alive follows from this count. NEON would keep a mask lane by lane.
            passed = where(norm > 0, splat(0, table), -1)
            for stage in range(first_stage, end_stage):
                nodes = stage_part(at(stages.nodes, 0), at(starts, stage), NODE_WORDS)
                shared = (
                    stage_part(features, at(program.shared.starts, stage), NODE_WORDS),
                    stage_part(tests, at(starts, stage), TEST_WORDS),
                    at(block.values, 0),
                )
                total = score if stages.running else zero
                total = _add_stage(table, nodes, loops[stage], norm, total, shared)
                alive = passed == stage - first_stage
                score = where(alive, total, score)
                passed = where(alive & (total >= limits[stage]), passed + 1, passed)
                if not bits(passed > stage - first_stage):
                    break
            survivors = bits(passed == end_stage - first_stage)
            store(block.scores, 0, score)
            store(block.depths, 0, maximum(passed, 0))
            for lane in range(min(width, count - first)):
                patch = order[first + lane]
                at(patches.scores, patch)[0] = at(block.scores, lane)[0]
                at(patches.depths, patch)[0] = first_stage + at(block.depths, lane)[0]
                order[kept] = patch
                kept += survivors >> lane & 1
        count = kept
    return count


@kernel
def score_patches(program: Program, patches: Patches, block: Lanes) -> None:
    """Continue the scores of the patches, and note how many stages each passes."""
    run_segments(program, patches, len(patches.order), block)


@kernel
def normalise_patches(
    pixels: NDArray[np.uint8], inner: NDArray[np.uint8], norms: NDArray[Any]
) -> None:
    """Each patch's factor, from the pixels where `inner` is 1. `norms` is padded by 16."""
    sums, squares = np.zeros(16, np.int32), np.zeros(16, np.int32)
    area = np.int64(0)
    for index in range(len(inner)):
        area += inner[index]
    for first in range(0, len(pixels), lanes(sums)):
        for lane in range(min(lanes(sums), len(pixels) - first)):
            patch = pixels[first + lane]
            total = square = np.int32(0)
            for index in range(len(inner)):
                value = np.int32(patch[index] * inner[index])
                total, square = np.int32(total + value), np.int32(square + value * value)
            sums[lane], squares[lane] = total, square
        normalise(at(norms, first), load(sums, 0), load(squares, 0), area, 0.0)
