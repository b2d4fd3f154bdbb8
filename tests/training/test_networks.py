from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from vjdetect.detection.network import NetworkRunner
from vjdetect.detection.verification import corrected
from vjdetect.training.recipes import NO_JITTER
from vjdetect.training.verifier.batches import Sampler
from vjdetect.training.verifier.examples import Examples, Places, Scene
from vjdetect.training.verifier.networks import pass_on, train_network
from vjdetect.training.verifier.recipes import SMALL, Augmentation, Convolution

pytest.importorskip("optax")
from vjdetect.training.verifier.learner import Learner

RECIPE = replace(
    SMALL,
    size=16,
    layers=(Convolution(channels=16, size=4, stride=4), Convolution(channels=32, size=4)),
    landmarks=True,
    batches=700,
    rounds=2,
)
AUGMENTATION = Augmentation(replace(NO_JITTER, mirror=True), grey=0, righting=True)
FACE = np.array([40.0, 40, 40, 40, 0])
POINTS = np.array([[31.0, 33], [49, 33], [40, 42], [33, 51], [47, 51]])
DECOY = np.array([120.0, 40, 40, 40, 0])


@pytest.fixture(scope="module")
def examples():
    """A yellow face, and a blue one of the same brightness that is no object."""
    picture = Image.new("RGB", (160, 80), (40, 40, 40))
    draw = ImageDraw.Draw(picture)
    for x, colour in ((0, (200, 170, 60)), (80, (110, 180, 250))):
        draw.ellipse((x + 20, 20, x + 59, 59), colour)
        for point in POINTS + np.array([x, 0]):
            draw.ellipse((*point - 3, *point + 2), "black")
    no, box = np.zeros(1, bool), np.array([[20.0, 20, 40, 40]])
    return Examples([Scene(np.array(picture), box, no, no, POINTS[None], np.zeros(1, int))], 8)


@pytest.fixture(scope="module")
def negatives():
    return Places(np.zeros(2, int), np.array([DECOY, [80, 70, 20, 20, 0]]))


@pytest.fixture(scope="module")
def network(examples, negatives):
    return train_network(examples, negatives, RECIPE, AUGMENTATION)


def look(network, examples, *places):
    return NetworkRunner(network)(examples.octaves.cut(np.array(places), 16, network.context))


def test_a_network_learns_colour_the_correction_and_landmarks(network, examples):
    misplaced = FACE + np.array([4, -3, 6, 6, 0.25])
    outputs = look(network, examples, FACE, DECOY, misplaced)
    assert outputs[0, 0] > 2 and outputs[1, 0] < -2
    errors = np.abs(corrected(misplaced[None], outputs[2:])[0] - FACE)
    assert (errors < [1.5, 1.5, 3, 3, 0.12]).all()
    np.testing.assert_allclose(outputs[0, 6:16].reshape(5, 2) * 40 + 40, POINTS, atol=2)


def test_the_next_network_gets_the_hardest_negatives(network, examples, negatives):
    hardest = look(network, examples, *negatives.places)[:, 0].argmax()
    [place] = pass_on(network, examples, negatives, 1).places
    assert np.linalg.norm(negatives.places[:, :2] - place[:2], axis=1).argmin() == hardest


def test_integers_and_floats_agree_in_both_directions(network, examples, negatives):
    rng, sampler = np.random.default_rng(1), Sampler(examples, RECIPE, AUGMENTATION)
    sampler.weigh(examples.weights, negatives, np.ones(2))
    learner, patches = Learner(RECIPE, 5, 0, rng), sampler.draw(rng).patches
    learner.start_from(network)
    np.testing.assert_allclose(learner.outputs(patches), NetworkRunner(network)(patches), atol=0.05)
