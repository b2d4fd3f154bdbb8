"""Time picture decoding and each annotation reader beside a plain peer, on one thread.

    python benchmarks/benchmark_formats.py [--data DIR]

The peers of the readers only parse: they find no pictures, check nothing and build no arrays.
"""

import argparse
import csv
import json
import os
import runpy
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image
from timing import best_times, fddb_photos, print_table

from vjdetect.formats.annotations import find_labels, read_annotations
from vjdetect.formats.images import to_grey

ROOT = Path(__file__).resolve().parents[1]
Row = tuple[object, ...]


def parse_words(path: Path) -> object:
    return [line.split() for line in path.read_text("utf-8").splitlines()]


def parse_csv(path: Path) -> object:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


PARSERS: dict[str, tuple[str, Callable[[Path], object]]] = {
    ".csv": ("csv.DictReader", parse_csv),
    ".json": ("json.loads", lambda path: json.loads(path.read_bytes())),
    ".xml": ("ElementTree", ElementTree.parse),
}


def compare(ours: Callable[[], object], peer: Callable[[], object], repeats: int) -> Row:
    times = best_times({"ours": ours, "peer": peer}, repeats)
    ratio = times["ours"] / times["peer"]
    return f"{1e3 * times['ours']:.3f}", f"{1e3 * times['peer']:.3f}", f"{ratio:.2f}"


def decoding_rows(folder: Path, data: Path | None) -> Iterator[Row]:
    astronaut = Image.open(ROOT / "datasets" / "astronaut.jpg")
    for width, height, suffixes in [
        (64, 64, ("jpg", "png")),
        (640, 480, ("jpg", "png", "webp", "tif", "bmp")),
        (6000, 4000, ("jpg",)),
    ]:
        photo = astronaut.resize((width, height))
        repeats = 3 if width > 1000 else 30
        for suffix in suffixes:
            photo.save(path := folder / f"photo.{suffix}", quality=90)
            peer = partial(opencv_read, path)
            times = compare(partial(to_grey, path), peer, repeats)
            yield f"{suffix}, {width}x{height}", "imread, cvtColor", *times
        pixels = np.array(photo)
        convert = partial(cv2.cvtColor, pixels, cv2.COLOR_RGB2GRAY)
        times = compare(partial(to_grey, pixels), convert, repeats)
        yield f"RGB array, {width}x{height}", "cvtColor", *times
    if data:
        paths = fddb_photos(data, 100)
        times = compare(lambda: [*map(to_grey, paths)], lambda: [*map(opencv_read, paths)], 3)
        yield "100 FDDB photos", "imread, cvtColor", *times


def opencv_read(path: Path) -> np.ndarray:
    return cv2.cvtColor(np.asarray(cv2.imread(str(path))), cv2.COLOR_BGR2GRAY)


def reader_row(source: Path) -> Row:
    files = find_labels(source) if source.is_dir() else [source]
    peer, parse = PARSERS.get(files[0].suffix, ("str.split", parse_words))
    dataset = read_annotations(source)
    boxes = sum(len(picture.boxes) for picture in dataset.pictures)
    times = compare(lambda: read_annotations(source), lambda: [*map(parse, files)], 2)
    return dataset.format, len(dataset.pictures), boxes, peer, *times


def reader_rows(folder: Path, data: Path | None) -> Iterator[Row]:
    samples = runpy.run_path(str(ROOT / "tests" / "label_files.py"))
    samples["write_pictures"](folder, ["blank.jpg"])
    rng = np.random.default_rng(0)
    for count in (30, 300, 3000):
        labels = {f"{n}.jpg": rng.integers(1, 100, (10, 4)).tolist() for n in range(count)}
        (root := folder / str(count) / "images").mkdir(parents=True)
        for name in labels:
            os.link(folder / "blank.jpg", root / name)
        for write in samples["WRITERS"].values():
            yield reader_row(write(root.parent, labels))
        for name, text in landmark_files(list(labels)).items():
            yield reader_row(samples["write"](root.parent / name, text))
        for name in labels:
            samples["write"](root.with_name("eyes") / f"{name[:-4]}.eye", "150 90 100 90\n")
        yield reader_row(root.with_name("eyes"))
    for name in ("cmu-mit", "fddb", "caltech-web-faces/faces.csv", "fairface/faces.csv"):
        if data and (data / name).exists():
            yield name, *reader_row(data / name)[1:]


def landmark_files(names: list[str]) -> dict[str, str]:
    return {
        "cmu.txt": "".join(f"{name} 10 10 20 10 15 15 12 20 15 21 18 20\n" * 10 for name in names),
        "caltech.txt": "".join(f"{name} 10 10 20 10 15 15 15 21\n" * 10 for name in names),
        "fddb.txt": "".join(f"{name}\n10\n" + "30 20 1.5 90 60 1\n" * 10 for name in names),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="the public sets; see datasets/README.md")
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    to_grey(np.zeros((1, 1, 3), np.uint8))  # Compile before timing.
    times = ("ours, ms", "peer, ms", "ours / peer")
    with tempfile.TemporaryDirectory() as folder:
        print_table(("to grey", "peer", *times), decoding_rows(Path(folder), data))
        print_table(
            ("labels", "pictures", "boxes", "peer", *times), reader_rows(Path(folder), data)
        )


if __name__ == "__main__":
    main()
