"""Training a verifier's networks in turn, each on the hard negatives of the one before."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from ...detection.verification import Verification, corrected
from ...errors import InputError
from ...kernels.limits import LOGIT
from ...verifier import Network, Step, Verifier
from .batches import Sampler
from .examples import Examples, Places
from .recipes import Augmentation, NetworkRecipe

# An example is drawn in proportion to its error to this power, plus a share for the easy ones.
HARDNESS, EASY_OBJECTS, EASY_NEGATIVES = 0.6, 0.25, 0.25
# No negative is drawn more than this many times as often as the mean. The hardest may be objects
# that nobody labelled.
MOST_DRAWN = 40


def require_extra() -> None:
    if not (find_spec("jax") and find_spec("optax")):
        raise InputError("training a verifier needs JAX: pip install jax optax")


def train_network(
    examples: Examples,
    negatives: Places,
    recipe: NetworkRecipe,
    augmentation: Augmentation,
    *,
    start: Network | None = None,
    classes: int = 0,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[str], None] = lambda line: None,
) -> Network:
    """One network. Between rounds, the examples that it gets wrong are made likelier.

    start: a network of the same recipe to go on from.
    """
    from .learner import Learner

    rng = np.random.default_rng([seed, 7, recipe.size])
    learner = Learner(recipe, examples.landmarks.shape[1], classes, rng)
    sampler = Sampler(examples, recipe, augmentation)
    if network := start:
        learner.start_from(network)
    # The early rounds are short, since their negatives are soon too easy.
    ends = np.rint(recipe.batches * np.linspace(0, 1, recipe.rounds + 1) ** 1.6).astype(int)
    for number, length in enumerate(np.diff(ends).clip(1), 1):
        weights, chances = examples.weights, np.ones(len(negatives.owners))
        if network:
            negatives, outputs = _hardest(network, examples, negatives, recipe.negatives, threads)
            logits = look(network, examples, examples.owners, examples.places, threads)[:, LOGIT]
            weights, chances = (
                weights * (_errors(-logits) + EASY_OBJECTS),
                _errors(outputs[:, LOGIT]),
            )
            chances = np.minimum(chances / chances.mean(), MOST_DRAWN) + EASY_NEGATIVES
        sampler.weigh(weights, negatives, chances)
        losses = np.mean([learner.learn(sampler.draw(rng)) for _ in range(length)], 0)
        network = learner.export([sampler.draw(rng) for _ in range(4)])
        progress(
            f"network for {recipe.size}x{recipe.size} patches, round {number} of {recipe.rounds}:"
            f" the losses are {', '.join(f'{loss:.3f}' for loss in losses if loss)}"
        )
    assert network
    return network


def pass_on(
    network: Network, examples: Examples, negatives: Places, count: int, threads: int = 1
) -> Places:
    """The `count` negatives that a network finds hardest, as it moves them, for the next one."""
    hardest, outputs = _hardest(network, examples, negatives, count, threads)
    return examples.clear_of_objects(hardest._replace(places=corrected(hardest.places, outputs)))


def _hardest(
    network: Network, examples: Examples, negatives: Places, count: int, threads: int
) -> tuple[Places, NDArray[np.float32]]:
    outputs = look(network, examples, *negatives, threads)
    kept = np.sort((-outputs[:, LOGIT]).argsort(kind="stable")[:count])
    return negatives.take(kept), outputs[kept]


def look(
    network: Network,
    examples: Examples,
    owners: NDArray[np.intp],
    places: NDArray[np.float64],
    threads: int,
) -> NDArray[np.float32]:
    """(n, outputs) what a network says of these places in these scenes."""
    step = Step(network=0)
    verification = Verification(Verifier((network,), (step,)), threads)
    return verification.look(step, examples.octaves, places, owners)


def _errors(logits: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.asarray(np.exp(-HARDNESS * np.logaddexp(0, -logits.astype(np.float64))))
