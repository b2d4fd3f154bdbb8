from numba import types

from .vectors import Vector, _convert, emits, intrinsic


@intrinsic(prefer_literal=True)
def vector(_, dtype, count):
    result = Vector(dtype.instance_type, count.literal_value)
    return emits(result(dtype, count), lambda e: e.result(None))


@intrinsic
def multiply_pairs(_, left, right):
    wide, result = Vector(types.int32, left.count), Vector(types.int32, left.count // 2)

    def body(emit):
        p = emit.builder.mul(*(_convert(emit, v, left, wide) for v in emit.values))
        return emit.builder.add(*(emit.shuffle(p, p, range(s, left.count, 2)) for s in (0, 1)))

    return emits(result(left, right), body)
