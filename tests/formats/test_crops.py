import numpy as np
import pytest
from PIL import Image, ImageCms

from vjdetect import Detections, InputError
from vjdetect.formats.crops import crop

PIXELS = np.random.default_rng(0).integers(1, 256, (100, 120, 3), np.uint8)
same = np.testing.assert_array_equal


def found(*boxes, angle=0, eyes=None):
    count = len(boxes)
    landmarks = np.array([[*eyes, *eyes, eyes[0]]], float) if eyes else np.zeros((count, 0, 2))
    ones, angles = np.ones(count), np.full(count, float(angle))
    return Detections(np.array(boxes, float), ones, angles, ones, landmarks, np.full(count, ""))


def test_the_margin_surrounds_the_box_and_stops_at_the_edge():
    inside, corner = crop(PIXELS, found((40, 30, 20, 30), (2, 80, 20, 20)))
    same(inside, PIXELS[18:72, 32:68])
    same(corner, PIXELS[72:, :30])
    same(crop(PIXELS, found((40, 30, 20, 30)), margin=0)[0], PIXELS[30:60, 40:60])


def test_a_size_widens_the_region_and_keeps_it_inside():
    inside, corner = crop(PIXELS, found((40, 30, 20, 20), (0, 80, 20, 20)), margin=0, size=(40, 20))
    same(inside, PIXELS[30:50, 30:70])
    same(corner, PIXELS[80:, :40])
    [tight] = crop(PIXELS, found((20, 5, 90, 90)), size=(100, 100))
    same(tight, PIXELS[:, 15:115])
    assert crop(PIXELS, found((40, 30, 20, 20)), size=(7, 300))[0].size == (7, 300)


def test_a_turned_crop_is_upright():
    upright = PIXELS[:20, :20, 0]
    [cut] = crop(np.pad(np.rot90(upright), 10), found((10, 10, 20, 20), angle=90), margin=0)
    np.testing.assert_allclose(np.asarray(cut, int), upright, atol=1)


@pytest.mark.parametrize(
    ("angle", "eyes"),
    [(0, [(50, 55), (70, 45)]), (0, [(50, 42), (70, 50)]), (170, [(50, 55), (70, 45)])],
)
def test_align_levels_the_eyes(angle, eyes):
    pixels = np.zeros((100, 120, 3), np.uint8)
    for channel, (x, y) in enumerate(eyes):
        pixels[y - 1 : y + 1, x - 1 : x + 1, channel] = 255
    [cut] = crop(pixels, found((40, 35, 40, 40), angle=angle, eyes=eyes), align=True)
    left, right = (np.argwhere(np.asarray(cut)[..., n] > 60).mean(0) for n in range(2))
    assert left[0] == pytest.approx(right[0], abs=1)
    assert (left[1] < right[1]) == (angle == 0)


def test_a_small_turned_crop_shows_what_a_large_one_does():
    picture, face = Image.fromarray(PIXELS[:10, :12]).resize((600, 500)), (200, 150, 200, 200)
    [large], [small] = (crop(picture, found(face, angle=20), size=s) for s in (None, (40, 40)))
    np.testing.assert_allclose(small, np.asarray(large.reduce(9), int), atol=8)


@pytest.mark.parametrize("x", [-100, 0, 100, 300])
def test_a_turned_crop_has_no_black_corners(x):
    [cut] = crop(np.full((100, 120, 3), 200, np.uint8), found((x, 0, 30, 30), angle=30))
    same(cut, np.full((54, 54, 3), 200))


def test_largest_and_bgr():
    [cut] = crop(PIXELS, found((0, 0, 9, 9), (9, 9, 30, 30)), margin=0, largest=True, bgr=True)
    same(cut, PIXELS[9:39, 9:39, ::-1])


def test_transparency_and_the_profile_are_kept(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    pixels = np.dstack([PIXELS, PIXELS[..., 0]])
    Image.fromarray(pixels).save(tmp_path / "a.png", icc_profile=profile)
    [cut] = crop(tmp_path / "a.png", found((9, 9, 30, 30)), margin=0)
    same(cut, pixels[9:39, 9:39])
    assert cut.info["icc_profile"] == profile


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"margin": -1}, "margin"),
        ({"margin": "wide"}, "margin"),
        ({"size": 64}, "width, height"),
        ({"size": (0, 5)}, "side"),
        ({"align": True}, "landmarks"),
    ],
)
def test_wrong_arguments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        crop(PIXELS, found((9, 9, 30, 30)), **arguments)
