import numpy as np
import pytest
from detecting import ASTRONAUT
from PIL import Image

from vjdetect.video.shots import CutFinder

PHOTO = np.asarray(Image.open(ASTRONAUT).convert("L"))
LOOKS = {
    "plain": lambda frame: frame,
    "dim": lambda frame: frame // 5 + 16,
    "between bars": lambda frame: np.pad(frame, ((0, 0), (300, 300)), constant_values=16),
}


def cuts(frames):
    finder = CutFinder()
    return [number for number, frame in enumerate(frames) if finder.is_cut(frame, 1 / 25)]


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_a_cut_is_found_between_two_fast_pans(look):
    first = [PHOTO[:200, x : x + 300] for x in range(0, 100, 10)]
    second = [PHOTO[300:500, x : x + 300] for x in range(200, 100, -10)]
    assert cuts(map(look, first + second)) == [10]


def test_a_jump_in_exposure_is_no_cut():
    assert cuts([PHOTO, PHOTO // 2, PHOTO // 2 + 100, PHOTO]) == []


def test_noise_on_a_blank_wall_is_no_cut():
    assert cuts(np.random.default_rng(0).normal(100, 4, (10, 120, 160)).astype(np.uint8)) == []
