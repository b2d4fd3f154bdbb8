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
from .networks import train_network
from .recipes import CLOSE, LARGE, Augmentation

# Photos are reduced until the smallest box that is searched for has about this many pixels a side.
# If they still have more pixels than that in all, only some of them are used.
DECODED_SIDE, MOST_PIXELS = 32, 250_000_000
# Each photo is searched this often, on slightly different pyramids, for at most so many candidates.
SEARCHES, MOST_CANDIDATES = 4, 400_000
# With `deep`, this takes the place of the last shallow network.
DEEP = replace(LARGE, context=1.25, misplacements=(CLOSE,), batches=600)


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

    deep: whether the last network is a deep one from JAX. The others are shallow.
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
    jitter = jitter or Jitter()
    teacher = lessons.Teacher(examples, Augmentation(jitter, grey=0), seed, threads, progress)
    networks = []
    for course in (lessons.LOCATOR, lessons.FRAMER):
        networks.append(teacher.teach(course, candidates))
        candidates = teacher.passed(networks[-1], candidates)
    if deep:
        networks.append(_train_deep(teacher, candidates, len(classes)))
    else:
        networks.append(teacher.teach(lessons.NAMER, candidates, len(classes)))
    # Each step keeps a part of the log-odds before it, which begin as the cascade's evidence.
    steps = (
        Step(network=0, carry=0.5, floor=lessons.FLOOR, overlap=0.5),
        Step(network=1, mirror=jitter.mirror, carry=0.5, floor=-7, overlap=0.6),
        Step(network=2, mirror=jitter.mirror, carry=0.6, weight=0.4, floor=-8, overlap=0.6),
    )
    overlap = _neighbours_overlap(examples.scenes)
    verifier = Verifier(tuple(networks), steps, classes=tuple(classes), overlap=overlap)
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


def _train_deep(teacher: lessons.Teacher, candidates: Places, classes: int) -> Network:
    """Its negatives are the false candidates that the shallow networks pass on."""
    examples = teacher.examples
    anywhere = lessons.anywhere(examples, np.random.default_rng([teacher.seed, 10]))
    return train_network(
        examples,
        examples.clear_of_objects(Places.join([candidates, anywhere]).by_scene()),
        DEEP,
        teacher.augmentation,
        classes=classes,
        seed=teacher.seed,
        threads=teacher.threads,
        progress=teacher.progress,
    )


def _neighbours_overlap(scenes: Sequence[Scene]) -> float:
    """The IoU above which two detections are one object: more than nearly all labels have."""
    most = []
    for scene in scenes:
        boxes = scene.boxes[~scene.ignore][:1000]
        overlaps = box_overlaps(boxes, boxes, np.zeros(len(boxes), bool)) - np.eye(len(boxes))
        most.append(overlaps.max(1, initial=0))
    return round(float(np.clip(np.quantile(np.concatenate(most), 0.99) + 0.05, 0.3, 0.6)), 2)
