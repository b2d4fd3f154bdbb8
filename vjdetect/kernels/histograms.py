"""Weighted histograms of binned features, and the best cut in each.

Features come in blocks of BLOCK, side by side in memory. A block's histogram for one class is
(bins, BLOCK) float64: small enough to stay in the nearest cache while the samples stream by,
and with neighbouring features as the lanes of a vector when the cuts are searched.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import inline, kernel, routine
from .vectors import at, lanes, load, maximum, prefetch, splat, sqrt, store, where

BLOCK = 32
# What a split minimises: the weighted error, Schapire and Singer's Z, or the squared error.
ERROR, NORMALISER, SQUARES = range(3)
# Weights or gains closer than this are equal, so that rounding never decides between splits.
TIE = 1e-13
# Rows between asking for a row's codes and using them.
AHEAD = 64


class Rule(NamedTuple):
    """How splits are judged. With `pieces` above 0, a feature is cut into so many equal parts."""

    criterion: int
    smoothing: float
    min_weight: float
    pieces: int


@routine
def fill_histogram(
    histogram: Any, size: int, codes: Any, rows: Any, masses: Any, count: int
) -> None:
    for index in range(min(AHEAD, count)):
        prefetch(codes, rows[index] * BLOCK)
    for cell in range(0, size, lanes(histogram)):
        store(histogram, cell, splat(0.0, histogram))
    for index in range(count):
        prefetch(codes, rows[min(index + AHEAD, count - 1)] * BLOCK)
        row, mass = at(codes, rows[index] * BLOCK), masses[index]
        for feature in range(BLOCK):
            histogram[row[feature] * BLOCK + feature] += mass


@inline
def _worth(negative: Any, positive: Any, rule: Rule) -> Any:
    """How good a leaf is, up to a term that no split changes. An empty leaf is worth 0."""
    lead = positive - negative
    if rule.criterion == ERROR:
        return 0.5 * maximum(lead, 0.0 - lead)
    if rule.criterion == SQUARES:
        return lead * lead / (positive + negative + 2 * rule.smoothing)
    product = (positive + rule.smoothing) * (negative + rule.smoothing)
    return 2.0 * (rule.smoothing - sqrt(product))


@inline
def _sum_bins(histogram: Any, low: int, high: int) -> Any:
    total = splat(0.0, histogram)
    for code in range(low, high):
        total += load(histogram, code * BLOCK)
    return total


@routine
def best_cuts(negatives: Any, positives: Any, bins: int, rule: Rule, gains: Any, cuts: Any) -> None:
    # Every feature sees the same samples, so the first one's totals serve for all.
    totals = 0.0, 0.0
    for code in range(bins):
        totals = totals[0] + negatives[code * BLOCK], totals[1] + positives[code * BLOCK]
    negative, positive = splat(totals[0], gains), splat(totals[1], gains)
    least = max(rule.min_weight - TIE, TIE)
    most = negative + positive - least
    for lane in range(0, BLOCK, lanes(gains)):
        left_negative = left_positive = best_cut = splat(0.0, gains)
        best = splat(-np.inf, gains)
        for cut in range(1, bins):
            left_negative += load(negatives, (cut - 1) * BLOCK + lane)
            left_positive += load(positives, (cut - 1) * BLOCK + lane)
            worth = _worth(left_negative, left_positive, rule)
            worth += _worth(negative - left_negative, positive - left_positive, rule)
            left = left_negative + left_positive
            better = (worth - TIE > best) & (left >= least) & (left <= most)
            best, best_cut = where(better, worth, best), where(better, cut, best_cut)
        store(gains, lane, best - _worth(negative, positive, rule))
        store(cuts, lane, best_cut)


@routine
def _judge_pieces(negatives: Any, positives: Any, bins: int, rule: Rule, gains: Any) -> None:
    for lane in range(0, BLOCK, lanes(gains)):
        worth = splat(0.0, gains)
        for piece in range(rule.pieces):
            low, high = piece * bins // rule.pieces, (piece + 1) * bins // rule.pieces
            negative = _sum_bins(at(negatives, lane), low, high)
            worth += _worth(negative, _sum_bins(at(positives, lane), low, high), rule)
        store(gains, lane, worth)


@kernel
def search_level(
    codes: NDArray,
    blocks: NDArray,
    rows: NDArray,
    masses: NDArray,
    nodes: NDArray,
    rule: Rule,
    room: NDArray,
    found: NDArray,
) -> None:
    """Find every feature's best cut, in the given blocks, for each node on a level of a tree.

    codes: (all blocks, samples, BLOCK) uint8, every one below the number of bins.
    rows, masses: (2, length) the negative and the positive list of samples, and their weights.
    nodes: (nodes, 3, 2) the start and end in each list; then a slot in `room`, and a sibling's.
        A sibling's slot of -1 has the histograms counted. Otherwise the node's slot must hold
        its parent's, and the sibling, which must come earlier, is taken from them.
    room: (blocks or 1, slots, 2, bins * BLOCK) for the histograms.
    found: (blocks, nodes, 2, BLOCK) receives the gains and the cuts; minus infinity and 0 for a
        feature that cannot be cut. Of equal cuts the lowest wins.
    """
    slots, size = room.shape[1], room.shape[3]
    for index in range(len(blocks)):
        block = at(codes, blocks[index] * codes.shape[1] * BLOCK)
        histograms = at(room, index % len(room) * slots * 2 * size)
        for node in range(len(nodes)):
            own, sibling = at(histograms, nodes[node, 2, 0] * 2 * size), nodes[node, 2, 1]
            if sibling < 0:
                for side in range(2):
                    start = side * rows.shape[1] + nodes[node, side, 0]
                    count = nodes[node, side, 1] - nodes[node, side, 0]
                    target = at(own, side * size)
                    fill_histogram(target, size, block, at(rows, start), at(masses, start), count)
            else:
                other = at(histograms, sibling * 2 * size)
                for cell in range(0, 2 * size, lanes(own)):
                    store(own, cell, load(own, cell) - load(other, cell))
            gains = at(found, (index * len(nodes) + node) * 2 * BLOCK)
            if rule.pieces:
                _judge_pieces(own, at(own, size), size // BLOCK, rule, gains)
            else:
                best_cuts(own, at(own, size), size // BLOCK, rule, gains, at(gains, BLOCK))
