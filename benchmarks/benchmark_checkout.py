"""Compare this version's speed with another checkout's, on that checkout's own models.

    git worktree add ../older 9035f24
    python benchmarks/benchmark_checkout.py --data DIR ../older

Each version runs in a process of its own, on one thread, and they take turns. It fails if any
detection differs.
"""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from timing import fddb_photos, print_table


def use_checkout(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    import vjdetect

    if folder not in Path(vjdetect.__file__).parents:
        raise SystemExit(f"{folder}: not a checkout of vjdetect")


@cache
def prepare(model: Path, photos: tuple[Path, ...]) -> tuple[Any, list[Any]]:
    import vjdetect

    pictures = [np.asarray(Image.open(path).convert("RGB")) for path in photos]
    return vjdetect.Detector(model, threads=1), pictures


def search(model: Path, photos: tuple[Path, ...]) -> tuple[list[float], list[Any]]:
    """The seconds that each photo takes, and its boxes with their scores."""
    detector, pictures = prepare(model, photos)
    seconds, rows = [], []
    for picture in pictures:
        start = time.process_time()
        found = detector.detect(picture, threshold=0)
        seconds.append(time.process_time() - start)
        rows.append(np.column_stack([found.boxes, found.scores]).tolist())
    return seconds, rows


def compare(workers: list[ProcessPoolExecutor], model: Path, photos: tuple[Path, ...]) -> list[str]:
    turns = [
        [worker.submit(search, model, photos).result() for worker in workers] for _ in range(8)
    ]
    (_, theirs), (_, ours) = turns[0]
    if theirs != ours:
        raise SystemExit(f"the detections of {model.stem} differ")
    older, newer = 1000 * np.min([[each[0] for each in turn] for turn in turns], 0).mean(1)
    return [model.stem, f"{older:.2f}", f"{newer:.2f}", f"{older / newer:.2f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the other version's folder")
    parser.add_argument("--data", type=Path, required=True, help="the public data sets")
    parser.add_argument("--models", nargs="+", default=["fast", "default"])
    parser.add_argument("--photos", type=int, default=50, help="how many to time")
    options = parser.parse_args()
    photos = tuple(fddb_photos(options.data, options.photos))
    folders = options.checkout.resolve(), Path(__file__).resolve().parents[1]
    context = multiprocessing.get_context("spawn")
    workers = [ProcessPoolExecutor(1, context, use_checkout, (folder,)) for folder in folders]
    models = [folders[0] / "models" / f"{name}.json" for name in options.models]
    header = ["model", "the other checkout, ms", "this one, ms", "speed"]
    print_table(header, (compare(workers, model, photos) for model in models))


if __name__ == "__main__":
    main()
