import csv
import json

import numpy as np

from vjdetect import Detections
from vjdetect.formats.results import Outcome, RowFormat, list_detections

LANDMARKS = np.stack([np.arange(10.0).reshape(5, 2), np.full((5, 2), np.nan)])
FOUND = Detections(
    np.ones((2, 4)),
    np.ones(2),
    np.zeros(2),
    np.ones(2),
    LANDMARKS,
    np.array(["face", "=sign-post"]),
)


def lines(form, name="a.jpg", **settings):
    row_format = RowFormat(form, labels=("face", "=sign-post"), landmarks=True, **settings)
    rows = row_format.rows(Outcome(name, list_detections(FOUND, factor=2)))
    return (row_format.header() + rows).decode().splitlines()


def test_labels_and_landmarks_have_columns():
    face, sign = csv.DictReader(lines("csv"))
    assert (face["label"], face["left_eye_y"], face["mouth_right_x"]) == ("face", "2.0", "16.0")
    assert (sign["label"], sign["nose_x"]) == ("'=sign-post", "")
    assert [json.loads(line)["nose_x"] for line in lines("jsonl")] == [8, None]


def test_a_table_stays_aligned():
    header, face, sign = lines("table")
    assert len(header) == len(face) and len(sign) == header.index("label") + len("label")


def test_a_terminal_gets_no_control_characters_in_csv():
    assert lines("csv", "\x1b[2J", terminal=True)[1].startswith(r"\x1b[2J,")
