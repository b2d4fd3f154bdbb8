import subprocess
import sys

import numpy as np
import pytest
from opencv_cascades import same_as_opencv
from opencv_tools import run_ours, run_tool
from PIL import Image
from skimage import data

import vjdetect
from vjdetect import InputError, load_model
from vjdetect.detection.patches import score_patches
from vjdetect.features import TILTED
from vjdetect.formats.opencv_samples import write_vec

FACES = np.rint(255 * data.lfw_subset()[:100, :24, 2:22]).astype(np.uint8)
FILES = "-vec faces.vec -bg bg.txt -w 20 -h 24"


@pytest.fixture
def folder(tmp_path):
    write_vec(tmp_path / "faces.vec", FACES[:80])
    names = ["brick", "coins", "grass", "page"]
    for name in names:
        Image.fromarray(getattr(data, name)()[:160, :200]).save(tmp_path / f"{name}.png")
    (tmp_path / "bg.txt").write_text("".join(f"{name}.png\n" for name in names))
    Image.fromarray(np.hstack(FACES[:80])).save(tmp_path / "faces.png")
    boxes = " ".join(f"{20 * index} 0 20 24" for index in range(80))
    (tmp_path / "info.dat").write_text(f"faces.png 80 {boxes}\n")
    return tmp_path


def train(folder, flags, name="out"):
    said = run_ours("traincascade", f"-data {name} {FILES} {flags}", folder)
    return said, folder / name / "cascade.xml"


def passing(cascade, patches):
    return np.mean(score_patches(cascade, patches)[0] == len(cascade.stage_sizes))


@pytest.mark.parametrize(
    "flags",
    [
        "-bt DAB",
        "-bt RAB -mode CORE -weightTrimRate 1",
        "-bt LB -maxDepth 2",
        "-mode ALL -maxDepth 3 -maxFalseAlarmRate 0.1",
        "-featureType LBP",
        "-featureType LBP -maxDepth 2 -bt RAB -maxFalseAlarmRate 0.1",
    ],
)
def test_it_learns_and_opencv_finds_the_same_boxes(flags, folder):
    _, path = train(folder, f"-numStages 3 {flags}")
    cascade = load_model(path)
    assert cascade.kind == ("lbp" if "LBP" in flags else "haar") and cascade.window == (20, 24)
    assert (cascade.tree_sizes.max() > 1) == ("maxDepth" in flags)
    assert (cascade.features.rectangles[..., 4] == TILTED).any() == ("ALL" in flags)
    others = data.camera()[:504, :500].reshape(21, 24, 25, 20).swapaxes(1, 2).reshape(-1, 24, 20)
    assert passing(cascade, FACES[80:]) >= 0.8 and passing(cascade, others) < 0.2
    assert len(
        same_as_opencv(path, np.hstack(FACES[80:]).repeat(2, 0).repeat(2, 1), minNeighbors=0)
    )


def test_stages_can_be_added_or_left_off_and_threads_change_nothing(folder):
    two = train(folder, "-numStages 2")[1].read_bytes()
    said, path = train(folder, "-numStages 4 -numThreads 1")
    four = path.read_bytes()
    assert "resuming after stage 2" in said and len(load_model(path).stage_sizes) == 4
    assert four == train(folder, "-numStages 4 -numThreads 3", "at-once")[1].read_bytes()
    assert train(folder, "-numStages 2")[1].read_bytes() == two
    said, path = train(folder, "-numStages 4")
    assert "resuming after stage 4" in said and path.read_bytes() == four
    with pytest.raises(InputError, match="-bt was GAB, is now RAB"):
        train(folder, "-numStages 5 -bt RAB")


def test_the_break_value_and_the_most_trees(folder):
    said, path = train(folder, "-acceptanceRatioBreakValue 0.1 -maxWeakCount 4")
    sizes = load_model(path).stage_sizes
    assert "is below the goal" in said and len(sizes) < 20 and sizes.max() == 4


def test_num_pos_is_the_most_that_is_used(folder):
    assert "faces.vec holds 80 samples: using those" in train(folder, "-numStages 1")[0]
    assert train(folder, "-numStages 1 -numPos 50", "few")[0].startswith("50 objects")


def test_a_window_too_large_to_list_its_features(folder):
    write_vec(folder / "faces.vec", FACES[:4].repeat(3, 1).repeat(4, 2))
    cascade = load_model(train(folder, "-numStages 1 -w 80 -h 72")[1])
    assert cascade.window == (80, 72) and len(cascade.stage_sizes) == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-numstages 3", "-numstages is not a flag; did you mean -numStages"),
        ("-width 20", "-width is not a flag"),
        ("-featureType HOG", "-featureType HOG is not supported"),
        ("-baseFormatSave", "-baseFormatSave is not supported"),
        ("-numPos -numNeg 5", "-numPos needs a value"),
        ("-numPos 1.5", "-numPos takes a whole number"),
        ("-minHitRate nan", "-minHitRate takes a number"),
        ("-w 24", "480 pixels a sample, not 24x24"),
    ],
)
def test_a_bad_flag_is_named(flags, cause, folder):
    with pytest.raises(InputError, match=cause):
        train(folder, flags)
    assert not (folder / "out").exists()


def test_the_real_command_line():
    command = [sys.executable, "-m", "vjdetect", "traincascade", "-h", "20", "-data", "train"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "needs -vec, -bg" in result.stderr


def test_the_real_tools_samples_are_used_and_its_cascade_is_left_alone(folder):
    ours = train(folder, "-numStages 1")[1].read_bytes()
    run_tool("opencv_createsamples", "-info info.dat -vec faces.vec -w 20 -h 24 -num 80", folder)
    assert train(folder, "-numStages 1", "again")[1].read_bytes() == ours
    flags = "-numStages 1 -numPos 50 -numNeg 50 -featureType LBP"
    run_tool("opencv_traincascade", f"-data . {FILES} {flags}", folder)
    with pytest.raises(InputError, match="another trainer's stages"):
        train(folder, flags, ".")


@pytest.mark.parametrize(
    ("positives", "window"), [("info.dat", None), ("square.vec", None), ("square.vec", (16, 16))]
)
def test_train_takes_opencvs_files_and_its_preset_exports(positives, window, folder):
    write_vec(folder / "square.vec", np.rint(255 * data.lfw_subset()[:10]).astype(np.uint8))
    files = folder / positives, folder / "bg.txt", folder / "model.xml"
    cascade = vjdetect.train(*files, preset="opencv", stages=1, window=window)
    assert cascade.info["stage_rates"][0][0] > 0.95 and cascade.info["stage_rates"][0][1] < 0.6
    assert len(same_as_opencv(files[2], np.hstack(FACES[80:]).repeat(2, 0), minNeighbors=0))
