import os
import pickle
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from opencv_cascades import FRONTAL
from skimage import data

import vjdetect
from vjdetect.patching import classifier, namespace

GREY = cv2.cvtColor(data.astronaut()[:240, 100:340], cv2.COLOR_RGB2GRAY)
REAL = cv2.CascadeClassifier


@pytest.fixture(autouse=True)
def patched():
    before = [(module, dict(vars(module))) for module in (cv2, cv2.data)]
    vjdetect.patch_cv2()
    yield
    for module, names in before:
        vars(module).update(names)


def test_the_patched_names_give_opencvs_results():
    ours = cv2.CascadeClassifier(filename=os.fsencode(FRONTAL))
    assert isinstance(ours, vjdetect.CascadeClassifier) and isinstance(ours, cv2.CascadeClassifier)
    wanted = REAL(FRONTAL).detectMultiScale(GREY)
    for classifier_ in ours, pickle.loads(pickle.dumps(ours)):
        found = classifier_.detectMultiScale(cv2.UMat(GREY), flags=cv2.CASCADE_SCALE_IMAGE)
        assert len(found) and np.array_equal(found, wanted)
    assert cv2.groupRectangles([[1, 1, 5, 5]] * 3, 1)[1].tolist() == [3]


def test_a_missing_file_gives_an_empty_classifier_and_a_line(caplog):
    ours = cv2.CascadeClassifier("haarcascade_absent.xml")
    assert ours.empty() and REAL("haarcascade_absent.xml").empty()
    assert "haarcascade_absent.xml" in caplog.text and "vjdetect cascades" in caplog.text
    assert ours.load(FRONTAL) is True and ours.load("absent.xml") is False and ours.empty()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda kind: kind().detectMultiScale(GREY),
        lambda kind: kind().getOriginalWindowSize(),
        lambda kind: kind().load(__file__),
        lambda kind: kind(3),
        lambda kind: kind(FRONTAL).detectMultiScale(GREY / 255),
        lambda kind: kind(FRONTAL).detectMultiScale(GREY, 1.1, 3, (30, 30)),
        lambda kind: kind(FRONTAL).detectMultiScale2(GREY, 1),
        lambda kind: kind(FRONTAL).detectMultiScale3(GREY, minNeighbours=3),
    ],
)
def test_errors_are_opencvs(mistake):
    for kind in REAL, cv2.CascadeClassifier:
        with pytest.raises(cv2.error) as raised:
            mistake(kind)
        assert raised.value.err in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_convert_writes_a_file_that_loads(tmp_path):
    path = shutil.copy(FRONTAL, tmp_path / "cascade.xml")
    assert cv2.CascadeClassifier(path).getOriginalWindowSize() == (20, 20)
    assert cv2.CascadeClassifier_convert(cv2.data.haarcascades + "haarcascade_smile.xml", path)
    assert cv2.CascadeClassifier(path).getOriginalWindowSize() == (36, 18)


def test_the_stock_files_appear_in_an_opencv_that_has_none(tmp_path, monkeypatch):
    package, stock = tmp_path / "site" / "cv2", tmp_path / "home" / "vjdetect" / "haarcascades"
    for folder in package / "data", package / "qt", stock:
        folder.mkdir(parents=True)
    (package / "__init__.py").touch()
    name = Path(shutil.copy(FRONTAL, stock)).name
    for module in classifier, namespace:
        monkeypatch.setattr(module, "PACKAGE", package)
    monkeypatch.setattr(sys, "path", [str(package.parent)])
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for _ in range(2):
        vjdetect.patch_cv2()
    assert cv2.data.haarcascades == f"{stock}{os.sep}"
    beside = Path(cv2.__file__).parent
    assert (beside / "data" / name).samefile(stock / name)
    assert (beside / "qt").samefile(package / "qt")
    assert not cv2.CascadeClassifier(package / "data" / name).empty()
    assert not any((package / "data").iterdir())
