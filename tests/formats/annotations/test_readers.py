import json
import math
import re

import numpy as np
import pytest
from label_files import (
    BOXES,
    HEIGHT,
    WIDTH,
    WRITERS,
    boxes_by_name,
    coco_document,
    voc_text,
    write,
    write_pictures,
)
from PIL import Image

from vjdetect.errors import InputError
from vjdetect.formats.annotations import read_annotations

BOX = (10, 20, 40, 50)


@pytest.fixture
def root(tmp_path):
    write_pictures(tmp_path / "images")
    return tmp_path


@pytest.fixture
def read(tmp_path):
    """Read a label file that lies beside a.jpg and b.jpg."""
    write_pictures(tmp_path, ["a.jpg", "b.jpg"])
    return lambda name, text, **options: read_annotations(write(tmp_path / name, text), **options)


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_same_boxes(root, format):
    for source in (WRITERS[format](root, BOXES), root):
        dataset = read_annotations(source)
        assert dataset.format == format
        assert boxes_by_name(dataset) == BOXES
    if format in ("corners", "dlib", "info", "wider"):
        with pytest.raises(InputError, match="name no classes; leave out --label"):
            read_annotations(root, label="Sign")
    else:
        assert boxes_by_name(read_annotations(root, label="Sign")) == BOXES


@pytest.mark.parametrize("format", WRITERS)
def test_random_labels_with_pictures_moved_elsewhere(tmp_path, format):
    rng = np.random.default_rng(1)
    labels = {
        f"{number} ünï's 1 2 3 4 & co.jpg": [
            (*rng.integers(0, 100, 2).tolist(), *rng.integers(1, 100, 2).tolist())
            for _ in range(number % 5)
        ]
        for number in range(25)
    }
    write_pictures(tmp_path / "elsewhere", labels)
    source = WRITERS[format](tmp_path / "set", labels)
    assert boxes_by_name(read_annotations(source, images=tmp_path / "elsewhere")) == labels


@pytest.mark.parametrize("format", WRITERS)
def test_files_as_windows_saves_them(root, format):
    WRITERS[format](root, BOXES)
    for path in root.rglob("*.*"):
        if path.parent.name != "images":
            text = path.read_text("utf-8").replace("\n", "\r\n\r\n")
            folder = "C:/Users/me/Images/".replace("/", "\\" * (1 + (path.suffix == ".json")))
            text = re.sub(r"(\.\./)?images/", lambda _, folder=folder: folder, text)
            text = text.replace("ISO-8859-1", "UTF-8")
            write(path, "\ufeff" + text)
    assert boxes_by_name(read_annotations(root)) == BOXES


@pytest.mark.parametrize(
    "text",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,320,200,sign,10,20,50,70",
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name\nsign,10,20,40,50,a.jpg",
        "Signs\n\nFile name;Left;Top;Width;Height\nA.JPG;10,0;20;40;50",
        "image,x_center,y_center,w,h\na.jpg,30,45,40,50",
        "ImageID,XMin,XMax,YMin,YMax\na,0.03125,0.15625,0.1,0.35",
        "image,x,y,width,height,x1,y1,x2,y2\na.jpg,10,20,40,50,20,30,40,31",
        "image x y w h\na.jpg 10 20 40 50",
    ],
)
def test_csv_headers(read, text):
    assert boxes_by_name(read("t.csv", text)) == {"a.jpg": [BOX]}


@pytest.mark.parametrize(
    "text",
    [
        "name x1 y1 x2 y2\na.jpg 10 20 50 70",
        "Labels of my signs\n# a.jpg 1 2 3 4\n'a.jpg'\t10,0\t20\t50\t70",
        "a.jpg 1\n10 20\n40 50",
    ],
)
def test_lists_as_people_type_them(read, text):
    assert boxes_by_name(read("t.txt", text)) == {"a.jpg": [BOX]}


def coco_with(**changes):
    document = coco_document({"a.jpg": [BOX, BOX]})
    document["annotations"][1].update(changes)
    return json.dumps(document)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "image,x,y,w,h,Ignore\na.jpg,1,1,5,5,FALSE\na.jpg,1,1,5,5,yes"),
        ("t.txt", "a.jpg\n2\n1 1 5 5 2 1 1 0 2 1\n1 1 5 5 0 0 0 1 0 0"),
        ("t.json", coco_with(ignore=1)),
        ("a.xml", voc_text("a.jpg", [BOX, BOX], difficult=1).replace("cult>1", "cult>0", 1)),
        (
            "t.xml",
            "<dataset><images><image file='a.jpg'><box top='1' left='1' width='5' height='5'/>"
            "<box top='1' left='1' width='5' height='5' ignore='1'/></image></images></dataset>",
        ),
    ],
)
def test_ignore_flags(read, name, text):
    (picture,) = read(name, text).pictures
    assert picture.ignore.tolist() == [False, True]
    assert not picture.crowd.any()


def test_a_crowd_is_ignored_too(read):
    (picture,) = read("t.json", coco_with(iscrowd=1)).pictures
    assert picture.crowd.tolist() == picture.ignore.tolist() == [False, True]


def test_classes(read):
    text = "image,x,y,w,h,class\na.jpg,1,1,5,5,café\nb.jpg,1,1,6,6,dog\na.jpg,1,1,7,7,CAFE\u0301"
    assert boxes_by_name(read("t.csv", text, label="café")) == {
        "a.jpg": [(1, 1, 5, 5), (1, 1, 7, 7)],
        "b.jpg": [],
    }
    with pytest.raises(InputError, match=r"2 classes; pick one with --label.*'dog'"):
        read("t.csv", text).require_one_class()
    with pytest.raises(InputError, match="no box has the class 'cat'"):
        read("t.csv", text, label="cat")
    with pytest.raises(InputError, match=r"t\.csv:5: the box has no class"):
        read("t.csv", text + "\nb.jpg,1,1,5,5,", label="dog")
    assert len(read("t.json", coco_with(category_id=0), label="7").pictures[0].boxes) == 1


def test_a_list_takes_every_problem(read):
    rows = ["a.jpg,1,1,5,5", "gone.jpg,1,1,5,5", "gone.jpg,2,2,5,5", "a.jpg,1,x,5,5"]
    rows += ["a.jpg,1,1,-1,5", "a.jpg,1,1,,5", ",1,1,5,5", "b.jpg,2,2,5,5"]
    problems = []
    dataset = read("t.csv", "\n".join(["image,x,y,w,h", *rows]), problems=problems)
    assert boxes_by_name(dataset) == {"a.jpg": [(1, 1, 5, 5)], "b.jpg": [(2, 2, 5, 5)]}
    assert dataset.pictures[1].origins == [f"{dataset.source}:9"]
    assert sorted(problem.split("t.csv:")[1][0] for problem in problems) == list("35678")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.txt", "", "t.txt: the file is empty"),
        ("t.txt", "Dear diary", "t.txt: not a label file"),
        ("t.txt", "a.jpg\nb.jpg", "t.txt: lists pictures but no boxes"),
        ("t.txt", "a.jpg 1 2 30", "t.txt:1: expected 4 numbers"),
        ("t.txt", "a.jpg 1 2 30 40\nb.jpg 1 2 3O 40", "t.txt:2: '3O' is not a number"),
        ("t.txt", "a.jpg 50 50 20 20", "t.txt:1: .* has width -30"),
        ("t.txt", "a.jpg 1 2 1,234 40", "t.txt:1: '1,234' is not a number"),
        ("t.txt", "a.jpg 1 2 1e99 40", "t.txt:1: the box lies far outside"),
        ("t.txt", "a\n2\n9 8 0 20 20 1", "t.txt:2: the count is 2, but 1 rows"),
        ("t.txt", "a\n1\n9 8 0 2O 20 1\nb\n1\n9 8 0 20 20 1", "t.txt:3: '2O' is not a number"),
        ("t.dat", "a.jpg 1 1 2 3 4\nb.jpg 2 1 2 3 4", "t.dat:2: the count is 2"),
        ("t.dat", "a.jpg 1 1 2", "t.dat:1: the count is 1"),
        ("t.csv", "a.jpg,1,2,3,4", "t.csv: no header row with image,x,y"),
        ("t.csv", "image,x,y,w,h", "t.csv: names no pictures"),
        ("a.txt", "0 30 45 40 50", "a.txt:1: YOLO's numbers are shares"),
        ("a.eye", "#LX LY RX RY\n1 2 3", "a.eye:2: expected 4 numbers"),
        ("t.json", '{\n"images": [', "t.json:2: broken JSON"),
        ("t.json", "[" * 10**5, "t.json: broken JSON"),
        ("t.json", "[]", "t.json: not COCO"),
        ("t.json", coco_with(image_id=5), r"t.json:annotations\[1\]: no image has the id '5'"),
        ("t.json", coco_with(bbox=[1, 2, None, 4]), "'None' is not a number"),
        ("a.xml", voc_text("a.jpg", [BOX])[:-20], "a.xml:8: broken XML"),
        ("a.xml", voc_text("a.jpg", [BOX]).replace("xmax", "x"), "a.xml:4: the box has no xmax"),
        ("a.xml", voc_text("b.jpg", [BOX]), "a.xml: could be about"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "entity declarations"),
        ("a.xml", "<labels/>", "the root is <labels>"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_place_and_the_cause(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_fddb_ellipses(read):
    dataset = read("t.txt", f"a\n1\n30 20 {math.pi / 2} 100 60  1\nb\n0\n")
    first, second = dataset.pictures
    assert dataset.format == "fddb" and second.ellipses.shape == (0, 5)
    np.testing.assert_allclose(first.boxes, [[80, 30, 40, 60]])
    np.testing.assert_allclose(first.ellipses, [[30, 20, math.pi / 2, 100, 60]])


def test_caltech_landmarks(read):
    dataset = read("t.txt", "a.jpg 40 50 60 50 50 60 50 70 \nb.jpg 48 50 52 50 50 60 50 70 \n")
    frontal, turned = dataset.pictures
    assert dataset.format == "caltech"
    np.testing.assert_allclose(frontal.boxes, [[26, 32, 48, 48]])
    np.testing.assert_allclose(turned.boxes, [[28, 34, 44, 44]])
    assert frontal.landmarks.tolist() == [[[40, 50], [60, 50], [50, 60], [50, 70]]]


def test_bioid_names_the_persons_left_eye_first(read):
    (picture,) = read("a.eye", "#LX\tLY\tRX\tRY\r\n150\t100\t100\t100\r\n").pictures
    np.testing.assert_allclose(picture.boxes, [[62, 53.5, 126, 126]])
    assert picture.landmarks[0, :2].tolist() == [[100, 100], [150, 100]]
    assert np.isnan(picture.landmarks[0, 2:]).all()


def test_voc_whose_files_were_renamed(read):
    assert boxes_by_name(read("a.xml", voc_text("IMG_7.jpg", [BOX]))) == {"a.jpg": [BOX]}


def test_yolo_outlines_and_keypoints(read, tmp_path):
    outline = "0 0.25 0.5 0.5 0.1 0.75 0.5 0.5 0.6 0.3 0.6\n"
    assert boxes_by_name(read("a.txt", outline)) == {"a.jpg": [(80, 20, 160, 100)]}
    with pytest.raises(InputError, match="kpt_shape"):
        read("a.txt", outline * 10)
    write(tmp_path / "data.yaml", "kpt_shape: [3, 2]\nnames:\n  0: no\n")
    assert boxes_by_name(read("a.txt", outline, label="no")) == {"a.jpg": [(0, 90, 160, 20)]}


def test_labels_refer_to_the_upright_picture(read, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (WIDTH, HEIGHT)).save(tmp_path / "a.jpg", exif=exif)
    (picture,) = read("a.txt", "0 0.5 0.5 1 1").pictures
    assert picture.boxes.tolist() == [[0, 0, HEIGHT, WIDTH]]
    assert picture.read_grey().shape == (WIDTH, HEIGHT)
    with pytest.raises(InputError, match=r"labelled at 320x200 pixels, but .* is 200x320"):
        read("a.xml", voc_text("a.jpg", [BOX]))


def labelled(dataset):
    (picture,) = dataset.pictures
    return list(zip(picture.labels.tolist(), picture.boxes.round(6).tolist(), strict=True))


def test_labelme_shapes(read):
    def shape(label, kind, points, **more):
        return {"label": label, "shape_type": kind, "points": points, "flags": {}} | more

    shapes = [
        shape("ball", "circle", [[50, 50], [53, 54]]),
        shape("sofa", "polygon", [[0, 0], [9, 0], [9, 9]], group_id=1),
        shape("sofa", "polygon", [[30, 5], [40, 5], [40, 20]], group_id=1),
        shape("nose", "point", [[1, 1]]),
        shape("ball", "rectangle", [[1, 1], [3, 3]], flags={"difficult": True}),
        shape("__ignore__", "polygon", [[0, 0], [2, 0], [2, 2]]),
    ]
    dataset = read("a.json", json.dumps({"shapes": shapes, "imagePath": "a.jpg"}))
    assert labelled(dataset)[:2] == [("ball", [45, 45, 10, 10]), ("sofa", [0, 0, 40, 20])]
    assert dataset.pictures[0].ignore.tolist() == [False, False, True, True]
    assert dataset.notes == ("Points and lines were skipped: 1.",)


def test_the_xml_of_mits_labelme(read):
    outline = "".join(f"<pt><x>{x}</x><y>{y}</y></pt>" for x, y in ((10, 20), (50, 30), (30, 70)))
    objects = "".join(
        f"<object><name>sign</name><deleted>{gone}</deleted><polygon>{outline}</polygon></object>"
        for gone in (0, 1)
    )
    assert labelled(read("a.xml", f"<annotation>{objects}</annotation>")) == [("sign", list(BOX))]


def test_cvat_shapes(read):
    shapes = (
        '<box label="a" xtl="10" ytl="20" xbr="50" ybr="40" rotation="90"/>'
        '<ellipse label="b" cx="50" cy="50" rx="20" ry="10"/>'
        '<polygon label="c" points="1,2;9,4;6,8"/><polyline label="d" points="1,2;3,4"/>'
    )
    text = f'<annotations><image name="a.jpg">{shapes}</image></annotations>'
    assert labelled(read("t.xml", text)) == [
        ("a", [20, 10, 20, 40]),
        ("b", [30, 40, 40, 20]),
        ("c", [1, 2, 8, 6]),
    ]
    with pytest.raises(InputError, match="export as CVAT for images"):
        read("t.xml", '<annotations><track label="a"/></annotations>')


@pytest.mark.parametrize("column", ["cell_type", "Sign class", "what"])
def test_a_class_column_of_any_name_heeds_the_label(read, column):
    text = f"image,{column},x,y,w,h\na.jpg,WBC,1,1,5,5\na.jpg,RBC,2,2,5,5"
    assert labelled(read("t.csv", text, label="wbc")) == [("WBC", [1, 1, 5, 5])]


def test_classes_are_picked_and_merged(read):
    rows = [f"a.jpg,1,1,5,5,{name}" for name in ("car", "van", "dog", "cat")]
    text = "\n".join(["image,x,y,w,h,class", *rows])
    dataset = read("t.csv", text, label=["car,van=vehicle", "dog"])
    assert dataset.classes == ("vehicle", "dog")
    assert dataset.pictures[0].labels.tolist() == ["vehicle", "vehicle", "dog"]
    assert read("t.csv", text, label="van=car").pictures[0].labels.tolist() == ["car", "car"]


def test_a_yolo_class_with_no_name_keeps_its_number(read, tmp_path):
    write(tmp_path / "data.yaml", "names:\n  0:\n  1: stop\N{NO-BREAK SPACE}sign\n")
    assert read("a.txt", "0 .5 .5 .1 .1\n1 .5 .5 .1 .1").classes == ("0", "stop sign")


@pytest.mark.parametrize("format", WRITERS)
def test_boxes_outside_are_errors_and_empty_ones_are_counted(root, format):
    with pytest.raises(InputError, match="lies outside"):
        read_annotations(WRITERS[format](root, {"empty.jpg": [(WIDTH + 9, 0, 20, 20)]}))
    dataset = read_annotations(WRITERS[format](root, {"empty.jpg": [BOX, (5, 5, 0, 9)]}))
    assert boxes_by_name(dataset)["empty.jpg"] == [BOX]
    # WIDER FACE's own lists hold such boxes, as ignored ones.
    assert dataset.notes == ("Boxes of no size were skipped: 1.",) * (format != "wider")


@pytest.mark.parametrize("format", ["coco", "cvat", "labelme", "voc"])
def test_a_wrong_stated_size_is_an_error(root, format):
    Image.new("L", (WIDTH // 2, HEIGHT // 2)).save(root / "images" / "empty.jpg")
    with pytest.raises(InputError, match=r"labelled at 320x200 pixels, but .* is 160x100"):
        read_annotations(WRITERS[format](root, {"empty.jpg": [BOX]}))
