"""Boxes in a CSV file, under the column names that the common tools write."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..tables import Table, read_table
from .classes import is_known, parse
from .collecting import Box, Collector, flag
from .locating import fold

_IMAGE = (
    *("image", "filename", "file", "path", "imagepath", "filepath", "imagename", "imagefile"),
    *("imagefilename", "img", "imgname", "imgpath", "picture", "photo", "imageid", "name"),
)
_CLASS = ("label", "class", "classname", "labelname", "category", "categoryname", "name", "classid")
# Failing those, a name such as `cell_type` or `Sign class`.
_CLASS_LIKE = re.compile(
    r"(?!image|img|file|shape|mime|data).*(class|cls|label|category|type|species|kind|tag|object)"
    r"(e?s)?(name|text|id|index|idx)?"
)
_SUBSET = ("split", "subset", "set", "partition", "dataset")
_PICTURE_SIZES = [
    [prefix + side for side in sides]
    for prefix in ("image", "img", "im", "original", "")
    for sides in (("width", "height"), ("w", "h"))
]
_IGNORE = ("ignore", "ignored", "difficult")
_HEADER = "image,x,y,width,height or image,xmin,ymin,xmax,ymax"
_CROWD = ("crowd", "iscrowd", "isgroupof")
_LANDMARKS = [part + axis for part in ("lefteye", "righteye", "nose", "mouth") for axis in "xy"]
# The first that fits is used. Beside corners, `width` and `height` are usually the picture's.
_BOX_COLUMNS = [
    ("corner", ["x", "y", "w", "h"]),
    ("corner", ["x", "y", "width", "height"]),
    *(
        ("corners", names.split())
        for names in ("xmin ymin xmax ymax", "x1 y1 x2 y2", "x0 y0 x1 y1", "left top right bottom")
    ),
    *(
        (kind, f"{place} {size}".split())
        for size in ("bboxwidth bboxheight", "bboxw bboxh", "w h", "width height")
        for kind, places in (
            ("corner", ("bboxx bboxy", "x y", "left top", "xmin ymin", "x1 y1")),
            ("centre", ("cx cy", "xcenter ycenter", "centerx centery", "centrex centrey")),
        )
        for place in places
    ),
]


def _box_columns(columns: Collection[str]) -> tuple[str, list[str]] | None:
    return next((each for each in _BOX_COLUMNS if set(each[1]).issubset(columns)), None)


def is_header(columns: Collection[str]) -> bool:
    return any(name in columns for name in _IMAGE) and _box_columns(columns) is not None


def image_column(table: Table) -> str:
    return next(name for name in _IMAGE if name in table.columns)


def subsets(file: Path) -> list[str]:
    """The cells of the column that gives each row's split, if there is one."""
    table = read_table(file, is_header, _HEADER, lambda origin, cause: None)
    return next((table.texts(name) for name in _SUBSET if name in table.columns), [])


def class_column(table: Table, wanted: Sequence[str] = ()) -> str | None:
    """The column of class names. One with an unusual name is told by holding a `wanted` class."""
    others = [name for name in table.columns if name != image_column(table)]
    usual = [name for name in _CLASS if name in others]
    likely = sorted(filter(_CLASS_LIKE.fullmatch, others), key=lambda name: name.endswith("id"))
    # A number would be found in any column of coordinates.
    words = [name for each in wanted for name in parse(each, {})[0] if not name.isdecimal()]
    for column in (usual or [*likely, *others]) if words else ():
        if others.count(column) == 1:
            cells = {fold(cell): cell for cell in set(table.texts(column))}
            if any(is_known(word, cells) for word in words):
                return column
    return next(iter(usual or likely), None)


def read_csv(file: Path, collector: Collector) -> None:
    table = read_table(file, is_header, _HEADER, collector.report)
    image, column = image_column(table), class_column(table, collector.wanted)
    if collector.split.subset is not None:
        names = next(table.texts(name) for name in _SUBSET if name in table.columns)
        table = table.where([collector.wants(name) for name in names])
    labels = table.texts(column) if column else [""] * len(table.rows)
    if column and "classid" in table.columns:
        collector.declared.update(zip(table.texts("classid"), labels, strict=True))
    edges, blanks = read_edges(table, collector.report)
    sizes = edges[np.isfinite(edges).all(axis=1), 2:]
    relative = 0 < sizes.max(initial=0) <= 1 and np.nanmax(edges[np.isfinite(edges)]) <= 1
    landmarks = [None] * len(table.rows)
    if set(_LANDMARKS).issubset(table.columns) and not relative:
        landmarks = table.numbers(_LANDMARKS, collector.report).tolist()
    folders = collector.folders(file)
    for origin, name, box, blank, label, ignore, crowd, points, size in zip(
        table.origins,
        table.texts(image),
        edges.tolist(),
        blanks.tolist(),
        labels,
        _flags(table, _IGNORE, collector),
        _flags(table, _CROWD, collector),
        landmarks,
        _picture_sizes(table, edges, relative),
        strict=True,
    ):
        if not name:
            collector.report(origin, "the row names no picture")
            continue
        picture = collector.picture(name, origin, folders)
        collector.state_size(picture, origin, *size)
        if 0 < blank < 4:
            collector.report(origin, "the box lacks one of its four numbers")
        elif not blank and math.isfinite(sum(box)):
            try:
                box = collector.to_pixels(picture, box) if relative else box
            except InputError as error:
                collector.report(origin, error)
            else:
                collector.add(Box(picture, origin, box, label, ignore, crowd, points))


def _picture_sizes(table: Table, edges: np.ndarray, relative: bool) -> list[list[float]]:
    """The size that each row gives its picture, or zeros. Shares of it hold at any size."""
    columns = set(table.columns) - set((_box_columns(table.columns) or ("", []))[1])
    for names in () if relative else filter(columns.issuperset, _PICTURE_SIZES):
        sizes = table.numbers(names, lambda origin, cause: None)
        # Beside corners, a plain `width` and `height` may also repeat the box's size.
        with np.errstate(invalid="ignore"):
            if names[0] not in ("width", "w") or (np.abs(sizes - edges[:, 2:]) > 1.5).any():
                return list(sizes.tolist())
    return [[0.0, 0.0]] * len(table.rows)


def read_edges(table: Table, report: Callable[[str, str], None]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's x, y, width and height, and how many of its four cells are blank."""
    kind, columns = _box_columns(table.columns) or ("", [])
    edges = table.numbers(columns, report)
    blanks = np.isnan(edges).sum(axis=1)
    with np.errstate(all="ignore"):
        if kind == "corners":
            edges[:, 2:] -= edges[:, :2]
        elif kind == "centre":
            edges[:, :2] -= edges[:, 2:] / 2
    return edges, blanks


def _flags(table: Table, columns: tuple[str, ...], collector: Collector) -> list[bool]:
    """Whether each row sets any of these columns."""
    flags = [False] * len(table.rows)
    for column in columns:
        for row, cell in enumerate(table.texts(column) if column in table.columns else ()):
            try:
                flags[row] |= cell != "0" and flag(cell)
            except InputError as error:
                collector.report(table.origins[row], f"{column}: {error}")
    return flags
