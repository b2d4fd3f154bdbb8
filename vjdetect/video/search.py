"""Running the detector on a whole frame, or only around the objects that are known."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import scale_odds
from ..detection.detector import Detector
from ..errors import require_number

Pixels = NDArray[np.uint8]
Region = Sequence[float]

# Factors on the odds of the threshold.
WEAK = 0.25  # enough to follow a known object, but not to report a new one
CLEAR = 2.0  # enough to report a new object at once
CERTAIN = 4.0  # enough to be believed on the edge of a larger object
ALWAYS_CLEAR = 0.75  # A score this high is clear under any threshold that it reaches.

SURROUNDINGS = 2.4  # the side of the area searched around an object, in its own sides
SIZE_CHANGE = 1.3  # The object may have become this much smaller or larger.
SEARCH_COST = 40  # That search costs as much as a full scan of this many of the smallest boxes.


class Box(NamedTuple):
    """A box by its centre."""

    x: float
    y: float
    width: float
    height: float

    @property
    def size(self) -> float:
        return math.sqrt(self.width * self.height)

    def share_inside(self, other: "Box") -> float:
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

    def touches_edge(self, width: int, height: int) -> bool:
        gap = min(self.x, width - self.x) - self.width / 2
        return min(gap, min(self.y, height - self.y) - self.height / 2) < 0.5


class Sighting(NamedTuple):
    """A detection. Its (points, 2) landmarks are offsets from the box's centre, in box sizes."""

    box: Box
    score: float
    angle: float
    label: str
    landmarks: NDArray[np.float64]


class Search:
    """A detector with a run's settings. It reports down to `WEAK` of the threshold.

    threshold, clear, certain: the scores at which a sighting counts as each.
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
        roi: Sequence[Region] | None,
    ) -> None:
        own = detector.cascade.scan
        self.threshold = own.threshold if threshold is None else threshold
        require_number("threshold", self.threshold, 0, 1)
        self.clear = min(scale_odds(self.threshold, CLEAR), max(self.threshold, ALWAYS_CLEAR))
        self.certain = scale_odds(self.threshold, CERTAIN)
        self._detector, self._roi = detector, roi
        self._sizes = min_size, max_size
        self._smallest = min_size or detector.cascade.default_min_size(max_size)
        self._factor = scale_factor or own.scale_factor
        self._options: dict[str, Any] = {
            "threshold": scale_odds(self.threshold, WEAK),
            "scale_factor": scale_factor,
            "angles": angles,
        }
        self.points = 0

    def everywhere(self, pixels: Pixels) -> list[Sighting]:
        return self._detect(pixels, *self._sizes, self._roi)

    def is_cheaper_around(self, pixels: Pixels, count: int) -> bool:
        """Whether searching around so many objects takes less time than a full scan."""
        return count * SEARCH_COST < pixels.shape[0] * pixels.shape[1] / self._smallest**2

    def around(self, pixels: Pixels, boxes: Sequence[Box]) -> list[Sighting]:
        """The objects of about each box's size and place, each once."""
        found = [seen for box in boxes for seen in self._near(pixels, box)]
        distinct: list[Sighting] = []
        for seen in sorted(found, key=lambda seen: -seen.score):
            if not any(_coincide(seen.box, other.box) for other in distinct):
                distinct.append(seen)
        return distinct

    def _near(self, pixels: Pixels, box: Box) -> list[Sighting]:
        rows, columns = pixels.shape[:2]
        # Sizes are rungs of the full scan's ladder, so that the detector's plans are used again.
        shorter, longer = sorted((box.width, box.height))
        # A box that an edge cuts off is smaller than its object.
        cut_off = box.touches_edge(columns, rows)
        low = self._rung(shorter / SIZE_CHANGE, math.floor)
        high = 1.001 * self._rung(SIZE_CHANGE * (longer if cut_off else shorter), math.ceil)
        high = min(high, self._sizes[1] or high)
        sides = (longer, longer) if cut_off else (box.width, box.height)
        width, height = (round(SURROUNDINGS * self._rung(side, round)) for side in sides)
        left = max(0, min(round(box.x - width / 2), columns - width))
        top = max(0, min(round(box.y - height / 2), rows - height))
        part = pixels[top : top + height, left : left + width]
        roi = self._roi and _within(self._roi, left, top, part.shape[1], part.shape[0])
        if self._roi and not roi:
            return []
        sightings = []
        for seen in self._detect(part, min(low, high), high, roi):
            moved = seen.box._replace(x=seen.box.x + left, y=seen.box.y + top)
            # The part's own edge cuts off an object that the frame holds whole.
            if not seen.box.touches_edge(*part.shape[1::-1]) or moved.touches_edge(columns, rows):
                sightings.append(seen._replace(box=moved))
        return sightings

    def _rung(self, size: float, rounding: Any) -> float:
        steps = rounding(math.log(size / self._smallest, self._factor))
        return self._smallest * self._factor ** max(0, steps)

    def _detect(
        self, pixels: Pixels, low: float | None, high: float | None, roi: Sequence[Region] | None
    ) -> list[Sighting]:
        regions: dict[str, Any] = {"roi": roi} if roi else {}
        found = self._detector.detect(pixels, low, max_size=high, **self._options, **regions)
        self.points = found.landmarks.shape[1]
        sightings = []
        columns = found.boxes, found.scores, found.angles, found.labels
        for (x, y, width, height), score, angle, label, landmarks in zip(
            *(column.tolist() for column in columns), found.landmarks, strict=True
        ):
            if min(width, height) > 0:
                box = Box(x + width / 2, y + height / 2, width, height)
                offsets = (landmarks - box[:2]) / box.size
                sightings.append(Sighting(box, score, angle, label, offsets))
        return sightings


def _within(
    regions: Sequence[Region], left: int, top: int, width: int, height: int
) -> list[Region]:
    """What is left of some regions in a part of the frame, in that part's coordinates."""
    kept: list[Region] = []
    for x, y, across, down in regions:
        right, bottom = min(x + across - left, width), min(y + down - top, height)
        x, y = max(x - left, 0), max(y - top, 0)
        if right - x >= 1 and bottom - y >= 1:
            kept.append((x, y, right - x, bottom - y))
    return kept


def _coincide(one: Box, other: Box) -> bool:
    """Whether two searches that overlap have found the same object."""
    return min(one.share_inside(other), other.share_inside(one)) > 0.45
