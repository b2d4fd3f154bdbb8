import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from opencv_cascades import STOCK, haar, new_xml, old_xml, random_cascade, same_as_opencv
from skimage import data

from vjdetect import CascadeClassifier, InputError, load_model
from vjdetect.features import Features
from vjdetect.formats.opencv_xml import read_xml, write_xml

PICTURE = np.ascontiguousarray(data.camera()[60:140, 170:270])
STUMP = ([(0, -1, 0, 0.25)], (-1, 1))
TREE = ([(1, 2, 0, 0.5), (0, -1, 1, 0.5), (-2, -3, 1, 0.75)], (1, 2, 3, 4))
FEATURES = [
    haar((0, 0, 8, 6, -1), (4, 0, 4, 6, 2)),
    haar((3, 0, 2, 2, -1), (3, 0, 1, 2, 2), tilted=1),
]
PARTS = (8, 6), [(-7, [STUMP]), (0.125, [STUMP, TREE])], FEATURES
NEW, OLD = new_xml(*PARTS), old_xml(*PARTS)
LBP = new_xml((9, 6), [(0, [([(0, -1, 0, *range(8))], (1, 2))])], ["<rect>0 0 3 2</rect>"], "LBP")


def read(text):
    return read_xml(text.encode(), "made.xml")


def tables(cascade):
    fields = vars(cascade) | vars(cascade.features)
    return {name: np.asarray(fields[name]).tolist() for name in fields.keys() - {"features"}}


def test_the_tables():
    cascade = read(NEW)
    assert (cascade.kind, cascade.window, cascade.running) == ("haar", (8, 6), False)
    assert cascade.stage_thresholds.tolist() == [-7, 0.125]
    assert (cascade.stage_sizes.tolist(), cascade.tree_sizes.tolist()) == ([1, 2], [1, 1, 3])
    assert cascade.children[2:].tolist() == [[1, 2], [0, -1], [-2, -3]]
    assert cascade.features.rectangles[4].tolist() == [[3, 0, 2, 2, 1], [3, 0, 1, 2, 1], [0] * 5]
    assert read(LBP).subsets.tolist() == [list(range(8))]


@pytest.mark.parametrize(
    "content",
    [
        OLD.encode(),
        NEW.replace("\n", "\r\n").encode("utf-8-sig"),
        NEW.replace("<stages>", "<stages><!------ Münchén <!DOCTYPE \n ------->").encode("latin-1"),
        NEW.replace(" 0.25", "<!-- then -->\n\t2.5e-001").replace(" -1</_>", " -1.</_>").encode(),
        NEW.replace("<stages>", "<stageNum>9</stageNum><stages>").encode(),
        NEW.replace("HAAR", '\n "HAAR"').replace("cascade>", "anything>").encode(),
        b"\n" + NEW.encode(),
    ],
    ids=["old", "notepad", "loose comment", "numbers", "stages removed", "names", "blank line"],
)
def test_files_as_people_have_them(content):
    assert tables(read_xml(content, "made.xml")) == tables(read(NEW))


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
SECOND = "stages[1]/weakClassifiers[1]/"


@pytest.mark.parametrize(
    ("text", "before", "after", "message"),
    [
        (NEW, "-2 -3 1 0.75", "-2 -3 2 0.75", SECOND + "internalNodes names feature 2"),
        (NEW, "-2 -3 1 0.75", "-2 -3 -1 0.75", SECOND + "internalNodes names feature -1"),
        (NEW, "-2 -3 1 0.75", "1 -3 1 0.75", SECOND + "internalNodes (features[1]) has a child"),
        (NEW, "-2 -3 1 0.75", "2 -3 1 0.75", SECOND + "internalNodes (features[1]) has a child"),
        (NEW, "-2 -3 1 0.75", "-2 -4 1 0.75", SECOND + "internalNodes (features[1]) has a child"),
        (NEW, "-2 -3 1 0.75", "-2 -3 1", SECOND + "internalNodes must hold 4 numbers"),
        (NEW, "-2 -3 1 0.75", "-2 -3 0.5 1", SECOND + "internalNodes holds a number where"),
        (NEW, "0.75", "nan", SECOND + "internalNodes holds nan"),
        (NEW, "1 2 3 4", "1 2 3", SECOND + "leafValues holds 3 numbers, not 4"),
        (NEW, "1 2 3 4", "1 2 3 1e39", SECOND + "leafValues holds 1e+39"),
        (NEW, "0.125", "0,125", "stages[1]/stageThreshold holds something"),
        (NEW, "stageThreshold", "other", "stages[0]/stageThreshold is missing"),
        (NEW, "<stages>", "<stages></stages><stages>", "stages is empty"),
        (NEW, "4 0 4 6 2", "5 0 4 6 2", "(features[0]) has a rectangle outside the window"),
        (NEW, "4 0 4 6 2", "4 0 -4 6 2", "(features[0]) has a rectangle outside the window"),
        (NEW, "3 0 2 2 -1", "1 0 2 2 -1", "(features[1]) has a rectangle outside the window"),
        (NEW, "4 0 4 6 2", "4 0 4 6", "features[0]/rects[1] holds 4 numbers"),
        (NEW, "4 0 4 6 2", "4e9 0 4 6 2", "features[0]/rects[1] holds a number where"),
        (NEW, "</rects>", "<_>0 0 1 1 1</_>" * 2 + "</rects>", "features[0]/rects holds more"),
        (NEW, "6</height><width>8", "8</height><width>6", "says 6x8, but its rectangles reach 8"),
        (OLD, "8 6</size>", "6 8</size>", "swapped: the file says 6x8"),
        (LBP, "6</height><width>9", "9</height><width>6", "set the width to 9 and the height to 6"),
        (NEW, "<width>8", "<width>7", "outside the window of 7x6"),
        (NEW, "<width>8", "<width>80000", "width and height"),
        (NEW, "HAAR", "HOG", "featureType must be HAAR or LBP, not 'HOG'"),
        (NEW, "BOOST", "", "stageType"),
        (NEW, "Count>0", "Count>256", "maxCatCount must be 0"),
        (NEW, "</opencv_storage>", "", "cut off"),
        (NEW, "<stages>", "<!--" * 100_000, "cut off"),
        (NEW, "opencv_storage", "annotation", "no cascade inside"),
        (NEW, "?>", f'?><!DOCTYPE x [<!ENTITY e0 "ha">{BOMB}]>', "<!DOCTYPE>"),
        (NEW, '<?xml version="1.0"?>', "\n<!DOCTYPE html>", "web page"),
        (LBP, "0 0 3 2", "1 0 3 2", "(features[0]) has a rectangle outside the window"),
        (LBP, " 6 7", " 6 4294967296", "internalNodes holds a number where"),
        (OLD, "<right_node>2", "<right_node>7", "stages[1]/trees[1]/_[0] has a child"),
        (
            OLD,
            "<left_val>1</left_val>",
            "<left_node>1</left_node>",
            "stages[1]/trees[1] is no tree",
        ),
        (OLD, "<left_val>-1</left_val>", "", "stages[0]/trees[0]/_[0]/left_val is missing"),
        (OLD, "8 6</size>", "8</size>", "size holds 1 numbers"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_file_names_its_element(text, before, after, message):
    with pytest.raises(InputError, match=f"^made.xml: .*{re.escape(message)}.*$"):
        read(text.replace(before, after))


@pytest.mark.parametrize("text", [NEW, OLD, LBP], ids=["new", "old", "lbp"])
def test_any_damage_is_refused_or_harmless(text):
    rng, accepted = np.random.default_rng(0), 0
    numbers = list(re.finditer(r"(?<=[> ])-?[\d.]+", text))
    for _ in range(300):
        number = numbers[rng.integers(len(numbers))]
        other = rng.choice(
            ["", "0", "-1", "1", "3", "9", "1 1", "2147483647", "1e38", "inf", "<_/>"]
        )
        with suppress(InputError):
            cascade = read(text[: number.start()] + other + text[number.end() :])
            CascadeClassifier(cascade).detectMultiScale(PICTURE[:20, :20])
            accepted += 1
    assert 0 < accepted < 300
    for length in range(0, len(text) - 1, 7):
        with pytest.raises(InputError):
            read(text[:length])


@pytest.mark.parametrize("path", STOCK[::4])
def test_stock_files_survive_export(path):
    cascade = load_model(path)
    assert tables(read_xml(write_xml(cascade), "copy")) == tables(cascade)


@pytest.mark.parametrize("kind", ["HAAR", "LBP"])
@pytest.mark.parametrize("nodes", [1, 6])
def test_opencv_finds_our_boxes_with_an_export(kind, nodes, tmp_path):
    cascade = read(new_xml(*random_cascade(np.random.default_rng(1), (15, 10), kind, nodes), kind))
    cascade = replace(cascade, children=cascade.children[:, ::-1])  # Stumps too may be mirrored.
    (path := tmp_path / "export.xml").write_bytes(write_xml(cascade))
    assert len(same_as_opencv(path, PICTURE, CascadeClassifier(cascade), minNeighbors=0))


def test_what_the_format_cannot_express_is_refused():
    cascade = read(NEW)
    mixed = cascade.features.rectangles.copy()
    mixed[4, 1, 4] = 0
    upright = cascade.features[np.zeros(5, int)]
    for reason, changes in {
        "16-bit": {"kind": "haar16", "features": upright, "thresholds": np.zeros(5)},
        "from stage to stage": {"running": True},
        "margin": {"scan": replace(cascade.scan, margin=1)},
        "tilted and upright": {"features": Features(mixed, cascade.features.weights)},
    }.items():
        with pytest.raises(InputError, match=f"{reason}.*--preset opencv.*traincascade"):
            write_xml(replace(cascade, **changes))
