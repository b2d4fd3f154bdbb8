"""From the many windows on an object to one box: non-maximum suppression, or OpenCV's grouping."""

import numpy as np
from numpy.typing import NDArray

from ..kernels.grouping import (
    COVERS,
    INSIDE,
    OVERLAPS,
    SIMILAR,
    claim_boxes,
    cluster_boxes,
    suppress_boxes,
)

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def cluster_windows(
    boxes: Floats, weights: Floats, overlap: float
) -> tuple[Floats, Floats, Indices, Indices]:
    """Greedy non-maximum suppression of (n, 4) windows with positive weights, with box voting.

    The heaviest free window leads a cluster, and claims every free window whose IoU with it is
    above `overlap`.

    Returns, best first, each cluster's weighted mean box, its summed weight, its number of
    windows, and the index of its leader.
    """
    return cluster_boxes(boxes, weights, OVERLAPS, overlap)[:4]


def merge_windows(
    boxes: Floats, weights: Floats, overlap: float = 0.3
) -> tuple[Floats, Floats, Indices, Indices]:
    """`cluster_windows`, without the clusters that lie on a better one.

    A cluster is dropped if their IoU is above `overlap`, or if they share most of the smaller.
    """
    means, evidence, counts, leaders = cluster_windows(boxes, weights, overlap)
    kept = suppress_boxes(means, evidence, COVERS, overlap)
    return means.take(kept, 0), evidence[kept], counts[kept], leaders[kept]


def group_rectangles(
    boxes: NDArray[np.int32], threshold: int, eps: float = 0.2, weights: Floats | None = None
) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
    """OpenCV's grouping of (n, 4) boxes, to the last rounding.

    Clusters are the connected components of boxes whose edges are within `eps` of their size.
    Those of more than `threshold` boxes are kept, unless they lie inside a stronger one.

    Returns each cluster's mean box, its number of boxes, and the greatest of their weights.
    """
    if weights is None:
        weights = np.zeros(len(boxes))
    if threshold <= 0 or not len(boxes):
        return boxes, np.ones(len(boxes), np.int32), weights
    clusters = cluster_boxes(boxes, np.ones(len(boxes)), SIMILAR, eps)
    chosen = (clusters.counts > threshold).nonzero()[0]
    chosen = chosen[clusters.leaders[chosen].argsort()]
    leaders, counts = clusters.leaders[chosen], clusters.counts[chosen].astype(np.int32)
    sums = np.rint(clusters.boxes[chosen] * counts[:, None]).astype(np.float32)
    means = np.rint(sums * (1 / counts.astype(np.float32))[:, None]).astype(np.int32, order="C")
    greatest = weights.copy()
    np.maximum.at(greatest, clusters.owners, weights)
    kept = ~_nested(means, counts, eps) if len(means) > 1 else slice(None)
    return means[kept], counts[kept], greatest[leaders[kept]]


def _nested(boxes: NDArray[np.int32], counts: NDArray[np.int32], eps: float) -> NDArray[np.bool_]:
    """Which clusters lie inside another that OpenCV prefers."""
    order = (-counts).argsort()
    around = np.empty_like(order)  # The strongest other cluster that holds each one, or itself.
    around[order] = order[claim_boxes(boxes.take(order, 0), INSIDE, eps)]
    weaker = (counts[around] > np.maximum(counts, 3)) | (counts < 3)
    return weaker & (around != np.arange(len(boxes)))
