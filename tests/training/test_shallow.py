from dataclasses import replace

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier

from vjdetect.detection.network import NetworkRunner
from vjdetect.kernels.limits import LANDMARKS, LOGIT, SHIFT_X
from vjdetect.training.verifier.shallow import BACKGROUND, Lessons, ShallowRecipe, fit_network

RECIPE = ShallowRecipe(
    size=20, context=1, filters=16, components=32, class_units=16, box_units=16, epochs=40
)


def squares(seed, count=900):
    """Noise alone, or with a red or a blue square that is shifted sideways."""
    rng = np.random.default_rng(seed)
    patches = rng.integers(90, 140, (count, 20, 20, 3), np.uint8)
    classes, shifts = rng.choice([BACKGROUND, 0, 2], count), rng.integers(-4, 5, count)
    corrections = np.full((count, 4), np.nan, np.float32)
    for index in np.flatnonzero(classes != BACKGROUND):
        patches[index, 6:14, 6 + shifts[index] : 14 + shifts[index], classes[index]] = 220
        corrections[index] = shifts[index] / 20, 0, 0, 0
    return Lessons(patches, classes, corrections)


@pytest.mark.parametrize("filters", [16, 32])
def test_the_integer_network_tells_object_class_and_shift_of_unseen_patches(filters):
    network = fit_network(squares(0), replace(RECIPE, filters=filters), 3, seed=0, threads=1)
    patches, classes, corrections = squares(1)
    outputs, there = NetworkRunner(network)(patches), classes != BACKGROUND
    assert np.mean((outputs[:, LOGIT] > 0) == there) > 0.98
    assert (outputs[there, LANDMARKS : LANDMARKS + 3].argmax(1) == classes[there]).all()
    assert np.abs(outputs[there, SHIFT_X] - corrections[there, 0]).mean() < 0.04


def test_ctrl_c_is_not_swallowed(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit_network(squares(0, 100), RECIPE, 3, seed=0, threads=1)
