"""Several classes in one model, the sheet of doubtful labels, and a set's own splits."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from draw_signs import write_set
from PIL import Image

import vjdetect
from vjdetect import InputError
from vjdetect.boosting.options import BoostOptions
from vjdetect.training import sheets
from vjdetect.training.photos import gather_photos, split_photos
from vjdetect.training.recipes import Phase, Recipe
from vjdetect.training.verifier import lessons, run
from vjdetect.training.verifier.recipes import SMALL

STUMPS = Phase((6, 8, 12), BoostOptions(depth=1), 512, samples=1500, megapixels=1)
TINY = Recipe((STUMPS,), positives=1500, negatives=3000, balanced=True, try_verifier=True)


@pytest.fixture(scope="module", autouse=True)
def small_networks():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LOCATOR", "FRAMER", "NAMER"):
            course = getattr(lessons, name)
            network = replace(course.network, size=20, filters=16, components=48)
            patch.setattr(lessons, name, replace(course, network=network, candidates=3000))
        patch.setattr(lessons, "MOST_COPIES", 50)
        patch.setattr(lessons, "ANYWHERE", 500)
        patch.setattr(run, "SEARCHES", 1)
        yield


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("signs"), {"train": 24, "valid": 12, "test": 10})


@pytest.fixture(scope="module")
def trained(signs, tmp_path_factory):
    output, events = tmp_path_factory.mktemp("model") / "signs.json", []
    vjdetect.train(signs, (), output, preset=TINY, threads=1, progress=events.append)
    return output, "\n".join(event for event in events if isinstance(event, str))


def test_every_class_is_found_at_its_own_threshold_and_in_its_own_shape(signs, trained):
    model = vjdetect.load_model(trained[0])
    assert model.classes == ("arrow", "go", "stop")
    shapes = [each.window[0] / each.window[1] for each in (model, *model.proposers)]
    assert shapes == pytest.approx([1.85, 1], abs=0.15)
    (result,) = vjdetect.evaluate(signs, model)
    assert result.split == "test" and result.average_precision > 0.9
    for each in result.classes:
        assert min(each.operating_point.recall, each.operating_point.precision) > 0.75


def test_it_says_which_splits_it_used_how_each_class_did_and_what_it_costs(trained):
    for words in (
        "learning from the train split",
        "107 objects of 3 classes in 36 pictures, 12 of them held out",
        "\n  stop: ",
        "features a window",
        "ms a megapixel",
    ):
        assert words in trained[1]


def test_the_review_begins_with_the_missing_label_and_the_wrong_class(signs, trained):
    model, photos = vjdetect.load_model(trained[0]), gather_photos([signs], [], split=None)
    first = {}
    for doubt in sheets.find_doubts(model, photos, 1):
        first.setdefault(doubt.heading, doubt.mistake.picture.path.name)
    assert (first[sheets.UNLABELLED], first[sheets.MISNAMED]) == ("train-07.jpg", "valid-03.jpg")
    sheet = np.asarray(Image.open(f"{trained[0]}.review.png"))
    assert sheet[40:184, 10:154].std() > 20


def test_the_review_shows_a_box_that_fits_badly(signs, trained):
    photo = gather_photos([signs], [], split="valid")[0]
    boxes = photo.picture.boxes.copy()
    boxes[1, 2:] *= 1.5
    photo = replace(photo, picture=replace(photo.picture, boxes=boxes))
    doubts = sheets.find_doubts(vjdetect.load_model(trained[0]), [photo], 1)
    worst = next(doubt for doubt in doubts if doubt.heading == sheets.MISFIT)
    assert worst.mistake.box == pytest.approx(boxes[1] / (1, 1, 1.5, 1.5), abs=8)


def test_resuming_in_the_second_cascade_and_threads_change_nothing(signs, trained, tmp_path):
    stages = []

    def stop(event):
        stages.extend([] if isinstance(event, str) else [event.stage])
        if stages == [1, 2, 3, 1] and not isinstance(event, str):
            raise KeyboardInterrupt

    output = tmp_path / "signs.json"
    with pytest.raises(KeyboardInterrupt):
        vjdetect.train(signs, (), output, preset=TINY, progress=stop)
    with pytest.raises(InputError, match=r"label was not given, is now \['go'\]"):
        vjdetect.train(signs, (), output, preset=TINY, label="go")
    vjdetect.train(signs, (), output, preset=TINY, threads=3, progress=stop)
    assert stages == [1, 2, 3, 1, 2, 3] and output.read_bytes() == trained[0].read_bytes()


def test_colour_is_used_where_only_it_tells_the_object_from_the_rest(tmp_path):
    signs = write_set(tmp_path, {"train": 20, "valid": 36})
    pure, verified = (
        vjdetect.train(signs, preset=TINY, label="stop", verifier=verifier)
        for verifier in (False, None)
    )
    assert not pure.verifier and pure.info["held_out"]["average_precision"] < 0.8
    assert verified.verifier and verified.info["held_out"]["average_precision"] > 0.9


def test_merged_classes_are_one_and_make_a_pure_cascade(signs):
    model = vjdetect.train(signs, preset=TINY, label="go,stop=round", stages=1)
    assert not model.classes and not model.verifier
    assert model.window[0] == model.window[1]


def test_a_deep_network_takes_the_last_place(signs, monkeypatch):
    pytest.importorskip("optax")
    monkeypatch.setattr(run, "DEEP", replace(SMALL, batches=40, rounds=1))
    model = vjdetect.train(signs, preset=TINY, label=["go", "stop"], verifier=True)
    assert model.classes == ("go", "stop") and len(model.verifier.networks[-1].layers) == 5
    assert model.info["held_out"]["average_precision"] > 0.5


def test_training_imports_no_jax():
    code = "import sys, vjdetect.training.run, vjdetect.training.verifier.run; print(*sys.modules)"
    assert "jax" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_a_model_that_cannot_hold_classes_is_refused_at_once(signs, tmp_path):
    with pytest.raises(InputError, match=r"OpenCV XML has one class.*'arrow', 'go', 'stop'"):
        vjdetect.train(signs, (), tmp_path / "signs.xml", preset="opencv")
    with pytest.raises(InputError, match="without a verifier has one class"):
        vjdetect.train(signs, preset=TINY, verifier=False)


def test_crops_heed_no_label_and_no_split_and_join_only_one_class(signs, tmp_path):
    Image.open(signs.parent / "test/images/test-00.jpg").save(tmp_path / "crop.png")
    for option in ("label", "split"):
        with pytest.raises(InputError, match=f"leave out --{option}"):
            vjdetect.train(tmp_path, preset=TINY, **{option: "train"})
    with pytest.raises(InputError, match=r"crop\.png: its object has no class"):
        vjdetect.train([signs, tmp_path], preset=TINY)


def test_photos_with_unreadable_labels_are_never_learned_as_crops(signs, tmp_path):
    shutil.copy(signs.parent / "test/images/test-00.jpg", tmp_path / "a.jpg")
    (tmp_path / "a.txt").write_text("Car 0.0 0 -1.5 10.0 20.0 90.0 80.0 1.6 1.6 3.6 0 1 46 -1.5\n")
    with pytest.raises(InputError, match=r"a\.txt"):
        vjdetect.train(tmp_path, preset=TINY)


@pytest.mark.parametrize(
    ("split", "learned", "held"),
    [(None, {"train"}, {"valid"}), ("all", {"train", "valid", "test"}, None)],
)
def test_the_sets_own_splits_count(signs, split, learned, held):
    sides = split_photos(gather_photos([signs], [], split=split), 0.15, 0)
    training, held_out = ({p.picture.path.parts[-3] for p in side} for side in sides)
    assert training == learned and held_out == (held or held_out) != set()


def test_roboflows_copies_stay_on_one_side(signs):
    def renamed(index, photo):
        path = photo.picture.path.with_name(f"{index % 9}_jpg.rf.{index:032x}.jpg")
        return replace(photo, picture=replace(photo.picture, path=path))

    for split in ("all", None):  # With None, every validation photo has a copy in training.
        photos = gather_photos([signs], [], split=split)
        sides = split_photos([renamed(*pair) for pair in enumerate(photos)], 0.3, 0)
        training, held_out = ({photo.picture.group for photo in side} for side in sides)
        assert held_out and not training & held_out
