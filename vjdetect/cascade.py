"""The trained model: immutable flat tables, validated in full when they are put together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .features import GRADIENTS, GREY, MAGNITUDE, TILTED, Features, frozen_table, positive_area
from .verifier import Verifier

MAX_PROPOSERS = 7
Kind = Literal["haar", "lbp", "haar16"]
Numbers = TypeVar("Numbers", float, NDArray[np.float64])

MAX_WINDOW = 256
MAX_NODES = 500_000
MAX_TREE_NODES = 1023
_FLOAT_TABLES = ("thresholds", "leaves", "stage_thresholds")
_INTEGER_TABLES = ("children", "tree_sizes", "stage_sizes", "subsets")
# A "haar16" model counts its scores in units of 1 / SCORE_UNITS, in 16 bits.
SCORE_UNITS = 256
MAX_LEAF_16 = 120
MAX_AREA_16 = 128


@dataclass(frozen=True)
class Traits:
    """What a kind of model computes. Code asks these, and never compares the kind's name.

    family: Haar features (Viola and Jones 2001), or multi-block local binary patterns
        (Liao et al. 2007).
    bits: 32 for OpenCV's arithmetic, or 16 for integers that fill a vector twice as densely.
    channels: the integral images that a rectangle may read.
    """

    family: Literal["haar", "lbp"]
    bits: Literal[16, 32]
    channels: tuple[int, ...]

    @property
    def categorical(self) -> bool:
        """Whether a node looks a code up in a subset, instead of comparing with a threshold."""
        return self.family == "lbp"

    @property
    def normalised(self) -> bool:
        """Whether features are divided by the window's standard deviation."""
        return self.family == "haar"

    @property
    def integer(self) -> bool:
        """Whether weights, thresholds and sums are 16-bit integers, which OpenCV cannot run."""
        return self.bits == 16

    @property
    def score_units(self) -> int:
        """What the kernels and the model file count for a score of 1."""
        return SCORE_UNITS if self.integer else 1

    @property
    def tilted(self) -> bool:
        """Whether it may have the 45-degree features of Lienhart and Maydt (2002)."""
        return TILTED in self.channels

    @property
    def gradients(self) -> bool:
        """Whether it may have the gradient channel features of Dollár et al. (2009)."""
        return MAGNITUDE in self.channels


TRAITS: Mapping[str, Traits] = {
    "haar": Traits(family="haar", bits=32, channels=(GREY, TILTED)),
    "lbp": Traits(family="lbp", bits=32, channels=(GREY,)),
    "haar16": Traits(family="haar", bits=16, channels=(GREY, *GRADIENTS)),
}


def score_to_odds(score: Numbers) -> Numbers:
    """The odds of a score below 1. A detection's odds are in proportion to its evidence."""
    return score / (1 - score)


def odds_to_score(odds: Numbers) -> Numbers:
    """The score, from 0 to 1, that has these odds."""
    return odds / (1 + odds)


def scale_odds(score: float, factor: float) -> float:
    """The score whose odds are `factor` times those of `score`."""
    if factor <= 0:
        return 0.0
    return odds_to_score(factor * score_to_odds(score)) if score < 1 else 1.0


@dataclass(frozen=True)
class ScanSettings:
    """How `Detector` runs a model unless it is told otherwise.

    min_size: the shorter side of the smallest box, in pixels; None is the window's own box.
    scale_factor: the ratio between the sizes searched.
    step: pixels between windows on each level of the pyramid, 1 or 2.
    margin: pixels of context on each side of the window, which the box leaves out.
    overhang: pixels by which a box may reach past the edge of a level.
    min_deviation: windows whose standard deviation is at most this are not looked at.
    evidence: the summed margin of a cluster of windows that gives a score of 0.5.
    threshold: the lowest score reported.
    max_size: the shorter side of the largest box; None is no limit.
    coarse_levels: after so many levels the pyramid has one more between each two, since large
        boxes cost little to search for. None is never, and so is a caller's own scale factor.
    """

    min_size: float | None = None
    scale_factor: float = 1.1
    step: int = 2
    margin: int = 0
    overhang: int = 0
    min_deviation: float = 1.0
    evidence: float = 1.0
    threshold: float = 0.5
    max_size: float | None = None
    coarse_levels: int | None = None

    def __post_init__(self) -> None:
        limits = {
            "min_size": (1, 100_000),
            "scale_factor": (1.01, 4),
            "step": (1, 2),
            "margin": (0, MAX_WINDOW),
            "overhang": (0, MAX_WINDOW),
            "min_deviation": (0, 128),
            "evidence": (1e-6, 1e9),
            "threshold": (0, 1),
            "max_size": (1, 1_000_000),
            "coarse_levels": (0, 1000),
        }
        for name, (low, high) in limits.items():
            value = getattr(self, name)
            whole = name in ("step", "margin", "overhang", "coarse_levels")
            if value is None and name in ("min_size", "max_size", "coarse_levels"):
                continue
            if not isinstance(value, int if whole else int | float) or not low <= value <= high:
                kind = "a whole number" if whole else "a number"
                raise InputError(f"{name} must be {kind} from {low} to {high}, not {value!r}")
        if self.min_size and self.max_size and self.max_size < self.min_size:
            raise InputError(f"max_size {self.max_size:g} is below min_size {self.min_size:g}")


@dataclass(frozen=True, eq=False)
class Cascade:
    """Stages of boosted trees. A stump is a tree of one node.

    kind: what a node computes; `traits` describes it.
        "haar": OpenCV's arithmetic. The weighted sum of the rectangles is divided by the area
        and the standard deviation of the window without its outermost pixels.
        "lbp": OpenCV's local binary patterns; the first rectangle is the top-left cell.
        "haar16": 16-bit arithmetic, twice as fast, which can also read gradient channels.
    window: width and height.
    features: one for each node.
    thresholds: (nodes,) float32. A window goes left when its value is lower.
    subsets: (nodes, 8) int32 for "lbp", else (0, 8). A window goes left when its code's bit is set.
    children: (nodes, 2) int32, left and right. Above 0: a later node of the same tree.
        Otherwise: leaf number `-child` of that tree.
    tree_sizes: (trees,) int32, nodes in each tree. A tree has one leaf more than it has nodes.
    leaves: (nodes + trees,) float32.
    stage_sizes: (stages,) int32, trees in each stage.
    stage_thresholds: (stages,) float32. A window is rejected when its sum is below
        `float32(threshold) - float32(1e-5)`, which is OpenCV's rule.
    running: whether the sum carries over from stage to stage (the soft cascade of Bourdev and
        Brandt 2005) or starts at 0.
    info: how the model was made; plain JSON values that change no detection.
    verifier: the networks that judge what passes the stages, if the model has them.
    proposers: further cascades, for objects of other shapes, whose candidates the verifier judges.
    """

    kind: Kind
    window: tuple[int, int]
    features: Features
    thresholds: NDArray[np.float32]
    children: NDArray[np.int32]
    tree_sizes: NDArray[np.int32]
    leaves: NDArray[np.float32]
    stage_sizes: NDArray[np.int32]
    stage_thresholds: NDArray[np.float32]
    subsets: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 8), np.int32))
    running: bool = False
    scan: ScanSettings = ScanSettings()
    info: Mapping[str, Any] = field(default_factory=dict)
    verifier: Verifier | None = None
    proposers: tuple["Cascade", ...] = ()

    def __post_init__(self) -> None:
        for name in _FLOAT_TABLES:
            object.__setattr__(self, name, frozen_table(name, getattr(self, name), np.float32))
        for name in _INTEGER_TABLES:
            object.__setattr__(self, name, frozen_table(name, getattr(self, name), np.int32))
        self._check_header()
        self._check_shapes()
        self._check_trees()
        self._check_rectangles()
        if self.traits.integer:
            self._check_16_bits()

    @classmethod
    def blank(
        cls, kind: Kind, window: tuple[int, int], running: bool, scan: ScanSettings
    ) -> "Cascade":
        """A cascade with no stage yet, which accepts every window."""
        none: Any = np.zeros(0)
        tables = Features.join([]), none, none.reshape(0, 2), none, none, none, none
        return cls(kind, window, *tables, running=running, scan=scan)

    @staticmethod
    def join(parts: Sequence["Cascade"], threshold: float | None = None) -> "Cascade":
        """The stages of `parts` in order; or, given a threshold, all their trees as one stage."""
        tables: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_FLOAT_TABLES, *_INTEGER_TABLES)
        }
        if threshold is not None:
            tables |= {"stage_sizes": [len(tables["tree_sizes"])], "stage_thresholds": [threshold]}
        features = Features.join([part.features for part in parts])
        return replace(parts[0], features=features, **tables)

    def first_stages(self, count: int) -> "Cascade":
        """The cascade without the stages after the first `count`; 0 gives a blank one."""
        trees = self.stage_sizes[:count].sum()
        nodes = self.tree_sizes[:trees].sum()
        ends = dict.fromkeys(("features", "thresholds", "subsets", "children"), nodes)
        ends |= {"tree_sizes": trees, "leaves": nodes + trees}
        ends |= {"stage_sizes": count, "stage_thresholds": count}
        return replace(self, **{name: getattr(self, name)[:end] for name, end in ends.items()})

    @property
    def traits(self) -> Traits:
        """The feature family, precision and channels of this kind of model."""
        return TRAITS[self.kind]

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the classes that it tells apart; none for one unnamed class."""
        return self.verifier.classes if self.verifier else ()

    @property
    def box(self) -> tuple[int, int]:
        """Width and height of the object within the window."""
        return self.window[0] - 2 * self.scan.margin, self.window[1] - 2 * self.scan.margin

    def default_min_size(self, max_size: float | None = None) -> float:
        """The shorter side of the smallest box searched, when the caller names no minimum."""
        own = self.scan.min_size or min(self.box)
        return own if max_size is None else min(own, max_size)

    @property
    def finest_side(self) -> float:
        """The box's shorter side, or the least size searched if that enlarges the picture."""
        return min(*self.box, self.default_min_size())

    @property
    def tree_starts(self) -> NDArray[np.int64]:
        """(trees + 1,) the first node of each tree; tree t's leaves start t places later."""
        return np.concatenate([[0], np.cumsum(self.tree_sizes, dtype=np.int64)])

    @property
    def stage_starts(self) -> NDArray[np.int64]:
        """(stages + 1,) the first tree of each stage."""
        return np.concatenate([[0], np.cumsum(self.stage_sizes, dtype=np.int64)])

    @property
    def stage_limits(self) -> NDArray[np.float64]:
        """(stages,) the least sum that passes each stage."""
        return (self.stage_thresholds - np.float32(1e-5)).astype(np.float64)

    def _check_header(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in TRAITS:
            raise InputError(f"kind must be one of {', '.join(TRAITS)}, not {self.kind!r}")
        if len(self.window) != 2 or not all(
            isinstance(side, int) and 3 <= side <= MAX_WINDOW for side in self.window
        ):
            raise InputError(f"window must be two sides of 3 to {MAX_WINDOW}, not {self.window}")
        if min(self.box) < 1 or self.scan.overhang >= min(self.box):
            raise InputError("margin and overhang leave nothing of the window")
        if not isinstance(self.running, bool):
            raise InputError("running must be true or false")
        if not isinstance(self.verifier, Verifier | None):
            raise InputError("verifier must be a Verifier or None")
        if self.proposers and not self.verifier:
            raise InputError("a model with further proposers needs a verifier")
        if len(self.proposers) > MAX_PROPOSERS or any(each.verifier for each in self.proposers):
            raise InputError(f"a model has at most {MAX_PROPOSERS} proposers, with no verifiers")

    def _check_shapes(self) -> None:
        nodes = len(self.features)
        if nodes > MAX_NODES:
            raise InputError(f"the model has {nodes:,} nodes; the limit is {MAX_NODES:,}")
        trees, stages = self.tree_sizes.size, self.stage_sizes.size
        shapes = {
            "thresholds": (nodes,),
            "children": (nodes, 2),
            "subsets": (nodes if self.traits.categorical else 0, 8),
            "tree_sizes": (trees,),
            "leaves": (nodes + trees,),
            "stage_sizes": (stages,),
            "stage_thresholds": (stages,),
        }
        for name, shape in shapes.items():
            if getattr(self, name).shape != shape:
                raise InputError(f"{name} has shape {getattr(self, name).shape}, not {shape}")
        _require(self.stage_sizes >= 1, "stage", "has no trees")
        _require(self.tree_sizes >= 1, "tree", "has no nodes")
        _require(self.tree_sizes <= MAX_TREE_NODES, "tree", f"has over {MAX_TREE_NODES} nodes")
        if self.tree_starts[-1] != nodes or self.stage_starts[-1] != trees:
            raise InputError("tree_sizes and stage_sizes do not add up to the nodes and trees")

    def _check_trees(self) -> None:
        sizes = np.repeat(self.tree_sizes, self.tree_sizes)[:, None]
        places = np.arange(len(sizes)) - np.repeat(self.tree_starts[:-1], self.tree_sizes)
        is_leaf = (self.children <= 0) & (self.children >= -sizes)
        is_later = (self.children > places[:, None]) & (self.children < sizes)
        _require(is_leaf | is_later, "node", "has a child that is neither a leaf nor a later node")

    def _check_rectangles(self) -> None:
        x, y, width, height, channel = np.moveaxis(self.features.rectangles.astype(np.int64), 2, 0)
        allowed = np.isin(channel, self.traits.channels)
        _require(allowed, "node", f"reads a channel that {self.kind} models lack")
        cells = 3 if self.traits.categorical else 1
        slant = channel == TILTED
        inside = (
            (np.minimum(width, height) >= 0)
            & (x - slant * height >= 0)
            & (y >= 0)
            & (x + cells * width <= self.window[0])
            & (y + cells * height + slant * width <= self.window[1])
        )
        _require(inside, "node", "has a rectangle outside the window")

    def _check_16_bits(self) -> None:
        weights = self.features.weights
        _require(weights == np.rint(weights), "node", "has a weight that is not whole")
        fits = positive_area(self.features) <= MAX_AREA_16
        _require(fits & (np.abs(weights) <= MAX_AREA_16).all(1), "node", "overflows 16 bits")
        whole = (self.thresholds == np.rint(self.thresholds)) & (np.abs(self.thresholds) < 2**15)
        _require(whole, "node", "has a threshold that is not a 16-bit integer")
        _require(np.abs(self.leaves) <= MAX_LEAF_16, "leaf", f"is beyond {MAX_LEAF_16}")
        units = self.leaves * SCORE_UNITS
        _require(units == np.rint(units), "leaf", f"is not a multiple of 1/{SCORE_UNITS}")


def _require(holds: NDArray[np.bool_], element: str, fault: str) -> None:
    """Name the first element, counted along the first axis, for which `holds` is false."""
    if not holds.all():
        raise InputError(f"{element} {np.argwhere(~holds)[0, 0]} {fault}")
