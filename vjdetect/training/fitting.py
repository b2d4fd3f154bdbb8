"""What the labels say about the search: which classes share a cascade, its window and its sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..cascade import TRAITS
from ..errors import InputError, OptionError
from .photos import Photo
from .recipes import Recipe

# The longest side of a window, by the bits of its arithmetic.
MAX_TRAINED_WINDOW = {16: 64, 32: 128}
# Classes share a cascade unless their aspect ratios, or their sizes, differ by more than this.
UNLIKE_SHAPE, UNLIKE_SIZE = 1.5, 2.2
# A class with fewer objects gets no cascade of its own.
FEWEST_OBJECTS, MOST_CASCADES = 5, 6
# For small objects the window shrinks to this area, and then the picture is enlarged this much.
LEAST_BOX_AREA, MOST_UPSAMPLING = 256, 2
# The share of a class at each end of its sizes that may be slips of the mouse.
STRAY_SIZES = 0.01


def group_classes(photos: Sequence[Photo], classes: Sequence[str]) -> list[tuple[str, ...]]:
    """The classes in groups of like shape and size, each of which gets one cascade."""
    sizes = [_sizes(photos, name) for name in classes]
    common = np.array([len(each) >= FEWEST_OBJECTS for each in sizes])
    if common.sum() < 2:
        return [tuple(classes)]

    from sklearn.cluster import AgglomerativeClustering

    axes = [[1, 0.5], [-1, 0.5]] / np.log([UNLIKE_SHAPE, UNLIKE_SIZE])
    points = np.array([np.median(np.log(each) @ axes, 0) for each in sizes])
    clustering = AgglomerativeClustering(
        n_clusters=None, distance_threshold=1, linkage="complete", metric="chebyshev"
    )
    if clustering.fit(points[common]).n_clusters_ > MOST_CASCADES:
        clustering.set_params(n_clusters=MOST_CASCADES, distance_threshold=None).fit(points[common])
    nearest = np.abs(points[:, None] - points[common]).max(2).argmin(1)
    groups: dict[int, list[str]] = {}
    for name, number in zip(classes, clustering.labels_[nearest], strict=True):
        groups.setdefault(number, []).append(name)
    return [tuple(group) for group in groups.values()]


def only_classes(photos: Sequence[Photo], names: Sequence[str]) -> list[Photo]:
    """The photos with the objects of other classes as neither positives nor background."""

    def keep(photo: Photo) -> Photo:
        ignore = photo.picture.ignore | ~np.isin(photo.picture.labels, names)
        return replace(photo, picture=replace(photo.picture, ignore=ignore))

    return [keep(photo) for photo in photos]


def fit_recipe(recipe: Recipe, photos: Sequence[Photo]) -> Recipe:
    """The recipe with a window of the boxes' shape, and with the sizes that the labels show.

    A window or a least size that the recipe names is kept. Crops say nothing about sizes.
    """
    sizes, scan = _sizes(photos), recipe.scan
    if not len(sizes):
        raise InputError("the positives hold no labelled object")
    in_context = all(photo.in_context for photo in photos if len(photo.objects))
    seen = _seen_sizes(photos) if in_context and scan.min_size is None else None
    low, high = 6 + 2 * scan.margin, MAX_TRAINED_WINDOW[TRAITS[recipe.kind].bits]
    window = recipe.window
    if window is None:
        area = min(recipe.box_area, max(seen[0] ** 2, LEAST_BOX_AREA)) if seen else recipe.box_area
        shape = math.sqrt(np.clip(np.median(sizes[:, 0] / sizes[:, 1]), 1 / 6, 6))
        side = min(math.sqrt(area), (high - 2 * scan.margin) / max(shape, 1 / shape))
        window = round(side * shape) + 2 * scan.margin, round(side / shape) + 2 * scan.margin
    if not all(low <= side <= high for side in window):
        raise OptionError(f"each side of the window must be from {low} to {high}, not {window}")

    short, long = (side - 2 * scan.margin for side in sorted(window))
    areas = [math.prod(photo.size) for photo in photos if len(photo.objects) and not photo.is_crop]
    if seen:
        least, most = (size * math.sqrt(short / long) for size in seen)
        least = max(math.floor(least), math.ceil(short / MOST_UPSAMPLING))
        scan = replace(scan, min_size=least, max_size=math.ceil(max(most, 1.5 * least)))
    elif scan.min_size is None and areas:
        least = min(sizes.min() / 2, short * math.sqrt(np.median(areas) / 1e6))
        scan = replace(scan, min_size=max(short, int(least)))
    return replace(recipe, window=window, scan=scan)


def _seen_sizes(photos: Sequence[Photo]) -> tuple[float, float]:
    """The least and the greatest square root of an object's area, with a margin.

    The margin is wider where the objects are few, since they show less of the true range.
    """
    names = {name for photo in photos for name in photo.labels}
    roots = [np.sqrt(_sizes(photos, name).prod(1)) for name in names]
    ends = [np.quantile(each, [STRAY_SIZES, 1 - STRAY_SIZES], method="nearest") for each in roots]
    margin = 1.15 + 2.5 / math.sqrt(sum(map(len, roots)))
    return float(np.min(ends) / margin), float(np.max(ends) * margin)


def _sizes(photos: Sequence[Photo], name: str | None = None) -> NDArray[np.float64]:
    """(n, 2) the width and height of every object, or of those of one class."""
    parts = (p.objects if name is None else p.objects[p.labels == name] for p in photos)
    return np.concatenate([np.zeros((0, 4)), *parts])[:, 2:]
