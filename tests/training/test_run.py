import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image
from signs import write_signs

import vjdetect
from vjdetect import InputError
from vjdetect.boosting.options import LEARNERS, VARIANTS, BoostOptions
from vjdetect.detection.patches import score_patches
from vjdetect.detection.scanner import Scanner
from vjdetect.formats.models import to_json
from vjdetect.training.mining import Miner
from vjdetect.training.photos import gather_photos, split_photos
from vjdetect.training.recipes import Phase, Recipe
from vjdetect.training.samples import draw_by_weight

PHOTOS = [
    Path(skimage.data.__file__).with_name(name)
    for name in ("coffee.png", "chelsea.png", "rocket.jpg", "brick.png", "camera.png")
]
TINY = Recipe(
    (
        Phase((6, 8), BoostOptions(depth=1), 512, samples=1500, megapixels=1),
        Phase((12, 12), BoostOptions(shrinkage=0.5), 256, True, samples=1500, megapixels=1),
    ),
    positives=1500,
    negatives=3000,
)


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    return write_signs(tmp_path_factory.mktemp("signs") / "train", PHOTOS * 3, 0)


@pytest.fixture(scope="module")
def model(signs):
    return vjdetect.train(signs, preset=TINY, threads=1)


@pytest.fixture
def crops(tmp_path):
    (tmp_path / "crops").mkdir()
    for index, face in enumerate(skimage.data.lfw_subset()[:40]):
        Image.fromarray(np.uint8(255 * face)).save(tmp_path / "crops" / f"{index}.png")
    return tmp_path / "crops"


class Interrupted(Exception):
    pass


def train_until(stage, *arguments, **options):
    def stop(event):
        if getattr(event, "stage", 0) == stage:
            raise Interrupted

    with pytest.raises(Interrupted):
        vjdetect.train(*arguments, preset=TINY, progress=stop, **options)


def test_labelled_photos_alone_give_a_detector_of_their_shape(model, tmp_path):
    others = write_signs(tmp_path / "test", PHOTOS * 2, 1)
    result = vjdetect.evaluate(others, model)[0]
    assert result.average_precision > 0.9
    assert model.scan.min_size < 30 and 130 < model.scan.max_size < 300
    assert 1.3 < model.window[0] / model.window[1] < 1.8
    assert model.info["held_out"]["photos"] == 3 and model.info["seed"] == 0


def test_resuming_and_threads_change_nothing(signs, model, tmp_path):
    output = tmp_path / "model.json"
    train_until(3, signs, (), output, threads=3)
    assert not output.exists() and Image.open(tmp_path / "model.json.crops.png").width > 100
    events = []
    vjdetect.train(signs, (), output, preset=TINY, threads=2, progress=events.append)
    assert [event.stage for event in events if not isinstance(event, str)] == [4]
    assert output.read_bytes() == to_json(model)
    assert not (tmp_path / "model.json.checkpoint").exists()


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGINT])
def test_the_command_resumes_after_a_kill(signs, tmp_path, kill):
    command = [sys.executable, "-m", "vjdetect", "train", "--positives", signs, "--preset", "quick"]
    command += ["--stages", "4", "--output", tmp_path / "model.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("stage"))
        run.send_signal(kill)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode in (130, -signal.SIGKILL)
    assert "resuming after stage" in subprocess.run(command, capture_output=True, text=True).stderr
    unbroken = vjdetect.train(signs, preset="quick", stages=4)
    assert (tmp_path / "model.json").read_bytes() == to_json(unbroken)


def test_resuming_other_training_is_refused_with_the_difference(signs, tmp_path):
    output = tmp_path / "model.json"
    train_until(1, signs, (), output)
    with pytest.raises(InputError, match="mirror was True, is now False"):
        vjdetect.train(signs, (), output, preset=TINY, mirror=False)
    with pytest.raises(InputError, match=r"coffee\.png is new"):
        vjdetect.train(signs, PHOTOS[0], output, preset=TINY)
    (tmp_path / "model.json.checkpoint").write_bytes(b"PK\3\4")
    with pytest.raises(InputError, match="not a usable checkpoint"):
        vjdetect.train(signs, (), output, preset=TINY)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_variant_and_learner_trains_for_the_scanner(signs, variant, learner):
    options = {"variant": variant, "learner": learner, "depth": 3, "stages": 2}
    cascade = vjdetect.train(signs, preset=TINY, **options)
    hit_rate, false_alarms = cascade.info["stage_rates"][-1]
    assert hit_rate > 0.8 and false_alarms < 0.5
    assert cascade.tree_sizes.max() in {"stump": [1], "bins": [7], "tree": range(4, 8)}[learner]


def test_mined_patches_are_the_scanners_windows_and_no_objects(signs, model):
    photos = gather_photos([signs], [])
    miner, early = Miner(photos, 0, 2, harsh=0.3), vjdetect.train(signs, preset=TINY, stages=1)
    mined = miner.mine(Scanner(early, 1), range(32), 0.1, 60).negatives
    depths, sums = score_patches(early, mined.patches)
    assert len(mined) > 1000 and depths.all()
    np.testing.assert_array_equal(sums, mined.scores)
    np.testing.assert_array_equal(miner.cut_again(early, mined.places), mined.patches)
    # The whole model finds the signs, so it would mine them too if their labels were lost.
    unlabelled = gather_photos([], [signs.parent])
    clean, leaked = (
        Miner(some, 0, 2).mine(Scanner(model, 1), range(32), 0.001, 60).negatives.scores
        for some in (photos, unlabelled)
    )
    assert (leaked > clean.max()).sum() > 50


def test_running_out_of_negatives_is_a_normal_end(crops, tmp_path):
    Image.radial_gradient("L").save(tmp_path / "ramp.png")
    recipe = replace(TINY, phases=(replace(TINY.phases[0], trees=(6,) * 60),))
    cascade = vjdetect.train(crops, tmp_path / "ramp.png", preset=recipe)
    assert "ran out of negatives" in cascade.info["stopped"]
    with pytest.raises(InputError, match="give backgrounds"):
        vjdetect.train(crops, preset=recipe)


def test_every_problem_is_listed_before_training_starts(signs, tmp_path):
    (tmp_path / "cut.jpg").write_bytes((signs.parent / "0.jpg").read_bytes()[:3000])
    rows = ["cut.jpg,1,1,30,30", "gone.jpg,1,1,30,30", f"{signs.parent}/1.jpg,630,1,30,30"]
    (tmp_path / "labels.csv").write_text("\n".join(["image,x,y,width,height", *rows]))
    with pytest.raises(InputError) as caught:
        vjdetect.train(tmp_path / "labels.csv", tmp_path / "nowhere", preset=TINY)
    lines = str(caught.value).splitlines()
    for cause in (
        "cut.jpg",
        "labels.csv:3",
        "labels.csv:4: the box lies mostly outside",
        "nowhere",
    ):
        assert sum(cause in line for line in lines) == 1


def test_photos_are_held_out_whole_and_copies_stay_together(signs):
    training, held_out = split_photos(gather_photos([signs, signs], []), 0.2, 0)
    assert len(held_out) == 6 and len(training) == 24
    assert not {photo.digest for photo in training} & {photo.digest for photo in held_out}


def test_a_labelled_photo_is_no_background(signs):
    photos = gather_photos([signs], [signs.parent, PHOTOS[0]])
    assert [photo.picture.path for photo in photos if photo.source < 0] == PHOTOS[:1]


def test_a_draw_by_weight_keeps_sums():
    rng = np.random.default_rng(0)
    log_weights = rng.normal(0, 2, 20_000)
    chosen, log_counts = draw_by_weight(log_weights, 2000, rng)
    assert len(set(chosen)) == 2000 and log_weights.argmax() in chosen
    assert np.exp(log_weights[chosen] + log_counts).sum() == pytest.approx(
        np.exp(log_weights).sum(), 0.03
    )


def test_the_output_replaces_only_a_model(signs, model, tmp_path):
    for output in (signs, signs.with_name("0.jpg")):
        before = output.read_bytes()
        with pytest.raises(InputError, match="not replaced, since it is not a model"):
            vjdetect.train(signs, (), output, preset=TINY)
        assert output.read_bytes() == before
    with pytest.raises(InputError, match="is a folder"):
        vjdetect.train(signs, (), tmp_path, preset=TINY)
    vjdetect.save_model(model, tmp_path / "old.json")
    events = []
    vjdetect.train(signs, (), tmp_path / "old.json", preset=TINY, stages=1, progress=events.append)
    assert len(vjdetect.load_model(tmp_path / "old.json").stage_sizes) == 1
    assert (tmp_path / "old.old-1.json").read_bytes() == to_json(model)
    assert any(f"is kept as {tmp_path / 'old.old-1.json'}" in str(event) for event in events)


def test_the_sheet_of_crops_does_not_join_the_crops_beside_it(crops):
    output = crops / "model.json"
    train_until(1, crops, PHOTOS[0], output)
    events = []
    vjdetect.train(crops, PHOTOS[0], output, preset=TINY, stages=1, progress=events.append)
    assert events[0].startswith("40 objects") and events[2].startswith("resuming")


@pytest.mark.parametrize("backgrounds", [(), PHOTOS[1:3]])
def test_one_photo_gives_a_calibrated_model_and_claims_no_result(backgrounds, tmp_path):
    labels, events = write_signs(tmp_path / "one", PHOTOS[:1], 0), []
    cascade = vjdetect.train(labels, backgrounds, preset=TINY, progress=events.append)
    assert "no usable object is held out" in events[-2] and "held_out" not in cascade.info
    point = vjdetect.evaluate(labels, cascade)[0].operating_point
    assert (point.recall, point.false_positives) == (1, 0)


def test_too_few_backgrounds_are_said_before_the_first_stage(crops, tmp_path):
    Image.open(PHOTOS[0]).resize((66, 28)).save(tmp_path / "icon.png")
    with pytest.raises(InputError, match=r"too few backgrounds: .* only 1,848 pixels"):
        vjdetect.train(crops, tmp_path / "icon.png", preset=TINY)
    events = []
    vjdetect.train(crops, PHOTOS[0], preset=TINY, stages=1, progress=events.append)
    assert (
        "only 240,000 pixels of background, so expect false" in events[2] and events[3].stage == 1
    )


def test_every_missing_background_of_a_list_is_named(signs, tmp_path):
    (tmp_path / "bg.txt").write_text(f"a.jpg\n{PHOTOS[0]}\nb.jpg\n")
    with pytest.raises(InputError, match=r"bg\.txt:1: .*\n.*bg\.txt:3: "):
        gather_photos([signs], [tmp_path / "bg.txt"])


def test_the_window_of_a_long_object_stays_within_the_limit():
    plates = np.random.default_rng(0).integers(0, 256, (4, 20, 160), np.uint8)
    cascade = vjdetect.train(plates, PHOTOS[0], preset=replace(TINY, box_area=784), stages=1)
    assert cascade.window == (64, 11)
