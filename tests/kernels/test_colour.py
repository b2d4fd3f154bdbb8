import cv2
import numpy as np
import pytest
from PIL import Image

from vjdetect.kernels.colour import PILLOW_WEIGHTS, opencv_grey, weigh_channels


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("shape", [(1, 1, 3), (0, 5, 3), (7, 33, 3), (61, 67, 4), (300, 300, 3)])
def test_equals_plain_arithmetic(shape):
    pixels = noise(shape)
    pixels[:1] = 255
    expected = (pixels[..., :3].astype(int) @ PILLOW_WEIGHTS + 32768) >> 16
    np.testing.assert_array_equal(weigh_channels(pixels, PILLOW_WEIGHTS), expected)
    assert pixels.flags.writeable


def test_threads_change_nothing():
    pixels = noise((1001, 1003, 3))
    grey = weigh_channels(pixels, PILLOW_WEIGHTS, threads=3)
    np.testing.assert_array_equal(grey, weigh_channels(pixels, PILLOW_WEIGHTS))


def test_equals_pillow_and_opencv():
    pixels = noise((300, 301, 3))
    expected = np.array(Image.fromarray(pixels).convert("L"))
    np.testing.assert_array_equal(weigh_channels(pixels, PILLOW_WEIGHTS), expected)
    for view in (pixels, pixels[::2, 1::3], pixels[..., ::-1], noise((50, 41, 4))[..., 2::-1]):
        expected = cv2.cvtColor(view.copy(), cv2.COLOR_BGR2GRAY)
        np.testing.assert_array_equal(opencv_grey(view), expected)


@pytest.mark.parametrize("pixels", [noise((4, 4)), noise((4, 4, 2)), np.zeros((4, 4, 3))])
def test_refuses_what_the_kernel_cannot_read(pixels):
    with pytest.raises(ValueError, match="3 or 4 channels"):
        opencv_grey(pixels)
