"""Vector operations that move values between lanes."""

from typing import Any

from llvmlite import ir
from numba import types

from .emitter import Emitter, Pointers, Vector, emits, intrinsic, vector_of

# Every processor shuffles bytes quickly within a piece of this many.
PIECE = 16
NO_BYTE = 128
# Generic LLVM has no shuffle by a variable.
_BYTE_SHUFFLES = {
    "avx512bw": "llvm.x86.avx512.pshuf.b.512",
    "avx2": "llvm.x86.avx2.pshuf.b",
    "ssse3": "llvm.x86.ssse3.pshuf.b.128",
    "neon": "llvm.aarch64.neon.tbl1.v16i8",
}


@intrinsic
def evens(_: Any, first: Any, second: Any) -> Any:
    """Lanes 0, 2, 4, ... of two vectors laid end to end."""
    picks = range(0, 2 * first.count, 2)
    return emits(first(first, second), lambda e: e.shuffle(e.values[0], e.values[1], picks))


@intrinsic
def odds(_: Any, first: Any, second: Any) -> Any:
    """Lanes 1, 3, 5, ... of two vectors laid end to end."""
    picks = range(1, 2 * first.count, 2)
    return emits(first(first, second), lambda e: e.shuffle(e.values[0], e.values[1], picks))


@intrinsic
def splat_last(_: Any, vector: Any) -> Any:
    """The last lane in every lane."""
    picks = [vector.count - 1] * vector.count
    return emits(vector(vector), lambda e: e.shuffle(e.values[0], e.values[0], picks))


@intrinsic
def splat_piece(_: Any, memory: Any, index: Any, like: Any) -> Any:
    """As many bytes as `like` has, with the PIECE at `memory[index]` in each PIECE of them."""
    size = like.count * like.dtype.bitwidth // 8

    def body(emit: Emitter) -> Any:
        piece = emit.load(emit.indexed(), ir.VectorType(ir.IntType(8), PIECE))
        return emit.join([piece] * (size // PIECE))

    return emits(Vector(types.uint8, size)(memory, index, like), body)


@intrinsic
def halves(_: Any, whole: Any) -> Any:
    """The lower and the upper half of a vector, or of the vector of memory from `pointers.py`."""
    if isinstance(whole, Vector):
        half: Any = Vector(whole.dtype, whole.count // 2)
    else:
        half = Pointers(
            whole.dtype, max(whole.count // 2, 1), whole.lanes // (1 + (whole.count == 1))
        )

    def body(emit: Emitter) -> Any:
        if isinstance(whole, Vector):
            parts = emit.split(emit.values[0], 2)
        else:
            kind, index = emit.result.element, ir.IntType(64)
            lower, further = emit.addresses(0, index(0)), emit.addresses(0, index(half.lanes))
            upper = lower[half.count :] or further
            parts = [emit.gather(side[: half.count], kind) for side in (lower, upper)]
        return emit.gather(parts)

    return emits(types.UniTuple(half, 2)(whole), body)


@intrinsic
def concatenate(_: Any, low: Any, high: Any) -> Any:
    """One vector from two."""
    return emits(Vector(low.dtype, 2 * low.count)(low, high), lambda e: e.join(list(e.values)))


@intrinsic
def cumulative_sum(_: Any, vector: Any) -> Any:
    """Lane i becomes the sum of lanes 0 to i, by doubling the length of the summed runs."""
    count = vector.count

    def body(emit: Emitter) -> Any:
        total, run = emit.values[0], 1
        while run < count:
            picks = [lane // run * run - 1 if lane & run else count for lane in range(count)]
            total = emit.builder.add(total, emit.shuffle(total, emit.result(None), picks))
            run *= 2
        return total

    return emits(vector(vector), body)


@intrinsic
def pick_bytes(_: Any, vector: Any, picks: Any) -> Any:
    """Byte i becomes byte `picks[i]` of its own PIECE, or 0 for a pick of NO_BYTE."""

    def body(emit: Emitter) -> Any:
        if native := emit.instruction(_BYTE_SHUFFLES):
            return native
        builder, (source, order), picked = emit.builder, emit.values, emit.result(None)
        for lane in map(ir.IntType(8), range(vector.count)):
            pick = builder.extract_element(order, lane)
            place = builder.add(pick, lane.type(lane.constant & -PIECE))
            wanted = builder.icmp_unsigned("<", pick, lane.type(PIECE))
            byte = builder.select(wanted, builder.extract_element(source, place), lane.type(0))
            picked = builder.insert_element(picked, byte, lane)
        return picked

    return emits(vector(vector, picks), body)


@intrinsic
def gather(_: Any, memory: Any, indices: Any, like: Any) -> Any:
    """Each lane from its own place: lane i has the bits that start at `memory[indices[i]]`."""
    result = vector_of(like)

    def body(emit: Emitter) -> Any:
        gathered = emit.result(ir.Undefined)
        for lane in map(ir.IntType(32), range(result.count)):
            index = emit.builder.load(emit.address(1, lane))
            element = emit.load(emit.address(0, index), emit.result.element)
            gathered = emit.builder.insert_element(gathered, element, lane)
        return gathered

    return emits(result(memory, indices, like), body)


@intrinsic
def transpose_bytes(_: Any, source: Any, starts: Any, target: Any, stride: Any, like: Any) -> Any:
    """`target[byte * stride + row] = source[starts[row] + byte]`, for PIECE rows.

    A row has as many bytes as `like` has lanes. Each square of PIECE bytes is transposed by four
    perfect shuffles.
    """
    size, half = vector_of(like).count, PIECE // 2

    def body(emit: Emitter) -> None:
        index, kind = ir.IntType(64), ir.VectorType(ir.IntType(8), size)
        offsets = [emit.builder.load(emit.address(1, index(row))) for row in range(PIECE)]
        rows = [emit.load(emit.address(0, offset), kind) for offset in offsets]
        low = [i - i % PIECE + i % PIECE // 2 + i % 2 * size for i in range(size)]
        for _ in range(4):
            rows = [
                emit.shuffle(rows[row], rows[row + half], [pick + side for pick in low])
                for row in range(half)
                for side in (0, half)
            ]
        for row, value in enumerate(rows):
            for square, piece in enumerate(emit.split(value, size // PIECE)):
                place = emit.builder.mul(index(square * PIECE + row), emit.cast(3, types.intp))
                emit.store(emit.address(2, place), piece)

    return emits(types.none(source, starts, target, stride, like), body)
