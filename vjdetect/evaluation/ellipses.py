"""Boxes against FDDB's ellipses: overlap, framing and the continuous score.

The benchmark is Jain and Learned-Miller, "FDDB: A Benchmark for Face Detection in Unconstrained
Settings" (2010). An ellipse is a row of major radius, minor radius, the major axis's angle in
radians, x and y.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LOOSE_OVERLAP = 0.3
# The box that overlaps an ellipse best has sides of about this many radii.
BOX_RADII = 1.8


def ellipse_overlaps(
    boxes: NDArray[np.float64], ellipses: NDArray[np.float64]
) -> NDArray[np.float64]:
    """(boxes, ellipses) exact intersection over union.

    In the frame where the ellipse is the unit circle, the box is a parallelogram. Seen from the
    centre, each of its edges sweeps a triangle while inside the circle and a sector while outside.
    Points are complex numbers.
    """
    x, y, width, height = boxes.T[:, :, None, None]
    major, minor, angle, centre_x, centre_y = ellipses.T[:, None, :, None]
    corners = x - centre_x + width * [0, 1, 1, 0] + 1j * (y - centre_y + height * [0, 0, 1, 1])
    turned = corners * np.exp(-1j * angle)
    start = turned.real / major + 1j * turned.imag / minor
    edge = np.roll(start, -1, axis=2) - start

    length = np.maximum(np.abs(edge) ** 2, 1e-30)
    nearest = -(start.conj() * edge).real / length
    reach = np.sqrt(np.maximum(nearest**2 + (1 - np.abs(start) ** 2) / length, 0))
    entry, leave = (start + edge * np.clip(nearest + side, 0, 1) for side in (-reach, reach))
    sectors = _turn(start, entry) + _turn(leave, start + edge)
    swept = (sectors + (entry.conj() * leave).imag).sum(axis=2, keepdims=True) / 2

    shared = np.maximum(swept, 0) * major * minor
    return (shared / (width * height + np.pi * major * minor - shared))[..., 0]


def _turn(start: NDArray[np.complex128], end: NDArray[np.complex128]) -> NDArray[np.float64]:
    """The angle between two points; none if they coincide, as they may on the very centre."""
    return np.where(np.abs(end - start) > 1e-9, np.angle(start.conj() * end), 0)


class Framing(NamedTuple):
    """A stretch, and a downward shift in box heights, that take a detector's boxes to FDDB's."""

    width: float = 1.0
    height: float = 1.0
    shift: float = 0.0

    def apply(self, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
        sizes = boxes[:, 2:] * (self.width, self.height)
        corners = boxes[:, :2] + (boxes[:, 2:] - sizes) / 2
        corners[:, 1] += self.shift * boxes[:, 3]
        return np.hstack([corners, sizes])


def fit_framing(
    pictures: Iterable[tuple[NDArray[np.float64], NDArray[np.float64]]],
) -> Framing:
    """The median framing between each face and the first box that loosely overlaps it.

    pictures: each one's boxes, best score first, and its ellipses.
    """
    pairs = [np.zeros((0, 9))]
    for boxes, ellipses in pictures:
        if len(boxes):
            near = ellipse_overlaps(boxes, ellipses) > LOOSE_OVERLAP
            pairs.append(np.hstack([boxes[near.argmax(axis=0)], ellipses])[near.any(axis=0)])
    _, y, width, height, major, minor, _, _, centre_y = np.vstack(pairs).T
    if not len(y):
        return Framing()
    ratios = BOX_RADII * minor / width, BOX_RADII * major / height, (centre_y - y) / height - 0.5
    return Framing(*np.median(ratios, axis=1).tolist())


def continuous_gains(overlaps: NDArray[np.float64]) -> NDArray[np.float64]:
    """What each detection, taken in order, adds to FDDB's continuous score.

    That score is the greatest sum of overlaps over one-to-one pairings, however small the
    overlaps. A detection that the best pairing leaves out is never needed again, so each step
    solves an assignment problem (Kuhn 1955) of at most one more detection than there are faces.
    """
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    gains = np.zeros(len(overlaps))
    paired, total = np.zeros(0, np.intp), 0.0
    for newcomer in np.flatnonzero((overlaps > 1e-9).any(axis=1)):
        candidates = np.append(paired, newcomer)
        rows, faces = linear_sum_assignment(overlaps[candidates], maximize=True)
        paired = candidates[rows]
        best = overlaps[paired, faces].sum()
        gains[newcomer], total = max(best - total, 0), best
    return gains
