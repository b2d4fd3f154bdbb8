"""The whole method of Viola and Jones (2001) in plain NumPy. docs/method.md explains each step.

It trains a toy cascade on scikit-image's 100 faces, and then runs the toy and the shipped `paper`
model on a portrait. With `paper` it accepts exactly the windows that the fast scanner does.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from skimage import color, data, util

import vjdetect

SIDE, MARGIN, PAD = 24, 2, 4  # A window, the context around its box, and the edge added to a level.
Feature = list[tuple[int, int, int, int, float]]  # Rectangles: x, y, width, height and weight.
Stump = tuple[Feature, float, float, float]  # A feature, a threshold, the votes below and above it.
Stage = tuple[list[Stump], float]  # Stumps, and the least sum of their votes that passes.


def integral_image(grey: NDArray) -> NDArray:
    return np.pad(grey.cumsum(0).cumsum(1), ((1, 0), (1, 0)))


def rectangle_sum(table: NDArray, x: NDArray, y: NDArray, width: int, height: int) -> NDArray:
    return table[y + height, x + width] - table[y + height, x] - table[y, x + width] + table[y, x]


def random_feature(rng: np.random.Generator) -> Feature:
    """Two or three bars side by side, of which the second is compared with the whole."""
    bars, upright = int(rng.integers(2, 4)), rng.random() < 0.5
    thick, long = int(rng.integers(1, SIDE // bars + 1)), int(rng.integers(1, SIDE + 1))
    x, y = int(rng.integers(SIDE - bars * thick + 1)), int(rng.integers(SIDE - long + 1))
    feature: Feature = [(x, y, bars * thick, long, -1), (x + thick, y, thick, long, bars)]
    return feature if upright else [(y, x, h, w, weight) for x, y, w, h, weight in feature]


def haar_value(feature: Feature, table: NDArray, x: NDArray, y: NDArray, norm: NDArray) -> NDArray:
    total = sum(k * rectangle_sum(table, x + dx, y + dy, w, h) for dx, dy, w, h, k in feature)
    return np.float32(total) * norm


def normaliser(grey: NDArray, x: NDArray, y: NDArray) -> NDArray:
    """1 / (area * standard deviation) of each window without its rim, or 0 if it is flat."""
    side, tables = SIDE - 2, map(integral_image, (grey, grey**2))
    total, squares = (rectangle_sum(table, x + 1, y + 1, side, side) for table in tables)
    spread = side**2 * squares - total**2
    return np.where(spread > side**4, 1 / np.sqrt(spread.clip(1)), 0).astype(np.float32)


def adaboost(values: NDArray, labels: NDArray) -> Iterator[tuple[int, float, float]]:
    """Yield the feature, threshold and signed vote of stump after stump. Labels are +1 and -1."""
    order, ranked = values.argsort(1), np.sort(values, 1)
    weights = 0.5 / np.where(labels > 0, (labels > 0).sum(), (labels < 0).sum())
    while True:
        # The edge of the stump that says +1 above a cut is 1 - 2 * its weighted error.
        edges = weights @ labels - 2 * (weights * labels)[order].cumsum(1)[:, :-1]
        edges[ranked[:, 1:] == ranked[:, :-1]] = 0
        best, cut = divmod(int(np.abs(edges).argmax()), edges.shape[1])
        error = np.clip((1 - edges[best, cut]) / 2, 1e-9, 1 - 1e-9)
        threshold, vote = ranked[best, cut + 1], 0.5 * np.log((1 - error) / error)
        weights *= np.exp(-labels * np.where(values[best] < threshold, -vote, vote))
        weights /= weights.sum()
        yield best, threshold, vote


def train_stage(faces: NDArray, others: NDArray, features: list[Feature]) -> Stage:
    """Add stumps until a threshold that keeps 99% of the faces rejects 80% of the others."""
    strip = np.concatenate([faces, others]).reshape(-1, SIDE)  # The samples, one below the other.
    y, labels = np.arange(0, len(strip), SIDE), np.repeat([1, -1], [len(faces), len(others)])
    table, norm = integral_image(strip), normaliser(strip, 0 * y, y)
    values = np.array([haar_value(feature, table, 0 * y, y, norm) for feature in features])
    stumps, sums = [], np.zeros(len(y))
    for best, threshold, vote in adaboost(values, labels):
        stumps.append((features[best], threshold, -vote, vote))
        sums += np.where(values[best] < threshold, -vote, vote)
        least = np.quantile(sums[labels > 0], 0.01) - 1e-5
        if np.mean(sums[labels < 0] >= least) <= 0.2:
            break
    return stumps, least


def train_cascade(faces: NDArray, backgrounds: list[NDArray], stages: int) -> list[Stage]:
    """Each stage learns from hard negatives: the windows that the stages before it accept."""
    cascade: list[Stage] = []
    rng, levels = np.random.default_rng(0), [pair[1] for b in backgrounds for pair in pyramid(b)]
    for _ in range(stages):
        found = [(level, x, y) for level in levels for x, y in [accepted(cascade, level)]]
        share = len(faces) / max(sum(len(x) for _, x, _ in found), len(faces))
        picks = ((level, x, y, rng.random(len(x)) < share) for level, x, y in found)
        others = [sliding_window_view(at, (SIDE, SIDE))[y[p], x[p]] for at, x, y, p in picks]
        if not sum(map(len, others)):
            break
        features = [random_feature(rng) for _ in range(500)]
        cascade.append(train_stage(faces, np.concatenate(others), features))
    return cascade


def accepted(cascade: list[Stage], grey: NDArray) -> tuple[NDArray, NDArray]:
    """The x and y of the windows that pass every stage. A stage sees only those still alive."""
    y, x = np.indices([side - SIDE + 1 for side in grey.shape]).reshape(2, -1)
    table, norm = integral_image(grey), normaliser(grey, x, y)
    alive = norm > 0
    for stumps, least in cascade:
        x, y, norm = x[alive], y[alive], norm[alive]
        if not len(x):
            return x, y
        votes = (np.where(haar_value(f, table, x, y, norm) < t, a, b) for f, t, a, b in stumps)
        alive = sum(votes, np.zeros(len(x))) >= least
    return x[alive], y[alive]


def shrink(grey: NDArray, ratio: float, shape: NDArray, pad: int = 0) -> NDArray:
    """Bilinear interpolation, down the columns and then along the rows, in steps of 1/256."""
    for size in shape:
        places = ((np.arange(-pad, size + pad) + 0.5) * ratio - 0.5).clip(0, len(grey) - 1)
        before, share = places.astype(int), np.rint(256 * (places % 1)).astype(int)
        grey = grey[before].T * (256 - share) + grey[np.ceil(places).astype(int)].T * share
    return (grey + 32768) // 65536


def pyramid(
    grey: NDArray, first: float = 1.2, factor: float = 1.1
) -> Iterator[tuple[float, NDArray]]:
    """Each scale, and the picture at that scale. Halving the source first prevents aliasing."""
    shape, halved = np.array(grey.shape), 1
    for scale in (first * factor**power for power in count()):
        if (size := np.rint(shape / scale).astype(int)).min() + 2 * PAD < SIDE:
            return
        if scale > 2 * halved:
            grey, halved = shrink(grey, 2, np.add(grey.shape, 1) // 2), 2 * halved
        yield scale, shrink(grey, scale / halved, size, PAD)


def scan(cascade: list[Stage], grey: NDArray) -> NDArray:
    """(n, 3) the x, y and side, in the picture, of the box in each window that is accepted."""
    found = ((scale, *accepted(cascade, level)) for scale, level in pyramid(grey))
    shift, side = MARGIN - PAD, SIDE - 2 * MARGIN
    return np.concatenate([np.c_[x + shift, y + shift, 0 * x + side] * s for s, x, y in found])


def group(boxes: NDArray) -> Iterator[tuple[NDArray, int]]:
    """Non-maximum suppression: the mean and the number of each cluster, the largest first."""
    while len(boxes):
        near = np.abs(boxes[:, None] - boxes).max(2) < 0.3 * boxes[:, 2:]
        members = near[near.sum(1).argmax()]
        yield boxes[members].mean(0), members.sum()
        boxes = boxes[~members]


def paper_cascade() -> list[Stage]:
    """The shipped `paper` model, as the plain lists that this file uses."""
    model = vjdetect.load_model("paper")
    tables = zip(model.features.rectangles.tolist(), model.features.weights.tolist(), strict=True)
    features = [[(*r[:4], k) for r, k in zip(*table, strict=True) if k] for table in tables]
    stumps = list(zip(features, model.thresholds, *model.leaves.reshape(-1, 2).T, strict=True))
    spans = map(slice, model.stage_starts, model.stage_starts[1:])
    return [(stumps[span], least) for span, least in zip(spans, model.stage_limits, strict=True)]


def to_grey(picture: NDArray) -> NDArray:
    """Whole numbers from 0 to 255, at half the size to keep this quick."""
    grey = util.img_as_ubyte(color.rgb2gray(picture) if picture.ndim == 3 else picture).astype(int)
    return shrink(grey, 2, np.array(grey.shape) // 2)


def main() -> None:
    crops = sliding_window_view(np.rint(255 * data.lfw_subset()[:100]), (SIDE, SIDE), (1, 2))
    faces = np.concatenate([crops, crops[..., ::-1]]).reshape(-1, SIDE, SIDE).astype(int)
    scenes = data.coffee(), data.chelsea(), data.coins(), data.rocket(), data.page()
    toy = train_cascade(faces, [to_grey(scene) for scene in scenes], stages=7)
    for name, cascade in ("toy", toy), ("paper", paper_cascade()):
        boxes = scan(cascade, to_grey(data.astronaut()))
        best, windows = next(group(boxes))
        print(f"{name}: {len(cascade)} stages, {sum(len(s) for s, _ in cascade)} stumps.", end=" ")
        print(f"{windows} of {len(boxes)} windows agree on x, y, side = {np.rint(2 * best)}")


if __name__ == "__main__":
    main()
