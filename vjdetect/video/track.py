"""One object's path through a video: an alpha-beta filter (Benedict and Bordner, 1962)."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .search import CentredBox, Grade, Observation, Pixels

# The share of an observation's offset that a settled track follows, in a frame of `GAIN_SECONDS`.
POSITION_GAIN = 0.45
SIZE_GAIN = 0.25
GAIN_SECONDS = 1 / 30
LEAP = 0.3  # An offset of this many box sizes is motion and not noise, so it is followed in full.
MOST_CREDIT = 1.0  # seconds

_CELLS, _SAMPLES = 8, 3
_GRID = (np.arange(_CELLS * _SAMPLES) + 0.5) / (_CELLS * _SAMPLES) - 0.5


def appearances(grey: Pixels, boxes: Sequence[CentredBox]) -> NDArray[np.float32]:
    """(boxes, 64) a thumbnail of each box. The product of two is their correlation."""
    x, y, width, height = np.array(boxes).reshape(-1, 4, 1).swapaxes(0, 1)
    rows = (y + height * _GRID).astype(int).clip(0, grey.shape[0] - 1)
    columns = (x + width * _GRID).astype(int).clip(0, grey.shape[1] - 1)
    samples = grey[rows[:, :, None], columns[:, None]].astype(np.float32)
    cells = samples.reshape(-1, _CELLS, _SAMPLES, _CELLS, _SAMPLES).sum(2).sum(3)
    cells = cells.reshape(-1, _CELLS**2)
    cells -= cells.mean(1, keepdims=True)
    return cells / (np.linalg.norm(cells, axis=1, keepdims=True) + 1e-6)


class Track:
    """What is known of an object. Times are in seconds.

    box, landmarks: smoothed, as of `seen`.
    latest, appearance: the last observation, and its thumbnail.
    seen: the time of that observation.
    found, score, grade: when an observation last reached the threshold, and how it scored.
    hits, finds: how many observations there were, and how many of those reached the threshold.
    credit: for how long the object may be reported without reaching it. High scores earn this.
    agreed: when the detector last gave the track's own class.
    number: 0 until the track is first reported.
    """

    def __init__(self, first: Observation, appearance: NDArray[np.float32], time: float) -> None:
        self.box, self.landmarks, self.label = first.box, first.landmarks, first.label
        self.latest, self.appearance = first, appearance
        self.score, self.grade = first.score, first.grade
        self.seen = self.found = self.agreed = time
        self.hits = self.finds = 1
        self.speed_x = self.speed_y = self.credit = 0.0
        self.number = 0

    def expected(self, time: float) -> CentredBox:
        """Where the object is at `time`, if it has kept its speed."""
        (x, y, width, height), elapsed = self.box, time - self.seen
        return CentredBox(x + self.speed_x * elapsed, y + self.speed_y * elapsed, width, height)

    def observe(self, seen: Observation, appearance: NDArray[np.float32], time: float) -> None:
        """Move towards an observation: all the way at first, then less as the speed becomes known.

        The longer ago the last observation was, the less it counts.
        """
        self.hits += 1
        count, box = self.hits, self.expected(time)
        elapsed = max(time - self.seen, GAIN_SECONDS / 2)
        settled, settled_size = (
            1 - (1 - gain) ** (elapsed / GAIN_SECONDS) for gain in (POSITION_GAIN, SIZE_GAIN)
        )
        off_x, off_y = seen.box.x - box.x, seen.box.y - box.y
        leap = (math.hypot(off_x, off_y) / (LEAP * box.size)) ** 2
        # Until they fall to the settled gains, these two fit a straight line to all observations.
        gain = min(1.0, max((4 * count - 2) / (count * (count + 1)), settled + leap))
        speed_gain = gain**2 / (2 - gain) / elapsed
        self.speed_x += speed_gain * off_x
        self.speed_y += speed_gain * off_y
        growth = math.log(seen.box.size / box.size)
        size_gain = min(1.0, max(1 / count, settled_size + (growth / (2 * LEAP)) ** 2))
        self.box = CentredBox(
            box.x + gain * off_x,
            box.y + gain * off_y,
            box.width + size_gain * (seen.box.width - box.width),
            box.height + size_gain * (seen.box.height - box.height),
        )
        # Landmarks are smoothed as points of the picture, since they do not share the box's noise.
        carried = self.landmarks * box.size + box[:2]
        points = carried + gain * (seen.landmarks * seen.box.size + seen.box[:2] - carried)
        self.landmarks = (points - self.box[:2]) / self.box.size
        self.latest, self.appearance, self.seen = seen, appearance, time
        if seen.label == self.label:
            self.agreed = time
        if seen.grade >= Grade.FOUND:
            self.found, self.score, self.grade = time, seen.score, seen.grade
            self.finds += 1

    def rescale(self, factor: float) -> None:
        """Carry on in frames that are `factor` times as large."""
        self.box = CentredBox(*(factor * value for value in self.box))
        self.speed_x, self.speed_y = factor * self.speed_x, factor * self.speed_y
