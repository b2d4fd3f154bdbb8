"""Accuracy against time: the shipped models, YuNet at several sizes, and OpenCV's best cascade.

    python benchmarks/accuracy.py --data DIR [--plot docs/images/accuracy.png]

Each detector is timed and scored with the same settings, on one thread, from decoded pixels.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

from detectors import MODELS, YUNET_SCALES, finders, milliseconds, read_bgr, score
from matplotlib.figure import Figure
from timing import fddb_photos, print_table

TIMED_PHOTOS = 80
SLOW = "OpenCV alt2"
# Where a name stands beside its point, if not to the lower right.
LABEL_PLACES = {
    "fast": ((-6, 0), "right"),
    "default": ((0, 7), "center"),
    "accurate": ((7, -3), "left"),
    "cascade": ((0, 6), "center"),
    SLOW: ((0, 6), "center"),
}


class Point(NamedTuple):
    """A detector's time for a photo, and its detection rates by the number of false positives."""

    ms: float
    fddb: dict[int, float]
    cmu: dict[int, float]


def measure(data: Path) -> dict[str, Point]:
    runs = finders(data, whole_curves=True)
    photos = [read_bgr(path) for path in fddb_photos(data, TIMED_PHOTOS)]
    times = milliseconds({name: runs[name] for name in runs if name != SLOW}, photos, 5)
    times |= milliseconds({SLOW: runs.pop(SLOW)}, photos, 1)
    points = {
        name: Point(times[name], *(score(data / s, find).rates for s in ("fddb", "cmu-mit")))
        for name, find in runs.items()
    }
    # The two give the same boxes, which `benchmark_opencv.py` checks.
    return points | {SLOW: points["alt2 in vjdetect"]._replace(ms=times[SLOW])}


def plot(points: dict[str, Point], path: Path) -> None:
    figure = Figure((11, 4.2), layout="constrained")
    families = {
        "vjdetect": (MODELS[:3], "o-", "C0"),
        "vjdetect, pure cascades": (MODELS[3:], "o", "C9"),
        "YuNet on ONNX Runtime": (tuple(YUNET_SCALES), "s-", "C1"),
        "OpenCV's cascade file": (("alt2 in vjdetect", SLOW), "^:", "C7"),
    }
    panels = {
        "Colour news photos (FDDB), at 100 false faces": lambda point: point.fddb[100],
        "Grey scans with small faces (CMU+MIT), at 10 false faces": lambda point: point.cmu[10],
    }
    for axes, (title, rate) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for family, (names, style, colour) in families.items():
            places = [(points[name].ms, 100 * rate(points[name])) for name in names]
            axes.plot(*zip(*places, strict=True), style, color=colour, label=family)
            for name, place in zip(names, places, strict=True):
                offset, side = LABEL_PLACES.get(name, ((4, -12), "left"))
                text = name.removeprefix("YuNet at ").replace("YuNet", "full size")
                axes.annotate(text, place, offset, textcoords="offset points", ha=side, size=9)
        axes.set(xscale="log", xlabel="milliseconds a photo", ylabel="faces found, %")
        axes.set_title(title, size=11)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.margins(0.13)
        axes.grid(alpha=0.25)
    figure.axes[0].legend(loc="upper right", fontsize=8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--plot", type=Path, help="write the plot to this PNG file")
    options = parser.parse_args()
    points = measure(options.data)
    header = ["detector", "ms", "against YuNet at half", "against YuNet"]
    print_table(
        [*header, "FDDB at 100 / 1,000", "CMU+MIT at 10 / 50"],
        (
            [
                name,
                f"{ms:.2f}",
                *(f"{points[peer].ms / ms:.2f}x" for peer in ("YuNet at half", "YuNet")),
                f"{fddb[100]:.3f} / {fddb[1000]:.3f}",
                f"{cmu[10]:.3f} / {cmu[50]:.3f}",
            ]
            for name, (ms, fddb, cmu) in points.items()
        ),
    )
    if options.plot:
        plot(points, options.plot)


if __name__ == "__main__":
    main()
