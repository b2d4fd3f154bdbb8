"""Text files of a picture's name followed by numbers, on its line or on the lines below."""

import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ..images import IMAGE_SUFFIXES, is_image_name
from ..tables import read_text
from .collecting import Box, Collector, numbers

# A name may hold spaces and digits, so it runs to its extension.
_NAME = re.compile(
    rf"""(.*\.(?:{"|".join(s[1:] for s in sorted(IMAGE_SUFFIXES))})["']?)(?:\s|$)""", re.IGNORECASE
)
_NUMBERS = re.compile(r"[-+.]*\d[-+.,\deE]*(?:\s|$)")
_DECIMAL_COMMA = re.compile(r",(?!\d{3}$)")  # 1,234 could be a thousand, and is refused.
# From the eyes to the mouth, in eye distances: about the median in Caltech's set.
_MOUTH_DROP = 1.1
_CMU_FOLDERS = ("test", "test-low", "newtest")


class Record(NamedTuple):
    """A name, and the words after it line by line. The first line is the name's own."""

    name: str
    lines: list[tuple[str, list[str]]]  # "file:line", words

    @property
    def origin(self) -> str:
        return self.lines[0][0]

    @property
    def words(self) -> list[str]:
        return [word for _, words in self.lines for word in words]


def records(text: str, file: object, first_line: int = 1) -> Iterator[Record]:
    record = None
    for number, line in enumerate(text.split("\n"), first_line):
        line = line.strip()
        if not line:
            continue
        origin = f"{file}:{number}"
        named = _NAME.match(line)
        if line[0] == "#" and not (named and line[1] != " " and line[named.end() :]):
            continue
        if record and not named and _NUMBERS.match(line):
            record.lines.append((origin, line.split()))
            continue
        if record:
            yield record
        name = named[1] if named else line.split()[0]
        words = line[len(name) :].split()
        record = Record(name[1:-1] if name[0] == name[-1] in "\"'" else name, [(origin, words)])
    if record:
        yield record


def list_format(text: str) -> str | None:
    """The format of the first record that has numbers."""
    for record in records(text, ""):
        words = record.words
        if not words or not all(map(_NUMBERS.match, words)) or _NUMBERS.fullmatch(record.name):
            continue
        shape = [len(words) for _, words in record.lines]
        if shape[:3] in ([0, 1, 6], [0, 1, 10]):
            return "fddb" if shape[2] == 6 else "wider"
        if len(words) in (4, 8, 12):
            return {4: "corners", 8: "caltech", 12: "cmu"}[len(words)]
        if words[0] == str((len(words) - 1) / 4).removesuffix(".0") and words[0] != "0":
            return "info"
    return None


def _read(
    entries: Iterator[Record],
    folders: tuple[str, ...],
    collector: Collector,
    parse: Callable[[int | None, Record], Iterator[Box]],
) -> None:
    """Add each record's picture and boxes. `parse` raises InputError(origin, cause)."""
    for record in dropwhile(_is_title, entries):
        picture = collector.picture(record.name, record.origin, folders)
        try:
            boxes = list(parse(picture, record))
        except InputError as error:
            origin, cause = error.args
            collector.report(origin, cause)
        else:
            for box in boxes:
                collector.add(box)


def _is_title(record: Record) -> bool:
    if is_image_name(record.name) or len(record.lines) > 1:
        return False
    return sum(bool(_NUMBERS.match(word)) for word in record.words) < 3


def _numbers(origin: str, words: list[str], count: int, meaning: str) -> list[float]:
    try:
        if len(words) != count:
            raise InputError(f"expected {count} numbers ({meaning}), found {len(words)}")
        return numbers([_DECIMAL_COMMA.sub(".", word) if "," in word else word for word in words])
    except InputError as error:
        raise InputError(origin, error) from None


def _counted(record: Record, size: int, meaning: str) -> list[tuple[str, list[float]]]:
    """The rows under a line that gives their number."""
    if len(record.lines) < 2 or record.lines[0][1]:
        raise InputError(record.origin, "expected the number of faces alone on the next line")
    (origin, words), *rows = record.lines[1:]
    (count,) = _numbers(origin, words, 1, "the count of faces")
    if count == 0 and len(rows) == 1 and set(rows[0][1]) == {"0"}:  # WIDER's placeholder.
        return []
    if count != len(rows):
        raise InputError(origin, f"the count is {count:g}, but {len(rows)} rows follow")
    return [(origin, _numbers(origin, words, size, meaning)) for origin, words in rows]


def face_box(points: Sequence[float], least_height: float = 2.2) -> list[float]:
    """The square around a face, from x and y of its eyes, nose and mouth.

    Its side is at least `least_height` times the drop from the eyes to the mouth, for a turned
    head brings the eyes together.
    """
    left_x, left_y, right_x, right_y, _, _, mouth_x, mouth_y = points
    x, y = (left_x + right_x) / 2, (left_y + right_y) / 2
    drop = math.hypot(mouth_x - x, mouth_y - y)
    side = max(1.2 * (math.hypot(right_x - left_x, right_y - left_y) + drop), least_height * drop)
    return [x + 0.3 * (mouth_x - x) - side / 2, y + 0.3 * (mouth_y - y) - side / 2, side, side]


def read_bioid(file: Path, collector: Collector) -> None:
    """Read one `.eye` file. It has no mouth, so the box assumes a typical face."""
    picture = collector.picture(file.stem, str(file), collector.mirrored_folders(file))
    entries = list(records(read_text(file), file))
    if len(entries) != 1:
        raise InputError(f"{file}: expected one row of eye positions")
    try:
        words = [entries[0].name, *entries[0].words]
        values = _numbers(entries[0].origin, words, 4, "x and y of both eyes")
    except InputError as error:
        return collector.report(*error.args)
    (x1, y1), (x2, y2) = sorted([values[:2], values[2:]])
    mouth = [(x1 + x2) / 2 - _MOUTH_DROP * (y2 - y1), (y1 + y2) / 2 + _MOUTH_DROP * (x2 - x1)]
    points = [x1, y1, x2, y2, *[math.nan] * 4]
    collector.add(Box(picture, entries[0].origin, face_box(points[:6] + mouth), landmarks=points))


def read_corners(file: Path, collector: Collector) -> None:
    def parse(picture: int | None, record: Record) -> Iterator[Box]:
        if record.words:
            x1, y1, x2, y2 = _numbers(record.origin, record.words, 4, "x1 y1 x2 y2")
            yield Box(picture, record.origin, (x1, y1, x2 - x1, y2 - y1))

    _read(records(read_text(file), file), collector.folders(file), collector, parse)


def read_info(file: Path, collector: Collector) -> None:
    def parse(picture: int | None, record: Record) -> Iterator[Box]:
        words = record.words
        (count,) = _numbers(record.origin, words[:1], 1, "the count of boxes")
        if 4 * count != len(words) - 1 or count % 1:
            cause = f"the count is {count:g}, but {len(words) - 1} numbers follow, not 4 a box"
            raise InputError(record.origin, cause)
        for start in range(1, len(words), 4):
            edges = _numbers(record.origin, words[start : start + 4], 4, "x y width height")
            yield Box(picture, record.origin, edges)

    _read(records(read_text(file), file), collector.folders(file), collector, parse)


def read_caltech(file: Path, collector: Collector) -> None:
    def parse(picture: int | None, record: Record) -> Iterator[Box]:
        if record.words:
            points = _numbers(record.origin, record.words, 8, "eyes, nose and mouth")
            yield Box(picture, record.origin, face_box(points), landmarks=points)

    _read(
        records(read_text(file), file),
        collector.folders(file, "Caltech_WebFaces"),
        collector,
        parse,
    )


def read_fddb(file: Path, collector: Collector) -> None:
    def parse(picture: int | None, record: Record) -> Iterator[Box]:
        for origin, values in _counted(record, 6, "two radii, angle, x, y and 1"):
            major, minor, angle, x, y = values[:5]
            if min(major, minor) <= 0:
                raise InputError(origin, f"the ellipse has radii {major:g} and {minor:g}")
            across = math.hypot(major * math.cos(angle), minor * math.sin(angle))
            down = math.hypot(major * math.sin(angle), minor * math.cos(angle))
            edges = (x - across, y - down, 2 * across, 2 * down)
            yield Box(picture, origin, edges, ellipse=values[:5])

    folders = collector.folders(file, "../originalPics", "originalPics", "..")
    _read(records(read_text(file), file), folders, collector, parse)


def read_wider(file: Path, collector: Collector) -> None:
    def parse(picture: int | None, record: Record) -> Iterator[Box]:
        for origin, values in _counted(record, 10, "x, y, width, height and six attributes"):
            # The published lists hold boxes of no size, which are not always marked invalid.
            yield Box(picture, origin, values[:4], ignore=values[7] != 0 or min(values[2:4]) <= 0)

    splits = [f"{up}WIDER_{split}/images" for up in ("../", "") for split in ("train", "val")]
    _read(records(read_text(file), file), collector.folders(file, *splits), collector, parse)


def read_cmu(file: Path, collector: Collector) -> None:
    """Read a `groundtruth.txt` or `list.html`. Every picture beside a listed one counts."""
    text = read_text(file)
    rotated = "rotated" in Path(os.path.abspath(collector.images or file.parent)).name.lower()
    entries, others = [], set()
    if file.suffix.lower() in (".html", ".htm"):
        for is_rotated, block in _html_blocks(text, file):
            if is_rotated == rotated:
                entries += block
            else:
                others |= {record.name for record in block}
    else:
        rotated = rotated or Path(os.path.abspath(file)).parent.name.lower() == "rotated"
        entries = list(records(text, file))

    def parse(picture: int | None, record: Record) -> Iterator[Box]:
        if record.words:
            values = _numbers(record.origin, record.words, 12, "eyes, nose and three mouth points")
            points = values[:6] + values[8:10]
            upside_down = 2 * points[7] < points[1] + points[3]
            ignore = upside_down and not rotated
            yield Box(picture, record.origin, face_box(points, 0), ignore=ignore, landmarks=points)

    _read(iter(entries), collector.folders(file, *_CMU_FOLDERS), collector, parse)
    collector.add_neighbours(lambda path: os.path.basename(path) not in others)


def _html_blocks(text: str, file: Path) -> Iterator[tuple[bool, list[Record]]]:
    """Each <pre> block's records, and whether its heading calls them rotated."""
    pieces = re.split(r"</?pre>", text, flags=re.IGNORECASE)
    line = 1
    for heading, block in zip(pieces[::2], pieces[1::2], strict=False):
        line += heading.count("\n")
        yield "rotated" in heading.lower(), list(records(block, file, line))
        line += block.count("\n")
