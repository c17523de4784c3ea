"""Short vectors for kernels: 64 bytes of float32 or float64, and the raw pointers that they are loaded through.

They are generic LLVM vectors, which become one AVX-512 register, two of AVX2 or four of NEON. They serve where the
compiler does not vectorise by itself: a running arg-max, or a block of sums that must stay in registers. Wherever a
function takes several vectors, all but one may be scalars. Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64

# Inside kernels only: the address of a number, indexed like a flat array, and one vector.
Pointer = Any
Vector = Any

intrinsic: Any = extending.intrinsic  # its own annotations keep the first argument, which callers do not pass


def padded(length: int, dtype: np.dtype) -> int:
    """`length` rounded up to whole vectors."""
    return length + -length % (VECTOR_BYTES // dtype.itemsize)


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.zeros(size + VECTOR_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw.data, -raw.ctypes.data % VECTOR_BYTES)


class _Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.count = dtype, VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _lanes_among(*operands: Any) -> _Lanes | None:
    return next((operand for operand in operands if isinstance(operand, _Lanes)), None)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    if isinstance(kind, _Lanes):
        return value
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(context.get_value_type(lanes)(ir.Undefined), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * lanes.count)


def _lane_wise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that calls `emit(builder, *vectors)` with every scalar operand spread over the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, signature.return_type) for pair in pairs))

    return generate


def _define_operator(symbol: Any, instruction: str) -> None:
    # An instruction with a flag of its own is spared the kernel's fast-math flags, so it rounds the same everywhere.
    generate = _lane_wise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("nsz",)))
    type_callable(symbol)(lambda _: lambda a, b: _lanes_among(a, b))
    for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
        lower_builtin(symbol, *operands)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind] * len(vectors)), full_name)
    return builder.call(function, vectors)


def _select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return _select(builder, a, b, a, b)


def _across_lanes(combine: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that folds a vector in halves until one number is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (count := vector.type.count) > 1:
            halves = list(range(count // 2)), list(range(count // 2, count))
            vector = combine(builder, *(_shuffle(builder, vector, half) for half in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return generate


def _vector_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.bitcast(builder.gep(values[0], [values[1]]), vector.as_pointer())


@intrinsic
def address(_: Any, array: Any) -> Any:
    """A pointer to a C-contiguous array that the kernel's caller keeps alive. It costs no reference counting."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return (types.CPointer(array.dtype)(array), generate) if array.layout == "C" else None


@intrinsic
def aligned(_: Any, pointer: Any) -> Any:
    """The first start of a cache line at or after `pointer`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = builder.ptrtoint(values[0], cgutils.intp_t)
        gap = builder.and_(builder.neg(number), cgutils.intp_t(VECTOR_BYTES - 1))
        return builder.gep(values[0], [builder.udiv(gap, cgutils.intp_t(pointer.dtype.bitwidth // 8))])

    return pointer(pointer), generate


@intrinsic
def advance(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` numbers further on."""
    return pointer(pointer, types.intp), lambda context, builder, signature, values: builder.gep(values[0], values[1:])


@intrinsic
def lane_count(_: Any, pointer: Any) -> Any:
    """How many of this pointer's numbers make a vector."""
    return types.intp(pointer), lambda *_: cgutils.intp_t(_Lanes(pointer.dtype).count)


@intrinsic
def lane_numbers(_: Any, pointer: Any) -> Any:
    """The vector 0, 1, 2, ... in this pointer's precision."""
    lanes = _Lanes(pointer.dtype)
    return lanes(pointer), lambda context, *_: context.get_value_type(lanes)(list(map(float, range(lanes.count))))


@intrinsic
def like(_: Any, pointer: Any, value: Any) -> Any:
    """A scalar in this pointer's precision. Python's own numbers would turn float32 sums into float64."""
    kind = pointer.dtype
    return kind(pointer, value), lambda context, builder, _, args: context.cast(builder, args[1], value, kind)


@intrinsic
def filled(_: Any, pointer: Any, value: Any) -> Any:
    """A vector in this pointer's precision with `value` in every lane."""
    lanes = _Lanes(pointer.dtype)
    return lanes(pointer, value), lambda context, builder, _, args: _as_vector(context, builder, args[1], value, lanes)


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    """The vector that starts at `pointer[index]`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_vector_address(context, builder, signature, values), align=pointer.dtype.bitwidth // 8)

    return _Lanes(pointer.dtype)(pointer, types.intp), generate


@intrinsic
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Write a vector from `pointer[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _vector_address(context, builder, signature, values), pointer.dtype.bitwidth // 8)

    return types.void(pointer, types.intp, _Lanes(pointer.dtype)), generate


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused where the processor can."""
    return _signature(a, b, c), _lane_wise(lambda builder, *vectors: _call(builder, "fmuladd", *vectors))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger of a and b in each lane; b where either is NaN."""
    return _signature(a, b), _lane_wise(_larger)


@intrinsic
def where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a > b, and `otherwise` in the rest."""
    return _signature(a, b, then, otherwise), _lane_wise(_select)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""
    return vector.dtype(vector), _across_lanes(_larger)


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return vector.dtype(vector), _across_lanes(lambda builder, a, b: builder.fadd(a, b, flags=("nsz",)))


def _signature(*operands: Any) -> Any:
    lanes = _lanes_among(*operands)
    return None if lanes is None else lanes(*operands)
