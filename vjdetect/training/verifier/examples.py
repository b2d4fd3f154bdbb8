"""The colour photos that a verifier learns from, their objects, and the cascade's mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...detection.network import ColourOctaves
from ...detection.search import Search, Sizes
from ...detection.verification import boxes_of, places_of
from ...detection.windows import joined
from ...evaluation.matching import box_overlaps
from ...formats.images import to_grey
from ...threads import run_tasks
from ..photos import Photo

# A place that overlaps a labelled box by more than this is no negative.
MOST_OVERLAP = 0.25


@dataclass(frozen=True, eq=False)
class Scene:
    """A decoded photo and its n labelled boxes, in its own pixels.

    landmarks: (n, 5 or 0, 2). classes: (n,) the index of each box's class.
    source: sources share the positives by the square root of their size.
    is_crop: it shows an object and next to nothing around it.
    """

    pixels: NDArray[np.uint8]
    boxes: NDArray[np.float64]
    ignore: NDArray[np.bool_]
    crowd: NDArray[np.bool_]
    landmarks: NDArray[np.float64]
    classes: NDArray[np.intp]
    source: int = 0
    is_crop: bool = False


def read_scene(
    photo: Photo,
    *,
    shrink: float,
    is_crop: bool,
    landmarks: NDArray[np.float64] | None = None,
    classes: Sequence[str] = (),
) -> Scene:
    """Decode a photo in colour, reduced by a whole factor of at most `shrink`."""
    picture, count = photo.picture, len(photo.picture.boxes)
    pixels, factor = photo.read(shrink, grey=False)
    points = np.zeros((count, 0, 2)) if landmarks is None else landmarks / factor
    indices = np.array([classes.index(n) if n in classes else 0 for n in picture.labels], np.intp)
    labels = picture.boxes / factor, picture.ignore, picture.crowd, points, indices
    return Scene(pixels, *labels, photo.source, is_crop)


class Places(NamedTuple):
    """Places, such as those that hold no object, and the scene of each."""

    owners: NDArray[np.intp]
    places: NDArray[np.float64]

    def take(self, chosen: NDArray[Any]) -> "Places":
        return Places(self.owners[chosen], self.places[chosen])

    @staticmethod
    def join(parts: Sequence["Places"]) -> "Places":
        return Places(*joined(parts))

    def by_scene(self) -> "Places":
        """In order of scene, as `Examples.clear_of_objects` needs them."""
        return self.take(self.owners.argsort(kind="stable"))


class Examples:
    """Scenes, ready to have patches cut from them, and a table of their objects.

    least_size: an object with a shorter side than this is not learned from.
    """

    def __init__(self, scenes: Sequence[Scene], least_size: float) -> None:
        self.scenes, self.octaves = scenes, ColourOctaves([scene.pixels for scene in scenes])
        self.sizes = np.array([scene.pixels.shape[1::-1] for scene in scenes])
        self.is_grey = np.array([scene.pixels.ndim == 2 for scene in scenes])
        self.is_crop = np.array([scene.is_crop for scene in scenes])

        def column(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(scene, name) for scene in scenes])

        owners = np.repeat(np.arange(len(scenes)), [len(scene.boxes) for scene in scenes])
        boxes = column("boxes")
        usable = ~column("ignore") & ((boxes[:, 2:].min(1) >= least_size) | self.is_crop[owners])
        self.owners, self.classes = owners[usable], column("classes")[usable]
        self.landmarks = column("landmarks")[usable]
        self.places = places_of(boxes[usable], _tilts(self.landmarks))
        # A crop counts half, since it shows nothing of what surrounds an object.
        sources = np.array([scene.source for scene in scenes])[self.owners]
        _, groups, counts = np.unique(
            np.column_stack([sources, self.classes]),
            axis=0,
            return_inverse=True,
            return_counts=True,
        )
        self.weights = counts[groups] ** -0.5 / (1 + self.is_crop[self.owners])

    def mine(
        self, search: Search, turned: bool, seed: int, threads: int, shrink: float = 1
    ) -> Places:
        """The cascade's false candidates, in each scene as it is and at one more size and angle.

        shrink: by how much the scenes were reduced.
        """
        least = max(search.cascade.finest_side, search.cascade.default_min_size() / max(shrink, 1))

        def visit(index: int) -> NDArray[np.float64]:
            scene, rng = self.scenes[index], np.random.default_rng([seed, 6, index])
            if scene.is_crop:
                return np.zeros((0, 5))
            grey = to_grey(scene.pixels)
            angle = rng.choice([90, 180, -90, rng.uniform(-60, 60)]) if turned else 0
            found = [
                search.propose(grey, Sizes(least * factor), [turn])
                for factor, turn in ((rng.uniform(0.8, 1), 0), (rng.uniform(1, 1.3), angle))
            ]
            return np.vstack([places_of(c.boxes, np.radians(c.angles)) for c in found])

        parts = run_tasks(visit, len(self.scenes), threads)
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return self.clear_of_objects(Places(owners, np.concatenate(parts)))

    def clear_of_objects(self, found: Places) -> Places:
        """Of places in order of scene, those that lie on no labelled box."""
        clear = np.ones(len(found.owners), bool)
        starts = found.owners.searchsorted(np.arange(len(self.scenes) + 1))
        for scene, start, end in zip(self.scenes, starts, starts[1:], strict=False):
            if len(scene.boxes) and end > start:
                overlaps = box_overlaps(boxes_of(found.places[start:end]), scene.boxes, scene.crowd)
                clear[start:end] = overlaps.max(1) <= MOST_OVERLAP
        return found.take(clear)


def _tilts(landmarks: NDArray[np.float64]) -> NDArray[np.float64] | float:
    """Each face's tilt, from the line of its eyes and the line from them to its mouth."""
    if not landmarks.shape[1]:
        return 0.0
    left, right, _, *mouth = (landmarks[..., 0] + 1j * landmarks[..., 1]).T
    return np.asarray(-np.angle(right - left + (sum(mouth) - left - right) / 2j), np.float64)
