"""Tracking by detection, as in SORT (Bewley et al., 2016)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..detection.detector import Detector
from ..errors import InputError, require_number
from ..formats.images import to_grey, to_pixels
from .association import NEAR, RECENT, SAME, associate, distances
from .search import CentredBox, FrameSearch, Grade, Observation, Pixels
from .shots import CutFinder
from .track import GAIN_SECONDS, MOST_CREDIT, Track, appearances

# In seconds.
SCAN_INTERVAL = 0.13  # between full scans of large frames
BRIDGE = 0.2  # An object that is not detected, but looks unchanged, is still reported.
MEMORY = 2.0  # An object that is gone keeps its number.

SMALL_FRAME = 520_000  # A frame of up to this many pixels is always scanned in full.
UNLIKE = 0.4  # A clear object's thumbnail correlates by more than this with that of 1/24 s before.


@dataclass(frozen=True)
class Tracks:
    """The objects in a frame, best first.

    Attributes:
        boxes: (N, 4) x, y, width, height, smoothed.
        scores: (N,) each object's latest score that reached the threshold.
        angles: (N,) degrees, counter-clockwise.
        ids: (N,) a number from 1 up that stays with an object and is never given to another.
        landmarks: (N, 5, 2) as in `Detections`, smoothed; (N, 0, 2) for a model without them.
        labels: (N,) the class of each, which stays the same throughout a track.
    """

    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]
    angles: NDArray[np.float64]
    ids: NDArray[np.int64]
    landmarks: NDArray[np.float64]
    labels: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.ids)


class Tracker:
    """Gives the objects in one video stable numbers and steady boxes.

    Make one for each video, and pass it the frames in order. The arguments that are not listed
    here are those of `Detector.detect`.

    Args:
        detector: A `Detector`, or a model to make one from.
        fps: The video's frame rate. It matters only for frames that come without a time.
        every: For such frames, says that the tracker gets only every Nth of the video.
        scan_interval: In frames of over half a megapixel, the seconds for which the search may
            keep to the surroundings of known objects. With 0, every frame is scanned in full.
    """

    def __init__(
        self,
        detector: Any = "default",
        min_size: float | None = None,
        threshold: float | None = None,
        *,
        max_size: float | None = None,
        scale_factor: float | None = None,
        angles: str | Sequence[float] | None = None,
        roi: ArrayLike | None = None,
        fps: float = 30.0,
        every: int = 1,
        scan_interval: float = SCAN_INTERVAL,
    ) -> None:
        require_number("every", every, 1, 10**9, whole=True)
        require_number("fps", fps, 1e-6, 10**6)
        require_number("scan_interval", scan_interval, 0, 60)
        self.detector = detector if isinstance(detector, Detector) else Detector(detector)
        self._search = FrameSearch(
            self.detector, min_size, threshold, max_size, scale_factor, angles, roi
        )
        self._default_step, self._scan_interval = every / fps, scan_interval
        self._cuts = CutFinder()
        self._last_number = 0
        self._shape = (0, 0)
        self._time = -self._default_step
        self.reset()

    def reset(self) -> None:
        """Forget every object, as happens by itself at a cut."""
        self._tracks: list[Track] = []
        self._scanned = -math.inf

    def update(self, frame: Any, time: float | None = None, *, bgr: bool = False) -> Tracks:
        """Take the next frame and give its objects.

        Args:
            frame: A picture in any form that `Detector.detect` takes.
            time: The frame's time in seconds, from any origin.
            bgr: Whether an array has OpenCV's order of channels.
        """
        time = self._time + self._default_step if time is None else time
        require_number("time", time, -1e15, 1e15)
        return self._step(
            self._pixels(frame, bgr), time, time - self._scanned > self._scan_interval
        )

    def update_many(
        self, frames: Sequence[Any], times: Sequence[float], *, bgr: bool = False
    ) -> list[Tracks]:
        """Take the next few frames, which span at most `scan_interval`, and give their objects.

        The last is scanned first. If it holds a new object then the others are scanned in full
        too, so that the object is reported from the very frame in which it appeared.
        """
        if len(frames) != len(times):
            raise InputError(f"there are {len(frames)} frames, but {len(times)} times")
        if not len(frames):
            return []
        *earlier, last = (self._pixels(frame, bgr) for frame in frames)
        observations = self._search.everywhere(last)
        since = min(self._time, times[-1] - BRIDGE)  # Each frame is searched around such tracks.
        known = [track.expected(times[-1]) for track in self._tracks if track.seen >= since]
        clear = [seen.box for seen in observations if seen.grade >= Grade.CLEAR]
        newcomer = not (distances(known, clear) < NEAR).any(0).all()
        scan = newcomer or times[-1] - times[0] > self._scan_interval
        found = [self._step(*pair, scan) for pair in zip(earlier, times, strict=False)]
        return [*found, self._step(last, times[-1], True, observations)]

    def _pixels(self, frame: Any, bgr: bool) -> Pixels:
        """Grey or RGB. A strided view stays one, as most frames are read only in parts."""
        is_grey = isinstance(frame, np.ndarray) and frame.ndim == 2
        if is_grey or self.detector.reads_colour:
            return to_pixels(frame, bgr)
        return to_grey(frame, bgr=bgr)

    def _step(
        self, pixels: Pixels, time: float, scan: bool, observations: list[Observation] | None = None
    ) -> Tracks:
        grey = pixels[..., 1] if pixels.ndim == 3 else pixels  # Green stands in for brightness.
        self._begin_frame(grey, time)
        scan = scan or grey.size <= SMALL_FRAME or self._scanned == -math.inf
        matches = None if scan else self._match_nearby(pixels, grey, time)
        if matches is None:
            self._scanned = time
            observations = self._search.everywhere(pixels) if observations is None else observations
            matches = self._match(observations, grey, time)
        for match in matches:
            self._observe(*match, grey, time)
        self._tracks = [track for track in self._tracks if self._lives(track, time)]
        shown = self._without_parts([t for t in self._tracks if self._shows(t, grey, time)], time)
        for track in shown:
            if not track.number:
                track.number = self._last_number = self._last_number + 1
        self._time = time
        return self._report(shown, time)

    def _begin_frame(self, grey: Pixels, time: float) -> None:
        """End every track at a cut, and carry them over a mere change of resolution."""
        (height, width), (old_height, old_width) = grey.shape, self._shape
        same_shape = math.isclose(width * old_height, height * old_width, rel_tol=0.02)
        cut = self._cuts.is_cut(grey, time - self._time)
        if cut or not same_shape or time < self._time:
            self.reset()
        elif height != old_height:
            for track in self._tracks:
                track.rescale(height / old_height)
        self._shape = height, width

    def _match(self, observations: list[Observation], grey: Pixels, time: float) -> list["_Match"]:
        looks = appearances(grey, [seen.box for seen in observations])
        owners = associate(self._tracks, observations, looks, time, self._time)
        return [(owners.get(index), seen, looks[index]) for index, seen in enumerate(observations)]

    def _match_nearby(self, pixels: Pixels, grey: Pixels, time: float) -> list["_Match"] | None:
        """Search around each track. None if this frame needs a full scan after all."""
        boxes = [track.expected(time) for track in self._tracks if time - track.seen <= BRIDGE]
        if not self._search.is_cheaper_around(pixels, len(boxes)):
            return None
        matches = self._match(self._search.around(pixels, boxes), grey, time)
        found = {track for track, seen, _ in matches if seen.grade >= Grade.FOUND}
        # A clear object that is suddenly gone may have leapt out of its surroundings.
        lost = any(self._was_clear(track) and track not in found for track in self._tracks)
        return None if lost else matches

    def _was_clear(self, track: Track) -> bool:
        return track.seen == self._time and track.latest.grade >= Grade.CLEAR

    def _observe(
        self,
        track: Track | None,
        seen: Observation,
        appearance: NDArray[np.float32],
        grey: Pixels,
        time: float,
    ) -> None:
        if track and self._is_replaced(track, seen, appearance, grey, time):
            self._tracks.remove(track)
            track = None
        if track is None:
            if seen.grade >= Grade.FOUND:
                self._tracks.append(Track(seen, appearance, time))
            return
        track.observe(seen, appearance, time)
        if seen.grade >= Grade.CERTAIN:
            track.credit = min(track.credit + time - self._time, MOST_CREDIT)

    def _is_replaced(
        self,
        track: Track,
        seen: Observation,
        appearance: NDArray[np.float32],
        grey: Pixels,
        time: float,
    ) -> bool:
        """Whether another object has taken the track's place, as after a jump cut."""
        if seen.grade < Grade.CLEAR:
            return False
        if seen.label != track.label:
            return track.agreed < self._time and time - track.agreed > RECENT
        steady = (
            track.hits > 3 and self._was_clear(track) and time - self._time < 1.5 * GAIN_SECONDS
        )
        if not steady or track.appearance @ appearance >= UNLIKE:
            return False
        # The detector may only have framed the same object differently.
        return bool(track.appearance @ appearances(grey, [track.expected(time)])[0] < UNLIKE)

    def _lives(self, track: Track, time: float) -> bool:
        if not track.number:
            return time - track.found <= BRIDGE
        x, y, _, _ = track.expected(min(time, track.seen + BRIDGE))
        inside = 0 <= x <= self._shape[1] and 0 <= y <= self._shape[0]
        return time - track.seen <= MEMORY and (inside or track.seen == time)

    def _shows(self, track: Track, grey: Pixels, time: float) -> bool:
        """Whether to report the track in this frame. One that was not found pays with credit."""
        step = time - self._time
        if track.found == time:
            # A doubtful newcomer waits for a second observation, if the next frame comes soon.
            return track.finds > 1 or track.grade >= Grade.CLEAR or step > SCAN_INTERVAL
        track.credit = max(track.credit - step, 0)
        if not track.number or not track.credit or time - track.seen > BRIDGE:
            return False
        if track.seen == time:
            return True
        return bool(appearances(grey, [track.expected(time)])[0] @ track.appearance > SAME)

    def _without_parts(self, tracks: list[Track], time: float) -> list[Track]:
        """Non-maximum suppression among tracks, best first: a mouth is not a second face."""
        kept: list[tuple[Track, CentredBox]] = []
        # A face that the detector has only just lost still explains its mouth.
        hidden = [(t, t.expected(time)) for t in self._tracks if t.number and t not in tracks]
        hidden = [(track, box) for track, box in hidden if time - track.seen <= BRIDGE]
        ranked = sorted(tracks, key=lambda track: (track.found < time, -track.box.size))
        for track in ranked:
            box = track.expected(time)
            hosts = (pair for pair in kept + hidden if pair[0].label == track.label)
            if not any(self._is_part(track, box, *host, time) for host in hosts):
                kept.append((track, box))
        return sorted((track for track, _ in kept), key=lambda track: -track.score)

    def _is_part(
        self, track: Track, box: CentredBox, host: Track, around: CentredBox, time: float
    ) -> bool:
        if abs(box.x - around.x) > box.width + around.width:
            return False
        share = box.share_inside(around)
        if track.found < time:
            return host.found == time and max(share, around.share_inside(box)) > 0.5
        doubtful = track.grade < Grade.CERTAIN
        if box.size < 0.6 * around.size:
            return share > (0.3 if doubtful else 0.8 if track.score <= host.score else 1)
        return False

    def _report(self, tracks: list[Track], time: float) -> Tracks:
        places = [track.expected(time) for track in tracks]
        angles = np.array([track.latest.angle for track in tracks])
        centres, sides = np.array(places).reshape(-1, 2, 2).swapaxes(0, 1)
        corners = np.stack([centres - sides / 2, centres + sides / 2])
        # An upright box is cut off at the frame's edge, as the detector's are.
        low, high = np.where(angles[:, None] == 0, corners.clip(0, self._shape[::-1]), corners)
        points = [t.landmarks * box.size + box[:2] for t, box in zip(tracks, places, strict=True)]
        return Tracks(
            np.concatenate([low, high - low], 1),
            np.array([track.score for track in tracks]),
            angles,
            np.array([track.number for track in tracks], np.int64),
            np.array(points).reshape(len(tracks), self._search.points, 2),
            np.array([track.label for track in tracks], np.str_),
        )


_Match = tuple[Track | None, Observation, NDArray[np.float32]]
