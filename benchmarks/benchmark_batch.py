"""A folder of photos, whole command: against an OpenCV script, against one thread, and memory.

    python benchmarks/benchmark_batch.py --data DIR [--long]

The OpenCV script needs a cv2 with CascadeClassifier: OpenCV 4, or opencv-contrib-python 5.
"""

import argparse
import io
import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from commands import DETECT, peak_megabytes, run
from PIL import Image
from timing import best_times, fddb_photos, print_table

from vjdetect.data import haarcascades

ASTRONAUT = Path(__file__).parents[1] / "datasets" / "astronaut.jpg"
OPENCV_SCRIPT = """
import multiprocessing, pathlib, sys
import cv2

cv2.setNumThreads(1)
cascade = cv2.CascadeClassifier(sys.argv[1])

def search(path):
    grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    return path, cascade.detectMultiScale(grey, 1.1, 3, minSize=(24, 24))

with multiprocessing.get_context("fork").Pool(2) as pool:
    for path, boxes in pool.imap(search, sorted(pathlib.Path(sys.argv[2]).iterdir())):
        for box in boxes:
            print(path, *box, sep=",")
"""


def fill(folder: Path, photos: list[Path], count: int) -> Path:
    folder.mkdir()
    for number, photo in enumerate(islice(cycle(photos), count)):
        shutil.copyfile(photo, folder / f"{number:06}.jpg")
    return folder


def speed(data: Path, model: str, folder: Path, count: int) -> None:
    """OpenCV gets each photo once and we get it several times, so that both run for seconds."""
    photos = fddb_photos(data, 200)
    ours, theirs = fill(folder / "ours", photos, count), fill(folder / "theirs", photos, 200)
    command = [*DETECT, str(ours), "--model", model, "--format", "csv", "--threads"]
    alt2 = Path(haarcascades, "haarcascade_frontalface_alt2.xml")
    runs = {
        "OpenCV alt2, 2 processes": lambda: run(sys.executable, "-c", OPENCV_SCRIPT, alt2, theirs),
        "vjdetect, 1 thread": lambda: run(*command, "1"),
        "vjdetect, 2 threads": lambda: run(*command, "2"),
    }
    times = best_times(runs, 2)
    counts = 200, count, count
    rates = [photos / seconds for photos, seconds in zip(counts, times.values(), strict=True)]
    print_table(
        ["FDDB photos, whole command", "photos", "photos/s", "x OpenCV", "x 1 thread"],
        [
            (name, photos, f"{rate:.0f}", f"{rate / rates[0]:.1f}", f"{rate / rates[1]:.2f}")
            for name, photos, rate in zip(runs, counts, rates, strict=True)
        ],
    )


def memory(model: str, folder: Path, counts: tuple[int, ...]) -> None:
    thumbnail = io.BytesIO()
    Image.open(ASTRONAUT).reduce(3).crop((52, 16, 100, 64)).save(thumbnail, "JPEG")
    rows = []
    for count in counts:
        library = folder / str(count)
        for number in range(count):
            album = library / f"{number // 1000:03}"
            album.mkdir(parents=True, exist_ok=True)
            (album / f"{number:06}.jpg").write_bytes(thumbnail.getvalue())
        peak = peak_megabytes(*DETECT, library, "--model", model, "--output", f"{library}.csv")
        rows.append((count, f"{peak:.0f}"))
    print_table(["48x48 files, 1,000 to a folder", "peak MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--model", default="default")
    parser.add_argument("--photos", type=int, default=4000, help="the size of our folder")
    parser.add_argument("--long", action="store_true", help="measure memory on 100,000 files")
    parser.add_argument("--only", choices=["speed", "memory"])
    options = parser.parse_args()
    run(*DETECT, ASTRONAUT, "--model", options.model)  # Compiles, if this is the first run.
    with tempfile.TemporaryDirectory() as name:
        if options.only != "memory":
            speed(options.data, options.model, Path(name), options.photos)
        if options.only != "speed":
            memory(options.model, Path(name), (1000, 100_000 if options.long else 10_000))


if __name__ == "__main__":
    main()
