"""Haar features as tables of weighted rectangles, and the families that they come in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError

# The integral images that a rectangle can read. After MAGNITUDE come eight gradient directions.
GREY, TILTED, MAGNITUDE, LAST_CHANNEL = 0, 1, 2, 10
GRADIENTS = tuple(range(MAGNITUDE, LAST_CHANNEL + 1))


def frozen_table(name: str, values: ArrayLike, dtype: type) -> NDArray[Any]:
    """A read-only copy of `values`, refused unless `dtype` holds every one of them."""
    try:
        given = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if given.dtype.kind not in "iuf":
        raise InputError(f"{name} must hold numbers")
    with np.errstate(all="ignore"):
        table: NDArray[Any] = given.astype(dtype, order="C")
    if not (np.isfinite(table) if table.dtype.kind == "f" else table == given).all():
        raise InputError(f"{name} holds a value that is not a finite {table.dtype}")
    table.flags.writeable = False
    return table


@dataclass(frozen=True, eq=False)
class Features:
    """Features of up to three rectangles; an unused rectangle is all zeros, with weight 0.

    rectangles: (n, 3, 5) int32: x, y, width, height, channel. A TILTED rectangle hangs from
        (x, y), with its width running down to the right and its height down to the left.
    weights: (n, 3) float32.
    """

    rectangles: NDArray[np.int32]
    weights: NDArray[np.float32]

    def __post_init__(self) -> None:
        rectangles = frozen_table("rectangles", self.rectangles, np.int32)
        weights = frozen_table("weights", self.weights, np.float32)
        if rectangles.shape[1:] != (3, 5) or weights.shape != rectangles.shape[:2]:
            raise InputError("a feature is three rectangles of five numbers, and three weights")
        object.__setattr__(self, "rectangles", rectangles)
        object.__setattr__(self, "weights", weights)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: slice | NDArray[Any]) -> "Features":
        return Features(self.rectangles[chosen], self.weights[chosen])

    @property
    def read_channels(self) -> bool:
        """Whether any of them reads more than the upright grey integral."""
        return bool(self.rectangles[:, :, 4].any())

    @staticmethod
    def join(parts: Sequence["Features"]) -> "Features":
        """All the features of `parts`, in order."""
        return Features(
            np.concatenate([np.zeros((0, 3, 5), np.int32), *(part.rectangles for part in parts)]),
            np.concatenate([np.zeros((0, 3), np.float32), *(part.weights for part in parts)]),
        )


class Shape(NamedTuple):
    """A grid of equal cells at weight -1, plus parts: (column, row, columns, rows, weight)."""

    columns: int
    rows: int
    parts: tuple[tuple[int, int, int, int, int], ...]
    channel: int = GREY


_BARS = {
    "two-x": Shape(2, 1, ((1, 0, 1, 1, 2),)),
    "two-y": Shape(1, 2, ((0, 1, 1, 1, 2),)),
    "three-x": Shape(3, 1, ((1, 0, 1, 1, 3),)),
    "three-y": Shape(1, 3, ((0, 1, 1, 1, 3),)),
    "wide-x": Shape(4, 1, ((1, 0, 2, 1, 2),)),
    "wide-y": Shape(1, 4, ((0, 1, 1, 2, 2),)),
}
SHAPES = {
    **_BARS,
    "four": Shape(2, 2, ((0, 0, 1, 1, 2), (1, 1, 1, 1, 2))),
    "centre": Shape(3, 3, ((1, 1, 1, 1, 9),)),
    **{f"tilted-{name}": shape._replace(channel=TILTED) for name, shape in _BARS.items()},
}
# Viola and Jones's features are "basic"; the other two are Lienhart and Maydt's extensions.
FAMILIES = {
    "basic": ("two-x", "two-y", "three-x", "three-y", "four"),
    "core": (*_BARS, "four", "centre"),
    "all": tuple(SHAPES),
}


def placements(shape: Shape, window: tuple[int, int]) -> NDArray[np.int32]:
    """(n, 4) every x, y, cell width and cell height at which `shape` fits in the window."""
    width, height = window
    x, y, across, down = np.ogrid[
        :width, :height, 1 : width // shape.columns + 1, 1 : height // shape.rows + 1
    ]
    wide, high = across * shape.columns, down * shape.rows
    if shape.channel == TILTED:
        fits = (x >= high) & (x + wide <= width) & (y + wide + high <= height)
    else:
        fits = (x + wide <= width) & (y + high <= height)
    return (np.argwhere(fits) + np.array([0, 0, 1, 1])).astype(np.int32)


def place(shape: Shape, places: NDArray[Any]) -> Features:
    """The features of one shape at the given (n, 4) x, y, cell width and cell height."""
    x, y, across, down = places.T
    rectangles = np.zeros((len(places), 3, 5), np.int32)
    weights = np.zeros((len(places), 3), np.float32)
    whole = (0, 0, shape.columns, shape.rows, -1)
    for index, (column, row, columns, rows, weight) in enumerate((whole, *shape.parts)):
        right, lower = column * across, row * down
        if shape.channel == TILTED:
            right, lower = right - lower, right + lower
        rectangles[:, index, :4] = np.stack(
            [x + right, y + lower, columns * across, rows * down], 1
        )
        rectangles[:, index, 4] = shape.channel
        weights[:, index] = weight
    return Features(rectangles, weights)


def positive_area(features: Features) -> NDArray[np.float64]:
    """(n,) a bound on each feature's magnitude for pixels from 0 to 1.

    A rectangle that lies inside the first cancels against it, as in every Haar shape.
    """
    x, y, width, height, channel = np.moveaxis(features.rectangles.astype(np.float64), 2, 0)
    weights = features.weights.astype(np.float64)
    area = width * height
    nested = (
        (channel == channel[:, :1])
        & (x >= x[:, :1])
        & (y >= y[:, :1])
        & (x + width <= (x + width)[:, :1])
        & (y + height <= (y + height)[:, :1])
    )
    nested[:, 0] = False
    apart = (np.abs(2 * (x[:, 1] - x[:, 2]) + width[:, 1] - width[:, 2]) >= width[:, 1:].sum(1)) | (
        np.abs(2 * (y[:, 1] - y[:, 2]) + height[:, 1] - height[:, 2]) >= height[:, 1:].sum(1)
    )
    nested[:, 2] &= apart | (area[:, 1] == 0)
    area[:, 0] -= (area * nested).sum(1)
    mass = area * (weights + nested * weights[:, :1])
    return np.maximum(np.maximum(mass, 0).sum(1), np.maximum(-mass, 0).sum(1))
