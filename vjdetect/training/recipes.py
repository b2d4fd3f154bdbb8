"""Everything that can be chosen about training. `presets.py` has the usual choices.

A checkpoint stores its recipe by these field names, and carries on with that recipe. So the
default of a new field must be what training did before the field existed.
"""

from dataclasses import dataclass, fields
from typing import Any

from ..boosting.options import BoostOptions
from ..cascade import MAX_WINDOW, TRAITS, Kind, ScanSettings
from ..errors import InputError, require_number
from ..features import FAMILIES

USUAL_SCAN = ScanSettings(scale_factor=1.15, overhang=2)


def _require_type(name: str, value: Any, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f"{name} must be a {wanted}, not {value!r}")


def _require_items(name: str, values: Any) -> tuple[Any, ...]:
    if not isinstance(values, tuple | list) or not values:
        raise InputError(f"{name} must be a tuple that is not empty, not {values!r}")
    return tuple(values)


@dataclass(frozen=True)
class Jitter:
    """The data augmentation by which one labelled object becomes many windows.

    shift: the most that it moves, in pixels of the window. Half the scan's step covers the grid.
    scale: the most that it grows or shrinks, as a share of its size.
    roll, tilt: standard deviations in degrees of turns in the picture's plane, and out of it.
    stretch: the standard deviation of its aspect ratio, as a share.
    blur, light, noise, occlusion: the share of windows that are blurred, lit unevenly and with
        another tone curve, dimmed and made noisy, or partly covered.
    harsh: the share of windows, and of the pictures mined, whose contrast is stretched until it
        clips, as in an overexposed photo, a print or a photocopy.
    masks, cut_off: the share that wear a drawn face mask, or that the picture's edge runs through.
    """

    mirror: bool = True
    shift: float = 1.0
    scale: float = 0.09
    roll: float = 5.0
    tilt: float = 8.0
    stretch: float = 0.03
    blur: float = 0.2
    light: float = 0.5
    noise: float = 0.15
    occlusion: float = 0.0
    harsh: float = 0.0
    masks: float = 0.0
    cut_off: float = 0.0

    def __post_init__(self) -> None:
        _require_type("mirror", self.mirror, bool)
        # Turns are drawn up to 2.5 deviations, and at 90 degrees of tilt nothing is left to see.
        most = {"shift": 32, "roll": 180, "tilt": 30}
        for field in fields(self)[1:]:
            require_number(field.name, getattr(self, field.name), 0, most.get(field.name, 1))


NO_JITTER = Jitter(
    mirror=False, shift=0, scale=0, roll=0, tilt=0, stretch=0, blur=0, light=0, noise=0
)


@dataclass(frozen=True)
class Stages:
    """Some stages that are trained alike.

    trees: the most weak learners in each stage.
    pool: how many random features a learner is chosen from.
    gradients: whether most of them are channel features on gradients (Dollár et al. 2009).
    """

    trees: tuple[int, ...]
    boost: BoostOptions
    pool: int = 2048
    gradients: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "trees", _require_items("trees", self.trees))
        for count in self.trees:
            require_number("a stage's number of trees", count, 1, 10_000, whole=True)
        _require_type("boost", self.boost, BoostOptions)
        require_number("pool", self.pool, 1, 10**6, whole=True)
        _require_type("gradients", self.gradients, bool)


@dataclass(frozen=True)
class Phase(Stages):
    """Stages of a soft cascade, which all add to one running sum.

    samples: positives, and as many negatives, that a stage is boosted on.
    megapixels: of pictures searched for hard negatives before each stage.
    caution: a stage's threshold gives up 1% of the held-out positives only to be rid of this
        many per cent of the negatives.
    hard_share: this share of the positives, the lowest scoring, weigh alike, so that a stage is
        not spent on a few hopeless ones.
    """

    samples: int = 30_000
    megapixels: float = 50
    caution: float = 30
    hard_share: float = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("samples", self.samples, 1, 10**7, whole=True)
        require_number("megapixels", self.megapixels, 0, 10**6)
        require_number("caution", self.caution, 0, 10**6)
        require_number("hard_share", self.hard_share, 0, 1)


@dataclass(frozen=True)
class Rates:
    """What a stage of Viola and Jones's cascade must reach.

    hit_rate, false_alarm: the least share of the positives that it passes, and the most of the
        negatives.
    validation: the share of the negatives that measure the false alarms and are not learned from.
    refresh: trees between fresh pools of features.
    emphasis: how many times the positives outweigh the negatives as a stage starts. The paper has
        1, but a stage of a few stumps then rejects little if it is to keep the positives.
    """

    hit_rate: float = 0.995
    false_alarm: float = 0.5
    validation: float = 0.25
    refresh: int = 25
    emphasis: float = 1.0

    def __post_init__(self) -> None:
        require_number("hit_rate", self.hit_rate, 0.01, 1)
        require_number("false_alarm", self.false_alarm, 0, 1)
        require_number("validation", self.validation, 0, 0.9)
        require_number("refresh", self.refresh, 1, 10_000, whole=True)
        require_number("emphasis", self.emphasis, 0.01, 100)


@dataclass(frozen=True)
class RatedPhase(Stages):
    """Stages as Viola and Jones have them: each starts afresh, and grows until it meets `rates`.

    megapixels: the search for hard negatives gives up after so many, if it has not found enough.
    """

    megapixels: float = 50
    rates: Rates = Rates()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("megapixels", self.megapixels, 0, 10**6)
        _require_type("rates", self.rates, Rates)


@dataclass(frozen=True)
class Recipe:
    """How a cascade is trained.

    phases: all `Phase`, for a soft cascade, or all `RatedPhase`.
    window: width and height; None takes the shape of the boxes, at about `box_area` pixels.
    family: of Haar shapes, from `features.FAMILIES`.
    positives: windows made from the objects, up to `copies` of each.
    negatives: windows kept from stage to stage.
    held_out: the share of the photos kept for thresholds and for the final result.
    outliers: the share of the negatives whose weights are capped, as objects that nobody labelled
        would otherwise take over a soft cascade.
    false_positives: for each held-out photo, at the calibrated threshold. None calibrates nothing.
    balanced: where whole photos are labelled, set the threshold for the best balance of precision
        and recall instead.
    most_features: about the most that a soft cascade may compute for a background window, on
        average. Stages give up positives to reject enough for that.
    try_verifier: add a shallow verifier to a single class, if it finds more of what is held out.
    """

    phases: tuple[Phase | RatedPhase, ...]
    kind: Kind = "haar16"
    window: tuple[int, int] | None = None
    box_area: int = 400
    family: str = "core"
    scan: ScanSettings = USUAL_SCAN
    jitter: Jitter = Jitter()
    positives: int = 100_000
    copies: int = 400
    negatives: int = 100_000
    held_out: float = 0.15
    outliers: float = 0.01
    false_positives: float | None = 0.05
    balanced: bool = False
    most_features: float | None = None
    try_verifier: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "phases", _require_items("phases", self.phases))
        if {type(phase) for phase in self.phases} not in ({Phase}, {RatedPhase}):
            raise InputError("a recipe's phases must be all Phase or all RatedPhase")
        self._check_features()
        if self.window is not None:
            object.__setattr__(self, "window", _require_items("window", self.window))
            if len(self.window) != 2:
                raise InputError(f"window must be a width and a height, not {self.window}")
            for side in self.window:
                require_number("each side of the window", side, 1, MAX_WINDOW, whole=True)
        require_number("box_area", self.box_area, 36, MAX_WINDOW**2)
        _require_type("scan", self.scan, ScanSettings)
        _require_type("jitter", self.jitter, Jitter)
        for name in ("positives", "copies", "negatives"):
            require_number(name, getattr(self, name), 1, 10**7, whole=True)
        require_number("held_out", self.held_out, 0, 0.5)
        require_number("outliers", self.outliers, 0, 1)
        if self.false_positives is not None:
            require_number("false_positives", self.false_positives, 0, 10**6)
        if self.most_features is not None:
            require_number("most_features", self.most_features, 1, 10**6)
        for name in ("balanced", "try_verifier"):
            _require_type(name, getattr(self, name), bool)

    def _check_features(self) -> None:
        for name, choices in (("kind", list(TRAITS)), ("family", list(FAMILIES))):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        traits = TRAITS[self.kind]
        if not traits.gradients and any(phase.gradients for phase in self.phases):
            raise InputError(f"{self.kind} models cannot read gradient channels")
        if self.family == "all" and not traits.tilted and not traits.categorical:
            raise InputError(f"{self.kind} models have no tilted features")

    @property
    def soft(self) -> bool:
        """Whether it makes a soft cascade."""
        return isinstance(self.phases[0], Phase)

    @property
    def stages(self) -> list[tuple[Any, int]]:
        """The phase and the number of trees of each stage."""
        return [(phase, trees) for phase in self.phases for trees in phase.trees]


def stored_recipe(stored: dict[str, Any]) -> Recipe:
    """The recipe that `dataclasses.asdict` gave in this release or in an earlier one."""
    phases = [_stored_phase(phase) for phase in stored["phases"]]
    scan, jitter = ScanSettings(**stored["scan"]), Jitter(**stored["jitter"])
    values: dict[str, Any] = {**stored, "phases": phases, "scan": scan, "jitter": jitter}
    return Recipe(**values)


def _stored_phase(stored: dict[str, Any]) -> Any:
    """Version 1 of the checkpoint gave each phase the fields of both kinds."""
    values: dict[str, Any] = {**stored, "boost": BoostOptions(**stored["boost"])}
    if rates := stored.get("rates"):
        values["rates"] = Rates(**rates)
    kind = RatedPhase if rates else Phase
    names = {field.name for field in fields(kind)}
    return kind(**{name: value for name, value in values.items() if name in names})
