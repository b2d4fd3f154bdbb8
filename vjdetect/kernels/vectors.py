"""Explicit SIMD vectors for Numba, which will not vectorise a cascade by itself.

A vector has the usual operators, also against a scalar, and a comparison gives a vector of
booleans. Integers wrap. These are generic LLVM vectors, so the same code becomes AVX-512, AVX2,
SSE or NEON and gives the same results. No load or store checks its bounds.

Memory is a C-contiguous array, indexed as if flat, or a pointer from `at`; its vector is one
register of VECTOR_BYTES. `pointers.py` makes memory with longer vectors. Where a function takes
`like`, it is a vector, or memory, which stands for its vector.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from .emitter import (
    Emitter,
    Pointers,
    Vector,
    emits,
    intrinsic,
    literal_intrinsic,
    prefix_of,
    vector_of,
    x86_names,
)
from .processor import REGISTERS as REGISTERS
from .processor import VECTOR_BYTES as VECTOR_BYTES


def _common(*operands: Any) -> Vector | None:
    """The one vector type among operands that are otherwise scalars."""
    vectors = {kind for kind in operands if not isinstance(kind, types.Number)}
    only = vectors.pop() if len(vectors) == 1 else None
    return only if isinstance(only, Vector) else None


def _define_operator(function: Any, on_integers: str, on_floats: str) -> None:
    compares = not on_floats.isalpha()

    @type_callable(function)
    def infer(context: Any) -> Any:
        def result(left, right):  # type: ignore[no-untyped-def]  # Numba copies this signature.
            vector = _common(left, right)
            return Vector(types.boolean, vector.count) if vector and compares else vector

        return result

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit, vector = Emitter(context, builder, signature, values), _common(*signature.args)
        assert vector
        operands, prefix = (emit.cast(0, vector), emit.cast(1, vector)), prefix_of(vector.dtype)
        if compares:
            method = {"f": "fcmp_ordered", "s": "icmp_signed", "u": "icmp_unsigned"}[prefix]
            return getattr(builder, method)(on_floats, *operands)
        name = on_floats if prefix == "f" else on_integers
        return getattr(builder, "lshr" if name == "ashr" and prefix == "u" else name)(*operands)

    for operands in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *operands)(generate)


for _name, _on_integers, _on_floats in (
    ("add", "add", "fadd"),
    ("sub", "sub", "fsub"),
    ("mul", "mul", "fmul"),
    ("truediv", "none", "fdiv"),
    ("and", "and_", "none"),
    ("or", "or_", "none"),
    ("lshift", "shl", "none"),
    ("rshift", "ashr", "none"),
):
    _define_operator(getattr(operator, f"__{_name}__"), _on_integers, _on_floats)
    _define_operator(getattr(operator, f"__i{_name}__"), _on_integers, _on_floats)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), _sign, _sign)


@intrinsic
def at(_: Any, memory: Any, index: Any) -> Any:
    """A pointer to `memory[index]`. Indexing it costs no test for a negative index."""
    if not isinstance(memory, Pointers):
        return emits(types.CPointer(memory.dtype)(memory, index), Emitter.indexed)
    return emits(memory(memory, index), lambda e: e.gather(e.addresses(0, e.cast(1, types.intp))))


@intrinsic
def as_type(_: Any, memory: Any, dtype: Any) -> Any:
    """A pointer to the same memory, as elements of `dtype`."""
    result = types.CPointer(dtype.instance_type)
    start = ir.IntType(64)(0)
    return emits(result(memory, dtype), lambda e: e.builder.bitcast(e.address(0, start), e.result))


@literal_intrinsic
def vector(_: Any, dtype: Any, count: Any) -> Any:
    """Zeros in a constant number of lanes, to stand for `like`."""
    result = Vector(dtype.instance_type, count.literal_value)
    return emits(result(dtype, count), lambda emit: emit.result(None))


@intrinsic
def lanes(_: Any, like: Any) -> Any:
    """The number of lanes, as a constant."""
    return emits(types.intp(like), lambda emit: emit.result(vector_of(like).count))


@intrinsic
def load(_: Any, memory: Any, index: Any) -> Any:
    """A vector of elements, from any alignment."""
    return emits(vector_of(memory)(memory, index), lambda emit: emit.read(vector_of(memory)))


@intrinsic
def load_for(_: Any, memory: Any, index: Any, like: Any) -> Any:
    """As many elements as `like` has lanes, in the memory's own type."""
    result = Vector(memory.dtype, vector_of(like).count)
    return emits(result(memory, index, like), lambda emit: emit.read(result))


@intrinsic
def load_as(_: Any, memory: Any, index: Any, like: Any) -> Any:
    """As many elements as `like` has lanes, converted to its type."""
    result = vector_of(like)
    stored = Vector(memory.dtype, result.count)
    return emits(result(memory, index, like), lambda e: e.convert(e.read(stored), stored, result))


@intrinsic
def store(_: Any, memory: Any, index: Any, vector: Any) -> Any:
    """Write every lane, converted to the memory's type."""
    stored = Vector(memory.dtype, vector.count)
    return emits(
        types.none(memory, index, vector),
        lambda emit: emit.write(emit.convert(emit.values[2], vector, stored)),
    )


@intrinsic
def splat(_: Any, scalar: Any, like: Any) -> Any:
    """The scalar in every lane."""
    return emits(vector_of(like)(scalar, like), lambda emit: emit.cast(0, vector_of(like)))


@intrinsic
def zeros_for(_: Any, memory: Any, like: Any) -> Any:
    """Zeros of the memory's type, as many as `like` has lanes."""
    result = Vector(memory.dtype, vector_of(like).count)
    return emits(result(memory, like), lambda emit: emit.result(None))


@intrinsic
def splat_word(_: Any, word: Any, like: Any) -> Any:
    """A vector filled with the bits of one int32: a float, an integer, or two 16-bit lanes.

    Broadcasting 32 bits from memory is a plain load, where 16 bits would need a shuffle too.
    """
    result = vector_of(like)
    words = Vector(types.int32, result.count * result.dtype.bitwidth // 32)
    return emits(result(word, like), lambda e: e.builder.bitcast(e.cast(0, words), e.result))


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as `dtype`. A float is cut towards zero, and must be in range."""
    result = Vector(dtype.instance_type, vector.count)
    return emits(result(vector, dtype), lambda e: e.convert(e.values[0], vector, result))


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as lanes of `dtype`."""
    element = dtype.instance_type
    result = Vector(element, vector.count * vector.dtype.bitwidth // element.bitwidth)
    return emits(result(vector, dtype), lambda e: e.builder.bitcast(e.values[0], e.result))


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Lane by lane, `chosen if mask else otherwise`."""
    result = _common(chosen, otherwise)
    return result and emits(
        result(mask, chosen, otherwise),
        lambda e: e.builder.select(e.values[0], e.cast(1, result), e.cast(2, result)),
    )


@intrinsic
def choose(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`where` for scalars. It takes no branch, which could not be predicted."""

    def body(emit: Emitter) -> Any:
        result = emit.builder.select(*emit.values)
        result.set_metadata("unpredictable", emit.builder.module.add_metadata([]))
        return result

    return emits(chosen(condition, chosen, otherwise), body)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is lane i, for at most 64 lanes."""

    def body(emit: Emitter) -> Any:
        packed = emit.builder.bitcast(emit.values[0], ir.IntType(mask.count))
        return emit.builder.zext(packed, emit.result)

    return emits(types.int64(mask), body)


@intrinsic
def lowest_bit(_: Any, integer: Any) -> Any:
    """The place of the lowest bit that is set; one must be."""
    return emits(integer(integer), lambda emit: emit.builder.cttz(*emit.values, ir.IntType(1)(1)))


def _pairwise(on_integers: str, on_floats: str) -> Any:
    def operation(_: Any, left: Any, right: Any) -> Any:
        result = _common(left, right)
        assert result
        prefix = prefix_of(result.dtype)

        def body(emit: Emitter) -> Any:
            operands = emit.cast(0, result), emit.cast(1, result)
            if prefix != "f":
                return emit.call(prefix + on_integers, *operands)
            return emit.builder.select(emit.builder.fcmp_ordered(on_floats, *operands), *operands)

        return emits(result(left, right), body)

    operation.__name__ = on_integers.replace(".", "_")
    return intrinsic(operation)


minimum = _pairwise("min", "<")
maximum = _pairwise("max", ">")
add_saturating = _pairwise("add.sat", "none")


@intrinsic
def multiply_high(_: Any, left: Any, right: Any) -> Any:
    """`left * right >> 16` on 16-bit lanes, signed or unsigned."""
    wide = Vector(types.int32, left.count)

    def body(emit: Emitter) -> Any:
        # LLVM would find the instruction too, but only after widening what a loop keeps constant.
        if native := emit.instruction(x86_names("pmulh.w" if left.dtype.signed else "pmulhu.w")):
            return native
        product = emit.builder.mul(*(emit.convert(value, left, wide) for value in emit.values))
        return emit.convert(emit.builder.lshr(product, product.type(16)), wide, left)

    return emits(left(left, right), body)


@intrinsic
def multiply_rounding(_: Any, left: Any, right: Any) -> Any:
    """`left * right / 2**15` on int16 lanes, with halves rounded up. It must fit 16 bits."""
    wide = Vector(types.int32, left.count)
    names = {
        "avx512bw": "llvm.x86.avx512.pmul.hr.sw.512",
        "avx2": "llvm.x86.avx2.pmul.hr.sw",
        "ssse3": "llvm.x86.ssse3.pmul.hr.sw.128",
        "neon": "llvm.aarch64.neon.sqrdmulh.v8i16",
    }

    def body(emit: Emitter) -> Any:
        if native := emit.instruction(names):
            return native
        product = emit.builder.mul(*(emit.convert(value, left, wide) for value in emit.values))
        rounded = emit.builder.add(product, product.type(2**14))
        return emit.convert(emit.builder.lshr(rounded, product.type(15)), wide, left)

    return emits(left(left, right), body)


@intrinsic
def multiply_pairs(_: Any, left: Any, right: Any) -> Any:
    """The products of int16 lanes, with each two neighbours added into one int32 lane."""
    wide, result = Vector(types.int32, left.count), Vector(types.int32, left.count // 2)

    def body(emit: Emitter) -> Any:
        if native := emit.instruction(x86_names("pmadd.wd")):
            return native
        product = emit.builder.mul(*(emit.convert(value, left, wide) for value in emit.values))
        sides = (emit.shuffle(product, product, range(side, left.count, 2)) for side in (0, 1))
        return emit.builder.add(*sides)

    return emits(result(left, right), body)


@intrinsic
def fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`: rounded once where the processor can, and otherwise twice."""
    result = _common(left, right, addend)
    return result and emits(
        result(left, right, addend),
        lambda emit: emit.call("fmuladd", *(emit.cast(index, result) for index in range(3))),
    )


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The correctly rounded square root."""
    return emits(vector(vector), lambda emit: emit.call("sqrt", *emit.values))


@intrinsic
def prefetch(_: Any, memory: Any, index: Any) -> Any:
    """Ask for an element's cache line. Any index is safe."""

    def body(emit: Emitter) -> None:
        word = ir.IntType(32)
        address = emit.builder.bitcast(emit.indexed(), ir.IntType(8).as_pointer())
        emit.call_named("llvm.prefetch.p0", ir.VoidType(), address, word(0), word(3), word(1))

    return emits(types.none(memory, index), body)


@intrinsic
def take_next(_: Any, counter: Any, index: Any) -> Any:
    """An int64 element, which is raised by 1 in the same step: no two threads get one value."""

    def body(emit: Emitter) -> Any:
        return emit.builder.atomic_rmw("add", emit.indexed(), emit.result(1), "monotonic")

    return emits(types.int64(counter, index), body)
