"""What the two kinds of cascade share: boosting weak learners on windows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..boosting.booster import Booster
from ..cascade import Cascade
from ..detection.patches import score_patches
from .checkpoint import Checkpoint
from .mining import Mined, Miner, Negatives
from .pool import bin_features, draw_features
from .recipes import Recipe, Stages
from .samples import Samples

PhaseType = TypeVar("PhaseType", bound=Stages)


class StageSamples(NamedTuple):
    """The windows that pass the cascade so far. The last `fresh` negatives are newly mined."""

    positives: Samples
    held_out: Samples
    negatives: Negatives
    fresh: int = 0


@dataclass
class StagePolicy(ABC, Generic[PhaseType]):
    """How one stage gets its negatives, its learners and its threshold.

    state: training so far, which this stage adds to.
    """

    state: Checkpoint
    recipe: Recipe
    phase: PhaseType
    rng: np.random.Generator
    threads: int

    @abstractmethod
    def mine(self, miner: Miner, old: Negatives) -> tuple[Negatives, Mined | None]:
        """The old negatives to keep, and the new ones if a search was needed."""

    @abstractmethod
    def train(self, trees: int, samples: StageSamples) -> Cascade | None:
        """The stage, or None if no feature is better than chance."""

    def sums(self, stage: Cascade, samples: Samples) -> NDArray[np.float64]:
        """The score with which each sample ends `stage`."""
        return score_patches(stage, samples.patches, self.threads, samples.scores)[1]

    def boost(
        self, classes: Sequence[NDArray[Any]], weights: Sequence[NDArray[Any]], refresh: int
    ) -> Iterator[Cascade]:
        """One weak learner after another, each as a cascade of its own.

        classes, weights: of the positive windows, then of the negative ones.
        refresh: learners between fresh pools of features.
        """
        blank, phase, rng = self.state.cascade.first_stages(0), self.phase, self.rng
        patches = np.concatenate(classes)
        labels = np.arange(len(patches)) < len(classes[0])
        quantum = 1 / blank.traits.score_units if blank.traits.integer else 0
        options, booster = replace(phase.boost, quantum=quantum), None
        while True:
            features = draw_features(
                blank.kind, blank.window, self.recipe.family, phase.gradients, phase.pool, rng
            )
            pool = bin_features(blank.kind, features, patches, rng, self.threads)
            if booster is None:
                priors = np.concatenate(weights)
                booster = Booster(pool.binned, labels, priors, options, rng, self.threads)
            else:
                booster.rebin(pool.binned)
            for _ in range(refresh):
                if (step := booster.step()) is None:
                    return
                tree = step.tree
                yield replace(
                    blank,
                    features=pool.features[tree.features],
                    **pool.tests(tree.features, tree.cuts),
                    children=tree.children.astype(np.int32),
                    tree_sizes=np.array([len(tree.features)], np.int32),
                    leaves=tree.leaves.astype(np.float32),
                    stage_sizes=np.array([1], np.int32),
                    stage_thresholds=np.array([0], np.float32),
                )
