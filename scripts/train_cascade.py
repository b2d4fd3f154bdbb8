"""Train one of the shipped pure cascades. `train_faces.py` trains the models with a verifier.

    python scripts/train_cascade.py cascade --data DATA
    python scripts/train_cascade.py cascade --positives WebFaces_GroundThruth.txt \
        --images Caltech_WebFaces --backgrounds PHOTOS --output faces.json

DATA is laid out as datasets/README.md says. The same command resumes after an interruption.
"""

import argparse
import csv
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import vjdetect
from vjdetect.cli.options import report_error
from vjdetect.cli.train import training_progress
from vjdetect.formats.annotations import Dataset, Picture, read_annotations
from vjdetect.training.presets import PRESETS

# Each shipped model and its preset.
MODELS = {"cascade": "thorough", "paper": "paper"}
MIN_SIZE = 24
# FairFace's every tenth picture is kept from training altogether, for `fairness.py`.
WITHHELD = slice(0, None, 10)


def frame_heads(picture: Picture, most_roll: float, most_turn: float) -> Picture:
    """Slide each box away from where the nose points, and ignore faces too far rolled or turned.

    The eyes and the mouth of a turned head lie at its edge, so a box around them would be half
    background. A turn is the nose's distance from the midline, in box widths.
    """
    if picture.landmarks is None:
        return picture
    left, right, nose, mouth = np.moveaxis(picture.landmarks, 1, 0)
    eyes = (left + right) / 2
    roll = np.arctan2(*(mouth - eyes).T)
    turn = np.nan_to_num((nose - (eyes + mouth) / 2)[:, 0] / picture.boxes[:, 2])
    boxes = picture.boxes.copy()
    boxes[:, 0] -= boxes[:, 2] * np.sign(turn) * (np.abs(turn) - 0.04).clip(0, 0.15)
    beyond = (np.abs(roll) > np.radians(most_roll)) | (np.abs(turn) > most_turn)
    return replace(picture, boxes=boxes, ignore=picture.ignore | beyond)


def read_faces(path: Path, images: Path | None, model: str) -> Dataset:
    """The labelled faces, framed for the model; the paper's detector is for frontal faces."""
    faces = read_annotations(path, images=images)
    limits = (20, 0.1) if model == "paper" else (45, 1)
    return replace(faces, pictures=[frame_heads(picture, *limits) for picture in faces.pictures])


def public_faces(data: Path, model: str) -> list[Dataset]:
    """Caltech's web faces, and FairFace without its withheld part."""
    caltech = read_faces(data / "caltech-web-faces" / "faces.csv", None, model)
    if model == "paper":  # Its window takes in the face's surroundings, which tight crops lack.
        return [caltech]
    labels = data / "fairface" / "faces.csv"
    fairface, people = read_faces(labels, None, model), read_people(labels)
    del fairface.pictures[WITHHELD]
    # A source of its own gets more windows for each face. Without that, this group lags most.
    sources: dict[bool, list[Picture]] = {False: [], True: []}
    for picture in fairface.pictures:
        if not picture.ignore.all():
            sources[people[picture.path.name]["race"] == "Black"].append(picture)
    return [caltech, *(replace(fairface, pictures=pictures) for pictures in sources.values())]


def read_people(labels: Path) -> dict[str, dict[str, str]]:
    """FairFace's row for each file name."""
    with labels.open(newline="") as file:
        return {Path(row["image"]).name: row for row in csv.DictReader(file)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", choices=MODELS, nargs="?", default="cascade")
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    parser.add_argument("--positives", type=Path, action="append", default=[], help="face labels")
    parser.add_argument("--images", type=Path, help="where the pictures of --positives are")
    parser.add_argument("--backgrounds", type=Path, action="append", default=[])
    parser.add_argument("--output", type=Path, help="default: models/MODEL.json")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not options.data and not options.positives:
        parser.error("give --data or --positives")

    positives = [read_faces(path, options.images, options.model) for path in options.positives]
    if options.data:
        positives += public_faces(options.data, options.model)
        options.backgrounds.append(options.data / "backgrounds")
    recipe = PRESETS[MODELS[options.model]]
    recipe = replace(recipe, scan=replace(recipe.scan, min_size=MIN_SIZE))
    output = options.output or Path(__file__).parents[1] / "models" / f"{options.model}.json"
    with training_progress() as progress:
        vjdetect.train(
            positives,
            options.backgrounds,
            output,
            preset=recipe,
            false_positives=recipe.false_positives,
            seed=options.seed,
            progress=progress,
        )


if __name__ == "__main__":
    try:
        main()
    except (vjdetect.InputError, OSError) as error:
        report_error(error)
        sys.exit(1)
