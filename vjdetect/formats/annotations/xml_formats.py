"""The XML formats: Pascal VOC, MIT's LabelMe, dlib and CVAT."""

import math
import os
import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...errors import InputError
from .collecting import Box, Collector, bounds, flag, numbers


def _parse(file: Path) -> Element:
    """The file's tree, without namespaces. Each element gains the attribute `origin`."""
    builder, parser, name = TreeBuilder(), expat.ParserCreate(), str(file)

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes["origin"] = f"{name}:{parser.CurrentLineNumber}"
        builder.start(tag.rpartition(":")[2], attributes)

    def refuse_entity(*_: object) -> None:
        raise ValueError("entity declarations are not allowed")

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(file.read_bytes(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        cause = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
        raise InputError(f"{file}:{parser.CurrentLineNumber}: broken XML: {cause}") from None
    return builder.close()


def _text(element: Element | None, tag: str) -> str:
    return "" if element is None else element.findtext(tag, "").strip()


def _four(values: dict[str, str]) -> list[float]:
    for name, value in values.items():
        if not value:
            raise InputError(f"the box has no {name}")
    return numbers(list(values.values()))


def read_voc(file: Path, collector: Collector) -> None:
    root = _parse(file)
    if root.tag != "annotation":
        cause = f"the root is <{root.tag}>, which is not that of Pascal VOC, dlib or CVAT"
        raise InputError(f"{file}: {cause}")
    picture = collector.own_picture(file, _text(root, "filename"))
    for width, height in (("size/width", "size/height"), ("imagesize/ncols", "imagesize/nrows")):
        collector.state_size(picture, str(file), _text(root, width), _text(root, height))
    for item in root.findall("object"):
        origin = item.attrib["origin"]
        try:
            if flag(_text(item, "deleted")):
                continue
            edges, ignore = _object_edges(item), flag(_text(item, "difficult"))
        except InputError as error:
            collector.report(origin, error)
        else:
            collector.add(Box(picture, origin, edges, _text(item, "name"), ignore))


def _object_edges(item: Element) -> list[float]:
    """VOC has a `bndbox`. MIT's LabelMe has the same layout, with an outline or a mask's box."""
    corners = item.find("bndbox")
    if corners is None and (points := item.findall("polygon/pt")):
        return bounds(numbers([_text(point, axis) for point in points for axis in "xy"]))
    if corners is None:
        corners = item.find("segm/box")
    x1, y1, x2, y2 = _four({tag: _text(corners, tag) for tag in ("xmin", "ymin", "xmax", "ymax")})
    # VOC counts from 1 and includes both corners. A stray click leaves them equal.
    size = (0, 0) if (x1, y1) == (x2, y2) else (x2 - x1 + 1, y2 - y1 + 1)
    return [x1 - 1, y1 - 1, *size]


def read_dlib(file: Path, collector: Collector) -> None:
    folders = collector.folders(file)
    for image in _parse(file).iter("image"):
        name = _as_written(image.get("file", ""))
        picture = collector.picture(name, image.attrib["origin"], folders)
        collector.state_size(
            picture, image.attrib["origin"], image.get("width"), image.get("height")
        )
        for box in image.findall("box"):
            origin = box.attrib["origin"]
            try:
                edges = _four({key: box.get(key, "") for key in ("left", "top", "width", "height")})
                ignore = flag(box.get("ignore")) or flag(box.get("difficult"))
            except InputError as error:
                collector.report(origin, error)
            else:
                collector.add(Box(picture, origin, edges, _as_written(_text(box, "label")), ignore))


def read_cvat(file: Path, collector: Collector) -> None:
    """Read "CVAT for images". Each shape that encloses something gives its bounding box."""
    root = _parse(file)
    if root.find("track") is not None:
        raise InputError(f"{file}: holds the tracks of a video; export as CVAT for images")
    for label in root.iterfind("meta//labels/label"):
        collector.declared[_text(label, "name")] = _text(label, "name")
    for image in root.findall("image"):
        origin, subset = image.attrib["origin"], image.get("subset", "")
        if not collector.wants(subset):
            continue
        folders = collector.folders(file)
        # A project keeps each subset's pictures in a folder, and the subsets may reuse names.
        inner = [os.path.join(folder, subset) for folder in folders if subset]
        folders = (*filter(os.path.isdir, inner), *folders)
        picture = collector.picture(image.get("name", ""), origin, folders)
        collector.state_size(picture, origin, image.get("width"), image.get("height"))
        for shape in image:
            if shape.tag not in ("box", "polygon", "ellipse", "mask", "cuboid"):
                collector.shapeless += shape.tag != "tag"
                continue
            marks = {each.get("name"): each.text or "" for each in shape.findall("attribute")}
            try:
                edges = _cvat_edges(shape)
                ignore = flag(marks.get("ignore")) or flag(marks.get("difficult"))
                crowd = flag(marks.get("is_crowd")) or flag(marks.get("iscrowd"))
            except InputError as error:
                collector.report(shape.attrib["origin"], error)
            else:
                name = shape.get("label", "").strip()
                collector.add(Box(picture, shape.attrib["origin"], edges, name, ignore, crowd))


def cvat_subsets(file: Path) -> list[str]:
    return [image.get("subset", "") for image in _parse(file).findall("image")]


def _cvat_edges(shape: Element) -> list[float]:
    """The upright box around a shape. Boxes and ellipses are turned about their centres."""

    def values(*names: str) -> list[float]:
        return _four({name: shape.get(name, "") for name in names})

    if shape.tag == "polygon":
        return bounds(numbers(re.split("[,;]", shape.get("points", ""))))
    if shape.tag == "mask":
        return values("left", "top", "width", "height")
    if shape.tag == "cuboid":
        corners = [corner + face for face in "12" for corner in ("tl", "bl", "tr", "br")]
        return bounds(values(*(axis + corner for corner in corners for axis in "xy")))
    angle = math.radians(numbers([shape.get("rotation") or 0])[0])
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if shape.tag == "ellipse":
        x, y, across, down = values("cx", "cy", "rx", "ry")
        across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    else:
        x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
        if not angle:
            return [x1, y1, x2 - x1, y2 - y1]
        x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        across, down = across * cos + down * sin, across * sin + down * cos
    return [x - across, y - down, 2 * across, 2 * down]


def _as_written(text: str) -> str:
    """dlib declares ISO-8859-1, but copies the UTF-8 bytes of names into the file."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text
