"""The boosting loop (Freund and Schapire, 1997). What differs by variant is in `variants`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..kernels.boosting import apply_leaves, assign_leaves, draw_rows, sum_leaves
from ..threads import run_tasks
from .binning import Binned
from .learners import Draw, Grower, Tree
from .options import BoostOptions
from .variants import BY_NAME, LEAST_ERROR

__all__ = ["BoostOptions", "Booster", "Round", "Tree"]

# Samples that one task sends down a tree.
CHUNK = 1 << 14


class Round(NamedTuple):
    """One weak learner and its record.

    error: the weight of the samples on which the learner's sign is wrong.
    vote: 0.5 ln((1 - error) / error) for "discrete". Otherwise 1: the leaves carry the confidence.
    z: the factor by which the loss fell. For the exponential loss, it renormalises the weights.
    training_error: the share of the initial weight that the sum of all learners gets wrong.
    bound: the product of the Zs, which is the loss; the training error cannot exceed it.
    leaf_weights: the weight of the samples in each leaf.
    """

    tree: Tree
    error: float
    vote: float
    z: float
    training_error: float
    bound: float
    leaf_weights: list[float]


class Booster:
    """Adds one weak learner at each `step`.

    labels: (samples,) true for a positive.
    weights: (samples,) initial weights, on any scale.
    scores: (samples,) the sum of each sample's leaves so far.
    """

    def __init__(
        self,
        binned: Binned,
        labels: ArrayLike,
        weights: ArrayLike,
        options: BoostOptions,
        rng: np.random.Generator,
        threads: int = 1,
    ) -> None:
        self.labels = np.array(labels, bool)
        priors = np.asarray(weights, np.float64)
        if priors.ndim != 1 or priors.shape != self.labels.shape:
            raise InputError(f"{self.labels.size} labels do not match {priors.size} weights")
        if not (0 < priors.sum() < np.inf and priors.min() >= 0):
            raise InputError("weights must be finite, not negative and not all zero")
        self.options, self.rng, self.threads = options, rng, threads
        self._priors = priors / priors.sum()
        self.weights = self._priors.copy()
        self.scores = np.zeros(len(priors))
        self.bound = 1.0
        self._variant = BY_NAME[options.variant](options.smoothing)
        self._leaves = np.empty(len(priors), np.int32)
        self._rows = np.empty((2, len(priors) + 1), np.int32)
        self._masses = np.empty(self._rows.shape)
        self.rebin(binned)

    def rebin(self, binned: Binned) -> None:
        """Go on with other features of the same samples."""
        if binned.samples != len(self.labels):
            raise InputError(f"{binned.samples} samples do not match {len(self.labels)} labels")
        self.binned = binned
        self._grower = Grower(binned, self.options, self._variant.criteria, self.threads)

    def step(self) -> Round | None:
        """Add a learner, or return None if it is no better than chance or rounds to 0."""
        tree = self._grower.grow(self._variant.prepare(self._draw()), self.rng)
        self._assign(tree)
        sums = sum_leaves(self._leaves, self.labels, self.weights, len(tree.leaves))
        error = float(sums.min(axis=1).sum())
        if error > 0.5 - LEAST_ERROR:
            return None
        vote = self._variant.vote(error)
        predictions = self._variant.predictions(sums, self._leaves, self.weights)
        values = self.options.shrinkage * vote * predictions
        if quantum := self.options.quantum:
            values = np.rint(values / quantum) * quantum
        if not values.any():
            return None
        z, training_error = self._apply(values, sums)
        self.bound *= z
        tree = tree._replace(leaves=values)
        return Round(tree, error, vote, z, training_error, self.bound, sums.sum(axis=1).tolist())

    def _draw(self) -> Draw:
        options, rows, masses = self.options, self._rows, self._masses
        floor, step, phase = 0.0, 1e-100, 0.5
        if options.trim < 1:
            rising = np.sort(self.weights)
            floor = rising[np.searchsorted(np.cumsum(rising), 1 - options.trim)]
        if options.samples is not None and options.samples < len(self.weights):
            step, phase = 1 / options.samples, self.rng.random()
        counts = draw_rows(self.weights, self.labels, floor, step, phase, rows, masses)
        return Draw(rows, masses, np.array([[0, counts[0]], [0, counts[1]]]))

    def _assign(self, tree: Tree) -> None:
        codes, features, cuts = self.binned.as_ordered(tree.features, tree.cuts)

        def assign_chunk(chunk: int) -> None:
            leaves = self._leaves[chunk * CHUNK : (chunk + 1) * CHUNK]
            assign_leaves(codes, features, cuts, tree.children, chunk * CHUNK, leaves)

        run_tasks(assign_chunk, -(-len(self._leaves) // CHUNK), self.threads)

    def _apply(self, values: NDArray, sums: NDArray) -> tuple[float, float]:
        """Update the scores and the weights. Returns Z and the training error."""
        factors = np.exp(np.outer(values, [1, -1]))
        z = float((sums * factors).sum())
        training_error = apply_leaves(
            self._leaves, self.labels, values, factors / z, self._priors, self.weights, self.scores
        )
        self.weights, z = self._variant.reweigh(
            self.weights, z, self._priors, self.labels, self.scores
        )
        return z, training_error
