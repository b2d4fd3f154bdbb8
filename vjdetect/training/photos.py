"""The pictures that training reads: gathered, checked, and split into training and held-out."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import InputError, describe_error
from ..formats.annotations import Dataset, Picture, find_labels, read_training
from ..formats.annotations.classes import Labels, list_names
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
    in_context: it comes with labels, so it shows objects as the detector will meet them.
    is_validation: it belongs to the set's own validation split.
    """

    picture: Picture
    source: int
    size: tuple[int, int] = (0, 0)
    pixels: NDArray[np.uint8] | None = None
    digest: bytes = b""
    in_context: bool = False
    is_validation: bool = False

    @property
    def objects(self) -> NDArray[np.float64]:
        return self.picture.boxes[~self.picture.ignore]

    @property
    def labels(self) -> NDArray[np.str_]:
        """The class of each of the `objects`."""
        return self.picture.labels[~self.picture.ignore]

    @property
    def is_bare_crop(self) -> bool:
        """Whether it is a crop that nobody labelled, in which nothing counts as a mistake."""
        return self.is_crop and not self.in_context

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
    label: Labels = None,
    split: str | None = "all",
    threads: int = 1,
    note: Callable[[str], None] = lambda line: None,
) -> list[Photo]:
    """Read every label and decode every picture; refuse with all the problems, one on each line.

    images, label, split: as `read_training` takes them.
    note: is told which splits are read, and what is left out.
    """
    problems: list[str] = []

    def read_labels(path: Path) -> list[Dataset | None]:
        return [*read_training(path, images=images, label=label, split=split, problems=problems)]

    photos: list[Photo] = []
    for number, source in [*enumerate(positives), *((-1, source) for source in backgrounds)]:
        known = len(problems)
        try:
            found = list(_list_photos(source, number, window, read_labels, note, problems))
        except (InputError, OSError) as error:
            problems.append(describe_error(error))
        else:
            photos += found
            if not found and len(problems) == known:
                problems.append(f"{getattr(source, 'source', source)}: holds no pictures")
    checked = run_tasks(lambda index: _check(photos[index]), len(photos), threads)
    problems += [line for _, lines in checked for line in lines]
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    photos = [photo for photo, _ in checked]
    _require_heeded(positives, photos, label, split)
    # A labelled photo that is also among the backgrounds would teach that its objects are not.
    labelled = {photo.digest for photo in photos if len(photo.picture.boxes)}
    return [photo for photo in photos if photo.source >= 0 or photo.digest not in labelled]


def _require_heeded(
    positives: Sequence[Source], photos: Sequence[Photo], label: Labels, split: str | None
) -> None:
    """Refuse a choice of classes or of a split that nothing was read by, or classes left open."""
    read = {photo.source for photo in photos if photo.in_context}
    if not any(isinstance(positives[number], str | os.PathLike) for number in read):
        where = next((f"{p}: " for p in positives if isinstance(p, str | os.PathLike)), "")
        if label:
            raise InputError(f"{where}there is no label file to pick a class in; leave out --label")
        if split not in (None, "all"):
            raise InputError(f"{where}there is no label file to pick a split in; leave out --split")
    classes = class_names(photos)
    unnamed = next((photo for photo in photos if "" in photo.labels), None)
    if len(classes) > 1 and unnamed:
        raise InputError(
            f"{unnamed.picture.path}: its object has no class, but the other positives have"
            f" several; pick one for it with --label: {list_names(classes)}"
        )


def class_names(photos: Sequence[Photo]) -> tuple[str, ...]:
    """The classes that have an object in these photos, in alphabetical order."""
    names = {name for photo in photos for name in photo.labels.tolist() if name}
    return tuple(sorted(names, key=lambda name: (name.casefold(), name)))


def split_photos(
    photos: Sequence[Photo], share: float, seed: int, by_name: bool = True
) -> tuple[list[Photo], list[Photo]]:
    """Photos to train on, and photos held out: a source's validation split, or else a share of it.

    Copies of a file stay on one side, and with `by_name` so do the augmented copies that Roboflow
    names after their original. The share is taken of each class, so a rare one is on both sides.
    """
    keys = _originals(photos, by_name)
    learned = {key for key, photo in zip(keys, photos, strict=True) if not photo.is_validation}
    held = set(keys) - learned
    pairs = list(zip(keys, photos, strict=True))
    validated = {photo.source for key, photo in pairs if key in held and len(photo.objects)}
    counts = Counter(name for photo in photos for name in photo.labels)
    strata: dict[tuple[int, str | None], dict[bytes, None]] = {}
    for key, photo in pairs:
        if key in learned and photo.source not in validated:
            rarest = min(photo.labels, key=counts.__getitem__, default=None)
            strata.setdefault((photo.source, rarest), {})[key] = None
    for stratum in strata.values():
        ranked = sorted(stratum, key=lambda key: hashlib.sha256(b"%d" % seed + key).digest())
        held.update(ranked[: min(math.ceil(share * len(ranked)), len(ranked) // 2)])
    return [p for key, p in pairs if key not in held], [p for key, p in pairs if key in held]


def _originals(photos: Sequence[Photo], by_name: bool) -> list[bytes]:
    """For each photo, the digest of the first one of which it is a copy."""
    first: dict[bytes | str, bytes] = {}
    keys = []
    for photo in photos:
        named = by_name and photo.pixels is None
        marks: list[bytes | str] = [photo.digest, *[photo.picture.group] * named]
        keys.append(next((first[mark] for mark in marks if mark in first), photo.digest))
        first |= {mark: keys[-1] for mark in marks if mark not in first}
    return keys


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
    read_labels: Callable[[Path], list[Dataset | None]],
    note: Callable[[str], None],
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
    parts = [source] if isinstance(source, Dataset) else read_labels(Path(source))
    for index, part in enumerate(filter(None, parts)):
        for line in part.notes:
            note(line)
        present = (picture for picture in part.pictures if picture.path.exists())
        yield from (Photo(p, number, in_context=True, is_validation=index > 0) for p in present)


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
