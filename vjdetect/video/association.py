"""Deciding which observation continues which track, by place, size and appearance."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .search import CentredBox, Grade, Observation
from .track import Track

# Distances are in box sizes.
NEAR = 0.8  # This close to where it was expected, an observation may look like anything.
SPEED = 10.0  # a second: how far from there an object can get
JUMP = 3.5  # how far an object that looks the same can get in one frame, however short
COINCIDENT = 0.4  # This close, an observation of another class is the same object, misnamed.

# The logarithm of a size may change by this much at a stroke. A box of half the size is a part.
NEAR_GROWTH, FAR_GROWTH = 0.55, 0.3

# Correlations between thumbnails.
SIMILAR = 0.55
SAME = 0.8

RECENT = 0.5  # seconds. An object that has been gone for longer must look similar, even if near.


def associate(
    tracks: Sequence[Track],
    observations: Sequence[Observation],
    appearances: NDArray[np.float32],
    time: float,
    before: float,
) -> dict[int, Track]:
    """The track of each observation that has one, by its index. The best pairs go first.

    time, before: of this frame and of the one before it.
    """
    if not tracks or not observations:
        return {}
    boxes = [seen.box for seen in observations]
    expected = distances([track.expected(time) for track in tracks], boxes)
    # An object may also have stopped.
    distance = np.minimum(expected, distances([track.box for track in tracks], boxes) + 0.3)
    likeness = np.array([track.appearance for track in tracks]) @ appearances.T
    seen_at = np.array([[track.seen] for track in tracks])
    elapsed, present = time - seen_at, seen_at >= before
    near = (distance < NEAR) & (present | (elapsed <= RECENT) | (likeness > SIMILAR))
    far = (distance < NEAR + SPEED * elapsed) & (likeness > np.where(present, SIMILAR, SAME))
    far |= present & (distance < JUMP) & (likeness > SAME)
    growth = _growth([track.box for track in tracks], boxes) - np.minimum(elapsed, 0.5)
    near &= growth < NEAR_GROWTH
    far &= growth < FAR_GROWTH
    found = np.array([seen.grade >= Grade.FOUND for seen in observations])
    labels = np.array([[track.label] for track in tracks]) == [seen.label for seen in observations]
    allowed = (near | far & found) & (labels | present & (distance < COINCIDENT))
    # An observation between two tracks goes to the one that has a number and was seen last.
    handicap = 0.3 * ~present + [[0 if track.number else 0.3] for track in tracks]
    cost = distance / (1 + 3 * elapsed) + (1 - likeness) + handicap + 0.3 * ~found + ~labels
    rows, columns = allowed.nonzero()
    order = cost[rows, columns].argsort(kind="stable")
    owners: dict[int, Track] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in taken and column not in owners:
            taken.add(row)
            owners[column] = tracks[row]
    return owners


def distances(known: Sequence[CentredBox], seen: Sequence[CentredBox]) -> NDArray[np.float64]:
    """(known, seen) how far apart boxes are, in sizes of the known. A doubling counts as 0.7."""
    x, y, width, height = np.array(known).reshape(-1, 4, 1).swapaxes(0, 1)
    others = np.array(seen).reshape(-1, 4)
    apart = np.hypot(others[:, 0] - x, others[:, 1] - y) / np.sqrt(width * height)
    return np.hypot(apart, _growth(known, seen))


def _growth(known: Sequence[CentredBox], seen: Sequence[CentredBox]) -> NDArray[np.float64]:
    sizes = (np.log([box.size for box in boxes]) for boxes in (known, seen))
    return np.abs(np.subtract.outer(*sizes))
