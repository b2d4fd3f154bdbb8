"""Training as users do it: quick faces, eyes, and a sign from 50 photos.

    python benchmarks/benchmark_training.py --data DIR [--only quick|eyes|sign]

Each line times the whole `vjdetect train` command, once its kernels are compiled.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from signs import write_signs
from timing import print_table

import vjdetect
from vjdetect.data import haarcascades
from vjdetect.evaluation.curves import average_precision
from vjdetect.evaluation.matching import claim_objects
from vjdetect.formats.annotations import Picture, read_annotations
from vjdetect.formats.images import find_images

# An eye's box, and how near a hit's centre must be, in distances between the eyes.
EYE_BOX, EYE_REACH, SMALLEST_EYE = 0.7, 0.25, 20


def train(positives: Path, *options: object) -> tuple[Path, str]:
    model = positives.with_suffix(".json")
    command = [
        sys.executable,
        "-m",
        "vjdetect",
        "train",
        "--positives",
        positives,
        "--output",
        model,
    ]
    start = time.perf_counter()
    subprocess.run([*map(str, command), *map(str, options)], check=True)
    return model, f"{time.perf_counter() - start:.0f}"


def write_labels(path: Path, pictures: Iterable[Picture]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["image", "x", "y", "width", "height", "ignore"])
        for picture in pictures:
            for box, ignore in zip(picture.boxes, picture.ignore, strict=True):
                writer.writerow([picture.path.absolute(), *box.round(2), int(ignore)])
    return path


def eyes_of(picture: Picture) -> Picture:
    """Eyes in place of faces. A face without landmarks becomes a region to ignore."""
    assert picture.landmarks is not None
    eyes = picture.landmarks[~picture.ignore, :2]
    sides = EYE_BOX * np.linalg.norm(eyes[:, 0] - eyes[:, 1], axis=1).clip(1).repeat(2)[:, None]
    boxes = np.hstack([eyes.reshape(-1, 2) - sides / 2, sides, sides])
    unknown = picture.boxes[picture.ignore]
    crowd = np.arange(len(boxes) + len(unknown)) >= len(boxes)
    boxes = np.vstack([boxes, unknown])
    return replace(picture, boxes=boxes, ignore=crowd | (boxes[:, 2] < SMALLEST_EYE), crowd=crowd)


def eye_precision(model: Path | str, pictures: Sequence[Picture]) -> float:
    detector, scores, outcomes = vjdetect.Detector(model), [], []
    for picture in pictures:
        found, boxes = detector.detect(picture.path, SMALLEST_EYE, 0), picture.boxes
        gaps = (
            (found.boxes[:, None, :2] + found.boxes[:, None, 2:] / 2)
            - boxes[:, :2]
            - boxes[:, 2:] / 2
        )
        distance = np.linalg.norm(gaps, axis=2) / boxes[:, 2] * EYE_BOX
        inside = (np.abs(gaps) <= boxes[:, 2:] / 2).all(2)
        allowed = np.where(picture.crowd, inside, distance <= EYE_REACH)
        matches = claim_objects(-distance, allowed, found.scores, picture.ignore, picture.crowd)
        scores.append(found.scores)
        outcomes.append(matches.outcomes)
    objects = sum(int((~picture.ignore).sum()) for picture in pictures)
    return average_precision(np.concatenate(scores), np.concatenate(outcomes), objects)


def quick(data: Path, work: Path) -> tuple[str, ...]:
    pictures = read_annotations(data / "caltech-web-faces" / "faces.csv").pictures
    enough = np.cumsum([(~picture.ignore).sum() for picture in pictures]).searchsorted(1000) + 1
    backgrounds = list(find_images(data / "backgrounds"))[::14][:300]
    (work / "bg.txt").write_text("".join(f"{path.absolute()}\n" for path in backgrounds))
    labels = write_labels(work / "faces.csv", pictures[:enough])
    model, seconds = train(labels, "--backgrounds", work / "bg.txt", "--preset", "quick")
    rate = vjdetect.evaluate(data / "cmu-mit", model)[0].curve.rates([50])[0]
    return "`quick`: 1,000 faces, 300 backgrounds", seconds, f"{rate:.3f} of CMU+MIT at 50 false"


def eyes(data: Path, work: Path) -> tuple[str, ...]:
    faces = read_annotations(data / "caltech-web-faces" / "faces.csv").pictures
    pictures = [eyes_of(picture) for picture in faces]
    held_out = pictures[::8]
    del pictures[::8]
    model, seconds = train(write_labels(work / "eyes.csv", pictures))
    ours, theirs = (
        eye_precision(m, held_out) for m in (model, haarcascades + "haarcascade_eye.xml")
    )
    result = f"AP {ours:.3f} on {len(held_out)} others; `haarcascade_eye.xml` {theirs:.3f}"
    return f"eyes in {len(pictures):,} photos", seconds, result


def sign(data: Path, work: Path) -> tuple[str, ...]:
    backgrounds = list(find_images(data / "backgrounds" / "haartraining"))[::11]
    model, seconds = train(write_signs(work / "train", backgrounds[:250:5], 0))
    del backgrounds[:250:5]
    result = vjdetect.evaluate(write_signs(work / "test", backgrounds[:200], 1), model)[0]
    return (
        "a sign in 50 photos",
        seconds,
        f"AP {result.curve.average_precision():.3f} on 200 others",
    )


def main() -> None:
    cases = {"quick": quick, "eyes": eyes, "sign": sign}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=cases)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        few = list(find_images(options.data / "backgrounds"))[:4]
        train(write_signs(work / "compile", few, 0), "--preset", "quick", "--stages", 1)
        chosen = [cases[options.only]] if options.only else cases.values()
        rows = [case(options.data, work) for case in chosen]
    print_table(["training", "seconds", "result"], rows)


if __name__ == "__main__":
    main()
