"""What the shipped face models with a verifier are made of."""

from dataclasses import dataclass, replace

from vjdetect.boosting.options import BoostOptions
from vjdetect.cascade import ScanSettings
from vjdetect.training.recipes import Jitter, Phase, Recipe
from vjdetect.training.verifier.recipes import (
    LARGE,
    SMALL,
    Augmentation,
    Convolution,
    NetworkRecipe,
)
from vjdetect.verifier import Step

MIN_SIZE = 24
# A face with a shorter side teaches the networks nothing.
LEAST_FACE = 16

JITTER = Jitter(
    roll=14, tilt=5, blur=0.3, light=0.3, occlusion=0.12, harsh=0.16, masks=0.05, cut_off=0.1
)
AUGMENTATION = Augmentation(
    replace(JITTER, blur=0.25, noise=0.12, occlusion=0.12, harsh=0.1, masks=0.06, cut_off=0.08),
    grey=0.25,
    sketch=0.02,
    swapped=0.04,
    righting=True,
)
TINY = replace(
    SMALL,
    size=16,
    layers=(
        Convolution(channels=16, size=4, stride=2),
        Convolution(channels=32, size=3, stride=2),
        Convolution(channels=32, size=3),
    ),
    negatives=1_500_000,
    learning_rate=0.006,
)


@dataclass(frozen=True)
class Run:
    """The training of one network.

    start: the run whose network it goes on from.
    after: the run whose network picks and moves its negatives, if it does not take the proposers'.
    """

    recipe: NetworkRecipe
    start: str | None = None
    after: str | None = None


RUNS = {
    "tiny-first": Run(replace(TINY, batches=10_000, rounds=4)),
    "small-first": Run(replace(SMALL, batches=14_000, rounds=6)),
    "large-first": Run(
        replace(LARGE, batches=17_000, rounds=8, negatives=250_000), after="small-first"
    ),
    "tiny": Run(replace(TINY, batches=10_000, rounds=3, learning_rate=0.003), start="tiny-first"),
    "small": Run(
        replace(SMALL, batches=10_000, rounds=3, learning_rate=0.004), start="small-first"
    ),
    "large": Run(
        replace(LARGE, batches=9_500, rounds=4, negatives=250_000, learning_rate=0.004),
        start="large-first",
        after="small-first",
    ),
}
# The negatives are what these first stages of the proposers let through.
MINED_BY = {"thorough": 9, "quick": 6}
PASSED_ON = 600_000
# For each held-out photo, at a model's own threshold.
FALSE_POSITIVES = 0.03
SEARCH_PENALTY = 1.0


def proposer(*, side: int, scale_factor: float, caution: float, late_caution: float) -> Recipe:
    """A short soft cascade that lets nearly every face through. More `caution` keeps more."""
    return Recipe(
        phases=(
            Phase(
                trees=(8, 8, 8, 12),
                boost=BoostOptions(depth=1, shrinkage=0.8, samples=30_000),
                pool=16_384,
                samples=20_000,
                megapixels=20,
                caution=caution,
            ),
            Phase(
                trees=(16, 24, 32),
                boost=BoostOptions(depth=1, shrinkage=0.7, samples=30_000),
                pool=8192,
                samples=30_000,
                megapixels=30,
                caution=(caution * late_caution) ** 0.5,
            ),
            Phase(
                trees=(16, 24, 32, 48, 64, 1),
                boost=BoostOptions(depth=3, shrinkage=0.4, samples=40_000, feature_blocks=64),
                pool=4096,
                samples=50_000,
                megapixels=80,
                caution=late_caution,
            ),
        ),
        window=(side, side),
        scan=ScanSettings(scale_factor=scale_factor, overhang=4, min_size=MIN_SIZE),
        jitter=replace(JITTER, scale=scale_factor**0.5 - 1),
        positives=400_000,
        negatives=200_000,
        held_out=0.1,
        false_positives=None,
    )


PROPOSERS = {
    "quick": proposer(side=14, scale_factor=1.41, caution=2.5, late_caution=6),
    "coarse": proposer(side=12, scale_factor=1.41, caution=3, late_caution=5),
    "thorough": proposer(side=16, scale_factor=1.35, caution=5, late_caution=7.5),
}


@dataclass(frozen=True)
class FaceModel:
    """The first `stages` of a proposer, and steps that name `networks` by their order."""

    proposer: str
    stages: int
    steps: tuple[Step, ...]
    coarse_levels: int
    networks: tuple[str, ...] = ("tiny", "small", "large")


def steps(*floors: float) -> tuple[Step, ...]:
    """One for each floor, with ever larger networks. A fourth looks again, and at the mirror."""
    return tuple(
        Step(network=min(index, 2), mirror=index > 2, floor=floor, overlap=0.4)
        for index, floor in enumerate(floors)
    )


MODELS = {
    "fast": FaceModel("coarse", stages=10, steps=steps(-3.7, -2.5, -7), coarse_levels=4),
    "default": FaceModel("coarse", stages=8, steps=steps(-4.5, -3, -7), coarse_levels=3),
    "accurate": FaceModel("thorough", stages=8, steps=steps(-6.5, -5.5, -4, -7), coarse_levels=0),
}
