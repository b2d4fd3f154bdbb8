"""Making a verifier's scores mean something, on photos that its networks have not seen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from ...cascade import Cascade, score_to_odds
from ...detection.network import ColourOctaves
from ...detection.search import Search, Sizes
from ...detection.verification import Candidates, Verification, boxes_of, corrected
from ...evaluation.matching import box_overlaps
from ...formats.images import to_grey
from ...kernels.limits import LOGIT
from ...verifier import Step
from .examples import MOST_OVERLAP, Scene

# A candidate whose IoU with an object is at least this has found it.
LEAST_OVERLAP = 0.45
# With fewer candidates of either kind, a step keeps the weights that it has.
FEWEST = 20
OBJECT, BACKGROUND, UNCLEAR = 1, 0, -1


class Outcomes(NamedTuple):
    """The log-odds of the detections on objects and of the false ones, each from the best down."""

    hits: NDArray[np.float64]
    false: NDArray[np.float64]
    objects: int


def fit_steps(cascade: Cascade, scenes: Sequence[Scene], threads: int = 1) -> Cascade:
    """Make the log-odds after each step true ones, by logistic regression (Platt 1999)."""
    verifier, search = cascade.verifier, Search(cascade, threads)
    assert verifier
    octaves = [ColourOctaves([scene.pixels]) for scene in scenes]
    clusters = (search.propose(to_grey(scene.pixels), Sizes()) for scene in scenes)
    left = [Candidates.proposed(c.boxes, c.angles, c.evidence) for c in clusters]
    for index, step in enumerate(verifier.steps):
        look = Verification(verifier, threads).look
        outputs = [look(step, o, each.places) for o, each in zip(octaves, left, strict=True)]
        boxes = (boxes_of(corrected(c.places, o)) for c, o in zip(left, outputs, strict=True))
        kinds = np.concatenate(list(map(_kinds, boxes, scenes)))
        before = np.concatenate([each.log_odds for each in left])
        step = _fitted(step, np.column_stack([before, np.concatenate(outputs)[:, LOGIT]]), kinds)
        verifier = replace(
            verifier, steps=(*verifier.steps[:index], step, *verifier.steps[index + 1 :])
        )
        advance = Verification(verifier).advance
        left = [advance(index, *pair) for pair in zip(left, outputs, strict=True)]
    return replace(cascade, verifier=verifier)


def outcomes_of(cascade: Cascade, scenes: Sequence[Scene], threads: int = 1) -> Outcomes:
    """Search the scenes at the model's own settings, but with no threshold."""
    search, hits, false = Search(cascade, threads), [], []
    for scene in scenes:
        found = search.find(scene.pixels, to_grey(scene.pixels), Sizes(), (0,), 0)
        log_odds = np.log(score_to_odds(found.scores))
        false.append(log_odds[_kinds(found.boxes, scene) == BACKGROUND])
        on = box_overlaps(found.boxes, scene.boxes, scene.crowd)[:, ~scene.ignore] >= LEAST_OVERLAP
        hits.append(np.where(on, log_odds[:, None], -np.inf).max(0, initial=-np.inf))
    best, worst = (-np.sort(-np.concatenate(part)) for part in (hits, false))
    return Outcomes(best[np.isfinite(best)], worst, len(best))


def _kinds(boxes: NDArray[np.float64], scene: Scene) -> NDArray[np.int64]:
    overlaps = box_overlaps(boxes, scene.boxes, scene.crowd)
    on_object = (overlaps[:, ~scene.ignore] >= LEAST_OVERLAP).any(1)
    clear = (overlaps <= MOST_OVERLAP).all(1) & (not scene.is_crop)
    return np.select([on_object, clear], [OBJECT, BACKGROUND], UNCLEAR)


def _fitted(step: Step, inputs: NDArray[np.float64], kinds: NDArray[np.int64]) -> Step:
    if min(np.sum(kinds == OBJECT), np.sum(kinds == BACKGROUND)) < FEWEST:
        return step
    model = LogisticRegression().fit(inputs[kinds != UNCLEAR], kinds[kinds != UNCLEAR])
    carry, weight, bias = (round(float(v), 4) for v in (*model.coef_[0], *model.intercept_))
    return replace(step, carry=carry, weight=weight, bias=bias)
