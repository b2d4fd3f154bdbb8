import math
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from verifiers import constant_network, with_verifier

from vjdetect import Detector, InputError, load_model
from vjdetect.detection.network import ColourOctaves
from vjdetect.detection.verification import Candidates, Verification, corrected
from vjdetect.formats.images import to_pixels
from vjdetect.formats.models import to_json
from vjdetect.verifier import Step, Verifier

PHOTO = to_pixels(Path(__file__).parents[2] / "datasets" / "astronaut.jpg")
FACE = PHOTO[20:220, 125:325]
BY_EVIDENCE = Step(network=0, carry=1, weight=0)


def log_odds(found):
    return np.log(found.scores / (1 - found.scores))


def test_corrections_and_landmarks_match_plain_geometry():
    rng = np.random.default_rng(0)
    boxes = np.column_stack([np.arange(20) * 1000, np.zeros(20), rng.uniform(10, 50, (20, 2))])
    before = Candidates.proposed(boxes, rng.uniform(-180, 180, 20), np.ones(20))
    outputs = rng.uniform(-0.5, 0.5, (20, 32)).astype(np.float32)
    outputs[:, 0] = -np.arange(20) / 10
    verifier = Verifier((constant_network(),), (Step(network=0, floor=-1.45),), landmarks=5)
    after = Verification(verifier).advance(0, before, outputs)
    assert len(after.rows) == 15
    for place, output, row in zip(before.places, outputs, after.rows, strict=False):
        x, y, width, height, tilt = place
        turn = np.array([[math.cos(tilt), math.sin(tilt)], [-math.sin(tilt), math.cos(tilt)]])
        shares = np.r_[output[1:3], output[6:16]].reshape(6, 2)
        points = (shares * (width, height)) @ turn.T + (x, y)
        sides = width * math.exp(output[3] + output[4]), height * math.exp(output[3] - output[4])
        np.testing.assert_allclose(row[:5], [*points[0], *sides, tilt + output[5]], atol=1e-4)
        np.testing.assert_allclose(row[-10:], points[1:].ravel(), atol=1e-4)
    np.testing.assert_array_equal(corrected(before.places, outputs)[:15], after.places)


def test_a_mirrored_look_cancels_what_a_mirror_would_reverse():
    eyes = -0.3, -0.1, 0.1, -0.2
    network = constant_network(2, 0.2, 0.1, 0.3, 0, 0.4, *eyes)
    step = Step(network=0, mirror=True)
    look = Verification(Verifier((network,), (step,), landmarks=5)).look
    outputs = look(step, ColourOctaves([FACE]), np.array([[100.0, 100, 50, 50, 0]]))[0]
    np.testing.assert_allclose(outputs[:10], [2, 0, 0.1, 0.3, 0, 0, -0.2, -0.15, 0.2, -0.15], 1e-6)


def test_the_verifier_scores_and_moves_the_cascades_candidate():
    plain = Detector(with_verifier(step=BY_EVIDENCE)).detect(FACE)
    step = Step(network=0, carry=1, weight=2, bias=-1)
    moved = Detector(with_verifier(1.5, 0.1, step=step)).detect(FACE)
    assert log_odds(moved)[0] == pytest.approx(log_odds(plain)[0] + 2)
    assert moved.boxes[0] == pytest.approx(plain.boxes[0] + [0.1 * plain.boxes[0, 2], 0, 0, 0])
    assert plain.landmarks.shape[1:] == (0, 2)


def test_a_label_is_the_likeliest_class_and_doubt_lowers_the_score():
    model = with_verifier(2, 0, 0, 0, 0, 0, 0, 1, classes=("a", "b"), class_biases=(0, 0.5))
    found = Detector(model).detect(FACE, threshold=0)
    chance = 1 / (1 + math.exp(-2)) / (1 + math.exp(-1))
    assert set(found.labels) == {"b"}
    assert log_odds(found)[0] == pytest.approx(math.log(chance / (1 - chance)) + 0.5)


def test_scores_fall_with_the_chances_of_a_false_positive():
    detect = Detector(with_verifier(5, search_penalty=1)).detect
    usual = log_odds(detect(FACE, 80))[0]
    assert usual == pytest.approx(5)
    assert log_odds(detect(FACE, 80, angles=[0, 20]))[0] < usual - 0.3
    assert log_odds(detect(FACE, 80, scale_factor=1.02))[0] < usual - 0.3
    assert log_odds(detect(np.pad(FACE, ((0, 3000), (0, 3000), (0, 0))), 80))[0] < usual - 0.3


def test_further_proposers_search_their_own_sizes_and_are_stored():
    model = with_verifier(step=BY_EVIDENCE)
    small = replace(model, scan=replace(model.scan, max_size=40))
    large = replace(load_model("cascade"), scan=replace(model.scan, min_size=60))
    both = load_model(to_json(replace(small, proposers=(large,))))
    assert not len(Detector(small).detect(FACE))
    assert Detector(both).detect(FACE).boxes[0, 2] == pytest.approx(95, abs=10)
    assert len(Detector(small).detect(FACE, 60)) == 1
    with pytest.raises(InputError, match="needs a verifier"):
        replace(large, proposers=(large,))


@pytest.mark.parametrize("shape", [(1, 1), (2, 500, 3), (40, 40, 3)])
def test_a_picture_without_candidates_gives_empty_arrays(shape):
    model = with_verifier(landmarks=5, classes=("a", "b"), search_penalty=1)
    found = Detector(model).detect(np.zeros(shape, np.uint8), angles=[0, 20])
    assert (found.boxes.shape, found.landmarks.shape) == ((0, 4), (0, 5, 2))


def test_a_region_gives_what_its_crop_gives_in_the_pictures_coordinates():
    detector = Detector()
    crop, region = detector.detect(FACE), detector.detect(PHOTO, roi=(125, 20, 200, 200))
    np.testing.assert_allclose(region.boxes, crop.boxes + np.array([125, 20, 0, 0]))
    np.testing.assert_allclose(region.landmarks, crop.landmarks + np.array([125, 20]))
    twice = detector.detect(PHOTO, roi=[(125, 20, 200, 200), (100, 0, 300, 300)])
    assert len(crop) == len(twice) == 1
    assert not len(detector.detect(PHOTO, roi=(0, 400, 100, 100)))
    with pytest.raises(InputError, match="no region"):
        detector.detect(PHOTO, roi=(600, 0, 10, 10))


def test_several_models_give_one_labelled_box_for_each_object():
    detector = pickle.loads(pickle.dumps(Detector(["cascade", "paper"])))
    found = detector.detect(FACE)
    assert detector.labels == ("cascade", "paper")
    assert len(found) == 1 and found.labels[0] in detector.labels
