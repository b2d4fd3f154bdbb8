"""Label the public photos, as published, for training the face models.

    python scripts/prepare_faces.py --yunet yunet_n.onnx --caltech CALTECH --fairface FAIRFACE \
        --photos COCO_PHOTOS --photos BACKGROUNDS --output PREPARED

It writes one CSV file for each set and copies no picture. Caltech's eyes and noses are the set's
own. Everything else is model-labelled by YuNet, which needs OpenCV. datasets/README.md says where
the sets are published.
"""

import argparse
import csv
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

POINTS = ("left_eye", "right_eye", "nose", "left_mouth", "right_mouth")
COLUMNS = (
    "image",
    "x",
    "y",
    "width",
    "height",
    "ignore",
    *(f"{p}_{a}" for p in POINTS for a in "xy"),
)
# From the first score YuNet's finding is a face. From the second it is neither face nor background.
SURE, DOUBTFUL = 0.7, 0.35
# The side of our square box, as a share of the size of the box that YuNet gives. It is the median
# ratio of the box that a Caltech face gets from its points.
SIDE = 0.94

Rows = NDArray[np.float64]  # (n, 15): a box, whether it is ignored, and five points


class Labeller:
    """YuNet, with its boxes framed as ours are."""

    def __init__(self, model: Path) -> None:
        self._network: Any = cv2.FaceDetectorYN.create(str(model), "", (32, 32), DOUBTFUL)

    def __call__(self, bgr: NDArray[Any], longest: int, border: int = 0) -> Rows:
        """The faces, best first, on a copy whose longer side is `longest` pixels."""
        scale = longest / max(bgr.shape)
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        copy = cv2.resize(bgr, None, fx=scale, fy=scale, interpolation=how)
        copy = np.pad(copy, ((border, border), (border, border), (0, 0)))
        self._network.setInputSize(copy.shape[1::-1])
        found = self._network.detect(copy)[1]
        found = np.zeros((0, 15)) if found is None else found
        size = found[:, 2:3] ** 0.3 * found[:, 3:4] ** 0.7 / scale
        centres = (found[:, :2] + found[:, 2:4] / 2 - border) / scale
        points, side = (found[:, 4:14] - border) / scale, SIDE * size
        return np.hstack([centres - side / 2, side, side, found[:, 14:] < SURE, points])


def decoded(paths: Iterable[Path]) -> Iterator[tuple[Path, NDArray[Any]]]:
    """Each readable photo that is not a copy of an earlier one."""
    seen = set()
    for path in paths:
        bgr = cv2.imread(str(path))
        if bgr is not None and min(bgr.shape[:2]) >= 32:
            thumbnail = cv2.resize(bgr, (9, 8), interpolation=cv2.INTER_AREA).sum(2, dtype=int)
            if (key := (np.diff(thumbnail) > 0).tobytes()) not in seen:
                seen.add(key)
                yield path, bgr


def with_own_points(rows: Rows, faces: list[NDArray[np.float64]]) -> Rows:
    """YuNet's rows, corrected by Caltech's (4, 2) eyes, nose and mouth centre of each face."""
    missed = []
    for face in faces:
        points = rows[:, 5:].reshape(-1, 5, 2)
        eyes = face[:2][face[:2, 0].argsort()]
        down, across = face[3] - eyes.mean(0), eyes[1] - eyes[0]
        side = max(1.2 * (np.hypot(*across) + np.hypot(*down)), 2.2 * np.hypot(*down), 1)
        errors = np.linalg.norm(points[:, :3] - [*eyes, face[2]], axis=2).mean(1) / side
        if errors.min(initial=1) < 0.25:
            match = errors.argmin()
            rows[match, 4] = 0
            if errors[match] < 0.12:  # Further off, it is usually the set's points that are wrong.
                rows[match, 5:11] = *eyes.ravel(), *face[2]
        else:
            corner = eyes.mean(0) + 0.3 * down - side / 2
            mouth = face[3] + np.outer((-0.4, 0.4), across)
            missed.append([*corner, side, side, side < 16, *eyes.ravel(), *face[2], *mouth.ravel()])
    return np.vstack([rows, *missed])


def label_caltech(folder: Path, label: Labeller) -> Iterator[tuple[Path, Rows]]:
    faces = defaultdict(list)
    for line in (folder / "WebFaces_GroundThruth.txt").read_text().splitlines():
        name, *numbers = line.split()
        faces[name].append(np.array(numbers, np.float64).reshape(4, 2) - 0.5)  # They count from 1.
    for path, bgr in decoded(sorted((folder / "Caltech_WebFaces").glob("*.jpg"))):
        longest = int(np.clip(max(bgr.shape), 256, 640))
        yield path, with_own_points(label(bgr, longest), faces[path.name])


def label_fairface(folder: Path, label: Labeller) -> Iterator[tuple[Path, Rows]]:
    """The training split. Each crop is known to show one face, so a doubtful one counts."""
    for path in sorted((folder / "train").glob("*.jpg"), key=lambda path: int(path.stem)):
        bgr: Any = cv2.imread(str(path))
        rows = label(bgr, 72, border=12)
        rows = rows[rows[:, 2] > 0.55 * len(bgr)][:1]
        if len(rows):
            rows[:, 4] = 0
            yield path, rows


def label_photos(folder: Path, label: Labeller, animals: bool) -> Iterator[tuple[Path, Rows]]:
    """YuNet takes many dogs for people, so among `animals` all that it finds is doubtful."""
    for path, bgr in decoded(sorted(p for p in folder.rglob("*") if p.is_file())):
        rows = label(bgr, min(max(bgr.shape), 800))
        rows[:, 4] = np.maximum(rows[:, 4], animals)
        yield path, rows


def write(path: Path, photos: Iterable[tuple[Path, Rows]]) -> None:
    """A photo without a face has a row with its name alone."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for photo, rows in photos:
            name = os.path.relpath(photo.resolve(), path.parent.resolve())
            cells = [[f"{value:g}" for value in row] for row in rows.round(1)]
            table.writerows([name, *row] for row in cells or [[""] * (len(COLUMNS) - 1)])
    print(f"wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--yunet", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--caltech", type=Path, help="with Caltech_WebFaces/ and its list")
    parser.add_argument("--fairface", type=Path, help="with train/")
    parser.add_argument("--photos", type=Path, action="append", default=[], help="any photos")
    parser.add_argument("--animals", type=Path, action="append", default=[], help="photos of pets")
    parser.add_argument("--output", type=Path, required=True, help="a folder")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    label = Labeller(options.yunet)
    if options.caltech:
        write(options.output / "caltech.csv", label_caltech(options.caltech, label))
    if options.fairface:
        write(options.output / "fairface.csv", label_fairface(options.fairface, label))
    for folder in options.photos + options.animals:
        photos = label_photos(folder, label, folder in options.animals)
        write(options.output / f"{folder.name}.csv", photos)


if __name__ == "__main__":
    main()
