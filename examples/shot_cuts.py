"""Find the cuts between shots with AdaBoost, on differences between neighbouring frames.

Nobody has to label cuts: pieces of real shots are spliced together, so every cut is known. The
boosted trees are compared with a hand-set rule on clips spliced from other videos.

python examples/shot_cuts.py --train bikes.mp4 --test hamilton.mp4
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.table import Table

from vjdetect import AdaBoost
from vjdetect.boosting.estimator import Learner
from vjdetect.video.shots import SUDDEN, Differences, FrameComparer, thumbnail

WIDTH = 256  # to which frames are shrunk
RATES = (30, 30, 25, 15, 10, 5, 2, 1)  # frames a second, of the spliced clips
PIECES, PIECE_FRAMES = 3, 4  # in a clip

Frames = NDArray[np.uint8]


class Shot(NamedTuple):
    frames: Frames
    rate: float


class Pairs(NamedTuple):
    """Neighbouring frames of spliced clips.

    differences: (n, 11), a row of `Differences` for each pair that differs enough to be looked at.
    cuts: (n,) whether a cut lies between the two.
    all_cuts, all_others: how many pairs of each kind there are, looked at or not.
    """

    differences: NDArray[np.float64]
    cuts: NDArray[np.bool_]
    all_cuts: int
    all_others: int


def hand_set_rule(differences: NDArray[np.float64]) -> NDArray[np.bool_]:
    """A cut is where a quarter more of the picture changes than motion has been changing."""
    return differences[:, Differences._fields.index("surprise")] > SUDDEN


def read_shots(path: Path) -> list[Shot]:
    """A video's own shots. They end where one frame differs far more than those on both sides."""
    with av.open(str(path)) as video:
        stream = video.streams.video[0]
        size = WIDTH, WIDTH * stream.codec_context.height // stream.codec_context.width
        greys = [frame.reformat(*size, "gray").to_ndarray() for frame in video.decode(stream)]
        frames = np.array(greys, np.uint8)
        rate = float(stream.average_rate or 25)
    steps = np.abs(np.diff([thumbnail(frame) for frame in frames], axis=0)).mean((1, 2))
    padded = np.pad(steps, 1)
    starts = np.flatnonzero(steps > 2 * np.maximum(padded[:-2], padded[2:]) + 5) + 1
    shots = [Shot(frames[a:b], rate) for a, b in pairwise([0, *starts, len(frames)])]
    return [shot for shot in shots if len(shot.frames) >= 3 * PIECE_FRAMES]


def piece(shot: Shot, rate: float, rng: np.random.Generator) -> Iterator[Frames]:
    """A few frames of a shot, seen by a camera that may be zoomed in, pan, flash or be blocked."""
    stride = min(max(1, round(shot.rate / rate)), (len(shot.frames) - 1) // (PIECE_FRAMES - 1))
    first = rng.integers(len(shot.frames) - stride * (PIECE_FRAMES - 1))
    frames = shot.frames[first::stride][:PIECE_FRAMES, :, :: rng.choice([-1, 1])]
    whole = np.array(frames.shape[1:])
    size = (whole * rng.uniform(0.45, 1)).astype(int)
    corner = rng.uniform(0, whole - size)
    pan = rng.normal(0, (0.1, 0.3)) * size * min(1 / rate, 0.3) * (rng.random() < 0.5)
    flash = rng.integers(10 * PIECE_FRAMES)
    passer_by = rng.random() < 0.25
    patch = rng.choice(shot.frames)[::-2, ::2][: size[0], : int(size[1] * rng.uniform(0.1, 0.35))]
    place, pace = rng.uniform(0, size[1]), rng.normal(0, 0.7) * size[1] * min(1 / rate, 0.5)
    wall = rng.uniform(0, 255) if rng.random() < 0.1 else None  # It hides all but a small subject.
    subject = tuple(slice(side // 3, int(side * rng.uniform(0.35, 0.8))) for side in size)
    for number, frame in enumerate(frames):
        top, left = (corner + number * pan).clip(0, whole - size).astype(int)
        view = frame[top : top + size[0], left : left + size[1]].astype(np.float32)
        if wall is not None:
            view, whole_view = np.full_like(view, wall), view
            view[subject] = whole_view[subject]
        elif passer_by:
            covered = view[-len(patch) :, int(place + number * pace) % size[1] :]
            covered[:, : patch.shape[1]] = patch[:, : covered.shape[1]]
        if number == flash:
            view = view * rng.uniform(0.5, 1.8) + rng.uniform(0, 40)
        yield view


def splice(shots: Sequence[Shot], clips: int, rng: np.random.Generator) -> Pairs:
    """Make clips of pieces of different shots, and compare their frames as the tracker would."""
    rows, cuts = [], []
    for _ in range(clips):
        comparer, rate = FrameComparer(), rng.choice(RATES)
        light = rng.uniform(0.25, 1) if rng.random() < 0.3 else 1
        gamma = rng.uniform(1, 4) if rng.random() < 0.4 else 1  # a dark stage with bright spots
        noise = rng.uniform(0, 8) * (rng.random() < 0.3)  # a poor sensor's, in grey levels
        # No shot follows its own neighbour, since a jolt of the camera may be all that parts them.
        order = rng.integers(len(shots)) + rng.integers(2, len(shots) - 1, PIECES).cumsum()
        for place, index in enumerate(order % len(shots)):
            for number, view in enumerate(piece(shots[index], rate, rng)):
                grey = 16 + 219 * light * (view / 255).clip(0, 1) ** gamma
                if noise:
                    grey = (grey + noise * rng.standard_normal(grey.shape, np.float32)).clip(0, 255)
                if differences := comparer.compare(grey.astype(np.uint8), 1 / rate):
                    rows.append(differences)
                    cuts.append(place > 0 and number == 0)
    counts = clips * (PIECES - 1), clips * PIECES * (PIECE_FRAMES - 1)
    return Pairs(np.array(rows), np.array(cuts), *counts)


def train(pairs: Pairs, rounds: int) -> AdaBoost:
    model = AdaBoost("gentle", "tree", rounds, depth=2, shrinkage=0.3, threads=1)
    # Both kinds of pair weigh the same in all.
    weights = np.where(pairs.cuts, 1 / pairs.all_cuts, 1 / pairs.all_others)
    return model.fit(pairs.differences, pairs.cuts, weights)


def errors(pairs: Pairs, said: NDArray[np.bool_]) -> tuple[int, int]:
    """How many cuts were missed, and how many false ones were found."""
    return int(pairs.all_cuts - (said & pairs.cuts).sum()), int((said & ~pairs.cuts).sum())


def as_lists(learner: Learner, node: int = 0) -> list[Any]:
    """A tree in the form that `vjdetect.video.shots.cut_score` reads."""
    branches = [
        as_lists(learner, child) if child > 0 else round(float(learner.leaves[-child]), 4)
        for child in learner.children[node]
    ]
    name = Differences._fields[learner.features[node]]
    return [name, round(float(learner.thresholds[node]), 5), *branches]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, nargs="+", required=True, help="videos to learn from")
    parser.add_argument("--test", type=Path, nargs="+", required=True, help="other videos")
    parser.add_argument("--clips", type=int, default=2000, help="how many to splice from each set")
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--save", type=Path, help="write the trees here, as the tracker reads them")
    options = parser.parse_args(arguments)
    rng, sets = np.random.default_rng(0), []
    for paths in options.train, options.test:
        shots = [shot for path in paths for shot in read_shots(path)]
        if len(shots) < 4:
            parser.error(f"{', '.join(map(str, paths))}: four shots are needed to splice")
        sets.append(splice(shots, options.clips, rng))
    training, test = sets
    model = train(training, options.rounds)
    table = Table("held-out clips", f"missed, of {test.all_cuts:,} cuts", box=None)
    table.add_column(f"false, in {test.all_others:,} other pairs")
    for name, decide in ("hand-set rule", hand_set_rule), ("AdaBoost", model.predict):
        table.add_row(name, *map(str, errors(test, decide(test.differences))))
    Console().print(table)
    if options.save:
        lines = ",\n".join(json.dumps(as_lists(learner)) for learner in model.learners_)
        options.save.write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
