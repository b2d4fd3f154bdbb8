"""Detections as rows of text: a table to read, CSV or JSON Lines."""

import csv
import io
import json
import math
import re
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

from ..errors import printable
from .tables import as_text

Status = Literal["ok", "no face", "failed", "unfinished"]

LANDMARK_COLUMNS = tuple(
    f"{point}_{axis}"
    for point in ("left_eye", "right_eye", "nose", "mouth_left", "mouth_right")
    for axis in "xy"
)
_DECIMALS = {"score": 6, "angle": 1, "time": 3} | dict.fromkeys(
    ("x", "y", "width", "height", *LANDMARK_COLUMNS), 2
)
_TABLE_STYLES = {"score": ".3f", "time": ".2f", "label": ""}
_TABLE_CELL = 7
_OUTPUT_START = re.compile(
    rb"image,x,y,width,height,score,(\w+,)*status,error\r?\n"
    rb'|\{"image": ".*", "x": .*, "status": "[a-z ]+", "error": '
)


class Detection(NamedTuple):
    """One object: its box before it is turned about its centre by `angle` degrees.

    angle: counter-clockwise.
    track: its number in a video.
    label: its class, or an empty string if the model names none.
    landmarks: the x and y of each, or none.
    """

    x: float
    y: float
    width: float
    height: float
    score: float
    angle: float = 0.0
    track: int | None = None
    label: str = ""
    landmarks: tuple[tuple[float, float], ...] = ()


class Outcome(NamedTuple):
    """What became of a photo, of one frame of a video, or of a video as a whole.

    Every file ends with exactly one outcome that has no `frame`.

    done: the share of the file that has been searched, which is 1 in its last outcome.
    renamed: a drawing or a crop of this file that could not have its usual name.
    """

    image: str
    detections: tuple[Detection, ...] = ()
    status: Status = "ok"
    error: str | None = None
    frame: int | None = None
    time: float | None = None
    done: float = 1.0
    renamed: str | None = None


def list_detections(found: Any, factor: float = 1.0) -> tuple[Detection, ...]:
    """The objects of a `Detections` or a `Tracks`, with their places multiplied by `factor`."""
    tracks = found.ids.tolist() if hasattr(found, "ids") else [None] * len(found)
    labels, marks = found.labels.tolist(), (found.landmarks * factor).tolist()
    landmarks = [
        tuple(map(tuple, points)) if points and math.isfinite(points[0][0]) else ()
        for points in marks
    ]
    boxes, scores, angles = (found.boxes * factor).tolist(), found.scores, found.angles
    columns = boxes, scores.tolist(), angles.tolist(), tracks, labels, landmarks
    return tuple(Detection._make((*box, *rest)) for box, *rest in zip(*columns, strict=True))


def largest_only(detections: tuple[Detection, ...]) -> tuple[Detection, ...]:
    """The one with the largest box, if there is any."""
    return (max(detections, key=lambda each: each.width * each.height),) if detections else ()


def is_output(start: bytes) -> bool:
    """Whether a file that starts with these bytes was written by `detect --output`."""
    return bool(_OUTPUT_START.match(start))


@dataclass(frozen=True)
class RowFormat:
    """The form and the columns of a run's rows, which are fixed before the first is written.

    statuses: whether a picture with no detection, or one that failed, gets a row too.
    name_width: the room that a table leaves for file names.
    labels: the model's classes. There is a `label` column if there are any.
    terminal: whether the rows are shown, in which case no name may hold control characters.
    """

    form: str = "csv"
    angles: bool = False
    video: bool = False
    statuses: bool = False
    name_width: int = 5
    labels: tuple[str, ...] = ()
    landmarks: bool = False
    terminal: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (
            ("image", "x", "y", "width", "height", "score")
            + ("angle",) * self.angles
            + ("frame", "time", "track") * self.video
            + ("label",) * bool(self.labels)
            + LANDMARK_COLUMNS * self.landmarks
            + ("status", "error") * self.statuses
        )

    def header(self) -> bytes:
        if self.form == "table":
            return _encode(self._table_line(*self.columns))
        return _encode(",".join(self.columns) + "\r\n") if self.form == "csv" else b""

    def rows(self, outcome: Outcome) -> bytes:
        """A row for each detection, and one with an empty box for any status but "ok"."""
        about = outcome._asdict()
        records = [about | _fields(detection) for detection in outcome.detections]
        if outcome.status != "ok" and (self.statuses or self.form == "table"):
            records.append(about)
        if self.form == "table":
            return _encode("".join(map(self._table_row, records)))
        columns = self.columns
        rows = [[_rounded(name, record.get(name)) for name in columns] for record in records]
        text = io.StringIO()
        for row in rows:
            if self.form == "jsonl":
                text.write(json.dumps(dict(zip(columns, row, strict=True))) + "\n")
            else:
                csv.writer(text).writerow(map(self._csv_cell, row))
        return _encode(text.getvalue())

    def _csv_cell(self, cell: Any) -> Any:
        if not isinstance(cell, str) or cell == "-":  # Standard input's name is no formula.
            return cell
        return as_text(printable(cell) if self.terminal else cell)

    def _table_row(self, record: dict[str, Any]) -> str:
        if "score" not in record:
            return self._table_line(record["image"], record["status"])
        cells = (
            "" if record.get(key) is None else format(record[key], _TABLE_STYLES.get(key, "z.0f"))
            for key in self.columns[1:]
        )
        return self._table_line(record["image"], *cells)

    def _table_line(self, name: str, *cells: str) -> str:
        """Rows are printed as they come, so the widths cannot depend on their content."""
        line = printable(name).ljust(self.name_width)
        for column, cell in zip(self.columns[1:], cells, strict=False):
            contents = (column, *self.labels) if column == "label" else (column,)
            line += " " + printable(cell).rjust(max(_TABLE_CELL, *map(len, contents)))
        return line.rstrip() + "\n"


def _fields(detection: Detection) -> dict[str, Any]:
    points = zip(LANDMARK_COLUMNS, chain.from_iterable(detection.landmarks), strict=False)
    return detection._asdict() | dict(points, status="ok", error=None)


def _rounded(column: str, value: Any) -> Any:
    return value if value is None or column not in _DECIMALS else round(value, _DECIMALS[column])


def _encode(text: str) -> bytes:
    """A file name that is not UTF-8 keeps its own bytes, and so still opens the file."""
    return text.encode("utf-8", "surrogateescape")
