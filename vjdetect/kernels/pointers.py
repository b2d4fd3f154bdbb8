"""Memory whose vectors span several registers, or come from several places.

A node's offsets and constants are read once for a whole vector, so a long vector spreads that cost.
Its length is limited by the registers, and is chosen here for each use.
"""

from typing import Any

from llvmlite import ir

from .emitter import Emitter, Pointers, emits, intrinsic, vector_of
from .memory import CACHE_LINE
from .processor import REGISTERS, VECTOR_BYTES
from .shuffles import PIECE

# The most runs that `side_by_side` joins.
MOST_RUNS = 4


def packed_lanes(bits: int) -> int:
    """How many patches are packed into one vector, for integral images of this many bits."""
    return CACHE_LINE * 8 // bits


def _joined_runs(bits: int) -> int:
    """Sums of 32-bit features take two registers for each run. A mask has at most 64 lanes."""
    fitting = MOST_RUNS if bits == 16 or REGISTERS == 32 else MOST_RUNS // 2
    return min(fitting, 64 * bits // (VECTOR_BYTES * 8))


def _from_places(result: Pointers, *arguments: Any) -> Any:
    def body(emit: Emitter) -> Any:
        places = (emit.address(1, ir.IntType(64)(piece)) for piece in range(result.count))
        return emit.gather([emit.address(0, emit.builder.load(place)) for place in places])

    return emits(result(*arguments), body)


def _with_lanes(memory: Any, lanes: int) -> Any:
    result = Pointers(memory.dtype, 1, lanes)
    return emits(result(memory), lambda emit: emit.gather(emit.addresses(0, ir.IntType(64)(0))))


@intrinsic
def packed(_: Any, table: Any) -> Any:
    """The table, with vectors of `packed_lanes`."""
    return _with_lanes(table, packed_lanes(table.dtype.bitwidth))


@intrinsic
def doubled(_: Any, memory: Any) -> Any:
    """The memory, with vectors of two registers, but of no more than a CACHE_LINE."""
    return _with_lanes(memory, min(2 * VECTOR_BYTES, CACHE_LINE) * 8 // memory.dtype.bitwidth)


@intrinsic
def side_by_side(_: Any, memory: Any, places: Any, table: Any) -> Any:
    """Memory whose vector joins runs from the first few `places`, each a register of `table`."""
    result = Pointers(memory.dtype, _joined_runs(table.dtype.bitwidth), vector_of(table).count)
    return _from_places(result, memory, places, table)


@intrinsic
def in_pieces(_: Any, memory: Any, places: Any, like: Any) -> Any:
    """Bytes whose vector is as long as `like`, with each PIECE of it from the next of `places`."""
    size = vector_of(like).count * like.dtype.bitwidth // 8
    return _from_places(Pointers(memory.dtype, size // PIECE, PIECE), memory, places, like)
