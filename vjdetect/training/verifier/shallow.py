"""A shallow network, which needs no JAX: fixed filters, then one hidden layer from scikit-learn.

The filters' outputs are reduced to their principal components. Two perceptrons learn from those,
one the class and one the box, and all three are folded into two dense layers.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from ...detection.network import NetworkRunner
from ...kernels.limits import ASPECT, LANDMARKS, LARGEST, LOGIT, SHIFT
from ...threads import run_tasks
from ...verifier import MAX_CHANNELS, Layer, Network
from . import filters
from .filters import channel_layers, integer_layer

Floats = NDArray[np.float32]
BACKGROUND, UNCLEAR = -1, -2
# Patches from which the channels' gains and the principal components are found.
SURVEYED = 4000
# The learning rate falls in steps, each for this share of the epochs.
SCHEDULE = (3e-3, 0.6), (1e-3, 0.25), (2e-4, 0.15)
# Box corrections are learned at this many times their size, which suits the perceptron's start.
BOX_GAIN = 5
PATCHES_PER_TASK = 1024


@dataclass(frozen=True)
class ShallowRecipe:
    """size, context: as `Network` has them.

    filters: 16 or 32.
    components: of the filters' outputs, which the hidden layer sees.
    whitening: 1 gives the components equal variance, and 0 leaves them as they are.
    class_units, box_units: of the hidden layer.
    penalty: on the squares of the weights.
    """

    size: int
    context: float
    filters: int
    components: int
    class_units: int
    box_units: int
    epochs: int
    whitening: float = 0.35
    penalty: float = 0.04


class Lessons(NamedTuple):
    """Patches in random order, with what a network should say of each.

    classes: (n,) the index of the class, or BACKGROUND, or UNCLEAR.
    corrections: (n, 4) the outputs from SHIFT to ASPECT; NaN where no object is near.
    """

    patches: NDArray[np.uint8]
    classes: NDArray[np.intp]
    corrections: Floats


def fit_network(
    lessons: Lessons, recipe: ShallowRecipe, classes: int, seed: int, threads: int
) -> Network:
    """A network with outputs for so many classes, which may be none."""
    # The linear algebra gets one thread, since its sums would otherwise depend on their number.
    with threadpool_limits(1):
        base, axes, offsets = _principal_axes(lessons.patches[:SURVEYED], recipe, seed, threads)
        inputs = _project(base, recipe, axes, lessons.patches, threads) + offsets
        options = {"alpha": recipe.penalty, "random_state": seed % 2**32}
        namer = MLPClassifier(hidden_layer_sizes=recipe.class_units, **options)
        placer = MLPRegressor(hidden_layer_sizes=recipe.box_units, **options)
        clear, near = lessons.classes != UNCLEAR, np.isfinite(lessons.corrections[:, 0])
        _fit(namer, inputs[clear], lessons.classes[clear], recipe.epochs)
        _fit(placer, inputs[near], lessons.corrections[near] * BOX_GAIN, recipe.epochs)

        weights = np.hstack([namer.coefs_[0], placer.coefs_[0]])
        biases = np.hstack([namer.intercepts_[0], placer.intercepts_[0]])
        hidden = np.maximum(inputs @ weights + biases, 0)
        units = LARGEST / 2 / hidden.max()
        middle = _dense(recipe, units * axes @ weights, units * (biases + offsets @ weights))

        # The last row of `last` is the bias. The perceptron's own score for any object at all is
        # not linear in its units, so that one is fitted afresh.
        last = np.zeros((len(middle.weights) + 1, LANDMARKS + classes))
        naming = [*range(recipe.class_units), -1]
        placing = [*range(recipe.class_units, hidden.shape[1]), -1]
        objectness = _objectness(hidden[clear, : recipe.class_units], lessons.classes[clear])
        last[naming, LOGIT] = objectness
        last[placing, SHIFT.start : ASPECT + 1] = _last_layer(placer) / BOX_GAIN
        if classes:
            last[naming, LANDMARKS:] = _class_weights(namer, classes)
    top = integer_layer(last[:-1].T[:, None, None] / units, last[-1])
    return Network(recipe.size, recipe.context, (*base, middle, top))


def _principal_axes(
    patches: NDArray[np.uint8], recipe: ShallowRecipe, seed: int, threads: int
) -> tuple[Sequence[Layer], Floats, Floats]:
    """The fixed layers, and the weights and biases from their outputs to the components."""
    identity = np.eye(_cells(recipe) ** 2 * recipe.filters, dtype=np.float32)
    values = _project(channel_layers(np.ones(recipe.filters)), recipe, identity, patches, threads)
    # Every channel gets about the same spread, but one that is nearly silent stays so.
    spreads = values.reshape(-1, recipe.filters).std(0)
    gains = np.float32(filters.UNITS) / (spreads + 0.05 * spreads.mean() + 1)
    values *= np.tile(gains, _cells(recipe) ** 2)
    pca = PCA(min(recipe.components, len(values)), svd_solver="randomized")
    variances = pca.set_params(random_state=seed % 2**32).fit(values).explained_variance_ + 1
    scales = variances ** (-recipe.whitening / 2)
    axes = pca.components_.T * scales / np.sqrt(np.mean(variances * scales**2))
    return channel_layers(gains), axes, -pca.mean_ @ axes


def _cells(recipe: ShallowRecipe) -> int:
    """Along each side of a patch."""
    responses = (recipe.size - filters.SIZE) // filters.STRIDE + 1
    return (responses - filters.CELL) // filters.CELL_STRIDE + 1


def _dense(recipe: ShallowRecipe, weights: NDArray[Any], biases: NDArray[Any]) -> Layer:
    side = _cells(recipe)
    return integer_layer(weights.T.reshape(-1, side, side, recipe.filters), biases)


def _project(
    base: Sequence[Layer],
    recipe: ShallowRecipe,
    matrix: Floats,
    patches: NDArray[np.uint8],
    threads: int,
) -> Floats:
    """The fixed layers' outputs times a matrix, from the kernel that will run the network."""
    parts = np.split(matrix, range(MAX_CHANNELS, matrix.shape[1], MAX_CHANNELS), 1)
    layers = (_dense(recipe, part, np.zeros(part.shape[1])) for part in parts)
    runners = [NetworkRunner(Network(recipe.size, recipe.context, (*base, top))) for top in layers]

    def task(index: int) -> Floats:
        some = patches[index * PATCHES_PER_TASK : (index + 1) * PATCHES_PER_TASK]
        return np.hstack([runner(some) for runner in runners])[:, : matrix.shape[1]]

    return np.vstack(run_tasks(task, -(-len(patches) // PATCHES_PER_TASK), threads))


def _fit(perceptron: Any, inputs: Floats, targets: NDArray[Any], epochs: int) -> None:
    perceptron.set_params(warm_start=True, batch_size=min(256, len(inputs)), n_iter_no_change=999)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn answers Ctrl-C with this warning, and goes on with what it has.
        warnings.filterwarnings("error", "Training interrupted")
        for rate, share in SCHEDULE:
            perceptron.set_params(learning_rate_init=rate, max_iter=max(round(share * epochs), 1))
            try:
                perceptron.fit(inputs, targets)
            except UserWarning as warning:
                raise warning.__context__ or warning from None


def _objectness(hidden: Floats, classes: NDArray[np.intp]) -> NDArray[Any]:
    """The weights, and last the bias, of the log-odds that there is an object."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = LogisticRegression(C=0.01, max_iter=60).fit(hidden, classes != BACKGROUND)
    return np.append(model.coef_, model.intercept_)


def _last_layer(perceptron: Any) -> NDArray[Any]:
    return np.vstack([perceptron.coefs_[-1], perceptron.intercepts_[-1]])


def _class_weights(namer: MLPClassifier, classes: int) -> NDArray[Any]:
    """A column for each class. One that had no lesson is never chosen."""
    learned = _last_layer(namer)
    weights = np.zeros((len(learned), classes))
    weights[-1] = -100
    # With one class beside the background there is only one column.
    weights[:, namer.classes_[1:]] = learned[:, 1 - len(namer.classes_) :]
    return weights
