"""Recipes by name, and the changes that users make to them."""

from dataclasses import replace
from typing import Any

from ..boosting.options import BoostOptions
from ..cascade import ScanSettings
from ..errors import InputError, require_number
from .recipes import Jitter, Phase, RatedPhase, Rates, Recipe

# A soft cascade has three parts. Stumps come first, because they reject most for their cost. Then
# come small trees on grey levels, and last deep trees that also read gradient channels.
_QUICK = Recipe(
    phases=(
        Phase(
            trees=(10, 10, 12, 20, 32),
            boost=BoostOptions(depth=1, shrinkage=0.8, samples=4000),
            pool=4096,
            samples=6000,
            megapixels=4,
            caution=12,
        ),
        Phase(
            trees=(16, 24),
            boost=BoostOptions(depth=3, shrinkage=0.35, samples=5000, feature_blocks=24),
            pool=2048,
            samples=8000,
            megapixels=10,
            caution=12,
        ),
        Phase(
            trees=(24, 32, 48, 48, 64),
            boost=BoostOptions(depth=4, shrinkage=0.25, samples=6000, feature_blocks=12),
            pool=1536,
            gradients=True,
            samples=12_000,
            megapixels=60,
            caution=40,
        ),
    ),
    positives=40_000,
    negatives=40_000,
    balanced=True,
    most_features=100,
    try_verifier=True,
)

_STANDARD = Recipe(
    phases=(
        Phase(
            trees=(10, 10, 12, 20, 32),
            boost=BoostOptions(depth=1, shrinkage=0.8, samples=8000),
            pool=8192,
            samples=10_000,
            megapixels=8,
            caution=25,
        ),
        Phase(
            trees=(16, 24, 32),
            boost=BoostOptions(depth=3, shrinkage=0.35, samples=8000, feature_blocks=32),
            pool=3072,
            samples=15_000,
            megapixels=20,
            caution=25,
        ),
        Phase(
            trees=(24, 32, 48, *[64] * 7),
            boost=BoostOptions(depth=5, shrinkage=0.2, samples=10_000, feature_blocks=12),
            pool=1536,
            gradients=True,
            samples=25_000,
            megapixels=150,
            caution=80,
        ),
    ),
    box_area=576,
    positives=120_000,
    negatives=100_000,
    balanced=True,
    most_features=130,
    try_verifier=True,
)

_ROUGH = Jitter(roll=8, tilt=5, light=0.3, occlusion=0.08, harsh=0.16)


def _large(
    *,
    side: int,
    scan: ScanSettings,
    caution: float,
    late_trees: tuple[int, ...],
    late_megapixels: float,
    late_caution: float,
    jitter: Jitter = _ROUGH,
) -> Recipe:
    """A soft cascade for thousands of objects. More `caution` keeps more of them, and is slower."""
    return Recipe(
        phases=(
            Phase(
                trees=(10, 8, 8, 10, 12),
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
                caution=0.85 * caution,
            ),
            Phase(
                trees=(16, 24, 32),
                boost=BoostOptions(depth=3, shrinkage=0.4, samples=40_000, feature_blocks=64),
                pool=4096,
                samples=50_000,
                megapixels=80,
                caution=caution,
            ),
            Phase(
                trees=(32, 48, 64, 96, *late_trees),
                boost=BoostOptions(
                    depth=4, shrinkage=0.45, samples=50_000, feature_blocks=24, smoothing=1e-4
                ),
                pool=3072,
                gradients=True,
                samples=100_000,
                megapixels=late_megapixels,
                caution=late_caution,
                hard_share=0.08,
            ),
        ),
        box_area=side * side,
        scan=scan,
        jitter=replace(jitter, scale=scan.scale_factor**0.5 - 1),
        positives=1_000_000,
        negatives=300_000,
        held_out=0.1,
        false_positives=0.0125,
        balanced=True,
    )


# Viola and Jones's recipe. Its first stages decide what a window costs, so they are tiny. At a
# step of 1 a face fills dozens of windows, and is still found if each stage loses a few.
_PAPER = Recipe(
    phases=(
        RatedPhase(
            trees=(25,) * 5,
            boost=BoostOptions(variant="discrete", learner="stump", samples=8000),
            pool=16_384,
            rates=Rates(hit_rate=0.98, false_alarm=0.6, emphasis=3),
        ),
        RatedPhase(
            trees=(100,) * 4,
            boost=BoostOptions(variant="discrete", learner="stump", samples=6000),
            pool=8192,
            rates=Rates(hit_rate=0.993, false_alarm=0.6, refresh=10, emphasis=3),
        ),
        RatedPhase(
            trees=(1000,) * 12,
            boost=BoostOptions(
                variant="discrete", learner="stump", samples=4000, feature_blocks=48
            ),
            pool=3072,
            megapixels=200,
            rates=Rates(hit_rate=0.995, false_alarm=0.55, validation=0.15),
        ),
    ),
    kind="haar",
    window=(24, 24),
    family="basic",
    scan=ScanSettings(scale_factor=1.1, step=1, margin=2, overhang=2),
    jitter=Jitter(shift=0.5, scale=0.05, roll=3, tilt=4, blur=0.3),
    positives=60_000,
    negatives=20_000,
    held_out=0.1,
    balanced=True,
)

# Separate stages of 32-bit Haar features are what OpenCV's XML can hold.
_OPENCV = Recipe(
    phases=(
        RatedPhase(
            trees=(6, 12, 20),
            boost=BoostOptions(variant="gentle", depth=1, samples=4000),
            pool=4096,
            rates=Rates(hit_rate=0.98, false_alarm=0.4, refresh=6),
        ),
        RatedPhase(
            trees=(100,) * 14,
            boost=BoostOptions(variant="gentle", depth=2, shrinkage=0.6, samples=4000),
            pool=2048,
            megapixels=150,
            rates=Rates(hit_rate=0.985, false_alarm=0.45),
        ),
    ),
    kind="haar",
    scan=ScanSettings(scale_factor=1.15, overhang=2, min_deviation=10),
    jitter=Jitter(shift=0.8, scale=0.06, roll=4, tilt=5),
    positives=16_000,
    negatives=10_000,
    balanced=True,
)

PRESETS = {
    "quick": _QUICK,
    "standard": _STANDARD,
    "fast": _large(
        side=18,
        scan=ScanSettings(scale_factor=1.35, overhang=2),
        caution=6,
        late_trees=(128,) * 4,
        late_megapixels=700,
        late_caution=120,
    ),
    "thorough": _large(
        side=24,
        scan=ScanSettings(scale_factor=1.3, overhang=2),
        caution=10,
        late_trees=(128, 192, *[256] * 7),
        late_megapixels=600,
        late_caution=220,
    ),
    "accurate": _large(
        side=28,
        scan=ScanSettings(scale_factor=1.22, overhang=4),
        caution=14,
        late_trees=(128, 192, *[256] * 9, 192),
        late_megapixels=700,
        late_caution=235,
        jitter=replace(_ROUGH, roll=10, blur=0.35, occlusion=0.15),
    ),
    "paper": _PAPER,
    "opencv": _OPENCV,
}


def adjust_recipe(
    preset: str | Recipe,
    *,
    window: tuple[int, int] | None = None,
    mirror: bool | None = None,
    variant: str | None = None,
    learner: str | None = None,
    depth: int | None = None,
    stages: int | None = None,
) -> Recipe:
    """The preset with every change that is not None. `stages` is the most to train."""
    if not isinstance(preset, Recipe) and preset not in list(PRESETS):
        raise InputError(f"the preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    recipe = preset if isinstance(preset, Recipe) else PRESETS[preset]
    boost = _given(variant=variant, learner=learner, depth=depth)
    if stages is not None:
        require_number("stages", stages, 1, 10**6, whole=True)
    phases, left = [], stages or len(recipe.stages)
    for phase in recipe.phases:
        if trees := phase.trees[:left]:
            phases.append(replace(phase, trees=trees, boost=replace(phase.boost, **boost)))
        left -= len(trees)
    jitter = replace(recipe.jitter, **_given(mirror=mirror))
    return replace(recipe, phases=tuple(phases), jitter=jitter, **_given(window=window))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
