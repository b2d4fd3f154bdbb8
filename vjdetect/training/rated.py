"""The stages of Viola and Jones (2001): each starts afresh, and grows until it meets two rates."""

import math
from itertools import islice

import numpy as np

from ..cascade import Cascade
from ..detection.scanner import Scanner
from .mining import FEWEST_VISITS, Mined, Miner, Negatives
from .recipes import RatedPhase
from .stages import StagePolicy, StageSamples


class RatedStage(StagePolicy[RatedPhase]):
    def mine(self, miner: Miner, old: Negatives) -> tuple[Negatives, Mined | None]:
        """Replace the negatives that the last stage rejected, with a few from each picture."""
        state, wanted = self.state, self.recipe.negatives - len(old)
        if wanted < 1:
            return old, None
        visits = miner.visits_for(self.phase.megapixels, laps=8)
        most = math.ceil(wanted / min(visits, 4 * FEWEST_VISITS))
        scanner, rounds = Scanner(state.cascade, 1), []
        for first in range(state.visits, state.visits + visits, FEWEST_VISITS):
            some = range(first, first + FEWEST_VISITS)
            rounds.append(miner.mine(scanner, some, state.acceptance, most))
            if sum(len(each.negatives) for each in rounds) >= wanted:
                break
        mined = Mined.join(rounds)
        return old, mined._replace(negatives=mined.negatives[:wanted])

    def train(self, trees: int, samples: StageSamples) -> Cascade | None:
        """Add learners until, at the threshold that keeps the hit rate, few negatives pass."""
        rates, held_out, negatives = self.phase.rates, samples.held_out, samples.negatives
        # The newest negatives measure the false alarms, since no stage has learned from them.
        spare = int(rates.validation * len(negatives))
        learned, judged = (negatives[:-spare], negatives[-spare:]) if spare else (negatives,) * 2
        patches = samples.positives.patches, learned.patches
        weights = [np.full(len(part), 1 / len(part)) for part in patches]
        weights[0] *= rates.emphasis
        learners: list[Cascade] = []
        good, bad, threshold = np.zeros(len(held_out)), np.zeros(len(judged)), 0.0
        for learner in islice(self.boost(patches, weights, rates.refresh), trees):
            learners.append(learner)
            good += self.sums(learner, held_out)
            bad += self.sums(learner, judged)
            lost = int((1 - rates.hit_rate) * len(good))
            threshold = np.partition(good, lost)[lost]
            if np.mean(bad >= threshold - 1e-5) <= rates.false_alarm:
                break
        return Cascade.join(learners, threshold) if learners else None
