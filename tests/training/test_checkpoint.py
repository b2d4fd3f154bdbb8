import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from opencv_tools import run_ours

import vjdetect
from vjdetect import InputError
from vjdetect.cli.train import command
from vjdetect.formats.models import load_model, to_json
from vjdetect.formats.opencv_samples import write_vec
from vjdetect.training import presets
from vjdetect.training.checkpoint import read_checkpoint

FIXTURES = Path(__file__).parents[1] / "fixtures"
SIGNS = FIXTURES / "checkpoints" / "signs"


def tables(cascade):
    return [cascade.features.rectangles.tolist(), cascade.thresholds.tolist(), list(cascade.leaves)]


@pytest.fixture
def output(tmp_path):
    shutil.copy(FIXTURES / "checkpoints" / "train.npz", tmp_path / "sign.json.checkpoint")
    return tmp_path / "sign.json"


def test_a_checkpoint_of_format_version_1_opens_whole_for_ever():
    state = read_checkpoint(FIXTURES / "version-1.npz")
    assert to_json(state.cascade) == to_json(load_model(FIXTURES / "version-1.json"))
    assert (state.visits, state.acceptance) == (64, 0.01)
    assert (state.places.tolist(), state.log_counts.tolist()) == ([[3, 1, 10, 12]], [0.5])


@pytest.mark.parametrize("preset_changed", [False, True])
def test_the_first_releases_training_resumes_with_its_own_recipe(
    output, preset_changed, monkeypatch
):
    if preset_changed:
        monkeypatch.setitem(presets.PRESETS, "quick", replace(presets.PRESETS["paper"], copies=1))
    stored, events = read_checkpoint(FIXTURES / "checkpoints" / "train.npz"), []
    options = {"preset": "quick", "mirror": False, "threads": 1, "keep_checkpoint": True}
    vjdetect.train(SIGNS / "data.yaml", (), output, stages=4, progress=events.append, **options)
    (report,) = [event for event in events if not isinstance(event, str)]
    # These are the released trainer's counts, which need every stored negative to be cut again.
    assert report[:5] == (4, 4, 20, 3200, 14_630)
    assert tables(load_model(output).first_stages(3)) == tables(stored.cascade)
    events.clear()
    vjdetect.train(SIGNS / "data.yaml", (), output, stages=4, progress=events.append, **options)
    assert any("resuming after stage 4" in event for event in events)


def test_the_first_releases_traincascade_resumes(tmp_path):
    stored = FIXTURES / "checkpoints" / "traincascade.npz"
    shutil.copy(stored, tmp_path / "cascade.xml.checkpoint")
    shutil.copytree(SIGNS / "train" / "images", tmp_path / "images")
    faces = np.rint(255 * skimage.data.lfw_subset()[:40, :24, 2:22]).astype(np.uint8)
    write_vec(tmp_path / "faces.vec", faces)
    flags = "-data . -vec faces.vec -bg images -w 20 -h 24 -numStages 3"
    with pytest.raises(InputError, match=r"\(-bt was RAB, is now GAB; -maxDepth was 1, is now 2\)"):
        run_ours("traincascade", f"{flags} -maxDepth 2", tmp_path)
    assert "resuming after stage 2" in run_ours("traincascade", f"{flags} -bt RAB", tmp_path)
    cascade = load_model(tmp_path / "cascade.xml")
    assert len(cascade.stage_sizes) == 3
    assert tables(cascade.first_stages(2)) == tables(read_checkpoint(stored).cascade)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mirror": True}, "--no-mirror was given, is now not given"),
        ({"preset": "standard"}, "--preset was quick, is now standard"),
        ({"depth": 2}, "--depth was not given, is now 2"),
        ({"window": "30x20"}, "--window was not given, is now 30x20"),
        ({"seed": 1}, "--seed was 0, is now 1"),
    ],
)
def test_a_refused_resume_names_the_flag_and_nothing_else(output, options, cause):
    with pytest.raises(InputError, match=rf"other training \({cause}\)"):
        command([SIGNS / "data.yaml"], output, **{"preset": "quick", "mirror": False} | options)


def test_a_damaged_recipe_is_named_as_a_damaged_checkpoint(output):
    with np.load(FIXTURES / "checkpoints" / "train.npz") as stored:
        arrays = dict(stored)
    header = json.loads(arrays["header"].tobytes())
    header["job"]["recipe"]["phases"] = [3]
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with output.with_suffix(".json.checkpoint").open("wb") as file:
        np.savez(file, **arrays)
    with pytest.raises(InputError, match="not a usable checkpoint"):
        vjdetect.train(SIGNS / "data.yaml", (), output, preset="quick")
