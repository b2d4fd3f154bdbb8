"""Greedy matching of one picture's detections to its ground truth.

A hit is a true positive. The method is that of Everingham et al., "The PASCAL Visual Object
Classes (VOC) Challenge" (2010), with COCO's rules for ignored boxes and crowds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..formats.annotations import Picture

HIT, FALSE, IGNORED = 1, 0, -1
MIN_OVERLAP = 0.5
# How many pairs of a detection and an object are looked at in one step. It bounds the memory.
_BLOCK = 1 << 18
# The detections, the objects and the fit of the pairs that may match.
Pairs = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]


class ScoredBoxes(NamedTuple):
    """One picture's detections, best score first: boxes (n, 4), scores (n,) and classes (n,)."""

    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]
    labels: NDArray[np.str_] | None = None


class Matches(NamedTuple):
    """For each detection, HIT, FALSE or IGNORED, and the object that it claimed, or -1."""

    outcomes: NDArray[np.int8]
    objects: NDArray[np.intp]


def box_overlaps(
    boxes: NDArray[np.float64], objects: NDArray[np.float64], crowd: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """(boxes, objects) intersection over union; for a crowd, the share of the box inside it."""
    return _overlaps(boxes[:, None], objects[None], crowd)


def _overlaps(
    first: NDArray[np.float64], second: NDArray[np.float64], crowd: NDArray[np.bool_]
) -> NDArray[np.float64]:
    ends = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    sides = np.maximum(ends - np.maximum(first[..., :2], second[..., :2]), 0)
    shared = sides[..., 0] * sides[..., 1]
    area = first[..., 2] * first[..., 3]
    whole = np.where(crowd, area, area + second[..., 2] * second[..., 3] - shared)
    return np.divide(shared, whole, out=np.zeros(shared.shape), where=whole > 0)


def claim_objects(
    fit: NDArray[np.float64],
    allowed: NDArray[np.bool_],
    scores: NDArray[np.float64],
    ignore: NDArray[np.bool_],
    crowd: NDArray[np.bool_],
) -> Matches:
    """`claim_pairs` for whole (detections, objects) tables of the fit and of what may match."""

    def pairs(block: NDArray[np.intp]) -> Pairs:
        rows, columns = allowed[block].nonzero()
        return block[rows], columns, fit[block[rows], columns]

    return claim_pairs(pairs, scores, ignore, crowd)


def claim_pairs(
    pairs: Callable[[NDArray[np.intp]], Pairs],
    scores: NDArray[np.float64],
    ignore: NDArray[np.bool_],
    crowd: NDArray[np.bool_],
) -> Matches:
    """Let each detection, best score first, claim the free object that it fits best.

    pairs: gives the possible matches of some of the detections.
    An ignored object is claimed only when no other is to be had. A crowd, which is also
    ignored, stays free for further detections.
    """
    outcomes = np.full(len(scores), FALSE, np.int8)
    objects = np.full(len(scores), -1, np.intp)
    taken = np.zeros(len(ignore), bool)
    ranked = np.argsort(-scores, kind="stable")
    step = max(_BLOCK // max(len(ignore), 1), 1)
    for start in range(0, len(ranked), step):
        rows, columns, fit = pairs(ranked[start : start + step])
        free = ~taken[columns]
        rows, columns, fit = rows[free], columns[free], fit[free]
        order = np.lexsort((-fit, ignore[columns], rows, -scores[rows]))
        for detection, wanted in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if objects[detection] < 0 and not taken[wanted]:
                outcomes[detection] = IGNORED if ignore[wanted] else HIT
                objects[detection] = wanted
                taken[wanted] = not crowd[wanted]
    return Matches(outcomes, objects)


def match_by_overlap(found: ScoredBoxes, picture: Picture, *, same_class: bool = True) -> Matches:
    """COCO's rule: a hit overlaps its object by at least a half.

    Detections that have classes claim only objects of the same class, or without `same_class`,
    only objects of another.
    """
    left, top = picture.boxes[:, :2].T
    right, bottom = (picture.boxes[:, :2] + picture.boxes[:, 2:]).T

    def pairs(block: NDArray[np.intp]) -> Pairs:
        x, y, width, height = found.boxes[block].T[..., None]
        touching = (x < right) & (x + width > left) & (y < bottom) & (y + height > top)
        rows, columns = touching.nonzero()
        rows = block[rows]
        overlaps = _overlaps(found.boxes[rows], picture.boxes[columns], picture.crowd[columns])
        allowed = overlaps >= MIN_OVERLAP
        if found.labels is not None:
            names = picture.labels[columns]
            allowed &= ((names == found.labels[rows]) | (names == "")) == same_class
        return rows[allowed], columns[allowed], overlaps[allowed]

    return claim_pairs(pairs, found.scores, picture.ignore, picture.crowd)


def match_boxes(
    boxes: NDArray[np.float64], scores: NDArray[np.float64], picture: Picture
) -> NDArray[np.int8]:
    """HIT, FALSE or IGNORED for each detection, in the order given, by COCO's rule."""
    return match_by_overlap(ScoredBoxes(boxes, scores), picture).outcomes
