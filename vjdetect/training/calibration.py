"""The finished cascade on the held-out photos: its default threshold and its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade, score_to_odds
from ..detection.detector import Detector
from ..evaluation.curves import average_precision
from ..evaluation.matching import FALSE, HIT, IGNORED, box_overlaps, match_boxes
from ..threads import run_tasks
from .mining import MOST_OVERLAP
from .photos import Photo


class HeldOut(NamedTuple):
    """Recall and false positives are at the calibrated threshold."""

    photos: int
    objects: int
    recall: float
    false_positives: int
    average_precision: float


class Trial(NamedTuple):
    """One photo's detections, as evidence and outcome, and its number of objects."""

    evidence: NDArray[np.float64]
    outcomes: NDArray[np.int8]
    objects: int


def try_photo(detector: Detector, photo: Photo) -> Trial:
    """A crop is padded by repeating its edges, and only its object counts."""
    cascade, picture = detector.cascade, photo.picture
    smallest = cascade.default_min_size()
    grey, factor = photo.read(smallest / min(cascade.box))
    boxes, smallest = picture.boxes / factor, smallest / factor
    if photo.is_crop:
        pad = max(grey.shape) // 4
        grey, boxes = np.pad(grey, pad, "edge"), boxes + np.array([pad, pad, 0, 0])
        smallest = max(photo.objects[:, 2:].min() / factor / 1.6, min(cascade.box) / 2)
    ignore = picture.ignore | (boxes[:, 2:].min(1) < 0.8 * smallest)
    found = detector.detect(grey, smallest, 0)
    outcomes = match_boxes(found.boxes, found.scores, replace(picture, boxes=boxes, ignore=ignore))
    excused = (box_overlaps(found.boxes, boxes, picture.crowd)[:, ignore] > MOST_OVERLAP).any(1)
    outcomes[(outcomes == FALSE) & (excused | photo.is_crop)] = IGNORED
    evidence = cascade.scan.evidence * score_to_odds(found.scores)
    return Trial(evidence, outcomes, int((~ignore).sum()))


def calibrate(
    cascade: Cascade, photos: Sequence[Photo], false_positives: float, threads: int
) -> tuple[Cascade, HeldOut]:
    """Scale the scores so that 0.5 lets through at most `false_positives` for each photo."""
    detector = Detector(cascade, 1)
    trials = run_tasks(lambda index: try_photo(detector, photos[index]), len(photos), threads)
    evidence = np.concatenate([np.zeros(0), *(trial.evidence for trial in trials)])
    outcomes = np.concatenate([np.zeros(0), *(trial.outcomes for trial in trials)])
    objects = sum(trial.objects for trial in trials)
    allowed = int(false_positives * sum(not photo.is_crop for photo in photos))
    hits, false = np.sort(evidence[outcomes == HIT]), -np.sort(-evidence[outcomes == FALSE])

    # Just above the first false positive too many; but where the classes are far apart, up to
    # a quarter of what weak objects score, for the backgrounds that nobody has seen.
    bar = false[allowed] * 1.001 if len(false) > allowed else 1e-3
    if len(hits):
        bar = max(bar, np.quantile(hits, 0.03) / 4)
    scan = replace(cascade.scan, evidence=float(f"{bar:.6g}"), threshold=0.5)
    result = HeldOut(
        len(photos),
        objects,
        round(float((hits >= bar).sum()) / max(objects, 1), 4),
        int((false >= bar).sum()),
        round(average_precision(evidence, outcomes, objects), 4),
    )
    return replace(cascade, scan=scan), result
