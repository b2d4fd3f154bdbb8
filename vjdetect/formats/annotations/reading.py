"""From a path to data sets: the splits are chosen, their files read, and the classes picked."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ...errors import InputError, OptionError
from ..images import PathLike
from . import json_formats, lists, table, xml_formats, yolo
from .checking import Checker
from .classes import Labels, as_specifications, choose_classes, is_known
from .collecting import Collector
from .dataset import Dataset, Picture
from .layouts import find_splits
from .splits import LabelSet, Selection, Split

_READERS = {
    "bioid": lists.read_bioid,
    "caltech": lists.read_caltech,
    "cmu": lists.read_cmu,
    "coco": json_formats.read_coco,
    "corners": lists.read_corners,
    "createml": json_formats.read_createml,
    "csv": table.read_csv,
    "cvat": xml_formats.read_cvat,
    "dlib": xml_formats.read_dlib,
    "fddb": lists.read_fddb,
    "info": lists.read_info,
    "labelme": json_formats.read_labelme,
    "voc": xml_formats.read_voc,
    "wider": lists.read_wider,
}
_FACE_FORMATS = ("bioid", "caltech", "cmu", "fddb", "wider")


def read_annotations(
    path: PathLike,
    *,
    images: PathLike | None = None,
    label: Labels = None,
    split: str = "all",
    problems: list[str] | None = None,
) -> Dataset:
    """Read a label file, or the label files in a folder.

    Args:
        path: The file or the folder.
        images: Where the pictures are, if not where the format's publisher puts them.
        label: The class to keep, or a list of them; "a,b=c" merges two. None keeps every class.
        split: The name of one of the set's own splits, or "all".
        problems: Each bad row or missing picture is appended to this list as "file:line: cause"
            and left out. Without a list, the first is raised as an InputError.
    """
    return _read(path, images, label, split, problems, LabelSet.for_reading)[0]


def read_training(
    path: PathLike,
    *,
    images: PathLike | None = None,
    label: Labels = None,
    split: str | None = None,
    problems: list[str] | None = None,
) -> tuple[Dataset, Dataset | None]:
    """Read a set's training split, or `split`, and its validation split if it has one.

    No picture is in both. The options are those of `read_annotations`.
    """
    training, *others = _read(path, images, label, split, problems, LabelSet.for_training)
    return training, next((other for other in others if other.pictures), None)


def read_test_split(
    path: PathLike,
    *,
    images: PathLike | None = None,
    label: Labels = None,
    split: str | None = None,
    problems: list[str] | None = None,
) -> Dataset:
    """Read a set's test split, else its validation split, unless `split` names another."""
    return _read(path, images, label, split, problems, LabelSet.for_testing)[0]


def _read(
    path: PathLike,
    images: PathLike | None,
    label: Labels,
    split: str | None,
    problems: list[str] | None,
    select: Callable[[LabelSet, str | None], Selection],
) -> list[Dataset]:
    """A data set for each selected split. The first carries the notes."""
    source = as_path("the labels", path)
    folder = None if images is None else as_path("images", images)
    if folder is not None and not folder.is_dir():
        raise InputError(f"{images}: no such folder of pictures")
    if not isinstance(split, str | None):
        raise OptionError(f"split must be a name, not {split!r}")
    if not isinstance(problems, list | None):
        raise OptionError(f"problems must be a list, not {type(problems).__name__}")
    wanted = as_specifications(label)
    labels = find_splits(source, folder)
    splits, notes = select(labels, split)
    known_problems = len(problems or ())
    collector = Collector(folder, wanted, problems)
    for each in splits:
        _read_split(labels, each, collector)
    if not collector.entries and len(problems or ()) == known_problems:
        raise InputError(f"{source}: names no pictures")

    if labels.format in _FACE_FORMATS and [name.casefold() for name in wanted] == ["face"]:
        wanted = []
    known = collector.class_names()
    has_boxes = any(entry.boxes for entry in collector.entries)
    if not (known or has_boxes) or not all(is_known(name, known) for name in wanted):
        _learn_classes(labels, [each for each in labels.splits if each not in splits], collector)
    classes = choose_classes(source, wanted, collector.used_classes(), collector.class_names())

    checker = Checker(collector, classes)
    pictures: dict[Split, list[Picture]] = {each: [] for each in splits}
    for entry in collector.entries:
        if picture := checker.picture(entry):
            pictures[entry.split].append(picture)
    skipped = {"Boxes of no size": checker.empty, "Points and lines": collector.shapeless}
    notes += [f"{kind} were skipped: {count:,}." for kind, count in skipped.items() if count]
    remarks = {splits[0]: (*notes, *labels.notes)}
    return [
        Dataset(source, labels.format, pictures[each], classes, each.name, remarks.get(each, ()))
        for each in splits
    ]


def as_path(name: str, value: object) -> Path:
    """The path that an argument gives, or an InputError if it is of another type."""
    if not isinstance(value, str | os.PathLike):
        raise OptionError(f"{name} must be a path, not {type(value).__name__}")
    return Path(value)


def _read_split(labels: LabelSet, split: Split, collector: Collector) -> None:
    collector.split = split
    for origin, cause in split.problems:
        collector.report(origin, cause)
    if labels.format == "yolo":
        return yolo.read_yolo(split, labels.settings, collector)
    for file in split.files:
        try:
            _READERS[labels.format](file, collector)
        except InputError as error:
            if collector.problems is None or len(split.files) == 1:
                raise
            collector.problems.append(str(error))


def _learn_classes(labels: LabelSet, splits: Sequence[Split], collector: Collector) -> None:
    """A class that has no box in the selected splits may be known from the others."""
    others = Collector(collector.images, collector.wanted, [])
    for split in splits:
        with suppress(InputError):
            _read_split(labels, split, others)
    for name in others.class_names().values():
        collector.declared.setdefault(name, name)
