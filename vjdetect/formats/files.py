"""Writing a file so that it is either whole or not there, and replaces no other work."""

import filecmp
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO
from uuid import uuid4

from ..errors import InputError

_PARTIAL = re.compile(r"\.[0-9a-f]{8}\.partial")


def require_replaceable(path: Path, kind: str, is_kind: Callable[[bytes], object]) -> None:
    """Refuse an output that exists, unless it is empty or starts as a file of its `kind` does."""
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path}: is a folder or a device; name a file to write")
    with path.open("rb") as file:
        start = file.read(1 << 16)
    if start and not is_kind(start):
        raise InputError(f"{path}: not replaced, since it is not {kind}; choose another name")


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which replaces it once the block has succeeded.

    The first use of a folder also clears away what killed writers left there.
    """
    path = Path(path)
    _remove_partials_once(path.parent.absolute())
    partial = path.with_name(f".{uuid4().hex[:8]}.partial")
    try:
        with partial.open("xb") as held:
            try_lock(held)
            yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partials(folder: str | os.PathLike[str], recursive: bool = False) -> None:
    """Delete the hidden files of `whole_file` that no living process is writing."""
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names if _PARTIAL.fullmatch(name)):
            with suppress(OSError):  # Windows refuses to delete a file that is open.
                with path.open("r+b") as file:
                    abandoned = try_lock(file)
                if abandoned:
                    path.unlink()
        if not recursive:
            return


_remove_partials_once = lru_cache(maxsize=1024)(remove_partials)


def try_lock(file: IO[bytes]) -> bool:
    """Lock a file until it is closed, or return False if somebody else has locked it."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:
            pass  # Some network file systems have no locks.
    return True


def keep_previous(path: str | os.PathLike[str]) -> Path | None:
    """Copy a file that is about to be replaced, and return where to: `model.old-1.json`.

    No earlier copy is overwritten, and one with the same content is used again. Returns None if
    there is nothing to keep.
    """
    path = Path(path)
    if not path.is_file() or not path.stat().st_size:
        return None
    number = 1
    while os.path.lexists(kept := path.with_stem(f"{path.stem}.old-{number}")):
        if kept.is_file() and filecmp.cmp(path, kept, shallow=False):
            return kept
        number += 1
    with whole_file(kept) as partial:
        shutil.copyfile(path, partial)
    return kept
