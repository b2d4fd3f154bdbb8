"""The soft cascade of Bourdev and Brandt (2005): every stage adds to one running sum."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..detection.scanner import Scanner
from .mining import Mined, Miner, Negatives
from .photos import Photo
from .positives import make_positives
from .recipes import Jitter, Phase
from .samples import Samples, draw_by_weight
from .stages import StagePolicy, StageSamples

# No stage rejects more than this share of the negatives. Where the classes are far apart, that
# leaves room below the held-out positives for the ones that nobody has seen.
MOST_REJECTED = 0.85
# No stage may cost more than this share of `most_features`. Few stages come near it, since the
# late ones see next to no windows. And no stage loses more of the positives than that for it.
STAGE_BUDGET, MOST_LOST_FOR_COST = 0.08, 0.25
# A negative stands for many like windows, but less so with each stage that has learned only it.
COUNT_DECAY = 0.7
# The share of background windows that the cascade should pass in the end, and the most of its
# remaining positive windows that it may give up for that.
FINAL_FALSE_ALARMS, FINAL_MOST_LOST = 5e-5, 0.15


class SoftStage(StagePolicy[Phase]):
    def mine(self, miner: Miner, old: Negatives) -> tuple[Negatives, Mined | None]:
        """Renew at least a third of the negatives, and keep the hardest of the old ones."""
        state, room = self.state, self.recipe.negatives
        wanted = max(room // 3, min(room - len(old), self.phase.samples))
        if wanted < 1:
            return old, None
        mined = _sweep(
            miner, state.cascade, state.visits, state.acceptance, wanted, self.phase.megapixels
        )
        old = replace(old, log_counts=old.log_counts * COUNT_DECAY)
        spare = max(room - len(mined.negatives), 0)
        kept, _ = draw_by_weight(old.scores + old.log_counts, spare, self.rng)
        return old[kept], mined

    def train(self, trees: int, samples: StageSamples) -> Cascade | None:
        """Go on boosting from the running sums, then choose the rejection threshold."""
        positives, held_out, negatives, fresh = samples
        drawn = [
            self._draw(positives, -positives.scores, self.phase.hard_share),
            self._draw(negatives, negatives.scores + negatives.log_counts, self.recipe.outliers),
        ]
        patches, priors = zip(*drawn, strict=True)
        learners = list(islice(self.boost(patches, priors, trees), trees))
        if not learners:
            return None
        stage = Cascade.join(learners, 0)
        # Negatives that earlier stages learned from would look easier than they are.
        judged = negatives[-fresh:] if fresh >= 100 else negatives
        good, bad = self.sums(stage, held_out), self.sums(stage, judged)
        counts = np.exp(judged.log_counts)
        threshold = rejection_threshold(good, bad, counts, self.phase.caution)
        if (share := self._affordable_share()) < 1:
            needed = np.quantile(bad, 1 - share, weights=counts, method="inverted_cdf")
            threshold = max(threshold, min(needed, np.quantile(good, MOST_LOST_FOR_COST)))
        return replace(stage, stage_thresholds=np.array([threshold], np.float32))

    def _affordable_share(self) -> float:
        """How much of the background this stage may pass, for the next to cost only its part."""
        stages, following = self.recipe.stages, len(self.state.cascade.stage_sizes) + 1
        if self.recipe.most_features is None or following >= len(stages):
            return 1
        phase, trees = stages[following]
        nodes = 2**phase.boost.depth - 1 if phase.boost.learner == "tree" else 1
        affordable = STAGE_BUDGET * self.recipe.most_features / (trees * nodes)
        return float(affordable / max(self.state.acceptance, 1e-12))

    def _draw(
        self, samples: Samples, log_weights: NDArray[np.float64], capped_share: float
    ) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """The patches that carry a class's weight, and weights for them that add up to 1."""
        cap = np.quantile(log_weights, 1 - capped_share)
        capped = -np.logaddexp(0, cap - log_weights)
        chosen, log_counts = draw_by_weight(capped, self.phase.samples, self.rng)
        weights = np.exp(capped[chosen] + log_counts)
        return samples.patches[chosen], weights / weights.sum()


def rejection_threshold(
    good: NDArray[np.float64], bad: NDArray[np.float64], counts: NDArray[np.float64], caution: float
) -> float:
    """The threshold that rejects most negatives, less `caution` times the positives it loses.

    good, bad: the sums of the positives and of the negatives.
    counts: how many windows each negative stands for.
    """
    good, order = np.sort(good), bad.argsort()
    candidates, first = np.unique(bad[order], return_index=True)
    weights = counts[order]
    rejected = (np.cumsum(weights) - weights)[first] / weights.sum()
    lost = good.searchsorted(candidates) / len(good)
    gains = np.minimum(rejected, MOST_REJECTED) - caution * lost
    best = int(gains.argmax())
    return float(candidates[best] if gains[best] > 0 else min(candidates[0], good[0]))


def raise_last_threshold(
    cascade: Cascade, photos: Sequence[Photo], jitter: Jitter, threads: int
) -> Cascade:
    """Raise the last threshold until few background windows of these held-out photos pass.

    Evidence is counted from that threshold. Under a low one, the many poor windows on a texture
    add up to more than the few good ones on a small object.
    """
    miner = Miner(photos, 0, threads)
    windows = make_positives(photos, cascade, jitter, 10_000, 100, (0,), threads)
    good = Samples(windows, np.zeros(len(windows))).through(cascade, threads)
    if not miner.photos or not len(good):
        return cascade
    *earlier, (hit_rate, false_alarms) = cascade.info["stage_rates"]
    mined = _sweep(miner, cascade, 0, false_alarms, wanted=50_000, megapixels=100)
    bad, passing = mined.negatives, mined.acceptance
    if passing <= FINAL_FALSE_ALARMS:
        return cascade
    counts, rejected = np.exp(bad.log_counts), 1 - FINAL_FALSE_ALARMS / passing
    threshold = min(
        np.quantile(bad.scores, rejected, weights=counts, method="inverted_cdf"),
        np.quantile(good.scores, FINAL_MOST_LOST, method="lower"),
    )
    rates = (
        hit_rate * np.mean(good.scores >= threshold),
        passing * np.average(bad.scores >= threshold, weights=counts),
    )
    return replace(
        cascade,
        stage_thresholds=np.append(cascade.stage_thresholds[:-1], threshold),
        info={**cascade.info, "stage_rates": [*earlier, [float(f"{r:.4g}") for r in rates]]},
    )


def _sweep(
    miner: Miner, cascade: Cascade, first: int, acceptance: float, wanted: int, megapixels: float
) -> Mined:
    """Search all of `megapixels`, from visit `first` on, for the `wanted` hardest negatives."""
    visits = range(first, first + miner.visits_for(megapixels, laps=2))
    most = math.ceil(wanted / len(visits))
    return miner.mine(Scanner(cascade, 1), visits, acceptance, most, choices=2000)
