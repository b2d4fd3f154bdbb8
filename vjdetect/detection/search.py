"""One model on one picture: the windows that pass its cascade, and what they add up to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..cascade import Cascade, odds_to_score
from ..errors import InputError
from ..formats.decoding import MAX_PIXELS
from .grouping import cluster_windows, merge_windows
from .network import ColourOctaves
from .pyramid import pyramid_levels, window_boxes
from .scanner import Plan, Scanner
from .verification import Candidates, Verification, boxes_of

Floats = NDArray[np.float64]
# A verifier's scores hold as they are for a box that fits this many times into the picture, as a
# face of 24 pixels does into a web photo. A smaller one has more places to be seen in by chance.
USUAL_PLACES = 400
# Windows whose IoU is higher make one candidate, for a verifier that is yet to be trained.
CLUSTER_OVERLAP = 0.4
# Scores stop short of 0 and 1.
MOST_LOG_ODDS = 30


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, best first.

    Attributes:
        boxes: (N, 4) x, y, width, height. An upright box is cut off at the picture's edge. A
            turned one is the object's own box before it is turned about its centre.
        scores: (N,) between 0 and 1.
        angles: (N,) which of the angles tried fits each best, in degrees counter-clockwise.
        neighbours: (N,) how many windows were merged into each.
        landmarks: (N, 5, 2) x and y of the eyes (left as seen first), the nose and the mouth's
            corners; (N, 0, 2) for a model without landmarks.
        labels: (N,) the class of each; empty strings for a model that names none.
    """

    boxes: Floats
    scores: Floats
    angles: Floats
    neighbours: NDArray[np.int64]
    landmarks: Floats
    labels: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, chosen: Any) -> "Detections":
        """Those that an array of indices or of booleans, or a slice, picks."""
        return Detections(*(getattr(self, name)[chosen] for name in _FIELDS))


_FIELDS = [field.name for field in fields(Detections)]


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


class Search:
    """A model, ready to run. Threads may share it."""

    def __init__(self, cascade: Cascade, threads: int) -> None:
        self.cascade, self._scanner = cascade, Scanner(cascade, threads)
        self._plan = lru_cache(1024)(self._new_plan)
        verifier = cascade.verifier
        self.verification = verifier and Verification(verifier, threads)
        self._classes = np.array(verifier.classes if verifier else (), np.str_)

    def find(
        self,
        pixels: NDArray[np.uint8],
        grey: NDArray[np.uint8],
        sizes: Sizes,
        angles: Sequence[float],
        threshold: float,
    ) -> Detections:
        """The objects that score at least `threshold`, with boxes that may reach past the edge."""
        if self.verification:
            found = self._verify(pixels, self.propose(grey, sizes, angles), sizes, angles)
            return found.take(slice(np.count_nonzero(found.scores >= threshold)))
        boxes, evidence, counts, tilts = self._cluster(grey, sizes, angles)
        scores = evidence / (evidence + self.cascade.scan.evidence)
        kept = np.count_nonzero(scores >= threshold)
        nothing = np.zeros((kept, 0, 2)), np.zeros(kept, np.str_)
        return Detections(boxes[:kept], scores[:kept], tilts[:kept], counts[:kept], *nothing)

    def propose(
        self, grey: NDArray[np.uint8], sizes: Sizes, angles: Sequence[float] = (0,)
    ) -> Clusters:
        """The verifier's candidates. Each angle has its own, and one may lie inside another."""
        verifier, scan = self.cascade.verifier, self.cascade.scan
        overlap = verifier.steps[0].overlap if verifier else CLUSTER_OVERLAP
        least = verifier.min_evidence if verifier else 0
        # A finer pyramid puts more windows on the same object.
        density = math.log(scan.scale_factor) / math.log(sizes.scale_factor or scan.scale_factor)
        parts = []
        for angle in angles:
            windows = self._windows(grey, sizes, angle)
            boxes, evidence, counts, _ = cluster_windows(*windows, overlap)
            evidence = evidence / density
            kept = np.count_nonzero(evidence >= least)
            parts.append(
                (boxes[:kept], evidence[:kept], counts[:kept], np.full(kept, float(angle)))
            )
        return Clusters(*_joined(parts))

    def _cluster(self, grey: NDArray[np.uint8], sizes: Sizes, angles: Sequence[float]) -> Clusters:
        found = [self._windows(grey, sizes, angle) for angle in angles]
        boxes, evidence, counts, leaders = merge_windows(*_joined(found))
        ends = np.cumsum([len(weights) for _, weights in found])
        tilts = np.array(angles, np.float64)[ends.searchsorted(leaders, "right")]
        return Clusters(boxes, evidence, counts, tilts)

    def _verify(
        self, pixels: NDArray[np.uint8], clusters: Clusters, sizes: Sizes, angles: Sequence[float]
    ) -> Detections:
        assert self.verification
        verifier, scan = self.verification.verifier, self.cascade.scan
        candidates = Candidates.proposed(clusters.boxes, clusters.angles, clusters.evidence)
        if len(candidates.places):
            candidates = self.verification.run(ColourOctaves([pixels]), candidates)
        places, log_odds, origins, landmarks, classes = candidates

        finer = math.log(scan.scale_factor) / math.log(sizes.scale_factor or scan.scale_factor)
        area = pixels.shape[0] * pixels.shape[1]
        chances = np.maximum(area / USUAL_PLACES / (places[:, 2] * places[:, 3]), 1)
        chances *= len(angles) ** ANGLE_SHARE * max(finer, 1) ** FINER_SHARE
        log_odds = log_odds - verifier.search_penalty * np.log(chances)
        scores = odds_to_score(np.exp(log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)))

        tilts = clusters.angles[origins]
        if len(angles) > 1:
            nearness = np.cos(places[:, 4:] - np.radians(angles))
            tilts = np.array(angles, np.float64)[nearness.argmax(1)]
        labels = self._classes[classes.argmax(1)] if classes.size else np.full(len(places), "")
        landmarks = landmarks.reshape(len(places), verifier.landmarks, 2)
        found = boxes_of(places), scores, tilts, clusters.counts[origins], landmarks, labels
        return Detections(*found).take((-scores).argsort(kind="stable"))

    def _new_plan(self, shape: tuple[int, ...], sizes: Sizes) -> Plan:
        return self._scanner.plan(shape, pyramid_levels(shape, self.cascade, *sizes))

    def _windows(
        self, grey: NDArray[np.uint8], sizes: Sizes, angle: float
    ) -> tuple[Floats, Floats]:
        """The box and weight of every window that passes, for objects tilted by `angle`."""
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        upright = _turned(grey, angle) if angle else grey
        cascade, plan = self.cascade, self._plan(upright.shape, sizes)
        hits = self._scanner.scan(upright, plan, min_deviation=cascade.scan.min_deviation)
        boxes = window_boxes(cascade, plan.levels, hits.level, hits.x, hits.y)
        if angle:
            centres = boxes[:, :2] + (boxes[:, 2:] - upright.shape[::-1]) / 2
            boxes[:, :2] = (
                centres @ [[cos, -sin], [sin, cos]] + (grey.shape[::-1] - boxes[:, 2:]) / 2
            )
        return boxes, window_weights(cascade, hits.score)


ANGLE_SHARE, FINER_SHARE = 1.0, 0.5


def window_weights(cascade: Cascade, sums: Floats) -> Floats:
    """The evidence in each window that passed, from its last sum.

    A running sum has heard every tree, so its squared margin is the evidence. A last stage alone
    says little, so there each window counts as one neighbour and its margin breaks ties.
    """
    last = float(cascade.stage_thresholds[-1]) if len(cascade.stage_sizes) else 0.0
    margins = np.maximum(sums - last, 0)
    return (margins + 0.01) ** 2 if cascade.running else 1 + 0.25 * margins / (1 + margins)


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


def _joined(parts: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    return parts[0] if len(parts) == 1 else tuple(map(np.concatenate, zip(*parts, strict=True)))
