"""dlib's HOG detector, trained for each class of a set. It runs in any Python that has dlib.

    python benchmarks/dlib_hog.py JOB.json DETECTIONS.csv

`benchmark_objects.py` writes the job, and reads the times that this prints.
"""

import csv
import json
import sys
import time
from pathlib import Path
from typing import Any

import dlib
import numpy as np
from PIL import Image

# Pictures are scaled so that a class's small objects fill a window of this side, if that enlarges
# them by at most so much. Otherwise the window is smaller.
WINDOW, MOST_ENLARGEMENT = 64, 1.25
FEWEST_OBJECTS = 5


def read(path: str, scale: float) -> Any:
    picture = Image.open(path).convert("RGB")
    size = round(picture.width * scale), round(picture.height * scale)
    return np.array(picture.resize(size, Image.Resampling.BILINEAR))


def train(boxes: dict[str, list[list[float]]]) -> tuple[Any, float]:
    """A detector of the boxes in these pictures, and the scale at which it sees pictures.

    dlib refuses a box that its window cannot match, so each is given the class's median shape,
    and pictures get a margin for the boxes at their edge.
    """
    sizes = np.concatenate(list(boxes.values()))[:, 2:]
    small = np.quantile(np.sqrt(sizes.prod(1)), 0.05)
    scale = min(WINDOW / small, MOST_ENLARGEMENT)
    shape = np.sqrt(np.median(sizes[:, 0] / sizes[:, 1])) ** np.array([1, -1])

    def rectangle(x: float, y: float, width: float, height: float) -> Any:
        centre = WINDOW + scale * np.array([x + width / 2, y + height / 2])
        half = scale * max((width * height) ** 0.5, small) * shape / 2
        return dlib.rectangle(*np.rint([*centre - half, *centre + half - 1]).astype(int).tolist())

    options = dlib.simple_object_detector_training_options()
    options.detection_window_size, options.upsample_limit = round((scale * small) ** 2), 0
    options.C, options.epsilon, options.num_threads = 5, 0.05, 1
    margin = (WINDOW, WINDOW), (WINDOW, WINDOW), (0, 0)
    pictures = [np.pad(read(path, scale), margin, "edge") for path in boxes]
    rectangles = [[rectangle(*box) for box in own] for own in boxes.values()]

    def is_accepted(picture: Any, own: list[Any]) -> bool:
        try:
            dlib.train_simple_object_detector([picture], [own], options)
        except RuntimeError:
            return False
        return True

    try:
        return dlib.train_simple_object_detector(pictures, rectangles, options), scale
    except RuntimeError:  # It does not say which box it cannot match, so each picture is tried.
        options.epsilon, epsilon = 1000, options.epsilon
        kept = [pair for pair in zip(pictures, rectangles, strict=True) if is_accepted(*pair)]
        options.epsilon = epsilon
    print(f"dlib accepts {len(kept)} of {len(pictures)} pictures", file=sys.stderr)
    return dlib.train_simple_object_detector(*map(list, zip(*kept, strict=True)), options), scale


def main() -> None:
    job, output = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    rows, seconds = [], {"training": 0.0, "search": 0.0}
    for name, boxes in job["classes"].items():
        if sum(map(len, boxes.values())) < FEWEST_OBJECTS:
            continue
        start = time.process_time()
        detector, scale = train(boxes)
        seconds["training"] += time.process_time() - start
        print(f"{name}: {seconds['training']:.0f} s so far", file=sys.stderr)
        for path in job["pictures"]:
            picture, start = read(path, scale), time.process_time()
            found = dlib.fhog_object_detector.run_multiple([detector], picture, 0, -1)
            seconds["search"] += (time.process_time() - start) / len(job["pictures"])
            for box, score, _ in zip(*found, strict=True):
                sides = np.array([box.left(), box.top(), box.width(), box.height()]) / scale
                rows.append([path, *sides.round(1), round(1 / (1 + np.exp(-score)), 5), name])
    with output.open("w", newline="") as file:
        csv.writer(file).writerows(
            [["image", "x", "y", "width", "height", "score", "label"], *rows]
        )
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
