"""Running the detector on a whole frame, or only around the objects that are known."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from enum import IntEnum
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..cascade import scale_odds
from ..detection.detector import Detections, Detector, detect_part, region_edges
from ..detection.windows import Sizes
from ..errors import require_number

Pixels = NDArray[np.uint8]
Region = tuple[int, int, int, int]

# The grades, as factors on the odds of the threshold.
WEAK, CLEAR, CERTAIN = 0.25, 2.0, 4.0
ALWAYS_CLEAR = 0.75  # A score this high is clear under any threshold that it reaches.

SURROUNDINGS = 2.4  # the side of the area searched around an object, in its own sides
SIZE_CHANGE = 1.3  # The object may have become this much smaller or larger.
SEARCH_COST = 40  # That search costs as much as a full scan of this many of the smallest boxes.


class Grade(IntEnum):
    """How an observation's score compares with the threshold of its class."""

    WEAK = 1  # enough to follow a known object, but not to report a new one
    FOUND = 2  # at the threshold, so the detector alone would report it
    CLEAR = 3  # enough to report a new object at once
    CERTAIN = 4  # enough to be believed on the edge of a larger object


class CentredBox(NamedTuple):
    """A box by its centre."""

    x: float
    y: float
    width: float
    height: float

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    def share_inside(self, other: "CentredBox") -> float:
        """The share of this box's area that lies in the other."""
        across = (self.width + other.width) / 2 - abs(self.x - other.x)
        down = (self.height + other.height) / 2 - abs(self.y - other.y)
        if across <= 0 or down <= 0:
            return 0.0
        return (
            min(across, self.width, other.width)
            * min(down, self.height, other.height)
            / (self.width * self.height)
        )

    def reaches_edge(self, outer: "CentredBox") -> bool:
        across = (outer.width - self.width) / 2 - abs(self.x - outer.x)
        return min(across, (outer.height - self.height) / 2 - abs(self.y - outer.y)) < 0.5


class Observation(NamedTuple):
    """A detection. Its (points, 2) landmarks are offsets from the box's centre, in box sizes."""

    box: CentredBox
    score: float
    grade: Grade
    angle: float
    label: str
    landmarks: NDArray[np.float64]


class FrameSearch:
    """A detector with a run's settings. It reports down to `WEAK` of the threshold.

    points: how many landmarks the model gives.
    """

    def __init__(
        self,
        detector: Detector,
        min_size: float | None,
        threshold: float | None,
        max_size: float | None,
        scale_factor: float | None,
        angles: str | Sequence[float] | None,
        roi: ArrayLike | None,
    ) -> None:
        thresholds = detector.thresholds
        if threshold is not None:
            require_number("threshold", threshold, 0, 1)
            thresholds = dict.fromkeys(thresholds, threshold)
        self._floors = {label: _floors(each) for label, each in thresholds.items()}
        self._detector, self._angles, self._roi = detector, angles, roi
        self._sizes = Sizes(min_size, max_size, scale_factor)
        self._smallest = min_size or min(detector.default_min_size, max_size or math.inf)
        self._factor = scale_factor or detector.cascade.scan.scale_factor
        self._least = min(floors[0] for floors in self._floors.values())
        self.points = 0

    def everywhere(self, pixels: Pixels) -> list[Observation]:
        settings: Any = self._sizes._asdict() | {"angles": self._angles, "roi": self._roi}
        return self._observations(self._detector.detect(pixels, threshold=self._least, **settings))

    def is_cheaper_around(self, pixels: Pixels, count: int) -> bool:
        """Whether searching around so many objects takes less time than a full scan."""
        area = sum(width * height for _, _, width, height in self._regions(pixels))
        return count * SEARCH_COST < area / self._smallest**2

    def around(self, pixels: Pixels, boxes: Sequence[CentredBox]) -> list[Observation]:
        """The objects of about each box's size and place, each once."""
        pairs = product(self._regions(pixels), boxes)
        found = [seen for region, box in pairs for seen in self._near(pixels, region, box)]
        distinct: list[Observation] = []
        for seen in sorted(found, key=lambda seen: -seen.score):
            if not any(_coincide(seen.box, other.box) for other in distinct):
                distinct.append(seen)
        return distinct

    def _regions(self, pixels: Pixels) -> list[Region]:
        """The left, top, width and height of each part of the frame that is searched."""
        return [(x, y, u - x, v - y) for x, y, u, v in region_edges(self._roi, pixels.shape)]

    def _near(self, pixels: Pixels, region: Region, box: CentredBox) -> list[Observation]:
        """What a full scan of one region would find around a box."""
        x, y, columns, rows = region
        whole = CentredBox(x + columns / 2, y + rows / 2, columns, rows)
        if not box.share_inside(whole):
            return []
        # Sizes are rungs of the full scan's ladder, so that the detector's plans are used again.
        shorter, longer = sorted((box.width, box.height))
        # A box that an edge cuts off is smaller than its object.
        cut_off = box.reaches_edge(whole)
        low = self._rung(shorter / SIZE_CHANGE, math.floor)
        high = 1.001 * self._rung(SIZE_CHANGE * (longer if cut_off else shorter), math.ceil)
        high = min(high, self._sizes.max_size or high)
        sides = (longer, longer) if cut_off else (box.width, box.height)
        width, height = (round(SURROUNDINGS * self._rung(side, round)) for side in sides)
        width, height = min(width, columns), min(height, rows)
        left = max(x, min(round(box.x - width / 2), x + columns - width))
        top = max(y, min(round(box.y - height / 2), y + rows - height))
        part = CentredBox(left + width / 2, top + height / 2, width, height)
        sizes = Sizes(min(low, high), high, self._sizes.scale_factor)
        roi, area = (left, top, width, height), columns * rows
        found = detect_part(self._detector, pixels, roi, area, sizes, self._least, self._angles)
        observations = self._observations(found)
        # The part's own edge cuts off an object that the region holds whole.
        return [
            s for s in observations if not s.box.reaches_edge(part) or s.box.reaches_edge(whole)
        ]

    def _rung(self, size: float, rounding: Any) -> float:
        steps = rounding(math.log(size / self._smallest, self._factor))
        return self._smallest * self._factor ** max(0, steps)

    def _observations(self, found: Detections) -> list[Observation]:
        self.points = found.landmarks.shape[1]
        observations = []
        columns = found.boxes, found.scores, found.angles, found.labels
        for (x, y, width, height), score, angle, label, landmarks in zip(
            *(column.tolist() for column in columns), found.landmarks, strict=True
        ):
            grade = bisect_right(self._floors[label], score)
            if grade and min(width, height) > 0:
                box = CentredBox(x + width / 2, y + height / 2, width, height)
                offsets = (landmarks - box[:2]) / box.size
                observations.append(Observation(box, score, Grade(grade), angle, label, offsets))
        return observations


def _floors(threshold: float) -> tuple[float, ...]:
    """The lowest score of each `Grade`."""
    clear = min(scale_odds(threshold, CLEAR), max(threshold, ALWAYS_CLEAR))
    return scale_odds(threshold, WEAK), threshold, clear, scale_odds(threshold, CERTAIN)


def _coincide(one: CentredBox, other: CentredBox) -> bool:
    """Whether two searches that overlap have found the same object."""
    return min(one.share_inside(other), other.share_inside(one)) > 0.45
