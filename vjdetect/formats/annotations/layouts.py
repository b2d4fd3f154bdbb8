"""The ways in which a set declares its splits: settings, lists, folders, names and columns."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ..images import is_image_name
from ..tables import read_text
from . import table, xml_formats, yolo_layouts
from .discovery import ONE_FOR_EACH_PICTURE, SPREAD, Survey, detect_format, format_of, survey
from .locating import fold, list_entries
from .splits import LabelSet, Split, split_of, split_word

# These benchmarks have folders called `test`, which are no splits.
_WITHOUT_SPLITS = ("cmu", "fddb", "bioid")
_CLASS_LIST_ROW = re.compile(r"\S+\s+(-1|0|1)\s*$", re.MULTILINE)


def find_splits(path: Path, images: Path | None) -> LabelSet:
    """The label files that a file or a folder stands for, sorted into the set's own splits."""
    if path.is_dir():
        return _of_folder(path, images)
    path.stat()  # Raises if it is missing.
    if path.suffix.lower() in yolo_layouts.SETTINGS_SUFFIXES:
        return yolo_layouts.of_named_settings(path, images) or _beside_settings(path, images)
    could_be_list = path.suffix.lower() == ".txt" and detect_format(path) is None
    if could_be_list and (labels := _of_list(path, images)):
        return labels
    format = format_of(path)
    return LabelSet(path, format, Split(None, [path]), _by_subset(format, [path]))


def _beside_settings(file: Path, images: Path | None) -> LabelSet:
    """Settings that list no YOLO labels give only the classes of the labels in their folder."""
    labels = _of_survey(survey(yolo_layouts.root_of(file)), images)
    return replace(labels, source=file, settings=yolo_layouts.class_names(file))


def _of_folder(folder: Path, images: Path | None) -> LabelSet:
    found = survey(folder)
    labels = yolo_layouts.of_found_settings(folder, found.others, images)
    return replace(labels or _of_survey(found, images), source=folder)


def _of_survey(found: Survey, images: Path | None) -> LabelSet:
    """The one set in a folder. Of several, one that has splits outranks those that have none."""
    if not found.labels:
        raise InputError(found.why_empty())
    sets = [_of_format(format, found, images) for format in found.labels]
    with_splits = [each for each in sets if len(each.splits) > 1]
    if len(sets) > 1 and len(with_splits) != 1:
        raise InputError(_two_sets(found.folder, [each.whole.files[0] for each in sets]))
    labels = (with_splits or sets)[0]
    listed = {file for split in labels.splits for file in split.files}
    notes = [
        f"{each.whole.files[0]} is not read, since the set's splits are in other label files."
        for each in sets
        if each is not labels
    ]
    unlisted = set(found.labels[labels.format]) - listed if labels.splits else ()
    if rest := list(filter(detect_format, unlisted)):
        notes.append(f"Label files in no split: {len(rest):,}, such as {min(rest)}.")
    return replace(labels, notes=tuple(notes))


def _two_sets(folder: Path, files: Sequence[Path]) -> str:
    return (
        f"{folder}: holds more than one set of labels, such as {files[0]} and {files[1]}; "
        "name the file or the folder of one"
    )


def _of_format(format: str, found: Survey, images: Path | None) -> LabelSet:
    files = found.labels[format]
    whole = Split(None, files, whole_folders=True)
    if format in _WITHOUT_SPLITS:
        return LabelSet(found.folder, format, whole)
    listed = _by_list(format, found, images) if format in ONE_FOR_EACH_PICTURE else []
    named = _by_name(format, files, found.folder)
    splits = listed if len(listed) >= min(len(named), 2) else named
    if format not in SPREAD:
        splits = [_one_file(split, found.folder) for split in splits]
        whole = _one_file(whole, found.folder)
        if len(splits) > 1:
            absent = next((each.absent for each in splits if each.absent), "")
            whole = Split(None, [file for each in splits for file in each.files], absent=absent)
        elif whole.absent:
            splits = []
        else:
            splits = _by_subset(format, whole.files) or splits
    return LabelSet(found.folder, format, whole, splits)


def _one_file(split: Split, folder: Path) -> Split:
    """In these formats one file holds a split. COCO's own keypoints and captions lie beside it."""
    files = split.files
    if all(
        file.name.startswith(("instances_", "captions_", "person_keypoints_")) for file in files
    ):
        files = [file for file in files if file.name.startswith("instances_")] or files
    return replace(split, files=files, absent=_two_sets(folder, files) if files[1:] else "")


def _by_name(format: str, files: list[Path], folder: Path) -> list[Split]:
    """Splits from folders such as `valid/`, or from files such as `instances_val2017.json`."""
    # A file that labels one picture is named after it. Create ML has files of both kinds.
    by_stem = format not in SPREAD or (format == "createml" and len(files) <= 3)
    words: dict[Path, str | None] = {}
    groups = defaultdict(list)
    for file in files:
        if (place := file if by_stem else file.parent) not in words:
            words[place] = split_word(place.relative_to(folder))
        groups[words[place]].append(file)
    # One such name among others may well be a class, or chance.
    if groups.pop(None, None) and len(groups) < 2:
        return []
    return [Split(name, members, whole_folders=True) for name, members in groups.items()]


def _by_subset(format: str, files: list[Path]) -> list[Split]:
    """Splits that a file names itself, in a table's column or as CVAT's subsets."""
    read = {"csv": table.subsets, "cvat": xml_formats.cvat_subsets}.get(format)
    names = {fold(name): name for name in read(files[0])} if read else {}
    if not any(map(split_of, names)):
        return []
    return [Split(name or "unnamed", files, subset=key) for key, name in names.items()]


def _by_list(format: str, found: Survey, images: Path | None) -> list[Split]:
    """Splits from lists of pictures: VOC's `ImageSets`, or Darknet's `train.txt`."""
    files = list(found.others)
    folder = Path(os.path.abspath(found.folder))
    if folder.name.lower() == "annotations":
        image_sets = Path(os.path.normpath(found.folder / os.pardir / "ImageSets"))
        files += sorted([*image_sets.glob("*.txt"), *image_sets.glob("Main/*.txt")])
    lists = defaultdict(list)
    for file in filter(_is_split_list, files):
        lists[file.stem].append(file)
    splits = {
        name: _listed(name, each, format, found.labels[format], images)
        for name, each in lists.items()
    }
    if all(split.absent for split in splits.values()):
        return []
    for missing, other in (("train", "val"), ("val", "train")):
        if missing not in splits and {"trainval", other} <= splits.keys() and format != "yolo":
            rest = set(splits["trainval"].files) - set(splits[other].files)
            splits |= {missing: Split(missing, sorted(rest))} if rest else {}
    return list(splits.values())


def _image_sets_root(file: Path) -> Path | None:
    """The folder that holds `ImageSets`, if the file is one of its lists for detection."""
    names = [part.lower() for part in Path(os.path.abspath(file)).parts[-3:-1]]
    steps = 2 if names == ["imagesets", "main"] else 1 if names[-1:] == ["imagesets"] else 0
    return Path(os.path.normpath(file.parent.joinpath(*[os.pardir] * steps))) if steps else None


def _is_split_list(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return False
    if _image_sets_root(file):  # VOC also has a list for each class, with a mark on every row.
        text = read_text(file).lstrip()
        return bool(text) and not _CLASS_LIST_ROW.match(text)
    if not split_of(file.stem) or "imagesets" in map(str.lower, file.parts):
        return False
    entries = list_entries(file)
    return bool(entries) and (is_image_name(entries[0][1]) or " " not in entries[0][1])


def _listed(
    name: str, lists: list[Path], format: str, files: list[Path], images: Path | None
) -> Split:
    """The split that some lists of one name make up, each about the labels nearest to it."""
    roots = [_image_sets_root(file) or file.parent for file in lists]
    if format == "yolo":
        return yolo_layouts.listed(name, list(zip(lists, roots, strict=True)), images)
    members, problems = set(), []
    for file, root in zip(lists, roots, strict=True):
        top = os.path.join(os.path.abspath(root), "")
        near = [each for each in files if os.path.abspath(each).startswith(top)] or files
        by_stem = defaultdict(list)
        for each in near:
            by_stem[fold(each.stem)].append(each)
        for origin, entry in list_entries(file):
            *folders, last = fold(entry).replace("\\", "/").split("/")
            matches = by_stem[os.path.splitext(last)[0] if is_image_name(last) else last]
            if len(matches) > 1:
                matches = [each for each in matches if [fold(each.parent.name)] == folders[-1:]]
            if len(matches) == 1:
                members.add(matches[0])
            else:
                problems.append((origin, f"{entry[:300]!r} has no label file of its own"))
    absent = "" if members else f"{lists[0]}: no picture in this list has a label file"
    return Split(
        name, [file for file in files if file in members], problems=problems, absent=absent
    )


def _of_list(file: Path, images: Path | None) -> LabelSet | None:
    """The one split that a list names, if its pictures have label files."""
    entries = list_entries(file)
    root = _image_sets_root(file)
    if not entries or not (root or is_image_name(entries[0][1])):
        return None
    splits = {"yolo": _listed(file.stem, [file], "yolo", [], images)}
    if not splits["yolo"].files:
        labels = survey(root or file.parent).labels
        formats = [format for format in ONE_FOR_EACH_PICTURE if format in labels]
        splits = {each: _listed(file.stem, [file], each, labels[each], images) for each in formats}
    for format, split in splits.items():
        if split.files:
            return LabelSet(file, format, replace(split, name=None))
    return None
