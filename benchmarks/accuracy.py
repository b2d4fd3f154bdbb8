"""The shipped models beside OpenCV's best cascade and YuNet, on photos that none was trained on.

    python benchmarks/accuracy.py --data DIR

The first table has whole curves. The second has spoiled grey copies of FDDB's first fold, with
every detector at its default threshold.
"""

import argparse
import csv
import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from benchmark import ALT2, MIN_SIZE, MODELS, yunet_search
from PIL import Image, ImageFilter
from timing import print_table

import vjdetect
from vjdetect.evaluation.results import Result
from vjdetect.formats.annotations import read_annotations
from vjdetect.formats.images import read_picture, to_grey

# From grey or RGB pixels and the least size to rows of x, y, width, height and score.
Finder = Callable[[Any, int], Any]


def compress(grey: Any) -> Any:
    Image.fromarray(grey).save(file := io.BytesIO(), "JPEG", quality=5)
    return np.array(Image.open(file))


def add_noise(grey: Any) -> Any:
    return (grey + np.random.default_rng(0).normal(0, 20, grey.shape)).clip(0, 255).astype(np.uint8)


SPOILERS: dict[str, Callable[[Any], Any]] = {
    "as they are": np.asarray,
    "15% brightness": lambda grey: np.rint(0.15 * grey).astype(np.uint8),
    "noise of 20 levels": add_noise,
    "blur of 3 px": lambda grey: np.array(
        Image.fromarray(grey).filter(ImageFilter.GaussianBlur(3))
    ),
    "JPEG at quality 5": compress,
}


def finders(data: Path, everything: bool) -> dict[str, Finder]:
    """With `everything`, each reports far below its default threshold."""
    stock: Any = cv2
    alt2, yunet = stock.CascadeClassifier(ALT2), yunet_search(data, 0.1 if everything else 0.9)

    def ours(detector: vjdetect.Detector, pixels: Any, size: int) -> Any:
        found = detector.detect(pixels, size, 0 if everything else None)
        return np.column_stack([found.boxes, found.scores])

    def cascade(pixels: Any, size: int) -> Any:
        grey, least = to_grey(pixels), 1 if everything else 3
        boxes, neighbours = alt2.detectMultiScale2(grey, 1.1, least, minSize=(size, size))
        return np.column_stack([np.reshape(boxes, (-1, 4)), neighbours])

    def network(pixels: Any, _: int) -> Any:
        order = cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR
        faces = yunet(cv2.cvtColor(pixels, order))
        return [] if faces is None else faces[:, [0, 1, 2, 3, -1]]

    found: dict[str, Finder] = {name: partial(ours, vjdetect.Detector(name)) for name in MODELS}
    return found | {"OpenCV alt2": cascade, "YuNet": network}


def score(labels: Path, find: Finder, size: int, spoil: Any = None) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        with (table := Path(folder, "found.csv")).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "x", "y", "width", "height", "score"])
            for picture in read_annotations(labels).pictures:
                pixels = spoil(picture.read_grey()) if spoil else read_picture(picture.path)[0]
                writer.writerows([picture.path, *row] for row in find(pixels, size))
        return vjdetect.evaluate(labels, detections=table)[0]


def curves(data: Path) -> Iterator[list[str]]:
    for name, find in finders(data, everything=True).items():
        cmu, fddb = score(data / "cmu-mit", find, 20), score(data / "fddb", find, MIN_SIZE)
        rates = [cmu.rates[n] for n in (10, 50, 95)], [fddb.rates[n] for n in (100, 1000)]
        yield [name, *(" / ".join(f"{rate:.3f}" for rate in some) for some in rates)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    print_table(["detector", "CMU+MIT at 10 / 50 / 95", "FDDB at 100 / 1,000"], curves(data))

    fold = data / "fddb" / "FDDB-folds" / "FDDB-fold-01-ellipseList.txt"
    defaults = finders(data, everything=False)

    def row(name: str) -> list[str]:
        results = (score(fold, find, MIN_SIZE, SPOILERS[name]) for find in defaults.values())
        points = (result.operating_point for result in results)
        return [name, *(f"{point.recall:.3f} ({point.false_positives})" for point in points)]

    print_table(["recall (false positives)", *defaults], map(row, SPOILERS))


if __name__ == "__main__":
    main()
