"""Searching one file, and saving its drawing and its crops."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..detection.detector import Detector
from ..errors import InputError, OptionError
from ..formats.crops import NO_LANDMARKS
from ..formats.decoding import pixel_count
from ..formats.images import Decoded, read_file, to_pixels
from ..formats.results import Detection, Outcome
from .library import Job, describe
from .options import Options
from .outputs import CropLister, Outputs, list_crops

# Photos of more pixels than this take turns, each with every thread, to bound the memory used.
LARGE_PIXELS = 64_000_000
# Smaller files are not opened twice to find that out.
_LARGE_BYTES = 300_000
_large_photo = threading.Lock()


@dataclass
class Searcher:
    """Searches whatever files it is handed. It can be shared by threads and pickled.

    A file that cannot be read gives a failed outcome. An output that cannot be written raises.

    detector: with all the threads of the run.
    photos_at_once: how many photos share those threads. A video has them all.
    """

    detector: Detector
    options: Options
    photos_at_once: int = 1

    def check(self) -> None:
        """Raise `OptionError` for options that no picture could be searched with."""
        options = self.options
        arguments = replace(options, roi=None).for_detect()
        try:
            found = self.detector.detect(np.zeros((1, 1), np.uint8), **arguments)
        except InputError as error:
            raise OptionError(str(error)) from None
        if (options.landmarks or options.align) and not found.landmarks.shape[1]:
            raise OptionError(f"{'--align' if options.align else '--landmarks'} {NO_LANDMARKS}")

    def search(self, jobs: Sequence[Job]) -> Iterable[Outcome]:
        """The outcomes of some photos, or of one video.

        A video or a large photo is searched only as they are read, and so on the reader's thread.
        The allocator would otherwise keep a large photo's memory once for each thread.
        """
        if jobs[0].is_video and not jobs[0].error:
            return self._search_video(jobs[0])
        if any(map(_is_large, jobs)):
            return map(self._search_large, jobs)
        return [self.search_photo(job, self._photo_detector) for job in jobs]

    def search_photo(self, job: Job, detector: Detector | None = None) -> Outcome:
        if job.error:
            return Outcome(job.name, status="failed", error=job.error)
        try:
            return self._search_photo(job, detector or self.detector)
        except MemoryError as error:
            return failure(job, error)

    def _search_large(self, job: Job) -> Outcome:
        with _large_photo:  # A cluster's worker has several readers.
            return self.search_photo(job)

    @cached_property
    def _photo_detector(self) -> Detector:
        if self.photos_at_once == 1:
            return self.detector
        return self.detector.with_threads(max(1, self.detector.threads // self.photos_at_once))

    @cached_property
    def _list_crops(self) -> CropLister:
        """A folder of crops is listed once in a run, and not once for each photo."""
        return lru_cache(maxsize=16)(list_crops)

    def _search_photo(self, job: Job, detector: Detector) -> Outcome:
        options, grey = self.options, not detector.reads_colour
        file = job.path if job.content is None else job.content
        shrink = _allowed_shrink(detector, options.min_size)
        try:
            photo = read_file(file, shrink=shrink, grey=grey, alpha=bool(options.crop) and not grey)
            found = detector.detect(photo.pixels, **options.for_detect(photo.factor))
            detections = options.reported(found, photo.factor)
            if (grey or photo.factor > 1) and (options.draw or (options.crop and detections)):
                del photo
                photo = read_file(file, alpha=bool(options.crop))
        except (InputError, OSError) as error:
            return failure(job, error)
        outcome = Outcome(job.name, detections, "ok" if detections else "no face")
        if photo.damage:
            outcome = outcome._replace(status="failed", error=f"{job.name}: {photo.damage}")
        if options.draw or options.crop:
            outcome = outcome._replace(renamed=self._save(job, photo, detections))
        return outcome

    def _save(self, job: Job, photo: Decoded, detections: Sequence[Detection]) -> str | None:
        outputs = Outputs(job, self.options, photo.taken, self._list_crops)
        if self.options.crop:
            for number, detection in enumerate(detections, 1):
                outputs.save_crop(number, photo.pixels, detection, photo.profile)
            outputs.remove_stale_crops()
        if self.options.draw:
            outputs.save_drawing(to_pixels(photo.pixels), detections, photo.profile)
        return outputs.renamed

    def _search_video(self, job: Job) -> Iterator[Outcome]:
        try:
            require_pyav(job)
            from .videos import search_video

            yield from search_video(job, self.detector, self.options)
        # A ValueError is ours, or PyAV's for frames that it cannot convert.
        except (ValueError, MemoryError) as error:
            yield failure(job, error)


def _allowed_shrink(detector: Detector, min_size: float | None) -> float:
    """The smallest object wanted must stay as large as the smallest that the model is meant for."""
    if not min_size or len(detector.labels) > 1:  # Each class has sizes of its own.
        return 1.0
    return max(1.0, min_size / max(min(detector.cascade.box), detector.default_min_size))


def _is_large(job: Job) -> bool:
    with suppress(InputError, OSError, MemoryError):  # The search will report it.
        if job.content is None and os.path.getsize(job.path) > _LARGE_BYTES:
            return pixel_count(job.path) > LARGE_PIXELS
    return False


def require_pyav(job: Job) -> None:
    try:
        import av  # noqa: F401
    except ModuleNotFoundError:
        raise InputError(f"{job.path}: video needs PyAV: pip install av") from None


def failure(job: Job, error: Exception) -> Outcome:
    return Outcome(job.name, status="failed", error=describe(error, job.name, job.path))
