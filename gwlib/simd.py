"""A SIMD vector of eight floats, for compiled loops.

Our loops run over a few dozen elements. numba's automatic vectorisation pays only for longer ones,
and never reorders a sum. With `load_vector`, `store_vector` and the operators + - * /, a loop is
vectorised explicitly and rounds identically on every run. Arrays must be C-contiguous, and indices
are flat.

The functions are numba intrinsics: a caller omits the first argument, the body receives the types
of the others, and it returns a signature and a function that emits LLVM instructions.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic

VECTOR_WIDTH = 8
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), VECTOR_WIDTH)
_LLVM_LANES = [ir.IntType(32)(lane) for lane in range(VECTOR_WIDTH)]


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("vector")
register_model(_VectorType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR)
)


def pad_to_vector_width(size: int) -> int:
    """Return `size` rounded up to a multiple of VECTOR_WIDTH."""
    return -(-size // VECTOR_WIDTH) * VECTOR_WIDTH


def _emit_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    if array_type.layout != "C" or array_type.dtype != types.float64:
        raise TypeError(f"array must be C-contiguous float64, not {array_type}")
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), _LLVM_VECTOR.as_pointer())


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return array.flat[index : index + VECTOR_WIDTH], without a bounds check."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_pointer(context, builder, array, *arguments), align=8)

    return _VECTOR(array, types.intp), emit_code


@intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Set array.flat[index : index + VECTOR_WIDTH] to `vector`, without a bounds check."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _emit_pointer(context, builder, array, *arguments[:2]), align=8)

    return types.void(array, types.intp, _VECTOR), emit_code


@intrinsic
def broadcast_scalar(typing_context: Any, scalar: Any) -> Any:
    """Return the vector with `scalar` in every lane."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _LLVM_VECTOR(ir.Undefined)
        for lane in _LLVM_LANES:
            vector = builder.insert_element(vector, arguments[0], lane)
        return vector

    return _VECTOR(types.float64), emit_code


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the pairwise sum of the lanes of `vector`."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_element(arguments[0], lane) for lane in _LLVM_LANES]
        while half := len(terms) // 2:
            terms = list(map(builder.fadd, terms[:half], terms[half:], strict=True))
        return terms[0]

    return types.float64(_VECTOR), emit_code


@intrinsic
def has_nonzero_lane(typing_context: Any, vector: Any) -> Any:
    """Return np.any(vector != 0)."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = builder.fcmp_unordered("!=", arguments[0], _LLVM_VECTOR(None))
        bits = builder.bitcast(flags, ir.IntType(VECTOR_WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_VECTOR), emit_code


@intrinsic
def select_above(typing_context: Any, value: Any, limit: Any, if_true: Any, if_false: Any) -> Any:
    """Return np.where(value > limit, if_true, if_false) for four vectors."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments[:2]), *arguments[2:])

    return _VECTOR(*[_VECTOR] * 4), emit_code


def _register_operator(function: Callable[..., Any], llvm_instruction: str) -> None:
    @lower_builtin(function, _VectorType, _VectorType)
    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, llvm_instruction)(*arguments)

    @type_callable(function)
    def infer_type(context: Any) -> Callable[..., Any]:
        return lambda left, right: _VECTOR if left == right == _VECTOR else None


_register_operator(operator.add, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.truediv, "fdiv")
