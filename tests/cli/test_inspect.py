import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from opencv_cascades import frontal_with_verifier
from PIL import Image

import vjdetect
from vjdetect.cascade import ScanSettings

ASTRONAUT = Path(__file__).resolve().parents[2] / "datasets" / "astronaut.jpg"


def inspect(*arguments):
    command = [sys.executable, "-m", "vjdetect", "inspect", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def table(result):
    assert result.returncode == 0, result.stderr
    return [line.split() for line in result.stdout.splitlines() if re.match(r"  \d", line)]


def test_the_paper_model_on_a_picture(tmp_path):
    result = inspect("paper", ASTRONAUT, "--min-size", "48", "--report", tmp_path / "new")
    cascade, rows = vjdetect.load_model("paper"), table(result)
    assert [int(row[1]) for row in rows] == cascade.stage_sizes.tolist()
    assert [float(row[4]) for row in rows] == [hit for hit, _ in cascade.info["stage_rates"]]
    assert 5 < float(re.search(r"features per window looked at: (\S+)", result.stdout)[1]) < 20
    for name in ("features.png", "depths.png"):
        with Image.open(tmp_path / "new" / name) as picture:
            assert picture.convert("L").entropy() > 3


def test_opencv_xml_has_no_rates(tmp_path):
    cascade = replace(vjdetect.load_model("paper"), scan=ScanSettings())
    vjdetect.save_model(cascade, tmp_path / "paper.xml")
    result = inspect(tmp_path / "paper.xml")
    assert {len(row) for row in table(result)} == {4}
    assert "records no rates" in result.stdout and "--report" in result.stderr


@pytest.mark.parametrize("arguments", [["absent.json"], ["paper", __file__]])
def test_a_bad_file_gets_one_line(arguments):
    result = inspect(*arguments)
    assert result.returncode == 1 and not result.stdout
    assert result.stderr.count("\n") == 1 and arguments[-1] in result.stderr


def test_the_picture_is_never_overwritten(tmp_path):
    picture = tmp_path / "features.png"
    Image.new("L", (8, 8)).save(picture)
    before = picture.read_bytes()
    result = inspect("paper", picture, "--report", tmp_path)
    assert result.returncode == 1 and "No window" in result.stdout
    assert picture.read_bytes() == before


def test_a_verifier_gets_a_row_for_each_step_and_each_proposer_its_stages(tmp_path):
    model = replace(frontal_with_verifier(), proposers=(vjdetect.load_model("paper"),))
    vjdetect.save_model(model, tmp_path / "model.json")
    result = inspect(tmp_path / "model.json", ASTRONAUT, "--min-size", "60")
    *stages, first, second = table(result)
    assert len(stages) == len(model.stage_sizes) + len(model.proposers[0].stage_sizes)
    cost = model.verifier.networks[0].multiply_adds
    assert (first[-3], second[-3]) == (f"{cost:,}", f"{2 * cost:,}")
    found = vjdetect.Detector(model).detect(ASTRONAUT, min_size=60, threshold=0)
    assert int(first[-2]) >= int(first[-1]) == int(second[-2]) >= int(second[-1]) == len(found) > 0
    assert "Landmarks: 5." in result.stdout
