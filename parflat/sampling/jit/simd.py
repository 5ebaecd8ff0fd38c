"""SIMD vectors for numba intrinsics.

Arithmetic on `Vector` emits LLVM instructions instead of computing. Python loops around it
therefore unroll at compile time, and LLVM fits the vectors to whatever registers the CPU has.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_I32 = ir.IntType(32)


@dataclass(frozen=True)
class Vector:
    """One number per lane. Integers wrap, and floats follow IEEE 754 on every CPU;
    comparisons give a vector of single bits."""

    builder: Any
    value: Any

    @property
    def width(self) -> int:
        return int(self.value.type.count)

    def like(self, other: Vector | float) -> Vector:
        """`other` as a vector of this type."""
        if isinstance(other, Vector):
            return other
        return Vector(self.builder, ir.Constant(self.value.type, [other] * self.width))

    def _binary(self, instruction: str, other: Vector | float) -> Vector:
        is_whole = isinstance(self.value.type.element, ir.IntType)
        emit = getattr(self.builder, instruction if is_whole else f"f{instruction}")
        return Vector(self.builder, emit(self.value, self.like(other).value))

    def __add__(self, other: Vector | float) -> Vector:
        return self._binary("add", other)

    def __sub__(self, other: Vector | float) -> Vector:
        return self._binary("sub", other)

    def __mul__(self, other: Vector | float) -> Vector:
        return self._binary("mul", other)

    def __truediv__(self, other: Vector | float) -> Vector:
        return self._binary("div", other)

    def __neg__(self) -> Vector:
        return Vector(self.builder, self.builder.fneg(self.value))

    def _intrinsic(self, name: str, *others: Vector | float) -> Vector:
        kind, values = self.value.type, [self.value, *(self.like(o).value for o in others)]
        label = f"llvm.{name}.v{self.width}{kind.element.intrinsic_name}"
        signature = ir.FunctionType(kind, [kind] * len(values))
        function = cgutils.get_or_insert_function(self.builder.module, signature, label)
        return Vector(self.builder, self.builder.call(function, values))

    def __abs__(self) -> Vector:
        return self._intrinsic("fabs")

    def sqrt(self) -> Vector:
        return self._intrinsic("sqrt")

    def floor(self) -> Vector:
        return self._intrinsic("floor")

    def times_plus(self, factor: Vector | float, term: Vector | float) -> Vector:
        """Rounded once, also on a CPU that has no instruction for it."""
        return self._intrinsic("fma", factor, term)

    def flipped(self, words: Vector) -> Vector:
        """32-bit floats, negated where the top bit of `words` is set."""
        return (self.same_bits() ^ (words & 2**31)).same_bits()

    def __xor__(self, other: Vector | float) -> Vector:
        return self._binary("xor", other)

    def __and__(self, other: Vector | float) -> Vector:
        return self._binary("and_", other)

    def __or__(self, other: Vector | float) -> Vector:
        return self._binary("or_", other)

    def __lshift__(self, other: int) -> Vector:
        return self._binary("shl", other)

    def __rshift__(self, other: int) -> Vector:
        """Shift in zeros."""
        return self._binary("lshr", other)

    def _compare(self, relation: str, other: Vector | float) -> Vector:
        bits = self.builder.icmp_unsigned(relation, self.value, self.like(other).value)
        return Vector(self.builder, bits)

    def equals(self, other: Vector | float) -> Vector:
        return self._compare("==", other)

    def differs(self, other: Vector | float) -> Vector:
        return self._compare("!=", other)

    def below(self, other: Vector | float) -> Vector:
        """Unsigned less-than."""
        return self._compare("<", other)

    def exceeds(self, other: Vector | float) -> Vector:
        """Signed greater-than."""
        is_whole = isinstance(self.value.type.element, ir.IntType)
        compare = self.builder.icmp_signed if is_whole else self.builder.fcmp_ordered
        return Vector(self.builder, compare(">", self.value, self.like(other).value))

    def at_least(self, other: Vector | float) -> Vector:
        return self.exceeds(other).choose(self, other)

    def at_most(self, other: Vector | float) -> Vector:
        return self.like(other).exceeds(self).choose(self, other)

    def _cast(self, instruction: str, element: Any) -> Vector:
        emit = getattr(self.builder, instruction)
        return Vector(self.builder, emit(self.value, ir.VectorType(element, self.width)))

    def to_float(self, bits: int = 32) -> Vector:
        """From signed integers, or from the other precision."""
        is_whole = isinstance(self.value.type.element, ir.IntType)
        cast, kind = ("fptrunc", ir.FloatType()) if bits == 32 else ("fpext", ir.DoubleType())
        return self._cast("sitofp" if is_whole else cast, kind)

    def to_int(self) -> Vector:
        """Towards zero, in 32 bits."""
        return self._cast("fptosi", _I32)

    def same_bits(self) -> Vector:
        """32-bit floats as integers, or the reverse."""
        return self._cast("bitcast", ir.FloatType() if self.value.type.element == _I32 else _I32)

    def any(self) -> Any:
        """A scalar: whether this mask is set in some lane."""
        word = self.builder.bitcast(self.value, ir.IntType(self.width))
        return self.builder.icmp_unsigned("!=", word, word.type(0))

    def first(self) -> Any:
        """A scalar: the number in lane 0."""
        return self.builder.extract_element(self.value, _I32(0))

    def as_bytes(self) -> Vector:
        kind = ir.VectorType(ir.IntType(8), self.width * self.value.type.element.width // 8)
        return Vector(self.builder, self.builder.bitcast(self.value, kind))

    def choose(self, yes: Vector, no: Vector | float) -> Vector:
        """`yes` in the lanes where this mask is set, `no` elsewhere."""
        return Vector(self.builder, self.builder.select(self.value, yes.value, yes.like(no).value))

    def widen(self, bits: int, signed: bool = False) -> Vector:
        return self._cast("sext" if signed else "zext", ir.IntType(bits))

    def narrow(self, bits: int) -> Vector:
        return self._cast("trunc", ir.IntType(bits))

    def pick(self, lanes: Sequence[int]) -> Vector:
        order = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
        return Vector(self.builder, self.builder.shuffle_vector(self.value, self.value, order))

    def split(self, width: int) -> list[Vector]:
        return [self.pick(range(i, i + width)) for i in range(0, self.width, width)]


def total(terms: Sequence[Vector]) -> Vector:
    return reduce(Vector.__add__, terms)


def joined(parts: Sequence[Vector]) -> Vector:
    """The reverse of `split`, for a number of parts that is a power of two."""
    if len(parts) == 1:
        return parts[0]
    left, right = joined(parts[: len(parts) // 2]), joined(parts[len(parts) // 2 :])
    order = ir.Constant(ir.VectorType(_I32, 2 * left.width), list(range(2 * left.width)))
    return Vector(left.builder, left.builder.shuffle_vector(left.value, right.value, order))


def count(masks: Sequence[Vector]) -> Vector:
    """How many of the masks are set, as one byte per lane."""
    return total([mask.widen(8) for mask in masks])


@dataclass(frozen=True)
class Memory:
    """The elements of a contiguous array, by flat index."""

    builder: Any
    start: Any

    def after(self, index: Any, stride: int = 1) -> Memory:
        """The elements from `index * stride` on. `index` is a number or an unsigned scalar."""
        i64 = ir.IntType(64)
        index = i64(index) if isinstance(index, int) else self.builder.zext(index, i64)
        offset = self.builder.mul(index, i64(stride))
        return Memory(self.builder, self.builder.gep(self.start, [offset]))

    def scalar(self) -> Any:
        return self.builder.load(self.start)

    def pointee(self, dtype: str) -> Memory:
        """The array whose address is the first element."""
        floats = {"float32": ir.FloatType(), "float64": ir.DoubleType()}
        kind = floats.get(dtype) or ir.IntType(int(dtype[-2:]))
        return Memory(self.builder, self.builder.inttoptr(self.scalar(), kind.as_pointer()))

    def _as_vector(self, width: int) -> Any:
        return self.builder.bitcast(
            self.start, ir.VectorType(self.start.type.pointee, width).as_pointer()
        )

    def load(self, width: int) -> Vector:
        return Vector(self.builder, self.builder.load(self._as_vector(width), align=1))

    def broadcast(self, width: int) -> Vector:
        """The first element in every lane."""
        return self.load(1).pick([0] * width)

    def store(self, vector: Vector) -> None:
        self.builder.store(vector.value, self._as_vector(vector.width), align=1)

    def look_up(self, indices: Vector) -> Vector:
        """By scalar loads, which are faster than hardware gather."""
        found = ir.Constant(ir.VectorType(self.start.type.pointee, indices.width), None)
        for lane in map(_I32, range(indices.width)):
            element = self.after(self.builder.extract_element(indices.value, lane)).scalar()
            found = self.builder.insert_element(found, element, lane)
        return Vector(self.builder, found)


class Variable:
    """A vector carried round a loop. LLVM keeps it in registers."""

    def __init__(self, initial: Vector) -> None:
        self._builder = initial.builder
        with self._builder.goto_entry_block():
            self._slot = self._builder.alloca(initial.value.type)
        self.set(initial)

    def get(self) -> Vector:
        return Vector(self._builder, self._builder.load(self._slot))

    def set(self, vector: Vector) -> None:
        self._builder.store(vector.value, self._slot)


@contextmanager
def loop(builder: Any, first: Any, stop: Any, stride: int = 1) -> Iterator[Any]:
    """Emit a loop, and give its index. `first` is a number or a scalar, and `stop` a scalar."""
    first = stop.type(first) if isinstance(first, int) else first
    with cgutils.for_range_slice(builder, first, stop, stop.type(stride)) as (index, _):
        yield index


def procedure(emit: Callable[..., None]) -> Callable[..., None]:
    """Something that compiled code can call. `emit` gets its arguments, with arrays as `Memory`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [
            Memory(builder, context.make_array(kind)(context, builder, value).data)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(
                signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True
            )
        ]
        emit(*arguments)
        return context.get_dummy_value()

    def typed(typing_context: Any, *arguments: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(arguments)), lower

    compiled: Callable[..., None] = intrinsic(typed)
    return compiled
