"""Finding the cuts between shots, by boosted trees on the differences between two frames.

The differences are the usual ones (Lienhart, "Comparison of automatic shot boundary detection
algorithms", 1999). `examples/shot_cuts.py` trains the trees.
"""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MODEL = Path(__file__).with_name("shot_cuts.json")

CELLS = 24  # along each side of the thumbnail
SAMPLES = 4  # along each side of a cell
BLACK = 20  # a little over video's black, which is 16
NOISE = 8  # grey levels added to a frame's contrast, so that a blank wall's noise is no change
TOLERANCE = 0.15  # of that contrast
STILL = 0.1  # of that contrast. Frames whose cells differ by less on average need no closer look.
SUDDEN = 0.25  # of the cells, beyond the share that motion has been changing

Cells = NDArray[np.float32]


class Differences(NamedTuple):
    """How a frame's thumbnail differs from the one before. Greys are in units of their contrast.

    changed: the share of cells that neither a move by one cell nor a change of exposure explains.
    surprise: how far that lies above its recent average, which is the work of motion.
    distance: the mean difference of the cells.
    leap: the logarithm of that over its recent average.
    unmoved: the difference that the calmest quarter of the cells stay under.
    histogram: the earth mover's distance between the two histograms.
    histogram_shape: the same, with brightness and contrast made equal.
    correlation: of the two thumbnails.
    edges: the correlation of their gradients.
    shifted_edges: the greatest such correlation under any pan.
    elapsed: seconds between the two frames.
    """

    changed: float
    surprise: float
    distance: float
    leap: float
    unmoved: float
    histogram: float
    histogram_shape: float
    correlation: float
    edges: float
    shifted_edges: float
    elapsed: float


class FrameComparer:
    """Compares each frame with the one before, and remembers how much they have been changing."""

    def __init__(self) -> None:
        self._before: Cells | None = None
        self._usual_change = 0.0
        self._usual_distance: float | None = None

    def compare(self, grey: NDArray[np.uint8], elapsed: float) -> Differences | None:
        """None for the first frame, and for one that is almost the same as the last."""
        before, after = self._before, thumbnail(grey)
        self._before = after
        if before is None:
            return None
        # Rows and columns that are black in both frames, such as a letterbox's bars, do not count.
        lit = np.maximum(before, after) > BLACK
        rows, columns = lit.any(1), lit.any(0)
        pair = np.stack([before, after])
        if 4 <= min(rows.sum(), columns.sum()) < CELLS:
            pair = pair[:, rows][:, :, columns]
        contrast = pair.std((1, 2), keepdims=True) + NOISE
        plain = pair / contrast.mean()
        gaps = np.abs(plain[0] - plain[1])
        distance = float(gaps.mean())
        if distance < STILL:
            self._remember(0.0, distance)
            return None
        even = (pair - pair.mean((1, 2), keepdims=True)) / contrast
        changed = min(_unexplained(plain), _unexplained(even))
        usual_change, usual_distance = self._usual_change, self._usual_distance or distance
        self._remember(changed, distance)
        return Differences(
            changed,
            changed - usual_change,
            distance,
            math.log(distance / (usual_distance + 0.01)),
            float(np.sort(gaps, None)[gaps.size // 4]),
            _histogram_distance(plain),
            _histogram_distance(even),
            float((even[0] * even[1]).sum() / (np.sqrt((even**2).sum((1, 2)).prod()) + 1e-6)),
            *_edge_correlations(even),
            elapsed,
        )

    def _remember(self, changed: float, distance: float) -> None:
        """Update the running averages. A sudden change, which may be a cut, counts for less."""
        weight = 1 / 8 if changed - self._usual_change > SUDDEN else 1 / 3
        usual = self._usual_distance or distance
        self._usual_change += weight * (changed - self._usual_change)
        self._usual_distance = usual + weight * (distance - usual) + 1e-9


class CutFinder:
    """Says of each frame of a video whether a cut lies before it."""

    def __init__(self) -> None:
        self._comparer = FrameComparer()

    def is_cut(self, grey: NDArray[np.uint8], elapsed: float) -> bool:
        """elapsed: seconds since the frame before."""
        differences = self._comparer.compare(grey, elapsed) if grey.size else None
        return differences is not None and cut_score(differences, _trees()) > 0


def cut_score(differences: Differences, trees: list[Any]) -> float:
    """The sum of the trees' leaves, which is above 0 for a cut.

    A tree is a leaf's number, or [difference, threshold, tree if under it, tree otherwise].
    """
    total = 0.0
    for tree in trees:
        while isinstance(tree, list):
            name, threshold, under, over = tree
            tree = under if getattr(differences, name) < threshold else over
        total += tree
    return total


@cache
def _trees() -> list[Any]:
    return json.loads(MODEL.read_bytes())


def thumbnail(grey: NDArray[np.uint8]) -> Cells:
    """(CELLS, CELLS) mean greys, from a few samples each, so that its cost is fixed."""
    side = CELLS * SAMPLES
    rows, columns = ((2 * np.arange(side) + 1) * length // (2 * side) for length in grey.shape)
    samples = grey[rows[:, None], columns].astype(np.float32)
    return samples.reshape(CELLS, SAMPLES, side).sum(1).reshape(CELLS, CELLS, -1).mean(2) / SAMPLES


def _unexplained(pair: Cells) -> float:
    """The share of cells that lie outside the range of their neighbours in the other frame."""
    low, high = _around(pair, np.minimum) - TOLERANCE, _around(pair, np.maximum) + TOLERANCE
    return float(((pair[::-1] < low) | (pair[::-1] > high)).any(0).mean())


def _around(pair: Cells, pick: np.ufunc) -> Cells:
    """The least or the greatest of each cell and its eight neighbours."""
    for _ in range(2):
        picked = pair.copy()
        pick(picked[:, 1:], pair[:, :-1], out=picked[:, 1:])
        pick(picked[:, :-1], pair[:, 1:], out=picked[:, :-1])
        pair = picked.swapaxes(1, 2)
    return pair


def _histogram_distance(pair: Cells) -> float:
    before, after = np.sort(pair.reshape(2, -1))
    return float(np.abs(before - after).mean())


def _edge_correlations(pair: Cells) -> tuple[float, float]:
    """The correlation of the gradients as they lie, and at the shift where it is greatest."""
    gradients = np.diff(pair, axis=2)[:, 1:] + 1j * np.diff(pair, axis=1)[:, :, 1:]
    gradients /= np.abs(gradients) + TOLERANCE  # One strong edge must not outvote the rest.
    before, after = np.fft.fft2(gradients)
    energy = np.sqrt((np.abs(gradients) ** 2).sum((1, 2)).prod()) + 1e-6
    correlations = np.fft.ifft2(before * after.conj()).real / energy
    return float(correlations[0, 0]), float(correlations.max())
