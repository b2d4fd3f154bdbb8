"""What the shallow networks learn from: the cascades' own candidates, and misplaced labels."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...detection.verification import boxes_of, corrected, places_of
from ...evaluation.matching import box_overlaps
from ...kernels.limits import ASPECT, LOGIT, SHIFT, TURN
from ...threads import run_tasks
from ...verifier import Network
from .augmentation import augment
from .examples import MOST_OVERLAP, Examples, Places
from .networks import look
from .recipes import Augmentation, Misplacement
from .shallow import BACKGROUND, UNCLEAR, Lessons, ShallowRecipe, fit_network

PATCHES_PER_TASK = 512
# A candidate with lower log-odds after the first step goes no further.
FLOOR = -4.0


@dataclass(frozen=True)
class Course:
    """A network, and its lessons.

    candidates: the most that are taken from the step before.
    misplaced: how many copies of the labelled boxes are added, for each way to misplace them.
    background, found: below the first IoU with a label a place is background, and from the
        second it is the object.
    """

    network: ShallowRecipe
    candidates: int
    misplaced: tuple[tuple[Misplacement, int], ...]
    background: float
    found: float


# The first network drops most candidates, and moves the rest onto their objects.
LOCATOR = Course(
    network=ShallowRecipe(
        size=24, context=1.5, filters=16, components=128, class_units=48, box_units=80, epochs=12
    ),
    candidates=30_000,
    misplaced=((Misplacement(shift=0.13, scale=0.2, turn=2), 15_000),),
    background=0.3,
    found=0.4,
)
_CLOSE = (
    (Misplacement(shift=0.05, scale=0.08, turn=2), 25_000),
    (Misplacement(shift=0.2, scale=0.25, turn=2), 8000),
)
# The second frames them better. It sees their surroundings, and is kept too simple to learn the
# slips in the labels by heart.
FRAMER = Course(
    network=ShallowRecipe(
        size=32,
        context=1.4,
        filters=32,
        components=160,
        class_units=64,
        box_units=96,
        epochs=8,
        whitening=0.15,
        penalty=0.2,
    ),
    candidates=25_000,
    misplaced=_CLOSE,
    background=0.45,
    found=0.55,
)
# The third names them, by their details.
NAMER = replace(
    FRAMER,
    network=ShallowRecipe(
        size=36, context=1.1, filters=32, components=256, class_units=128, box_units=64, epochs=12
    ),
)
# Places anywhere in the photos, for the backgrounds that the cascades have learned by heart.
ANYWHERE = 3000
# No object is shown more often than this, so that a small set trains quickly.
MOST_COPIES = 150


@dataclass(frozen=True)
class Teacher:
    """Fits shallow networks to these examples."""

    examples: Examples
    augmentation: Augmentation
    seed: int
    threads: int
    progress: Callable[[str], None]

    def teach(self, course: Course, candidates: Places, classes: int = 0) -> Network:
        """A network that tells so many classes apart, or only objects from background."""
        examples, size = self.examples, course.network.size
        rng = np.random.default_rng([self.seed, 8, size])
        chosen = candidates.take(rng.permutation(len(candidates.owners))[: course.candidates])
        copies = min(MOST_COPIES * len(examples.owners) / sum(n for _, n in course.misplaced), 1)
        parts = [chosen, anywhere(examples, rng)]
        parts += [_misplaced(examples, how, int(n * copies), rng) for how, n in course.misplaced]
        places = Places.join(parts)
        lessons = make_lessons(examples, places, course, self.augmentation, rng, self.threads)
        if not classes:
            lessons = lessons._replace(classes=np.minimum(lessons.classes, 0))
        count = len(lessons.classes)
        self.progress(f"fitting a shallow network to {count:,} patches of {size}x{size}")
        return fit_network(lessons, course.network, classes, self.seed, self.threads)

    def passed(self, network: Network, candidates: Places) -> Places:
        """The candidates that a network would pass on, or nearly so, as it moves them."""
        outputs = look(network, self.examples, *candidates, self.threads)
        moved = candidates._replace(places=corrected(candidates.places, outputs))
        return moved.take(outputs[:, LOGIT] >= FLOOR - 1)


def _misplaced(
    examples: Examples, how: Misplacement, count: int, rng: np.random.Generator
) -> Places:
    objects = rng.choice(len(examples.owners), count, p=examples.weights / examples.weights.sum())
    spreads = 0, how.shift, how.shift, how.scale, how.scale / 2, np.radians(how.turn)
    moves = rng.normal(0, spreads, (count, TURN + 1)).astype(np.float32)
    return Places(examples.owners[objects], corrected(examples.places[objects], moves))


def anywhere(examples: Examples, rng: np.random.Generator) -> Places:
    owners = rng.choice(np.flatnonzero(~examples.is_crop), ANYWHERE)
    places = rng.choice(examples.places, ANYWHERE)
    places[:, :2] = rng.random((ANYWHERE, 2)) * examples.sizes[owners]
    places[:, 2:4] *= np.exp(rng.normal(0, 0.3, (ANYWHERE, 1)))
    return Places(owners, places)


def make_lessons(
    examples: Examples,
    found: Places,
    course: Course,
    augmentation: Augmentation,
    rng: np.random.Generator,
    threads: int,
) -> Lessons:
    """Cut a patch at each place, and compare the place with the labels."""
    owners, places = found.take(rng.permutation(len(found.owners)))
    classes, corrections = _answers(examples, owners, places, course)
    if augmentation.jitter.mirror:
        mirrored = rng.random(len(places)) < 0.5
        places[mirrored, 2] *= -1
        corrections[mirrored, 0] *= -1
    size, context, seed = course.network.size, course.network.context, int(rng.integers(2**63))
    patches = examples.octaves.cut(places, size, context, owners)

    def task(index: int) -> None:
        some = patches[index * PATCHES_PER_TASK :][:PATCHES_PER_TASK:2]
        own, grey = np.random.default_rng([seed, index]), np.zeros(len(some), bool)
        some[:] = augment(some.astype(np.float32), grey, augmentation, context, own)

    run_tasks(task, -(-len(patches) // PATCHES_PER_TASK), threads)
    return Lessons(patches, classes, corrections)


def _answers(
    examples: Examples, owners: NDArray[np.intp], places: NDArray[np.float64], course: Course
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    classes = np.full(len(places), BACKGROUND)
    corrections = np.full((len(places), ASPECT + 1 - SHIFT.start), np.nan, np.float32)
    order = owners.argsort(kind="stable")
    starts = owners[order].searchsorted(np.arange(1, len(examples.scenes)))
    for scene, own in zip(examples.scenes, np.split(order, starts), strict=True):
        if not len(scene.boxes):
            continue
        overlaps = box_overlaps(boxes_of(places[own]), scene.boxes, scene.crowd)
        excused = (overlaps[:, scene.ignore] > MOST_OVERLAP).any(1) | scene.is_crop
        overlaps[:, scene.ignore] = 0
        nearest, fit = overlaps.argmax(1), overlaps.max(1)
        near = fit >= course.background
        kinds = [fit >= course.found, near | excused], [scene.classes[nearest], UNCLEAR]
        classes[own] = np.select(*kinds, BACKGROUND)
        truths, seen = places_of(scene.boxes[nearest[near]]), places[own[near]]
        shifts = (truths[:, :2] - seen[:, :2]) / seen[:, 2:4]
        changes = np.log(truths[:, 2:4] / seen[:, 2:4]) @ [[0.5, 0.5], [0.5, -0.5]]
        corrections[own[near]] = np.hstack([shifts, changes])
    return classes, corrections
