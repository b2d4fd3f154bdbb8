import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from vjdetect import Detector, InputError

FACE = np.array([225, 120])  # The centre of the astronaut's face, which is about 90 pixels wide.


@pytest.fixture(scope="module")
def detector():
    return Detector()


def centres(found):
    return found.boxes[:, :2] + found.boxes[:, 2:] / 2


def same(first, second):
    return np.array_equal(first.boxes, second.boxes) and np.array_equal(first.scores, second.scores)


@pytest.mark.parametrize("model", ["fast", "default", "accurate", "cascade", "paper"])
def test_each_shipped_model_finds_the_face_first(model):
    found = Detector(model).detect(astronaut())
    assert np.abs(centres(found)[0] - FACE).max() < 15
    assert 70 < found.boxes[0, 2] < 120
    assert 0.5 < found.scores[0] < 1


def test_a_path_a_pillow_image_and_arrays_agree(detector, tmp_path):
    image = Image.fromarray(astronaut())
    image.save(tmp_path / "a.png")
    expected = detector.detect(astronaut(), threshold=0)
    for source in (tmp_path / "a.png", image, astronaut() / 255):
        assert same(detector.detect(source, threshold=0), expected)
    assert same(detector.detect(astronaut()[..., ::-1], threshold=0, bgr=True), expected)


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (5, 3000), (3000, 5), (200, 200)])
def test_nothing_found_keeps_its_shape(detector, shape):
    found = detector.detect(np.full(shape, 77, np.uint8))
    assert found.boxes.shape == (0, 4) and found.scores.shape == (0,)


def test_grey_pixels_and_swapped_colours_still_give_the_face(detector):
    for pixels in (Image.fromarray(astronaut()).convert("L"), astronaut()[..., ::-1]):
        assert np.abs(centres(detector.detect(pixels))[0] - FACE).max() < 15


@pytest.mark.parametrize("model", ["fast", "default", "accurate"])
@pytest.mark.parametrize("tilt", [0, -30, 30])
def test_landmarks_lie_on_the_face_also_when_it_is_tilted(model, tilt):
    """Model-labelled by YuNet: the eyes, the nose and the mouth's corners."""
    points = np.array([[203, 104], [248, 104], [224, 128], [204, 143], [243, 144]]) - FACE
    cos, sin = np.cos(np.radians(tilt)), np.sin(np.radians(tilt))
    turned = Image.fromarray(astronaut()).rotate(tilt, Image.Resampling.BICUBIC, center=(*FACE,))
    landmarks = Detector(model).detect(turned).landmarks[0]
    assert np.abs(landmarks - FACE - points @ [[cos, -sin], [sin, cos]]).max() < 6


def test_a_face_that_the_edge_cuts_off_is_found(detector):
    [box] = detector.detect(astronaut()[:, 205:]).boxes
    assert box[0] == 0 and 50 < box[2] < 85


def test_a_face_is_found_at_15_per_cent_brightness(detector):
    found = detector.detect((astronaut() * 0.15).astype(np.uint8))
    assert np.abs(centres(found)[0] - FACE).max() < 15


def test_sizes_bound_the_search_and_a_small_one_enlarges_the_picture(detector):
    assert not len(detector.detect(astronaut(), min_size=200))
    assert not len(detector.detect(astronaut(), min_size=1e300))
    assert (detector.detect(astronaut(), threshold=0, max_size=40).boxes[:, 2:] <= 40.01).all()
    small = Image.fromarray(astronaut()).reduce(6)
    assert np.abs(centres(detector.detect(small, min_size=12))[0] - FACE / 6).max() < 3


def test_a_face_far_into_a_large_picture_is_placed_right(detector):
    grey = np.full((3000, 9000), 255, np.uint8)
    grey[-512:, -512:] = Image.fromarray(astronaut()).convert("L")
    found = detector.detect(grey, min_size=40)
    assert np.abs(centres(found)[0] - FACE - (9000 - 512, 3000 - 512)).max() < 15


@pytest.mark.parametrize("angle", [40, -100, 180])
def test_a_tilted_face_gets_its_own_square_and_its_angle(detector, angle):
    turned = Image.fromarray(astronaut()).rotate(angle, Image.Resampling.BICUBIC)
    found = detector.detect(turned, angles="all")
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    assert np.abs(centres(found)[0] - 256 - [[cos, sin], [-sin, cos]] @ (FACE - 256)).max() < 15
    assert abs((found.angles[0] - angle + 180) % 360 - 180) <= 20
    assert 70 < found.boxes[0, 2] == found.boxes[0, 3] < 120


@pytest.mark.parametrize(
    "options",
    [
        {"min_size": 1},
        {"min_size": float("nan")},
        {"min_size": 50, "max_size": 40},
        {"max_size": 2},
        {"scale_factor": 1},
        {"threshold": 2},
        {"angles": "some"},
        {"angles": []},
    ],
)
def test_bad_settings_are_refused(detector, options):
    with pytest.raises(InputError):
        detector.detect(astronaut(), **options)


def test_an_enlargement_past_the_limit_is_refused(detector):
    with pytest.raises(InputError, match="megapixels"):
        detector.detect(np.zeros((7000, 7000), np.uint8), min_size=4)


def test_threads_change_nothing_and_may_share_a_detector():
    picture = np.tile(astronaut(), (2, 2, 1))
    expected = Detector(threads=1).detect(picture, threshold=0)
    shared = pickle.loads(pickle.dumps(Detector(threads=3)))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: shared.detect(picture, threshold=0), range(16)))
    assert len(expected) >= 4 and all(same(found, expected) for found in results)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_processes_agree_with_their_parent(method):
    detector = Detector(threads=2)
    expected = detector.detect(astronaut())
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert same(pool.apply_async(detector.detect, (astronaut(),)).get(120), expected)
