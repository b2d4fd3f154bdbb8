"""The files under a folder, in a fixed order."""

import os
from collections.abc import Callable, Iterator

# The trainer's sheets. They are never data, although they may be written among the pictures.
SHEET_SUFFIX, REVIEW_SUFFIX = ".crops.png", ".review.png"


def is_hidden(name: str) -> bool:
    """Whether the search of a folder passes over a file or folder of this name."""
    return (
        name.startswith(".") or name == "__MACOSX" or name.endswith((SHEET_SUFFIX, REVIEW_SUFFIX))
    )


def walk(
    folder: str | os.PathLike[str], on_error: Callable[[OSError], None] | None = None
) -> Iterator[str]:
    """Yield the files under a folder in order of name, except hidden ones. Follows links once.

    A folder that cannot be listed goes to `on_error`, or raises if there is none.
    """
    seen = set()

    def visit(folder: str | os.PathLike[str]) -> Iterator[str]:
        if (real := os.path.realpath(folder)) in seen:
            return
        seen.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if on_error is None:
                raise
            return on_error(error)
        for entry in entries:
            if is_hidden(entry.name):
                continue
            if entry.is_dir():
                yield from visit(entry.path)
            else:
                yield entry.path

    return visit(folder)
