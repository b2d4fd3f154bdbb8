"""What can be chosen about a verifier's networks."""

from dataclasses import dataclass

from ...errors import require_number
from ..recipes import Jitter


@dataclass(frozen=True)
class Convolution:
    """One hidden layer. A filter as large as its input makes a dense layer."""

    channels: int
    size: int
    stride: int = 1


@dataclass(frozen=True)
class Misplacement:
    """How far from its object a candidate lies, as standard deviations.

    shift: as a share of the box. scale: of the log of its size. turn: in degrees.
    """

    shift: float
    scale: float
    turn: float


@dataclass(frozen=True)
class NetworkRecipe:
    """How one network is made.

    size, context: as `Network` has them.
    misplacements: the positives are shared equally among these.
    least_overlap: a positive whose IoU with its object is lower teaches only the correction.
    landmarks: whether it learns them, where the labels have them.
    batches: of 256 patches.
    rounds: after each, the negatives are scored again, and the hard ones are drawn more often.
    negatives: the most that are kept.
    """

    size: int
    layers: tuple[Convolution, ...]
    misplacements: tuple[Misplacement, ...]
    least_overlap: float
    landmarks: bool
    batches: int
    negatives: int
    rounds: int = 5
    context: float = 1.5
    learning_rate: float = 0.008

    def __post_init__(self) -> None:
        require_number("batches", self.batches, 1, 10**7, whole=True)
        require_number("rounds", self.rounds, 1, self.batches, whole=True)
        require_number("negatives", self.negatives, 1, 10**8, whole=True)
        require_number("least_overlap", self.least_overlap, 0, 1)
        require_number("learning_rate", self.learning_rate, 0, 1)


@dataclass(frozen=True)
class Augmentation:
    """What is done to the patches of both classes.

    jitter: its `mirror`, and its shares of blurred, relit, noisy, covered and cut-off windows.
    grey: the share that lose their colour. colour: the deviation of the log of a channel's gain.
    sketch: the share that are made to look like line drawings.
    swapped: the share whose red and blue change places, as when BGR pixels are taken for RGB.
    righting: whether objects are shown tilted, and the networks learn to turn them upright.
    """

    jitter: Jitter
    grey: float = 0.05
    colour: float = 0.04
    sketch: float = 0.0
    swapped: float = 0.0
    righting: bool = False


ROUGH = Misplacement(shift=0.11, scale=0.2, turn=17)
CLOSE = Misplacement(shift=0.045, scale=0.075, turn=7)

# 0.3 million multiply-adds. It drops most candidates, and moves the rest onto their objects.
SMALL = NetworkRecipe(
    size=24,
    layers=(
        Convolution(channels=16, size=4, stride=2),
        Convolution(channels=32, size=3, stride=2),
        Convolution(channels=32, size=3),
        Convolution(channels=64, size=3),
    ),
    misplacements=(ROUGH,),
    least_overlap=0.38,
    landmarks=False,
    batches=1000,
    negatives=1_000_000,
)
# 3 million multiply-adds.
LARGE = NetworkRecipe(
    size=36,
    layers=(
        Convolution(channels=32, size=4, stride=2),
        Convolution(channels=48, size=3, stride=2),
        Convolution(channels=64, size=3),
        Convolution(channels=64, size=3),
        Convolution(channels=128, size=4),
    ),
    misplacements=(CLOSE, CLOSE, CLOSE, ROUGH),
    least_overlap=0.45,
    landmarks=True,
    batches=800,
    negatives=200_000,
)
