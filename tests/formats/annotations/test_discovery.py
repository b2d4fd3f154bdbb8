"""Folders as publishers and tools lay them out."""

import json
import re

import pytest
from label_files import (
    BOXES,
    WRITERS,
    boxes_by_name,
    coco_document,
    voc_text,
    write,
    write_pictures,
)

from vjdetect.errors import InputError
from vjdetect.formats.annotations import find_labels, read_annotations

UPRIGHT = "10 10 20 10 15 15 12 20 15 21 18 20"
UPSIDE_DOWN = "20 30 10 30 15 25 18 20 15 19 12 20"


def counts(path, **options):
    """Pictures, objects and ignored boxes."""
    pictures = read_annotations(path, **options).pictures
    ignored = sum(picture.ignore.sum() for picture in pictures)
    return len(pictures), sum(len(picture.boxes) for picture in pictures) - ignored, ignored


def test_cmu_layout(tmp_path):
    write_pictures(tmp_path, ["test/a.gif", "test/none.gif", "newtest/b.gif", "rotated/c.gif"])
    rows = {
        "test": f"a.gif {UPRIGHT}\n",
        "newtest": f"b.gif {UPRIGHT}\nb.gif {UPSIDE_DOWN}\n",
        "rotated": f"c.gif {UPSIDE_DOWN}\n",
    }
    for folder, text in rows.items():
        write(tmp_path / folder / "groundtruth.txt", text)
    assert counts(tmp_path) == (3, 2, 1)
    assert counts(tmp_path / "test" / "groundtruth.txt") == (2, 1, 0)
    assert counts(tmp_path / "rotated") == (1, 1, 0)
    blocks = [f"<h1>{folder.title()}</h1>\r\n<pre>{text}</pre>" for folder, text in rows.items()]
    page = write(tmp_path / "list.html", "\r\n".join(blocks))
    assert counts(page) == counts(tmp_path) == (3, 2, 1)
    assert counts(page, images=tmp_path / "rotated") == (1, 1, 0)
    write_pictures(tmp_path / "flat", ["a.gif", "none.gif", "b.gif", "c.gif"])
    assert counts(page, images=tmp_path / "flat") == (3, 2, 1)


@pytest.mark.parametrize("layout", ["{kind}/{split}", "{split}/{kind}"])
def test_yolo_splits(tmp_path, layout):
    def folder(kind, split):
        return tmp_path / layout.format(kind=kind, split=split)

    for split in ("train", "val", "test"):
        write_pictures(folder("images", split), ["1.jpg", "2.jpg", "3.jpg"])
    write(folder("labels", "train") / "1.txt", "0 .5 .5 .1 .1\n1 .5 .5 .1 .1\n1 .2 .2 .1 .1")
    write(folder("labels", "val") / "1.txt", "1 .5 .5 .1 .1")
    write(folder("labels", "val") / "2.txt", "")
    write(tmp_path / "README.txt", "Exported on 1 2 2024")
    settings = write(tmp_path / "data.yaml", "nc: 2\nnames: ['cat', 'dog']")
    assert counts(tmp_path, label="dog") == counts(settings, label="1") == (6, 3, 0)
    assert counts(folder("labels", "val")) == counts(folder("images", "val")) == (3, 1, 0)
    (folder("images", "val") / "1.jpg").unlink()
    with pytest.raises(InputError, match=r"1\.txt: no picture '1'"):
        read_annotations(tmp_path, label="dog")


def test_yolo_beside_the_pictures(tmp_path):
    write_pictures(tmp_path, ["a.jpg", "b.jpg", "c.jpg"])
    write(tmp_path / "a.txt", "1 .5 .5 .1 .1\n0 .5 .5 .1 .1")
    write(tmp_path / "classes.txt", "stop sign\r\ngive way\r\n")
    write(tmp_path / "notes.txt", "Taken on Monday")
    assert counts(tmp_path, label="give way") == (3, 1, 0)
    write(tmp_path / "b.txt", "0 .5 .5")
    with pytest.raises(InputError, match=r"b\.txt:1: expected a class and 4 numbers"):
        read_annotations(tmp_path, label="0")


def test_voc_layout_with_a_broken_file(tmp_path):
    write_pictures(tmp_path / "JPEGImages")
    WRITERS["voc"](tmp_path, BOXES)
    write(tmp_path / "ImageSets" / "Main" / "sign_train.txt", "000005 -1\n2008_000008  1\n")
    write(tmp_path / "Annotations" / "zero.xml", "")
    problems = []
    assert boxes_by_name(read_annotations(tmp_path, problems=problems)) == BOXES
    assert len(problems) == 1 and "zero.xml:1: broken XML" in problems[0]


def test_coco_layout(tmp_path):
    for split in ("train2017", "val2017"):
        write_pictures(tmp_path / split)
        text = json.dumps(coco_document(BOXES))
        path = write(tmp_path / "annotations" / f"instances_{split}.json", text)
        assert {p.path.parent.name for p in read_annotations(path).pictures} == {split}
    assert counts(tmp_path) == (6, 6, 0)
    path.rename(path.with_name("other.json"))
    with pytest.raises(InputError, match="more than one set of labels"):
        read_annotations(tmp_path)


def test_a_folder_of_crops_has_no_labels(tmp_path):
    write_pictures(tmp_path, ["a.jpg"])
    write(tmp_path / "bg.txt", "a.jpg\n")
    write(tmp_path / "ages.csv", "file,age\na.jpg,31\n")
    write(tmp_path / "found.csv", "image,x,y,width,height,score\na.jpg,1,2,3,4,0.5\n")
    write(tmp_path / "a.txt", "A sign on route 66")
    assert find_labels(tmp_path) == []
    with pytest.raises(InputError, match="holds no label files"):
        read_annotations(tmp_path)
    labels = write(tmp_path / "a.xml", voc_text("a.jpg", []))
    assert find_labels(tmp_path) == [labels]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("photos/t.csv", "a.jpg,1,2,3,4"),
        ("photos/_annotations.txt", "a.jpg 1,2,3,4,0 5,6,7,8,1"),
        ("photos/a.txt", "car 0.00 0 0.00 81.00 68.00 176.00 163.00 0 0 0 0 0 0 0"),
        ("photos/metadata.jsonl", '{"file_name": "a.jpg", "objects": {"bbox": [[1, 2, 3, 4]]}}'),
        ("photos/ann/a.jpg.json", '{"objects": [{"points": {"exterior": [[0, 2], [58, 87]]}}]}'),
        ("photos/via.json", '{"a.jpg1": {"regions": [{"shape_attributes": {"name": "rect"}}]}}'),
        ("photos/gt/gt.txt", "1,-1,10,20,40,50,1,3,1.0"),
        ("photos/bb.csv", "NAME_ID,X,Y,W,H\na,2,2,1,2"),
        ("photos/studio.json", '[{"annotations": [{"rectanglelabels": []}], "score": 0.5}]'),
        ("photos/mine.json", '[{"photo": "a.jpg", "left": 1, "top": 2, "wide": 3, "high": 4}]'),
        ("photos/mpii.json", '[{"img": "a", "joints": [[1, 2]]}]'),
        ("photos/tracks.xml", "<boost><tracklets><count>1</count></tracklets></boost>"),
        ("photos/signs.tfrecord", "\0"),
        ("label_2/a.txt", "car 0.00 0 0.00 81.00 68.00 176.00 163.00 0 0 0 0 0 0 0"),
        ("boxes.csv", "image,x,y,width,height\nphotos/a.jpg,1,2,3,4"),
    ],
)
def test_other_labels_are_named_and_do_not_make_photos_crops(tmp_path, name, text):
    write_pictures(tmp_path / "photos", ["a.jpg"])
    path = write(tmp_path / name, text)
    assert find_labels(tmp_path / "photos") == [path]
    with pytest.raises(InputError, match=re.escape(str(path))):
        read_annotations(tmp_path / "photos")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("cmu-mit", (130, 507, 4)),
        ("cmu-mit/list.html", (130, 507, 4)),
        ("cmu-mit/rotated", (50, 223, 0)),
        ("fddb/FDDB-folds/FDDB-fold-01-ellipseList.txt", (290, 515, 0)),
    ],
)
def test_public_sets(shared_data, path, expected):
    assert counts(shared_data / path) == expected
