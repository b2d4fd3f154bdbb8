"""The first layers of a shallow network, which are fixed: edges and colours, summed over cells.

They are the aggregated channel features of Dollár et al. (2014), written as two convolutions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...kernels.limits import BLOCK, INPUT_UNITS
from ...verifier import Layer

SIZE, STRIDE, SIGMA = 4, 2, 0.9
CELL, CELL_STRIDE = 3, 2
# What a filter's response of 1 counts, in the integers between the layers.
UNITS = 256
_GREY, _RED_GREEN, _YELLOW_BLUE = (1, 1, 1), (1, -1, 0), (0.5, 0.5, -1)


def filter_bank() -> NDArray[np.float64]:
    """(32, SIZE, SIZE, 3) filters of unit length. The first 16 make a bank of their own.

    Outputs are rectified, so each filter is there with both signs.
    """
    y, x = np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2
    blob = np.exp(-(x**2 + y**2) / (2 * SIGMA**2))
    blob /= blob.sum()
    ramps = [x * np.cos(angle) + y * np.sin(angle) for angle in np.radians([0, 90, 45, 135])]
    shapes = [
        *((blob * ramp, _GREY) for ramp in ramps),
        *((blob, colour) for colour in (_GREY, _RED_GREEN, _YELLOW_BLUE)),
        (blob - blob.mean(), _GREY),
        *((blob * ramp, colour) for ramp in ramps[:2] for colour in (_RED_GREEN, _YELLOW_BLUE)),
        *((blob * (ramp**2 - (blob * ramp**2).sum()), _GREY) for ramp in ramps),
    ]
    bank = np.array([sign * np.multiply.outer(*shape) for shape in shapes for sign in (1, -1)])
    return np.asarray(bank / np.sqrt((bank**2).sum((1, 2, 3), keepdims=True)))


def channel_layers(gains: NDArray[Any]) -> tuple[Layer, Layer]:
    """As many filters as there are `gains`, and then each one's mean in a cell, times its gain."""
    count, zeros = len(gains), np.zeros(len(gains))
    filters = filter_bank()[:count] * (UNITS / INPUT_UNITS)
    cells = np.einsum("oi,o,yx->oyxi", np.eye(count), gains, np.full((CELL, CELL), CELL**-2))
    return integer_layer(filters, zeros, STRIDE), integer_layer(cells, zeros, CELL_STRIDE)


def integer_layer(weights: NDArray[Any], biases: NDArray[Any], stride: int = 1) -> Layer:
    """The layer nearest to these (channels, size, size, inputs) weights, filled up with zeros."""
    spare = -len(weights) % BLOCK
    weights, biases = np.pad(weights, [(0, spare), *[(0, 0)] * 3]), np.pad(biases, (0, spare))
    scales = np.abs(weights).max((1, 2, 3)) / 127
    whole = np.rint(weights / np.maximum(scales, 1e-30)[:, None, None, None])
    return Layer(whole, scales, biases, stride)
