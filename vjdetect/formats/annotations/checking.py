"""Checking the gathered labels against their pictures, the same way for every format."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ...errors import InputError
from .classes import ClassMap, list_names
from .collecting import Box, Collector, Entry
from .dataset import Picture
from .locating import fold

MAX_COORDINATE = 1e7


class Checker:
    """Makes a `Picture` of each entry. `empty` counts the boxes of no size that were skipped."""

    def __init__(self, collector: Collector, classes: ClassMap) -> None:
        self.empty = 0
        self._report = collector.report
        self._classes = classes
        self._target = cache(classes.target)
        used = {fold(name) for name in collector.used_classes()}
        self._only = classes.target(min(used)) if len(used) == 1 else None
        boxes = [box for entry in collector.entries for box in entry.boxes]
        self._has_landmarks = any(box.landmarks is not None for box in boxes)
        self._has_ellipses = any(box.ellipse is not None for box in boxes)

    def picture(self, entry: Entry) -> Picture | None:
        """The picture with the boxes that are kept, or None if its labels do not fit it."""
        boxes = [box for box in self._of_classes(entry.boxes) if self._is_sound(box)]
        if not self._fits(entry, boxes):
            return None
        crowd = np.array([box.crowd for box in boxes], bool)
        stated = [(int(width), int(height)) for width, height in entry.stated]
        return Picture(
            Path(entry.path),
            np.array([box.edges for box in boxes], float).reshape(-1, 4),
            np.array([box.ignore or box.crowd for box in boxes], bool),
            [box.origin for box in boxes],
            _stack([box.landmarks for box in boxes], (4, 2)) if self._has_landmarks else None,
            _stack([box.ellipse for box in boxes], (5,)) if self._has_ellipses else None,
            crowd,
            stated[0] if stated else None,
            np.array([box.label for box in boxes], np.str_),
        )

    def _of_classes(self, boxes: list[Box]) -> list[Box]:
        """The boxes of the chosen classes, under their new names."""
        if not self._classes.names:
            return boxes
        kept = []
        for box in boxes:
            if box.label:
                if name := self._target(box.label):
                    kept.append(box._replace(label=name))
            elif box.ignore or box.crowd:
                kept.append(box)
            elif self._only:
                kept.append(box._replace(label=self._only))
            else:
                names = list_names(self._classes.names)
                self._report(box.origin, f"the box has no class; others have {names}")
        return kept

    def _is_sound(self, box: Box) -> bool:
        x, y, width, height = box.edges
        if not all(abs(value) <= MAX_COORDINATE for value in box.edges):
            self._report(box.origin, "the box lies far outside any picture")
        elif min(width, height) > 0:
            return True
        elif min(width, height) == 0:
            self.empty += not box.ignore
        elif not box.ignore:
            cause = f"the box at ({x:g}, {y:g}) has width {width:g} and height {height:g}"
            self._report(box.origin, cause)
        return False

    def _fits(self, entry: Entry, boxes: list[Box]) -> bool:
        """Whether the labels were made for a picture of this size. Only its header is read."""
        if not boxes and not entry.stated:
            return True
        try:
            width, height = entry.size
        except (InputError, OSError):
            return True  # Whoever decodes the picture reports it.
        actual = f"{entry.path} is {width}x{height} when upright"
        for (across, down), origin in entry.stated.items():
            if (across, down) != (width, height):
                self._report(origin, f"labelled at {across:g}x{down:g} pixels, but {actual}")
                return False
        for box in boxes:
            x, y, across, down = box.edges
            if not box.ignore and not (-across < x < width and -down < y < height):
                self._report(box.origin, f"the box at ({x:g}, {y:g}) lies outside; {actual}")
                return False
        return True


def _stack(rows: list[Sequence[float] | None], shape: tuple[int, ...]) -> np.ndarray:
    """An array of the rows, with NaN for those that are None."""
    unknown = [math.nan] * math.prod(shape)
    return np.array([unknown if row is None else row for row in rows], float).reshape(-1, *shape)
