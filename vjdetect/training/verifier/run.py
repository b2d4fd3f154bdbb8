"""From finished cascades and their photos to a model with a verifier."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...cascade import Cascade
from ...detection.pyramid import MAX_ENLARGEMENT
from ...detection.search import Search, Sizes
from ...detection.verification import places_of
from ...evaluation.matching import box_overlaps
from ...formats.images import to_grey
from ...threads import run_tasks
from ...verifier import Network, Step, Verifier
from ..photos import Photo
from ..recipes import Jitter
from . import lessons
from .examples import Examples, Places, Scene, read_scene
from .networks import pass_on, train_network
from .recipes import LARGE, SMALL, Augmentation

# Photos are reduced until the smallest box that is searched for has about this many pixels a side.
# If they still have more pixels than that in all, only some of them are used.
DECODED_SIDE, MOST_PIXELS = 32, 250_000_000
# Each photo is searched this often, on slightly different pyramids, for at most so many candidates.
SEARCHES, MOST_CANDIDATES = 4, 400_000
DEEP_RECIPES = replace(SMALL, batches=600), replace(LARGE, batches=500)
DEEP_STEPS = Step(network=0, floor=-5, overlap=0.5), Step(network=1, floor=-7, overlap=0.6)


def add_verifier(
    cascade: Cascade,
    others: Sequence[Cascade],
    training: Sequence[Photo],
    *,
    deep: bool,
    classes: Sequence[str] = (),
    jitter: Jitter | None = None,
    seed: int = 0,
    threads: int = 1,
    progress: Callable[[str], None] = lambda line: None,
) -> Cascade:
    """The cascade, with networks that judge what it and the `others` propose. It is not calibrated.

    deep: whether all layers are learned, by JAX, or only the last two, by scikit-learn.
    classes: the names among which it chooses, as the photos' labels give them.
    """
    rng, cascades = np.random.default_rng([seed, 9]), [cascade, *others]
    shrink = max(min(each.default_min_size() for each in cascades) / DECODED_SIDE, 1)
    photos = _affordable(training, shrink, rng)

    def read(index: int) -> Scene:
        photo = photos[index]
        return read_scene(photo, shrink=shrink, is_crop=photo.is_bare_crop, classes=classes)

    examples = Examples(run_tasks(read, len(photos), threads), least_size=6)
    candidates = _propose(cascades, photos, examples.scenes, seed, threads)
    augmentation = Augmentation(jitter or Jitter(), grey=0)
    train = _train_deep if deep else lessons.train_shallow
    networks = train(
        examples,
        candidates,
        augmentation,
        classes=len(classes),
        seed=seed,
        threads=threads,
        progress=progress,
    )
    verifier = Verifier(
        tuple(networks),
        DEEP_STEPS if deep else lessons.STEPS,
        classes=tuple(classes),
        overlap=_neighbours_overlap(examples.scenes),
    )
    return replace(cascade, verifier=verifier, proposers=tuple(others))


def _affordable(photos: Sequence[Photo], shrink: float, rng: np.random.Generator) -> list[Photo]:
    """As many photos as fit in memory, drawn so that each class and the backgrounds have some."""
    kinds = [(photo.source, *photo.labels[:1]) for photo in photos]
    sizes = {kind: kinds.count(kind) for kind in set(kinds)}
    order = (rng.random(len(photos)) * np.sqrt([sizes[kind] for kind in kinds])).argsort()
    areas = np.array([math.prod(photo.size) for photo in photos]) / int(shrink) ** 2
    count = max(np.count_nonzero(areas[order].cumsum() <= MOST_PIXELS), 1)
    return [photos[index] for index in sorted(order[:count])]


def _propose(
    cascades: Sequence[Cascade],
    photos: Sequence[Photo],
    scenes: Sequence[Scene],
    seed: int,
    threads: int,
) -> Places:
    """The cascades' candidates, true and false, in the scenes of these photos."""
    searches = [Search(cascade, 1) for cascade in cascades]

    def visit(index: int) -> Places:
        scene, rng = scenes[index], np.random.default_rng([seed, 6, index])
        grey, factor = to_grey(scene.pixels), photos[index].size[0] / scene.pixels.shape[1]
        boxes = [np.zeros((0, 4))]
        for search in searches * SEARCHES * (not scene.is_crop):
            scan = search.cascade.scan
            least = search.cascade.default_min_size() * scan.scale_factor ** rng.uniform(-0.5, 0.5)
            least = max(least / factor, min(search.cascade.box) / MAX_ENLARGEMENT)
            sizes = Sizes(least, (scan.max_size or math.inf) / factor)
            boxes.append(search.propose(grey, sizes).boxes)
        places = places_of(rng.permutation(np.vstack(boxes))[: MOST_CANDIDATES // len(scenes)])
        return Places(np.full(len(places), index), places)

    return Places.join(run_tasks(visit, len(scenes), threads))


def _train_deep(
    examples: Examples,
    candidates: Places,
    augmentation: Augmentation,
    *,
    classes: int,
    seed: int,
    threads: int,
    progress: Callable[[str], None],
) -> Sequence[Network]:
    """Each network learns from the hard negatives of the one before."""
    anywhere = lessons.anywhere(examples, np.random.default_rng([seed, 10]))
    negatives = Places.join([candidates, anywhere])
    negatives = examples.clear_of_objects(negatives.take(negatives.owners.argsort(kind="stable")))
    networks: list[Network] = []
    for recipe in DEEP_RECIPES:
        if networks:
            negatives = pass_on(networks[-1], examples, negatives, 2 * recipe.negatives, threads)
        networks.append(
            train_network(
                examples,
                negatives,
                recipe,
                augmentation,
                classes=classes,
                seed=seed,
                threads=threads,
                progress=progress,
            )
        )
    return networks


def _neighbours_overlap(scenes: Sequence[Scene]) -> float:
    """The IoU above which two detections are one object: more than nearly all labels have."""
    most = []
    for scene in scenes:
        boxes = scene.boxes[~scene.ignore][:1000]
        overlaps = box_overlaps(boxes, boxes, np.zeros(len(boxes), bool)) - np.eye(len(boxes))
        most.append(overlaps.max(1, initial=0))
    return round(float(np.clip(np.quantile(np.concatenate(most), 0.99) + 0.05, 0.3, 0.6)), 2)
