"""Passing a cascade's candidates through the steps of its verifier.

A place is a centre x and y, a width, a height, and a counter-clockwise tilt in radians.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.candidates import BOX, CLUSTER, LOG_ODDS, OUTPUT, POINTS, TILT, move_candidates
from ..kernels.grouping import COVERS, OVERLAPS, suppress_boxes
from ..kernels.limits import SHIFT_X, TURN
from ..threads import run_tasks
from ..verifier import Step, Verifier
from .network import ColourOctaves, NetworkRunner

Floats = NDArray[np.float64]
Outputs = NDArray[np.float32]
# Multiply-adds in one task: enough to be worth a thread, and few enough for Ctrl-C.
TASK = 20_000_000
# Where each landmark is found in a mirror image.
MIRRORED_LANDMARKS = [1, 0, 2, 4, 3]


class Candidates(NamedTuple):
    """Places that may hold an object, as the rows that `kernels/candidates.py` describes."""

    rows: Floats

    @classmethod
    def proposed(cls, boxes: Floats, tilts: Floats, evidence: Floats) -> "Candidates":
        """From the cascade's clusters, whose tilts are in degrees."""
        rows = np.empty((len(boxes), OUTPUT))
        rows[:, :2], rows[:, 2:4] = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]
        rows[:, TILT], rows[:, LOG_ODDS] = np.radians(tilts), np.log(evidence)
        rows[:, CLUSTER] = np.arange(len(boxes))
        return cls(rows)

    @property
    def places(self) -> Floats:
        return self.rows[:, :LOG_ODDS]

    @property
    def log_odds(self) -> Floats:
        return self.rows[:, LOG_ODDS]


def places_of(boxes: Floats, tilts: Floats | float = 0.0) -> Floats:
    """From (n, 4) x, y, width and height."""
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    return np.column_stack([centres, boxes[:, 2:], np.broadcast_to(tilts, len(boxes))])


def boxes_of(places: Floats) -> Floats:
    """(n, 4) x, y, width and height, before the tilt."""
    return np.hstack([places[:, :2] - places[:, 2:4] / 2, places[:, 2:4]])


def corrected(places: Floats, outputs: Outputs) -> Floats:
    """The places to which a network's outputs point."""
    rows, moved = np.zeros((len(places), OUTPUT)), np.empty((len(places), POINTS))
    rows[:, :LOG_ODDS] = places
    move_candidates(rows, np.ascontiguousarray(outputs), (0.0, 0.0, 0.0, -1.0), moved)
    return moved[:, :LOG_ODDS].copy()


def mirrored(outputs: Outputs, landmarks: slice) -> Outputs:
    """The outputs for the mirror images of the patches."""
    result = outputs.copy()
    result[:, [SHIFT_X, TURN]] *= -1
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

    def run(
        self, octaves: ColourOctaves, candidates: Candidates, angles: Floats | None = None
    ) -> tuple[Candidates, Outputs]:
        """The candidates that pass every step, best first, and what the last step said.

        angles: at which each was found, if they differ. Until the last step, a candidate suppresses
            only those of its own angle, since the first networks cannot tell which angle is right.
        """
        groups = None if angles is None else np.unique(angles, return_inverse=True)[1]
        for index, step in enumerate(self.verifier.steps):
            outputs = self.look(step, octaves, candidates.places)
            candidates = self.advance(index, candidates, outputs, groups)
        return candidates, outputs

    def look(
        self, step: Step, octaves: ColourOctaves, places: Floats, owners: NDArray[Any] | None = None
    ) -> Outputs:
        """(n, outputs) what the step's network says of each place."""
        runner, chunk = self._runners[step.network], self._chunks[step.network]
        size, context = runner.network.size, runner.network.context

        def task(index: int) -> Outputs:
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
        self,
        index: int,
        candidates: Candidates,
        outputs: Outputs,
        groups: NDArray[np.intp] | None = None,
    ) -> Candidates:
        """What is left after a step which gave these outputs, and after non-maximum suppression."""
        verifier, step = self.verifier, self.verifier.steps[index]
        if index + 1 < len(verifier.steps):
            rule, overlap, points = OVERLAPS, verifier.steps[index + 1].overlap, 0
        else:
            # One kind of thing may lie on another, but a part of a face is no second face.
            rule = OVERLAPS if len(verifier.classes) > 1 else COVERS
            overlap, points, groups = verifier.overlap, verifier.landmarks, None
        rows = np.empty((len(outputs), POINTS + 2 * points))
        weights = float(step.carry), float(step.weight), float(step.bias), float(step.floor)
        rows = rows[: move_candidates(candidates.rows, outputs, weights, rows)]
        if len(rows) > 1:
            boxes = rows[:, BOX:POINTS]
            if groups is not None:  # Each group is moved well clear of the others.
                apart = np.ptp(boxes[:, 0]) + boxes[:, 2].max()
                boxes = boxes + np.outer(groups[rows[:, CLUSTER].astype(np.intp)], (apart, 0, 0, 0))
            rows = rows.take(suppress_boxes(boxes, rows[:, LOG_ODDS], rule, overlap), 0)
        return Candidates(rows)
