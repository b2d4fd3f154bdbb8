"""Tell one digit from the rest with AdaBoost, each weak learner a threshold on one pixel.

Prints the errors for all ten digits, and plots the course of training for one.
"""

import argparse
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from vjdetect import AdaBoost, InputError
from vjdetect.boosting.options import VARIANTS
from vjdetect.cli.options import print_table

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#666666"


class Digits(NamedTuple):
    """images: (n, height, width). labels: (n,) the digits."""

    images: NDArray
    labels: NDArray

    def task(self, digit: int) -> tuple[NDArray, NDArray]:
        """A row of pixels for each image, and whether it shows `digit`."""
        return self.images.reshape(len(self.images), -1), self.labels == digit


def bundled_digits() -> tuple[Digits, Digits]:
    """scikit-learn's 8x8 digits: the first half to train on, the second to test."""
    try:
        from sklearn.datasets import load_digits
    except ImportError:
        raise InputError("install scikit-learn for its digits, or give a file") from None
    digits = load_digits()
    train, test = map(Digits, np.array_split(digits.images, 2), np.array_split(digits.target, 2))
    return train, test


def read_digits(path: Path) -> tuple[Digits, Digits]:
    """The training and the test digits of an .npz file, whose images are (height, width, n)."""
    try:
        with np.load(path) as arrays:
            train, test = (
                Digits(arrays[f"{part}_images"].transpose(2, 0, 1), arrays[f"{part}_labels"])
                for part in ("trn", "tst")
            )
    except (KeyError, ValueError, TypeError, EOFError, BadZipFile):
        names = "trn_images, trn_labels, tst_images and tst_labels"
        raise InputError(f"{path}: not an .npz file of {names}") from None
    return train, test


def by_round(title: str, label: str) -> tuple[Figure, Axes]:
    figure = Figure((5.6, 3.4), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel="round", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    return figure, axes


def plot_errors(model: AdaBoost, test: Digits, digit: int) -> Figure:
    figure, axes = by_round(f"{digit} against the rest: all learners so far", "error, %")
    rounds = np.arange(len(model.learners_)) + 1
    test_errors = 1 - np.array(list(model.staged_score(*test.task(digit))))
    axes.plot(rounds, 100 * model.bounds_, "--", color=GREY, label="bound: the product of the Zs")
    axes.plot(rounds, 100 * test_errors, color=ORANGE, label="test error")
    axes.plot(rounds, 100 * model.training_errors_, color=BLUE, label="training error")
    axes.legend()
    return figure


def plot_learners(model: AdaBoost, digit: int) -> Figure:
    figure, axes = by_round(f"{digit} against the rest: each weak learner", "weighted error, %")
    axes.plot(np.arange(len(model.errors_)) + 1, 100 * model.errors_, ".-", color=BLUE)
    axes.axhline(50, linestyle="--", color=GREY, label="chance")
    axes.set_ylim(0, 55)
    axes.legend(loc="lower right")
    return figure


def plot_pixels(model: AdaBoost, train: Digits, digit: int) -> Figure:
    """A mark on each chosen pixel, its area the summed say of the stumps that test it."""
    mean = train.images[train.labels == digit].mean(axis=0)
    say = np.zeros(mean.size)
    for stump in model.learners_:
        say[stump.features[0]] += stump.leaves[1] - stump.leaves[0]
    figure = Figure((4.2, 4.6), layout="constrained")
    axes = figure.add_subplot(title=f"The chosen pixels, over the mean {digit}")
    axes.imshow(mean, cmap="gray")
    axes.set_axis_off()
    areas = np.abs(say) / (np.abs(say).max() or 1) * (200 / max(mean.shape)) ** 2
    for sign, colour, marker, shade in ((1, ORANGE, "o", "bright"), (-1, BLUE, "s", "dark")):
        pixels = np.flatnonzero(np.sign(say) == sign)
        rows, columns = np.unravel_index(pixels, mean.shape)
        axes.scatter(columns, rows, areas[pixels], colour, marker=marker, edgecolors="white")
        axes.plot([], [], marker, color=colour, label=f"{shade} speaks for {digit}")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def run(options: argparse.Namespace) -> None:
    train, test = read_digits(options.file) if options.file else bundled_digits()
    models = [
        AdaBoost(options.variant, "stump", options.rounds).fit(*train.task(digit))
        for digit in range(10)
    ]
    errors = [
        [1 - model.score(*part.task(digit)) for part in (train, test)]
        for digit, model in enumerate(models)
    ]
    rows = [*enumerate(errors), ("mean", np.mean(errors, axis=0))]
    print_table(
        "Each digit against the rest",
        ["digit", "training error", "test error"],
        [[str(name), *(f"{error:.2%}" for error in pair)] for name, pair in rows],
    )
    digit, model = options.digit, models[options.digit]
    figures = {
        "errors": plot_errors(model, test, digit),
        "learners": plot_learners(model, digit),
        "pixels": plot_pixels(model, train, digit),
    }
    options.output.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        path = options.output / f"digits-{name}.png"
        figure.savefig(path)
        print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", nargs="?", type=Path, help="data_adaboost.npz (default: scikit-learn's digits)")
    add("--digit", type=int, choices=range(10), default=6, help="the one to plot (default: 6)")
    add("--rounds", type=int, default=50, help="stumps for each digit (default: 50)")
    add("--variant", choices=VARIANTS, default="discrete")
    add("--output", type=Path, default=Path(), help="the folder for the pictures (default: here)")
    try:
        run(parser.parse_args())
    except (InputError, OSError) as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
