"""Time `vjdetect traincascade` against the real opencv_traincascade, on the same files.

    micromamba create -p cv3 -c conda-forge libopencv=3.4.9
    python benchmarks/benchmark_traincascade.py --data DIR --tools cv3/bin --work DIR

The real tool takes a quarter of an hour and 4 GB, so its cascade and its times stay in the work
folder and are used again. Both cascades are then judged on photos that neither has seen.
"""

import argparse
import csv
import json
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from timing import print_table

from vjdetect import Cascade, load_model
from vjdetect.detection.scanner import Scanner
from vjdetect.formats.opencv_samples import write_vec

SIDE = 24
TRAINING_FACES = 2500
FLAGS = (
    f"-vec faces.vec -bg bg.txt -numPos 2000 -numNeg 1000 -numStages 10 -w {SIDE} -h {SIDE} "
    "-precalcValBufSize 4096 -precalcIdxBufSize 4096 -numThreads 1"
).split()


def split_faces(data: Path) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Caltech faces that lie wholly inside their photo: for training, and from other photos."""
    folder = data / "caltech-web-faces"
    boxes: dict[str, list[list[float]]] = {}
    with (folder / "faces.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if row["ignore"] == "0" and float(row["width"]) >= SIDE:
                box = [float(row[name]) for name in ("x", "y", "width", "height")]
                boxes.setdefault(row["image"], []).append(box)
    training: list[Image.Image] = []
    held_out: list[Image.Image] = []
    for name in np.random.default_rng(0).permutation(sorted(boxes)):
        photo = Image.open(folder / name).convert("L")
        faces = training if len(training) < TRAINING_FACES else held_out
        for x, y, width, height in boxes[name]:
            if min(x, y) >= 0 and x + width <= photo.width and y + height <= photo.height:
                corners = (x, y, x + width, y + height)
                faces.append(photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, corners))
    return np.array(training), np.array(held_out)


def split_backgrounds(data: Path) -> tuple[list[Path], list[Path]]:
    """Photos without faces: four in five for training, and the rest."""
    paths = sorted(path for path in (data / "backgrounds").resolve().rglob("*") if path.is_file())
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]
    return paths[len(paths) // 5 :], paths[: len(paths) // 5]


def train(command: Sequence[object], work: Path, name: str, *flags: str) -> None:
    """Run a trainer into the folder `name`, and record its seconds in `name`.json."""
    shutil.rmtree(work / name, ignore_errors=True)
    (work / name).mkdir()
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with (work / f"{name}.log").open("w") as log:
        arguments = [*map(str, command), "-data", name, *FLAGS, *flags]
        if subprocess.run(arguments, cwd=work, stdout=log, stderr=log).returncode:
            raise SystemExit(f"{name} failed: see {log.name}")
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    (work / f"{name}.json").write_text(json.dumps({"wall": wall, "cpu": cpu}))


def random_windows(paths: Sequence[Path]) -> NDArray[np.uint8]:
    """Windows from anywhere in each photo, at four random sizes."""
    rng, windows = np.random.default_rng(0), []
    for path in paths:
        photo = Image.open(path).convert("L")
        for scale in (min(photo.size) / SIDE / 3) ** rng.random(4):
            level = photo.resize((round(photo.width / scale), round(photo.height / scale)))
            views = sliding_window_view(np.asarray(level), (SIDE, SIDE))
            windows.append(views[*rng.integers(views.shape[:2], size=(200, 2)).T])
    return np.concatenate(windows)


def judge(cascade: Cascade, patches: NDArray[np.uint8]) -> tuple[float, NDArray[np.float64]]:
    """The share that passes, and a rank for each: by stages passed, and then by the last sum."""
    depth, score = Scanner(cascade).score_patches(patches)
    return float(np.mean(depth == len(cascade.stage_sizes))), depth + np.arctan(score / 10) / np.pi


def compare(work: Path, faces: NDArray[np.uint8], backgrounds: NDArray[np.uint8]) -> None:
    """Print the times, and the accuracy on held-out data."""
    rows, times = [], []
    levels: list[float] = []  # False-alarm rates, from that of OpenCV's cascade down.
    for name in "opencv", "vjdetect":
        cascade = load_model(work / name / "cascade.xml")
        hits, face_ranks = judge(cascade, faces)
        alarms, background_ranks = judge(cascade, backgrounds)
        levels = levels or [alarms, alarms / 2, alarms / 10]
        cuts = np.quantile(background_ranks, 1 - np.array(levels))
        times.append(seconds := json.loads((work / f"{name}.json").read_text()))
        cost = [f"{seconds['wall']:.1f}", f"{seconds['cpu']:.1f}"]
        size = [len(cascade.stage_sizes), len(cascade.tree_sizes)]
        curve = [f"{np.mean(face_ranks > cut):.4f}" for cut in cuts]
        rows.append([name, *cost, *size, f"{hits:.4f}", f"{alarms:.2e}", *curve])
    print(f"Held out: {len(faces):,} faces and {len(backgrounds):,} background windows\n")
    header = ["trainer", "wall s", "CPU s", "stages", "stumps", "hit rate", "false alarms"]
    print_table(header + [f"hit rate at {level:.2e}" for level in levels], rows)
    wall, cpu = (times[0][clock] / times[1][clock] for clock in ("wall", "cpu"))
    print(f"Speed: {wall:.0f}x by wall time, {cpu:.0f}x by CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public data sets")
    parser.add_argument("--tools", type=Path, required=True, help="holds opencv_traincascade")
    parser.add_argument("--work", type=Path, required=True, help="a folder for both runs")
    parser.add_argument("--seed", default="0", help="of our trainer")
    options = parser.parse_args()
    work = options.work
    work.mkdir(parents=True, exist_ok=True)
    faces, other_faces = split_faces(options.data)
    backgrounds, other_backgrounds = split_backgrounds(options.data)
    if not (work / "opencv.json").exists():
        write_vec(work / "faces.vec", faces)
        (work / "bg.txt").write_text("".join(f"{path}\n" for path in backgrounds))
        train([options.tools.resolve() / "opencv_traincascade"], work, "opencv")
    ours = [sys.executable, "-m", "vjdetect", "traincascade"]
    train(ours, work, "vjdetect", "-numStages", "1")  # Any compiling happens here, untimed.
    train(ours, work, "vjdetect", "-rngseed", options.seed)
    compare(work, other_faces, random_windows(other_backgrounds))


if __name__ == "__main__":
    main()
