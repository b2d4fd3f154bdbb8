"""The photos that `prepare_faces.py` labelled, split into parts to learn from and to keep back."""

import csv
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vjdetect.formats.annotations import Dataset, Picture
from vjdetect.training.photos import Photo
from vjdetect.training.verifier.examples import Scene, read_scene

Part = Literal["training", "held out", "withheld"]
# FairFace's crops show one large face each, and are decoded at a quarter of their size.
CROPS, CROP_SHRINK = "fairface", 4
# Photos of these sources have 1,024 pixels a side, and are halved to fit in memory.
SHRINK = {CROPS: CROP_SHRINK, "openimages": 2, "animals": 2}


def part_of(path: Path, source: str) -> Part:
    """A tenth of the photos choose thresholds. FairFace's tenth is for `fairness.py` alone."""
    if source == CROPS:
        return "withheld" if int(path.stem) % 10 == 0 else "training"
    return "held out" if zlib.crc32(path.name.encode()) % 10 == 0 else "training"


def read_rows(labels: Path, part: Part) -> dict[Path, NDArray[np.float64]]:
    """Each photo's (n, 15) rows: a box, whether it is ignored, and five points."""
    rows: dict[Path, list[list[str]]] = defaultdict(list)
    with labels.open(newline="") as file:
        for name, *cells in list(csv.reader(file))[1:]:
            rows[labels.parent / name] += [cells] if cells[0] else []
    return {
        path: np.array(cells, np.float64).reshape(-1, 15)
        for path, cells in rows.items()
        if part_of(path, labels.stem) == part
    }


def picture_of(path: Path, rows: NDArray[np.float64]) -> Picture:
    ignore, crowd = rows[:, 4] > 0, np.zeros(len(rows), bool)
    return Picture(path, rows[:, :4], ignore, [str(path)] * len(rows), None, None, crowd)


def read_datasets(prepared: Path, part: Part) -> list[Dataset]:
    """One data set for each source, for training a cascade."""
    return [
        Dataset(labels, "csv", [picture_of(*photo) for photo in read_rows(labels, part).items()])
        for labels in sorted(prepared.glob("*.csv"))
    ]


def read_scenes(prepared: Path, part: Part, pattern: str = "*") -> list[Scene]:
    """The decoded photos with their landmarks, for training a verifier."""
    return [
        read_scene(
            Photo(picture_of(path, rows), source),
            shrink=SHRINK.get(labels.stem, 1),
            is_crop=labels.stem == CROPS,
            landmarks=rows[:, 5:].reshape(-1, 5, 2),
        )
        for source, labels in enumerate(sorted(prepared.glob(f"{pattern}.csv")))
        for path, rows in read_rows(labels, part).items()
    ]
