"""`vjdetect traincascade`: the flags of opencv_traincascade, translated into a recipe."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .opencv_flags import CONTEXT as CONTEXT
from .opencv_flags import Flag, Words, describe_flags, parse_flags, with_defaults
from .train import training_progress

if TYPE_CHECKING:
    from ..training.recipes import Recipe

MOST_STAGES = 100
VARIANTS = {"DAB": "discrete", "RAB": "real", "LB": "logit", "GAB": "gentle"}
FLAGS = {
    "data": Flag(None, "The folder for cascade.xml and the checkpoint."),
    "vec": Flag(None, "The positive samples."),
    "bg": Flag(None, "A list, or a folder, of backgrounds."),
    "numPos": Flag(2000, "Samples to use.", (1, 10**7)),
    "numNeg": Flag(1000, "Negatives for each stage.", (1, 10**7)),
    "numStages": Flag(20, "It may differ when resuming.", (1, MOST_STAGES)),
    "w": Flag(24, "The samples' width.", (6, 128)),
    "h": Flag(24, "The samples' height.", (6, 128)),
    "featureType": Flag("HAAR", "Or LBP.", ("HAAR", "LBP")),
    "mode": Flag("BASIC", "Or CORE or ALL: the Haar shapes.", ("BASIC", "CORE", "ALL")),
    "stageType": Flag("BOOST", "", ("BOOST",)),
    "bt": Flag("GAB", "Or DAB, RAB or LB: the kind of boosting.", tuple(VARIANTS)),
    "minHitRate": Flag(0.995, "Of each stage.", (0.01, 1)),
    "maxFalseAlarmRate": Flag(0.5, "Of each stage.", (0, 1)),
    "weightTrimRate": Flag(0.95, "The share of the weight that chooses a tree.", (0.01, 1)),
    "maxDepth": Flag(1, "Of each tree.", (1, 10)),
    "maxWeakCount": Flag(100, "Trees in a stage.", (1, 10_000)),
    "acceptanceRatioBreakValue": Flag(-1.0, "Stop once fewer windows pass.", (-1, 1)),
    "numThreads": Flag(0, "0 is one for each core.", (0, 1024)),
    "rngseed": Flag(0, "The seed of every random choice.", (0, 2**32 - 1)),
    "precalcValBufSize": Flag(1024, "Has no effect.", (0, 10**9)),
    "precalcIdxBufSize": Flag(1024, "Has no effect.", (0, 10**9)),
}
UNSUPPORTED = {"baseFormatSave": "only the new XML is written, which OpenCV reads since 2.2"}
# Smaller sets are filled up to this: positives with jittered copies, negatives by mining more.
ENOUGH = 2000


def command(words: Words = None) -> None:
    flags = with_defaults(parse_flags(words or (), FLAGS, UNSUPPORTED), FLAGS)
    if missing := [f"-{name}" for name, value in flags.items() if value is None]:
        raise InputError(f"traincascade needs {', '.join(missing)}; --help lists the flags")
    folder = Path(flags["data"])
    if (folder / "stage0.xml").exists():
        raise InputError(f"{folder}: holds another trainer's stages; give -data a new folder")

    from ..formats.opencv_samples import read_vec
    from ..training.run import train

    samples = read_vec(flags["vec"], (flags["w"], flags["h"]))[: flags["numPos"]]
    recipe = _resumed(folder / "cascade.xml", make_recipe(flags, len(samples)), flags["rngseed"])
    with training_progress() as progress:
        if len(samples) < flags["numPos"]:
            progress(
                f"-numPos is {flags['numPos']:,}, but {flags['vec']} holds {len(samples):,}"
                " samples: using those"
            )
        train(
            samples,
            flags["bg"],
            folder / "cascade.xml",
            preset=recipe,
            stages=flags["numStages"],
            seed=flags["rngseed"],
            threads=flags["numThreads"] or None,
            progress=progress,
            false_alarm_goal=flags["acceptanceRatioBreakValue"],
            keep_checkpoint=True,
        )
        progress(f"wrote {folder / 'cascade.xml'}")


command.__doc__ = describe_flags(
    "Train a cascade for OpenCV, with the flags of opencv_traincascade. The same command resumes.",
    FLAGS,
)


def _resumed(output: Path, recipe: "Recipe", seed: int) -> "Recipe":
    """The recipe of the checkpoint, if there is one; it must have come from the same flags."""
    from ..training.checkpoint import checkpoint_path, read_checkpoint
    from ..training.jobs import Change, OtherTraining, stored_job

    if not (path := checkpoint_path(output)).exists():
        return recipe
    job = stored_job(path, read_checkpoint(path))
    if job.recipe.soft or not job.recipe.window:
        raise OtherTraining(path, ["it is of vjdetect train"])
    before, now = _flags_of(job.recipe, job.options["seed"]), _flags_of(recipe, seed)
    if changed := [name for name in now if before[name] != now[name]]:
        raise OtherTraining(path, [Change(f"-{name}", before[name], now[name]) for name in changed])
    return job.recipe


def _flags_of(recipe: "Recipe", seed: int) -> dict[str, Any]:
    """The inverse of `make_recipe`."""
    first, trees = recipe.stages[0]
    return {
        "numPos": recipe.positives // recipe.copies,
        "numNeg": recipe.negatives,
        **dict(zip("wh", recipe.window or (), strict=True)),
        "featureType": recipe.kind.upper(),
        "mode": recipe.family.upper(),
        "bt": next(flag for flag, name in VARIANTS.items() if name == first.boost.variant),
        "minHitRate": round(first.rates.hit_rate, 12),
        "maxFalseAlarmRate": first.rates.false_alarm,
        "weightTrimRate": first.boost.trim,
        "maxDepth": first.boost.depth,
        "maxWeakCount": trees,
        "rngseed": seed,
    }


def make_recipe(flags: dict[str, Any], samples: int) -> "Recipe":
    """The recipe that the flags ask for, with every stage that -numStages could ask for."""
    from ..boosting.options import BoostOptions
    from ..cascade import ScanSettings
    from ..training.recipes import NO_JITTER, RatedPhase, Rates, Recipe

    lbp = flags["featureType"] == "LBP"
    variant, depth, trim = VARIANTS[flags["bt"]], flags["maxDepth"], flags["weightTrimRate"]
    pool, refresh = (1024, 4) if lbp else (3072, 12)

    def phase(stages: int, allowance: float, shrinkage: float) -> RatedPhase:
        hit_rate = 1 - allowance * (1 - flags["minHitRate"])
        rates = Rates(hit_rate, flags["maxFalseAlarmRate"], validation=0, refresh=refresh)
        boost = BoostOptions(variant, depth=depth, trim=trim, shrinkage=shrinkage)
        trees = (flags["maxWeakCount"],) * stages
        return RatedPhase(trees=trees, boost=boost, pool=pool, megapixels=1000, rates=rates)

    copies = max(1, round(ENOUGH / samples))
    slight = replace(NO_JITTER, shift=0.5, scale=0.04, roll=2, stretch=0.02, light=0.3)
    return Recipe(
        # As in OpenCV, a threshold is set on the positives that the stage learned from, and unseen
        # ones are lost more often. So stages spend only part of what -minHitRate allows, but for
        # the first two, whose size decides how fast the cascade runs.
        phases=(
            phase(stages=2, allowance=1, shrinkage=1),
            phase(stages=MOST_STAGES - 2, allowance=0.3, shrinkage=0.8),
        ),
        kind="lbp" if lbp else "haar",
        window=(flags["w"], flags["h"]),
        family=flags["mode"].lower(),
        # This only steers the mining. OpenCV never looks at a window that is flatter.
        scan=ScanSettings(scale_factor=1.3, min_deviation=10),
        jitter=slight if copies > 1 else NO_JITTER,
        positives=samples * copies,
        copies=copies,
        negatives=max(flags["numNeg"], ENOUGH // 2),
        held_out=0,
        false_positives=None,
    )
