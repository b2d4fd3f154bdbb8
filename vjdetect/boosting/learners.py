"""Choosing a weak learner: which features it tests, and where."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..kernels import categories, histograms
from ..kernels.boosting import partition_rows
from ..kernels.histograms import BLOCK, TIE
from ..kernels.memory import aligned_empty
from ..threads import run_tasks
from .binning import Binned
from .options import BoostOptions

# Histograms are kept from one level of a tree to the next while they fit in this many bytes.
KEPT_BYTES = 1 << 28
# Visits of a sample's feature in one task: enough to pay for waking a thread.
TASK_VISITS = 1 << 20

# A node's feature and cut, by its place in a heap: the root is 1, the children 2n and 2n + 1.
Splits = dict[int, tuple[int, Any]]


class Tree(NamedTuple):
    """A weak learner of any kind. A stump has one node; the nodes of "bins" share one feature.

    features, cuts: (nodes,) a sample goes left when its code for the feature is below the cut.
        For categorical codes, cuts is (nodes, bins) bool: the codes that go left.
    children: (nodes, 2) left and right. Above 0: a later node. Otherwise: leaf `-child`.
        Nodes are in pre-order, leaves from left to right.
    leaves: (nodes + 1,) what is added to the score, with the vote and the shrinkage folded in.
    """

    features: NDArray[np.int64]
    cuts: NDArray[Any]
    children: NDArray[np.int64]
    leaves: NDArray[np.float64]


class Draw(NamedTuple):
    """The samples on which a learner is chosen, as a negative and a positive list.

    rows: (2, room) int32, rising. masses: (2, room) their weights, which add up to about 1.
    spans: (2, 2) the start and the end of each list.
    """

    rows: NDArray[np.int32]
    masses: NDArray[np.float64]
    spans: NDArray[np.int64]


class Grower:
    """Finds the best learner for a draw, a level of the tree at a time.

    criteria: what a split minimises above a tree's last level, and on it.
    """

    def __init__(
        self, binned: Binned, options: BoostOptions, criteria: tuple[int, int], threads: int
    ) -> None:
        self.binned, self.options, self.criteria, self.threads = binned, options, criteria, threads
        self.depth = options.depth if options.learner == "tree" else 1
        self.pieces = min(options.bins, binned.bins) if options.learner == "bins" else 0
        if self.pieces and binned.categorical:
            raise InputError('the learner "bins" needs ordered codes; use "stump" or "tree"')
        self.blocks = min(len(binned.codes), options.feature_blocks or len(binned.codes))
        shape = (self.blocks, 2 ** (self.depth - 1), 2, binned.bins * BLOCK)
        keep = self.depth > 1 and not binned.categorical and 8 * np.prod(shape) <= KEPT_BYTES
        self._kept = aligned_empty(shape, np.float64) if keep else None

    def grow(self, draw: Draw, rng: np.random.Generator) -> Tree:
        """The learner, with its leaves still 0. The lists of the draw are reordered."""
        blocks = np.arange(len(self.binned.codes))
        if self.blocks < len(blocks):
            blocks = np.sort(rng.choice(blocks, self.blocks, replace=False))
        if self.pieces:
            features, _, _ = self._search(draw, blocks, [draw.spans], [(0, -1)], last=True)
            edges = [piece * self.binned.bins // self.pieces for piece in range(1, self.pieces)]
            return _flatten(_bisect(features[0], edges))
        return _flatten(self._grow_levels(draw, blocks))

    def _grow_levels(self, draw: Draw, blocks: NDArray) -> Splits:
        splits: Splits = {}
        places, spans, slots = [1], [draw.spans], [(0, -1)]
        for depth in range(1, self.depth + 1):
            found = self._search(draw, blocks, spans, slots, last=depth == self.depth)
            level = zip(places, spans, slots, *found, strict=True)
            places, spans, slots = [], [], []
            for place, span, (slot, _), feature, cut, gain in level:
                if gain <= TIE and place > 1:
                    continue
                splits[place] = feature, cut
                if depth < self.depth:
                    codes, (own,), (below,) = self.binned.as_ordered(
                        np.array([feature]), np.array([cut])
                    )
                    halves = partition_rows(codes, own, below, draw.rows, draw.masses, span)
                    small = int(_size(halves[1]) < _size(halves[0]))
                    places += [2 * place + small, 2 * place + 1 - small]
                    spans += [halves[small], halves[1 - small]]
                    # The larger child's histograms are its parent's less the smaller child's.
                    fresh = len(splits)
                    slots += [(0, -1)] * 2 if self._kept is None else [(fresh, -1), (slot, fresh)]
            if not places:
                break
        return splits

    def _search(
        self, draw: Draw, blocks: NDArray, spans: list, slots: list, *, last: bool
    ) -> tuple[list[int], list[Any], list[float]]:
        """Each node's best feature, its cut and its gain. Of equals, the first wins."""
        options, binned = self.options, self.binned
        rule = histograms.Rule(
            self.criteria[last],
            float(options.smoothing),
            float(options.min_weight),
            int(self.pieces),
        )
        nodes = np.concatenate([spans, np.array(slots)[:, None]], axis=1)
        search = categories.search_level if binned.categorical else histograms.search_level
        found = np.zeros((len(blocks), len(nodes), 2 + binned.categorical * binned.bins, BLOCK))
        gains, cuts = found[:, :, 0], found[:, :, 1]
        visits = (_size(draw.spans) + binned.bins * len(spans)) * BLOCK * len(blocks)
        tasks = max(1, min(visits // TASK_VISITS, len(blocks), 4 * self.threads))
        tasks = tasks if self.threads > 1 else 1

        def search_part(task: int) -> None:
            part = slice(task * len(blocks) // tasks, (task + 1) * len(blocks) // tasks)
            if self._kept is None:
                room = aligned_empty((1, 1, 2, binned.bins * BLOCK), np.float64)
            else:
                room = self._kept[part]
            search(
                binned.codes, blocks[part], draw.rows, draw.masses, nodes, rule, room, found[part]
            )

        run_tasks(search_part, tasks, self.threads)
        gains[-1, :, binned.features - blocks[-1] * BLOCK :] = -np.inf  # The padding, if any.
        by_node = gains.swapaxes(0, 1).reshape(len(spans), -1)
        best = by_node.max(axis=1)
        block, lane = np.divmod((by_node >= best[:, None] - TIE).argmax(axis=1), BLOCK)
        best_cuts = cuts[block, np.arange(len(spans)), lane].astype(int)
        if binned.categorical:
            best_cuts = found[block, np.arange(len(spans)), 2:, lane] < best_cuts[:, None]
        return (blocks[block] * BLOCK + lane).tolist(), best_cuts.tolist(), best.tolist()


def _size(spans: NDArray) -> int:
    (low, high), (other_low, other_high) = spans.tolist()
    return high - low + other_high - other_low


def _bisect(feature: int, cuts: list[int], place: int = 1) -> Splits:
    """A balanced tree that makes all the given cuts in one feature."""
    if not cuts:
        return {}
    middle = len(cuts) // 2
    left = _bisect(feature, cuts[:middle], 2 * place)
    right = _bisect(feature, cuts[middle + 1 :], 2 * place + 1)
    return {place: (feature, cuts[middle]), **left, **right}


def _flatten(splits: Splits) -> Tree:
    nodes: list[list[Any]] = []
    leaves = iter(range(len(splits) + 1))

    def visit(place: int) -> int:
        if place not in splits:
            return -next(leaves)
        number = len(nodes)
        nodes.append([*splits[place]])
        nodes[number] += [visit(2 * place), visit(2 * place + 1)]
        return number

    visit(1)
    features, cuts, *children = map(np.array, zip(*nodes, strict=True))
    return Tree(features, cuts, np.column_stack(children), np.zeros(len(nodes) + 1))
