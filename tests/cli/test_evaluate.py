import json
import subprocess
import sys

import pytest
from label_files import write, write_csv
from PIL import Image
from skimage.data import astronaut

MODEL = "cascade"


@pytest.fixture
def run(tmp_path):
    """Runs vjdetect in a folder with images/face.png and its labels.csv."""
    (tmp_path / "images").mkdir()
    Image.fromarray(astronaut()[:256]).save(tmp_path / "images" / "face.png")
    write_csv(tmp_path, {"face.png": [(177, 66, 95, 95)]})

    def run(*arguments):
        command = [sys.executable, "-m", "vjdetect", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_model_and_the_csv_that_it_wrote_score_alike(run, tmp_path):
    found = run("detect", "images", "--model", MODEL, "--threshold", "0", "--format", "csv")
    write(tmp_path / "found.csv", found.stdout)
    both = ("--model", MODEL, "--detections", "found.csv")
    done = run("evaluate", "labels.csv", *both, "--format", "json", "--report", "out")
    assert done.returncode == 0, done.stderr
    model, file = json.loads(done.stdout)
    assert (model["model"], file["model"]) == (MODEL, "found.csv")
    assert (model["images"], model["objects"], model["average_precision"]) == (1, 1, 1)
    for key in ("detections", "average_precision", "rates", "at_any_score"):
        assert model[key] == file[key]
    assert (tmp_path / "out" / "report.html").is_file()


def test_bad_pictures_get_a_line_each_and_the_rest_are_scored(run, tmp_path):
    box = [(177, 66, 95, 95)]
    write_csv(tmp_path, {"gone.png": box, "broken.png": box, "face.png": box})
    write(tmp_path / "images" / "broken.png", "not a picture")
    done = run("evaluate", "labels.csv", "--model", MODEL)
    gone, broken = (line for line in done.stderr.splitlines() if "compiling" not in line)
    assert done.returncode == 1
    assert "labels.csv:2" in gone and "gone.png" in gone and "broken.png" in broken
    assert done.stdout.startswith("Pictures: 1. Objects: 1.")
    assert "1.000 (1.000-1.000)" in done.stdout and "Left out" in done.stdout


def test_a_missing_file_is_one_line(run):
    done = run("evaluate", "labels.csv", "--detections", "absent.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "vjdetect: absent.csv: No such file or directory\n"


def test_names_reach_any_terminal_as_plain_text(run, tmp_path, monkeypatch):
    rows = "images/face.png,1,1,9,9,顔,1\nimages/face.png,20,1,9,9,\x1b[2J[bold],1\n"
    for name in ("labels.csv", "found\x07.csv"):
        write(tmp_path / name, f"image,x,y,width,height,label,score\n{rows}")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = run("evaluate", "labels.csv", "--detections", "found\x07.csv")
    assert done.returncode == 0, done.stderr
    assert done.stdout.replace("\n", "").isprintable()
    assert all(name in done.stdout for name in (r"\u9854", r"\x1b[2J[bold]", r"found\x07.csv"))


@pytest.mark.parametrize("option", ["--threshold=2", "--scale-factor=0.5", "--label="])
def test_a_wrong_option_exits_with_2(run, option):
    done = run("evaluate", "labels.csv", option)
    assert (done.returncode, done.stdout) == (2, "")
