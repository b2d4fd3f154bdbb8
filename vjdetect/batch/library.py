"""The files that a run searches."""

import os
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..errors import OptionError, describe_error
from ..formats.folders import walk
from ..formats.images import IMAGE_SUFFIXES
from ..formats.seals import is_marked
from ..video.sources import is_stream, shown_name

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".webm", ".wmv"}
)
# A video when it is named, but in a folder more often TypeScript or a piece of a stream.
_NAMED_VIDEO_SUFFIXES = VIDEO_SUFFIXES | {".ts", ".h264", ".264", ".hevc", ".mjpeg", ".y4m"}


class Job(NamedTuple):
    """One file to search.

    name: the path as given, for the rows.
    path: the absolute path, which also holds on a cluster's workers.
    place: the path below the folder that all inputs share. No two inputs have the same.
    error: why the input is known to fail before it is opened.
    content: the bytes of a picture that came from a stream, and so cannot be read from `path`.
    stream: for an address, a pipe or a camera, what to open. Only this may hold a password.
    unsealed: its outputs that carry no seal are its own if they were saved between these times.
    """

    name: str
    path: str
    place: str = ""
    error: str | None = None
    content: bytes | None = None
    unsealed: tuple[float, float] | None = None
    stream: str | None = None

    @property
    def is_video(self) -> bool:
        name = self.name if self.stream is None else self.place
        return os.path.splitext(name)[1].lower() in _NAMED_VIDEO_SUFFIXES

    @property
    def is_stream(self) -> bool:
        return self.stream is not None and is_stream(self.stream)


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
        self._arguments = [(name, None if is_stream(name) else _locate(name)) for name in paths]
        located = [path for _, path in self._arguments if path]
        outputs = [os.path.realpath(folder) for folder in (draw, crop) if folder]
        self._outputs = tuple(os.path.join(folder, "") for folder in outputs)
        self._suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES if videos else IMAGE_SUFFIXES
        folders = [path if path.is_dir() else path.parent for path in located]
        try:
            self._root = os.path.join(os.path.commonpath(folders), "")
        except ValueError:  # They are on different drives, or there are none.
            self._root = ""
        if draw and self._outputs[0] == self._root:
            raise OptionError(
                f"{draw}: drawings there would replace the inputs; choose another folder"
            )
        ordered = sorted(located)
        self._overlap = any(later.is_relative_to(path) for path, later in pairwise(ordered))

    def __iter__(self) -> Iterator[Job]:
        seen = set()
        for name, path in self._arguments:
            for job in self._jobs(name, path) if path else [stream_job(name)]:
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


def stream_job(argument: str) -> Job:
    """The job for an address, a pipe or a camera. Its `place` is chosen once it is opened."""
    name = f"camera {argument}" if argument.isdecimal() else shown_name(argument)
    return Job(name, name, stream=argument)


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
