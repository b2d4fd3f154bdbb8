"""The JSON formats: COCO, LabelMe and Create ML."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..tables import read_text
from .collecting import Box, Collector, bounds, flag, numbers


def read_coco(file: Path, collector: Collector) -> None:
    document = _load(file)
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        cause = "not COCO, LabelMe or Create ML labels"
        raise InputError(f"{file}: {cause}; export as COCO, Pascal VOC, YOLO or CSV")
    classes = {
        str(category.get("id")): str(category.get("name", category.get("id"))).strip()
        for _, category in _entries(document, "categories", file)
    }
    collector.declared.update(classes)
    split = re.split("[_.]", file.stem)[-1]  # instances_val2017.json goes with val2017/.
    folders = collector.folders(file, f"../{split}", f"../images/{split}", split, f"images/{split}")

    pictures: dict[str, int | None] = {}
    for origin, image in _entries(document, "images", file):
        key, name = str(image.get("id")), image.get("file_name")
        if key in pictures:
            collector.report(origin, f"the id {key} is used twice")
        elif "id" not in image or not isinstance(name, str):
            collector.report(origin, "an image needs an id and a file_name")
            pictures[key] = None
        else:
            pictures[key] = collector.picture(name, origin, folders)
            collector.state_size(pictures[key], origin, image.get("width"), image.get("height"))

    for origin, item in _entries(document, "annotations", file):
        key, edges = str(item.get("image_id")), item.get("bbox")
        category = str(item.get("category_id", ""))
        try:
            if key not in pictures:
                raise InputError(f"no image has the id {key[:40]!r}")
            if not isinstance(edges, list) or len(edges) != 4:
                raise InputError("bbox is not a list of x, y, width and height")
            edges, ignore, crowd = (
                numbers(edges),
                flag(item.get("ignore")),
                flag(item.get("iscrowd")),
            )
        except InputError as error:
            collector.report(origin, error)
        else:
            label = classes.get(category, category)
            collector.add(Box(pictures[key], origin, edges, label, ignore, crowd))


def read_labelme(file: Path, collector: Collector) -> None:
    """Read one picture's shapes. The outlines of one class and group are parts of one object."""
    document = _load(file)
    if not isinstance(document, dict) or "shapes" not in document:
        raise InputError(f"{file}: not LabelMe's labels, which have `shapes`")
    picture = collector.own_picture(file, str(document.get("imagePath") or ""))
    collector.claim(picture, file)
    collector.state_size(
        picture, str(file), document.get("imageWidth"), document.get("imageHeight")
    )
    objects: dict[tuple[str, str, bool], list[tuple[str, list[float]]]] = defaultdict(list)
    for origin, shape in _entries(document, "shapes", file):
        kind, group = shape.get("shape_type") or "polygon", shape.get("group_id")
        if kind in ("point", "points", "line", "linestrip"):
            collector.shapeless += 1
            continue
        try:
            points = _labelme_points(kind, shape.get("points"))
            flags = shape | shape["flags"] if isinstance(shape.get("flags"), dict) else shape
            difficult = flag(flags.get("difficult")) or flag(flags.get("ignore"))
        except InputError as error:
            collector.report(origin, error)
        else:
            key = str(group) if kind in ("polygon", "mask") and group is not None else origin
            objects[_name(shape), key, difficult].append((origin, points))
    for (label, _, difficult), parts in objects.items():
        edges = bounds([value for _, points in parts for value in points])
        void = label == "__ignore__"
        collector.add(Box(picture, parts[0][0], edges, "" if void else label, void or difficult))


def _labelme_points(kind: object, pairs: object) -> list[float]:
    """The x and y of points that span a shape. A circle is its centre and a point on its rim."""
    if not isinstance(pairs, list) or not all(isinstance(p, list) and len(p) == 2 for p in pairs):
        raise InputError("`points` is not a list of x and y")
    points = numbers([value for pair in pairs for value in pair])
    if kind == "circle" and len(pairs) == 2:
        (x, y), radius = points[:2], math.dist(points[:2], points[2:])
        return [x - radius, y - radius, x + radius, y + radius]
    if (
        kind not in ("rectangle", "polygon", "mask", "oriented_rectangle", "rotation")
        or not pairs[1:]
    ):
        raise InputError(f"a {str(kind)[:40]!r} of {len(pairs)} points gives no box")
    return points


def read_createml(file: Path, collector: Collector) -> None:
    """Read a list of pictures, whose boxes are given by their centres."""
    pictures = list(_entries({"": _load(file)}, "", file))
    for origin, image in pictures:
        name = image.get("image") or image.get("imagefilename")
        key = "annotation" if "annotation" in image else "annotations"
        if not isinstance(name, str) or key not in image:
            collector.report(origin, "a picture needs `image` and `annotations`")
            continue
        if len(pictures) == 1:
            picture = collector.own_picture(file, name)
        else:
            picture = collector.picture(name, origin, collector.mirrored_folders(file))
        collector.claim(picture, file)
        for place, item in _entries(image, key, origin):
            box = item.get("coordinates")
            try:
                if not isinstance(box, dict):
                    raise InputError("the box has no `coordinates`")
                x, y, width, height = numbers([box.get(k) for k in ("x", "y", "width", "height")])
            except InputError as error:
                collector.report(place, error)
            else:
                edges = (x - width / 2, y - height / 2, width, height)
                collector.add(Box(picture, place, edges, _name(item)))


def _name(item: dict[str, Any]) -> str:
    return "" if item.get("label") is None else str(item["label"]).strip()


def _load(file: Path) -> object:
    text = read_text(file)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}: broken JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{file}: broken JSON: too deep, or a number is too long") from None


def _entries(document: dict[str, Any], key: str, file: object) -> Iterator[tuple[str, Any]]:
    """The objects in a list, with their place in it: these files are often a single line."""
    entries = document.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{file}: {key or 'the file'} is not a list of objects")
    return ((f"{file}:{key}[{place}]", entry) for place, entry in enumerate(entries))
