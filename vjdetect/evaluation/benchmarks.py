"""What counts as a hit, and which figures are quoted, on each kind of data set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.annotations import Dataset, Picture
from .ellipses import Framing, continuous_gains, ellipse_overlaps, fit_framing
from .matching import MIN_OVERLAP, Matches, ScoredBoxes, claim_objects, match_by_overlap

FDDB_PICTURES = 2845
CMU_PICTURES, CMU_FACES = 130, 507
CMU_BUDGETS = (0, 10, 31, 50, 65, 78, 95, 167)
# Viola and Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features", CVPR 2001:
# detection rates on CMU+MIT by the number of false positives.
VIOLA_JONES = {10: 0.761, 31: 0.884, 50: 0.914, 65: 0.920, 78: 0.921, 95: 0.929, 167: 0.939}


class Matching(NamedTuple):
    """The matches in each picture. FDDB adds its framing and each detection's continuous gain."""

    matches: list[Matches]
    framing: Framing | None = None
    gains: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Benchmark:
    """The way to score a data set.

    rule: what a hit is, in words.
    budgets: the counts of false positives at which the detection rate is quoted.
    full_size: the number of pictures to which false positives are scaled, if they are.
    min_size: the smallest face to search for, where the benchmark has a custom.
    published: rates from the literature, by detector and budget.
    """

    name: str
    rule: str
    match: Callable[[Sequence[Picture], Sequence[ScoredBoxes]], Matching]
    budgets: tuple[int, ...]
    full_size: int | None = None
    min_size: float | None = None
    published: Mapping[str, Mapping[int, float]] = field(default_factory=dict)


def choose_benchmark(dataset: Dataset) -> Benchmark:
    """CMU+MIT and FDDB have rules of their own; any other labels are matched by overlap."""
    if dataset.format == "cmu":
        faces = sum(count_objects(picture) for picture in dataset.pictures)
        whole = (len(dataset.pictures), faces) == (CMU_PICTURES, CMU_FACES)
        return Benchmark(
            "cmu-mit",
            "A hit has its centre within 30% of the face's width, and a width within 50% of it.",
            _match_landmarks,
            CMU_BUDGETS,
            min_size=20,
            published={"Viola and Jones 2001": VIOLA_JONES} if whole else {},
        )
    if dataset.format == "fddb":
        return Benchmark(
            "fddb",
            "A hit overlaps the face's ellipse by more than 0.5 (IoU).",
            _match_ellipses,
            (50, 100, 285, 1000),
            full_size=FDDB_PICTURES,
        )
    return Benchmark(
        "boxes",
        "A hit overlaps the labelled box by at least 0.5 (IoU).",
        _match_boxes,
        (0, 1, 10, 50, 100, 1000),
    )


def count_objects(picture: Picture) -> int:
    return int(np.count_nonzero(~picture.ignore))


def _match_boxes(pictures: Sequence[Picture], found: Sequence[ScoredBoxes]) -> Matching:
    pairs = zip(pictures, found, strict=True)
    return Matching([match_by_overlap(detections, picture) for picture, detections in pairs])


def _match_landmarks(pictures: Sequence[Picture], found: Sequence[ScoredBoxes]) -> Matching:
    """The rule of Lienhart, Kuranov and Pisarevsky (2002). It holds at any rotation."""
    matches = []
    for picture, (boxes, scores, _) in zip(pictures, found, strict=True):
        marks = np.zeros((0, 4, 2)) if picture.landmarks is None else picture.landmarks
        left, right, _, mouth = marks.transpose(1, 0, 2)
        eyes = (left + right) / 2
        width = 1.2 * (np.linalg.norm(right - left, axis=1) + np.linalg.norm(mouth - eyes, axis=1))
        offset = (boxes[:, :2] + boxes[:, 2:] / 2)[:, None] - (eyes + 0.3 * (mouth - eyes))
        distance = np.linalg.norm(offset, axis=2) / width
        allowed = (distance < 0.3) & (np.abs(boxes[:, 2:3] - width) <= 0.5 * width)
        # An upside-down face counts neither way, however often it is found, like a crowd.
        matches.append(claim_objects(-distance, allowed, scores, picture.ignore, picture.ignore))
    return Matching(matches)


def _match_ellipses(pictures: Sequence[Picture], found: Sequence[ScoredBoxes]) -> Matching:
    """FDDB's rule, after one change of framing for all boxes (Mathias et al. 2014)."""
    faces = [np.zeros((0, 5)) if each.ellipses is None else each.ellipses for each in pictures]
    framing = fit_framing(zip((each.boxes for each in found), faces, strict=True))
    matches, gains = [], []
    for picture, ellipses, (boxes, scores, _) in zip(pictures, faces, found, strict=True):
        overlaps = ellipse_overlaps(framing.apply(boxes), ellipses)
        allowed = overlaps > MIN_OVERLAP
        matches.append(claim_objects(overlaps, allowed, scores, picture.ignore, picture.crowd))
        gains.append(continuous_gains(overlaps[:, ~picture.ignore]))
    return Matching(matches, framing, np.concatenate(gains))
