"""Recall by race, gender and age on the FairFace pictures that training never saw.

    python benchmarks/fairness.py --data DIR [MODEL...]

Each crop is padded by repeating its edges and searched at the model's own settings and threshold.
A hit overlaps the face's model-labelled box by a half. The groups are FairFace's own labels.
"""

import argparse
from pathlib import Path

import numpy as np
from timing import print_table
from train_cascade import WITHHELD, read_people

import vjdetect
from vjdetect.evaluation.matching import HIT, match_boxes
from vjdetect.formats.annotations import Picture, read_annotations

PADDING = 24
# Two of the published age groups have been through a spreadsheet.
AGES = {"03-Sep": "3-9", "Oct-19": "10-19", "more than 70": "70+"}


def is_found(detector: vjdetect.Detector, picture: Picture) -> bool:
    found = detector.detect(np.pad(picture.read_grey(), PADDING, "edge"))
    boxes = found.boxes - np.array([PADDING, PADDING, 0, 0])
    return bool((match_boxes(boxes, found.scores, picture) == HIT).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["fast", "default", "accurate"])
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    labels = options.data / "fairface" / "faces.csv"
    pictures = read_annotations(labels).pictures[WITHHELD]
    rows = read_people(labels)
    people = [rows[picture.path.name] for picture in pictures]
    groups = {"all": np.ones(len(people), bool)}
    for column in ("race", "gender", "age"):
        values = np.array([AGES.get(person[column], person[column]) for person in people])
        names = sorted(set(values), key=lambda name: name.partition("-")[0].rstrip("+").zfill(2))
        groups |= {str(name): values == name for name in names}
    detectors = [vjdetect.Detector(model, 1) for model in options.models]
    found = np.array([[is_found(each, picture) for each in detectors] for picture in pictures])
    print_table(
        ["group", "faces", *options.models],
        (
            [name, among.sum(), *(f"{r:.3f}" for r in found[among].mean(0))]
            for name, among in groups.items()
        ),
    )


if __name__ == "__main__":
    main()
