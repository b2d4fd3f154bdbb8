"""Video: the speed at 1080p, tracking against frame-by-frame detection, and memory.

python benchmarks/benchmark_video.py --data DIR [--long]
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
from commands import DETECT, peak_megabytes, run
from moving_photos import FACES, RATE, encode, repeat, shots
from numpy.typing import NDArray
from PIL import Image
from timing import best_times, print_table

from vjdetect import Detector, Tracker
from vjdetect.evaluation.matching import box_overlaps
from vjdetect.video.frames import Converter
from vjdetect.video.reader import VideoReader

SHOTS, SHOT_FRAMES = 10, 60
ASTRONAUT = Path(__file__).parents[1] / "datasets" / "astronaut.jpg"

Boxes = NDArray[np.float64]


def decode(path: Path) -> None:
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for _ in container.decode(video=0):
            pass


def speed(data: Path, model: str, folder: Path) -> None:
    size, short, clip = (1920, 1080), folder / "short.mp4", folder / "1080p.mp4"
    encode(short, (frame for frame, _ in shots(data, size, 1, 90)), size)
    frames = repeat(short, clip, 15)
    command = [*DETECT, str(clip), "--model", model, "--min-size", "48", "--format", "csv"]
    times = best_times({"decode": lambda: decode(clip), "track": lambda: run(*command)}, 2)
    megabits = clip.stat().st_size * 8e-6 * RATE / frames
    print_table(
        [f"1080p H.264, {megabits:.1f} Mbit/s, {frames} frames", "frames/s", "of decoding alone"],
        [
            (name, f"{frames / times[key]:.0f}", f"{times['decode'] / times[key]:.0%}")
            for key, name in [("decode", "decoding alone"), ("track", "whole command, from 48 px")]
        ],
    )


def judge(
    found: Sequence[tuple[Boxes, NDArray[np.int64] | None]],
    truth: Sequence[Boxes],
) -> tuple[NDArray[np.float64], NDArray[np.int64], int]:
    """Each face's error (frames, FACES, 4; NaN if missed), its track (0 if none), false boxes."""
    errors = np.full((len(truth), FACES, 4), np.nan)
    tracks = np.zeros((len(truth), FACES), np.int64)
    false = 0
    for number, ((boxes, ids), faces) in enumerate(zip(found, truth, strict=True)):
        overlaps = box_overlaps(boxes, faces, np.zeros(FACES, bool))
        hit = np.flatnonzero((overlaps >= 0.5).any(0))
        false += len(boxes) - len(hit)
        for face in hit:
            best = overlaps[:, face].argmax()
            errors[number, face] = (boxes[best] - faces[face]) / faces[face, 2]
            tracks[number, face] = 0 if ids is None else ids[best]
    return errors, tracks, false


def compare(
    detector: Detector, frames: Sequence[NDArray[np.uint8]], truth: Sequence[Boxes], every: int
) -> list[object]:
    """A row of the table: frame-by-frame detection and tracking, on every Nth frame."""
    numbers = np.arange(0, len(frames), every)
    frames, truth, shot_of = frames[::every], truth[::every], numbers // SHOT_FRAMES
    tracker = Tracker(detector, 40, fps=RATE, every=every)
    followed = [tracker.update(frame) for frame in frames]
    single = judge([(detector.detect(frame, 40).boxes, None) for frame in frames], truth)
    tracked = judge([(faces.boxes, faces.ids) for faces in followed], truth)

    errors = np.array([single[0], tracked[0]])
    recalls = np.isfinite(errors[..., 0]).mean((1, 2))
    # Jitter: how much a box's error changes from one frame to the next, where both have a box.
    steps = np.diff(errors, axis=1)[:, np.diff(shot_of) == 0]
    jitters = np.sqrt((steps[:, np.isfinite(steps).all(0)] ** 2).mean(1))
    faces_of, shots_of = defaultdict(set), defaultdict(set)
    for (index, face), track in np.ndenumerate(tracked[1]):
        if track:
            faces_of[shot_of[index], track].add(face)
            shots_of[track].add(shot_of[index])
    seen = {(shot, face) for (shot, _), faces in faces_of.items() for face in faces}
    return [
        f"{RATE / every:g}",
        "{:.3f} / {:.3f}".format(*recalls),
        f"{single[2]} / {tracked[2]}",
        "{:.4f} / {:.4f}".format(*jitters),
        sum(len(faces) > 1 for faces in faces_of.values()),
        sum(map(len, faces_of.values())) - len(seen),
        sum(len(each) > 1 for each in shots_of.values()),
    ]


def quality(data: Path, model: str, folder: Path, seed: int) -> None:
    size, clip = (640, 360), folder / "moving.mp4"
    drawn, truth = zip(*shots(data, size, SHOTS, SHOT_FRAMES, seed), strict=True)
    encode(clip, drawn, size)
    detector, to_grey = Detector(model), Converter("gray")
    with VideoReader(str(clip)) as video:
        frames = [to_grey(frame).copy() for frame in video.frames()]
    print(f"{SHOTS} shots of {FACES} moving photos, frame by frame / tracked")
    faults = "swapped numbers", "second numbers", "tracks across a cut"
    print_table(
        ["frames a second", "recall", "false boxes", "jitter, in face sizes", *faults],
        (compare(detector, frames, truth, every) for every in (1, 4, 15)),
    )


def memory(model: str, folder: Path, minutes: Sequence[int]) -> None:
    face = np.asarray(Image.open(ASTRONAUT).convert("L").reduce(3))[8:72, 44:108]
    encode(folder / "second.mp4", [np.ascontiguousarray(face)] * RATE, (64, 64))
    rows = []
    for length in minutes:
        clip = folder / f"{length}.mkv"
        frames = repeat(folder / "second.mp4", clip, 60 * length)
        peak = peak_megabytes(*DETECT, clip, "--model", model, "--output", f"{clip}.csv")
        rows.append((length, frames, f"{peak:.0f}"))
    print_table(["minutes of 64x64 video", "frames", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--model", default="default")
    parser.add_argument("--seed", type=int, default=0, help="picks the moving photos")
    parser.add_argument("--long", action="store_true", help="measure memory on an hour of video")
    parser.add_argument("--only", choices=["speed", "quality", "memory"])
    options = parser.parse_args()
    run(*DETECT, ASTRONAUT, "--model", options.model)  # Compiles, if this is the first run.
    with tempfile.TemporaryDirectory() as name:
        if options.only in (None, "speed"):
            speed(options.data, options.model, Path(name))
        if options.only in (None, "quality"):
            quality(options.data, options.model, Path(name), options.seed)
        if options.only in (None, "memory"):
            memory(options.model, Path(name), (1, 60 if options.long else 5))


if __name__ == "__main__":
    main()
