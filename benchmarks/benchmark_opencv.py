"""Compare `vjdetect.CascadeClassifier` with OpenCV's, on every stock cascade. Times are CPU times.

    python benchmarks/benchmark_opencv.py --data DIR                 speed, one thread each
    python benchmarks/benchmark_opencv.py --data DIR --identity 200  boxes, under varied arguments
    python benchmarks/benchmark_opencv.py --data DIR --cascades DIR  raw windows of other files
    python benchmarks/benchmark_opencv.py --data DIR --start         the first run, and loading

It fails if any box, neighbour count or weight differs.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import cv2
import numpy as np
from commands import run
from numpy.typing import NDArray
from PIL import Image
from timing import best_times, fddb_photos, print_table

import vjdetect
from vjdetect.detection.grouping import merge_windows

FRONTAL = [f"haarcascade_frontalface_{name}" for name in ("default", "alt", "alt2")]
THUMBNAIL = np.zeros((128, 128, 3), np.uint8)
OPENCV: Any = cv2  # The type stubs of OpenCV 5 lack the class.


def stock_files() -> dict[str, str]:
    """The paths by name, with the three frontal cascades first."""
    folders = vjdetect.data.haarcascades, vjdetect.data.lbpcascades
    paths = {path.stem: str(path) for folder in folders for path in Path(folder).glob("*.xml")}
    return {name: paths[name] for name in [*FRONTAL, *sorted(paths)]}


def both(path: str) -> tuple[Any, Any]:
    return OPENCV.CascadeClassifier(path), vjdetect.CascadeClassifier(path, threads=1)


def read_bgr(path: Path) -> NDArray[np.uint8]:
    return np.array(Image.open(path).convert("RGB"))[..., ::-1].copy()


def rows(*columns: Any) -> list[list[float]]:
    """A result in an order that does not depend on the order of the scan."""
    return sorted(np.column_stack(columns).tolist())


def require_same(theirs: Sequence[Any], ours: Sequence[Any], case: object) -> int:
    """The number of boxes in two results, which must be the same."""
    if rows(*theirs) != rows(*ours):
        raise SystemExit(f"the results differ on {case}")
    return len(ours[0])


def time_both(path: str, pictures: Sequence[NDArray[Any]], repeats: int) -> tuple[float, float]:
    """Milliseconds for each picture: OpenCV's, and ours."""
    results = {}

    def search(name: str, classifier: Any) -> None:
        results[name] = [classifier.detectMultiScale(picture) for picture in pictures]

    theirs, ours = both(path)
    search("ours", ours)  # This compiles.
    runs = {"theirs": partial(search, "theirs", theirs), "ours": partial(search, "ours", ours)}
    seconds = best_times(runs, repeats, time.process_time)
    for index, (first, second) in enumerate(zip(results["theirs"], results["ours"], strict=True)):
        require_same([first], [second], (path, index))
    return 1000 * seconds["theirs"] / len(pictures), 1000 * seconds["ours"] / len(pictures)


def speed(data: Path, photos: int) -> None:
    files, ratios = stock_files(), {}
    pictures = [read_bgr(path) for path in fddb_photos(data, photos)]
    thumbnails = [cv2.resize(p, (64, 64), interpolation=cv2.INTER_AREA) for p in pictures]

    def table() -> Iterator[list[str]]:
        for name, path in files.items():
            theirs, ours = time_both(path, pictures, 3 if name in FRONTAL else 2)
            small_theirs, small_ours = time_both(path, thumbnails, 10)
            ratios[name] = theirs / ours
            times = [f"{theirs:.1f}", f"{ours:.1f}"]
            yield [name, *times, f"{ratios[name]:.1f}x", f"{small_theirs / small_ours:.1f}x"]

    print(f"detectMultiScale against OpenCV {cv2.__version__}, on {len(pictures)} FDDB photos\n")
    print_table(["cascade", "OpenCV ms", "our ms", "speed", "speed at 64x64"], table())
    print(f"Frontal default, alt and alt2: {geometric_mean(map(ratios.pop, FRONTAL)):.1f}x")
    slowest = min(ratios, key=lambda name: ratios[name])
    print(f"The slowest other, {slowest}: {ratios[slowest]:.1f}x\n")


def grouping(count: int = 100_000) -> None:
    rng = np.random.default_rng(0)

    def row(name: str, piles: int, extent: int) -> list[str]:
        sides = 24 * 8 ** rng.random(piles)
        boxes = np.column_stack([rng.uniform(0, extent, (piles, 2)), sides, sides])
        boxes = np.resize(boxes, (count, 4))
        boxes += rng.normal(0, 0.04, (count, 4)) * boxes[:, 2:3]
        runs: dict[str, Callable[[], object]] = {
            "merge": partial(merge_windows, boxes, 1 + rng.random(count)),
            "group": partial(vjdetect.groupRectangles, boxes.astype(np.int32), 3),
        }
        return [name, *(f"{1000 * seconds:.0f}" for seconds in best_times(runs).values())]

    cases = ("20 piles", 20, 1000), ("2,000 piles", 2000, 6000), ("scattered", count, 50_000)
    header = [f"grouping {count:,} windows", "Detector ms", "groupRectangles ms"]
    print_table(header, (row(*case) for case in cases))


def identity(data: Path, photos: int) -> None:
    """Each photo meets the next cascade in turn, with random arguments: raw, then grouped."""
    rng, start = np.random.default_rng(0), time.process_time()
    scanned = sorted((data / "cmu-mit").rglob("*.gif"))
    paths = [scanned[index] for index in rng.permutation(len(scanned))[: photos // 2]]
    paths += fddb_photos(data, photos - len(paths))
    pairs = [(name, both(path)) for name, path in stock_files().items()]
    raw = grouped = 0
    for index, path in enumerate(paths):
        (name, pair), picture = pairs[index % len(pairs)], read_bgr(path)
        arguments = {
            "scaleFactor": rng.choice([1.05, 1.1, 1.1, 1.2, 1.3, 2, rng.uniform(1.05, 1.6)]),
            "minSize": rng.integers(1, 80, 2).tolist() if rng.random() < 0.4 else None,
            "maxSize": rng.integers(40, 300, 2).tolist() if rng.random() < 0.3 else None,
        }
        case, neighbours = (name, path, arguments), int(rng.integers(1, 6))
        weighed = {"outputRejectLevels": True, **arguments}
        theirs, ours = (c.detectMultiScale3(picture, minNeighbors=0, **weighed) for c in pair)
        raw += require_same(theirs, ours, case)
        theirs, ours = (
            c.detectMultiScale3(picture, minNeighbors=neighbours, **weighed) for c in pair
        )
        require_same(theirs, ours, (case, neighbours))
        theirs, ours = (
            c.detectMultiScale2(picture, minNeighbors=neighbours, **arguments) for c in pair
        )
        grouped += require_same(theirs, ours, (case, neighbours))
    print(
        f"Identical to OpenCV {cv2.__version__} on {len(paths)} photos and {len(pairs)} cascades: "
        f"{raw:,} raw boxes with weights, {grouped:,} grouped with counts and weights "
        f"({time.process_time() - start:.0f} CPU seconds)"
    )


def other_files(data: Path, folder: Path, photos: int) -> None:
    """The raw windows of every cascade in a folder that OpenCV loads, on some photos."""
    pictures = [read_bgr(path) for path in fddb_photos(data, photos)]
    raw, ratios, loads = 0, {}, {}
    for path in sorted(folder.glob("*.xml")):
        try:
            theirs = OPENCV.CascadeClassifier(str(path))
        except (SystemError, cv2.error):
            continue
        loads[path.stem], ours = load_seconds(str(path))
        seconds = np.zeros(2)
        for index, picture in enumerate(pictures):
            results = []
            for side, classifier in enumerate((theirs, ours)):
                seconds[side] -= time.process_time()
                results.append(
                    classifier.detectMultiScale3(picture, minNeighbors=0, outputRejectLevels=True)
                )
                seconds[side] += time.process_time()
            raw += require_same(results[0], results[1], (path, index))
        ratios[path.stem] = seconds[0] / seconds[1]
    slowest, longest = min(ratios, key=ratios.__getitem__), max(loads, key=loads.__getitem__)
    print(
        f"Identical to OpenCV {cv2.__version__} on {len(ratios)} cascades and {photos} photos: "
        f"{raw:,} raw boxes with weights.\n"
        f"Speed, from one pass: {geometric_mean(ratios.values()):.1f}x as a geometric mean; "
        f"the slowest, {slowest}: {ratios[slowest]:.1f}x.\n"
        f"The longest to load, {longest}: {loads[longest]:.2f} s."
    )


@cache
def _compile() -> None:
    vjdetect.CascadeClassifier(stock_files()[FRONTAL[2]], threads=2).detectMultiScale(
        THUMBNAIL, minNeighbors=0
    )
    vjdetect.groupRectangles([[0, 0, 9, 9]] * 2, 1)


def load_seconds(path: str) -> tuple[float, Any]:
    """How long a new cascade takes to read and to search a thumbnail; and its classifier."""
    _compile()
    start = time.process_time()
    classifier = vjdetect.CascadeClassifier(path, threads=1)
    classifier.detectMultiScale(THUMBNAIL)
    return time.process_time() - start, classifier


def starting(data: Path) -> None:
    loads = {name: load_seconds(path)[0] for name, path in stock_files().items()}
    for name in sorted(loads, key=loads.__getitem__, reverse=True)[:3]:
        print(f"Loading {name} and its first search: {loads[name]:.2f} s")
    picture = f"numpy.array(PIL.Image.open({str(fddb_photos(data, 1)[0])!r}))"
    for call in (
        "Detector('default').detect",
        "Detector('cascade').detect",
        f"CascadeClassifier(vjdetect.data.haarcascades + '{FRONTAL[2]}.xml').detectMultiScale",
    ):
        program = f"import numpy, PIL.Image, time, vjdetect; vjdetect.{call}({picture})"
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            seconds = float(run(sys.executable, "-c", f"{program}; print(time.process_time())"))
        print(f"The first run of {call}, which compiles: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public data sets")
    parser.add_argument("--photos", type=int, default=8, help="how many to time")
    parser.add_argument("--identity", type=int, metavar="N", help="compare on N photos instead")
    parser.add_argument("--cascades", type=Path, metavar="DIR", help="compare these files instead")
    parser.add_argument("--start", action="store_true", help="time loading and compiling instead")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    if options.identity:
        identity(options.data, options.identity)
    elif options.cascades:
        other_files(options.data, options.cascades, options.photos)
    elif options.start:
        starting(options.data)
    else:
        speed(options.data, options.photos)
        grouping()


if __name__ == "__main__":
    main()
