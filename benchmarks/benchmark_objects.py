"""Training on labelled sets with default options, scored on each set's own test split.

    python benchmarks/benchmark_objects.py --work DIR SET [SET ...] [--verifier] [--dlib PYTHON]

Models and times are kept in DIR, and what is there is not trained again. Training is timed as the
whole command. The search is timed on one thread from decoded pixels, in turns with a pure cascade
for the set's commonest class. PYTHON is one that has dlib:

    micromamba create -p hog -c conda-forge python dlib numpy pillow
"""

import argparse
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from commands import run
from timing import best_times, print_table

import vjdetect
from vjdetect.formats.annotations import read_test_split, read_training
from vjdetect.formats.images import to_pixels

HEADER = (
    "set", "detector", "mean AP", "least recall", "least precision",
    "training, s", "of CPU", "ms a picture", "against one class",
)  # fmt: skip


def train(labels: Path, model: Path, *options: str) -> list[float]:
    """The wall and CPU seconds that `vjdetect train` takes, or took when it made this model."""
    record = model.with_suffix(".times")
    if not record.exists():
        wall, cpu = time.perf_counter(), sum(os.times()[2:4])
        command = sys.executable, "-m", "vjdetect", "train", "--positives", labels
        run(*command, "--output", model, *options)
        record.write_text(json.dumps([time.perf_counter() - wall, sum(os.times()[2:4]) - cpu]))
    return list(json.loads(record.read_text()))


def run_dlib(python: str, labels: Path, detections: Path) -> dict[str, float]:
    """The CPU seconds of its training, and of its search of a picture for every class."""
    record, job = detections.with_suffix(".times"), detections.with_suffix(".job")
    if not record.exists():
        training = read_training(labels)[0]
        classes = {
            name: {
                str(picture.path): own.boxes[~own.ignore].tolist()
                for picture in training.pictures
                if not (own := picture.of_class(name)).ignore.all()
            }
            for name in training.classes
        }
        pictures = [str(picture.path) for picture in read_test_split(labels).pictures]
        job.write_text(json.dumps({"classes": classes, "pictures": pictures}))
        record.write_bytes(run(python, Path(__file__).with_name("dlib_hog.py"), job, detections))
    return dict(json.loads(record.read_text()))


def accuracy(result: Any) -> list[str]:
    """The mean average precision, and the worst class at its default threshold."""
    points = [each.operating_point for each in result.classes if each.objects]
    points = points or [result.operating_point]
    worst = min(point.recall for point in points), min(point.precision for point in points)
    return [f"{result.average_precision:.3f}", *(f"{value:.2f}" for value in worst)]


def rows(labels: Path, options: argparse.Namespace) -> Iterator[list[str]]:
    pictures = read_test_split(labels).pictures
    commonest = Counter(name for p in pictures for name in p.labels.tolist()).most_common(1)[0][0]
    single = f"{commonest} alone, no verifier"
    kinds = {
        single: ("single", "--no-verifier", *("--label", commonest) * bool(commonest)),
        "default": ("default",),
        **({"`--verifier`": ("deep", "--verifier")} if options.verifier else {}),
    }
    models = {name: options.work / f"{labels.stem}-{kind[0]}.json" for name, kind in kinds.items()}
    training = {name: train(labels, models[name], *kind[1:]) for name, kind in kinds.items()}

    def search(detector: vjdetect.Detector) -> None:
        for picture in pixels:
            detector.detect(picture)

    pixels = [to_pixels(picture.path) for picture in pictures]
    searches = {name: partial(search, vjdetect.Detector(path, 1)) for name, path in models.items()}
    seconds = {name: total / len(pixels) for name, total in best_times(searches, 9).items()}

    def costs(training: list[float], search: float) -> list[str]:
        times = f"{1000 * search:.1f}", f"{search / seconds[single]:.1f}x"
        return [*(f"{each:.0f}" for each in training), *times]

    for name, path in models.items():
        (result,) = vjdetect.evaluate(labels, path, label=commonest if name == single else None)
        yield [labels.stem, name, *accuracy(result), *costs(training[name], seconds[name])]
    if options.dlib:
        detections = options.work / f"{labels.stem}-dlib.csv"
        times = run_dlib(options.dlib, labels, detections)
        (result,) = vjdetect.evaluate(labels, detections=detections, threshold=0.5)
        spent = costs([times["training"]] * 2, times["search"])
        yield [labels.stem, "dlib's HOG", *accuracy(result), *spent]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", type=Path, nargs="+", help="labelled sets with their own splits")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--verifier", action="store_true", help="also train with --verifier")
    parser.add_argument("--dlib", metavar="PYTHON", help="also train dlib's HOG")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    print_table(HEADER, [row for labels in options.sets for row in rows(labels.resolve(), options)])


if __name__ == "__main__":
    main()
