"""The pictures that training reads: gathered, checked, and split into training and held-out."""

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import InputError, describe_error
from ..formats.annotations import Dataset, Picture, find_labels, read_annotations
from ..formats.images import find_images, is_image_name, picture_size, read_picture
from ..formats.opencv_samples import read_background_list, read_vec
from ..threads import run_tasks

Source = str | os.PathLike[str] | Dataset | NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Photo:
    """A picture and its boxes.

    source: which of the positives it came from; -1 for a background.
    size: width and height, once checked.
    pixels: of a sample from a .vec file, which has no file of its own.
    """

    picture: Picture
    source: int
    size: tuple[int, int] = (0, 0)
    pixels: NDArray[np.uint8] | None = None
    digest: bytes = b""

    @property
    def objects(self) -> NDArray[np.float64]:
        return self.picture.boxes[~self.picture.ignore]

    @property
    def is_crop(self) -> bool:
        """Whether an object fills so much of it that it has no background to speak of."""
        return bool((self.objects[:, 2:].prod(1) > 0.4 * self.size[0] * self.size[1]).any())

    def read(self, shrink: float = 1, grey: bool = True) -> tuple[NDArray[np.uint8], float]:
        """Pixels, reduced by a whole factor of at most `shrink`, and that factor."""
        if self.pixels is not None:
            return self.pixels, 1.0
        pixels, factor = read_picture(self.picture.path, shrink=shrink, grey=grey)
        if (rest := int(shrink / factor)) > 1:
            pixels, factor = np.asarray(Image.fromarray(pixels).reduce(rest)), factor * rest
        return pixels, factor


def gather_photos(
    positives: Sequence[Source],
    backgrounds: Sequence[Source],
    *,
    window: tuple[int, int] | None = None,
    images: str | os.PathLike[str] | None = None,
    label: str | None = None,
    threads: int = 1,
) -> list[Photo]:
    """Read every label and decode every picture; refuse with all the problems, one on each line."""
    problems: list[str] = []
    photos: list[Photo] = []
    for number, source in [*enumerate(positives), *((-1, source) for source in backgrounds)]:
        try:
            found = list(_list_photos(source, number, window, images, label, problems))
        except (InputError, OSError) as error:
            problems.append(describe_error(error))
        else:
            photos += found
            if not found:
                problems.append(f"{getattr(source, 'source', source)}: holds no pictures")
    checked = run_tasks(lambda index: _check(photos[index]), len(photos), threads)
    problems += [line for _, lines in checked for line in lines]
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    photos = [photo for photo, _ in checked]
    # A labelled photo that is also among the backgrounds would teach that its objects are not.
    labelled = {photo.digest for photo in photos if len(photo.picture.boxes)}
    return [photo for photo in photos if photo.source >= 0 or photo.digest not in labelled]


def split_photos(
    photos: Sequence[Photo], share: float, seed: int
) -> tuple[list[Photo], list[Photo]]:
    """Photos to train on and photos held out, a share of each source. Copies stay together."""
    groups: dict[tuple[int, bool], dict[bytes, None]] = {}
    for photo in photos:
        groups.setdefault((photo.source, len(photo.objects) > 0), {})[photo.digest] = None
    held: set[bytes] = set()
    for digests in groups.values():
        ranked = sorted(digests, key=lambda digest: hashlib.sha256(b"%d" % seed + digest).digest())
        held.update(ranked[: min(math.ceil(share * len(ranked)), len(ranked) // 2)])
    return [p for p in photos if p.digest not in held], [p for p in photos if p.digest in held]


def _plain(path: Path, size: tuple[int, ...] = ()) -> Picture:
    """A picture with no box, or with one box of the given size that is all of it."""
    boxes = np.array([[0, 0, *size]] if size else [], np.float64).reshape(-1, 4)
    flags = np.zeros(len(boxes), bool)
    return Picture(path, boxes, flags, [str(path)] * len(boxes), None, None, flags)


def _windows(samples: NDArray[np.uint8], path: Path, number: int) -> Iterator[Photo]:
    size = samples.shape[2], samples.shape[1]
    picture = _plain(path, size if number >= 0 else ())
    return (Photo(picture, number, size, sample) for sample in samples)


def _list_photos(
    source: Source,
    number: int,
    window: tuple[int, int] | None,
    images: str | os.PathLike[str] | None,
    label: str | None,
    problems: list[str],
) -> Iterator[Photo]:
    if isinstance(source, np.ndarray):
        if source.ndim != 3 or source.dtype != np.uint8:
            raise InputError("an array of samples must be uint8 of shape (n, height, width)")
        yield from _windows(source, Path("samples"), number)
        return
    if not isinstance(source, Dataset):
        path = Path(source)
        if path.suffix.lower() == ".vec":
            try:
                samples = read_vec(path, window)
            except InputError:  # Square samples can be resized to any window.
                samples = read_vec(path)
            yield from _windows(samples, path, number)
            return
        if number < 0:
            listed = path.is_file() and not is_image_name(path.name)
            files = read_background_list(path, problems) if listed else find_images(path)
            yield from (Photo(_plain(file), number) for file in files)
            return
        if is_image_name(path.name) or (path.is_dir() and not find_labels(path)):
            for file in find_images(path):
                try:
                    yield Photo(_plain(file, picture_size(file)), number)
                except (InputError, OSError) as error:
                    problems.append(describe_error(error))
            return
        source = read_annotations(path, images=images, label=label, problems=problems)
    yield from (Photo(picture, number) for picture in source.pictures if picture.path.exists())


def _check(photo: Photo) -> tuple[Photo, list[str]]:
    picture = photo.picture
    if photo.pixels is not None:
        return replace(photo, digest=hashlib.sha256(photo.pixels.tobytes()).digest()), []
    try:
        height, width = picture.read_grey().shape
        digest = hashlib.sha256(picture.path.read_bytes()).digest()
    except (InputError, OSError) as error:
        return photo, [describe_error(error)]
    centres = picture.boxes[:, :2] + picture.boxes[:, 2:] / 2
    outside = ((centres < 0) | (centres > (width, height))).any(1) & ~picture.ignore
    problems = [
        f"{picture.origins[index]}: the box lies mostly outside {picture.path} ({width}x{height})"
        for index in np.flatnonzero(outside)
    ]
    return replace(photo, size=(width, height), digest=digest), problems
