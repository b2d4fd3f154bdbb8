"""`AdaBoost`: the boosting loop as a scikit-learn classifier of any numeric matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ..errors import InputError, require_number
from ..threads import thread_count
from .booster import Booster, Round
from .conventions import as_input_errors
from .importance import split_gains
from .options import MAX_BINS, BoostOptions
from .thresholds import Encoding, between_values, encode, equal_widths
from .variants import LEAST_ERROR

# Up to this many rows, every threshold is tried.
EXACT_ROWS = 2048


class Learner(NamedTuple):
    """A fitted weak learner, as a tree. A stump has one node.

    features, thresholds: (nodes,) a row goes left when `row[feature] < threshold`.
    children: (nodes, 2) left and right. Above 0: a later node. Otherwise: leaf `-child`.
    leaves: (nodes + 1,) from left to right: what the learner adds to the score.
    """

    features: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    children: NDArray[np.int64]
    leaves: NDArray[np.float64]

    @property
    def parity(self) -> int:
        """Of a stump: 1 if high values speak for the second class, -1 if low ones, else 0."""
        return int(np.sign(self.leaves[-1] - self.leaves[0]))

    def scores(self, matrix: NDArray) -> NDArray[np.float64]:
        """(rows,) each row's leaf."""
        places = np.where(matrix[:, self.features[0]] < self.thresholds[0], *self.children[0])
        while len(rows := np.flatnonzero(places > 0)):
            nodes = places[rows]
            right = matrix[rows, self.features[nodes]] >= self.thresholds[nodes]
            places[rows] = self.children[nodes, right.view(np.uint8)]
        return self.leaves[-places]


class AdaBoost(ClassifierMixin, BaseEstimator):
    """Boosting for two classes. For more, use scikit-learn's one-vs-rest or one-vs-one.

    Args:
        variant: "discrete", "real", "gentle" or "logit".
        learner: "stump" (a threshold and a parity), "bins" (one column's range in equal parts,
            with a prediction for each) or "tree".
        n_rounds: The most learners to add. Fitting ends sooner after a perfect learner, or before
            one that is no better than chance.
        depth: The most tests from a tree's root to a leaf, up to 10.
        bins: The parts of a "bins" learner, up to 256.
        shrinkage: A factor on every learner, up to 1.
        smoothing: The share of the total weight that is added to both classes in a leaf, which
            pulls light leaves towards 0. "discrete" does not use it.
        max_bins: A column with more distinct values than this is binned by its quantiles, and is
            then cut only between bins. By default nothing is binned up to 2,048 rows, and with
            more rows the limit is 256.
        threads: None is one for each core. They change no result, and nothing is random.

    Attributes:
        learners_: Each round's learner as a tree, with `features`, `thresholds`, `children` and
            `leaves`. A row goes left when its value is below the threshold.
        errors_: Each learner's weighted error, e.
        votes_: 0.5 ln((1 - e) / e) for "discrete". Otherwise 1, as the leaves hold the confidence.
        normalisers_: Z, the factor by which each round lowered the loss.
        training_errors_: The error of all learners so far, weighted by `sample_weight`.
        bounds_: The product of the Zs so far, which the training error never exceeds. It is the
            exponential loss, or for "logit" the logistic loss in bits.
        feature_importances_: Each column's share of the variance of the learners' outputs. The
            shares add up to 1, or are all 0 if no learner tells any rows apart.
        stop_reason_: "n_rounds", "perfect" (the last learner made no error, and its vote takes e
            as 1e-10) or "chance" (the next learner was no better than chance, and was left out).
        classes_: The two classes, in order.
        n_features_in_: The number of columns.
    """

    def __init__(
        self,
        variant: str = "discrete",
        learner: str = "stump",
        n_rounds: int = 50,
        *,
        depth: int = BoostOptions.depth,
        bins: int = BoostOptions.bins,
        shrinkage: float = BoostOptions.shrinkage,
        smoothing: float = BoostOptions.smoothing,
        max_bins: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.variant = variant
        self.learner = learner
        self.n_rounds = n_rounds
        self.depth = depth
        self.bins = bins
        self.shrinkage = shrinkage
        self.smoothing = smoothing
        self.max_bins = max_bins
        self.threads = threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the rows of X, their classes y, and initial weights on any scale."""
        options, threads = self._options(), thread_count(self.threads)
        matrix = self._as_matrix(X, reset=True)
        if y is None:
            raise InputError("AdaBoost requires y to be passed, but the target y is None")
        labels = _as_labels(y)
        if len(labels) != len(matrix):
            raise InputError(f"X has {len(matrix):,} rows, but y has {len(labels):,} labels")
        weights = _weights(sample_weight, len(matrix))
        if not weights.all():  # A row without weight must not even move a threshold.
            matrix, labels, weights = (part[weights > 0] for part in (matrix, labels, weights))
        self.classes_ = _two_classes(labels)
        if self.learner == "bins":
            encoding = encode(matrix, equal_widths, self.bins, threads)
        else:
            bins = self.max_bins or (EXACT_ROWS if len(matrix) <= EXACT_ROWS else MAX_BINS)
            encoding = encode(matrix, between_values, bins, threads)
        positive = labels == self.classes_[1]
        unused = np.random.default_rng(0)  # These options draw nothing.
        booster = Booster(encoding.binned, positive, weights, options, unused, threads)
        rounds, self.stop_reason_ = _boost(booster, self.n_rounds)
        self._record(rounds, encoding)
        return self

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """(rows,) the sum of the learners: half the log-odds of `classes_[1]`."""
        matrix = self._checked(X)
        return sum((learner.scores(matrix) for learner in self.learners_), np.zeros(len(matrix)))

    def predict(self, X: ArrayLike) -> NDArray:
        """(rows,) the second class where the score is above 0, else the first."""
        return self._classes(self.decision_function(X))

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """(rows, 2) the probability of each class. Boosting makes them too sure in time."""
        return _probabilities(self.decision_function(X))

    def staged_decision_function(self, X: ArrayLike) -> Iterator[NDArray[np.float64]]:
        """`decision_function` after each round."""
        matrix = self._checked(X)
        scores = np.zeros(len(matrix))
        for learner in self.learners_:
            scores += learner.scores(matrix)
            yield scores.copy()

    def staged_predict(self, X: ArrayLike) -> Iterator[NDArray]:
        """`predict` after each round."""
        return map(self._classes, self.staged_decision_function(X))

    def staged_predict_proba(self, X: ArrayLike) -> Iterator[NDArray[np.float64]]:
        """`predict_proba` after each round."""
        return map(_probabilities, self.staged_decision_function(X))

    def staged_score(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Iterator[float]:
        """The accuracy after each round."""
        labels = _as_labels(y)
        weights = _weights(sample_weight, len(labels))
        for predicted in self.staged_predict(X):
            yield float(np.average(predicted == labels, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _options(self) -> BoostOptions:
        require_number("n_rounds", self.n_rounds, 1, 10**9, whole=True)
        for name, least in (("max_bins", 2), ("threads", 1)):
            if (value := getattr(self, name)) is not None:
                require_number(name, value, least, 10**9, whole=True)
        names = ("variant", "learner", "depth", "bins", "shrinkage", "smoothing")
        return BoostOptions(**{name: getattr(self, name) for name in names})

    def _record(self, rounds: list[Round], encoding: Encoding) -> None:
        _, columns, thresholds = encoding
        self.learners_ = [
            Learner(columns[features], thresholds[features, cuts], children, leaves)
            for features, cuts, children, leaves in (record.tree for record in rounds)
        ]
        self.errors_ = np.array([record.error for record in rounds])
        self.votes_ = np.array([record.vote for record in rounds])
        self.normalisers_ = np.array([record.z for record in rounds])
        self.training_errors_ = np.array([record.training_error for record in rounds])
        self.bounds_ = np.array([record.bound for record in rounds])
        gains = np.zeros(self.n_features_in_)
        for learner, record in zip(self.learners_, rounds, strict=True):
            np.add.at(gains, learner.features, split_gains(record.tree, record.leaf_weights))
        self.feature_importances_ = gains / (gains.sum() or 1)

    def _checked(self, rows: ArrayLike) -> NDArray:
        check_is_fitted(self, "learners_")
        return self._as_matrix(rows, reset=False)

    def _as_matrix(self, rows: ArrayLike, *, reset: bool) -> NDArray:
        floats = [np.float64, np.float32]
        with as_input_errors():
            matrix = validate_data(self, rows, reset=reset, dtype=floats, ensure_all_finite=False)
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise InputError(f"X has NaN or infinity, first at row {row}, column {column}")
        return matrix

    def _classes(self, scores: NDArray) -> NDArray:
        return self.classes_[(scores > 0).astype(np.intp)]


def _boost(booster: Booster, count: int) -> tuple[list[Round], str]:
    """Up to `count` rounds, and why they ended."""
    rounds: list[Round] = []
    while len(rounds) < count:
        if (record := booster.step()) is None:
            return rounds, "chance"
        rounds.append(record)
        if record.error < LEAST_ERROR and record.training_error == 0:
            return rounds, "perfect"
    return rounds, "n_rounds"


def _probabilities(scores: NDArray) -> NDArray[np.float64]:
    return np.exp(-np.logaddexp(0, np.outer(scores, [2, -2])))


def _as_labels(labels: ArrayLike) -> NDArray:
    with as_input_errors():
        return column_or_1d(labels, warn=True)


def _weights(given: ArrayLike | None, rows: int) -> NDArray[np.float64]:
    with as_input_errors():
        weights = np.ones(rows) if given is None else np.asarray(given, np.float64)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, not ({rows},)")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("sample_weight must be finite and not negative, and not all weights zero")
    return weights


def _two_classes(labels: NDArray) -> NDArray:
    """The classes, in order. Parts of these messages are what scikit-learn's checks look for."""
    if any(label is None or label != label or label in (np.inf, -np.inf) for label in set(labels)):
        raise InputError("y has a missing label, NaN or infinity")
    with as_input_errors():  # Labels of mixed types cannot be sorted.
        classes = np.unique(labels)
    if len(classes) == 1:
        raise InputError(f"y has only one class with any weight, {classes[0]}; it needs two")
    if len(classes) > 2 and labels.dtype.kind == "f" and (classes % 1).any():
        raise InputError("y is continuous; it must hold two classes")
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. For {len(classes)} classes, wrap AdaBoost "
            "in scikit-learn's OneVsRestClassifier or OneVsOneClassifier"
        )
    return classes
