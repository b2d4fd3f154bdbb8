import shutil

import pytest
from label_files import write, write_pictures

from vjdetect import InputError
from vjdetect.evaluation.detections import read_detections
from vjdetect.formats.annotations import read_annotations

HEADER = "image,x,y,width,height,score\n"
NAMES = ["a/1.jpg", "b/1.jpg", "b/café 2.jpg", "b/=3.jpg"]


@pytest.fixture
def read(tmp_path):
    """Reads a CSV's text against the pictures NAMES, and returns each one's rows, and the notes."""
    write_pictures(tmp_path / "set", [*NAMES, "c/1.jpg"])
    labels = "image,x,y,width,height\n" + "".join(f"{name},1,1,9,9\n" for name in NAMES)
    pictures = read_annotations(write(tmp_path / "set" / "labels.csv", labels)).pictures

    def read(text, **options):
        found, notes = read_detections(write(tmp_path / "found.csv", text), pictures, **options)
        rows = {
            name: [
                [*box, score] for box, score in zip(each.boxes.tolist(), each.scores, strict=True)
            ]
            for name, each in zip(NAMES, found, strict=True)
            if len(each.scores)
        }
        return rows, notes

    return read


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("{root}/set/b/1.jpg", "b/1.jpg"),
        ("set/a/1.jpg", "a/1.jpg"),
        ("./b/1.jpg", "b/1.jpg"),
        ("/another/machine/b/1.jpg", "b/1.jpg"),
        ("C:\\Photos\\B\\1.JPG", "b/1.jpg"),
        ("converted/a/1.png", "a/1.jpg"),
        ("a/1", "a/1.jpg"),
        ("cafe\N{COMBINING ACUTE ACCENT} 2.jpg", "b/café 2.jpg"),
        ("'=3.jpg", "b/=3.jpg"),
    ],
)
def test_a_name_finds_its_picture(read, tmp_path, name, meant):
    text = f"{HEADER}{name.format(root=tmp_path)},1,2,3,4,0.5\n"
    assert read(text) == ({meant: [[1, 2, 3, 4, 0.5]]}, [])


def test_a_path_from_the_working_folder(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "set" / "b")
    assert read(f"{HEADER}1.jpg,1,2,3,4,0.5\n")[0] == {"b/1.jpg": [[1, 2, 3, 4, 0.5]]}


def test_a_copy_of_a_picture_is_that_picture_but_a_namesake_is_not(read, tmp_path):
    copy = shutil.copytree(tmp_path / "set", tmp_path / "copy") / "a" / "1.jpg"
    text = f"{HEADER}{copy},1,2,3,4,0.5\n"
    assert list(read(text)[0]) == ["a/1.jpg"]
    copy.write_bytes(b"another photo")
    with pytest.raises(InputError, match="nor any other picture here is in the data set"):
        read(text)


def test_rows_are_sorted_by_score_and_may_be_empty(read):
    rows, _ = read(f"{HEADER}b/1.jpg,1,2,3,4,-2\na/1.jpg,,,,,\nb/1.jpg,5,6,7,8,40\n")
    assert rows == {"b/1.jpg": [[5, 6, 7, 8, 40], [1, 2, 3, 4, -2]]}
    assert read(HEADER) == ({}, [])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy run\r\n\r\nImage;X;Y;Width;Height;Score\r\nb/1.jpg;1,5;2;3;4;0,5\r\n;;;;;\r\n",
        "filename,class,confidence,xmin,ymin,xmax,ymax\nb/1.jpg,face,0.5,1.5,2,4.5,6\n",
    ],
)
def test_tables_from_spreadsheets_and_other_tools(read, text):
    assert read(text)[0] == {"b/1.jpg": [[1.5, 2, 3, 4, 0.5]]}


def test_a_picture_outside_the_data_set_is_noted_and_not_scored(read):
    rows, notes = read(f"{HEADER}set/c/1.jpg,1,2,3,4,1\nset/a/1.jpg,1,2,3,4,1\n")
    assert list(rows) == ["a/1.jpg"]
    assert "1 of its pictures, such as set/c/1.jpg" in notes[0]


def test_a_picture_that_the_labels_miss_too_does_not_spoil_the_rest(read):
    rows, notes = read(f"{HEADER}gone.jpg,1,2,3,4,1\na/1.jpg,1,2,3,4,1\n", unusable=1)
    assert list(rows) == ["a/1.jpg"]
    assert "gone.jpg" in notes[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.jpg,1,2,3,4,1", r":2: '1.jpg' could be .*a/1.jpg or .*b/1.jpg"),
        ("a/1.jpg,1,2,3,4,1\nd/1.jpg,1,2,3,4,1", ":3: 'd/1.jpg' is not a picture of the data set"),
        ("x/a/1.jpg,1,2,3,4,1\ny/a/1.jpg,1,2,3,4,1", ":3: .* cannot both be"),
        ("a/1.jpg,1,2,3,4,1\na/1.png,1,2,3,4,1", ":3: .* cannot both be"),
        (",1,2,3,4,1", ":2: the row names no picture"),
        ("a/1.jpg,1,2,,4,1", ":2: the box lacks one"),
        ("a/1.jpg,1,2,3,4,", ":2: the box has no score"),
        ("a/1.jpg,1,2,3,4,high", ":2: score 'high' is not a number"),
        ("a/1.jpg,1,2,-3,4,1", ":2: the box has a negative"),
        ("a/1.jpg,1e300,2,3,4,1", ":2: the box lies far outside"),
        ("a/1.jpg,0.1,0.2,0.3,0.4,1", ":2: boxes must be in pixels"),
    ],
)
def test_a_doubtful_row_is_refused_with_its_line(read, rows, message):
    with pytest.raises(InputError, match=f"found.csv{message}"):
        read(HEADER + rows)


def test_scores_are_required(read):
    with pytest.raises(InputError, match=r"found\.csv: no header row with .*score"):
        read("image,x,y,width,height\na/1.jpg,1,2,3,4\n")
