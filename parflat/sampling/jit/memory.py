"""Arrays without reference counts, on the stack or as records, and calls by address."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.listobj import ListInstance
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


def _uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        view = context.make_array(kind)(context, builder, value)
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(
            builder, kind, [_uncounted(context, builder, *m) for m in members]
        )
    return value


def _borrow(typing_context: Any, arrays: Any) -> Any:
    """An array, or a tuple that holds some, without the reference counts that each call touches.

    The caller must keep the original alive: numba frees an array after its last counted use.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _uncounted(context, builder, arrays, values[0])

    return arrays(arrays), lower


def _local_words(typing_context: Any) -> Any:
    """A stream's state on the stack. No store can alias it there, so it stays in registers."""
    kind = types.Array(types.uint64, 1, "C")

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(kind.dtype), size=4)
        array, size = context.make_array(kind)(context, builder), ir.IntType(64)
        populate_array(array, data, [size(4)], [size(8)], size(8), None)
        return array._getvalue()

    return kind(), lower


def _call(typing_context: Any, routine: Any, argument: Any) -> Any:
    """Call the C function at an address, which takes one integer."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [values[1].type])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [values[1]])
        return context.get_dummy_value()

    return types.void(types.intp, types.intp), lower


def _doubles(typing_context: Any, address: Any) -> Any:
    """The floats that start at an address."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(types.intp), lower


def _table_at(typing_context: Any, address: Any) -> Any:
    """The integers that start at an address, as an array for a `procedure`."""
    kind, size = types.Array(types.int64, 1, "C"), ir.IntType(64)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        data = builder.inttoptr(values[0], size.as_pointer())
        populate_array(array, data, [size(0)], [size(8)], size(8), None)
        return array._getvalue()

    return kind(types.intp), lower


def _record(typing_context: Any, array: Any, example: Any) -> Any:
    """The start of an array, as a record like those of `example`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, context.get_value_type(example.dtype))

    return example.dtype(array, example), lower


def _held(typing_context: Any, optional: Any) -> Any:
    """A value that could have been None, and is not."""
    kind = optional.type if isinstance(optional, types.Optional) else optional

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = context.cast(builder, values[0], optional, kind)
        context.nrt.incref(builder, kind, value)
        return value

    return kind(optional), lower


def _blanks(typing_context: Any, items: Any, count: Any) -> Any:
    """A list of zeros, of the type of another."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        made = ListInstance.allocate(context, builder, items, values[1])
        made.size = values[1]
        made.zfill(values[1].type(0), values[1])
        return made.value

    return items(items, types.intp), lower


blanks: Any = intrinsic(_blanks)
record: Any = intrinsic(_record)
held: Any = intrinsic(_held)
table_at: Any = intrinsic(_table_at)
borrowed: Any = intrinsic(_borrow)
local_words: Any = intrinsic(_local_words)
call: Any = intrinsic(_call)
doubles: Any = intrinsic(_doubles)
