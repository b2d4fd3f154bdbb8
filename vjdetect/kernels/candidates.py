"""Applying a network's outputs to the candidates that it looked at.

A photo has only some dozens of candidates, so array operations would cost more than the work.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .jit import inline, kernel
from .limits import ASPECT, LANDMARKS, LOGIT, SHIFT_X, SHIFT_Y, SIZE, TURN

# A candidate's row: its place, its log-odds, the cluster of windows that it began as, the row of
# the outputs that it last had, its box before the tilt, and then x and y of each landmark.
X, Y, WIDTH, HEIGHT, TILT, LOG_ODDS, CLUSTER, OUTPUT, BOX = range(9)
POINTS = BOX + 4
# No output moves a box further, or changes the log of its size by more, than this.
MOST_CORRECTION = 1.0


@inline
def _limited(change: float) -> float:
    return min(max(change, -MOST_CORRECTION), MOST_CORRECTION)


@kernel
def move_candidates(
    candidates: NDArray[np.float64],
    outputs: NDArray[np.float32],
    step: tuple[float, float, float, float],
    moved: NDArray[np.float64],
) -> int:
    """Fill the first rows of `moved` with the corrected candidates that pass, and count them.

    step: the carry, weight, bias and floor of a `Step`.
    moved: its width says how many landmarks are wanted.
    """
    carry, weight, bias, floor = step
    count = 0
    for index in range(len(candidates)):
        log_odds = carry * candidates[index, LOG_ODDS] + weight * outputs[index, LOGIT] + bias
        if log_odds < floor:
            continue
        x, y, tilt = candidates[index, X], candidates[index, Y], candidates[index, TILT]
        width, height = candidates[index, WIDTH], candidates[index, HEIGHT]
        cos, sin = math.cos(tilt), math.sin(tilt)
        for column in range(moved.shape[1] - POINTS >> 1):
            across = outputs[index, LANDMARKS + 2 * column] * width
            down = outputs[index, LANDMARKS + 2 * column + 1] * height
            moved[count, POINTS + 2 * column] = x + across * cos + down * sin
            moved[count, POINTS + 2 * column + 1] = y - across * sin + down * cos

        across = _limited(outputs[index, SHIFT_X]) * width
        down = _limited(outputs[index, SHIFT_Y]) * height
        size, aspect = _limited(outputs[index, SIZE]), _limited(outputs[index, ASPECT])
        x, y = x + across * cos + down * sin, y - across * sin + down * cos
        width, height = width * math.exp(size + aspect), height * math.exp(size - aspect)
        moved[count, X], moved[count, Y] = x, y
        moved[count, BOX], moved[count, BOX + 1] = x - width / 2, y - height / 2
        moved[count, WIDTH] = moved[count, BOX + 2] = width
        moved[count, HEIGHT] = moved[count, BOX + 3] = height
        moved[count, TILT] = tilt + _limited(outputs[index, TURN])
        moved[count, LOG_ODDS] = log_odds
        moved[count, CLUSTER], moved[count, OUTPUT] = candidates[index, CLUSTER], index
        count += 1
    return count
