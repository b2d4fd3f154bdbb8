"""From a picture to one scored box for each object."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..cascade import Cascade
from ..errors import InputError
from ..formats.images import to_grey
from ..formats.models import ModelSource, load_model
from .grouping import merge_windows
from .pyramid import pyramid_levels, window_boxes
from .scanner import Plan, Scanner

ALL_ANGLES = tuple(range(-160, 181, 20))


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, best first.

    boxes: (N, 4) x, y, width, height. An upright box is cut off at the picture's edge. A turned
        one is the object's own box before it is turned about its centre.
    scores: (N,) between 0 and 1.
    angles: (N,) degrees, counter-clockwise.
    neighbours: (N,) how many windows were merged into each.
    landmarks: (N, 5, 2) x and y of the eyes (left as seen first), the nose and the mouth's
        corners; (N, 0, 2) for a model without landmarks.
    labels: (N,) the class of each; empty strings for a model that names none.
    """

    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]
    angles: NDArray[np.float64]
    neighbours: NDArray[np.int64]
    landmarks: NDArray[np.float64]
    labels: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.scores)


class Detector:
    """A model, ready to search pictures. Threads may share one, and it can be pickled.

    model: the name of a shipped model, or a JSON or OpenCV XML file.
    threads: for each call; None uses every core. It changes no result.
    """

    def __init__(self, model: ModelSource = "default", threads: int | None = None) -> None:
        self.cascade: Cascade = load_model(model)
        self._scanner = Scanner(self.cascade, threads)
        self.threads = self._scanner.threads
        self._plan = lru_cache(1024)(self._new_plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self.cascade, self.threads)

    @property
    def reads_colour(self) -> bool:
        """Whether colour changes what is found. If not, a grey picture saves time."""
        return False

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the model's classes; none for a model of one unnamed class."""
        return ()

    def detect(
        self,
        image: Any,
        min_size: float | None = None,
        threshold: float | None = None,
        *,
        max_size: float | None = None,
        scale_factor: float | None = None,
        angles: Sequence[float] | str | None = None,
        bgr: bool = False,
    ) -> Detections:
        """Search a path, a Pillow image, or a grey or RGB array (BGR with `bgr=True`).

        Sizes are the box's shorter side, in pixels. `angles` are the tilts to try, in degrees
        counter-clockwise, or "all". A setting left as None is the model's own.
        """
        settings = self.cascade.scan
        threshold = settings.threshold if threshold is None else threshold
        if not 0 <= threshold <= 1:
            raise InputError(f"the threshold must be from 0 to 1, not {threshold}")
        turns = _turns(angles)
        grey = to_grey(image, bgr=bgr)
        found = [self._windows(grey, turn, min_size, max_size, scale_factor) for turn in turns]
        boxes, weights = (
            found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        )
        boxes, evidence, counts, leaders = merge_windows(boxes, weights)
        scores = evidence / (evidence + settings.evidence)
        kept = np.count_nonzero(scores >= threshold)
        ends = np.cumsum([len(weights) for _, weights in found])
        tilts = np.array(turns, np.float64)[ends.searchsorted(leaders[:kept], "right")]
        boxes = boxes[:kept]
        corner = np.maximum(boxes[:, :2], 0)
        size = np.minimum(boxes[:, :2] + boxes[:, 2:], grey.shape[::-1]) - corner
        boxes = np.where(tilts[:, None] == 0, np.concatenate([corner, size], 1), boxes)
        landmarks, labels = np.zeros((kept, 0, 2)), np.zeros(kept, np.str_)
        return Detections(boxes, scores[:kept], tilts, counts[:kept], landmarks, labels)

    def _new_plan(self, shape: tuple[int, ...], *sizes: float | None) -> Plan:
        return self._scanner.plan(shape, pyramid_levels(shape, self.cascade, *sizes))

    def _windows(
        self, grey: NDArray[np.uint8], angle: float, *sizes: float | None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The box and weight of every window that passes, for objects tilted by `angle`."""
        upright = grey
        if angle:
            turned = Image.fromarray(grey).rotate(-angle, Image.Resampling.BILINEAR, expand=True)
            upright = np.asarray(turned)
        cascade, plan = self.cascade, self._plan(upright.shape, *sizes)
        hits = self._scanner.scan(upright, plan, min_deviation=cascade.scan.min_deviation)
        boxes = window_boxes(cascade, plan.levels, hits.level, hits.x, hits.y)
        if angle:
            cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
            centres = boxes[:, :2] + (boxes[:, 2:] - upright.shape[::-1]) / 2
            boxes[:, :2] = (
                centres @ [[cos, -sin], [sin, cos]] + (grey.shape[::-1] - boxes[:, 2:]) / 2
            )
        return boxes, window_weights(cascade, hits.score)


def window_weights(cascade: Cascade, sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """The evidence in each window that passed, from its last sum.

    A running sum has heard every tree, so its squared margin is the evidence. A last stage alone
    says little, so there each window counts as one neighbour and its margin breaks ties.
    """
    last = float(cascade.stage_thresholds[-1]) if len(cascade.stage_sizes) else 0.0
    margins = np.maximum(sums - last, 0)
    return (margins + 0.01) ** 2 if cascade.running else 1 + 0.25 * margins / (1 + margins)


def _turns(angles: Sequence[float] | str | None) -> Sequence[float]:
    """Distinct angles above -180 and up to 180."""
    if angles is None:
        return (0,)
    if isinstance(angles, str):
        if angles == "all":
            return ALL_ANGLES
    elif 0 < len(angles) <= 360 and np.isfinite(angles).all():
        return sorted({180 - (180 - float(angle)) % 360 for angle in angles})
    raise InputError(f'angles must be "all" or from 1 to 360 numbers of degrees, not {angles!r}')
