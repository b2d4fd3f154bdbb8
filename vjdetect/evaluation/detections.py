"""Any detector's CSV file, with its rows sorted to the pictures of a data set."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..formats.annotations import Picture
from ..formats.annotations import table as box_table
from ..formats.annotations.checking import MAX_COORDINATE
from ..formats.annotations.locating import Locator
from ..formats.images import is_image_name
from ..formats.tables import Table, read_table, refuse
from .matching import ScoredBoxes

SCORE_COLUMNS = ("score", "confidence", "conf", "probability", "prob")


def read_detections(
    path: Path, pictures: Sequence[Picture], unusable: int = 0, classes: Sequence[str] = ()
) -> tuple[list[ScoredBoxes], list[str]]:
    """The detections in each picture, and notes for the reader of the figures.

    A row with no box says that a picture has no detections, as does the lack of a row.
    unusable: how many pictures of the data set may be missing, and so be named in vain.
    classes: the names in the labels, by which the column of classes is told among several.
    """
    table = read_table(path, _is_header, "image,x,y,width,height,score")
    names = table.texts(box_table.image_column(table))
    values, has_box = _boxes_and_scores(table)
    first_rows = dict(zip(names[::-1], table.origins[::-1], strict=True))
    places = _place_names(
        {name: first_rows[name] for name in names}, pictures, path.parent, unusable
    )
    owners = np.array([places[name] for name in names], np.intp)[has_box]
    column = box_table.class_column(table, classes)
    labels = np.array(table.texts(column) if column else [""] * len(names), np.str_)[has_box]
    if (labels != "").any():
        for row in np.flatnonzero(has_box)[labels == ""]:
            refuse(table.origins[row], f"the box has no {column}, as the others do")
    values = values[has_box]
    # The box breaks ties, so that the order of the rows changes nothing.
    order = np.lexsort((labels, *values.T[:4], -values[:, 4], owners))
    starts = np.searchsorted(owners[order], np.arange(len(pictures)))
    found = [
        ScoredBoxes(values[rows, :4], values[rows, 4], labels[rows])
        for rows in np.split(order, starts)[1:]
    ]

    notes = []
    if others := [name for name, place in places.items() if place < 0]:
        notes.append(
            f"{path}: not scored, as they are not in the data set: {len(others):,} of its "
            f"pictures, such as {others[0]}."
        )
    return found, notes


def _is_header(columns: Collection[str]) -> bool:
    return box_table.is_header(columns) and any(name in columns for name in SCORE_COLUMNS)


def _boxes_and_scores(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """(rows, 5) x, y, width, height and score, and whether each row has them."""
    boxes, blanks = box_table.read_edges(table, refuse)
    scores = table.numbers([next(name for name in SCORE_COLUMNS if name in table.columns)])
    has_box = blanks < 4
    sizes = boxes[has_box, 2:]
    faults = {
        "the box lacks one of its four numbers": blanks > 0,
        "the box has no score": np.isnan(scores[:, 0]),
        "the box has a negative width or height": (boxes[:, 2:] < 0).any(axis=1),
        "the box lies far outside any picture": (np.abs(boxes) > MAX_COORDINATE).any(axis=1),
        "boxes must be in pixels, but none is larger than 1": sizes.max(initial=0) <= 1,
    }
    for cause, faulty in faults.items():
        for row in np.flatnonzero(faulty & has_box):
            refuse(table.origins[row], cause)
    return np.hstack([boxes, scores]), has_box


def _place_names(
    origins: Mapping[str, str], pictures: Sequence[Picture], folder: Path, unusable: int
) -> dict[str, int]:
    """The index in `pictures` of each name, or -1 for a picture that is not one of them.

    A name is first tried as a path, from the working folder and from `folder`. A file written
    elsewhere has paths that lead nowhere here, so these are looked for by their ends.
    """
    by_file = defaultdict(list)
    for index, picture in enumerate(pictures):
        for file in _files([picture.path]):
            by_file[file].append(index)
    files = {name: _files([name, os.path.join(folder, name)]) for name in origins}
    # Where some paths lead into the data set, those that lead elsewhere are not copies of it.
    written_here = any(file in by_file for each in files.values() for file in each)
    root = os.path.commonpath({os.path.abspath(each.path.parent) for each in pictures})
    locator = Locator()

    places: dict[str, int] = {}
    claims: dict[int, str] = {}
    for name, origin in origins.items():
        if not name:
            refuse(origin, "the row names no picture")
        if not (written_here and files[name]):
            try:
                files[name] = _files(_look_for(name, root, locator)) or files[name]
            except InputError as error:
                raise InputError(f"{origin}: {error}") from None
        if not files[name] and (unusable := unusable - 1) < 0:
            refuse(origin, f"{name!r} is not a picture of the data set, under {root}")
        indices = sorted(index for file in files[name] for index in by_file.get(file, ()))
        if len(indices) > 1:  # links to one file are told apart by their names
            same = [index for index in indices if pictures[index].path.name == Path(name).name]
            if len(same) != 1:
                first, second = (pictures[index].path for index in indices[:2])
                refuse(origin, f"{name!r} could be {first} or {second}")
            indices = same
        places[name] = indices[0] if indices else -1
        if indices and (other := claims.setdefault(indices[0], name)) != name:
            refuse(origin, f"{name!r} and {other!r} cannot both be {pictures[indices[0]].path}")
    if places and max(places.values()) < 0:
        name, origin = next(iter(origins.items()))
        refuse(origin, f"neither {name!r} nor any other picture here is in the data set")
    return places


def _look_for(name: str, root: str, locator: Locator) -> list[str]:
    """The picture under `root` that a name ends in. It may have been converted to another type."""
    end = re.sub(r"^[./\\]*[/\\]", "", name)
    if path := locator.search(end, [root]):
        namesake = os.path.isfile(name) and not filecmp.cmp(name, path, shallow=False)
        return [] if namesake else [path]
    path = locator.search(os.path.splitext(end)[0], [root]) if is_image_name(end) else None
    return [path] if path else []


def _files(paths: Iterable[str | Path]) -> set[tuple[int, int]]:
    """What tells the files apart, however their paths are spelt; nothing for a missing one."""
    states = [os.stat(path) for path in paths if os.path.isfile(path)]
    return {(state.st_dev, state.st_ino) for state in states}
