"""Two pictures that help with the labels: the objects as learned, and the doubtful ones."""

import textwrap
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..cascade import Cascade
from ..detection.detector import Detections, Detector
from ..errors import printable
from ..evaluation.gallery import SIDE, Mistake, thumbnails
from ..evaluation.matching import box_overlaps
from ..formats.annotations import Picture
from ..formats.files import whole_file
from ..threads import run_tasks
from .calibration import search_photo
from .cascades import Group
from .mining import MOST_OVERLAP
from .photos import Photo
from .positives import make_positives
from .recipes import NO_JITTER

CROP_COLUMNS, CROP_ROWS, CROP_ZOOM = 20, 10, 3
# The review has up to this many rows of cases under each heading, from up to so many photos.
COLUMNS, ROWS, MOST_REVIEWED = 3, 4, 1000
CELL_WIDTH, GAP = 360, 10
# A label whose IoU with the model's box is at least this fits well enough.
GOOD_FIT = 0.7
UNLABELLED = "Likely objects without a label"
MISFIT = "Labels (blue) that fit worst with what the model finds (orange)"
MISNAMED = "Labels that may have the wrong class"


class Doubt(NamedTuple):
    """A place to look at again. Under each heading, those of most `weight` come first."""

    heading: str
    weight: float
    mistake: Mistake
    remark: str


def write_crops(path: Path, groups: Sequence[Group], threads: int) -> None:
    """Objects from all over the data, as each cascade's window frames them."""
    rows, count = [], CROP_COLUMNS * -(-CROP_ROWS // len(groups))
    for group in groups:
        photos = [*group.training, *group.held_out]
        crops = make_positives(photos, group.blank, NO_JITTER, count, 1, (0,), threads)
        padding = (0, -len(crops) % CROP_COLUMNS), (0, 1), (0, 1)
        crops = np.pad(crops, padding, constant_values=255)
        rows += [np.hstack(row) for row in crops.reshape(-1, CROP_COLUMNS, *crops.shape[1:])]
    if rows:
        width = max(row.shape[1] for row in rows)
        rows = [np.pad(r, ((0, 0), (0, width - r.shape[1])), constant_values=255) for r in rows]
        _save(Image.fromarray(np.vstack(rows).repeat(CROP_ZOOM, 0).repeat(CROP_ZOOM, 1)), path)


def find_doubts(model: Cascade, photos: Sequence[Photo], threads: int) -> list[Doubt]:
    """Where the model and the labels disagree most, in the order of the review."""
    photos = [photo for photo in photos if photo.pixels is None and not photo.is_bare_crop]
    photos = sorted(photos, key=lambda photo: photo.source < 0)[:MOST_REVIEWED]
    detector = Detector(model, 1)

    def review(index: int) -> list[Doubt]:
        return list(_doubts(*search_photo(detector, photos[index])))

    doubts = [doubt for part in run_tasks(review, len(photos), threads) for doubt in part]
    doubts.sort(key=lambda doubt: -doubt.weight)
    return [
        doubt
        for heading in (UNLABELLED, MISFIT, MISNAMED)
        for doubt in [each for each in doubts if each.heading == heading][: COLUMNS * ROWS]
    ]


def _doubts(found: Detections, picture: Picture) -> Iterator[Doubt]:
    sure = found.scores >= 0.5
    overlaps = box_overlaps(found.boxes, picture.boxes, picture.crowd)

    def detection(index: int) -> Mistake:
        return Mistake(picture, found.boxes[index], found.scores[index], is_false=True)

    # The model has learned that an object without a label is background, so a low score counts.
    alone = (overlaps <= MOST_OVERLAP).all(1) & (found.scores >= 0.1)
    for index in np.flatnonzero(alone).tolist():
        remark = f"{found.labels[index] or 'an object'}, with a score of {found.scores[index]:.2f}"
        yield Doubt(UNLABELLED, found.scores[index], detection(index), remark)
    for label in np.flatnonzero(~picture.ignore):
        fits = overlaps[:, label] * (overlaps.argmax(1) == label)
        if not fits.any():
            missed = Mistake(picture, picture.boxes[label], -np.inf, is_false=False)
            yield Doubt(MISFIT, 1 - MOST_OVERLAP, missed, "the model finds nothing here")
            continue
        best = int((fits * found.scores).argmax())
        name, seen = picture.labels[label], found.labels[best]
        if fits[best] < GOOD_FIT:
            remark = f"they overlap by {fits[best]:.2f}"
            yield Doubt(MISFIT, (1 - fits[best]) * found.scores[best], detection(best), remark)
        elif seen and seen != name and sure[best]:
            remark = f"labelled {name}, but looks like {seen}"
            yield Doubt(MISNAMED, found.scores[best], detection(best), remark)


def write_review(path: Path, doubts: Sequence[Doubt], threads: int) -> None:
    """A thumbnail of each doubt, with the name of its picture and where in it to look."""
    headings = [doubt.heading for doubt in doubts]
    rows = sum(-(-headings.count(heading) // COLUMNS) for heading in set(headings))
    height = rows * (SIDE + GAP) + max(len(set(headings)), 1) * 4 * GAP
    sheet = Image.new("RGB", (COLUMNS * CELL_WIDTH + GAP, height), "white")
    pen, large, small = ImageDraw.Draw(sheet), *map(ImageFont.load_default, (18, 12))
    if not doubts:
        pen.text((GAP, GAP), "The model agrees with every label.", "black", large)
    top = bottom = 0
    for index, picture in enumerate(thumbnails([doubt.mistake for doubt in doubts], threads)):
        heading, _, mistake, remark = doubts[index]
        place = index - headings.index(heading)
        if not place:
            pen.text((GAP, bottom + GAP), heading, "black", large)
            bottom += 4 * GAP
        if not place % COLUMNS:
            top, bottom = bottom, bottom + SIDE + GAP
        left = GAP + place % COLUMNS * CELL_WIDTH
        if picture:
            sheet.paste(Image.open(BytesIO(picture)), (left, top))
        where = "at x {:.0f}, y {:.0f}".format(*mistake.box[:2])
        lines = (mistake.picture.path.name, where, remark)
        text = "\n".join(textwrap.fill(printable(line), 26, max_lines=4) for line in lines)
        pen.text((left + SIDE + GAP, top), text, "black", small)
    _save(sheet, path)


def _save(sheet: Image.Image, path: Path) -> None:
    with whole_file(path) as partial:
        sheet.save(partial, "PNG")
