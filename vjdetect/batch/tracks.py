"""Whole tracks: when each began and ended, and leaving out the brief ones."""

import csv
import json
import math
import re
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..formats.files import keep_previous, require_replaceable, whole_file
from ..formats.results import Detection, Outcome
from ..formats.tables import as_text

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

_COLUMNS = "image", "track", "first_time", "last_time", "frames", "best_score"
_TABLE_START = re.compile(",".join(_COLUMNS).encode() + rb'|\{"image": ".*", "track": \d+, "first_')


@dataclass
class TrackSpan:
    """The times of a track's first and last rows, their number, and its best score."""

    first: float
    last: float = 0.0
    frames: int = 0
    score: float = -1.0
    label: str = ""

    def add(self, time: float, detection: Detection) -> None:
        self.last, self.frames, self.label = time, self.frames + 1, detection.label
        self.score = max(self.score, detection.score)

    def lasts(self, seconds: float) -> bool:
        return self.last - self.first >= seconds - 1e-4  # Times are rounded.


class BriefTrackFilter:
    """Holds back a video's outcomes until each of their tracks has lasted long enough, or ended.

    memory: the seconds after which a track that has had no row is over.
    """

    def __init__(self, seconds: float, memory: float) -> None:
        self._seconds, self._memory = seconds, memory
        self._spans: dict[int | None, TrackSpan] = {}
        self._held: deque[Outcome] = deque()

    def add(self, outcome: Outcome) -> list[Outcome]:
        """Take the next frame's outcome, and give those that are now decided."""
        if not self._seconds:
            return [outcome]
        time = outcome.time or 0.0
        for detection in outcome.detections:
            self._spans.setdefault(detection.track, TrackSpan(time)).add(time, detection)
        self._held.append(outcome)
        ready = []
        while self._held and all(self._is_decided(d, time) for d in self._held[0].detections):
            ready.append(self._without_brief(self._held.popleft()))
        if not self._held:
            spans = self._spans.items()
            self._spans = {track: span for track, span in spans if time - span.last <= self._memory}
        return ready

    def finish(self) -> list[Outcome]:
        return [self._without_brief(outcome) for outcome in self._held]

    def _is_decided(self, detection: Detection, now: float) -> bool:
        span = self._spans[detection.track]
        return span.lasts(self._seconds) or now - span.last > self._memory

    def _without_brief(self, outcome: Outcome) -> Outcome:
        kept = (d for d in outcome.detections if self._spans[d.track].lasts(self._seconds))
        return outcome._replace(detections=tuple(kept))


class TrackTable:
    """The file of `--tracks`: a row for each track, as CSV or, by its suffix, JSON Lines.

    labels: whether there is a column for the class.
    memory: as in `BriefTrackFilter`.
    live: write each row as soon as its track is over. Otherwise the file appears once it is whole,
        with each video's tracks in order of number.
    kept: a copy of the table that a live run replaced, since a stream cannot be searched again.
    """

    def __init__(self, path: Path, labels: bool, memory: float, live: bool) -> None:
        require_replaceable(path, "a table of tracks", _TABLE_START.match)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._columns = _COLUMNS + ("label",) * labels
        self._is_json = path.suffix.lower() in JSON_SUFFIXES
        self._memory, self._live = memory, live
        self._spans: dict[int, TrackSpan] = {}
        self.kept = keep_previous(path) if live else None
        with ExitStack() as stack:
            target = path if live else stack.enter_context(whole_file(path))
            self._file = stack.enter_context(
                target.open("w", encoding="utf-8", errors="surrogateescape", newline="")
            )
            if not self._is_json:
                csv.writer(self._file).writerow(self._columns)
            self._file.flush()
            self._stack = stack.pop_all()

    def __enter__(self) -> "TrackTable":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def record(self, outcomes: Iterable[Outcome]) -> Generator[Outcome, None, None]:
        """Pass outcomes on, and write the tracks in them."""
        for outcome in outcomes:
            if outcome.time is None:
                self._write(outcome.image, before=math.inf)
            else:
                for detection in outcome.detections:
                    span = self._spans.setdefault(detection.track or 0, TrackSpan(outcome.time))
                    span.add(outcome.time, detection)
                if self._live:
                    self._write(outcome.image, before=outcome.time - self._memory)
            yield outcome

    def _write(self, image: str, before: float) -> None:
        for track in sorted(track for track, span in self._spans.items() if span.last < before):
            span = self._spans.pop(track)
            times = round(span.first, 3), round(span.last, 3)
            row = image, track, *times, span.frames, round(span.score, 6), span.label
            record = dict(zip(self._columns, row, strict=False))
            if self._is_json:
                self._file.write(json.dumps(record) + "\n")
            else:
                cells = (as_text(c) if isinstance(c, str) else c for c in record.values())
                csv.writer(self._file).writerow(cells)
            self._file.flush()
