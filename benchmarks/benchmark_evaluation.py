"""How evaluation scales with the number of pictures, and how it compares with pycocotools.

python benchmarks/benchmark_evaluation.py --data DIR
"""

import argparse
import contextlib
import io
import json
import shutil
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from timing import best_times, fddb_photos, print_table

import vjdetect

OBJECTS = 4


def make_set(folder: Path, photos: list[Path], count: int) -> Path:
    """`count` copies of the photos, with random COCO labels and twice as many detections."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    images = []
    labels: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    for index in range(count):
        shutil.copyfile(photos[index % len(photos)], folder / f"{index}.jpg")
        images.append({"id": index, "file_name": f"{index}.jpg"})
        common = {"image_id": index, "category_id": 1}
        for box in rng.uniform([0, 0, 30, 30], [200, 200, 90, 90], (OBJECTS, 4)):
            label = {"bbox": box.tolist(), "area": box[2] * box[3], "iscrowd": 0}
            labels.append(common | label | {"id": len(labels) + 1})
            for near in box + rng.uniform(-15, 15, (2, 4)):
                found.append(common | {"bbox": near.round(1).tolist(), "score": rng.random()})
    categories = [{"id": 1, "name": "object"}]
    content = {"info": {}, "images": images, "annotations": labels, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(content))
    (folder / "found.json").write_text(json.dumps(found))
    rows = [[f"{each['image_id']}.jpg", *each["bbox"], each["score"]] for each in found]
    lines = ["image,x,y,width,height,score", *(",".join(map(str, row)) for row in rows)]
    (folder / "found.csv").write_text("\n".join(lines))
    return folder


def score_file(folder: Path) -> float:
    results = vjdetect.evaluate(folder / "labels.json", detections=folder / "found.csv")
    return results[0].average_precision


def score_with_pycocotools(folder: Path) -> float:
    """Only what we compute too: one IoU, one range of areas and one limit on detections."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(folder / "labels.json")
        peer = COCOeval(truth, truth.loadRes(str(folder / "found.json")), "bbox")
        peer.params.iouThrs = np.array([0.5])
        peer.params.areaRng, peer.params.maxDets = peer.params.areaRng[:1], [100]
        peer.evaluate()
        peer.accumulate()
    return float(peer.eval["precision"].mean())


def peak_megabytes(run: Callable[[], object]) -> float:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(root: Path, photos: list[Path], model: str) -> None:
    thumbnail = root / "thumbnail.jpg"
    Image.new("L", (8, 8)).save(thumbnail)
    few, many = (make_set(root / f"photos-{count}", photos, count) for count in (50, 500))
    small, large = (make_set(root / f"rows-{count}", [thumbnail], count) for count in (1000, 10000))

    def search(folder: Path, threads: int | None = 1, report: Path | None = None) -> None:
        vjdetect.evaluate(folder / "labels.json", model, threads=threads, report=report)

    search(few, report=root / "report")  # compiles and imports
    runs: dict[str, Callable[[], object]] = {
        "few": partial(search, few),
        "many": partial(search, many),
        "threads": partial(search, many, None),
        "report": partial(search, few, report=root / "report"),
        "small": partial(score_file, small),
        "large": partial(score_file, large),
        "peer": partial(score_with_pycocotools, large),
    }
    times = best_times(runs, repeats=2)
    print_table(
        ["evaluation, one thread", "s", "ten times the pictures, s", "ratio", "peak allocated, MB"],
        (
            [
                name,
                f"{times[less]:.2f}",
                f"{times[more]:.2f}",
                f"{times[more] / times[less]:.1f}x",
                f"{peak_megabytes(runs[less]):.1f} and {peak_megabytes(runs[more]):.1f}",
            ]
            for name, less, more in (
                (f"{model} on 50 photos", "few", "many"),
                (f"a CSV of {2 * OBJECTS} detections in each of 1,000 pictures", "small", "large"),
            )
        ),
    )
    print_table(
        ["10,000 pictures, from the files", "s", "speed", "average precision"],
        (
            [name, f"{times[run]:.2f}", f"{times['peer'] / times[run]:.2f}x", f"{runs[run]():.6f}"]
            for name, run in (
                ("vjdetect, with 1,000 resamples for the intervals", "large"),
                ("pycocotools, without intervals", "peer"),
            )
        ),
    )
    print(f"All threads against one, on 500 photos: {times['many'] / times['threads']:.2f}x")
    print(f"The report adds {times['report'] - times['few']:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds fddb/")
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), fddb_photos(arguments.data, 50), arguments.model)


if __name__ == "__main__":
    main()
