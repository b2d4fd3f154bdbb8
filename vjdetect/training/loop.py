"""The bootstrap loop: mine hard negatives, boost a stage, drop what it rejects, and repeat.

Sung and Poggio (1998) introduced it, and Viola and Jones (2001) built their cascade with it.
`soft.py` and `rated.py` are the two ways to make a stage.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..cascade import Cascade
from ..errors import InputError
from .checkpoint import Checkpoint
from .mining import Miner, Negatives
from .photos import Photo
from .positives import make_positives
from .rated import RatedStage
from .recipes import Phase, RatedPhase, Recipe
from .samples import Samples
from .soft import SoftStage
from .stages import StagePolicy, StageSamples

FEWEST_NEGATIVES = 20
POLICIES: dict[type, type[StagePolicy[Any]]] = {Phase: SoftStage, RatedPhase: RatedStage}


class StageReport(NamedTuple):
    """One finished stage.

    hit_rate: the share of the held-out positive windows that pass all stages so far.
    false_alarm: the share of background windows that do, estimated from the last search.
    """

    stage: int
    stages: int
    trees: int
    positives: int
    negatives: int
    hit_rate: float
    false_alarm: float
    seconds: float


class CascadeTrainer:
    """Training in progress. Each stage draws from a generator of its own, so it can be resumed."""

    def __init__(
        self,
        training: Sequence[Photo],
        held_out: Sequence[Photo],
        recipe: Recipe,
        state: Checkpoint,
        seed: int,
        threads: int,
    ) -> None:
        self.recipe, self.state, self.seed, self.threads = recipe, state, seed, threads
        cascade = state.cascade
        self.miner = Miner(training, seed, threads, recipe.jitter.harsh)

        def windows(photos: Sequence[Photo], count: int, stream: int) -> Samples:
            patches = make_positives(
                photos, cascade, recipe.jitter, count, recipe.copies, (seed, stream), threads
            )
            return Samples(patches, np.zeros(len(patches)))

        positives = windows(training, recipe.positives, 3)
        if not len(positives):
            raise InputError(
                "no labelled object is large enough for a {}x{} window".format(*cascade.window)
            )
        unseen = windows(held_out, min(recipe.positives, 30_000), 4)
        unseen = unseen if len(unseen) else positives
        self.mean_positive = positives.patches[:: len(positives) // 20_000 + 1].mean(0)
        self._all_held_out = len(unseen)
        patches = self.miner.cut_again(cascade, state.places)
        negatives = Negatives(patches, np.zeros(len(patches)), state.places, state.log_counts)
        self.samples = self._survivors(StageSamples(positives, unseen, negatives), cascade)

    def run(self, finished: Callable[[StageReport], None], false_alarm_goal: float = 0) -> str:
        """Train the remaining stages, call `finished` after each, and say why it ended."""
        stages = self.recipe.stages
        for index in range(len(self.state.cascade.stage_sizes), len(stages)):
            started, first_visit = time.perf_counter(), self.state.visits
            phase, trees = stages[index]
            rng = np.random.default_rng([self.seed, 5, index])
            policy = POLICIES[type(phase)](self.state, self.recipe, phase, rng, self.threads)

            self._add_hard_negatives(policy)
            counts = len(self.samples.positives), len(self.samples.negatives)
            if counts[1] < FEWEST_NEGATIVES and not index:
                return "the backgrounds are too flat"
            if counts[1] < FEWEST_NEGATIVES:
                return "it ran out of negatives: next to nothing in the backgrounds still passes"
            if index and self.state.acceptance < false_alarm_goal:
                return f"the false-alarm rate, {self.state.acceptance:.2g}, is below the goal"

            stage = policy.train(trees, self.samples)
            if stage is None:
                return "no feature tells the remaining negatives from the positives"

            rates = self._append(stage, first_visit)
            size, seconds = len(stage.tree_sizes), time.perf_counter() - started
            finished(StageReport(index + 1, len(stages), size, *counts, *rates, seconds))
            if not len(self.samples.positives) or not len(self.samples.held_out):
                return "no positives are left"
        return f"all {len(stages)} stages are trained"

    def _add_hard_negatives(self, policy: StagePolicy[Any]) -> None:
        kept, mined = policy.mine(self.miner, self.samples.negatives)
        if mined is not None:
            negatives = Negatives.join([kept, mined.negatives])
            self.samples = self.samples._replace(negatives=negatives, fresh=len(mined.negatives))
            visits = self.state.visits + mined.visits
            self.state = replace(self.state, visits=visits, acceptance=mined.acceptance)

    def _survivors(self, samples: StageSamples, stages: Cascade) -> StageSamples:
        positives = held_out = samples.positives.through(stages, self.threads)
        if samples.held_out is not samples.positives:
            held_out = samples.held_out.through(stages, self.threads)
        return StageSamples(positives, held_out, samples.negatives.through(stages, self.threads))

    def _append(self, stage: Cascade, first_visit: int) -> tuple[float, float]:
        """Add the stage, drop the samples that it rejects, and return the cascade's two rates."""
        before = self.samples.negatives
        self.samples = self._survivors(self.samples, stage)
        after = self.samples.negatives
        recent = min(first_visit, before.places[-1, 0])
        counts = [np.exp(n.log_counts[n.places[:, 0] >= recent]).sum() for n in (before, after)]
        acceptance = float(self.state.acceptance * counts[1] / counts[0])
        rates = len(self.samples.held_out) / self._all_held_out, acceptance
        cascade = Cascade.join([self.state.cascade, stage])
        history = [*cascade.info.get("stage_rates", ()), [float(f"{r:.4g}") for r in rates]]
        self.state = replace(
            self.state,
            cascade=replace(cascade, info={**cascade.info, "stage_rates": history}),
            acceptance=acceptance,
            places=after.places,
            log_counts=after.log_counts,
        )
        return rates
