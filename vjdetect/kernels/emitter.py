"""Numba's types for vectors, and the LLVM idioms from which their operations are made."""

from collections.abc import Callable, Mapping
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from .processor import FEATURES, VECTOR_BYTES

# What it makes is called with values, not with the types that its definition takes.
intrinsic: Any = extending.intrinsic
# The same, for a definition that needs the values of constant arguments.
literal_intrinsic: Any = extending.intrinsic(prefer_literal=True)

_REGISTER_BYTES = {"avx512bw": 64, "avx2": 32, "ssse3": 16, "neon": 16}


class Vector(types.Type):
    """Numba's type for `count` lanes of `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(name=f"Vector({dtype} x {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


class Pointers(types.Type):
    """Numba's type for memory whose vectors are `count` pieces of `lanes` elements, each with a
    pointer of its own."""

    def __init__(self, dtype: Any, count: int, lanes: int) -> None:
        self.dtype, self.count, self.lanes = dtype, count, lanes
        super().__init__(name=f"Pointers({dtype} x {count} x {lanes})")


@register_model(Pointers)
class _PointersModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointers: Pointers) -> None:
        pointer = manager.lookup(pointers.dtype).get_data_type().as_pointer()
        super().__init__(manager, pointers, ir.ArrayType(pointer, pointers.count))


class Emitter:
    """The LLVM builder of one call, with the few idioms that the operations below share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.values = signature.args, values
        self.result = context.get_value_type(signature.return_type)

    def cast(self, argument: int, to: Any) -> Any:
        """An argument as type `to`; a scalar is repeated if that is a vector."""
        value, given = self.values[argument], self.types[argument]
        if isinstance(given, Vector):
            return value
        if not isinstance(to, Vector):
            return self.context.cast(self.builder, value, given, to)
        empty = self.context.get_value_type(to)(ir.Undefined)
        first = self.builder.insert_element(empty, self.cast(argument, to.dtype), ir.IntType(32)(0))
        return self.shuffle(first, first, [0] * to.count)

    def addresses(self, memory: int, index: Any) -> list[Any]:
        """The address of element `index` of an argument, for each of its pointers."""
        base, given = self.values[memory], self.types[memory]
        if isinstance(given, Pointers):
            bases = [self.builder.extract_value(base, piece) for piece in range(given.count)]
        elif isinstance(given, types.Array):
            bases = [self.context.make_array(given)(self.context, self.builder, base).data]
        else:
            bases = [base]
        return [self.builder.gep(base, [index]) for base in bases]

    def address(self, memory: int, index: Any) -> Any:
        """The address of element `index` of an argument that has one pointer."""
        return self.addresses(memory, index)[0]

    def indexed(self) -> Any:
        """The address that the first two arguments, memory and index, stand for."""
        return self.address(0, self.cast(1, types.intp))

    def gather(self, parts: list[Any], kind: Any = None) -> Any:
        """A tuple from its parts, or `Pointers` from addresses; by default, the result."""
        whole = (self.result if kind is None else kind)(ir.Undefined)
        for place, part in enumerate(parts):
            whole = self.builder.insert_value(whole, part, place)
        return whole

    def read(self, vector: Vector) -> Any:
        """The vector at the first two arguments, memory and index."""
        addresses = self.addresses(0, self.cast(1, types.intp))
        piece = self.context.get_value_type(Vector(vector.dtype, vector.count // len(addresses)))
        return self.join([self.load(address, piece) for address in addresses])

    def write(self, value: Any) -> None:
        """Store a vector at the first two arguments, memory and index."""
        addresses = self.addresses(0, self.cast(1, types.intp))
        for address, piece in zip(addresses, self.split(value, len(addresses)), strict=True):
            self.store(address, piece)

    def load(self, address: Any, kind: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()), align=1)

    def store(self, address: Any, value: Any) -> None:
        self.builder.store(value, self.builder.bitcast(address, value.type.as_pointer()), align=1)

    def shuffle(self, first: Any, second: Any, picks: Any) -> Any:
        mask = ir.VectorType(ir.IntType(32), len(picks))(list(picks))
        return self.builder.shuffle_vector(first, second, mask)

    def join(self, pieces: list[Any]) -> Any:
        """One vector from a number of pieces that is a power of two."""
        if len(pieces) == 1:
            return pieces[0]
        low, high = self.join(pieces[: len(pieces) // 2]), self.join(pieces[len(pieces) // 2 :])
        return self.shuffle(low, high, range(2 * low.type.count))

    def split(self, value: Any, count: int) -> list[Any]:
        """A vector as `count` equal pieces."""
        size = value.type.count // count
        return [self.shuffle(value, value, range(i * size, (i + 1) * size)) for i in range(count)]

    def convert(self, value: Any, source: Vector, target: Vector) -> Any:
        kind, old, new = self.context.get_value_type(target), source.dtype, target.dtype
        if kind == value.type:
            return value
        wider = getattr(old, "bitwidth", 1) < new.bitwidth
        method = {
            "ff": "fpext" if wider else "fptrunc",
            "sf": "sitofp",
            "uf": "uitofp",
            "fs": "fptosi",
            "fu": "fptoui",
        }.get(prefix_of(old) + prefix_of(new))
        method = method or ("trunc" if not wider else "sext" if prefix_of(old) == "s" else "zext")
        return getattr(self.builder, method)(value, kind)

    def call_named(self, name: str, result: Any, *values: Any) -> Any:
        """An LLVM intrinsic, by its full name."""
        module = self.builder.module
        signature = ir.FunctionType(result, [value.type for value in values])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(function, values)

    def instruction(self, names: Mapping[str, str]) -> Any:
        """The result by one of the processor's own instructions, or None if it has none of them.

        `names` has an LLVM intrinsic for some instruction sets. It is called on each register's
        worth of the arguments.
        """
        size = self.types[0].count * self.types[0].dtype.bitwidth // 8
        for feature, name in names.items():
            parts, rest = divmod(size, _REGISTER_BYTES[feature])
            if feature in FEATURES and not rest:
                kind = ir.VectorType(self.result.element, self.result.count // parts)
                pieces = zip(*(self.split(value, parts) for value in self.values), strict=True)
                return self.join([self.call_named(name, kind, *piece) for piece in pieces])
        return None

    def call(self, name: str, *values: Any) -> Any:
        """An LLVM intrinsic that returns the vector type of its arguments."""
        kind = values[0].type
        name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        return self.call_named(name, kind, *values)


def emits(signature: Any, body: Callable[[Emitter], Any]) -> tuple[Any, Callable[..., Any]]:
    """What an `@intrinsic` returns: its signature, and code made by `body`."""

    def generate(context: Any, builder: Any, actual: Any, values: Any) -> Any:
        result = body(Emitter(context, builder, actual, values))
        return context.get_dummy_value() if result is None else result

    return signature, generate


def vector_of(like: Any) -> Vector:
    """The vector type that `like` stands for."""
    if isinstance(like, Vector):
        return like
    if isinstance(like, Pointers):
        return Vector(like.dtype, like.count * like.lanes)
    return Vector(like.dtype, VECTOR_BYTES * 8 // like.dtype.bitwidth)


def x86_names(name: str) -> dict[str, str]:
    """The intrinsics of an SSE2 instruction and of its wider forms, for `Emitter.instruction`."""
    wider = name.replace("pmadd.wd", "pmaddw.d")
    return {
        "avx512bw": f"llvm.x86.avx512.{wider}.512",
        "avx2": f"llvm.x86.avx2.{name}",
        "ssse3": f"llvm.x86.sse2.{name}",
    }


@intrinsic
def as_written(_: Any) -> Any:
    """Ask LLVM neither to unroll nor to vectorise the calling function, nor to inline a `routine`.

    Code that is already made of vectors gains nothing from those and would take twice as long to
    compile. An inner loop that stays in a function of its own also has every register to itself.
    """

    def body(emit: Emitter) -> None:
        attributes = emit.builder.function.attributes
        attributes.add("optsize")
        if "alwaysinline" not in attributes:
            attributes.add("noinline")

    return emits(types.none(), body)


def prefix_of(dtype: Any) -> str:
    """LLVM's letter for floats, signed integers or unsigned ones."""
    return "f" if isinstance(dtype, types.Float) else "s" if getattr(dtype, "signed", 0) else "u"
