"""Choosing the score from which a class is reported. Scores are log-odds here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import OptionError, require_number
from ..evaluation.curves import trace_curve
from ..evaluation.matching import FALSE, HIT

Floats = NDArray[np.float64]
# A detection near a threshold counts partly on each side of it, over about this distance.
BLUR = 0.4
# The results of all classes together count for each class as much as this many objects of its own.
POOLED_OBJECTS = 10
# Thresholds whose F1 is this near the best are as good.
TIE = 0.003
# Where many are as good, the threshold stays this near the weak objects, since backgrounds that
# nobody has seen will score higher than those that were held out.
MOST_SLACK = 1.5


@dataclass(frozen=True)
class Aim:
    """What a threshold is for. With neither field, it is the best balance of precision and recall.

    precision: the least share of each class's detections that are right.
    false_positives: the most in a picture, on average, of all classes together.
    """

    precision: float | None = None
    false_positives: float | None = None

    def __post_init__(self) -> None:
        if self.precision is not None and self.false_positives is not None:
            raise OptionError("ask for a precision or for a number of false positives, not both")
        if self.precision is not None:
            require_number("the precision", self.precision, 0.01, 1)
        if self.false_positives is not None:
            require_number("the number of false positives", self.false_positives, 0, 10**6)


class Ranking(NamedTuple):
    """The detections of one class on the held-out photos, and its number of objects there.

    outcomes: HIT, FALSE or IGNORED. photos: the index of each detection's photo.
    """

    log_odds: Floats
    outcomes: NDArray[np.int8]
    photos: NDArray[np.intp]
    objects: int

    def scores(self, outcome: int) -> Floats:
        return self.log_odds[self.outcomes == outcome]


def choose_thresholds(rankings: Sequence[Ranking], aim: Aim, pictures: int) -> list[float]:
    """A threshold for each class. `pictures` is how many could have shown a false positive."""
    if aim.false_positives is not None:
        shares = np.array([each.objects + 1 for each in rankings])
        allowed = aim.false_positives * pictures * shares / shares.sum()
        return [_within_budget(*pair) for pair in zip(rankings, allowed + 1e-9, strict=True)]
    balanced = _balanced(rankings)
    if aim.precision is None:
        return balanced
    pairs = zip(rankings, balanced, strict=True)
    return [_at_precision(each, aim.precision, usual) for each, usual in pairs]


def _within_budget(ranking: Ranking, allowed: float) -> float:
    """Just above the first false positive too many, and not far below the weak objects."""
    hits, false = ranking.scores(HIT), -np.sort(-ranking.scores(FALSE))
    bar = false[int(allowed)] + 0.001 if len(false) > int(allowed) else -7.0
    return float(max(bar, np.quantile(hits, 0.03) - MOST_SLACK) if len(hits) else bar)


def _at_precision(ranking: Ranking, precision: float, usual: float) -> float:
    """The threshold of most recall that reaches the precision, or else comes nearest to it."""
    curve = trace_curve(ranking.log_odds, ranking.outcomes, ranking.objects)
    if not curve.hits.any():
        return usual
    reached = curve.precision >= min(precision, curve.precision.max())
    point = int(np.argmax(curve.hits * reached))
    score, below = curve.thresholds[point], curve.thresholds[point + 1 :].max(initial=-np.inf)
    return float(max((score + below) / 2, score - MOST_SLACK))


def _balanced(rankings: Sequence[Ranking]) -> list[float]:
    """The thresholds of best F1, on counts that no one detection and no one photo decides."""
    every = np.concatenate([each.log_odds for each in rankings])
    objects = np.array([[each.objects] for each in rankings])
    if not len(every):
        return [0.0] * len(rankings)
    grid = np.linspace(every.min() - 2 * MOST_SLACK, every.max(), 400)
    hits = np.array([_counts(each, HIT, grid).sum(0) for each in rankings])
    false = np.array([_without_worst_photo(_counts(each, FALSE, grid)) for each in rankings])
    share = POOLED_OBJECTS / max(objects.sum(), 1)
    hits, false, objects = (each + share * each.sum(0) for each in (hits, false, objects))
    thresholds = []
    for f1 in 2 * hits / (hits + false + objects + 1e-9):
        low, high = grid[f1 >= f1.max() - TIE][[0, -1]]
        thresholds.append(float(max((low + high) / 2, high - MOST_SLACK)))
    return thresholds


def _counts(ranking: Ranking, outcome: int, grid: Floats) -> Floats:
    """(photos, grid) how many detections with this outcome pass each threshold, blurred."""
    chosen = ranking.outcomes == outcome
    cells = np.zeros((ranking.photos.max(initial=0) + 1, len(grid)))
    np.add.at(cells, (ranking.photos[chosen], grid.searchsorted(ranking.log_odds[chosen])), 1)
    return np.asarray(cells @ (1 + np.tanh((grid[:, None] - grid) / (2 * BLUR))) / 2)


def _without_worst_photo(counts: Floats) -> Floats:
    """The sum over photos, in which the worst counts for little more than the next.

    A photo whose objects were not labelled would otherwise push the threshold above all objects.
    """
    if len(counts) < 3:
        return np.asarray(counts.sum(0))
    second = np.partition(counts, -2, 0)[-2]
    return np.asarray(np.minimum(counts, second + 1).sum(0))
