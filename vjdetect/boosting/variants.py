"""The variants of boosting. Each is a small object that the loop in `booster` asks.

Scores are half log-odds in every variant: the probability of a positive is 1 / (1 + e^(-2 score)).
"""

import numpy as np
from numpy.typing import NDArray

from ..kernels.histograms import ERROR, NORMALISER, SQUARES, TIE
from .learners import Draw

# An error closer than this to 0 or to a half counts as perfect or as chance.
LEAST_ERROR = 1e-10
# LogitBoost's limit on the working response, the largest that its authors recommend.
MAX_RESPONSE = 4


class Variant:
    """What the variants share: the exponential loss, and leaves that carry their own confidence."""

    # What a split minimises above a tree's last level, and on it.
    criteria: tuple[int, int]

    def __init__(self, smoothing: float) -> None:
        self.smoothing = smoothing

    def prepare(self, draw: Draw) -> Draw:
        """The rows and weights on which the next learner is chosen."""
        return draw

    def vote(self, error: float) -> float:
        """A factor on all the leaves of a learner with this weighted error."""
        return 1.0

    def predictions(self, sums: NDArray, leaves: NDArray, weights: NDArray) -> NDArray:
        """What each leaf says.

        sums: (leaves, 2) the weight of the negatives and of the positives in each leaf.
        leaves, weights: (samples,) the leaf that each sample falls in, and its weight.
        """
        raise NotImplementedError

    def reweigh(
        self, weights: NDArray, z: float, priors: NDArray, labels: NDArray, scores: NDArray
    ) -> tuple[NDArray, float]:
        """The next weights, and the factor by which the loss fell.

        `weights` and `z` are those of the exponential loss, which the loop updates as it scores.
        """
        return weights, z


class Discrete(Variant):
    """Freund and Schapire (1997): every leaf says +1 or -1, and the learner has one vote."""

    # The error is blind to a split that pays only further down, and Gini's index is not.
    criteria = SQUARES, ERROR

    def vote(self, error: float) -> float:
        return 0.5 * float(np.log((1 - error) / max(error, LEAST_ERROR)))

    def predictions(self, sums: NDArray, leaves: NDArray, weights: NDArray) -> NDArray:
        negative, positive = sums.T + self.smoothing
        return np.where(positive > negative + TIE, 1.0, -1.0)


class Real(Variant):
    """Schapire and Singer (1999): a leaf says half the log-odds of the weight in it."""

    criteria = NORMALISER, NORMALISER

    def predictions(self, sums: NDArray, leaves: NDArray, weights: NDArray) -> NDArray:
        negative, positive = sums.T + self.smoothing
        return 0.5 * np.log(positive / negative)


class Gentle(Variant):
    """Friedman, Hastie and Tibshirani (2000): a leaf says the weighted mean of its labels."""

    criteria = SQUARES, SQUARES

    def predictions(self, sums: NDArray, leaves: NDArray, weights: NDArray) -> NDArray:
        negative, positive = sums.T + self.smoothing
        return (positive - negative) / (positive + negative)


class Logit(Variant):
    """Friedman, Hastie and Tibshirani (2000): a leaf takes a Newton step on the logistic loss."""

    criteria = SQUARES, SQUARES

    def __init__(self, smoothing: float) -> None:
        super().__init__(smoothing)
        self._loss = 1.0
        # The loss's second derivative over its first. At a score of 0, all samples have the same.
        self._curvature: NDArray = np.array([0.5])

    def prepare(self, draw: Draw) -> Draw:
        # A Newton step needs sums of slopes and of curvatures. With every row in both lists,
        # these are the lists' difference and sum, just as they are for Gentle AdaBoost.
        rows, masses, (negatives, positives) = draw.rows, draw.masses, draw.spans[:, 1]
        drawn = np.concatenate([rows[0, :negatives], rows[1, :positives]])
        slopes = np.concatenate([-masses[0, :negatives], masses[1, :positives]])
        curvatures = np.abs(slopes) * self._curvature.take(drawn, mode="clip")
        rows[:, : len(drawn)] = drawn
        masses[:, : len(drawn)] = (curvatures - slopes) / 2, (curvatures + slopes) / 2
        return Draw(rows, masses, np.array([[0, len(drawn)]] * 2))

    def predictions(self, sums: NDArray, leaves: NDArray, weights: NDArray) -> NDArray:
        negative, positive = sums.T + self.smoothing
        curvature = np.bincount(leaves, weights * self._curvature, len(sums))
        return 0.5 * (positive - negative) / (curvature + 2 * self.smoothing)

    def reweigh(
        self, weights: NDArray, z: float, priors: NDArray, labels: NDArray, scores: NDArray
    ) -> tuple[NDArray, float]:
        """A sample weighs the probability of the wrong class. The loss is in bits."""
        margins = np.where(labels, 2.0, -2.0) * scores
        odds = np.exp(-margins.clip(-500, 500))
        wrong = odds / (1 + odds)
        weights = priors * wrong
        self._curvature = np.maximum(1 - wrong, 1 / MAX_RESPONSE)
        z = float((priors * np.log1p(odds)).sum() / np.log(2)) / self._loss
        self._loss *= z
        return weights / weights.sum(), z


BY_NAME: dict[str, type[Variant]] = {
    "discrete": Discrete,
    "real": Real,
    "gentle": Gentle,
    "logit": Logit,
}
