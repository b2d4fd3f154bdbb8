"""A cascade on window-sized patches, by the same kernels that scan a picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cascade import TRAITS, Cascade, Kind
from ..features import Features
from ..kernels import patches as kernels
from ..kernels.memory import CACHE_LINE
from ..kernels.pointers import packed_lanes
from ..kernels.values import feature_values as fill_values
from ..threads import run_tasks
from .program import ARITHMETIC, compile_program, feature_nodes, new_lanes, packed_layout

CHUNK = 8192


def prepare_patches(kind: Kind, patches: NDArray[np.uint8]) -> kernels.Patches:
    """(n, height, width) patches with their normalising factors, and scores of zero."""
    count, height, width = patches.shape
    types = ARITHMETIC[TRAITS[kind].bits]
    pixels = np.require(patches, np.uint8, ["C", "W"]).reshape(count, height * width)
    if height * width < CACHE_LINE:
        pixels = np.pad(pixels, ((0, 0), (0, CACHE_LINE - height * width)))
    norms: NDArray[Any] = np.ones(count + 16, types.norm)
    if TRAITS[kind].normalised:
        inner = np.zeros((height, width), np.uint8)
        inner[1:-1, 1:-1] = 1
        kernels.normalise_patches(pixels, inner.ravel(), norms)
    scores: NDArray[Any] = np.zeros(count, types.score)
    return kernels.Patches(pixels, norms, scores, np.zeros(count, np.int32), np.arange(count))


def score_patches(
    cascade: Cascade,
    patches: NDArray[np.uint8],
    threads: int = 1,
    start: NDArray[np.float64] | None = None,
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The number of stages that each patch passes, and its sum at the last stage that it met.

    `start` gives running sums to go on from. A patch of one flat grey passes no stage.
    """
    if patches.shape[1:] != cascade.window[::-1]:
        raise ValueError(f"patches of shape {patches.shape} do not fit window {cascade.window}")
    program, units = compile_program(cascade, 0), cascade.traits.score_units
    depths, scores = np.zeros(len(patches), np.int32), np.zeros(len(patches))

    def task(index: int) -> None:
        part = slice(index * CHUNK, (index + 1) * CHUNK)
        chunk = prepare_patches(cascade.kind, patches[part])
        if start is not None:
            chunk.scores[:] = start[part] * units
        kernels.score_patches(program, chunk, new_lanes(cascade.kind, cascade.window, program))
        depths[part], scores[part] = chunk.depths, chunk.scores / units

    run_tasks(task, -(-len(patches) // CHUNK), threads)
    return depths, scores


def feature_values(
    kind: Kind, features: Features, patches: NDArray[np.uint8], *, normalise: bool = True
) -> NDArray[np.float32]:
    """(features, patches) the values that nodes compare with their thresholds.

    The caller guarantees that the features lie within the patches.
    """
    count, height, width = patches.shape
    nodes = feature_nodes(kind, features, packed_layout(kind, (width, height)))
    prepared = prepare_patches(kind, patches)
    if not normalise:
        prepared.norms[:] = 1
    lanes = packed_lanes(TRAITS[kind].bits)
    values = np.empty((len(features), -(-count // lanes) * lanes), np.float32)
    block = new_lanes(kind, (width, height))
    fill_values(nodes, prepared, (width, height), features.read_channels, block, values)
    return values[:, :count]
