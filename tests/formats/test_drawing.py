import numpy as np
import pytest

from vjdetect.formats.drawing import GREEN, corners, draw_detections
from vjdetect.formats.results import Detection


def test_a_quarter_turn_takes_the_top_left_corner_to_the_bottom_left():
    np.testing.assert_allclose(corners(Detection(10, 10, 20, 20, 1, 90))[0], (10, 30))


def test_the_outline_lies_on_the_box():
    pixels = np.zeros((100, 100), np.uint8)
    draw_detections(pixels, [Detection(20, 40, 30, 50, 0.5)], 1)
    expected = np.zeros_like(pixels)
    expected[40:91, 20:51] = 1
    expected[41:90, 21:50] = 0
    np.testing.assert_array_equal(pixels[40:], expected[40:])
    assert pixels[:40].any()  # The score.


@pytest.mark.parametrize("x", [-500, 500])
def test_a_box_outside_the_picture_draws_nothing(x):
    pixels = np.zeros((50, 50, 3), np.uint8)
    draw_detections(pixels, [Detection(x, x, 30, 30, 0.5)])
    assert not pixels.any()


def drawn(detection):
    pixels = np.zeros((100, 200), np.uint8)
    draw_detections(pixels, [detection], 1)
    return pixels


def test_landmarks_are_dots_even_outside_the_box():
    box, points = Detection(20, 40, 30, 30, 0.5), ((30, 50), (40, 50), (35, 55), (9, 60), (40, 95))
    dots = drawn(box._replace(landmarks=points)) - drawn(box)
    assert all(dots[y, x] for x, y in points) and dots.sum() <= 9 * len(points)


@pytest.mark.parametrize("x", [0, 80, 180])
def test_a_long_label_is_written_whole(x):
    box = Detection(x, 40, 20, 20, 0.5, label="white-bishop")
    whole = drawn(box._replace(x=60))[:39].sum()
    assert drawn(box)[:39].sum() == whole > 2 * drawn(box._replace(label=""))[:39].sum()


def test_labels_in_other_alphabets_can_be_told_apart():
    box = Detection(60, 40, 20, 20, 0.5)
    assert (drawn(box._replace(label="ферзь")) != drawn(box._replace(label="ладья"))).any()


def test_a_caption_can_be_read_on_green():
    pixels = np.full((100, 100, 3), GREEN, np.uint8)
    draw_detections(pixels, [Detection(20, 40, 30, 30, 0.5)])
    assert not pixels[:40, :, 1].all() and pixels[40:, :, 1].all()
