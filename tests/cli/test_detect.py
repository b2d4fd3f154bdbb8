import json
import os
import pty
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
from detecting import (
    ASTRONAUT,
    DETECT,
    centre,
    detect,
    detect_rows,
    portrait,
    read_rows,
    run_on_disk_of,
    save_portraits,
)
from PIL import Image

from vjdetect import Detector, InputError, load_model, save_model


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_format_gives_the_detectors_faces():
    faces = Detector().detect(ASTRONAUT)
    expected = np.column_stack([faces.boxes, faces.scores])
    rows = detect_rows(ASTRONAUT)
    records = map(json.loads, detect(ASTRONAUT, "--format", "jsonl").stdout.splitlines())
    table = detect(ASTRONAUT).stdout.splitlines()
    assert list(rows[0]) == table[0].split() == ["image", "x", "y", "width", "height", "score"]
    assert centre(rows[0]) == pytest.approx((224, 116), abs=12)
    for found in (rows, records):
        numbers = [[float(cell) for cell in list(row.values())[1:]] for row in found]
        np.testing.assert_allclose(numbers, expected, atol=0.0051)
    numbers = [list(map(float, line.split()[-5:])) for line in table[1:]]
    np.testing.assert_allclose(numbers, expected, atol=0.51)


def test_rows_keep_input_order_and_spelling_with_any_number_of_threads(tmp_path):
    save_portraits(tmp_path / "b", 40)
    save_portraits(tmp_path / "a", 3)
    rows = detect_rows("./b", "a/", "--threads", 1)
    names = [f"./b/{n:03}.jpg" for n in range(40) if n % 5 != 4] + [
        f"a/00{n}.jpg" for n in range(3)
    ]
    assert list(dict.fromkeys(row["image"] for row in rows)) == names
    assert detect_rows("./b", "a/", "--threads", 3) == rows


def test_a_bad_file_gets_one_line_and_the_others_are_done(tmp_path):
    save_portraits(tmp_path / "photos", 1)
    (tmp_path / "photos" / "0-empty.png").touch()
    (tmp_path / "photos" / "0-cut.jpg").write_bytes(ASTRONAUT.read_bytes()[:300])
    (tmp_path / "bare").mkdir()
    result = detect("missing.jpg", "bare", "photos", "--format", "csv")
    named = [line.split(": ")[1] for line in result.stderr.splitlines()]
    assert named == ["missing.jpg", "bare", "photos/0-cut.jpg", "photos/0-empty.png"]
    assert result.exit_code == 1
    assert [row["image"] for row in read_rows(result.stdout_bytes)] == ["photos/000.jpg"]


def test_a_cut_off_jpeg_gives_its_faces_and_a_line(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(ASTRONAUT.read_bytes()[:40_000])
    result = detect("cut.jpg", "--output", "rows.csv", "--crop", "faces")
    face, *_, last = read_rows((tmp_path / "rows.csv").read_bytes())
    assert result.exit_code == 1 and re.fullmatch(r"vjdetect: cut.jpg: cut off.*\n", result.stderr)
    assert (face["status"], last["status"]) == ("ok", "failed") and os.listdir("faces")
    assert centre(face) == pytest.approx((224, 116), abs=12)


@pytest.mark.parametrize("threads", [1, 2])
def test_running_out_of_memory_fails_that_file_alone(tmp_path, monkeypatch, threads):
    save_portraits(tmp_path / "photos", 3)
    portrait().save("photos/001.jpg")
    search = Detector.detect

    def greedy(self, pixels, **settings):
        return (
            np.empty(2**62, np.uint8)
            if pixels.shape[1] == 128
            else search(self, pixels, **settings)
        )

    monkeypatch.setattr(Detector, "detect", greedy)
    result = detect("photos", "--format", "csv", "--threads", threads)
    assert (result.exit_code, result.stderr) == (1, "vjdetect: photos/001.jpg: out of memory\n")
    assert [row["image"][7:] for row in read_rows(result.stdout_bytes)] == ["000.jpg", "002.jpg"]


def test_large_photos_take_turns_on_one_thread(tmp_path, monkeypatch):
    rows, threads = detect_rows(save_portraits(tmp_path, 6)), set()
    search = Detector.detect

    def noting(self, *arguments, **settings):
        threads.add(threading.current_thread())
        return search(self, *arguments, **settings)

    monkeypatch.setattr(Detector, "detect", noting)
    for name in ("LARGE_PIXELS", "_LARGE_BYTES"):
        monkeypatch.setattr(f"vjdetect.batch.searcher.{name}", 0)
    assert detect_rows(tmp_path, "--threads", 3) == rows and len(threads) == 1


def test_a_bad_option_is_reported_once_and_before_any_output(tmp_path):
    with pytest.raises(InputError, match="minimum size"):
        detect(save_portraits(tmp_path, 3), "--min-size", 1, "--output", "rows.csv")
    assert not (tmp_path / "rows.csv").exists()


@pytest.mark.parametrize(
    "words",
    [
        "",
        "a --resume",
        "a --start x",
        "a --start 2 --end 0:01",
        "a --end 0",
        "--webcam --every 2",
        "a --align",
        "a --crop c --crop-size 3x",
        "a --roi 1,2,3",
        "a --roi 0,0,0,5",
    ],
)
def test_options_that_contradict_are_refused(words):
    assert detect(*words.split()).exit_code == 2


@pytest.mark.parametrize("size", [48, 96, 192])
def test_a_reduced_jpeg_keeps_a_face_of_the_minimum_size(size):
    zoom = 1.05 * size / Detector().detect(portrait()).boxes[0, 2]
    portrait().resize((round(128 * zoom),) * 2, Image.Resampling.LANCZOS).save("big.jpg")
    x, y, width, height = Detector().detect("big.jpg", size).boxes[0]
    [row] = detect_rows("big.jpg", "--min-size", size, "--crop", "faces", "--draw", "drawn")
    assert centre(row) == pytest.approx((x + width / 2, y + height / 2), abs=size / 12)
    assert float(row["width"]) == pytest.approx(width, rel=0.12)
    assert Image.open("faces/big.jpg-1.jpg").width == pytest.approx(
        1.8 * float(row["width"]), abs=1
    )
    assert Image.open("drawn/big.jpg").size == Image.open("big.jpg").size


def test_a_tilted_face_has_an_angle_a_turned_box_and_an_upright_crop():
    portrait().rotate(60, Image.Resampling.BICUBIC).save("tilted.png")
    [row] = detect_rows("tilted.png", "--angles", "-60,0,60", "--draw", "drawn", "--crop", "faces")
    assert float(row["angle"]) == 60
    green = np.argwhere((np.asarray(Image.open("drawn/tilted.png")) == (0, 255, 0)).all(2))
    assert np.ptp(green[:, 1]) == pytest.approx(1.366 * float(row["width"]), abs=3)
    framed = Image.new("RGB", (100, 100), "grey")
    framed.paste(Image.open("faces/tilted.png-1.png"), (5, 5))
    assert len(Detector().detect(framed)) == 1


@pytest.mark.parametrize("sizes", [(), ("--min-size", 60)])
def test_landmarks_lie_on_the_eyes_in_rows_and_drawings(sizes):
    [row] = detect_rows(ASTRONAUT, "--landmarks", "--largest", "--draw", "drawn", *sizes)
    drawn = Image.open("drawn/astronaut.jpg")
    for eye, place in (("left_eye", (203, 101)), ("right_eye", (247, 104))):
        point = float(row[f"{eye}_x"]), float(row[f"{eye}_y"])
        red, green, blue = drawn.getpixel(tuple(map(round, point)))
        assert point == pytest.approx(place, abs=6) and green > max(red, blue) + 50


def test_an_aligned_crop_has_level_eyes():
    Image.open(ASTRONAUT).rotate(20, center=(224, 150)).save("tilted.png")
    detect_rows("tilted.png", "--largest", "--crop", "out", "--align", "--crop-size", "200x200")
    left, right = Detector().detect("out/tilted.png-1.png").landmarks[0, :2]
    assert abs(right[1] - left[1]) < 0.12 * (right[0] - left[0])


@pytest.mark.parametrize("threads", [1, 2])
def test_several_models_label_their_own_objects(tmp_path, threads):
    save_portraits(tmp_path / "photos", 2)
    save_model(load_model("cascade"), "own.json")
    models = "--model", "paper", "--model", "own.json", "--threads", threads
    rows = detect_rows("photos", *models)
    assert [row.pop("label") for row in rows] == ["own"] * 3
    assert rows == detect_rows("photos", "--model", "cascade")


@pytest.mark.parametrize("sizes", [(), ("--min-size", 100)])
def test_regions_count_from_the_whole_pictures_corner(tmp_path, sizes):
    Image.open(save_portraits(tmp_path, 2) / "001.jpg").resize((1040, 512)).save("two.jpg")
    left, right = ("--roi", "0,0,500,512"), ("--roi", "520,40,900,900")
    [row] = detect_rows("two.jpg", *right, *sizes)
    assert centre(row) == pytest.approx((760, 272), abs=16)
    assert len(detect_rows("two.jpg", *left, *right, *sizes)) == 2
    result = detect("000.jpg", *right, *sizes)
    assert result.exit_code == 1 and "000.jpg: no region" in result.stderr


def test_odd_names_stay_whole_and_stay_text():
    names = ["=1+1.jpg", 'a,"b"\n.jpg', os.fsdecode(b"caf\xe9.jpg"), "\x1b[2J.jpg"]
    for name in names:
        portrait().save(name)
    assert [row["image"] for row in detect_rows(*names)] == ["'=1+1.jpg", *names[1:]]
    lines = detect(*names, "--format", "jsonl", "--draw", "drawn").stdout.splitlines()
    assert [json.loads(line)["image"] for line in lines] == names
    assert sorted(os.listdir("drawn")) == sorted(names)
    table = detect(*names).stdout
    assert len(table.splitlines()) == 5 and "\x1b" not in table
    assert (
        detect("\x1b[2J\n.png").stderr == "vjdetect: \\x1b[2J\\n.png: No such file or directory\n"
    )


def test_one_photo_imports_nothing_that_it_does_not_need():
    command = [sys.executable, "-X", "importtime", *DETECT[1:], ASTRONAUT]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "numba" in loaded
    assert not loaded & {"av", "cv2", "distributed", "rich", "matplotlib"}


def test_a_closed_pipe_ends_quietly(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*DETECT, save_portraits(tmp_path, 20)]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


def test_a_full_disk_leaves_no_part_of_a_drawing():
    command = [*DETECT, ASTRONAUT, "--draw", "drawn"]
    run = run_on_disk_of(5000, command)
    assert run.returncode == 1
    assert re.fullmatch(r"vjdetect: .*drawn/astronaut.jpg: File too large\n", run.stderr)
    assert os.listdir("drawn") == []


def test_a_terminal_shows_whole_rows_above_a_progress_bar(tmp_path):
    save_portraits(tmp_path / "photos", 10)
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*DETECT, "photos"], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError):  # How a terminal says that its program has ended.
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert b"of 10 files" in screen
    shown = re.sub(r"\r\n(\x1b\[\?25h)?\r?\x1b\[1A", "", screen.decode())  # Down and up again.
    lines = [line.split("\x1b[2K")[-1] for line in shown.split("\r\n")]
    assert lines[:-1] == detect("photos").stdout.splitlines()
