import gzip

import cv2
import numpy as np
import pytest
from opencv_cascades import new_xml, old_xml, random_cascade

from vjdetect import InputError
from vjdetect.formats.opencv_storage import decompressed, is_storage
from vjdetect.formats.opencv_xml import read_xml, write_xml


def respell(source, target):
    """Have OpenCV itself write the same storage in the format that the name asks for."""

    def copy(name, node):
        if node.isMap() or node.isSeq():
            keys = node.keys() if node.isMap() else [""] * node.size()
            flow = cv2.FILE_NODE_FLOW if node.isSeq() and node.at(0).isInt() else 0
            output.startWriteStruct(name, node.type() | flow)
            for index, key in enumerate(keys):
                copy(key, node.getNode(key) if key else node.at(index))
            output.endWriteStruct()
        elif node.isString():
            output.write(name, node.string())
        else:
            output.write(name, int(node.real()) if node.isInt() else node.real())

    storage = cv2.FileStorage(str(source), cv2.FILE_STORAGE_READ)
    output = cv2.FileStorage(str(target), cv2.FILE_STORAGE_WRITE)
    copy("cascade", storage.getFirstTopLevelNode())
    output.release()


def made_up(spelling):
    parts = random_cascade(np.random.default_rng(0), (12, 9), spelling.replace("old", "HAAR"), 3)
    return old_xml(*parts) if spelling == "old" else new_xml(*parts, spelling)


def read(content):
    content = decompressed(content, "made", 1 << 20)
    assert is_storage(content)
    return read_xml(content, "made")


@pytest.mark.parametrize("suffix", ["yml", "json", "xml.gz", "yaml.gz"])
@pytest.mark.parametrize("spelling", ["HAAR", "LBP", "old"])
def test_every_spelling_that_opencv_writes_gives_the_same_cascade(spelling, suffix, tmp_path):
    (source := tmp_path / "source.xml").write_text(made_up(spelling))
    respell(source, target := tmp_path / f"copy.{suffix}")
    assert write_xml(read(target.read_bytes())) == write_xml(read(source.read_bytes()))


def test_the_header_and_tag_of_opencv_4(tmp_path):
    (source := tmp_path / "source.xml").write_text(made_up("HAAR"))
    respell(source, target := tmp_path / "copy.yml")
    body = target.read_text().split("cascade:", 1)[1]
    content = f"%YAML:1.0\n---\ncascade: !!opencv-cascade-classifier{body}".replace("\n", "\r\n")
    assert write_xml(read(content.encode("utf-8-sig"))) == write_xml(read(source.read_bytes()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"%YAML:1.0\ncascade:\n  stages: [1, 2", "YAML or JSON is broken or cut off"),
        (b"%YAML:1.0\na: &a [1]\nb: [*a, *a]", "aliases"),
        (b"%YAML:1.0\na: " + b"[" * 100 + b"]" * 100, "deep nesting"),
        (b"%YAML:1.0\n", "no cascade"),
        (b"%YAML:1.0\ncamera_matrix: {rows: 3}", "stageType"),
        (gzip.compress(b"<opencv_storage>" * 99)[:-20], "gzip file is broken or cut off"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line(content, message):
    with pytest.raises(InputError, match=f"^made: .*{message}.*$"):
        read(content)


def test_no_more_is_unpacked_than_is_asked_for():
    assert decompressed(gzip.compress(bytes(1 << 20)), "made", 10) == bytes(10)
