"""Recognising label files in formats that have no reader, so that they can be named."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..folders import walk
from .splits import split_of

_HEAD = 65536
_BINARY = {".tfrecord", ".tfrecords", ".record", ".parquet", ".arrow", ".mat", ".xlsx", ".xls"}
_BINARY |= {".ods", ".pkl", ".pickle"}
_TEXT = {".txt", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".yaml", ".yml"}
_TEXT |= {".dat", ".lst", ".idl", ".odgt", ".manifest", ".ann", ".gt", ".pts", ".box", ".label"}
# The words of Label Studio, VIA, Supervisely, SageMaker, Hugging Face and others, or a picture's
# name with four numbers after it.
_BOXES = re.compile(
    r'"shapes"|"rectanglelabels"|\bxtl=|shape_attributes|"geometryType"|"gtboxes"'
    r'|"(joints|joint_self|keypoints)"\s*:|<tracklets\b'
    r"|\b(bbox(es)?|bndbox|boxes|bounding.?box(es)?|[xy]_?min)\b"
    r"|\bx\W{1,4}y\W{1,4}w(idth)?\W{1,4}h(eight)?\b"
    r'|\b(x[01]?|left|cx)("?\s*[:=]\s*"?|>)-?\d|"(box|rect|rectangle|points|polygon)"\s*:'
    r"|\.(jpe?g|png|bmp|tiff?|webp|p[gp]m)\b\D{1,40}(-?\d[\d.]{0,20}[^\w\n]{1,4}){3}-?\d",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_FOUR_NUMBERS = re.compile(r"(-?\d[\d.]{0,20}[^\w\n.]{1,4}){3}-?\d")
_LABEL_NAME = re.compile(r"(?<![a-z])(gt|ground.?truth|labels?|annot\w*)(?![a-z])", re.IGNORECASE)
_PICTURE_FOLDER = re.compile(
    r"(jpeg|png)?(images?|imgs?|photos|pictures|frames)(_?\d*)", re.IGNORECASE
)
_LABEL_FOLDER = re.compile(r"labels?|ann|gt|ground.?truth|xml|json", re.IGNORECASE)


def head(file: str | Path) -> str:
    """The start of a file as text, whatever it holds."""
    with open(file, encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_HEAD).lstrip()


def find_unreadable(files: Iterable[Path], pictures: Sequence[str] = ()) -> Path | None:
    """The first file that speaks of boxes, or has the name of a label file and four numbers."""
    names = _names(pictures)
    for file in files:
        suffix = file.suffix.lower()
        if suffix in _BINARY or (suffix in _TEXT and _BOXES.search(head(file))):
            return file
        if _is_sidecar(file, names) or _is_numbers_alone(file):
            return file
    return None


def find_nearby(
    folder: Path, pictures: Sequence[str], is_result: Callable[[Path], bool]
) -> Path | None:
    """A label file of these pictures, beside a folder such as `images` or in a sibling of it."""
    folder = Path(os.path.abspath(folder))
    names = _names(pictures)
    for top in (folder, folder.parent):
        if not _PICTURE_FOLDER.fullmatch(top.name) and not (top is folder and split_of(top.name)):
            continue
        for entry in sorted(top.parent.iterdir()):
            inside = entry.is_dir() and _LABEL_FOLDER.match(entry.name)
            for file in map(Path, walk(entry, lambda error: None)) if inside else [entry]:
                if file.suffix.lower() not in _TEXT or not file.is_file() or is_result(file):
                    continue
                if _is_sidecar(file, names) or _names_boxes(head(file), names):
                    return file
                if top is folder and not split_of(top.name) and _is_numbers_alone(file):
                    return file
    return None


def _names(pictures: Sequence[str]) -> set[str]:
    """The pictures' names, with their extensions and without."""
    names = set(map(os.path.basename, pictures))
    return names | {os.path.splitext(name)[0] for name in names}


def _is_sidecar(file: Path, names: set[str]) -> bool:
    stem = re.sub(r"^gt_|[._-](gt|labels?|ann\w*|bbox\w*)$", "", file.stem)
    if file.suffix.lower() not in _TEXT or not {file.stem, stem} & names:
        return False
    return len(_NUMBER.findall(head(file))) >= 4


def _is_numbers_alone(file: Path) -> bool:
    """A file such as MOT's `gt.txt` names neither its pictures nor its columns."""
    named = file.suffix.lower() in _TEXT and _LABEL_NAME.search(file.stem)
    return bool(named and _FOUR_NUMBERS.match(head(file)))


def _names_boxes(text: str, names: set[str]) -> bool:
    mentioned = re.findall(r"[\w .()-]{1,200}\.[a-zA-Z]{3,4}\b", text)
    has_boxes = _BOXES.search(text) or '"file_name"' in text or '"coordinates"' in text
    return bool(has_boxes) and any(name.strip() in names for name in mentioned)
