"""Gathering what the readers find, the same way for every format."""

import math
import os
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from ...errors import InputError
from ..folders import is_hidden
from ..images import is_image_name, picture_size
from .locating import PICTURE_FOLDERS, Locator, fold
from .splits import Split

_YES = {"1", "1.0", "true", "yes", "y", "t", "x"}
_NO = {"", "0", "0.0", "false", "no", "n", "f", "none", "unspecified", "-1"}


def numbers(words: Sequence[Any]) -> list[float]:
    """Parse finite numbers, or raise InputError with the first that is none."""
    values = []
    for word in words:
        try:
            value = float(word)
        except (ValueError, TypeError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{str(word)[:40]!r} is not a number")
        values.append(value)
    return values


def flag(word: object) -> bool:
    text = str(word).strip().casefold()
    if text not in _YES and text not in _NO:
        raise InputError(f"a flag is 0 or 1, true or false, yes or no, not {text[:40]!r}")
    return text in _YES


def bounds(points: Sequence[float]) -> list[float]:
    """The x, y, width and height of the box around some points, given as x, y, x, y and so on."""
    if len(points) < 4 or len(points) % 2:
        raise InputError("the shape needs x and y of at least two points")
    xs, ys = points[::2], points[1::2]
    return [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]


class Box(NamedTuple):
    """A box as a reader found it."""

    picture: int | None  # From `Collector.picture`.
    origin: str
    edges: Sequence[float]  # x, y, width, height
    label: str = ""
    ignore: bool = False
    crowd: bool = False
    landmarks: Sequence[float] | None = None
    ellipse: Sequence[float] | None = None


@dataclass
class Entry:
    """A picture as the readers found it.

    split: the first split in which it was met.
    stated: the place of each size that the labels give it.
    """

    path: str
    split: Split
    boxes: list[Box] = field(default_factory=list)
    stated: dict[tuple[float, float], str] = field(default_factory=dict)

    @cached_property
    def size(self) -> tuple[int, int]:
        return picture_size(self.path)


class Collector:
    """Readers hand it pictures, boxes and problems.

    wanted: the values of `--label`.
    split: the one being read.
    declared: the classes that the files list, by number or by name, used or not.
    shapeless: how many shapes were passed over because they enclose nothing.
    """

    def __init__(self, images: Path | None, wanted: list[str], problems: list[str] | None) -> None:
        self.images, self.wanted, self.problems = images, wanted, problems
        self.split = Split(None, [])
        self.declared: dict[str, str] = {}
        self.entries: list[Entry] = []
        self.shapeless = 0
        self._locator = Locator(moved=images is not None)
        self._named: dict[tuple[str, Sequence[str]], int | None] = {}
        self._mirrors: dict[str, tuple[str, ...]] = {}
        self._places: dict[str, int] = {}
        self._owners: dict[int | None, Path] = {}

    def report(self, origin: str, cause: object) -> None:
        """Note a problem, or raise it if the caller keeps no list."""
        if self.problems is None:
            raise InputError(f"{origin}: {cause}") from None
        self.problems.append(f"{origin}: {cause}")

    def wants(self, subset: str) -> bool:
        """Whether a row that names this subset belongs to the split being read."""
        return self.split.subset in (None, fold(subset))

    def folders(self, file: Path, *usual: str) -> tuple[str, ...]:
        """Where a label file's pictures may be: `images`, or beside it and in `usual` places."""
        if self.images:
            return (str(self.images),)
        places = (".", *usual, "images", "../images")
        return tuple(os.path.normpath(os.path.join(file.parent, place)) for place in places)

    def mirrored_folders(self, file: Path) -> tuple[str, ...]:
        """Like `folders`, for a file that labels one picture: `labels/a` mirrors `images/a`."""
        if (key := os.path.dirname(file)) not in self._mirrors:
            folder = Path(key or os.getcwd())
            self._mirrors[key] = self.folders(file, *(f"../{name}" for name in PICTURE_FOLDERS))
            for top in reversed(folder.parents):
                if top.name.lower() in ("labels", "annotations"):
                    roots = [self.images or top.with_name(name) for name in PICTURE_FOLDERS]
                    mirrors = [str(root / folder.relative_to(top)) for root in roots]
                    # Splits often reuse names, so a mirror is the only place to look.
                    self._mirrors[key] = tuple(filter(os.path.isdir, mirrors)) or self._mirrors[key]
        return self._mirrors[key]

    def locate(self, name: str, folders: Sequence[str]) -> str:
        return self._locator.find(name, folders)

    def picture(self, name: str, origin: str, folders: tuple[str, ...]) -> int | None:
        """Add the picture that a label file names. If it is missing, report that once."""
        key = (name, folders)
        if key not in self._named:
            try:
                self._named[key] = self.file(self.locate(name, folders))
            except InputError as error:
                self._named[key] = None
                self.report(origin, error)
        return self._named[key]

    def own_picture(self, file: Path, stated: str) -> int | None:
        """The picture that a file of one picture names, or its namesake: people rename both."""
        folders = self.mirrored_folders(file)
        paths = set()
        if PureWindowsPath(stated).stem != file.stem:
            for name in filter(None, (stated, file.stem)):
                with suppress(InputError):
                    paths.add(os.path.normpath(self.locate(name, folders)))
        if len(paths) > 1:
            choices = " or ".join(sorted(paths))
            raise InputError(f"{file}: could be about {choices}; mend the picture's name in it")
        if paths:
            return self.file(paths.pop())
        return self.picture(stated or file.stem, str(file), folders)

    def claim(self, picture: int | None, file: Path) -> None:
        """Refuse a second file about one picture, which would give each object twice."""
        if picture is not None and (other := self._owners.setdefault(picture, file)) != file:
            raise InputError(f"{file}: {self.entries[picture].path} is also labelled in {other}")

    def file(self, path: str) -> int:
        """Add a picture that is known to exist, and return its number."""
        place = self._places.setdefault(os.path.abspath(path), len(self.entries))
        if place == len(self.entries):
            self.entries.append(Entry(path, self.split))
        return place

    def add_neighbours(self, belongs: Callable[[str], bool]) -> None:
        """Add the pictures beside those found, for formats in which no label means no object."""
        for folder in sorted({os.path.dirname(entry.path) for entry in self.entries}):
            for name in sorted(os.listdir(folder or ".")):
                path = os.path.join(folder, name)
                if is_image_name(name) and not is_hidden(name) and belongs(path):
                    self.file(path)

    def state_size(self, picture: int | None, origin: str, width: object, height: object) -> None:
        """Note the size that the labels give a picture. Tools write 0 or nothing for unknown."""
        with suppress(InputError):
            across, down = numbers([width, height])
            if picture is not None and min(across, down) > 0:
                self.entries[picture].stated.setdefault((across, down), origin)

    def to_pixels(self, picture: int | None, shares: Sequence[float]) -> Sequence[float]:
        """Scale a box that is given in shares of the picture's width and height."""
        if picture is None:
            return shares
        sides = self.entries[picture].size * 2
        # Rounding drops the noise of the division that made the shares.
        return [round(share * side, 2) for share, side in zip(shares, sides, strict=True)]

    def add(self, box: Box) -> None:
        """Add a box, unless its picture is missing or was read with an earlier split."""
        if box.picture is not None and self.entries[box.picture].split is self.split:
            self.entries[box.picture].boxes.append(box)

    def used_classes(self) -> list[str]:
        return sorted({box.label for entry in self.entries for box in entry.boxes} - {""})

    def class_names(self) -> dict[str, str]:
        """Every class of the set in one spelling, by its folded name and by its number."""
        spellings = (*self.declared.values(), *self.used_classes())
        names = {fold(name): unicodedata.normalize("NFKC", name).strip() for name in spellings}
        names.pop("", None)
        numbered = {fold(key): names.get(fold(name)) for key, name in self.declared.items()}
        return {key: name for key, name in numbered.items() if name} | names
