"""What the face models do at their own thresholds when things are not ideal.

    python benchmarks/robustness.py --data DIR [--faceless PHOTOS] [SECTION...]

The sections are spoiled, hidden, eyes, rotated and, with photos that show no face, false.
"""

import argparse
import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from detectors import MODELS, Finder, finders, ours, read_bgr, score
from PIL import Image
from timing import print_table

from vjdetect.evaluation.matching import box_overlaps
from vjdetect.formats.annotations import read_annotations
from vjdetect.formats.images import find_images
from vjdetect.training.covering import draw_masks

FOLD = Path("fddb", "FDDB-folds", "FDDB-fold-01-ellipseList.txt")
COMPARED = *MODELS[:4], "YuNet", "YuNet at half"
# A clear face is at least this large, and the pure cascade gives it at least this score.
CLEAR_SIDE, CLEAR_SCORE = 48, 0.9


def compared(data: Path, whole_curves: bool = False) -> dict[str, Finder]:
    everything = finders(data, whole_curves=whole_curves)
    return {name: everything[name] for name in COMPARED}


def compress(bgr: Any) -> Any:
    Image.fromarray(bgr[..., ::-1]).save(file := io.BytesIO(), "JPEG", quality=5)
    return np.array(Image.open(file))[..., ::-1].copy()


def add_noise(bgr: Any) -> Any:
    return (bgr + np.random.default_rng(0).normal(0, 20, bgr.shape)).clip(0, 255).astype(np.uint8)


SPOILERS: dict[str, Callable[[Any], Any]] = {
    "as they are": np.asarray,
    "grey": lambda bgr: cv2.cvtColor(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "15% brightness": lambda bgr: np.rint(0.15 * bgr).astype(np.uint8),
    "noise of 20 levels": add_noise,
    "blur of 3 px": lambda bgr: cv2.GaussianBlur(bgr, (0, 0), 3),
    "JPEG at quality 5": compress,
}


def spoiled(data: Path) -> None:
    detectors = compared(data)

    def cell(name: str, find: Finder) -> str:
        point = score(data / FOLD, lambda bgr: find(SPOILERS[name](bgr))).operating_point
        return f"{point.recall:.3f} ({point.false_positives})"

    rows = ([name, *map(partial(cell, name), detectors.values())] for name in SPOILERS)
    print_table(["recall (false positives)", *detectors], rows)


def tilted(bgr: Any, box: Any, index: int) -> tuple[Any, Any]:
    turn = cv2.getRotationMatrix2D(tuple(box[:2] + box[2:] / 2), 30 * (-1) ** index, 1)
    return cv2.warpAffine(bgr, turn, bgr.shape[1::-1], flags=cv2.INTER_LINEAR), box


def cut(bgr: Any, box: Any, index: int) -> tuple[Any, Any]:
    """The left, the top, the right and the bottom edge take turns."""
    edges, seen = np.array([0, 0, *bgr.shape[1::-1]]), np.array([*box[:2], *box[:2] + box[2:]])
    edge = index % 4
    edges[edge] = seen[edge] = round(seen[edge] + (0.3 if edge < 2 else -0.3) * box[2 + edge % 2])
    part = bgr[edges[1] : edges[3], edges[0] : edges[2]].copy()
    return part, np.array([*seen[:2] - edges[:2], *seen[2:] - seen[:2]])


def masked(bgr: Any, box: Any, index: int) -> tuple[Any, Any]:
    """With the masks that training draws, so the figure says little about real ones."""
    x, y, side = int(box[0]), int(box[1]), int(box[2:].min())
    patch, result = bgr[None, y : y + side, x : x + side, ::-1].astype(np.float32), bgr.copy()
    draw_masks(patch, 1, np.random.default_rng(index), 1)
    result[y : y + side, x : x + side] = patch[0, ..., ::-1].clip(0, 255)
    return result, box


def hidden(data: Path) -> None:
    detectors, faces = compared(data), []
    for picture in read_annotations(data / FOLD).pictures:
        rows = detectors["cascade"](bgr := read_bgr(picture.path))
        clear = (rows[:, 2:4].min(1) >= CLEAR_SIDE) & (rows[:, 4] >= CLEAR_SCORE)
        faces += [(bgr, row[:4]) for row in rows[clear]]

    def recall(change: Any, find: Finder) -> str:
        changed = (change(*face, index) for index, face in enumerate(faces))
        overlaps = (box_overlaps(find(p)[:, :4], b[None], np.zeros(1, bool)) for p, b in changed)
        return f"{np.mean([each.max(initial=0) > 0.4 for each in overlaps]):.3f}"

    changes = {"tilted by 30 degrees": tilted, "30% cut off": cut, "in a drawn mask": masked}
    print_table(
        [f"{len(faces)} clear faces", *detectors],
        ([name, *map(partial(recall, how), detectors.values())] for name, how in changes.items()),
    )


def eyes(data: Path) -> None:
    """On the faces that every detector finds, as a share of the distance between the eyes."""
    detectors = compared(data, whole_curves=True)
    del detectors["cascade"], detectors["YuNet at half"]
    errors = []
    for picture in read_annotations(data / "cmu-mit").pictures:
        if picture.landmarks is None or not len(picture.boxes):
            continue
        bgr, truths = read_bgr(picture.path), picture.landmarks[:, :2]
        table = np.full((len(truths), len(detectors)), np.nan)
        for column, find in enumerate(detectors.values()):
            if len(rows := find(bgr)):
                overlaps = box_overlaps(rows[:, :4], picture.boxes, picture.crowd)
                points = rows[overlaps.argmax(0), 5:9].reshape(-1, 2, 2)
                distances = np.linalg.norm(points - truths, axis=2).mean(1)
                table[:, column] = np.where(overlaps.max(0) > 0.4, distances, np.nan)
        errors.append(table / np.linalg.norm(truths[:, 0] - truths[:, 1], axis=1)[:, None])
    shared = (every := np.vstack(errors))[np.isfinite(every).all(1)]
    print_table(
        [f"eye error on {len(shared)} faces", *detectors],
        ([how.__name__, *(f"{e:.3f}" for e in how(shared, 0))] for how in (np.mean, np.median)),
    )


def rotated(data: Path) -> None:
    def row(name: str) -> list[str]:
        find = ours(name, angles="all")
        result = score(data / "cmu-mit" / "list.html", find, data / "cmu-mit" / "rotated")
        point = result.operating_point
        return [name, f"{point.recall:.3f}", str(point.false_positives)]

    print_table(["CMU's rotated set, all angles", "recall", "false"], map(row, MODELS[:3]))


def false(folder: Path) -> None:
    photos = [read_bgr(path) for path in find_images(folder)]

    def sized(megapixels: float | None) -> Iterator[Any]:
        for photo in photos:
            scale = (megapixels * 3e6 / photo.size) ** 0.5 if megapixels else 1
            yield cv2.resize(photo, None, None, scale, scale, cv2.INTER_AREA)

    cases: dict[str, tuple[float | None, dict[str, Any]]] = {
        "as they are": (None, {}),
        "VGA": (0.3, {}),
        "2 megapixels": (2, {}),
        "2 megapixels, scale factor 1.1": (2, {"scale_factor": 1.1}),
        "VGA, scale factor 1.02": (0.3, {"scale_factor": 1.02}),
        "VGA, all angles": (0.3, {"angles": "all"}),
    }

    def row(name: str) -> list[str]:
        size, options = cases[name]
        finds = (ours(model, **options) for model in MODELS[:3])
        return [name, *(str(sum(len(find(p)) for p in sized(size))) for find in finds)]

    areas = [photo.size / 3e6 for photo in photos]
    title = f"false faces in {len(photos)} photos of {min(areas):.1f} to {max(areas):.1f} MP"
    print_table([title, *MODELS[:3]], map(row, cases))


def main() -> None:
    sections = {section.__name__: section for section in (spoiled, hidden, eyes, rotated)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--faceless", type=Path, help="a folder of camera photos with no face")
    options = parser.parse_args()
    if unknown := set(options.sections) - {*sections, "false"}:
        parser.error(f"there is no section {min(unknown)}")
    for name in options.sections or [*sections, "false"]:
        if name in sections:
            sections[name](options.data)
        elif options.faceless:
            false(options.faceless)


if __name__ == "__main__":
    main()
