"""Stages on the windows of a tile, which are kept as a list of runs.

A run is one register of neighbouring windows, so that a corner of them all is one load. It has a
place, which is its first window's index in the tile's tables, and a mask of the windows that are
still alive. Each stage goes through the whole list, a few runs at a time, and leaves a shorter one.
This is the attentional cascade of Viola and Jones (2001), or where sums carry over from stage to
stage, the soft cascade of Bourdev and Brandt (2005).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .emitter import as_written
from .jit import inline, routine
from .pointers import MOST_RUNS, side_by_side
from .trees import NODE_WORDS, StageTables, add_stage, stage_part
from .vectors import at, bits, choose, lanes, load, lowest_bit, store, zeros_for


class Runs(NamedTuple):
    """The list, in order of place. Entry 0 is no run, and MOST_RUNS entries follow the last."""

    places: NDArray[np.int64]
    masks: NDArray[np.int64]


# The number, the place and the mask of a list's last run, which stay in registers as it grows.
_Last = tuple[int, int, int]
_NO_RUN = 0, -64, 0


def new_runs(count: int) -> Runs:
    """Room for `count` runs."""
    places, masks = np.zeros((2, 1 + count + MOST_RUNS), np.int64)
    return Runs(places, masks)


@inline
def _append(runs: Any, last: _Last, place: int, mask: int, width: int) -> _Last:
    """Add windows to the list of runs of `width` lanes that ends with `last`.

    The last run takes those that it covers, and a new run begins at the first of the others.
    """
    (places, masks), (count, last_place, last_mask) = runs, last
    gap: Any = np.int64(min(np.uint64(place - last_place), np.uint64(width)))
    masks[count] = last_mask = last_mask | mask << gap & (1 << width) - 1
    beyond = mask & -1 << width - gap
    lane = lowest_bit(beyond | 1 << width)
    places[count + 1] = place = place + lane
    masks[count + 1] = mask = mask >> lane
    begins = beyond != 0
    return count + begins, choose(begins, place, last_place), choose(begins, mask, last_mask)


@inline
def _hidden_by(failed: int, hidden: int) -> int:
    """The lanes that follow a failure which is not hidden itself; `hidden` is 1 if lane 0 is.

    Along a row of failures every second lane is hidden. Adding the row's first bit to the row
    clears it, which tells the rows that begin on odd lanes from the rest.
    """
    even = 0x5555555555555555
    failed &= ~hidden
    follows = failed << 1 | hidden
    even_rows = (failed & ~follows & ~even) + failed
    return follows & (even ^ even_rows << 1)


@routine
def list_windows(runs: Runs, norms: Any, rows: int, pitch: int, windows: int) -> int:
    """List the windows that are not flat, and count the runs. Rows are `pitch` places apart."""
    as_written()
    places, masks, width, count = at(runs.places, 1), at(runs.masks, 1), lanes(norms), 0
    for row in range(rows):
        for first in range(0, windows, width):
            places[count] = place = row * pitch + first
            masks[count] = mask = (
                bits(load(norms, place) > 0) & (1 << min(windows - first, width)) - 1
            )
            count += mask != 0
    return count


@routine
def list_unskipped(
    stages: StageTables, step: int, tables: Any, skipping: Any, grid: Any, runs: Runs, width: int
) -> int:
    """List the windows that pass the first stage, in runs of `width` lanes, and count those.

    This has OpenCV's rule that a window which fails the first stage hides the next one.
    skipping: the places of MOST_RUNS runs that lie side by side from 0; and for each row, whether
        the previous tile hides its first window, which is updated.
    """
    as_written()
    (table, norms, scores), (beside, hidden), (rows, pitch, windows) = tables, skipping, grid
    nodes = at(stages.nodes, (step - 1) * stages.nodes.shape[1] * NODE_WORDS)
    node, size = stage_part(nodes, at(stages.starts, 0), NODE_WORDS)
    loop, limit = at(stages.loops, 0)[0], at(stages.limits, 0)[0]
    listed, last = (at(runs.places, 0), at(runs.masks, 0)), _NO_RUN
    joined = side_by_side(table, beside, table)
    for row in range(rows):
        carry = hidden[row]
        for first in range(0, windows, lanes(joined)):
            place = row * pitch + first
            norm = load(side_by_side(norms, beside, table), place)
            varied, passed = bits(norm > 0), 0
            if varied:
                score = zeros_for(scores, joined)
                score = add_stage(at(joined, place), node, size, loop, norm, score)
                store(side_by_side(scores, beside, table), place, score)
                passed = bits(score >= limit)
            for lane in range(0, min(windows - first, lanes(joined)), width):
                alive = varied >> lane & (1 << min(windows - first - lane, width)) - 1
                unseen = _hidden_by(alive & ~(passed >> lane), carry)
                carry = unseen >> width & 1
                last = _append(listed, last, place + lane, alive & passed >> lane & ~unseen, width)
        hidden[row] = carry
    return last[0]


@inline
def halve_runs(runs: Runs, count: int, width: int) -> int:
    """Cut each run into two of `width` lanes, and count those."""
    as_written()
    places, masks = at(runs.places, 1), at(runs.masks, 1)
    for run in range(count - 1, -1, -1):
        place, mask = places[run], masks[run]
        places[2 * run], masks[2 * run] = place, mask & (1 << width) - 1
        places[2 * run + 1], masks[2 * run + 1] = place + width, mask >> width
    return 2 * count


@routine
def run_stages(
    stages: StageTables, first: int, end: int, step: int, tables: Any, runs: Runs, count: int
) -> int:
    """Take `count` runs through these stages, and count the runs that are left.

    tables: the integral image, and by place each window's factor and its sum. A sum is written
        if it is a running one, or is the last.
    """
    as_written()
    table, norms, scores = tables
    places, masks, width = at(runs.places, 0), at(runs.masks, 0), lanes(table)
    nodes = at(stages.nodes, (step - 1) * stages.nodes.shape[1] * NODE_WORDS)
    joined = lanes(side_by_side(table, places, table)) // width
    for stage in range(first, end):
        node, size = stage_part(nodes, at(stages.starts, stage), NODE_WORDS)
        loop, limit = at(stages.loops, stage)[0], at(stages.limits, stage)[0]
        for spare in range(1, joined):
            places[count + spare], masks[count + spare] = places[count], 0
        last = _NO_RUN
        for run in range(1, count + 1, joined):
            windows = side_by_side(table, at(places, run), table)
            sums = side_by_side(scores, at(places, run), table)
            norm = load(side_by_side(norms, at(places, run), table), 0)
            score = load(sums, 0) if stages.running and stage else zeros_for(scores, windows)
            score = add_stage(windows, node, size, loop, norm, score)
            if stages.running or stage == end - 1:
                store(side_by_side(scores, at(places, run), table), 0, score)
            passed = bits(score >= limit)
            for piece in range(joined):
                mask = masks[run + piece] & passed >> piece * width
                last = _append((places, masks), last, places[run + piece], mask, width)
        count = last[0]
    return count
