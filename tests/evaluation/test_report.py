import base64
import csv
from html.parser import HTMLParser
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from label_files import write, write_csv, write_pictures
from PIL import Image

from vjdetect import InputError, evaluate

HEADER = "image,x,y,width,height,score\n"
PICTURE = "=<img src=x onerror=alert(1)>&amp;.png"
DETECTOR = "@<b>$\\bad$ 顔.csv"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text += text

    def embedded(self, kind):
        links = [link for link in self.links if link.startswith(f"data:image/{kind}")]
        return [base64.b64decode(link.partition(",")[2]) for link in links]


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_report_is_whole_and_names_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pictures(tmp_path, [PICTURE])
    write(tmp_path / "l.csv", f"{HEADER}{PICTURE},10,10,40,40,\n{PICTURE},100,10,30,30,\n")
    boxes = ["10,10,40,40,0.75", "12,12,40,40,0.5", "900,900,40,40,0.25"]
    write(tmp_path / DETECTOR, HEADER + "".join(f"{PICTURE},{box}\n" for box in boxes))
    evaluate("l.csv", detections=DETECTOR, report="out/new")

    report = tmp_path / "out" / "new"
    page = Page(report / "report.html")
    assert all(link.startswith("data:") for link in page.links)
    assert "script" not in page.tags
    for text in (PICTURE, DETECTOR, "overlaps a label by 0.82", "30 px, never found"):
        assert text in page.text
    assert len(page.embedded("jpeg")) == 3
    plots = ["".join(ElementTree.fromstring(plot).itertext()) for plot in page.embedded("svg")]
    assert [DETECTOR in plot for plot in plots] == [True] * 3
    with Image.open(report / "roc.png") as plot:
        assert plot.format == "PNG"
    assert rows(report / "roc.csv") == [
        [f"'{DETECTOR}", "0.75", "0", "0.5", "1.0"],
        [f"'{DETECTOR}", "0.5", "1", "0.5", "0.5"],
        [f"'{DETECTOR}", "0.25", "2", "0.5", "0.333333"],
    ]
    assert [[row[0], row[1], *row[5:]] for row in rows(report / "mistakes.csv")] == [
        [f"'{PICTURE}", "12.0", "0.5", "false positive", f"'{DETECTOR}"],
        [f"'{PICTURE}", "900.0", "0.25", "false positive", f"'{DETECTOR}"],
        [f"'{PICTURE}", "100.0", "", "miss", f"'{DETECTOR}"],
    ]


def test_a_thumbnail_shows_the_miss_even_from_a_reduced_jpeg(tmp_path):
    pixels = np.full((1500, 2000), 100, np.uint8)
    pixels[600:1100, 1400:1900] = 255
    write_pictures(tmp_path / "images", ["broken.png"])
    (tmp_path / "images" / "broken.png").write_bytes(b"")
    Image.fromarray(pixels).save(tmp_path / "images" / "big.jpg")
    labels = write_csv(tmp_path, {"big.jpg": [(1400, 600, 500, 500)], "broken.png": [(0, 0, 9, 9)]})
    evaluate(labels, detections=write(tmp_path / "none.csv", HEADER), report=tmp_path)

    page = Page(tmp_path / "report.html")
    (thumbnail,) = page.embedded("jpeg")
    middle = np.asarray(Image.open(BytesIO(thumbnail)).convert("L"))[72]
    # The background, the object, the background again, and then beyond the picture's edge.
    assert middle[[20, 45, 100, 118, 138]] == pytest.approx([100, 255, 255, 100, 34], abs=12)
    assert "cannot be read" in page.text


def test_a_report_replaces_only_a_report(tmp_path):
    write_pictures(tmp_path / "images", ["a.png"])
    labels = write_csv(tmp_path, {"a.png": [(10, 10, 40, 40)]})
    folder = tmp_path / "report"
    for score in ("0.25", "0.75"):
        found = write(tmp_path / "found.csv", f"{HEADER}a.png,10,10,40,40,{score}\n")
        evaluate(labels, detections=found, report=folder)
        assert rows(folder / "roc.csv")[0][1] == score
    for path in list(folder.iterdir()):
        before = path.read_bytes()
        path.write_text("<!doctype html><title>My thesis</title>")
        with pytest.raises(InputError, match=f"{path.name}: not replaced"):
            evaluate(labels, detections=found, report=folder)
        assert "My thesis" in path.read_text()
        path.write_bytes(before)
