"""The finished model on the held-out photos: its default thresholds and its result."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade, score_to_odds
from ..detection.detector import Detections, Detector
from ..evaluation.curves import average_precision
from ..evaluation.matching import FALSE, HIT, IGNORED, box_overlaps, match_boxes
from ..formats.annotations import Picture
from ..threads import run_tasks
from .mining import MOST_OVERLAP
from .photos import Photo
from .thresholds import Aim, Ranking, choose_thresholds


class Result(NamedTuple):
    """How a class did on the held-out photos. `found` and `false_positives` are at 0.5."""

    objects: int
    found: int
    false_positives: int
    average_precision: float

    def __str__(self) -> str:
        return (
            f"{self.found / max(self.objects, 1):.1%} of {self.objects:,} objects found, with"
            f" {self.false_positives:,} false positives; average precision"
            f" {self.average_precision:.3f}"
        )


class Calibrated(NamedTuple):
    """A model whose thresholds are set, and the result of each class, or of its only one."""

    model: Cascade
    results: list[Result]

    @property
    def overall(self) -> Result:
        """The sums, and the mean average precision of the classes that have objects."""
        objects, found, false_positives, _ = map(sum, zip(*self.results, strict=True))
        each = [result.average_precision for result in self.results if result.objects]
        return Result(objects, found, false_positives, sum(each) / max(len(each), 1))

    def record(self) -> dict[str, Any]:
        """The overall result, as the model file keeps it."""
        overall = self.overall
        return {
            "objects": overall.objects,
            "recall": round(overall.found / max(overall.objects, 1), 4),
            "false_positives": overall.false_positives,
            "average_precision": round(overall.average_precision, 4),
        }


def search_photo(detector: Detector, photo: Photo) -> tuple[Detections, Picture]:
    """Every detection, and the photo's labels with the objects too small to find as ignored.

    A crop is padded by repeating its edges, and is searched at the size of its object.
    """
    pixels, picture = photo.read(grey=not detector.reads_colour)[0], photo.picture
    if not photo.is_crop or detector.cascade.scan.max_size:
        small = picture.boxes[:, 2:].min(1) < 0.8 * detector.default_min_size
        return detector.detect(pixels, threshold=0), replace(picture, ignore=picture.ignore | small)
    pad = max(pixels.shape[:2]) // 4
    pixels = np.pad(pixels, [(pad, pad), (pad, pad), (0, 0)][: pixels.ndim], "edge")
    smallest = max(photo.objects[:, 2:].min() / 1.6, min(detector.cascade.box) / 2)
    found = detector.detect(pixels, smallest, 0)
    return replace(found, boxes=found.boxes - (pad, pad, 0, 0)), picture


def rank_detections(model: Cascade, photos: Sequence[Photo], threads: int) -> list[Ranking]:
    """What the model finds in the photos, for each of its classes or for its only one."""
    detector = Detector(model, 1)
    searched = run_tasks(lambda index: search_photo(detector, photos[index]), len(photos), threads)

    def rank(name: str | None) -> Ranking:
        scores, outcomes, objects = [np.zeros(0)], [np.zeros(0, np.int8)], 0
        for photo, (found, picture) in zip(photos, searched, strict=True):
            if name is not None:
                found, picture = found.take(found.labels == name), picture.of_class(name)
            scores.append(found.scores)
            outcomes.append(_outcomes(found, picture, photo.is_bare_crop))
            objects += int((~picture.ignore).sum())
        owners = np.repeat(np.arange(len(photos)), [len(each) for each in scores[1:]])
        log_odds = np.log(score_to_odds(np.concatenate(scores).clip(1e-13, 1 - 1e-13)))
        return Ranking(log_odds, np.concatenate(outcomes), owners, objects)

    return [rank(name) for name in model.classes or [None]]


def _outcomes(found: Detections, picture: Picture, is_crop: bool) -> NDArray[np.int8]:
    """What lies on an ignored box is no false positive, nor is anything in a crop."""
    outcomes = match_boxes(found.boxes, found.scores, picture)
    overlaps = box_overlaps(found.boxes, picture.boxes, picture.crowd)
    excused = (overlaps[:, picture.ignore] > MOST_OVERLAP).any(1)
    outcomes[(outcomes == FALSE) & (excused | is_crop)] = IGNORED
    return outcomes


def calibrate(model: Cascade, photos: Sequence[Photo], aim: Aim, threads: int) -> Calibrated:
    """Scale the scores of each class so that 0.5 is the threshold that meets the aim."""
    rankings = rank_detections(model, photos, threads)
    pictures = sum(not photo.is_bare_crop for photo in photos)
    thresholds = choose_thresholds(rankings, aim, pictures)
    results = [
        Result(
            each.objects,
            int((each.scores(HIT) >= bar).sum()),
            int((each.scores(FALSE) >= bar).sum()),
            average_precision(each.log_odds, each.outcomes, each.objects),
        )
        for each, bar in zip(rankings, thresholds, strict=True)
    ]
    return Calibrated(with_thresholds(model, thresholds), results)


def with_thresholds(model: Cascade, log_odds: Sequence[float]) -> Cascade:
    """The model in which what had these log-odds scores 0.5."""
    scan, verifier = replace(model.scan, threshold=0.5), model.verifier
    if verifier is None:
        evidence = min(max(scan.evidence * math.exp(log_odds[0]), 1e-6), 1e9)
        return replace(model, scan=replace(scan, evidence=float(f"{evidence:.6g}")))
    if not verifier.classes:
        *earlier, last = verifier.steps
        bias, floor = (round(value - log_odds[0], 4) for value in (last.bias, last.floor))
        steps = *earlier, replace(last, bias=bias, floor=floor)
        return replace(model, scan=scan, verifier=replace(verifier, steps=steps))
    biases = np.subtract(verifier.class_biases or 0, log_odds).round(4)
    return replace(model, scan=scan, verifier=replace(verifier, class_biases=(*biases.tolist(),)))
