"""SIMD operations that Numba does not generate by itself, written as portable LLVM intrinsics.

Compiled code calls each intrinsic without its first argument, which is Numba's typing context.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic

N_LANES = 8
_FLOATS = ir.VectorType(ir.FloatType(), N_LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), N_LANES)
_BYTES = ir.VectorType(ir.IntType(8), 64)


class _FloatVectorType(types.Type):
    """The Numba type of a vector of eight float32 values. It supports +, -, * and /."""


_FLOAT_VECTOR = _FloatVectorType("grovebench_float_vector")
register_model(_FloatVectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS)
)


def _define_operator(operation: Any, instruction: str) -> None:
    def result_type(one: Any, other: Any) -> Any:
        return _FLOAT_VECTOR if one == other == _FLOAT_VECTOR else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])

    type_callable(operation)(lambda context: result_type)
    lower_builtin(operation, _FLOAT_VECTOR, _FLOAT_VECTOR)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), vector.as_pointer())


def _load_and_clear(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    address = _address(context, builder, signature, values, vector)
    loaded = builder.load(address, align=1)
    builder.store(vector(None), address, align=1)
    return loaded


@intrinsic
def pop_flags(typing_context: Any, flags: Any, start: Any) -> Any:
    """Return a bit mask of which of 64 bytes are non-zero, and set those bytes to zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = _load_and_clear(context, builder, signature, values, _BYTES)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, _BYTES(None)), ir.IntType(64))

    return types.uint64(flags, types.intp), generate


@intrinsic
def pop_counts(typing_context: Any, counts: Any, start: Any) -> Any:
    """Return eight int32 counts as a float vector, and set those counts to zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(
            _load_and_clear(context, builder, signature, values, _INTEGERS), _FLOATS
        )

    return _FLOAT_VECTOR(counts, types.intp), generate


@intrinsic
def load(typing_context: Any, floats: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, _FLOATS), align=1)

    return _FLOAT_VECTOR(floats, types.intp), generate


@intrinsic
def store(typing_context: Any, floats: Any, start: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, _FLOATS), align=1)

    return types.void(floats, types.intp, _FLOAT_VECTOR), generate


@intrinsic
def broadcast(typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), values[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return _FLOAT_VECTOR(types.float32), generate


@intrinsic
def load_strided(typing_context: Any, floats: Any, start: Any) -> Any:
    """Load every eighth float from `start`: the same lane of eight consecutive vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, vector = _address(context, builder, signature, values, ir.FloatType()), _FLOATS(None)
        for lane in range(N_LANES):
            value = builder.load(builder.gep(first, [cgutils.int32_t(lane * N_LANES)]))
            vector = builder.insert_element(vector, value, cgutils.int32_t(lane))
        return vector

    return _FLOAT_VECTOR(floats, types.intp), generate


@intrinsic
def from_bytes(typing_context: Any, word: Any) -> Any:
    """Convert the eight bytes of a 64-bit integer to a float vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.uitofp(builder.bitcast(values[0], ir.VectorType(ir.IntType(8), 8)), _FLOATS)

    return _FLOAT_VECTOR(types.uint64), generate


@intrinsic
def select_le(typing_context: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if one <= other else otherwise`, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *values[:2]), *values[2:])

    return _FLOAT_VECTOR(_FLOAT_VECTOR, _FLOAT_VECTOR, _FLOAT_VECTOR, _FLOAT_VECTOR), generate
