"""Greedy non-maximum suppression and OpenCV's clustering, with a k-d tree over the boxes' edges.

A box leaves the tree once it is claimed, so a dense pile is walked once, not once for each box.
The leaves are large, and a vector of their boxes is tested at a time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .jit import inline, kernel, routine
from .vectors import (
    as_type,
    at,
    bits,
    choose,
    lanes,
    load,
    load_for,
    lowest_bit,
    maximum,
    minimum,
    store,
    vector,
)

# When a box claims another. `limit` is OpenCV's eps for the first two, and an IoU for the others.
SIMILAR = 0  # All four edges are near, and what is claimed goes on to claim.
INSIDE = 1  # The other lies inside it, grown by a margin. Every box claims, but never itself.
OVERLAPS = 2  # Their IoU is above the limit.
COVERS = 3  # Their IoU is above the limit, or they share more than COVERED of the smaller.
COVERED = 0.6

_LEAF_SIZE = 40
# The edges of a box that has left the tree. No rule claims it.
_GONE = 1e300
# A node's links. Its boxes are `members[START:END]`, of which LIVE are still in the tree. Its
# children are CHILD and CHILD + 1.
_START, _END, _LIVE, _CHILD, _PARENT, _LINKS = range(6)

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Claims(NamedTuple):
    """The k clusters that n boxes form, heaviest first. Each is led by a box that nothing claimed.

    boxes: (k, 4) the weighted mean of each cluster's boxes.
    weights, counts, leaders: (k,) their summed weight, their number, and the leader's index.
    owners: (n,) the box that claimed each box. A leader names itself.
    """

    boxes: Floats
    weights: Floats
    counts: Indices
    leaders: Indices
    owners: Indices


def cluster_boxes(boxes: NDArray[Any], weights: Floats, rule: int, limit: float) -> Claims:
    """Let (n, 4) x, y, width and height claim each other, taking turns from the heaviest.

    Boxes of equal weight take their turns in order. The weights must be positive.
    """
    found, floats, integers = _take_turns(boxes, weights, rule, limit, True)
    return Claims(
        floats[:4, :found].T,
        floats[4, :found],
        integers[0, :found],
        integers[1, :found],
        integers[2, : len(boxes)],
    )


def suppress_boxes(boxes: NDArray[Any], scores: Floats, rule: int, limit: float) -> Indices:
    """Non-maximum suppression: the indices of the boxes that no better one claims, best first."""
    found, _, integers = _take_turns(boxes, scores, rule, limit, False)
    return integers[1, :found]


def claim_boxes(boxes: NDArray[Any], rule: int, limit: float) -> Indices:
    """For (n, 4) boxes that take turns in order: the box that claimed each, or else itself."""
    return _take_turns(boxes, 1, rule, limit, False)[2][2, : len(boxes)]


def _take_turns(
    boxes: NDArray[Any], weights: Floats | float, rule: int, limit: float, merge: bool
) -> tuple[int, Floats, Indices]:
    # Each row is padded by a vector, and there may be two nodes for each box.
    count = len(boxes)
    floats, integers = np.empty((26, count + 8)), np.empty((7 + 2 * _LINKS, count + 8), np.int64)
    floats[:4, :count], floats[4, :count] = boxes.T, weights
    return _cluster(count, rule, float(limit), merge, floats, integers), floats, integers


@routine
def _sort(floats: Any, count: int, order: Any, room: Any) -> None:
    """Merge sort the indices in `order` by falling value. Equal ones keep their order.

    `room` holds `4 * count` integers.
    """
    as_written()
    values, pair = as_type(floats, np.int64), vector(np.int64, 2)
    source, target, rising = room, at(room, 2 * count), False
    # Integers are quicker to compare. A float's bits are its sign, and then its magnitude.
    for place in range(count):
        value = values[order[place]]
        source[2 * place] = choose(value < 0, -(value & 0x7FFF_FFFF_FFFF_FFFF), value)
        source[2 * place + 1] = order[place]
        rising |= place > 0 and source[2 * place] > source[2 * place - 2]
    length, count = 2, 2 * count
    while rising and length < count:
        first = place = 0
        while place < count:
            second = middle = min(first + length, count)
            end = min(middle + length, count)
            while first < middle and second < end:
                later = source[second] > source[first]
                store(target, place, load_for(source, choose(later, second, first), pair))
                first, second = choose(later, first, first + 2), choose(later, second + 2, second)
                place += 2
            first = choose(first < middle, first, second)
            while place < end:
                store(target, place, load_for(source, first, pair))
                first, place = first + 2, place + 2
            first = end
        source, target, length = target, source, 2 * length
    for place in range(count >> 1):
        order[place] = source[2 * place + 1]


@inline
def _may_claim(box: Any, low: Any, high: Any, stride: int, rule: int, limit: float) -> int:
    """A bit for each lane where `box` may claim a box with edges from `low` to `high`.

    The answer is exact where those two are equal. Each has four rows that are `stride` apart.
    """
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    low = load(low, 0), load(low, stride), load(low, 2 * stride), load(low, 3 * stride)
    high = load(high, 0), load(high, stride), load(high, 2 * stride), load(high, 3 * stride)
    if rule == INSIDE:
        wider, taller = np.rint(width * limit), np.rint(height * limit)
        starts = (high[0] >= left - wider) & (high[1] >= top - taller)
        return bits(starts & (low[2] <= right + wider) & (low[3] <= bottom + taller))
    # These are the edges in that range that are nearest to the box's own.
    x0, y0 = minimum(maximum(left, low[0]), high[0]), minimum(maximum(top, low[1]), high[1])
    x1, y1 = minimum(maximum(right, low[2]), high[2]), minimum(maximum(bottom, low[3]), high[3])
    if rule == SIMILAR:
        most = maximum(maximum(x0 - left, y0 - top), maximum(x1 - right, y1 - bottom))
        least = minimum(minimum(x0 - left, y0 - top), minimum(x1 - right, y1 - bottom))
        sides = minimum(width, high[2] - low[0]) + minimum(height, high[3] - low[1])
        return bits(maximum(most, 0 - least) <= limit * sides * 0.5)
    across, down = minimum(right, x1) - maximum(left, x0), minimum(bottom, y1) - maximum(top, y0)
    shared, area = maximum(across, 0) * maximum(down, 0), width * height
    claims = shared > limit * (area + (x1 - x0) * (y1 - y0) - shared)
    if rule == COVERS:
        smallest = maximum(low[2] - high[0], 0) * maximum(low[3] - high[1], 0)
        claims |= shared > COVERED * minimum(area, smallest)
    return bits(claims)


@routine
def _build(count: int, stride: int, tree: Any) -> None:
    """Split each node at the middle of the edge that varies most, until it is small.

    tree: four rows of edges, the box in each column, eight rows of twice the stride for the nodes'
        lowest and highest edges, and their links.
    """
    as_written()
    points, members, bounds, links = tree
    links[_START], links[_END], links[_PARENT] = 0, count, -1
    node, nodes = 0, 1
    while node < nodes:
        link = at(links, node * _LINKS)
        start, end, widest, spread, middle = link[_START], link[_END], points, 0.0, 0.0
        link[_LIVE], link[_CHILD], edge = end - start, 0, 0
        while edge < 4 * stride:
            low, high = np.inf, -np.inf
            for place in range(start, end):
                value = points[edge + place]
                low, high = choose(value < low, value, low), choose(value > high, value, high)
            bounds[2 * edge + node], bounds[2 * edge + 8 * stride + node] = low, high
            if high - low > spread:
                widest, spread, middle = at(points, edge), high - low, low + (high - low) / 2
            edge += stride
        split = start
        if end - start > _LEAF_SIZE and spread > 0:
            for place in range(start, end):
                lower = widest[place] < middle
                members[place], members[split] = members[split], members[place]
                for side in range(4):
                    row = at(points, side * stride)
                    row[place], row[split] = row[split], row[place]
                split += lower
        if start < split < end:
            first, second = at(links, nodes * _LINKS), at(links, (nodes + 1) * _LINKS)
            first[_START], first[_END], first[_PARENT] = start, split, node
            second[_START], second[_END], second[_PARENT] = split, end, node
            link[_CHILD], nodes = nodes, nodes + 2
        node += 1


@routine
def _claim(
    leader: int, boxes: Any, stride: int, rule: int, limit: float, tree: Any, lists: Any
) -> None:
    """Give the leader its turn. `lists` has the owners, and room for a queue and a stack."""
    as_written()
    (points, members, bounds, links), (owners, queue, stack) = tree, lists
    queue[0], waiting = leader, 1
    while waiting:
        waiting -= 1
        own = at(boxes, queue[waiting])
        box = own[0], own[stride], own[0] + own[2 * stride], own[stride] + own[3 * stride]
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            link = at(links, stack[depth] * _LINKS)
            child = link[_CHILD]
            if child:
                low, high = at(bounds, child), at(bounds, child + 8 * stride)
                near = _may_claim(box, low, high, 2 * stride, rule, limit)
                for side in range(2):
                    stack[depth] = child + side
                    depth += near >> side & (links[(child + side) * _LINKS + _LIVE] > 0)
                continue
            first, end, claimed = link[_START], link[_END], 0
            while first < end:
                near = _may_claim(box, at(points, first), at(points, first), stride, rule, limit)
                near &= (1 << min(end - first, lanes(points))) - 1
                while near:
                    place = first + lowest_bit(near)
                    other, near = members[place], near & near - 1
                    if rule == INSIDE and other == leader:
                        continue
                    if owners[other] < 0 or rule == INSIDE:
                        owners[other], queue[waiting] = leader, other
                        waiting += rule == SIMILAR
                    for side in range(4):
                        points[side * stride + place] = _GONE
                    claimed += 1
                first += lanes(points)
            while claimed:
                link[_LIVE] -= claimed
                if link[_PARENT] < 0:
                    break
                link = at(links, link[_PARENT] * _LINKS)


@kernel
def _cluster(
    count: int, rule: int, limit: float, merge: bool, floats: Floats, integers: Indices
) -> int:
    """Turn the boxes and weights in the first rows into `Claims`, and count the clusters.

    Without `merge`, it finds only the owners, and the leaders in the order of their turns.
    """
    as_written()
    stride = floats.shape[1]
    boxes, weights, points = at(floats, 0), at(floats, 4 * stride), at(floats, 5 * stride)
    counts, leaders, owners = at(integers, 0), at(integers, stride), at(integers, 2 * stride)
    order, members, queue = (
        at(integers, 3 * stride),
        at(integers, 4 * stride),
        at(integers, 5 * stride),
    )
    tree = points, members, at(floats, 10 * stride), at(integers, 7 * stride)
    for box in range(count):
        x, y = boxes[box], boxes[stride + box]
        points[box], points[2 * stride + box] = x, x + boxes[2 * stride + box]
        points[stride + box], points[3 * stride + box] = y, y + boxes[3 * stride + box]
        order[box], members[box], owners[box] = box, box, -1
    _sort(weights, count, order, tree[3])
    _build(count, stride, tree)
    found: Any = np.int64(0)
    for turn in range(count):
        box = order[turn]
        if owners[box] < 0:
            owners[box], leaders[found], found = box, box, found + 1
        elif rule != INSIDE:
            continue
        _claim(box, boxes, stride, rule, limit, tree, (owners, queue, at(integers, 6 * stride)))
    if not merge:
        return found

    # The tree's room now takes each owner's sums, in the order of the turns.
    sums, totals, sizes = points, at(points, 4 * stride), members
    for box in range(count):
        sizes[box] = 0
        for row in range(5):
            sums[row * stride + box] = 0
    for turn in range(count):
        box = order[turn]
        owner, weight = owners[box], weights[box]
        sizes[owner] += 1
        totals[owner] += weight
        for row in range(4):
            sums[row * stride + owner] += boxes[row * stride + box] * weight
    _sort(totals, found, leaders, tree[3])
    for cluster in range(found):
        leader = leaders[cluster]
        counts[cluster], weights[cluster] = sizes[leader], totals[leader]
        for row in range(4):
            boxes[row * stride + cluster] = sums[row * stride + leader] / totals[leader]
    return found
