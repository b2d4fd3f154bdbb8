"""Positive windows from labelled photos."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..cascade import Cascade
from ..threads import run_tasks
from .jitter import cut_windows, distort_tones, draw_filters, draw_warps
from .photos import Photo
from .recipes import NO_JITTER, Jitter

# An object that is so many times smaller than the model is to find has too little detail to use.
MOST_ENLARGEMENT = 1.7
WINDOWS_PER_TASK = 2048


def usable_objects(photo: Photo, cascade: Cascade) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The objects that are large enough to learn from, and which of the photo's objects they are.

    Each has its centre, and its pixels for each pixel of a box of the same area.
    """
    objects, box = photo.objects, cascade.box
    scales = np.sqrt(objects[:, 2:].prod(1) / (box[0] * box[1]))
    found = np.column_stack([objects[:, :2] + objects[:, 2:] / 2, scales])
    usable = (scales * MOST_ENLARGEMENT >= cascade.finest_side / min(box)) | photo.is_crop
    return found[usable], usable


def make_positives(
    photos: Sequence[Photo],
    cascade: Cascade,
    jitter: Jitter,
    count: int,
    copies: int,
    seed: Sequence[int],
    threads: int,
) -> NDArray[np.uint8]:
    """(n, height, width) about `count` windows for the cascade, at most `copies` of an object.

    Sources and classes share them by the square root of their size, so that none is drowned.
    """
    objects, kinds = [], []
    for photo in photos:
        found, usable = usable_objects(photo, cascade)
        objects.append(found)
        kinds += [(photo.source, name) for name in photo.labels[usable].tolist()]
    sizes = Counter(kinds)
    total = sum(size**0.5 for size in sizes.values())
    owners = np.repeat(np.arange(len(photos)), [len(found) for found in objects])
    shares = [min(count / total / sizes[kind] ** 0.5, copies) for kind in kinds]
    starts = np.rint(np.cumsum([0, *shares])).astype(int)
    places = np.concatenate([np.zeros((0, 3)), *objects])
    patches = np.empty((starts[-1], *cascade.window[::-1]), np.uint8)
    bounds = np.unique([*starts.searchsorted(range(0, starts[-1], WINDOWS_PER_TASK)), len(owners)])

    def task(index: int) -> None:
        rng = np.random.default_rng([*seed, index])
        members = np.arange(bounds[index], bounds[index + 1])
        first, end = starts[bounds[index]], starts[bounds[index + 1]]
        warps = draw_warps(end - first, cascade.window, jitter, rng)
        filters = draw_filters(end - first, jitter, rng)
        # The scanner repeats a picture's edge. But a crop's edge is rarely a picture's, and if it
        # always were repeated, the streaks would be learned as a sign of the object.
        reflect = rng.random(end - first) < 0.8
        windows = np.empty(patches[first:end].shape, np.float32)
        members = members[starts[members + 1] > starts[members]]
        for owner in np.unique(owners[members]):
            own = members[owners[members] == owner]
            grey, factor = photos[owner].read(places[own, 2].min() / 2.5)
            is_window = photos[owner].pixels is not None and photos[owner].size == cascade.window
            for member in own:
                part = slice(starts[member] - first, starts[member + 1] - first)
                place = places[member] / factor
                chosen = warps[part], filters[part], reflect[part]
                if is_window and jitter == NO_JITTER:
                    windows[part] = grey
                else:
                    cut_windows(grey, place[:2], place[2], *chosen, windows[part])
        patches[first:end] = distort_tones(windows, jitter, rng)

    run_tasks(task, len(bounds) - 1, threads)
    return patches
