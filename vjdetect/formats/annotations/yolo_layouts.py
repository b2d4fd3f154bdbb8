"""The settings of a YOLO set: Ultralytics' `data.yaml`, Darknet's `obj.data`, and their lists."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ...errors import InputError
from ..folders import walk
from ..images import is_image_name
from ..tables import read_text
from .locating import Locator, list_entries, mirrors
from .splits import LabelSet, Split, YoloSettings, split_of

SETTINGS_SUFFIXES = (".yaml", ".yml", ".data")
NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


def of_named_settings(file: Path, images: Path | None) -> LabelSet | None:
    """The set that a settings file describes; None if its splits hold no YOLO labels."""
    labels = _of_settings(file, _load(file), images)
    if labels.splits and all(split.absent for split in labels.splits):
        raise InputError(labels.splits[0].absent)
    return labels if labels.whole.files else None


def of_found_settings(folder: Path, files: Sequence[Path], images: Path | None) -> LabelSet | None:
    """The one set that the settings files among `files` describe, if any does."""
    sets: dict[frozenset[Path], LabelSet] = {}
    for file in sorted(files, key=lambda file: (file.stem != "data", file.suffix == ".data")):
        if file.suffix.lower() in SETTINGS_SUFFIXES:
            labels = _of_settings(file, _load_if_settings(file), images)
            if labels.whole.files:
                sets.setdefault(frozenset(labels.whole.files), labels)
    if len(sets) > 1:
        first, second, *_ = (labels.source for labels in sets.values())
        raise InputError(
            f"{folder}: holds more than one set, such as {first} and {second}; name one"
        )
    return next(iter(sets.values()), None)


def class_names(file: Path) -> YoloSettings | None:
    return _names(file, _load(file))


def root_of(file: Path) -> Path:
    """The folder that a settings file's `path` gives, or else its own."""
    document = _load(file)
    return (document.get("path") and _resolve(file, document, ".")) or file.parent


def find_class_names(folder: Path) -> YoloSettings:
    """The names for a folder of label files, from the nearest settings or `classes.txt`."""
    folder = Path(os.path.abspath(folder))
    places = [folder, *folder.parents]
    top = next((level for level, place in enumerate(places) if place.name == "labels"), 0)
    for level, place in enumerate(places[: top + 3]):
        files = [file for suffix in SETTINGS_SUFFIXES for file in place.glob(f"*{suffix}")]
        ranked = []
        for file in files:
            document = _load_if_settings(file)
            covers = _covers(file, document, folder)
            if (names := _names(file, document)) and (covers or level <= max(2, top + 1)):
                ranked.append((not covers, file.stem != "data", file, names))
        if ranked:
            return min(ranked)[-1]
        for file in [*(place / name for name in NAME_LISTS), *sorted(place.glob("*.names"))]:
            if file.is_file():
                return _read_names(file)
    return YoloSettings({})


def listed(name: str, lists: Sequence[tuple[Path, Path]], images: Path | None) -> Split:
    """The split of some lists of pictures, each with the folder that its paths start from."""
    files, pictures, problems = [], [], []
    locator = Locator()
    for file, root in lists:
        folders = [str(each) for each in (file.parent, root, images) if each]
        for origin, entry in list_entries(file):
            try:
                picture = os.path.normpath(locator.find(entry, folders))
            except InputError as error:
                problems.append((origin, str(error)))
                continue
            pictures.append(picture)
            if label := _label_file(Path(picture), root / entry.replace("\\", "/")):
                files.append(label)
    absent = "" if pictures else f"{lists[0][0]}: none of the pictures in this list is there"
    files = list(dict.fromkeys(files))
    return Split(name, files, pictures, problems=problems, absent=absent, unlabelled=not files)


def _label_file(*paths: Path) -> Path | None:
    """The label file of a picture that goes by these paths: under `labels`, or beside it."""
    places = (each for path in paths for each in (*mirrors(path, "labels"), path))
    labels = (os.path.normpath(os.path.splitext(place)[0] + ".txt") for place in places)
    return next(map(Path, filter(os.path.isfile, labels)), None)


def _of_settings(file: Path, document: dict[str, Any], images: Path | None) -> LabelSet:
    splits = []
    for name, entries in _entries(document):
        parts = [_of_entry(name, file, document, entry, images) for entry in entries]
        splits.append(_joined(name, parts))
    whole = _joined(None, [split for split in splits if not split.absent])
    return LabelSet(file, "yolo", whole, splits, _names(file, document))


def _entries(document: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each split's name, and its folders, lists or pictures."""
    for name, value in document.items():
        values = value if isinstance(value, list) else [value]
        entries = [
            each for each in values if isinstance(each, str) and each not in ("", "~", "null")
        ]
        if entries and name.isalpha() and split_of(name):
            yield name, entries


def _of_entry(
    name: str, file: Path, document: dict[str, Any], entry: str, images: Path | None
) -> Split:
    path = _resolve(file, document, entry)
    if path is None:
        return Split(name, [], absent=f"{file}: the {name} split's {entry[:300]!r} is not there")
    if path.is_file() and is_image_name(path.name):
        label = _label_file(path)
        return Split(name, [label] if label else [], [str(path)], unlabelled=not label)
    if path.is_file():
        return listed(name, [(path, root_of(file))], images)
    homes = [each for each in mirrors(path, "labels") if each.is_dir()]
    home = homes[0] if homes else path
    files = [Path(each) for each in walk(home) if each.endswith(".txt")]
    moved = images is not None or not path.is_dir()
    pictures = [] if moved else list(filter(is_image_name, walk(path)))
    return Split(name, files, pictures, whole_folders=moved, unlabelled=not (homes or files))


def _joined(name: str | None, parts: Sequence[Split]) -> Split:
    return Split(
        name,
        sorted({file for part in parts for file in part.files}, key=str),
        sorted(
            {picture for part in parts if name or not part.unlabelled for picture in part.pictures}
        ),
        any(part.whole_folders for part in parts),
        problems=list(dict.fromkeys(problem for part in parts for problem in part.problems)),
        absent=next((part.absent for part in parts if part.absent), ""),
        unlabelled=all(part.unlabelled for part in parts),
    )


def _resolve(file: Path, document: dict[str, Any], entry: str) -> Path | None:
    """Where an entry leads, from the folders that the tools start from.

    Settings travel with their set, so the paths of another machine and Roboflow's `../train` are
    also tried by their ends, from the file's own folder.
    """
    root = document.get("path") if isinstance(document.get("path"), str) else ""
    own = PurePosixPath(entry.replace("\\", "/"))
    path = PurePosixPath(str(root).replace("\\", "/")) / own
    home = file.parent
    places = [home / path]
    if root:
        places += [home / "datasets" / path, home / os.pardir / "datasets" / path]
    # The last word alone, such as `images`, could be any split's.
    shortest = 1 if own.suffix else min(len(own.parts), 2)
    places += [home.joinpath(*path.parts[cut:]) for cut in range(1, len(path.parts) - shortest + 1)]
    for place in [*places, Path(path)]:
        place = Path(os.path.normpath(place))
        if os.path.exists(place) or any(map(os.path.isdir, mirrors(place, "labels"))):
            return place
    return None


def _covers(file: Path, document: dict[str, Any], folder: Path) -> bool:
    """Whether a folder of label files belongs to one of the splits of these settings."""
    paths = (_resolve(file, document, entry) for _, each in _entries(document) for entry in each)
    return any(
        folder.is_relative_to(os.path.abspath(home))
        for path in filter(None, paths)
        for home in (path, *mirrors(path, "labels"))
    )


def _names(file: Path, document: dict[str, Any]) -> YoloSettings | None:
    names = document.get("names")
    if isinstance(names, str):
        path = _resolve(file, document, names)
        return _read_names(path) if path and path.is_file() else None
    if not isinstance(names, list | dict):
        return None
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    named = {str(key): name for key, name in pairs if isinstance(name, str)}
    return YoloSettings(named, "kpt_shape" in document)


def _read_names(file: Path) -> YoloSettings:
    lines = read_text(file).strip().split("\n")
    return YoloSettings({str(key): line.strip() for key, line in enumerate(lines)})


def _load_if_settings(file: Path) -> dict[str, Any]:
    """A file that was found, not named, may have nothing to do with the labels."""
    try:
        document = _load(file)
    except InputError:
        if file.stem in ("data", "dataset") and file.suffix != ".data":
            raise
        return {}
    return document if document.keys() & {"names", "nc", "classes"} else {}


def _load(file: Path) -> dict[str, Any]:
    if file.suffix.lower() == ".data":
        pairs = (line.partition("=") for line in read_text(file).split("\n"))
        return {key.strip(): value.strip() for key, _, value in pairs}
    import yaml

    try:
        # This loader leaves every value a string, so a class named "no" stays one.
        document = yaml.load(read_text(file), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{file}:{line}: broken YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file}: broken YAML: {' '.join(str(error).split())}") from None
    return document if isinstance(document, dict) else {}
