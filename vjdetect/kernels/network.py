"""A small convolutional network in 16-bit integers.

Activations are stored by row, column and channel, and convolutions have no padding, so each row
of a filter meets one run of numbers. A dense layer is a convolution as large as its input. Sums
are exact, so every processor gives the same result.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from .emitter import Emitter, Vector, emits, intrinsic
from .jit import inline, kernel
from .limits import BLOCK, INPUT_UNITS, LARGEST, SOFTENING
from .vectors import (
    at,
    convert,
    load_as,
    maximum,
    minimum,
    multiply_pairs,
    store,
    vector,
)

# The inner loop makes BLOCK channels at four positions, of up to GROUP patches.
GROUP = 4
_PAIRS = 2 * BLOCK

# A layer's row: outputs for each patch; the filter's rows, and the numbers in each; the input's
# numbers in a row; channels made; and where its part of `weights`, `scales` and `origins` begins.
POSITIONS, ROWS, RUN, STRIDE, CHANNELS, WEIGHTS, SCALES, ORIGINS = range(8)


class Tables(NamedTuple):
    """A network as the kernel reads it.

    weights: by layer, block of channels, pair of inputs, channel, and input within the pair.
    scales, biases: for each channel, from its sum to its activation.
    origins: where each position of GROUP patches has its top-left input, then three more.
    middle: for each byte of a patch, 1 if it counts towards the mean and deviation, else 0.
    """

    layers: NDArray[np.int64]
    weights: NDArray[np.int16]
    scales: NDArray[np.float32]
    biases: NDArray[np.float32]
    origins: NDArray[np.int32]
    middle: NDArray[np.int16]


@inline
def _standardise(patch: Any, middle: Any, size: int, target: Any, scratch: Any) -> None:
    """`size` is a multiple of 16, and `scratch` has room for 24 floats."""
    shorts, floats = vector(np.int16, 16), vector(np.float32, 16)
    counts = sums = squares = vector(np.int32, 8)
    for index in range(size >> 2 & -16, size - (size >> 2 & -16), 16):
        counted = load_as(middle, index, shorts)
        values = load_as(patch, index, shorts) * counted
        counts += multiply_pairs(counted, counted)
        sums += multiply_pairs(values, counted)
        squares += multiply_pairs(values, values)
    store(scratch, 0, counts)
    store(scratch, 8, sums)
    store(scratch, 16, squares)
    count = total = square = 0.0
    for lane in range(8):
        count += scratch[lane]
        total += scratch[8 + lane]
        square += scratch[16 + lane]
    mean = total / count
    gain = INPUT_UNITS / (math.sqrt(max(square / count - mean * mean, 0.0)) + SOFTENING)
    for index in range(0, size, 16):
        scaled = convert((load_as(patch, index, floats) - mean) * gain, np.int32)
        store(target, index, minimum(maximum(convert(scaled, np.int16), -LARGEST), LARGEST))


@intrinsic
def _pair(_: Any, memory: Any, index: Any) -> Any:
    """Two neighbouring int16, once for each channel of a block."""

    def body(emit: Emitter) -> Any:
        word = emit.load(emit.indexed(), ir.VectorType(ir.IntType(32), 1))
        return emit.builder.bitcast(emit.shuffle(word, word, [0] * BLOCK), emit.result)

    return emits(Vector(types.int16, 2 * BLOCK)(memory, index), body)


@inline
def _convolve(tables: Tables, layer: Any, count: int, source: Any, target: Any, out: Any) -> None:
    """One layer for `count` patches: rectified into `target`, or if it is the last, into `out`."""
    rows, run, stride, channels = layer[ROWS], layer[RUN], layer[STRIDE], layer[CHANNELS]
    is_last = layer[SCALES] + channels == len(tables.scales)
    floats, pairs = vector(np.float32, BLOCK), vector(np.int16, _PAIRS)
    for channel in range(0, channels, BLOCK):
        for position in range(0, count * layer[POSITIONS], 4):
            origins = at(tables.origins, layer[ORIGINS] + position)
            weights = at(tables.weights, layer[WEIGHTS] + channel * rows * run)
            a = b = c = d = vector(np.int32, BLOCK)
            for row in range(rows):
                line = at(source, row * stride)
                first, second = at(line, origins[0]), at(line, origins[1])
                third, fourth = at(line, origins[2]), at(line, origins[3])
                index = 0
                while index < run:
                    factors = load_as(weights, index * BLOCK, pairs)
                    a += multiply_pairs(_pair(first, index), factors)
                    b += multiply_pairs(_pair(second, index), factors)
                    c += multiply_pairs(_pair(third, index), factors)
                    d += multiply_pairs(_pair(fourth, index), factors)
                    index += 2
                weights = at(weights, run * BLOCK)
            scales = load_as(tables.scales, layer[SCALES] + channel, floats)
            biases = load_as(tables.biases, layer[SCALES] + channel, floats)
            place = position * channels + channel
            _emit(a, scales, biases, is_last, target, out, place)
            _emit(b, scales, biases, is_last, target, out, place + channels)
            _emit(c, scales, biases, is_last, target, out, place + 2 * channels)
            _emit(d, scales, biases, is_last, target, out, place + 3 * channels)


@inline
def _emit(
    sums: Any, scales: Any, biases: Any, is_last: bool, target: Any, out: Any, place: int
) -> None:
    values = convert(sums, np.float32) * scales + biases
    if is_last:
        store(out, place, values)
    else:
        store(target, place, convert(minimum(maximum(values + 0.5, 0), LARGEST), np.int32))


@kernel
def run_network(
    tables: Tables,
    patches: NDArray[np.uint8],
    activations: NDArray[np.int16],
    outputs: NDArray[np.float32],
) -> None:
    """Fill `outputs`, which has a row for each patch and eight more.

    Each of the two rows of `activations` has room for any layer's input for GROUP + 1 patches.
    """
    size = len(tables.middle)
    for first in range(0, len(patches), GROUP):
        count, out = min(GROUP, len(patches) - first), at(outputs, first * outputs.shape[1])
        source, target = at(activations, 0), at(activations, activations.shape[1])
        for index in range(count):
            patch = at(patches, (first + index) * size)
            _standardise(patch, tables.middle, size, at(source, index * size), out)
        for index in range(len(tables.layers)):
            layer = at(tables.layers, index * tables.layers.shape[1])
            _convolve(tables, layer, count, source, target, out)
            source, target = target, source
