"""Finding the picture that a label file names, and the labels of a picture."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from ..folders import walk
from ..images import is_image_name
from ..tables import read_text

PICTURE_FOLDERS = ("images", "Images", "JPEGImages")
_MAX_DEPTH = 64
_Parts = tuple[str, ...]
_Index = dict[_Parts, list[str]]


def fold(name: str) -> str:
    """A name without what differs between keyboards and systems: case, accents' form, spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def list_entries(file: Path) -> list[tuple[str, str]]:
    """The "file:line" and the text of each entry in a list of pictures."""
    lines = enumerate((line.strip().strip('"') for line in read_text(file).split("\n")), 1)
    return [(f"{file}:{number}", line) for number, line in lines if line[:2] not in ("", "# ")]


def mirrors(path: Path, *names: str) -> list[Path]:
    """The path with its last folder of pictures renamed: `images/val` mirrors `labels/val`."""
    for top in (path, *path.parents):
        if top.name in PICTURE_FOLDERS:
            return [top.with_name(name) / path.relative_to(top) for name in names]
    return []


def _parts(name: str) -> _Parts:
    parts = fold(name).replace("\\", "/").split("/")
    return tuple(part for part in parts[-_MAX_DEPTH:] if part not in ("", ".", ".."))


def _index(folder: str) -> tuple[_Index, _Index]:
    """The pictures under a folder by their path from it, and by every shorter ending of that.

    Each is entered with its extension and without.
    """
    whole, endings = defaultdict(list), defaultdict(list)
    # Most of the usual places do not exist.
    for path in filter(is_image_name, walk(folder, on_error=lambda error: None)):
        parts = _parts(path[len(folder) :])
        for key in (parts, (*parts[:-1], parts[-1].rpartition(".")[0])):
            whole[key].append(path)
            for cut in range(1, len(key)):
                endings[key[cut:]].append(path)
    return whole, endings


class Locator:
    """Resolves names against folders. Each folder is listed at most once."""

    def __init__(self, *, moved: bool = False) -> None:
        """With `moved`, a match under the folders beats an absolute path that still exists."""
        self._moved = moved
        self._indexes: dict[str, tuple[_Index, _Index]] = {}
        self._claims: dict[str, _Parts] = {}

    def find(self, name: str, folders: Sequence[str]) -> str:
        """Like `search`, but a missing picture is an error."""
        if path := self.search(name, folders):
            return path
        hint = "" if self._moved else "; if the pictures are elsewhere, give --images"
        raise InputError(f"no picture {name[:300]!r} under {Path(folders[0])}{hint}")

    def search(self, name: str, folders: Sequence[str]) -> str | None:
        """The picture `name` in the first of `folders` that has it as written.

        Failing that, the one picture under them whose path ends as `name` does, whatever the
        letter case, and with any extension if `name` has none.
        """
        portable = name.replace("\\", "/")
        for folder in () if self._moved and os.path.isabs(portable) else folders:
            if os.path.isfile(path := os.path.join(folder, portable)):
                return path
        as_typed = "/" in portable and os.path.isfile(portable)  # From the working folder.
        if as_typed and not self._moved:
            return portable
        if parts := _parts(name):
            for folder in folders:
                if match := self._match(name, parts, folder):
                    return match
        return portable if as_typed else None

    def _match(self, name: str, parts: _Parts, folder: str) -> str | None:
        if folder not in self._indexes:
            self._indexes[folder] = _index(folder)
        whole, endings = self._indexes[folder]
        # Either path may have more leading folders than the other, but none may differ.
        shortened = (whole[parts[cut:]] for cut in range(1, len(parts)) if parts[cut:] in whole)
        paths = whole.get(parts) or endings.get(parts) or next(shortened, None)
        if not paths:
            return None
        if len(paths) > 1:
            raise InputError(f"{name!r} could be {paths[0]} or {paths[1]}")
        earlier = self._claims.setdefault(paths[0], parts)
        if any(a != b for a, b in zip(earlier[-2::-1], parts[-2::-1], strict=False)):
            raise InputError(f"{name!r} and {'/'.join(earlier)!r} cannot both be {paths[0]}")
        return paths[0]
