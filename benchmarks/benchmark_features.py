"""Time `HaarFeatures` against scikit-image on all 162,336 features of 24x24 patches.

Both start from pixels, and scikit-image has one thread, so `HaarFeatures` gets one too.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.data import camera
from skimage.feature import haar_like_feature
from skimage.transform import integral_image
from skimage.util import view_as_windows
from timing import best_times, print_table

from vjdetect import HaarFeatures

SIDE = 24
# scikit-image takes one patch at a time, so a few of them give its rate.
PEER_PATCHES = 16


def by_scikit_image(patches: NDArray[Any]) -> NDArray[Any]:
    return np.array([haar_like_feature(integral_image(p), 0, 0, SIDE, SIDE) for p in patches])


def compare(patches: NDArray[Any]) -> list[str]:
    few = patches[:PEER_PATCHES]
    transformer = HaarFeatures(threads=1)
    difference = np.abs(transformer.fit_transform(few) - by_scikit_image(few)).max()
    times = best_times(
        {"ours": lambda: transformer.fit_transform(patches), "peer": lambda: by_scikit_image(few)}
    )
    ours, peer = 1e3 * times["ours"] / len(patches), 1e3 * times["peer"] / len(few)
    figures = f"{peer:.2f}", f"{ours:.3f}", f"{peer / ours:.0f}x", f"{difference:.1g}"
    return [str(patches.dtype), *figures]


def rows(count: int) -> Iterator[list[str]]:
    windows = view_as_windows(camera(), SIDE)
    patches = windows[tuple(np.random.default_rng(0).integers(len(windows), size=(2, count)))]
    yield compare(patches)
    yield compare(patches / 255)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patches", type=int, default=1000, help="each takes up to 1.3 MB")
    header = ["pixels", "scikit-image, ms a patch", "HaarFeatures", "ratio", "largest difference"]
    print_table(header, rows(parser.parse_args().patches))


if __name__ == "__main__":
    main()
