"""What a detector returns."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one picture, best first.

    Attributes:
        boxes: (N, 4) x, y, width, height. An upright box is cut off at the picture's edge. A
            turned one is the object's own box before it is turned about its centre.
        scores: (N,) between 0 and 1.
        angles: (N,) which of the angles tried fits each best, in degrees counter-clockwise.
        neighbours: (N,) how many windows were merged into each.
        landmarks: (N, 5, 2) x and y of the eyes (left as seen first), the nose and the mouth's
            corners; (N, 0, 2) for a model without landmarks.
        labels: (N,) the class of each; empty strings for a model that names none.
    """

    boxes: Floats
    scores: Floats
    angles: Floats
    neighbours: NDArray[np.int64]
    landmarks: Floats
    labels: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, chosen: Any) -> "Detections":
        """Those that an array of indices or of booleans, or a slice, picks."""
        return Detections(*(getattr(self, name)[chosen] for name in _FIELDS))


_FIELDS = [field.name for field in fields(Detections)]
