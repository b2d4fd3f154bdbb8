"""A network in JAX: its loss, its optimiser, and its export as integers."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from ...detection.network import middle_of
from ...kernels.limits import BLOCK, INPUT_UNITS, LANDMARKS, LARGEST, LOGIT, SOFTENING, TURN
from ...verifier import Layer, Network
from .batches import POSITIVES, Batch
from .recipes import Convolution, NetworkRecipe

# The weight in the loss of an error in the box, in the turn, and in a landmark's coordinate.
BOX_WEIGHT, TURN_WEIGHT, LANDMARK_WEIGHT = 1.5, 0.7, 0.7
# The last layer's sums are multiplied by these, so that all start at about the size they will have.
LOGIT_GAIN, GEOMETRY_GAIN = 1.0, 0.1
WEIGHT_DECAY = 0.04
# An activation may be this many times the largest seen in training before it is clipped.
HEADROOM = 2.0

Parameters = list[tuple[Any, Any]]  # Each layer's (inputs, channels) weights, and its biases.


class Learner:
    """Learns one network from batches. Matrices are updated by Muon (Jordan et al. 2024)."""

    def __init__(
        self, recipe: NetworkRecipe, landmarks: int, classes: int, rng: np.random.Generator
    ) -> None:
        self.recipe, first_class = recipe, LANDMARKS + 2 * landmarks
        self._classes = slice(first_class, first_class + classes)
        outputs = -(-self._classes.stop // BLOCK) * BLOCK
        self._layers = (*recipe.layers, Convolution(channels=outputs, size=1))
        self._gains = np.full(outputs, LOGIT_GAIN, np.float32)
        self._gains[LOGIT + 1 : first_class] = GEOMETRY_GAIN
        self._weights = np.full(first_class, LANDMARK_WEIGHT * recipe.landmarks, np.float32)
        self._weights[:LANDMARKS] = BOX_WEIGHT
        self._weights[[LOGIT, TURN]] = 0, TURN_WEIGHT
        # An output whose target is always 0 is exported as exactly that.
        self._varies = np.ones(outputs, bool)
        self._varies[LOGIT + 1 : LANDMARKS] = False

        self.parameters, depth = [], 3
        for layer in self._layers:
            inputs = layer.size**2 * depth
            spread = (2 / inputs) ** 0.5 * (0.1 if layer is self._layers[-1] else 1)
            weights = rng.normal(0, spread, (inputs, depth := layer.channels))
            self.parameters.append((jnp.asarray(weights, "float32"), jnp.zeros(depth)))
        rate = recipe.learning_rate
        schedule = optax.linear_onecycle_schedule(recipe.batches + 50, rate, 0.02, 0.97, 30, 10)
        self._optimiser = optax.contrib.muon(schedule, beta=0.9, weight_decay=WEIGHT_DECAY)
        self._state = self._optimiser.init(self.parameters)
        self._update = jax.jit(self._new_parameters)
        self._forward = jax.jit(self._activations)

    def start_from(self, network: Network) -> None:
        """Go on from a network of the same layers, as `export` gave it.

        The units of its activations are not stored. Any give the same outputs, so these leave
        every layer equally far from the spread of its first random weights.
        """
        matrices = [
            layer.weights.reshape(len(layer.scales), -1).T * layer.scales.astype(np.float64)
            for layer in network.layers
        ]
        gains = np.array([np.sqrt((matrix**2).sum(0).mean()) for matrix in matrices])
        gains[0] *= INPUT_UNITS
        hidden = np.cumprod(gains / np.exp(np.log(gains).mean()))[:-1]
        units = [INPUT_UNITS, *hidden, self._gains]
        self.parameters = [
            (jnp.asarray(matrix * before / unit, "float32"), jnp.asarray(layer.biases / unit))
            for matrix, layer, before, unit in zip(
                matrices, network.layers, units, units[1:], strict=False
            )
        ]

    def learn(self, batch: Batch) -> NDArray[np.float32]:
        """Take one step, and return the losses of the logit, the geometry and the class."""
        self._varies[:LANDMARKS] |= (np.abs(batch.targets[:, :LANDMARKS]) > 1e-6).any(0)
        self.parameters, self._state, losses = self._update(self.parameters, self._state, batch)
        return np.asarray(losses)

    def outputs(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """What the network says before it is rounded to integers."""
        return np.asarray(self._forward(self.parameters, patches)[-1][:, 0, 0])

    def export(self, batches: Sequence[Batch]) -> Network:
        """The network in integers, with ranges that suit these batches."""
        peaks = np.max(
            [[a.max() for a in self._forward(self.parameters, b.patches)] for b in batches], 0
        )
        units = [
            INPUT_UNITS,
            *(LARGEST / HEADROOM / (peaks[:-1] + 1e-3)),
            self._gains * self._varies,
        ]
        layers = []
        for index, layer in enumerate(self._layers):
            weights, biases = map(np.asarray, self.parameters[index])
            steps = np.abs(weights).max(0) / 127 + 1e-12
            whole = np.rint(weights / steps).T.reshape(layer.channels, layer.size, layer.size, -1)
            scales = steps * units[index + 1] / units[index]
            layers.append(Layer(whole, scales, biases * units[index + 1], layer.stride))
        return Network(self.recipe.size, self.recipe.context, tuple(layers))

    def _activations(self, parameters: Parameters, patches: Any) -> list[Any]:
        rows, columns, _ = (
            slice(a.min(), a.max() + 1) for a in middle_of(self.recipe.size).nonzero()
        )
        values = patches.astype("float32")
        middle = values[:, rows, columns].reshape(len(values), 1, 1, -1)
        values = (values - middle.mean(3, keepdims=True)) / (
            middle.std(3, keepdims=True) + SOFTENING
        )
        values, activations = values.clip(-LARGEST / INPUT_UNITS, LARGEST / INPUT_UNITS), []
        for layer, (weights, biases) in zip(self._layers, parameters, strict=True):
            values = _convolve(values, weights, layer) + biases
            values = values * self._gains if layer is self._layers[-1] else jax.nn.relu(values)
            activations.append(values)
        return activations

    def _loss(self, parameters: Parameters, batch: Batch) -> tuple[Any, Any]:
        outputs = self._activations(parameters, batch.patches)[-1][:, 0, 0]
        positives, counted = outputs[:POSITIVES], batch.targets[:, LOGIT]
        missed = (counted * jax.nn.softplus(-positives[:, LOGIT])).sum()
        mistaken = jax.nn.softplus(outputs[POSITIVES:, LOGIT]).sum()
        errors = positives[:, : len(self._weights)] - batch.targets
        geometry = (self._weights * jnp.sqrt(errors**2 + 1e-4)).sum()
        named = 0.0
        if self._classes.stop > self._classes.start:
            logits = positives[:, self._classes]
            wrong = optax.softmax_cross_entropy_with_integer_labels(logits, batch.classes)
            named = (counted * wrong).sum()
        losses = jnp.array([missed + mistaken, geometry, named]) / len(outputs)
        return losses.sum(), losses

    def _new_parameters(self, parameters: Parameters, state: Any, batch: Batch) -> tuple[Any, ...]:
        gradients, losses = jax.grad(self._loss, has_aux=True)(parameters, batch)
        updates, state = self._optimiser.update(gradients, state, parameters)
        return optax.apply_updates(parameters, updates), state, losses


def _convolve(values: Any, weights: Any, layer: Convolution) -> Any:
    if layer.size == values.shape[1]:  # A matrix product learns faster on a CPU.
        return (values.reshape(len(values), -1) @ weights)[:, None, None]
    filters = weights.reshape(layer.size, layer.size, -1, layer.channels)
    strides, layout = (layer.stride,) * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(values, filters, strides, "VALID", dimension_numbers=layout)
