"""Our models and their peers behind one interface, and how they are timed and scored."""

import csv
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import best_times
from yunet import YuNet

import vjdetect
from vjdetect.data import haarcascades
from vjdetect.evaluation.results import Result
from vjdetect.formats.annotations import read_annotations
from vjdetect.formats.images import read_picture

MODELS = "fast", "default", "accurate", "cascade", "paper"
MIN_SIZE = 24
ALT2 = haarcascades + "haarcascade_frontalface_alt2.xml"
YUNET_SCALES = {"YuNet": 1, "YuNet at 0.7": 0.7, "YuNet at half": 1 / 2, "YuNet at a third": 1 / 3}
# YuNet's threshold for whole curves, and the one in its authors' examples.
YUNET_LOWEST, YUNET_USUAL = 0.3, 0.6

# From BGR pixels to rows of x, y, width, height, score, and the x and y of any landmarks.
Finder = Callable[[Any], Any]


def read_bgr(path: Path) -> Any:
    pixels = read_picture(path)[0]
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)


def ours(model: str, threads: int = 1, **options: Any) -> Finder:
    detect = vjdetect.Detector(model, threads).detect

    def find(bgr: Any) -> Any:
        found = detect(bgr, bgr=True, **options)
        points = found.landmarks.reshape(len(found), 2 * found.landmarks.shape[1])
        return np.concatenate([found.boxes, found.scores[:, None], points], 1)

    return find


def stock(classifier: Any, neighbours: int) -> Finder:
    """One of OpenCV's cascades. Its boxes are ranked by their neighbours."""

    def find(bgr: Any) -> Any:
        boxes, counts = classifier.detectMultiScale2(bgr, 1.1, neighbours, minSize=(MIN_SIZE,) * 2)
        return np.column_stack([np.reshape(boxes, (-1, 4)), counts])

    return find


def finders(data: Path, *, whole_curves: bool, threads: int = 1) -> dict[str, Finder]:
    """Every detector, at its usual threshold or, for whole curves, far below it."""
    cv2.setNumThreads(threads)
    found = {name: ours(name, threads, threshold=0 if whole_curves else None) for name in MODELS}
    for name, scale in YUNET_SCALES.items():
        found[name] = YuNet(data, scale, YUNET_LOWEST if whole_curves else YUNET_USUAL, threads)
    module: Any = cv2
    neighbours = 1 if whole_curves else 3
    return found | {
        "OpenCV alt2": stock(module.CascadeClassifier(ALT2), neighbours),
        "alt2 in vjdetect": stock(vjdetect.CascadeClassifier(ALT2, threads=threads), neighbours),
    }


def milliseconds(
    runs: Mapping[str, Finder], pictures: Sequence[Any], repeats: int
) -> dict[str, float]:
    """The mean over the pictures, from the best of some passes."""

    def search_all(find: Finder) -> None:
        for picture in pictures:
            find(picture)

    for find in runs.values():
        find(cv2.resize(pictures[0], (96, 96)))
    best = best_times({name: partial(search_all, find) for name, find in runs.items()}, repeats)
    return {name: 1000 * seconds / len(pictures) for name, seconds in best.items()}


def score(labels: Path, find: Finder, images: Path | None = None) -> Result:
    """The detector's result on a benchmark, by that benchmark's own rule."""
    with tempfile.TemporaryDirectory() as folder:
        with (table := Path(folder, "found.csv")).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "x", "y", "width", "height", "score"])
            for picture in read_annotations(labels, images=images).pictures:
                writer.writerows([picture.path, *row[:5]] for row in find(read_bgr(picture.path)))
        return vjdetect.evaluate(labels, detections=table, images=images)[0]
