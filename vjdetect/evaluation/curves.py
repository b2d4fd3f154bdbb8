"""Hits and false positives as the threshold falls, and the figures read from them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .matching import FALSE, HIT

RECALL_LEVELS = np.linspace(0, 1, 101)


class Curve(NamedTuple):
    """Running totals at each distinct score, best first: tied detections enter together."""

    thresholds: NDArray[np.float64]
    hits: NDArray[np.float64]
    false_positives: NDArray[np.float64]
    objects: int

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.hits / max(self.objects, 1)

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.hits / np.maximum(self.hits + self.false_positives, 1)

    def average_precision(self) -> float:
        """COCO's: the best precision at or beyond each of 101 levels of recall, averaged."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        places = np.searchsorted(self.recall, RECALL_LEVELS)
        return float(envelope[places[places < len(envelope)]].sum() / len(RECALL_LEVELS))

    def best_balance(self) -> int | None:
        """The point of best F1, the harmonic mean of precision and recall; None with no hit."""
        if not self.hits.any():
            return None
        return int(np.argmax(self.hits / (self.hits + self.false_positives + self.objects)))

    def plain_threshold(self, point: int) -> float:
        """A threshold of few digits that reports exactly the detections up to a point."""
        score = float(self.thresholds[point])
        below = self.thresholds[point + 1 :].max(initial=-np.inf)
        middle = (score + below) / 2 if np.isfinite(below) else score - abs(score) / 100
        short = (round(float(middle), digits) for digits in range(2, 16))
        return next((value for value in short if below < value <= score), score)

    def rates(self, budgets: ArrayLike) -> NDArray[np.float64]:
        """The best recall with no more false positives than each budget."""
        places = np.searchsorted(self.false_positives, budgets, side="right")
        return np.concatenate([[0.0], self.recall])[places]


def _ranking(scores: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The order of falling score, and the places in it where a run of equal scores ends."""
    order = np.argsort(-scores, kind="stable")
    return order, np.flatnonzero(np.diff(scores[order], append=-np.inf))


def trace_curve(
    scores: ArrayLike, outcomes: ArrayLike, objects: int, credits: ArrayLike | None = None
) -> Curve:
    """The curve of detections in any order. `credits` replaces the 1 that each hit is worth."""
    scores, outcomes = np.asarray(scores, np.float64), np.asarray(outcomes)
    gains = outcomes == HIT if credits is None else np.asarray(credits)
    order, ends = _ranking(scores)
    hits = np.cumsum(gains[order], dtype=np.float64)
    false = np.cumsum(outcomes[order] == FALSE, dtype=np.float64)
    return Curve(scores[order][ends], hits[ends], false[ends], objects)


def average_precision(scores: ArrayLike, outcomes: ArrayLike, objects: int) -> float:
    """Average precision of detections with these outcomes, given the number of objects."""
    return trace_curve(scores, outcomes, objects).average_precision()


def draw_pictures(
    pictures: int, resamples: int, rng: np.random.Generator
) -> Iterator[NDArray[np.float64]]:
    """Efron's bootstrap: how many copies of each picture a set drawn with replacement holds.

    Whole pictures are drawn because the objects in one picture fail together.
    """
    for _ in range(resamples):
        drawn = rng.integers(pictures, size=pictures)
        yield np.bincount(drawn, minlength=pictures).astype(np.float64)


def resampler(
    scores: NDArray[np.float64],
    outcomes: NDArray[np.int8],
    pictures: NDArray[np.intp],
    objects: NDArray[np.intp],
) -> Callable[[NDArray[np.float64]], Curve]:
    """A function from the copies of each picture to the curve of that set.

    pictures: (detections,) the picture that each is in. objects: (pictures,) counts.
    A curve has only the points where a hit enters, which are all that its figures depend on.
    """
    ranked = np.unique(-scores[outcomes == HIT])
    # A detection counts from the first point whose threshold is no higher than its score.
    points = np.searchsorted(ranked, -scores)
    hit, false = outcomes == HIT, (outcomes == FALSE) & (points < len(ranked))
    kinds = [(points[kind], pictures[kind]) for kind in (hit, false)]

    def curve(copies: NDArray[np.float64]) -> Curve:
        hits, false_positives = (
            np.bincount(point, copies[picture], len(ranked)).cumsum(dtype=np.float64)
            for point, picture in kinds
        )
        return Curve(-ranked, hits, false_positives, int((objects * copies).sum()))

    return curve
