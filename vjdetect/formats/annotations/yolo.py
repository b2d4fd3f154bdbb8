"""YOLO's labels: a text file for each picture, in shares of its width and height."""

from functools import cache
from pathlib import Path

from ...errors import InputError
from ..tables import read_text
from .collecting import Box, Collector, bounds, numbers
from .splits import Split, YoloSettings, split_of
from .yolo_layouts import NAME_LISTS, find_class_names


def read_yolo(split: Split, settings: YoloSettings | None, collector: Collector) -> None:
    """Read a split's label files. A picture that has none counts as having no object."""
    settings_of = cache(lambda folder: settings or find_class_names(folder))
    for folder in dict.fromkeys(file.parent for file in split.files):
        collector.declared.update(settings_of(folder).names)
    collector.declared.update(settings.names if settings else {})
    rows = []
    for file in split.files:
        if file.name in NAME_LISTS:
            continue
        lines = [
            (f"{file}:{number}", words)
            for number, line in enumerate(read_text(file).split("\n"), 1)
            if (words := line.partition("#")[0].split())
        ]
        folders = collector.mirrored_folders(file)
        if not (lines and lines[0][1][0].isdecimal()):
            try:
                collector.locate(file.stem, folders)
            except InputError:
                continue  # A read-me, or a list of pictures.
        picture = collector.picture(file.stem, str(file), folders)
        rows += [(picture, origin, words, settings_of(file.parent)) for origin, words in lines]

    # Outlines differ in length. Rows that are all as long, and longer than a turned box, are not.
    lengths = {len(words) for _, _, words, _ in rows}
    if len(rows) > 9 and len(lengths) == 1 and min(lengths) > 9 and not rows[0][3].keypoints:
        raise InputError(
            f"{rows[0][1]}: these rows seem to hold keypoints; give kpt_shape in data.yaml"
        )
    for picture, origin, words, setting in rows:
        try:
            number, *values = numbers(words)
            if number < 0 or number % 1:
                raise InputError(f"the class {words[0]} is not a whole number")
            edges = collector.to_pixels(picture, _shares(values, setting.keypoints))
        except InputError as error:
            collector.report(origin, error)
        else:
            key = f"{number:.0f}"
            collector.add(Box(picture, origin, edges, setting.names.get(key) or key))
    for path in split.pictures:
        collector.file(path)
    if split.whole_folders:
        # In a folder that all splits share, a picture's split is told by its label file alone.
        collector.add_neighbours(lambda path: not split.name or _in_split(path, split.name))


def _in_split(picture: str, name: str) -> bool:
    return any(split_of(folder) == split_of(name) for folder in Path(picture).parts[:-1])


def _shares(values: list[float], keypoints: bool) -> list[float]:
    """x, y, width and height from a row: a box, perhaps with a score, or an outline."""
    if len(values) in (4, 5) or (keypoints and len(values) > 5):
        x, y, width, height = values[:4]
        edges = [x - width / 2, y - height / 2, width, height]
    elif len(values) > 5 and len(values) % 2 == 0:
        edges = bounds(values)
    else:
        raise InputError(f"expected a class and 4 numbers, found {len(values)}")
    if max(map(abs, edges)) > 2:
        raise InputError("YOLO's numbers are shares of the picture's size, from 0 to 1")
    return edges
