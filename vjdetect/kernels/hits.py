"""What the windows that passed a scan stand for: a place, a box and a weight."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .jit import kernel
from .vectors import at

# A window's key is its level, its row and its column, with this many bits for each of the last two.
KEY_BITS = 26


class HitSettings(NamedTuple):
    """What `describe_hits` needs of a cascade.

    units: what the scan counts for a sum of 1. threshold: that of the last stage.
    """

    width: float
    height: float
    overhang: float
    units: float
    threshold: float
    running: bool


@kernel
def describe_hits(
    keys: NDArray[np.int64],
    sums: NDArray[np.float64],
    order: NDArray[np.int64],
    scales: NDArray[np.float64],
    settings: HitSettings,
    places: NDArray[np.int32],
    table: NDArray[np.float64],
) -> None:
    """Take the windows in this order, and give each a column of both results.

    places: (3, n) the level, x and y.
    table: (6, n) the box's x, y, width and height in the picture, the last sum, and the weight.
        A running sum has heard every tree, so its squared margin is the weight. A last stage alone
        says little, so there each window counts as one neighbour and its margin breaks ties.
    """
    as_written()
    count, low_bits = len(order), (1 << KEY_BITS) - 1
    for column in range(count):
        window, place, row = at(order, column)[0], at(places, column), at(table, column)
        key, score = at(keys, window)[0], at(sums, window)[0] / settings.units
        level, y, x = key >> 2 * KEY_BITS, key >> KEY_BITS & low_bits, key & low_bits
        place[0], place[count], place[2 * count] = level, x, y
        scale = at(scales, level)[0]
        row[0], row[count] = (x - settings.overhang) * scale, (y - settings.overhang) * scale
        row[2 * count], row[3 * count] = settings.width * scale, settings.height * scale
        margin = score - settings.threshold if score > settings.threshold else 0.0
        row[4 * count] = score
        if settings.running:
            row[5 * count] = (margin + 0.01) * (margin + 0.01)
        else:
            row[5 * count] = 1 + 0.25 * margin / (1 + margin)
