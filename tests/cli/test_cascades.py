import os
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from opencv_cascades import FRONTAL

from vjdetect import InputError, data
from vjdetect.cli.cascades import command

NAME = "opencv_python_headless-4.99"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """A folder that is pip's only source, and a data folder of the test's own."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    return tmp_path


def make_wheel(folder, cascades=True):
    with ZipFile(path := folder / f"{NAME}-py3-none-any.whl", "w") as wheel:
        metadata = "Metadata-Version: 2.1\nName: opencv-python-headless\nVersion: 4.99\n"
        wheel.writestr(f"{NAME}.dist-info/METADATA", f"{metadata}Requires-Dist: numpy\n")
        wheel.writestr(f"{NAME}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        for name in "__init__.py", "LICENSE.txt", "LICENSE-3RD-PARTY.txt":
            wheel.writestr(f"cv2/{name}", name)
        if cascades:
            wheel.write(FRONTAL, "cv2/data/haarcascade_face.xml")
    return path


def test_pip_gets_the_files_and_data_finds_them(index, capsys, monkeypatch):
    make_wheel(index)
    command()
    folder = Path(capsys.readouterr().out.strip())
    assert folder.is_relative_to(index / "home")
    names = sorted(path.name for path in folder.iterdir())
    assert names == ["LICENSE-3RD-PARTY.txt", "LICENSE.txt", "haarcascade_face.xml"]
    monkeypatch.setattr(sys, "path", [])
    found = Path(data.stock_folder("haarcascade") + "haarcascade_face.xml")
    assert found.read_bytes() == Path(FRONTAL).read_bytes()


def test_a_failure_says_why_and_writes_nothing(index):
    with pytest.raises(InputError, match=r"pip could not download.*No matching distribution"):
        command()
    with pytest.raises(InputError, match="holds no cascades"):
        command(make_wheel(index, cascades=False))
    with pytest.raises(InputError, match="not a whole wheel"):
        command(Path(FRONTAL))
    assert not (index / "home").exists()
