"""Compilation of a kernel with numba. Imported only on a cache miss."""

import importlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, get_args

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, lower_builtin, register_jitable, type_callable
from numba.np.arrayobj import populate_array

from bearpipe.jit.runtime import HELPERS, call_kernel, get_parameter_types, parse_array_type

# Registers the vector operations. An import statement would never execute under lazy imports.
importlib.import_module("bearpipe.jit.simd_llvm")

_WORD = ir.IntType(64)

_JIT_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},  # NaN and infinity keep their meaning
    "error_model": "numpy",
    "_nrt": False,  # no allocation or reference counts, so the code does not link to numba's runtime
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def _convert_to_numba_type(annotation: Any) -> Any:
    if annotation in (int, float):
        return types.int64 if annotation is int else types.float64
    if get_args(annotation):
        dtype, ndim = parse_array_type(annotation)
        return types.Array(numba.from_dtype(dtype), ndim, "C")
    return types.BaseTuple.from_types(
        [_convert_to_numba_type(field) for field in get_parameter_types(annotation).values()], annotation
    )


def _unflatten_value(context: Any, builder: Any, value_type: Any, words: Iterator[Any]) -> Any:
    """Return the value of `value_type` that the next `words` encode. The inverse of `_flatten_value`."""
    if isinstance(value_type, types.BaseTuple):
        fields: Any = value_type
        return context.make_tuple(
            builder, value_type, [_unflatten_value(context, builder, field, words) for field in fields]
        )
    if not isinstance(value_type, types.Array):
        return builder.bitcast(next(words), context.get_value_type(value_type))
    array = context.make_array(value_type)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(value_type.ndim)]
    strides = [context.get_constant(types.intp, value_type.dtype.bitwidth // 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def _flatten_value(context: Any, builder: Any, value_type: Any, value: Any) -> Iterator[Any]:
    """Yield the 64-bit words of `value`, in the layout that `Kernel.__call__` packs."""
    if isinstance(value_type, types.BaseTuple):
        for index, field_type in enumerate(value_type.types):  # type: ignore[attr-defined]
            yield from _flatten_value(context, builder, field_type, builder.extract_value(value, index))
    elif isinstance(value_type, types.Array) and value_type.layout == "C":
        array = context.make_array(value_type)(context, builder, value)
        yield builder.ptrtoint(array.data, _WORD)
        yield from cgutils.unpack_tuple(builder, array.shape)
    elif isinstance(value_type, types.Float):
        yield builder.bitcast(context.cast(builder, value, value_type, types.float64), _WORD)
    elif isinstance(value_type, types.Integer | types.Boolean):
        yield context.cast(builder, value, value_type, types.int64)
    else:
        raise TypingError(f"arguments: expected numbers, C-contiguous arrays or tuples, got {value_type}")


@type_callable(call_kernel)
def _type_call_kernel(context: Any) -> Any:
    return lambda address, arguments: types.none


@lower_builtin(call_kernel, types.Integer, types.BaseTuple)
def _lower_call_kernel(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    words = list(_flatten_value(context, builder, signature.args[1], values[1]))
    # `alloca_once` allocates in the entry block, so a call in a loop does not grow the stack.
    buffer = cgutils.alloca_once(builder, _WORD, size=max(len(words), 1))
    for index, word in enumerate(words):
        builder.store(word, builder.gep(buffer, [_WORD(index)]))
    result, exception = (cgutils.alloca_once(builder, cgutils.voidptr_t) for _ in range(2))
    entry_type = ir.FunctionType(ir.IntType(32), [result.type, exception.type, buffer.type])
    entry = builder.inttoptr(values[0], entry_type.as_pointer())
    status = builder.call(entry, [result, exception, buffer])
    with cgutils.if_unlikely(builder, builder.icmp_signed(">", status, status.type(0))):
        context.call_conv.return_user_exc(builder, IndexError, ("index out of bounds in a called kernel",))
    return context.get_dummy_value()


def compile_kernel(function: Callable[..., None]) -> tuple[str, bytes]:
    """Return the entry symbol and the object code. `compute_cache_key` must have resolved lazy imports."""
    HELPERS.append(function)
    while HELPERS:
        register_jitable(**_JIT_OPTIONS)(HELPERS.pop())
    tuple_type = types.Tuple(
        [_convert_to_numba_type(annotation) for annotation in get_parameter_types(function).values()]
    )

    @intrinsic
    def load_arguments(_: Any, pointer: Any) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, values: Any) -> Any:
            pointers = (
                builder.gep(values[0], [context.get_constant(types.intp, index)])
                for index in itertools.count()
            )
            return _unflatten_value(context, builder, tuple_type, map(builder.load, pointers))

        return tuple_type(pointer), generate_code

    def run_kernel(words: Any) -> None:
        function(*load_arguments(words))  # type: ignore[call-arg]

    dispatcher: Any = numba.njit(types.void(types.CPointer(types.int64)), **_JIT_OPTIONS)(run_kernel)
    (compiled,) = dispatcher.overloads.values()
    _, _, (code, _) = compiled.library.serialize_using_object_code()
    return compiled.fndesc.llvm_func_name, code
