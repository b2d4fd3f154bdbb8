"""Searching one video, and saving its drawn copy and its crops."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import av

from ..detection.detector import Detector
from ..errors import InputError
from ..formats.results import Detection, Outcome
from ..video.frames import Converter, Frame
from ..video.reader import VideoReader
from ..video.tracker import MEMORY, SCAN_INTERVAL, Tracker
from ..video.writer import VideoWriter
from .library import Job
from .options import Options
from .outputs import Outputs
from .tracks import BriefTrackFilter, TrackSpan

MOST_FRAMES = 16  # that are held at once to be searched together


def search_video(job: Job, detector: Detector, options: Options) -> Iterator[Outcome]:
    with VideoReader(job.path, options.start, options.end, detector.threads) as video:
        yield from search_frames(job, detector, options, video)


def search_frames(
    job: Job, detector: Detector, options: Options, video: VideoReader
) -> Iterator[Outcome]:
    """An outcome for each frame searched, then one for the video.

    A video that is damaged, or whose copy or crops cannot be made, first gives every frame that it
    can, and then raises.
    """
    with VideoSearch(job, detector, options, video) as search:
        for frames in _groups(video.frames(sound=bool(options.draw))):
            yield from search.search(frames)
        yield from search.finish()
    if video.damage:
        raise InputError(f"{job.path}: {video.damage}")
    yield search.outcome


def _groups(frames: Iterable[Frame]) -> Iterator[list[Frame]]:
    """Runs of frames that need only one full scan."""
    group: list[Frame] = []
    for frame in frames:
        if group and (frame.time - group[0].time > SCAN_INTERVAL or len(group) == MOST_FRAMES):
            yield group
            group = []
        group.append(frame)
    if group:
        yield group


class VideoSearch:
    """Tracks the objects in frames as they come, and writes the drawn copy and the crops.

    If one of those fails, the search goes on without it, and the error is raised on leaving.

    video: what reads the frames, or None for a live source.
    """

    def __init__(
        self, job: Job, detector: Detector, options: Options, video: VideoReader | None
    ) -> None:
        self._job, self._options, self._video, self._threads = job, options, video, detector.threads
        rate = 1 / video.interval if video else 30
        self._tracker = Tracker(detector, fps=rate, every=options.every, **options.for_detect())
        self._to_pixels = Converter("rgb24" if detector.reads_colour else "gray")
        self._outputs = Outputs(job, options, video.recorded if video else "")
        self._crops = _BestCrops(self._outputs, options.min_track) if options.crop else None
        self._filter = BriefTrackFilter(options.min_track, MEMORY)
        self._draws = bool(options.draw)
        self._writer: VideoWriter | None = None
        self._drawing = ExitStack()
        self._failure: Exception | None = None
        self._count, self._any_found = 0, False
        self.detections: tuple[Detection, ...] = ()  # of the latest frame searched

    def __enter__(self) -> "VideoSearch":
        return self

    def __exit__(self, *failure: Any) -> None:
        self._drawing.__exit__(*failure)
        if self._failure and failure[0] is None:
            raise self._failure

    @property
    def outcome(self) -> Outcome:
        """That of the video as a whole."""
        status: Any = "ok" if self._any_found else "no face"
        return Outcome(self._job.name, status=status, renamed=self._outputs.renamed)

    def search(self, frames: Sequence[Frame]) -> list[Outcome]:
        """Take the next frames, and give the outcomes that are ready."""
        every = self._options.every
        searched = frames[-self._count % every :: every]
        self._count += len(frames)
        pixels, times = [self._to_pixels(f) for f in searched], [f.time for f in searched]
        if self._video:
            found = self._tracker.update_many(pixels, times)
        else:  # A live source cannot look ahead.
            found = list(map(self._tracker.update, pixels, times))
        tracks = {frame.number: each for frame, each in zip(searched, found, strict=True)}
        outcomes = []
        for frame in frames:
            if frame.number in tracks:
                self.detections = self._options.reported(tracks[frame.number])
                outcomes += self._filter.add(self._outcome_of(frame))
                if crops := self._crops:
                    with self._cropping():
                        crops.consider(frame, self.detections)
            self._draw(frame)
        return self._noted(outcomes)

    def finish(self) -> list[Outcome]:
        """Complete the copy and the crops, and give the outcomes that were held back."""
        with self._keeping_rows():
            self._drawing.close()
        if crops := self._crops:
            with self._cropping():
                crops.save()
                if self._count:
                    self._outputs.remove_stale_crops()
        return self._noted(self._filter.finish())

    def _outcome_of(self, frame: Frame) -> Outcome:
        done = self._video.share(frame.time) if self._video else 0.0
        return Outcome(self._job.name, self.detections, "ok", None, frame.number, frame.time, done)

    def _noted(self, outcomes: list[Outcome]) -> list[Outcome]:
        self._any_found |= any(outcome.detections for outcome in outcomes)
        return outcomes

    def _draw(self, frame: Frame) -> None:
        if not self._draws:
            if self._video:
                self._video.sound.clear()
            return
        self._draws = False
        # A failure passes through the writer, which then leaves no file.
        with self._keeping_rows(), self._drawing as drawing:
            if self._writer is None:
                path, seal = self._outputs.drawing_path(), self._outputs.source
                self._writer = VideoWriter(path, seal, self._video, self._threads)
                drawing.enter_context(self._writer)
            self._writer.write(frame, self.detections)
            self._drawing, self._draws = drawing.pop_all(), True

    @contextmanager
    def _cropping(self) -> Iterator[None]:
        """After a failure, no more crops are made."""
        crops, self._crops = self._crops, None
        with self._keeping_rows():
            yield
            self._crops = crops

    @contextmanager
    def _keeping_rows(self) -> Iterator[None]:
        """Put off an output's failure. One of the disk ends the run, and others fail this video."""
        try:
            yield
        except OSError as error:
            self._failure = self._failure or error
        except (av.FFmpegError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            failure = InputError(f"{self._job.path}: its drawn copy cannot be made: {cause}")
            self._failure = self._failure or failure


class _BestCrops:
    """Saves each track once, from the frame in which it scored best."""

    def __init__(self, outputs: Outputs, min_seconds: float) -> None:
        self._outputs, self._min_seconds = outputs, min_seconds
        self._to_colour = Converter("rgb24")
        self._spans: dict[int, TrackSpan] = {}
        self._best: dict[int, tuple[Detection, Frame]] = {}

    def consider(self, frame: Frame, detections: Sequence[Detection]) -> None:
        for detection in detections:
            track = detection.track or 0
            span = self._spans.setdefault(track, TrackSpan(frame.time))
            if detection.score > span.score:
                self._best[track] = detection, frame
            span.add(frame.time, detection)
        self.save(before=frame.time - MEMORY)

    def save(self, before: float = float("inf")) -> None:
        """Save and forget the tracks that were last reported before a time."""
        for track in [track for track, span in self._spans.items() if span.last < before]:
            detection, frame = self._best.pop(track)
            if self._spans.pop(track).lasts(self._min_seconds):
                self._outputs.save_crop(track, self._to_colour(frame), detection)
