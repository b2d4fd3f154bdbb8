"""Tell skin from everything else by a pixel's colour alone, with naive Bayes on histograms.

It learns from half of Caltech's web faces, draws its ROC curve on the other half, and then asks
how many of FairFace's faces a filter by skin colour would keep, in each of that set's groups.
Neither set has skin masks. Skin is a patch over the cheeks and nose, and the rest is whatever
lies well to the side of all labelled faces or above them, so both hold some wrong pixels.
"""

import argparse
import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image
from sklearn.metrics import auc, roc_curve

from vjdetect.cli.options import print_table

BINS, PIXELS = 64, 200  # Bins for each channel, and the pixels of each class taken from a photo.
FALSE_POSITIVE_RATE = 0.2
# Pillow's name for a colour space, and the channels that are used.
SPACES = {"RGB": ("RGB", (0, 1, 2)), "CbCr": ("YCbCr", (1, 2)), "YCbCr": ("YCbCr", (0, 1, 2))}
# The cheeks and nose in one of FairFace's aligned crops, as shares of its width and height.
CHEEKS = np.array([0.3, 0.38, 0.7, 0.55])


class NaiveBayes:
    """Takes the channels as independent, so that one histogram for each class and channel does."""

    def __init__(self, space: str, skin: NDArray, rest: NDArray) -> None:
        self.mode, self.channels = SPACES[space]
        self.log_ratios = np.log(self._histograms(skin) / self._histograms(rest))

    def scores(self, pixels: NDArray) -> NDArray:
        """log P(colour | skin) / P(colour | rest) for (n, 3) RGB. A prior only shifts it."""
        return np.take_along_axis(self.log_ratios, self._bins(pixels), 1).sum(0)

    def _bins(self, pixels: NDArray) -> NDArray:
        converted = np.asarray(Image.fromarray(pixels[None]).convert(self.mode))[0]
        return converted[:, self.channels].T // (256 // BINS)

    def _histograms(self, pixels: NDArray) -> NDArray:
        """One is added to every count, so that no colour is impossible."""
        counts = np.array([np.bincount(bins, minlength=BINS) for bins in self._bins(pixels)]) + 1
        return counts / counts.sum(1, keepdims=True)


def is_grey(pixels: NDArray) -> bool:
    return bool(np.ptp(pixels, axis=-1).mean() < 3)


def sample_photo(
    pixels: NDArray, faces: list[NDArray], rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """(n, 3) pixels of skin, and of the rest. A face is (4, 2): both eyes, nose and mouth."""
    size = np.array(pixels.shape[1::-1])
    # Skin lies along the line between the eyes, moved part of the way towards the mouth.
    left, right, _, mouth = np.array(faces)[rng.integers(len(faces), size=PIXELS)].swapaxes(0, 1)
    across, down = rng.random((PIXELS, 1)), rng.uniform(0.3, 0.6, (PIXELS, 1))
    skin = left + across * (right - left) + down * (mouth - (left + right) / 2)
    rest = rng.random((PIXELS, 2)) * size
    for left, right, nose, mouth in faces:
        x, y = (rest - nose).T / np.linalg.norm(mouth - (left + right) / 2)
        rest = rest[(np.abs(x) > 4) | (y < -2.5)]
    places = (points.clip(0, size - 1).astype(int).T for points in (skin, rest))
    skin, rest = (pixels[y, x] for x, y in places)
    return skin, rest


def caltech_pixels(folder: Path, photos: int) -> list[tuple[NDArray, NDArray]]:
    """Skin and the rest, for training and for testing. No photo gives pixels to both."""
    faces, rng = defaultdict(list), np.random.default_rng(0)
    for line in (folder / "WebFaces_GroundThruth.txt").read_text().splitlines():
        name, *points = line.split()
        faces[name].append(np.array(points, float).reshape(4, 2))
    samples = []
    for name in rng.permutation(sorted(faces))[:photos]:
        pixels = np.asarray(Image.open(folder / "Caltech_WebFaces" / name).convert("RGB"))
        if not is_grey(pixels[::8, ::8]):
            samples.append(sample_photo(pixels, faces[name], rng))
    halves = (zip(*samples[first::2], strict=True) for first in (0, 1))
    return [(np.concatenate(skin), np.concatenate(rest)) for skin, rest in halves]


def recall_by_group(
    folder: Path, model: NaiveBayes, threshold: float, most: int
) -> dict[str, list[float]]:
    """For each group, the share of each face's cheek pixels that are taken for skin."""
    recalls: dict[str, list[float]] = defaultdict(list)
    with (folder / "fairface_label_train.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            if len(recalls[row["race"]]) < most and (path := folder / row["file"]).exists():
                face = Image.open(path).convert("RGB")
                cheeks = np.asarray(face.crop(tuple(CHEEKS * (face.size * 2)))).reshape(-1, 3)
                recalls[row["race"]].append(float(np.mean(model.scores(cheeks) > threshold)))
    return {group: shares for group, shares in sorted(recalls.items()) if shares}


def run(options: argparse.Namespace) -> None:
    train, test = caltech_pixels(options.caltech, options.photos)
    is_skin = np.repeat([True, False], [len(pixels) for pixels in test])
    figure, rows = Figure((4.4, 3.8), layout="constrained"), []
    axes = figure.add_subplot(xlabel="other pixels taken for skin", ylabel="skin pixels found")
    models = {space: NaiveBayes(space, *train) for space in SPACES}
    for space, model in models.items():
        false, true, _ = roc_curve(is_skin, model.scores(np.concatenate(test)))
        axes.plot(false, true, label=space)
        recall = np.interp(FALSE_POSITIVE_RATE, false, true)
        rows.append([space, f"{auc(false, true):.3f}", f"{recall:.1%}"])
    header = ["channels", "area under the ROC curve", f"recall at {FALSE_POSITIVE_RATE:.0%} false"]
    print_table("Pixels of held-out Caltech photos", header, rows)

    model = models["YCbCr"]
    threshold = float(np.quantile(model.scores(train[1]), 1 - FALSE_POSITIVE_RATE))
    groups = recall_by_group(options.fairface, model, threshold, options.faces)
    rows = [
        [
            group,
            f"{len(shares):,}",
            f"{np.mean(shares):.1%}",
            f"{np.mean(np.array(shares) > 0.5):.1%}",
        ]
        for group, shares in groups.items()
    ]
    header = ["group", "faces", "skin pixels found", "faces that are mostly skin"]
    print_table("FairFace, by YCbCr", header, rows)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(options.output)
    print(f"\nWrote {options.output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("caltech", type=Path, help="holds Caltech_WebFaces/ and WebFaces_GroundThruth.txt")
    add("fairface", type=Path, help="holds train/, with margin 0.25, and fairface_label_train.csv")
    add("--photos", type=int, default=2000, help="taken from Caltech (default: 2000)")
    add("--faces", type=int, default=1000, help="taken from each group (default: 1000)")
    add("--output", type=Path, default=Path("skin-roc.png"), help="default: skin-roc.png")
    if (options := parser.parse_args()).photos < 10 or options.faces < 1:
        parser.error("it takes at least 10 photos and 1 face")
    try:
        run(options)
    except OSError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
