"""Telling a label file's format from its content, and finding the label files in a folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ..folders import walk
from ..images import is_image_name
from ..tables import find_delimiter, read_text
from .lists import list_format, records
from .locating import mirrors
from .table import is_header
from .unreadable import find_nearby, find_unreadable, head

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lst", ".info", ".json", ".xml", ".eye", ".html")
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".dat": "info", ".json": "coco", ".xml": "voc"}
ONE_FOR_EACH_PICTURE = ("voc", "yolo", "labelme", "createml")
# The formats that spread one data set over several files.
SPREAD = (*ONE_FOR_EACH_PICTURE, "bioid", "fddb", "cmu")
_XML_ROOTS = {"annotation": "voc", "dataset": "dlib", "annotations": "cvat"}
_XML_ROOT = re.compile(rf"<({'|'.join(_XML_ROOTS)})[\s>]")
# By its first character, and by keys near its start.
_JSON_SIGNS = {
    "labelme": re.compile(r'\{.*"(shapes|imagePath|imageData)"\s*:', re.DOTALL),
    "coco": re.compile(r'\{(?!.*\}\s*\n\{).*"(file_name|image_id|supercategory)"', re.DOTALL),
    "createml": re.compile(
        r'\[(?=.*"image(filename)?"\s*:).*("coordinates"|"verified")', re.DOTALL
    ),
}
_RESULT_KEYS = re.compile(r'"score"\s*:|"format"\s*:\s*"vjdetect')
_LABEL_KEYS = re.compile(r'"(annotations?|shapes|regions|rectanglelabels)"\s*:')
_YOLO_ROW = re.compile(r"(#.*\n\s*)*\d+(\.0*(e\+\d+)?)?([ \t]+[-+.\deE]+){4,}[ \t]*(\n|$)")
_CORNERS_HEADER = re.compile(r"^#? ?\w+ +x1 +y1 +x2 +y2 *$", re.MULTILINE | re.IGNORECASE)


def detect_format(file: str | Path) -> str | None:
    """The format of a file, judged by its beginning."""
    text = head(file)
    suffix = os.path.splitext(file)[1].lower()
    if suffix == ".eye":
        return "bioid"
    if suffix in (".html", ".htm"):
        return "cmu" if list_format(re.sub(r"<[^<>]*>", "\n", text)) == "cmu" else None
    if suffix == ".xml" or text.startswith("<"):
        root = _XML_ROOT.search(text)
        return root and _XML_ROOTS[root[1]]
    if suffix == ".json" or text.startswith(("{", "[{")):
        return next((format for format, sign in _JSON_SIGNS.items() if sign.match(text)), None)
    if _YOLO_ROW.match(text):
        return "yolo"
    if (delimiter := find_delimiter(text, is_header)) and not (
        delimiter == " " and _CORNERS_HEADER.search(text)  # Its names may hold spaces.
    ):
        return "csv"
    return list_format(text)


def format_of(file: Path) -> str:
    """The format of a file that is meant to hold labels.

    A broken file gets the nearest format, whose reader can name the line and the cause.
    """
    if format := detect_format(file):
        return format
    suffix = file.suffix.lower()
    if is_image_name(suffix):
        raise InputError(f"{file}: a picture, not a label file")
    if not file.stat().st_size:
        raise InputError(f"{file}: the file is empty")
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix not in _SUFFIXES and find_unreadable([file]):
        raise InputError(_unreadable(file))
    named = [record for record in records(read_text(file), file) if is_image_name(record.name)]
    if any(record.words for record in named):
        return "corners"
    cause = "lists pictures but no boxes" if named else "not a label file in a known format"
    raise InputError(f"{file}: {cause}")


@dataclass(frozen=True)
class Survey:
    """What a folder holds.

    folder: the one surveyed, or the folder of labels that mirrors it.
    labels: the label files by format.
    others: the remaining files, without the pictures.
    suspect: if there are no labels, a file that seems to label the pictures all the same.
    """

    folder: Path
    labels: dict[str, list[Path]]
    others: list[Path]
    suspect: Path | None = None

    def why_empty(self) -> str:
        if self.suspect is None:
            return f"{self.folder}: holds no label files in a known format"
        if detect_format(self.suspect):
            return (
                f"{self.folder}: these pictures are labelled in {self.suspect}; give that instead"
            )
        return _unreadable(self.suspect)


def _unreadable(file: Path) -> str:
    header = " (it has no header row with image,x,y,width,height)" * (file.suffix == ".csv")
    return (
        f"{file}: seems to hold labels, in a format that is not read{header}; "
        "export as COCO, Pascal VOC, YOLO or CSV"
    )


def find_labels(folder: str | os.PathLike[str]) -> list[Path]:
    """The label files of a folder's pictures, readable or not; none for plain pictures."""
    found = survey(Path(folder))
    files = [file for files in found.labels.values() for file in files]
    return [found.suspect] if found.suspect else files


def survey(folder: Path) -> Survey:
    pictures: list[str] = []
    files: list[str] = []
    for file in walk(folder):
        (pictures if is_image_name(file) else files).append(file)
    labels, others = _sort_files(folder, files, pictures)
    if labels:
        return Survey(folder, labels, others)
    # The tools name a set by its pictures: `images/val` stands for `labels/val`.
    whole = folder if mirrors(folder, "labels") else Path(os.path.abspath(folder))
    for mirror in filter(Path.is_dir, mirrors(whole, "labels", "Annotations", "annotations")):
        labels, rest = _sort_files(mirror, walk(mirror), [])
        if labels and all(format in SPREAD for format in labels):
            return Survey(mirror, labels, rest)
    # Photos whose labels cannot be read must not pass for a folder of crops.
    suspects = [file for file in others if not _holds_detections(file)]
    suspect = find_unreadable(suspects, pictures) or find_nearby(
        folder, pictures, _holds_detections
    )
    return Survey(folder, {}, others, suspect)


def _sort_files(
    folder: Path, files: Iterable[str], pictures: list[str]
) -> tuple[dict[str, list[Path]], list[Path]]:
    """The label files by format, and the others."""
    found = defaultdict(list)
    others = []
    for file in files:
        format = detect_format(file) if file.lower().endswith(_SUFFIXES) else None
        if format is None or (format == "csv" and _holds_detections(file)):
            others.append(file)
        else:
            found[format].append(file)
    # An empty file under `labels` is YOLO's for a picture with no object.
    texts = [file for file in others if file.endswith(".txt") and "labels" in Path(file).parts]
    empty = [file for file in texts if not head(file)]
    if empty and ("yolo" in found or (not found and empty == texts)):
        found["yolo"] += empty
    # A broken file among good ones must be reported, not taken for a picture with no object.
    stems = {os.path.splitext(picture)[0] for picture in pictures}
    for format, suffix in zip(
        ONE_FOR_EACH_PICTURE, (".xml", ".txt", ".json", ".json"), strict=True
    ):
        if format in found:
            homes = set(map(os.path.dirname, found[format]))
            broken = [f for f in others if f.endswith(suffix) and os.path.dirname(f) in homes]
            if suffix == ".json" and homes & set(map(os.path.dirname, pictures)):
                broken = [file for file in broken if file.removesuffix(suffix) in stems]
            found[format] = sorted({*found[format], *broken})
    if "cmu" in found:
        # The rotated set is a benchmark of its own, and list.html repeats the text files.
        upright = [f for f in found["cmu"] if Path(f).relative_to(folder).parent.name != "rotated"]
        lists = upright or found["cmu"]
        pages = [file for file in lists if file.lower().endswith(".html")]
        found["cmu"] = pages[:1] or lists
    return {format: list(map(Path, each)) for format, each in found.items()}, list(
        map(Path, others)
    )


def _holds_detections(file: str | Path) -> bool:
    """Results saved beside the pictures are not their labels."""
    if not str(file).lower().endswith((*_SUFFIXES, ".jsonl")):
        return False
    text = head(file)
    if text.startswith(("{", "[")):
        # Label Studio and others keep a model's scores among a person's labels.
        return bool(_RESULT_KEYS.search(text)) and not _LABEL_KEYS.search(text)
    return bool(find_delimiter(text, lambda names: "score" in names and is_header(names)))
