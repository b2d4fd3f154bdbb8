"""Recall by race, gender and age on the FairFace crops that training never saw, for the cards.

    python scripts/fairness.py --prepared PREPARED --people fairface_label_train.csv [--grey]
    python scripts/fairness.py --data DATA

The first is for the models of `train_faces.py`, and the second for `cascade`. Each crop is padded
by repeating its edges and searched at the model's own settings and threshold. A hit overlaps the
face's model-labelled box by a half. The groups are FairFace's own labels.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from face_data import CROP_SHRINK, CROPS, picture_of, read_rows
from train_cascade import WITHHELD

import vjdetect
from vjdetect.evaluation.matching import HIT, match_boxes
from vjdetect.formats.annotations import Picture, read_annotations
from vjdetect.formats.images import read_picture

PADDING = 24
# Two of the published age groups have been through a spreadsheet.
AGES = {"03-Sep": "3-9", "Oct-19": "10-19", "more than 70": "70+"}


def found_by(
    detectors: list[vjdetect.Detector], picture: Picture, shrink: int, grey: bool
) -> list[bool]:
    pixels, factor = read_picture(picture.path, shrink=shrink, grey=grey)
    padded = np.pad(pixels, [(PADDING, PADDING)] * 2 + [(0, 0)] * (pixels.ndim - 2), "edge")
    hits = []
    for found in (detector.detect(padded) for detector in detectors):
        boxes = (found.boxes - np.array([PADDING, PADDING, 0, 0])) * factor
        hits.append(bool((match_boxes(boxes, found.scores, picture) == HIT).any()))
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*")
    parser.add_argument("--prepared", type=Path)
    parser.add_argument("--people", type=Path, help="FairFace's own list")
    parser.add_argument("--grey", action="store_true", help="take the colour away")
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    if options.data:
        table, models, shrink = options.data / CROPS / "faces.csv", ["cascade"], 1
        pictures = read_annotations(table).pictures[WITHHELD]
    elif options.prepared and options.people:
        table, models, shrink = options.people, ["fast", "default", "accurate"], CROP_SHRINK
        withheld = read_rows(options.prepared / f"{CROPS}.csv", "withheld")
        pictures = [picture_of(*photo) for photo in withheld.items()]
    else:
        parser.error("give --prepared and --people, or --data")
    with table.open(newline="") as file:
        rows = {Path(next(iter(row.values()))).name: row for row in csv.DictReader(file)}
    people = [rows[picture.path.name] for picture in pictures]
    groups = {"all": np.ones(len(people), bool)}
    for column in ("race", "gender", "age"):
        values = np.array([AGES.get(person[column], person[column]) for person in people])
        names = sorted(set(values), key=lambda name: name.partition("-")[0].rstrip("+").zfill(2))
        groups |= {str(name): values == name for name in names}
    models = options.models or models
    detectors = [vjdetect.Detector(model, 1) for model in models]
    found = np.array([found_by(detectors, picture, shrink, options.grey) for picture in pictures])
    print("| group | faces |", " | ".join(f"`{model}`" for model in models), "|")
    print("|" + " --- |" * (2 + len(models)))
    for name, among in groups.items():
        print(f"| {name} | {among.sum()} |", *(f"{r:.3f} |" for r in found[among].mean(0)))


if __name__ == "__main__":
    main()
