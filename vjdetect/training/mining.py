"""Hard negatives: the windows that the cascade so far mistakes for objects, found by scanning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..detection.pyramid import Level, Octaves, pyramid_levels
from ..detection.scanner import Scanner
from ..errors import InputError
from ..evaluation.matching import box_overlaps
from ..threads import run_tasks
from .photos import Photo
from .samples import Samples, carried_sums, draw_by_weight

# A larger picture is reduced to at most this, and decoded pictures are kept up to that.
MOST_PIXELS, CACHE_BYTES = 2_000_000, 512 << 20
# A window that overlaps a labelled box by more than this is no negative.
MOST_OVERLAP = 0.25
FEWEST_VISITS = 32
# With fewer pixels of background than the first, training is refused. It needs about the second.
LEAST_BACKGROUND, ENOUGH_BACKGROUND = 50_000, 2_000_000


@dataclass(frozen=True)
class Negatives(Samples):
    """places: (n, 4) the visit, level, x and y, from which a patch can be cut again.

    log_counts: (n,) the log of the number of like windows that each stands for.
    """

    places: NDArray[np.int32]
    log_counts: NDArray[np.float64]


class Mined(NamedTuple):
    """Hard negatives, with how many windows passed, of how many, in how many visits."""

    negatives: Negatives
    passed: int
    windows: int
    visits: int

    @property
    def acceptance(self) -> float:
        return self.passed / max(self.windows, 1)

    @staticmethod
    def join(parts: Sequence["Mined"]) -> "Mined":
        negatives, *counts = zip(*parts, strict=True)
        return Mined(Negatives.join(negatives), *map(sum, counts))


def shows_background(photo: Photo) -> bool:
    return photo.source < 0 or not photo.is_crop


def check_backgrounds(photos: Sequence[Photo], window: tuple[int, int]) -> list[str]:
    """Refuse photos with next to no background, and return a warning if they have little."""
    photos = [photo for photo in photos if shows_background(photo)]
    if not photos:
        raise InputError(
            "the positives are unlabelled pictures, which count as crops, or photos that the"
            " object nearly fills, so they show no background: give backgrounds as well"
        )
    fitting = (p for p in photos if p.size[0] >= window[0] and p.size[1] >= window[1])
    pixels = sum(max(math.prod(p.size) - p.objects[:, 2:].prod(1).sum(), 0) for p in fitting)
    fact = "the pictures that fit a {}x{} window".format(*window)
    fact += f" have only {pixels:,.0f} pixels of background"
    wanted = f"at least {ENOUGH_BACKGROUND // 10**6} megapixels of varied backgrounds"
    if pixels < LEAST_BACKGROUND:
        raise InputError(f"too few backgrounds: {fact}; give {wanted}")
    if pixels < ENOUGH_BACKGROUND:
        return [f"{fact}, so expect false positives in other scenes; give {wanted}"]
    return []


class _Visit(NamedTuple):
    photo: Photo
    grey: NDArray[np.uint8]
    boxes: NDArray[np.float64]
    levels: list[Level]
    rng: np.random.Generator


class Miner:
    """Visits the photos in an endless, seeded order, each time flipped, turned and scaled anew.

    harsh: the share of visits with clipped contrast, which must not seem a sign of the object.
    """

    def __init__(self, photos: Sequence[Photo], seed: int, threads: int, harsh: float = 0) -> None:
        self.photos = [photo for photo in photos if shows_background(photo)]
        self.seed, self.threads, self.harsh = seed, threads, harsh
        areas = np.array([photo.size[0] * photo.size[1] for photo in self.photos])
        self._shrinks = np.ceil(np.sqrt(areas / MOST_PIXELS))
        self._areas = areas / self._shrinks**2
        self._cached = np.cumsum(self._areas) <= CACHE_BYTES
        self._cache: dict[int, tuple[NDArray[np.uint8], float]] = {}
        self._order = lru_cache(2)(
            lambda lap: np.random.default_rng([seed, 1, lap]).permutation(len(self.photos))
        )

    def visits_for(self, megapixels: float, laps: int) -> int:
        """How many visits search about `megapixels`, but see no photo more than `laps` times."""
        visits = math.ceil(min(megapixels * 1e6 / self._areas.mean(), laps * len(self.photos)))
        return max(visits, FEWEST_VISITS)

    def mine(
        self, scanner: Scanner, visits: range, acceptance: float, most: int, choices: int = 0
    ) -> Mined:
        """Up to `most` hard negatives from each of these visits, drawn by their scores.

        acceptance: roughly the share of windows that will pass; a high one shortens the search.
        choices: a shortened search still lets about this many windows pass on each level.
        """

        def search(index: int) -> Mined:
            return self._search(scanner, visits[index], acceptance, most, choices)

        return Mined.join(run_tasks(search, len(visits), self.threads))

    def cut_again(self, cascade: Cascade, places: NDArray[np.int32]) -> NDArray[np.uint8]:
        """The patches at places that were mined earlier, in order of visit."""
        numbers, starts = np.unique(places[:, 0], return_index=True)
        groups = np.split(places[:, 1:], starts[1:])

        def cut(index: int) -> NDArray[np.uint8]:
            visit = self._visit(cascade, int(numbers[index]))
            octaves = Octaves(visit.grey.shape, visit.levels)
            return octaves.cut(
                octaves.build(visit.grey), visit.levels, groups[index], cascade.window
            )

        nothing = np.zeros((0, *cascade.window[::-1]), np.uint8)
        return np.concatenate([nothing, *run_tasks(cut, len(numbers), self.threads)])

    def _visit(self, cascade: Cascade, number: int) -> _Visit:
        lap, place = divmod(number, len(self.photos))
        index = int(self._order(lap)[place])
        photo = self.photos[index]
        grey, factor = read = self._cache.get(index) or photo.read(self._shrinks[index])
        if self._cached[index]:
            self._cache[index] = read
        boxes = photo.picture.boxes / factor
        rng = np.random.default_rng([self.seed, 2, number])
        mirror, flip, turn = rng.random(3) < (0.5, 0.25, 0.25)
        for axis in np.flatnonzero([mirror, flip]).tolist():
            grey = np.flip(grey, 1 - axis)
            boxes[:, axis] = grey.shape[1 - axis] - boxes[:, axis] - boxes[:, axis + 2]
        if turn:
            grey, boxes = grey.T, boxes[:, (1, 0, 3, 2)]
        if self.harsh and rng.random() < self.harsh:
            tones = np.arange(256.0) - grey[*rng.integers(grey.shape)]
            grey = (128 + rng.uniform(1.5, 4) * tones).clip(0, 255).astype(np.uint8)[grey]
        # Some pictures are enlarged, or blur would seem to be a sign of the object.
        smallest = cascade.finest_side * math.exp(rng.uniform(-0.2, 0.3))
        if cascade.scan.max_size:
            # Far finer detail than the model will search is of no use, if enough windows are left.
            coarsest = min(cascade.default_min_size() / factor / 2, min(grey.shape) / 8)
            smallest *= max(coarsest / cascade.finest_side, 1)
        levels = pyramid_levels(grey.shape, cascade, smallest, math.inf)
        return _Visit(photo, grey, boxes, levels, rng)

    def _search(
        self, scanner: Scanner, number: int, acceptance: float, most: int, choices: int
    ) -> Mined:
        cascade = scanner.cascade
        photo, grey, boxes, levels, rng = self._visit(cascade, number)
        width = cascade.window[0]
        counts = np.array([each.rows * (each.width - width + 1) // each.step**2 for each in levels])
        # Where far more would pass than are wanted, some of the large levels are left out.
        plenty = max(30 * most, choices)
        chances = np.minimum(plenty / np.maximum(acceptance * counts, 1), 1)
        scanned = rng.random(len(levels)) < chances
        some = [
            each._replace(rows=each.rows * keep)
            for each, keep in zip(levels, scanned.tolist(), strict=True)
        ]
        plan = scanner.plan(grey.shape, some)
        pixels = plan.octaves.build(grey)
        hits = scanner.scan_octaves(pixels, plan, cascade.scan.min_deviation)

        clear: Any = np.ones(len(hits.x), bool)
        if len(boxes) and len(clear):
            for box, crowd in zip(boxes, photo.picture.crowd, strict=True):
                clear &= box_overlaps(hits.boxes, box[None], crowd[None])[:, 0] <= MOST_OVERLAP
        places = np.column_stack([np.full(len(clear), number), *hits[:3]])[clear].astype(np.int32)
        scores = carried_sums(cascade, hits.score[clear])
        unseen = -np.log(chances[places[:, 1]])
        chosen, log_counts = draw_by_weight(scores + unseen, most, rng)
        patches = plan.octaves.cut(pixels, levels, places[chosen, 1:], cascade.window)
        negatives = Negatives(patches, scores[chosen], places[chosen], log_counts + unseen[chosen])
        return Mined(negatives, round(np.exp(unseen).sum()), int(counts.sum()), 1)
