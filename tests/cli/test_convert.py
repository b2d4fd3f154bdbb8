import shutil
import subprocess
import sys

import pytest
from opencv_cascades import FRONTAL, frontal_with_verifier, same_as_opencv
from skimage import data

import vjdetect


def convert(folder, *names):
    command = [sys.executable, "-m", "vjdetect", "convert", *names]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_there_and_back(tmp_path):
    assert convert(tmp_path, FRONTAL, "model.json").returncode == 0
    assert convert(tmp_path, "model.json", "model.xml").returncode == 0
    picture = data.astronaut()[:240, 100:340]
    original = vjdetect.CascadeClassifier(FRONTAL)
    assert len(same_as_opencv(tmp_path / "model.xml", picture, original, minNeighbors=0))


@pytest.mark.parametrize(
    ("names", "code", "cause"),
    [
        (("cascade", "in.xml"), 1, "--preset opencv"),
        (("in.xml", "out.yaml"), 2, "out.yaml: the name must end in .json or .xml"),
        (("in.xml", "./in.xml"), 1, "this is the input"),
        (("gone.xml", "in.xml"), 1, "gone.xml: No such file"),
        (("in.xml", "gone/out.json"), 1, "out.json: No such file"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(names, code, cause, tmp_path):
    content = shutil.copy(FRONTAL, tmp_path / "in.xml").read_bytes()
    result = convert(tmp_path, *names)
    assert result.returncode == code and cause in result.stderr and result.stderr.count("\n") == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_only_a_model_is_replaced_and_that_is_kept(tmp_path):
    labels = tmp_path / "labels.xml"
    labels.write_text("<annotation></annotation>")
    assert "not a model" in convert(tmp_path, FRONTAL, labels).stderr
    assert labels.read_text() == "<annotation></annotation>"
    content = shutil.copy(FRONTAL, tmp_path / "stock.xml").read_bytes()
    result = convert(tmp_path, FRONTAL, "stock.xml")
    assert result.returncode == 0 and "kept as stock.old-1.xml" in result.stderr
    assert (tmp_path / "stock.old-1.xml").read_bytes() == content
    assert (tmp_path / "stock.xml").read_bytes() != content


def test_a_verifier_is_kept_in_json_and_never_dropped_for_xml(tmp_path):
    vjdetect.save_model(frontal_with_verifier(), tmp_path / "in.json")
    assert convert(tmp_path, "in.json", "out.json").returncode == 0
    assert (tmp_path / "out.json").read_bytes() == (tmp_path / "in.json").read_bytes()
    result = convert(tmp_path, "in.json", "out.xml")
    assert result.returncode == 1 and "cannot express a verifier;" in result.stderr
    assert not (tmp_path / "out.xml").exists()
