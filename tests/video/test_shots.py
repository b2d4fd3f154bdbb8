import numpy as np
import pytest
from detecting import ASTRONAUT
from PIL import Image
from shot_cuts import Shot, as_lists, errors, hand_set_rule, splice, train

from vjdetect.video.shots import CutFinder, Differences, cut_score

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


@pytest.mark.parametrize("noise", [4, 8])
@pytest.mark.parametrize("side", [0, 30])
def test_noise_on_a_blank_wall_is_no_cut(noise, side):
    wall = np.full((120, 160), 100)
    wall[40 : 40 + side, 60 : 60 + side] = PHOTO[60::4, 160::4][:side, :side] // 2 + 50
    assert cuts(np.random.default_rng(0).normal(wall, noise, (20, 120, 160)).astype("u1")) == []


def test_the_lesson_learns_trees_that_beat_the_rule_and_that_the_tracker_can_read():
    rng = np.random.default_rng(0)
    views = [PHOTO[y : y + 200, x : x + 200] for y in (0, 156, 312) for x in (0, 156, 312)]
    shots = [Shot(np.array([view[n::2, n::2][:90, :90] for n in range(12)]), 25) for view in views]
    training, test = splice(shots[::2], 120, rng), splice(shots[1::2], 60, rng)
    model = train(training, 15)
    said = model.predict(test.differences)
    assert sum(errors(test, said)) < sum(errors(test, hand_set_rule(test.differences)))
    trees = [as_lists(learner) for learner in model.learners_]
    scores = [cut_score(Differences(*row), trees) for row in test.differences]
    assert (np.greater(scores, 0) == said).mean() > 0.99  # The file's numbers are rounded.
