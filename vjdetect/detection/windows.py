"""One cascade on one picture: the windows that pass it at each angle, and their clusters."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..cascade import Cascade
from ..errors import InputError
from ..formats.decoding import MAX_PIXELS
from .grouping import cluster_windows, merge_windows
from .pyramid import pyramid_levels
from .scanner import Plan, Scanner

Floats = NDArray[np.float64]


class Sizes(NamedTuple):
    """The sizes to search; None is the model's own setting."""

    min_size: float | None = None
    max_size: float | None = None
    scale_factor: float | None = None


class Clusters(NamedTuple):
    """Merged windows, best first: their box, summed weight, number, and the angle of the best."""

    boxes: Floats
    evidence: Floats
    counts: NDArray[np.intp]
    angles: Floats


class SlidingWindow:
    """A cascade, ready to run. Threads may share it."""

    def __init__(self, cascade: Cascade, threads: int) -> None:
        self.cascade, self._scanner = cascade, Scanner(cascade, threads)
        self._plan = lru_cache(1024)(self._new_plan)

    def merge(self, grey: NDArray[np.uint8], sizes: Sizes, angles: Sequence[float]) -> Clusters:
        """One cluster for each object, from the windows of all the angles."""
        found = [self._windows(grey, sizes, angle) for angle in angles]
        boxes, evidence, counts, leaders = merge_windows(*joined(found))
        tilts = np.array(angles, np.float64).repeat([len(weights) for _, weights in found])
        return Clusters(boxes, evidence, counts, tilts[leaders])

    def propose(
        self, grey: NDArray[np.uint8], sizes: Sizes, angle: float, overlap: float, least: float
    ) -> Clusters:
        """The clusters with at least this much evidence. One may lie inside another."""
        boxes, evidence, counts, _ = cluster_windows(*self._windows(grey, sizes, angle), overlap)
        evidence /= self.cascade.scan.evidence * self.density(sizes)
        kept = np.count_nonzero(evidence >= least)
        return Clusters(boxes[:kept], evidence[:kept], counts[:kept], np.full(kept, float(angle)))

    def density(self, sizes: Sizes) -> float:
        """How many times as many windows fall on an object as at the model's own scale factor."""
        own = self.cascade.scan.scale_factor
        return math.log(own) / math.log(sizes.scale_factor or own)

    def _new_plan(self, shape: tuple[int, ...], sizes: Sizes) -> Plan:
        return self._scanner.plan(shape, pyramid_levels(shape, self.cascade, *sizes))

    def _windows(
        self, grey: NDArray[np.uint8], sizes: Sizes, angle: float
    ) -> tuple[Floats, Floats]:
        """The box and weight of every window that passes, for objects tilted by `angle`."""
        upright = _turned(grey, angle) if angle else grey
        cascade, plan = self.cascade, self._plan(upright.shape, sizes)
        hits = self._scanner.scan(upright, plan, min_deviation=cascade.scan.min_deviation)
        boxes = hits.boxes
        if angle:
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            centres = boxes[:, :2] + (boxes[:, 2:] - upright.shape[::-1]) / 2
            boxes[:, :2] = (
                centres @ [[cos, -sin], [sin, cos]] + (grey.shape[::-1] - boxes[:, 2:]) / 2
            )
        return boxes, hits.weight


def require_turnable(shape: tuple[int, ...], angles: Sequence[float]) -> None:
    """Refuse angles at which the upright rectangle around the picture is past the pixel limit."""
    height, width = shape[:2]
    for angle in angles:
        cos, sin = abs(math.cos(math.radians(angle))), abs(math.sin(math.radians(angle)))
        if (width * cos + height * sin) * (width * sin + height * cos) > MAX_PIXELS + 1:
            raise InputError(
                f"turned by {angle:g} degrees, this {width}x{height} picture would pass the limit"
                f" of {MAX_PIXELS // 10**6} megapixels"
            )


def _turned(grey: NDArray[np.uint8], angle: float) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(grey).rotate(-angle, Image.Resampling.BILINEAR, expand=True))


def joined(parts: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    """Tuples of arrays, end to end."""
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
