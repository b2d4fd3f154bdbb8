"""Passing a cascade's candidates through the steps of its verifier.

A place is a centre x and y, a width, a height, and a counter-clockwise tilt in radians.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.grouping import COVERS, OVERLAPS, claim_boxes
from ..threads import run_tasks
from ..verifier import ASPECT, LOGIT, SHIFT, SIZE, TURN, Step, Verifier
from .network import ColourOctaves, NetworkRunner

Floats = NDArray[np.float64]
# Multiply-adds in one task: enough to be worth a thread, and few enough for Ctrl-C.
TASK = 30_000_000
# No output moves a box further, or changes the log of its size by more, than this.
MOST_CORRECTION = 1.0
# Where each landmark is found in a mirror image.
MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


class Candidates(NamedTuple):
    """Places that may hold an object.

    clusters: (n,) the cluster of windows that each began as.
    landmarks: (n, landmarks, 2), and classes: (n, classes) logits, once a step has given them.
    """

    places: Floats
    log_odds: Floats
    clusters: NDArray[np.intp]
    landmarks: Floats
    classes: NDArray[Any]

    @classmethod
    def proposed(cls, boxes: Floats, tilts: Floats, evidence: Floats) -> "Candidates":
        """From the cascade's clusters, whose tilts are in degrees."""
        count = len(boxes)
        nothing = np.zeros((count, 0, 2)), np.zeros((count, 0))
        return cls(
            places_of(boxes, np.radians(tilts)), np.log(evidence), np.arange(count), *nothing
        )

    def take(self, chosen: NDArray[np.intp]) -> "Candidates":
        return Candidates(*(field.take(chosen, 0) for field in self))

    def suppress(self, rule: int, overlap: float, floor: float = -np.inf) -> "Candidates":
        """Non-maximum suppression: those from `floor` that no better one claims, best first."""
        order = (-self.log_odds).argsort(kind="stable")[: np.count_nonzero(self.log_odds >= floor)]
        if len(order) > 1:
            owners = claim_boxes(boxes_of(self.places.take(order, 0)), rule, overlap)
            order = order[owners == np.arange(len(order))]
        return self.take(order)


def places_of(boxes: Floats, tilts: Floats | float = 0.0) -> Floats:
    places = np.empty((len(boxes), 5))
    places[:, :2], places[:, 2:4], places[:, 4] = (
        boxes[:, :2] + boxes[:, 2:] / 2,
        boxes[:, 2:],
        tilts,
    )
    return places


def boxes_of(places: Floats) -> Floats:
    """(n, 4) x, y, width and height, before the tilt."""
    boxes = places[:, :4].copy()
    boxes[:, :2] -= boxes[:, 2:] / 2
    return boxes


def to_picture(places: Floats, shares: NDArray[Any]) -> Floats:
    """(n, k, 2) points of the picture, from shares of each place's sides about its centre."""
    offsets = (shares * places[:, None, 2:4]).view(np.complex128)
    return (offsets * np.exp(-1j * places[:, None, 4:])).view(np.float64) + places[:, None, :2]


def corrected(places: Floats, outputs: NDArray[np.float32]) -> Floats:
    """The places to which a network's outputs point."""
    changes = outputs[:, : TURN + 1].clip(-MOST_CORRECTION, MOST_CORRECTION)
    moved = np.empty_like(places)
    moved[:, :2] = to_picture(places, changes[:, None, SHIFT])[:, 0]
    moved[:, 2] = places[:, 2] * np.exp(changes[:, SIZE] + changes[:, ASPECT])
    moved[:, 3] = places[:, 3] * np.exp(changes[:, SIZE] - changes[:, ASPECT])
    moved[:, 4] = places[:, 4] + changes[:, TURN]
    return moved


def mirrored(outputs: NDArray[np.float32], landmarks: slice) -> NDArray[np.float32]:
    """The outputs for the mirror images of the patches."""
    result = outputs.copy()
    result[:, [SHIFT.start, TURN]] *= -1
    if landmarks.stop > landmarks.start:
        points = outputs[:, landmarks].reshape(-1, len(MIRRORED_LANDMARKS), 2) * (-1, 1)
        result[:, landmarks] = points[:, MIRRORED_LANDMARKS].reshape(-1, 2 * points.shape[1])
    return result


class Verification:
    """A verifier, ready to run. Threads may share it."""

    def __init__(self, verifier: Verifier, threads: int = 1) -> None:
        self.verifier, self._threads = verifier, threads
        self._runners = [NetworkRunner(network) for network in verifier.networks]
        self._chunks = [TASK // network.multiply_adds // 4 * 4 + 4 for network in verifier.networks]

    def run(self, octaves: ColourOctaves, candidates: Candidates) -> Candidates:
        """The candidates that pass every step, best first, with one for each object."""
        steps = self.verifier.steps
        for index, step in enumerate(steps):
            candidates = self.advance(
                index, candidates, self.look(step, octaves, candidates.places)
            )
        return candidates

    def look(
        self, step: Step, octaves: ColourOctaves, places: Floats, owners: NDArray[Any] | None = None
    ) -> NDArray[np.float32]:
        """(n, outputs) what the step's network says of each place."""
        runner, chunk = self._runners[step.network], self._chunks[step.network]
        size, context = runner.network.size, runner.network.context

        def task(index: int) -> NDArray[np.float32]:
            part = slice(index * chunk, (index + 1) * chunk)
            whose = None if owners is None else owners[part]
            outputs = runner(octaves.cut(places[part], size, context, whose))
            if step.mirror:
                others = runner(octaves.cut(places[part] * (1, 1, -1, 1, 1), size, context, whose))
                outputs = (outputs + mirrored(others, self.verifier.landmark_outputs)) / 2
            return outputs

        parts = run_tasks(task, max(-(-len(places) // chunk), 1), self._threads)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def advance(
        self, index: int, candidates: Candidates, outputs: NDArray[np.float32]
    ) -> Candidates:
        """The candidates that are left after a step which gave these outputs."""
        verifier, places = self.verifier, candidates.places
        step = verifier.steps[index]
        log_odds = step.carry * candidates.log_odds + step.weight * outputs[:, LOGIT] + step.bias
        moved = Candidates(corrected(places, outputs), log_odds, *candidates[2:])
        if index + 1 < len(verifier.steps):
            return moved.suppress(OVERLAPS, verifier.steps[index + 1].overlap, step.floor)
        shares = outputs[:, verifier.landmark_outputs].reshape(len(places), verifier.landmarks, 2)
        landmarks, classes = to_picture(places, shares), outputs[:, verifier.class_outputs]
        rule = (
            OVERLAPS if len(verifier.classes) > 1 else COVERS
        )  # One kind of thing may lie on another.
        return Candidates(*moved[:3], landmarks, classes).suppress(
            rule, verifier.overlap, step.floor
        )
