"""Batches of augmented patches, with what a network should say of each."""

from dataclasses import astuple
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...detection.verification import MIRRORED_LANDMARKS
from ...kernels.limits import ASPECT, LANDMARKS, LOGIT, SHIFT, SIZE, TURN
from .augmentation import augment, blend_outside
from .examples import Examples, Places
from .recipes import ROUGH, Augmentation, Misplacement, NetworkRecipe

POSITIVES, NEGATIVES = 112, 144
# Negatives move a little too, or they would be learned by heart.
_NUDGE = Misplacement(shift=0.04, scale=0.06, turn=7)
# The share of crops that are given another object's surroundings, and of negatives that are given
# another negative's, so that the seam is no sign of an object.
_CROPS_SURROUNDED, _NEGATIVES_SURROUNDED = 0.8, 0.2


class Batch(NamedTuple):
    """POSITIVES patches, then NEGATIVES.

    targets: (POSITIVES, outputs) up to the landmarks; the logit's place says whether it counts.
    """

    patches: NDArray[np.uint8]
    targets: NDArray[np.float32]
    classes: NDArray[np.int32]


class Sampler:
    """Draws objects and negatives by their chances, and makes batches of them."""

    def __init__(
        self, examples: Examples, recipe: NetworkRecipe, augmentation: Augmentation
    ) -> None:
        self.examples, self.recipe, self.augmentation = examples, recipe, augmentation
        self._surrounded = np.flatnonzero(~examples.is_crop[examples.owners])
        self._aspects = np.log(examples.places[:, 2] / examples.places[:, 3]) / 2

    def weigh(
        self, objects: NDArray[np.float64], negatives: Places, chances: NDArray[np.float64]
    ) -> None:
        """Set the negatives, and the relative chances of each object and of each negative."""
        self._negatives, self._sums = negatives, (objects.cumsum(), chances.cumsum())
        # Both classes must be grey equally often, or a lack of colour would tell them apart.
        is_grey = self.examples.is_grey
        shares = np.array(
            [
                np.average(is_grey[self.examples.owners], weights=objects),
                np.average(is_grey[negatives.owners], weights=chances),
            ]
        )
        wanted = max(*shares, self.augmentation.grey)
        self._greying = np.repeat((wanted - shares) / (1.0001 - shares), [POSITIVES, NEGATIVES])

    def draw(self, rng: np.random.Generator) -> Batch:
        examples, recipe = self.examples, self.recipe
        objects, others = (
            sums.searchsorted(rng.random(count) * sums[-1])
            for sums, count in zip(self._sums, (POSITIVES, NEGATIVES), strict=True)
        )
        spreads = np.array([astuple(each) for each in recipe.misplacements])
        spreads = np.vstack(
            [np.resize(spreads, (POSITIVES, 3)), np.tile(astuple(_NUDGE), (NEGATIVES, 1))]
        )
        moves = self._moves(spreads, rng)
        # A candidate has the shape of the cascade's window, less what earlier steps have mended.
        shapes = self._aspects[rng.integers(len(self._aspects), size=POSITIVES)]
        unmended = np.minimum(spreads[:POSITIVES, 1] / ROUGH.scale, 1) * rng.random(POSITIVES)
        moves[:POSITIVES, 3] = (shapes - self._aspects[objects]) * unmended
        owners = np.concatenate([examples.owners[objects], self._negatives.owners[others]])
        truths = np.vstack([examples.places[objects], self._negatives.places[others]])
        places = self._moved(truths, moves)
        patches = self._cut(places, owners)
        self._surround(patches, places, owners, moves, rng)
        grey = rng.random(len(patches)) < self._greying
        finished = augment(patches, grey, self.augmentation, recipe.context, rng)
        targets = self._targets(objects, places[:POSITIVES])
        return Batch(finished, targets, examples.classes[objects].astype(np.int32))

    def _moves(self, spreads: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
        """(n, 6) a shift, the logs of a change in size and in shape, a turn, and -1 to mirror."""
        moves = rng.normal(size=(len(spreads), 6)).clip(-2.6, 2.6)
        moves[:, :3] *= spreads[:, [0, 0, 1]]
        moves[:, 3] = 0
        moves[:, 4] *= np.radians(spreads[:, 2] if self.augmentation.righting else 3)
        moves[:, 5] = np.where((moves[:, 5] < 0) & self.augmentation.jitter.mirror, -1, 1)
        return moves

    @staticmethod
    def _moved(truths: NDArray[np.float64], moves: NDArray[np.float64]) -> NDArray[np.float64]:
        places = truths.copy()
        shifts = (moves[:, :2] * truths[:, 2:4]).view(np.complex128) * np.exp(-1j * truths[:, 4:])
        places[:, :2] += shifts.view(np.float64)
        places[:, 2] *= np.exp(moves[:, 2] + moves[:, 3]) * moves[:, 5]
        places[:, 3] *= np.exp(moves[:, 2] - moves[:, 3])
        places[:, 4] += moves[:, 4]
        return places

    def _cut(self, places: NDArray[np.float64], owners: NDArray[Any]) -> NDArray[np.float32]:
        patches = self.examples.octaves.cut(places, self.recipe.size, self.recipe.context, owners)
        return patches.astype(np.float32)

    def _surround(
        self,
        patches: NDArray[np.float32],
        places: NDArray[np.float64],
        owners: NDArray[Any],
        moves: NDArray[np.float64],
        rng: np.random.Generator,
    ) -> None:
        """Fill what lies outside a crop with what surrounds an object in a whole photo."""
        examples, dice = self.examples, rng.random(len(patches))
        crops = np.flatnonzero(examples.is_crop[owners] & (dice < _CROPS_SURROUNDED))
        if not len(crops) or not len(self._surrounded):
            return
        donors = rng.choice(self._surrounded, len(crops))
        around = self._cut(
            self._moved(examples.places[donors], moves[crops]), examples.owners[donors]
        )
        bounds = np.hstack([np.zeros((len(crops), 2)), examples.sizes[owners[crops]]])
        blend_outside(patches, crops, around, places[crops], bounds, self.recipe.context)

        seamed = POSITIVES + np.flatnonzero(dice[POSITIVES:] < _NEGATIVES_SURROUNDED)
        reach = rng.uniform(0.42, 0.75, (len(seamed), 4)) * places[seamed, 3:4]
        bounds = np.tile(places[seamed, :2], 2) + reach * (-1, -1, 1, 1)
        around = patches[rng.integers(POSITIVES, len(patches), len(seamed))]
        blend_outside(patches, seamed, around, places[seamed], bounds, self.recipe.context)

    def _targets(self, objects: NDArray[Any], places: NDArray[np.float64]) -> NDArray[np.float32]:
        truths, landmarks = self.examples.places[objects], self.examples.landmarks[objects]
        is_mirrored = places[:, 2] < 0
        if landmarks.shape[1]:
            landmarks[is_mirrored] = landmarks[is_mirrored][:, MIRRORED_LANDMARKS]
        points = np.concatenate([truths[:, None, :2], landmarks], 1) - places[:, None, :2]
        turned = points.view(np.complex128) * np.exp(1j * places[:, None, 4:])
        shares = turned.view(np.float64) / places[:, None, 2:4]
        ratios = truths[:, 2:4] / np.abs(places[:, 2:4])

        targets = np.zeros((len(places), LANDMARKS + landmarks[0].size), np.float32)
        targets[:, SHIFT], targets[:, LANDMARKS:] = (
            shares[:, 0],
            shares[:, 1:].reshape(POSITIVES, -1),
        )
        targets[:, SIZE], targets[:, ASPECT] = (np.log(ratios) @ [[0.5, 0.5], [0.5, -0.5]]).T
        if self.augmentation.righting:
            targets[:, TURN] = (truths[:, 4] - places[:, 4]) * np.where(is_mirrored, -1, 1)
        sides = np.minimum((1 + ratios) / 2 - np.abs(shares[:, 0]), np.minimum(ratios, 1))
        shared = sides.clip(0).prod(1)
        targets[:, LOGIT] = shared / (1 + ratios.prod(1) - shared) >= self.recipe.least_overlap
        return targets
