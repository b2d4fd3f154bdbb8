"""OpenCV's `FileStorage` in its spellings, XML, YAML and JSON, each read into the same elements.

A mapping's entries are children named by their keys, and a list's items are children named `_`.
A list of plain numbers is the element's text.
"""

import gzip
import io
import re
import zlib
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring

from ..errors import InputError

# A cascade's elements lie 11 deep at most.
MAX_DEPTH = 32
_LEADING = b"\xef\xbb\xbf \t\r\n"
_STORAGE = re.compile(rb'<|%YAML|\{\s*"[^"]*"\s*:\s*\{.*"(stageType|stages)"', re.DOTALL)


def decompressed(content: bytes, name: str, most: int) -> bytes:
    """Up to `most` bytes of a file, which may be in gzip as OpenCV's `.xml.gz` is."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(content)).read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name}: the gzip file is broken or cut off ({error})") from None


def is_storage(content: bytes) -> bool:
    """Whether a model file starts as one of OpenCV's does."""
    return bool(_STORAGE.match(content[:4096].lstrip(_LEADING)))


def parse_storage(content: bytes) -> Element:
    """The first entry of the file, which is where a cascade is."""
    text = content.decode("utf-8-sig", "replace").lstrip()
    storage = _parse_yaml(text) if text.startswith(("%", "{")) else _parse_xml(text)
    if storage.tag != "opencv_storage" or not len(storage):
        raise InputError("there is no cascade inside an <opencv_storage> element")
    return storage[0]


def from_file_node(node: Any, tag: str = "cascade") -> Element:
    """What a `cv2.FileNode` holds."""
    element = Element(tag)
    if node.isMap():
        element.extend([from_file_node(node.getNode(key), key) for key in node.keys()])  # noqa: SIM118
    elif node.isSeq():
        element.extend([from_file_node(node.at(index), "_") for index in range(node.size())])
        _join_numbers(element)
    else:
        element.text = node.string() if node.isString() else repr(node.real())
    return element


def _parse_xml(text: str) -> Element:
    # OpenCV lets a comment hold any bytes, and "--" too, which real files do and XML forbids.
    text = re.sub(
        r"(?s)<!--.*?(?:-->|\Z)", lambda comment: "\n" * comment[0].count("\n") or " ", text
    ).lstrip()
    if re.match(r"(?i)<(!doctype )?html", text):
        raise InputError("this is a web page, not a cascade; download the raw file")
    # Entities need a DOCTYPE. Refusing it is as safe as defusedxml, whose parser is much slower.
    if "<!DOCTYPE" in text or "\0" in text:
        raise InputError("a cascade holds no <!DOCTYPE>, entity or NUL character")
    try:
        return fromstring(text)
    except ParseError as error:
        raise InputError(f"the XML is broken or cut off: {error}") from None


def _parse_yaml(text: str) -> Element:
    """Built from the parser's events, so that no alias is expanded and no nesting recurses."""
    import yaml

    # OpenCV 4 starts a file with "%YAML:1.0", which is not YAML.
    events = yaml.parse(re.sub(r"\A%.*", "", text), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    document = Element("document")
    # The elements that are open, and whether each is a mapping.
    parents, key = [(document, True)], "opencv_storage"
    try:
        for event in events:
            parent, is_mapping = parents[-1]
            if isinstance(event, yaml.AliasEvent) or len(parents) > MAX_DEPTH:
                raise InputError("the YAML has aliases or deep nesting, which no cascade has")
            if isinstance(event, yaml.ScalarEvent) and is_mapping and not key:
                key = event.value
            elif isinstance(event, yaml.NodeEvent):
                child, key = SubElement(parent, key or "_"), ""
                if isinstance(event, yaml.ScalarEvent):
                    child.text = event.value
                else:
                    parents.append((child, isinstance(event, yaml.MappingStartEvent)))
            elif isinstance(event, yaml.CollectionEndEvent):
                parents.pop()
                if not is_mapping:
                    _join_numbers(parent)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise InputError(f"the YAML or JSON is broken or cut off: {cause}") from None
    return document[0] if len(document) else document


def _join_numbers(items: Element) -> None:
    """Make a list of plain values the element's text, as it is in XML."""
    words = [item.text or " " for item in items]
    if not any(" " in word for word in words):
        items.clear()
        items.text = " ".join(words)
