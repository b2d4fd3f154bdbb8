"""The verifier: small networks that score the cascade's candidates and correct their boxes.

The design is that of Li et al., "A convolutional neural network cascade for face detection"
(2015), with the landmarks of Zhang et al. (2016) and the gradual righting of Shi et al. (2018).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, require_number
from .features import frozen_table
from .kernels.limits import BLOCK, LANDMARKS, MOST_INPUTS

MAX_PATCH, MAX_CHANNELS, MAX_LAYERS, MAX_STEPS = 128, 1024, 16, 8
MAX_MULTIPLY_ADDS = 100_000_000


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution without padding. Every layer but the last is rectified.

    weights: (channels, size, size, input channels) int8.
    scales, biases: (channels,) float32, from a channel's sum to its output.
    """

    weights: NDArray[np.int8]
    scales: NDArray[np.float32]
    biases: NDArray[np.float32]
    stride: int = 1

    def __post_init__(self) -> None:
        for name, dtype in (("weights", np.int8), ("scales", np.float32), ("biases", np.float32)):
            object.__setattr__(self, name, frozen_table(name, getattr(self, name), dtype))
        require_number("a layer's stride", self.stride, 1, MAX_PATCH, whole=True)
        shape = self.weights.shape
        if len(shape) != 4 or shape[1] != shape[2] or not self.weights.size:
            raise InputError(f"a layer's weights cannot have the shape {shape}")
        if shape[0] % BLOCK or shape[0] > MAX_CHANNELS:
            raise InputError(f"a layer has a multiple of {BLOCK} channels, up to {MAX_CHANNELS}")
        if shape[2] * shape[3] % 2 or self.weights[0].size > MOST_INPUTS:
            raise InputError(f"a filter has rows of even length, and at most {MOST_INPUTS} weights")
        if not self.scales.shape == self.biases.shape == shape[:1]:
            raise InputError("a layer needs a scale and a bias for each channel")
        if max(np.abs(self.scales).max(), np.abs(self.biases).max()) > 1e9:
            raise InputError("a layer has a scale or a bias beyond 1e9")


@dataclass(frozen=True, eq=False)
class Network:
    """Layers that turn a colour patch into one row of outputs.

    size: of the square patch, in pixels.
    context: the patch shows this many times the box's width and height.
    """

    size: int
    context: float
    layers: tuple[Layer, ...]

    def __post_init__(self) -> None:
        require_number("a network's size", self.size, 8, MAX_PATCH, whole=True)
        require_number("a network's context", self.context, 0.5, 8)
        require_number("the number of layers", len(self.layers), 1, MAX_LAYERS)
        if self.size % 4:
            raise InputError("a network's size must be a multiple of 4")
        channels = [3, *(len(layer.weights) for layer in self.layers)]
        fits = channels[:-1] == [layer.weights.shape[3] for layer in self.layers]
        if not fits or min(self.sides) < 1 or self.sides[-1] != 1:
            raise InputError("a network's layers must fit each other, and end in one position")
        require_number("a network's multiply-adds", self.multiply_adds, 1, MAX_MULTIPLY_ADDS)

    @property
    def sides(self) -> list[int]:
        """The side of the patch, and of each layer's output."""
        sides = [self.size]
        for layer in self.layers:
            sides.append((sides[-1] - layer.weights.shape[1]) // layer.stride + 1)
        return sides

    @property
    def multiply_adds(self) -> int:
        """The cost of one patch."""
        pairs = zip(self.layers, self.sides[1:], strict=True)
        return sum(layer.weights.size * side**2 for layer, side in pairs)


@dataclass(frozen=True)
class Step:
    """One look at the candidates that are left.

    network: its index among the verifier's networks.
    mirror: whether the mirror image is looked at too, and the two answers are averaged.
    carry, weight, bias: the log-odds become `carry * log_odds + weight * logit + bias`. Before
        the first step they are the log of the cascade's evidence.
    floor: a candidate whose log-odds are lower goes no further.
    overlap: before the step, a candidate whose IoU with a better one is higher is dropped.
    """

    network: int
    mirror: bool = False
    carry: float = 0.0
    weight: float = 1.0
    bias: float = 0.0
    floor: float = -5.0
    overlap: float = 0.5

    def __post_init__(self) -> None:
        require_number("a step's network", self.network, 0, MAX_STEPS, whole=True)
        require_number("a step's overlap", self.overlap, 0.01, 1)
        for name in ("carry", "weight", "bias", "floor"):
            require_number(f"a step's {name}", getattr(self, name), -100, 100)
        if not isinstance(self.mirror, bool):
            raise InputError("a step's mirror must be true or false")


@dataclass(frozen=True, eq=False)
class Verifier:
    """The last stage of a model, which judges the few places that its cascade proposes.

    landmarks: 5 for the eyes, the nose and the mouth's corners, or 0. The last step gives them.
    classes: the names among which the last step chooses; none for a model of one class.
    class_biases: what each class adds to its log-odds, so that one threshold suits all; or none.
    min_evidence: a cluster of windows with less is no candidate.
    overlap: in the end, a box whose IoU with a better one is higher is dropped. With one class,
        so is a box that shares most of the smaller with a better one.
    search_penalty: what the log-odds lose when the chances of a false positive grow e times,
        because the picture is larger, or more sizes or angles are tried.
    """

    networks: tuple[Network, ...]
    steps: tuple[Step, ...]
    landmarks: int = 0
    classes: tuple[str, ...] = ()
    min_evidence: float = 0.0
    overlap: float = 0.3
    search_penalty: float = 0.0
    class_biases: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        require_number("the number of steps", len(self.steps), 1, MAX_STEPS)
        require_number("the number of networks", len(self.networks), 1, MAX_STEPS)
        require_number("min_evidence", self.min_evidence, 0, 1e9)
        require_number("overlap", self.overlap, 0.01, 1)
        require_number("search_penalty", self.search_penalty, 0, 100)
        if not isinstance(self.landmarks, int) or self.landmarks not in (0, 5):
            raise InputError(f"a verifier has 0 or 5 landmarks, not {self.landmarks!r}")
        if not all(isinstance(name, str) and name for name in self.classes):
            raise InputError("a verifier's classes must be names")
        object.__setattr__(self, "class_biases", tuple(self.class_biases))
        for bias in self.class_biases:
            require_number("a class's bias", bias, -100, 100)
        if len(self.class_biases) not in (0, len(self.classes)):
            raise InputError("a verifier needs a bias for each class, or for none")
        if max(step.network for step in self.steps) >= len(self.networks):
            raise InputError("a step names a network that the verifier lacks")
        needed = self.class_outputs.stop
        if len(self.networks[self.steps[-1].network].layers[-1].weights) < needed:
            raise InputError(f"the last step's network needs {needed} outputs")

    @property
    def landmark_outputs(self) -> slice:
        """x and y of each landmark, from the centre, as shares of the box."""
        return slice(LANDMARKS, LANDMARKS + 2 * self.landmarks)

    @property
    def class_outputs(self) -> slice:
        """A logit for each class."""
        return slice(self.landmark_outputs.stop, self.landmark_outputs.stop + len(self.classes))
