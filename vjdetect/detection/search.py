"""One model on one picture: from its cascade's clusters to scored detections."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade, odds_to_score
from ..kernels.candidates import BOX, CLUSTER, HEIGHT, OUTPUT, POINTS, TILT, WIDTH
from ..threads import WORTH_A_THREAD, run_tasks
from .detections import Detections
from .network import ColourOctaves
from .verification import Candidates, Verification
from .windows import Clusters, Sizes, SlidingWindow, joined

__all__ = ["Search", "Sizes"]

# A verifier's scores hold as they are for a box that fits this many times into the picture, as a
# face of 24 pixels does into a web photo. A smaller one has more places to be seen in by chance.
USUAL_PLACES = 400
# The chances of a false positive grow with these powers of the number of angles and of sizes.
ANGLE_POWER, DENSITY_POWER = 0.7, 0.25
# Windows whose IoU is higher make one candidate, for a verifier that is yet to be trained.
CLUSTER_OVERLAP = 0.4
# Above this, log-odds grow only by their logarithm, so that clear objects do not all score 1.
SURE = 8


class Search:
    """A model, ready to run. Threads may share it."""

    def __init__(self, cascade: Cascade, threads: int) -> None:
        self.cascade, self._threads, verifier = cascade, threads, cascade.verifier
        self._windows = [SlidingWindow(each, threads) for each in (cascade, *cascade.proposers)]
        self.default_min_size = min(each.cascade.default_min_size() for each in self._windows)
        self.verification = verifier and Verification(verifier, threads)
        self._classes = np.array(cascade.classes, np.str_)

    def find(
        self,
        pixels: NDArray[np.uint8],
        grey: NDArray[np.uint8],
        sizes: Sizes,
        angles: Sequence[float],
        threshold: float,
        area: int | None = None,
    ) -> Detections:
        """The objects that score at least `threshold`, with boxes that may reach past the edge.

        area: that of a larger search of which this is a part, and by which it is scored.
        """
        if self.verification:
            if self._threads > 1 and grey.size >= WORTH_A_THREAD:
                jobs = partial(self.propose, grey, sizes, angles), partial(ColourOctaves, [pixels])
                done: list[Any] = run_tasks(lambda job: jobs[job](), 2, 2)
                clusters, octaves = done
            else:
                clusters, octaves = self.propose(grey, sizes, angles), ColourOctaves([pixels])
            return self._verify(octaves, clusters, sizes, angles, threshold, area or grey.size)
        boxes, evidence, counts, tilts = self._windows[0].merge(grey, sizes, angles)
        scores = evidence / (evidence + self.cascade.scan.evidence)
        kept = np.count_nonzero(scores >= threshold)
        nothing = np.zeros((kept, 0, 2)), np.zeros(kept, np.str_)
        return Detections(boxes[:kept], scores[:kept], tilts[:kept], counts[:kept], *nothing)

    def propose(
        self, grey: NDArray[np.uint8], sizes: Sizes, angles: Sequence[float] = (0,)
    ) -> Clusters:
        """The verifier's candidates. Each cascade and each angle has its own."""
        verifier = self.cascade.verifier
        overlap = verifier.steps[0].overlap if verifier else CLUSTER_OVERLAP
        least = verifier.min_evidence if verifier else 0
        parts = [w.propose(grey, sizes, a, overlap, least) for w in self._windows for a in angles]
        return Clusters(*joined(parts))

    def _verify(
        self,
        octaves: ColourOctaves,
        clusters: Clusters,
        sizes: Sizes,
        angles: Sequence[float],
        threshold: float,
        area: int,
    ) -> Detections:
        assert self.verification
        verifier = self.verification.verifier
        proposed = Candidates.proposed(clusters.boxes, clusters.angles, clusters.evidence)
        tried = clusters.angles if len(angles) > 1 else None
        candidates, outputs = self.verification.run(octaves, proposed, tried)
        rows, log_odds = candidates.rows, candidates.log_odds
        labels = np.zeros(len(rows), np.str_)
        if verifier.classes:
            logits = outputs[rows[:, OUTPUT].astype(np.intp), verifier.class_outputs]
            best = logits.argmax(1)
            labels, log_odds = self._classes[best], _class_log_odds(log_odds, logits)
            log_odds += np.take(verifier.class_biases, best) if verifier.class_biases else 0
        if verifier.search_penalty:
            areas = rows[:, WIDTH] * rows[:, HEIGHT]
            places = np.maximum(area / USUAL_PLACES / areas, 1)
            density = max(self._windows[0].density(sizes), 1)
            chances = places * (len(angles) ** ANGLE_POWER * density**DENSITY_POWER)
            log_odds = log_odds - verifier.search_penalty * np.log(chances)

        scores = odds_to_score(
            np.exp(np.minimum(log_odds, SURE)) * np.maximum(log_odds - SURE + 1, 1)
        )
        order = (-scores).argsort(kind="stable")[: np.count_nonzero(scores >= threshold)]
        rows = rows.take(order, 0)
        origins = rows[:, CLUSTER].astype(np.intp)
        tilts = clusters.angles[origins]
        if len(angles) > 1:
            nearness = np.cos(rows[:, TILT, None] - np.radians(angles))
            tilts = np.array(angles, np.float64)[nearness.argmax(1)]
        boxes = rows[:, BOX:POINTS].copy()
        landmarks = rows[:, POINTS:].copy().reshape(len(rows), verifier.landmarks, 2)
        return Detections(
            boxes, scores[order], tilts, clusters.counts[origins], landmarks, labels[order]
        )


def _class_log_odds(
    log_odds: NDArray[np.float64], logits: NDArray[np.float32]
) -> NDArray[np.float64]:
    """That there is an object, and that it is of the likeliest class."""
    rivals = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64).sum(1) - 1
    with np.errstate(divide="ignore"):
        return np.asarray(-np.logaddexp(np.log1p(rivals) - log_odds, np.log(rivals)))
