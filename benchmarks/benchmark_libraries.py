"""Time other people's libraries with OpenCV's own classifier, and under `vjdetect run`.

Run it in an environment with plain opencv-python 5, deepface, fer, thumbor and Willow, after
`vjdetect cascades`. The reference is OpenCV's contrib wheel in a folder of its own:

    pip install --no-deps --target contrib opencv-contrib-python-headless

Times are CPU time on one thread for the library's whole call, the least of the repeats.
"""

import argparse
import json
import os
import sys
import time
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from commands import run
from PIL import Image
from timing import fddb_photos, print_table

Finder = Callable[[Any], list[Any]]


def deepface() -> Finder:
    from deepface import DeepFace

    def find(bgr: Any) -> list[Any]:
        faces = DeepFace.extract_faces(bgr, "opencv", enforce_detection=False, align=False)
        return [[face["confidence"], *face["facial_area"].items()] for face in faces]

    return find


def fer() -> Finder:
    from fer.fer import FER

    model = FER()
    return lambda bgr: [[*face["box"], face["emotions"]] for face in model.detect_emotions(bgr)]


def thumbor() -> Finder:
    from thumbor.config import Config
    from thumbor.detectors.face_detector import Detector
    from thumbor.engines.pil import Engine

    context = SimpleNamespace(config=Config())
    context.modules = SimpleNamespace(engine=(engine := Engine(context)))

    def find(bgr: Any) -> list[Any]:
        engine.image = Image.fromarray(bgr[..., ::-1])
        return list(Detector(context, 0, []).get_features())

    return find


def willow() -> Finder:
    from willow.image import Image as Willow

    def find(bgr: Any) -> list[Any]:
        Image.fromarray(bgr[..., ::-1]).save(file := BytesIO(), "JPEG")
        return list(Willow.open(file).detect_faces())

    return find


LIBRARIES = {each.__name__: each for each in (deepface, fer, thumbor, willow)}


def measure(data: Path, count: int, repeats: int, output: Path) -> None:
    """The program that is run twice. It knows only `cv2` and the libraries."""
    import cv2

    cv2.setNumThreads(1)
    photos: list[Any] = [cv2.imread(str(path)) for path in fddb_photos(data, count)]
    tiles = [cv2.resize(photos[index % count], (480, 360)) for index in range(12)]
    frame = np.vstack([np.hstack(tiles[row::3]) for row in range(3)])
    results = {}
    for name, start in LIBRARIES.items():
        find = start()
        find(photos[0])
        for kind, pictures in ("photo", photos), ("1920x1080", [frame]):
            times = []
            for _ in range(repeats):
                started = time.process_time()
                found = [sorted(map(repr, find(picture))) for picture in pictures]
                times.append((time.process_time() - started) / len(pictures))
            results[f"{name}, {kind}"] = 1000 * min(times), found
    output.write_text(json.dumps(results))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("contrib", help="the folder that holds the reference's cv2")
    parser.add_argument("--photos", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.data, options.photos, options.repeats, options.measure)
    starts = (
        ["env", f"PYTHONPATH={os.path.abspath(options.contrib)}", sys.executable],
        [sys.executable, "-m", "vjdetect", "run"],
    )
    with TemporaryDirectory() as folder:
        output, results = Path(folder, "results.json"), []
        for start in starts:
            run(*start, *sys.argv, "--measure", output)
            results.append(json.loads(output.read_text()))
    rows = []
    for name, (theirs, wanted) in results[0].items():
        ours, found = results[1][name]
        times = f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}x"
        rows.append([name, *times, sum(map(len, found)), "yes" if found == wanted else "NO"])
    print_table(["library", "OpenCV, ms", "patched, ms", "ratio", "faces", "the same"], rows)


if __name__ == "__main__":
    main()
