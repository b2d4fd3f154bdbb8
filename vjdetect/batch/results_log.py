"""The hidden log of a run's results, from which a later run takes those of unchanged files."""

import json
import os
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from stat import S_ISREG
from typing import Any, NamedTuple

from ..formats.results import Detection, Outcome
from .library import Job


class Fingerprint(NamedTuple):
    """Digests of a file's absolute path, and of what changes when the file does.

    state: None for a stream or a failure, which is searched in every run.
    """

    path: str
    state: str | None


def fingerprint(job: Job, with_place: bool) -> Fingerprint:
    """`with_place` is for runs that save drawings or crops, whose names follow `job.place`."""
    state = None
    if not job.error and os.path.exists(job.path) and S_ISREG((stat := os.stat(job.path)).st_mode):
        # Copying over a file can preserve its size and its modification time, but not its ctime.
        state = _digest(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, with_place and job.place)
    return Fingerprint(_digest(job.path), state)


class ResultsLog:
    """A line of JSON for each outcome. A file's last line holds its fingerprint.

    Lines are only ever added, so a kill can damage no more than the file that was being searched.
    """

    def __init__(self, path: Path, keep: bool) -> None:
        self._file = path.open("a+b", buffering=0)
        self._reader = path.open("rb")
        self._entries: dict[str, tuple[str | None, int]] = {}
        self._file.truncate(self._read_index() if keep else 0)

    def close(self) -> None:
        self._file.close()
        self._reader.close()

    def has_seen(self, file: Fingerprint) -> bool:
        """Whether a file at this path was searched, in whatever state."""
        return file.path in self._entries

    def has_current(self, file: Fingerprint) -> bool:
        return file.state is not None and self._entries.get(file.path, [None])[0] == file.state

    def add(self, file: Fingerprint, outcome: Outcome) -> None:
        entry: dict[str, Any] = {"detections": outcome.detections}
        if outcome.frame is None:
            state = None if outcome.error else file.state
            entry |= {"status": outcome.status, "path": file.path, "state": state}
        elif outcome.detections:
            entry |= {"frame": outcome.frame, "time": outcome.time}
        else:
            return
        line = json.dumps(entry, separators=(",", ":")).encode() + b"\n"
        while line:
            line = line[self._file.write(line) :]

    def outcomes(self, file: Fingerprint, name: str) -> Iterator[Outcome]:
        """What was found in a file that `has_current`, under the name that it has now."""
        self._reader.seek(self._entries[file.path][1])
        for line in self._reader:
            outcome = _outcome(json.loads(line), name)
            yield outcome
            if outcome.frame is None:
                return

    def _read_index(self) -> int:
        """Note where each file's lines start, and return where the last whole file ends."""
        start = end = 0
        for line in self._reader:
            end += len(line)
            try:
                entry = json.loads(line)
                if _outcome(entry, "").frame is None and line.endswith(b"\n"):
                    self._entries[entry["path"]] = entry["state"], start
                    start = end
            except (ValueError, LookupError, TypeError):
                break
        return start


def _outcome(entry: dict[str, Any], name: str) -> Outcome:
    listed = (Detection(*fields) for fields in entry["detections"])
    detections = tuple(
        each._replace(landmarks=tuple((x, y) for x, y in each.landmarks)) for each in listed
    )
    if "frame" in entry:
        return Outcome(name, detections, frame=entry["frame"], time=entry["time"], done=0.0)
    return Outcome(name, detections, entry["status"])


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:20]
