"""Our detectors beside OpenCV's cascades and YuNet, on the same pictures in one run.

    python benchmarks/benchmark.py --data DIR [SECTION...]

Without a section it runs inputs, floor and commands. The others are the scripts
`benchmark_SECTION.py`; `all` runs everything. It needs opencv-contrib-python 5.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from commands import peak_megabytes
from detectors import ALT2, MODELS, finders, milliseconds, read_bgr
from PIL import Image
from timing import best_times, fddb_photos, print_table

import vjdetect
from vjdetect.detection.pyramid import pyramid_levels
from vjdetect.detection.scanner import Scanner
from vjdetect.formats.images import find_images, to_grey
from vjdetect.kernels.jit import kernel

ASTRONAUT = Path(__file__).parents[1] / "datasets" / "astronaut.jpg"
# The other benchmarks, and whether they read the public data.
SCRIPTS = {
    "opencv": True, "formats": True, "evaluation": True, "batch": True, "video": True,
    "training": True, "features": False, "boosting": False,
}  # fmt: skip


def mosaic(tiles: Sequence[Any], width: int, height: int) -> Any:
    """The tiles side by side, repeated as needed."""
    down, across = tiles[0].shape[:2]
    order = np.arange(math.ceil(height / down) * math.ceil(width / across)) % len(tiles)
    rows = order.reshape(math.ceil(height / down), -1)
    return np.vstack([np.hstack([tiles[index] for index in row]) for row in rows])[
        :height, :width
    ].copy()


def varied_inputs(data: Path) -> Iterator[tuple[str, Any]]:
    """The sizes are all tiled from the same four photos, so they differ in size alone."""
    tiles = [cv2.resize(read_bgr(path), (320, 240)) for path in fddb_photos(data, 4)]
    yield "64 px thumbnail", cv2.resize(read_bgr(ASTRONAUT)[20:220, 125:325], (64, 64))
    sizes = {"VGA": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080), "12 MP": (4000, 3000)}
    for name, size in sizes.items():
        yield name, mosaic(tiles, *size)
    faces = [read_bgr(path) for path in list(find_images(data / "fairface"))[:3000:10]]
    yield "crowd of 130, VGA", mosaic(faces, 640, 480)
    yield "noise, VGA", np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    yield "flat, VGA", np.full((480, 640, 3), 128, np.uint8)
    yield "4000x30 strip", mosaic([tile[100:130] for tile in tiles], 4000, 30)


def inputs(data: Path) -> None:
    def rows() -> Iterator[list[str]]:
        threaded, single = (finders(data, whole_curves=False, threads=n) for n in (2, 1))
        peers = "YuNet at half", "YuNet", "OpenCV alt2"
        runs = {name: single[name] for name in (*peers, "default", "alt2 in vjdetect")}
        runs |= {"two": threaded["default"], "class two": threaded["alt2 in vjdetect"]}
        for name, picture in varied_inputs(data):
            pixels = picture.size / 3
            once = peers if pixels > 1e6 else ()
            copies = [picture] * max(1, int(1e5 / pixels))
            ms = milliseconds(
                {k: v for k, v in runs.items() if k not in once}, copies, 2 if pixels > 1e7 else 5
            )
            ms |= milliseconds({k: runs[k] for k in once}, copies, 1)
            ours, ours_alt2 = ms["default"], ms["alt2 in vjdetect"]
            yield [
                name, f"{ours:.2f}", *(f"{ms[peer] / ours:.1f}x" for peer in peers[:2]),
                f"{ours / ms['two']:.2f}x", f"{ours_alt2:.2f}",
                f"{ms['OpenCV alt2'] / ours_alt2:.1f}x", f"{ours_alt2 / ms['class two']:.2f}x",
            ]  # fmt: skip

    header = ["input", "`default`, ms", "against YuNet at half", "against YuNet", "2 threads"]
    print_table([*header, "alt2, ms", "against OpenCV", "2 threads"], rows())


@kernel
def _chain(steps: int) -> int:
    """A multiplication and an exclusive or that wait for each other: four cycles on x86-64."""
    value = 3
    for step in range(steps):
        value = (value * value) ^ step
    return value


def floor(data: Path) -> None:
    """No window varies as much as 128 levels, so that scan builds its tables and no more."""
    greys = [to_grey(path) for path in fddb_photos(data, 50)]
    hertz = 4e8 / best_times({"": partial(_chain, 10**8)})[""]
    rows = []
    for name in MODELS:
        scanner = Scanner(vjdetect.load_model(name), 1)
        plans = [scanner.plan(g.shape, pyramid_levels(g.shape, scanner.cascade)) for g in greys]
        pixels = sum(level.width * level.height for plan in plans for level in plan.levels)

        def scan(deviation: float, scanner: Scanner = scanner, plans: Any = plans) -> None:
            for grey, plan in zip(greys, plans, strict=True):
                scanner.scan(grey, plan, min_deviation=deviation)

        runs = {
            "all": partial(scan, scanner.cascade.scan.min_deviation),
            "floor": partial(scan, 128),
        }
        rows.append([name, *(f"{s * hertz / pixels:.1f}" for s in best_times(runs, 5).values())])
    print_table([f"cycles a pyramid pixel at {hertz / 1e9:.1f} GHz", "scan", "floor"], rows)


def commands(data: Path) -> None:
    def seconds(*words: object, repeats: int = 5, **env: str) -> str:
        command = [str(Path(sys.executable).with_name("vjdetect")), *map(str, words)]
        run = partial(
            subprocess.run, command, check=True, capture_output=True, env=os.environ | env
        )
        return f"{best_times({'': run}, repeats)['']:.2f} s"

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        rows = [
            ["`--help`", seconds("--help")],
            [
                "`detect`, first run",
                seconds("detect", ASTRONAUT, repeats=1, NUMBA_CACHE_DIR=folder),
            ],
            *(
                [f"`detect --model {m}`", seconds("detect", ASTRONAUT, "--model", m)]
                for m in MODELS
            ),
            ["`detect` with alt2's XML", seconds("detect", ASTRONAUT, "--model", ALT2)],
            ["`convert` alt2 to JSON", seconds("convert", ALT2, work / "alt2.json", repeats=1)],
            ["`inspect default`", seconds("inspect", "default", repeats=2)],
            ["`evaluate` on CMU+MIT", seconds("evaluate", data / "cmu-mit", repeats=2)],
            [
                "... with `--report`",
                seconds("evaluate", data / "cmu-mit", "--report", work / "r", repeats=1),
            ],
        ]
        Image.open(ASTRONAUT).resize((8660, 5774)).save(work / "large.jpg")
        peak = peak_megabytes(sys.executable, "-m", "vjdetect", "detect", work / "large.jpg")
        rows.append(
            [
                "`detect` on 50 MP",
                f"{seconds('detect', work / 'large.jpg', repeats=1)}, {peak:.0f} MB",
            ]
        )
    print_table(["whole command", "time"], rows)
    stock: Any = cv2
    loads = {name: partial(vjdetect.load_model, name) for name in MODELS}
    loads |= {
        "alt2": partial(vjdetect.load_model, ALT2),
        "alt2 in OpenCV": partial(stock.CascadeClassifier, ALT2),
    }
    print_table(["loading", "ms"], ([k, f"{1000 * v:.0f}"] for k, v in best_times(loads).items()))


def main() -> None:
    own = {section.__name__: section for section in (inputs, floor, commands)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=", ".join([*own, *SCRIPTS, "all"]))
    parser.add_argument("--data", type=Path, required=True, help="see datasets/README.md")
    options = parser.parse_args()
    for name in [*own, *SCRIPTS] if "all" in options.sections else options.sections or own:
        if name in own:
            own[name](options.data)
        elif name in SCRIPTS:
            script = Path(__file__).with_name(f"benchmark_{name}.py")
            subprocess.run(
                [sys.executable, script, *["--data", options.data] * SCRIPTS[name]], check=True
            )
        else:
            parser.error(f"there is no section {name}")


if __name__ == "__main__":
    main()
