"""From a picture to one scored box for each object."""

import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..cascade import Cascade
from ..errors import InputError, OptionError, require_number
from ..formats.images import ImageLike, to_grey, to_pixels
from ..formats.models import ModelSource, load_model
from ..kernels.colour import PILLOW_WEIGHTS, weigh_channels
from ..kernels.grouping import OVERLAPS, suppress_boxes
from ..threads import thread_count
from .detections import Detections
from .search import Search
from .windows import Sizes, require_turnable

__all__ = ["ALL_ANGLES", "Detections", "Detector"]

ALL_ANGLES = tuple(range(-160, 181, 20))
# Boxes from two models or two regions whose IoU is higher are one object.
SAME_OBJECT = 0.5
# An object is still reported when it is this many times too small or too large.
SIZE_TOLERANCE = 1.3


class Detector:
    """A model, ready to search pictures. Threads may share one, and it can be pickled.

    Args:
        model: The name of a shipped model, a JSON or OpenCV XML file, or a `Cascade`. Given a list
            of them, it finds the objects of all, and labels each with its model's class or name.
        threads: For each call; None uses every core. It changes no result.
    """

    def __init__(
        self, model: ModelSource | Sequence[ModelSource] = "default", threads: int | None = None
    ) -> None:
        models: list[Any] = list(model) if isinstance(model, list | tuple) else [model]
        if not models:
            raise OptionError("a detector needs at least one model")
        names = _names(models) if len(models) > 1 else [""]
        self.__setstate__(([load_model(each) for each in models], names, threads))

    def __getstate__(self) -> tuple[list[Cascade], list[str], int]:
        return [search.cascade for search in self._searches], self._names, self.threads

    def __setstate__(self, state: tuple[list[Cascade], list[str], int | None]) -> None:
        cascades, self._names, threads = state
        self.cascade: Cascade = cascades[0]
        self.threads = thread_count(threads)
        self._searches = [Search(cascade, self.threads) for cascade in cascades]
        self._reads_colour = any(cascade.verifier for cascade in cascades)

    def with_threads(self, threads: int | None) -> "Detector":
        """The same detector with another number of threads."""
        copy = Detector.__new__(Detector)
        copy.__setstate__((*self.__getstate__()[:2], threads))
        return copy

    @property
    def reads_colour(self) -> bool:
        """Whether colour changes what is found. If not, a grey picture saves time."""
        return self._reads_colour

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the classes that it finds; none for a model of one unnamed class."""
        pairs = zip(self._searches, self._names, strict=True)
        names = (label for search, name in pairs for label in search.cascade.classes or [name])
        return tuple(dict.fromkeys(filter(None, names)))

    @property
    def thresholds(self) -> dict[str, float]:
        """Each label's own threshold. A model of one unnamed class has an empty label."""
        return {
            label: search.cascade.scan.threshold
            for search, name in zip(self._searches, self._names, strict=True)
            for label in search.cascade.classes or [name]
        }

    @property
    def default_min_size(self) -> float:
        """The shorter side of the smallest box that it searches for, unless told otherwise."""
        return min(search.default_min_size for search in self._searches)

    def detect(
        self,
        image: ImageLike,
        min_size: float | None = None,
        threshold: float | None = None,
        *,
        max_size: float | None = None,
        scale_factor: float | None = None,
        angles: Sequence[float] | str | None = None,
        roi: ArrayLike | None = None,
        bgr: bool = False,
    ) -> Detections:
        """Find the objects in a picture. A setting left as None is the model's own.

        Args:
            image: A path, a file's bytes, an open file, a Pillow image, or a grey or RGB array.
            min_size: The shorter side of the smallest box to search for, in pixels.
            threshold: The lowest score to report, from 0 to 1.
            max_size: The shorter side of the largest box to search for.
            scale_factor: The ratio between the sizes searched, from 1.01 to 4.
            angles: The tilts to try, in degrees counter-clockwise, or "all" for every 20.
            roi: One x, y, width and height, or a list of them. Only these regions are searched.
            bgr: Whether an array has OpenCV's order of channels.
        """
        if threshold is not None:
            require_number("the threshold", threshold, 0, 1)
        return self._detect(
            image, _sizes(min_size, max_size, scale_factor), threshold, angles, roi, bgr
        )

    def _detect(
        self,
        image: ImageLike,
        sizes: Sizes,
        threshold: float | None,
        angles: Sequence[float] | str | None,
        roi: ArrayLike | None,
        bgr: bool = False,
        area: int | None = None,
    ) -> Detections:
        turns = _turns(angles)
        whole_grey = roi is None and not self._reads_colour
        pixels = to_grey(image, bgr=bgr) if whole_grey else to_pixels(image, bgr)
        parts = []
        for x, y, right, bottom in region_edges(roi, pixels.shape):
            region = pixels[y:bottom, x:right]
            if angles is not None:
                require_turnable(region.shape, turns)
            grey = pixels if whole_grey else _grey(region, self.threads)
            for search, name in zip(self._searches, self._names, strict=True):
                least = search.cascade.scan.threshold if threshold is None else threshold
                found = search.find(region, grey, sizes, turns, least, area)
                if search.verification and (sizes.min_size or sizes.max_size):
                    found = _within(found, sizes.min_size or 0, sizes.max_size or np.inf)
                if name and not search.cascade.classes:
                    found = replace(found, labels=np.full(len(found), name))
                parts.append(_placed(found, x, y, pixels.shape))
        return parts[0] if len(parts) == 1 else _combined(parts)


def detect_part(
    detector: Detector,
    pixels: NDArray[np.uint8],
    part: ArrayLike,
    area: int,
    sizes: Sizes,
    threshold: float,
    angles: Sequence[float] | str | None,
) -> Detections:
    """Search only one part of a picture, but score as a search of `area` pixels would."""
    return detector._detect(pixels, sizes, threshold, angles, part, area=area)


def _names(models: Sequence[Any]) -> list[str]:
    """Each file's name without its suffix, and with its folder if two would be alike."""
    paths = [
        Path(model if isinstance(model, str | os.PathLike) else f"model {number}")
        for number, model in enumerate(models, 1)
    ]
    stems = [path.stem for path in paths]
    return [p.stem if stems.count(p.stem) == 1 else (p.parent / p.stem).as_posix() for p in paths]


def _sizes(*given: Any) -> Sizes:
    for name, value in zip(Sizes._fields, given, strict=True):
        if value is not None and not isinstance(value, Real):
            raise OptionError(f"{name} must be a number, not {value!r}")
    if given[2] is not None:
        require_number("the scale factor", given[2], 1.01, 4)
    return Sizes(*given)


def _turns(angles: Sequence[float] | str | None) -> Sequence[float]:
    """Distinct angles above -180 and up to 180."""
    if angles is None:
        return (0,)
    if isinstance(angles, str):
        if angles == "all":
            return ALL_ANGLES
    elif (turns := _numbers(angles)).ndim == 1 and 0 < len(turns) <= 360:
        return sorted({180 - (180 - angle) % 360 for angle in turns.tolist()})
    raise OptionError(f'angles must be "all" or from 1 to 360 numbers of degrees, not {angles!r}')


def _numbers(values: Any) -> NDArray[np.float64]:
    """The values as an array, which is empty unless all are finite numbers."""
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError):
        return np.zeros(0)
    return array if np.isfinite(array).all() else np.zeros(0)


def region_edges(roi: ArrayLike | None, shape: tuple[int, ...]) -> list[list[int]]:
    """The left, top, right and bottom of the part of each region that is in the picture."""
    size = shape[1], shape[0]
    if roi is None:
        return [[0, 0, *size]]
    boxes = np.atleast_2d(_numbers(roi))
    if boxes.shape[1:] != (4,) or not len(boxes) or (boxes[:, 2:] <= 0).any():
        raise OptionError(f"a region is x, y, and a width and height above 0, not {roi!r}")
    edges = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, :2] + boxes[:, 2:])])
    edges = edges.clip(0, size * 2).astype(int)
    inside = (edges[:, 2:] > edges[:, :2]).all(1)
    if not inside.any():
        raise InputError("no region of interest lies inside this {}x{} picture".format(*size))
    return list(edges[inside].tolist())


def _grey(pixels: NDArray[np.uint8], threads: int) -> NDArray[np.uint8]:
    """`to_grey`, without the checks that `to_pixels` has made."""
    return pixels if pixels.ndim == 2 else weigh_channels(pixels, PILLOW_WEIGHTS, threads)


def _within(found: Detections, least: float, most: float) -> Detections:
    """A verifier may correct a box past the caller's sizes. It is brought back, or dropped."""
    boxes, sides = found.boxes, found.boxes[:, 2:].min(1, keepdims=True)
    factors = sides.clip(least, most) / sides
    boxes[:, :2] -= boxes[:, 2:] * (factors - 1) / 2
    boxes[:, 2:] *= factors
    return found.take(np.abs(np.log(factors[:, 0])) <= np.log(SIZE_TOLERANCE))


def _placed(found: Detections, x: int, y: int, shape: tuple[int, ...]) -> Detections:
    """Moved from a region to the picture, at whose edge the upright boxes are cut off."""
    if not len(found):
        return found
    boxes = found.boxes
    if x or y:
        boxes[:, :2] += x, y
        found.landmarks[:] += x, y
    corner = np.maximum(boxes[:, :2], 0)
    size = np.minimum(boxes[:, :2] + boxes[:, 2:], shape[1::-1]) - corner
    np.copyto(boxes, np.concatenate([corner, size], 1), where=found.angles[:, None] == 0)
    return found if size.min() > 0 else found.take(size.min(1) > 0)


def _combined(parts: Sequence[Detections]) -> Detections:
    """One detection for each object. Landmarks that a model lacks are NaN."""
    points = max(part.landmarks.shape[1] for part in parts)
    filled = (
        vars(part)
        if part.landmarks.shape[1] == points
        else vars(part) | {"landmarks": np.full((len(part), points, 2), np.nan)}
        for part in parts
    )
    found = Detections(*map(np.concatenate, zip(*(part.values() for part in filled), strict=True)))
    return found.take(suppress_boxes(found.boxes, found.scores, OVERLAPS, SAME_OBJECT))
