"""The files that a run searches."""

import errno
import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..errors import OptionError, describe_error
from ..formats.folders import walk
from ..formats.images import IMAGE_SUFFIXES
from ..formats.seals import is_marked

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".webm", ".wmv"}
)
# A video when it is named, but in a folder more often TypeScript or a piece of a stream.
_NAMED_VIDEO_SUFFIXES = VIDEO_SUFFIXES | {".ts", ".h264", ".264", ".hevc", ".mjpeg", ".y4m"}
_WRITABLE_SUFFIXES = {".jpg", ".jpeg", ".png", ".mp4", ".m4v", ".mov", ".mkv", ".webm"}


class Job(NamedTuple):
    """One file to search.

    name: the path as given, for the rows.
    path: the absolute path, which also holds on a cluster's workers.
    place: the path below the folder that all inputs share. No two inputs have the same.
    error: why the input is known to fail before it is opened.
    content: the bytes of a picture that came from a stream, and so cannot be read from `path`.
    unsealed_until: its outputs that carry no seal are its own if they are older than this time.
    """

    name: str
    path: str
    place: str = ""
    error: str | None = None
    content: bytes | None = None
    unsealed_until: float = 0.0

    @property
    def is_video(self) -> bool:
        return os.path.splitext(self.name)[1].lower() in _NAMED_VIDEO_SUFFIXES

    def drawing(self, folder: Path) -> Path:
        """Where the annotated copy goes. A format that we do not write gains a second suffix."""
        if Path(self.place).suffix.lower() in _WRITABLE_SUFFIXES:
            return claim(folder / self.place)
        suffix = extra = ".mkv" if self.is_video else ".png"
        while os.path.lexists(self.path + extra):  # That name is another input's.
            extra += suffix
        return claim(folder / (self.place + extra))

    def crop(self, folder: Path, number: int) -> Path:
        """Where a face goes: PNG unless the source has lost detail already."""
        lossy = self.is_video or Path(self.place).suffix.lower() in (".jpg", ".jpeg")
        return claim(folder / f"{self.place}-{number}{'.jpg' if lossy else '.png'}")


def claim(path: Path) -> Path:
    """Make way for an output, which may replace only an earlier output."""
    if os.path.lexists(path) and not is_marked(path):
        cause = "not replaced, since vjdetect did not write it; choose another folder"
        raise FileExistsError(errno.EEXIST, cause, str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class Library:
    """The photos and videos under some paths, in order. Each pass walks the folders anew.

    A file that is named twice comes once. Our own drawings and crops under `draw` and `crop`
    are never inputs, so those may lie inside a folder that is searched.
    """

    def __init__(
        self,
        paths: Sequence[str],
        draw: Path | None = None,
        crop: Path | None = None,
        videos: bool = True,
    ) -> None:
        self._arguments = [(name, _locate(name)) for name in paths]
        outputs = [os.path.realpath(folder) for folder in (draw, crop) if folder]
        self._outputs = tuple(os.path.join(folder, "") for folder in outputs)
        self._suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES
        folders = [path if path.is_dir() else path.parent for _, path in self._arguments]
        try:
            self._root = os.path.join(os.path.commonpath(folders), "")
        except ValueError:  # They are on different drives.
            self._root = ""
        if draw and self._outputs[0] == self._root:
            raise OptionError(
                f"{draw}: drawings there would replace the inputs; choose another folder"
            )
        ordered = sorted(path for _, path in self._arguments)
        self._overlap = any(later.is_relative_to(path) for path, later in pairwise(ordered))

    def __iter__(self) -> Iterator[Job]:
        seen = set()
        for name, path in self._arguments:
            for job in self._jobs(name, path):
                if job.path not in seen:
                    yield job
                if self._overlap:
                    seen.add(job.path)

    def _jobs(self, name: str, path: Path) -> Iterator[Job]:
        if not path.is_dir():
            ours = self._is_output(str(path))
            yield self._job(name, str(path), "is an output of this command" if ours else None)
            return
        start, empty = len(os.path.join(path, "")), True
        closed: list[OSError] = []
        for file in walk(path, on_error=closed.append):
            if os.path.splitext(file)[1].lower() in self._suffixes and not self._is_output(file):
                empty = False
                yield self._job(os.path.join(name, file[start:]), file)
        for folder, cause in ((str(error.filename), error.strerror) for error in closed):
            yield self._job(os.path.join(name, folder[start:]), folder, cause)
        if empty and not closed:
            yield self._job(name, str(path), "holds no pictures")

    def _job(self, name: str, path: str, cause: str | None = None) -> Job:
        place = path[len(self._root) :] if self._root else path.replace(":", "").lstrip(os.sep)
        return Job(name, path, place, cause and f"{name}: {cause}")

    def _is_output(self, path: str) -> bool:
        return path.startswith(self._outputs) and is_marked(Path(path))


def describe(error: Exception, name: str, path: str) -> str:
    """One line on why the file at `path` failed, which calls it by the name that it was given."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or path}: {error.strerror}".replace(path, name, 1)
    cause = describe_error(error)
    return cause.replace(path, name, 1) if path in cause else f"{name}: {cause}"


def _locate(name: str) -> Path:
    """The absolute path, with no links among its folders. A linked file keeps its own name."""
    if not name:
        raise OptionError("a path is empty")
    folder, file = (name, "") if os.path.isdir(name) else os.path.split(name)
    return Path(os.path.realpath(folder), file)
