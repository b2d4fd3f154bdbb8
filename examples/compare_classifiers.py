"""Compare our AdaBoost with scikit-learn's classifiers, on the same Haar features of patches.

By default the patches are scikit-image's 100 faces and 100 other things. With --data they are
Caltech's web faces, and windows of the same photos that the `paper` model's first stages take for
faces. Each figure is a mean over 5x2 cross-validation in which no photo is on both sides. No
classifier is tuned, and times are CPU time on one thread.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.data import lfw_subset
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from vjdetect import AdaBoost, HaarFeatures, InputError, load_model
from vjdetect.boosting.options import VARIANTS
from vjdetect.cli.options import print_table
from vjdetect.detection.pyramid import pyramid_levels
from vjdetect.detection.scanner import Scanner
from vjdetect.evaluation.matching import box_overlaps
from vjdetect.formats.annotations import read_annotations
from vjdetect.training.mining import MOST_OVERLAP
from vjdetect.training.photos import Photo
from vjdetect.training.positives import make_positives
from vjdetect.training.recipes import NO_JITTER

# These stages let through about one background window in a thousand.
MINING_STAGES = 12


class Patches(NamedTuple):
    """pixels: (n, height, width). is_face, photos: (n,); a photo is a number."""

    pixels: NDArray[Any]
    is_face: NDArray[np.bool_]
    photos: NDArray[np.int64]


def bundled_patches() -> Patches:
    """Their sources are not recorded, so each counts as a photo."""
    return Patches(lfw_subset(), np.arange(200) < 100, np.arange(200))


def false_alarms(scanner: Scanner, photo: Photo, count: int, rng: np.random.Generator) -> NDArray:
    """Up to `count` windows that pass the cascade and are clear of every label."""
    cascade, picture = scanner.cascade, photo.picture
    grey = picture.read_grey()
    plan = scanner.plan(grey.shape, pyramid_levels(grey.shape, cascade))
    pixels = plan.octaves.build(grey)
    hits = scanner.scan_octaves(pixels, plan, cascade.scan.min_deviation)
    clear = (box_overlaps(hits.boxes, picture.boxes, picture.crowd) <= MOST_OVERLAP).all(1)
    places = rng.permutation(np.column_stack(hits[:3])[clear])[:count]
    return plan.octaves.cut(pixels, plan.levels, places, cascade.window)


def caltech_patches(data: Path, count: int) -> Patches:
    """From each of `count` photos its faces, and as many hard non-faces."""
    pictures = read_annotations(data / "caltech-web-faces" / "faces.csv").pictures
    scanner = Scanner(load_model("paper").first_stages(MINING_STAGES), 1)
    rng = np.random.default_rng(0)
    parts = []
    for number in rng.permutation(len(pictures))[:count]:
        photo = Photo(pictures[number], 0, pictures[number].read_grey().shape[::-1])
        faces = make_positives([photo], scanner.cascade, NO_JITTER, len(photo.objects), 1, (0,), 1)
        pixels = np.concatenate([faces, false_alarms(scanner, photo, len(faces), rng)])
        parts.append((pixels, np.arange(len(pixels)) < len(faces), np.full(len(pixels), number)))
    return Patches(*map(np.concatenate, zip(*parts, strict=True)))


def classifiers(rounds: int) -> dict[str, Any]:
    """Those that care about the scale of a feature get it standardised."""
    learners = [*((variant, "stump") for variant in VARIANTS), ("real", "bins"), ("real", "tree")]
    scaled = {
        "linear discriminant": [LinearDiscriminantAnalysis("lsqr", shrinkage="auto")],
        # A covariance for each class takes far more patches than there are features.
        "quadratic discriminant, 30 components": [
            PCA(30, random_state=0),
            QuadraticDiscriminantAnalysis(),
        ],
        "perceptron": [Perceptron(random_state=0)],
        "multilayer perceptron": [MLPClassifier(random_state=0)],
        "SVM, linear": [LinearSVC(C=0.01, random_state=0)],
        "SVM, polynomial": [SVC(kernel="poly", coef0=1)],
        "SVM, RBF": [SVC()],
    }
    return {
        **{
            f"AdaBoost, {variant}, {learner}": AdaBoost(variant, learner, rounds, threads=1)
            for variant, learner in learners
        },
        "decision tree": DecisionTreeClassifier(random_state=0),
        "bagging, 10 trees": BaggingClassifier(random_state=0),
        "naive Bayes": GaussianNB(),
        **{name: make_pipeline(StandardScaler(), *steps) for name, steps in scaled.items()},
    }


def five_by_two(patches: Patches) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Five times, halve the photos, and let each half train once and test once."""
    for seed in range(5):
        yield from StratifiedGroupKFold(2, shuffle=True, random_state=seed).split(*patches)


def trial(
    classifier: Any, matrix: NDArray[Any], is_face: NDArray[np.bool_], train: NDArray, test: NDArray
) -> tuple[float, float, float]:
    """The error, the seconds to train, and the seconds to classify a patch."""
    known, unknown = matrix[train], matrix[test]
    started = time.process_time()
    fitted = clone(classifier).fit(known, is_face[train])
    trained = time.process_time()
    error = np.mean(fitted.predict(unknown) != is_face[test])
    return error, trained - started, (time.process_time() - trained) / len(test)


def rows(patches: Patches, features: int, rounds: int) -> Iterator[list[str]]:
    # The features are drawn blindly, so computing them for all patches at once gives nothing away.
    transformer = HaarFeatures(max_features=features, normalise=True, threads=1)
    matrix = transformer.fit_transform(patches.pixels).astype(np.float64)
    folds = list(five_by_two(patches))
    for name, classifier in classifiers(rounds).items():
        if isinstance(classifier, AdaBoost):  # Loading its kernels is not training.
            trial(clone(classifier).set_params(n_rounds=1), matrix, patches.is_face, *folds[0])
        results = np.array([trial(classifier, matrix, patches.is_face, *fold) for fold in folds])
        error, training, each = results.mean(0) * (100, 1e3, 1e6)
        spread = 100 * results[:, 0].std(ddof=1)
        yield [name, f"{error:.1f} ± {spread:.1f}", f"{training:.0f}", f"{each:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="the folder of public data sets")
    add("--photos", type=int, default=1000, help="taken from --data (default: 1000)")
    add("--features", type=int, default=400, help="drawn from all Haar features (default: 400)")
    add("--rounds", type=int, default=200, help="of AdaBoost (default: 200)")
    options = parser.parse_args()
    if min(options.photos, options.features) < 100 or options.rounds < 1:
        parser.error("it takes at least 100 photos, 100 features and 1 round")
    try:
        patches = (
            caltech_patches(options.data, options.photos) if options.data else bundled_patches()
        )
    except (InputError, OSError) as error:
        raise SystemExit(str(error)) from None
    faces, photos = patches.is_face.sum(), len(set(patches.photos))
    title = f"{faces:,} faces and {len(patches.is_face) - faces:,} others, from {photos:,} photos"
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        header = ["classifier", "error, % ± deviation", "training, ms", "a patch, µs"]
        print_table(title, header, list(rows(patches, options.features, options.rounds)))


if __name__ == "__main__":
    main()
