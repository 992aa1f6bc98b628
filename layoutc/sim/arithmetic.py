"""What each op without effects computes, on whole tiles. Register layouts change no value."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.ir import Op
from layoutc.ir.types import PointerType, element_of
from layoutc.sim import numbers, rounding
from layoutc.sim.library import FUNCTIONS, Rule, fused, library_call
from layoutc.sim.numbers import Array, bits_of, convert_float, dtype_of, shape_of, widened


def _result_dtype(op: Op) -> np.dtype[Any]:
    return dtype_of(op.results[0].type)


def _as_signed(value: Array) -> Array:
    return -value.astype(np.int8) if value.dtype.kind == "b" else value


def _signed(function: Rule) -> Rule:
    """`i1` is a `bool` only at rest: its arithmetic wraps as that of any other integer."""

    def rule(op: Op, *values: Array) -> Array:
        if values[0].dtype.kind != "b":
            return function(*values)
        return function(*map(_as_signed, values)) & 1 == 1

    return rule


def _unsigned(function: Rule) -> Rule:
    def rule(op: Op, *values: Array) -> Array:
        return function(*map(bits_of, values)).astype(_result_dtype(op))

    return rule


def _native(function: Rule) -> Rule:
    return lambda op, *values: function(*values)


def _shift_right(a: Array, amount: Array) -> Array:
    return a >> np.minimum(bits_of(amount), 8 * a.dtype.itemsize - 1).astype(a.dtype)


_RELATIONS = {name: getattr(operator, name) for name in "eq ne lt le gt ge".split()}


def _compare_integers(op: arith.CmpI, a: Array, b: Array) -> Array:
    if op.predicate[0] == "u":
        a, b = bits_of(a), bits_of(b)
    elif a.dtype.kind == "b":
        a, b = -a.astype(np.int8), -b.astype(np.int8)
    return _RELATIONS[op.predicate[-2:]](a, b)


def _compare_floats(op: arith.CmpF, a: Array, b: Array) -> Array:
    unordered = (a != a) | (b != b)
    fixed = {
        "ord": ~unordered,
        "uno": unordered,
        "true": unordered | True,
        "false": unordered & False,
    }
    if op.predicate in fixed:
        return fixed[op.predicate]
    holds = _RELATIONS[op.predicate[1:]](a, b)
    return holds | unordered if op.predicate[0] == "u" else holds & ~unordered


def _extend_signed(op: Op, value: Array) -> Array:
    return _as_signed(value).astype(_result_dtype(op))


def _to_float(op: Op, value: Array) -> Array:
    dtype = _result_dtype(op)
    if dtype.kind != "f":  # ml_dtypes would round twice, by way of f32.
        value = rounding.from_integer(value, rounding.format_of(dtype))
    return value.astype(dtype)


def _truncate(op: Op, value: Array) -> Array:
    return value & 1 == 1 if _result_dtype(op).kind == "b" else value.astype(_result_dtype(op))


def _convert(op: Op, value: Array) -> Array:
    return convert_float(value, _result_dtype(op), getattr(op, "rounding", "") == "rtz")


def _to_integer(kind: str) -> Rule:
    def rule(op: Op, value: Array) -> Array:
        # The narrowest register has 16 bits: a byte saturates there, and then wraps.
        register = np.dtype(f"{kind}{max(_result_dtype(op).itemsize, 2)}")
        return _truncate(op, numbers.to_integer(value, register))

    return rule


def _float_remainder(op: Op, a: Array, b: Array) -> Array:
    """LLVM's formula, which is not C's `fmod` where the quotient rounds to a whole number."""
    format_ = rounding.F64 if a.dtype == np.float64 else rounding.F32
    x, y = widened(a), widened(b)
    rest = rounding.fused(-np.trunc(rounding.divide(x, y, format_)), y, x, format_)
    return convert_float(np.where(np.isinf(y), x, rest), a.dtype)


def _packed_arithmetic(op: ttng.PackedArith, *operands: Array) -> Array:
    dtype, shape = _result_dtype(op), shape_of(op.result.type)
    if op.kind in ("min", "max"):
        return (np.fmin if op.kind == "min" else np.fmax)(*operands)
    values = [widened(_unpacked(operand, shape)) for operand in operands]
    format_ = rounding.format_of(dtype)
    # The instructions that take f32 to 16 bits can only truncate, and to f16 they also flush.
    narrows = dtype.itemsize == 2 and operands[0].dtype == np.float32
    result = rounding.OPERATIONS[op.kind](*values, format_, "rz" if narrows else "rn")
    return convert_float(
        format_.flush(result) if narrows and dtype == np.float16 else result, dtype
    )


def _unpacked(operand: Array, shape: tuple[int, ...]) -> Array:
    """Bytes hold pairs of `e2m1` numbers, along the axis on which they are fewer."""
    shorter = np.flatnonzero(np.not_equal(operand.shape, shape))
    return numbers.unpack_fp4(operand, int(shorter[0])) if shorter.size else operand


def _add_pointer(op: tt.AddPtr, pointer: Array, offset: Array) -> Array:
    element = element_of(op.pointer.type)
    assert isinstance(element, PointerType)
    return pointer + offset.astype(np.int64) * dtype_of(element.pointee).itemsize


def _clamp(op: tt.Clamp, value: Array, low: Array, high: Array) -> Array:
    larger, smaller = (np.maximum, np.minimum) if op.nans == "all" else (np.fmax, np.fmin)
    return smaller(larger(value, low), high)


def _histogram(op: tt.Histogram, values: Array, mask: Array = True) -> Array:
    (bins,) = op.result.type.shape
    counted = values[mask & (values >= 0) & (values < bins)]
    return np.bincount(counted, minlength=bins).astype(_result_dtype(op))


def _dot_scaled(op: tt.DotScaled, a: Array, b: Array, c: Array, *scales: Array) -> Array:
    a_scale, b_scale = scales[0] if op.a_scale else None, scales[-1] if op.b_scale else None
    rows, columns = a.ndim - 2, a.ndim - 1
    a = numbers.scaled_operand(
        a, op.a_format, columns if op.a_packed_along_k else rows, a_scale, columns
    )
    b = numbers.scaled_operand(
        b, op.b_format, rows if op.b_packed_along_k else columns, b_scale, rows
    )
    return numbers.multiply(a, b, c)


def _reshape(op: Op, value: Array) -> Array:
    return np.reshape(value, shape_of(op.results[0].type))


def _broadcast(op: Op, value: Array) -> Array:
    return np.broadcast_to(value, shape_of(op.results[0].type))


def _splat(op: tt.Splat, value: Array) -> Array:
    """What `np.broadcast_to` gives, in a fraction of its time."""
    shape = op.result.type.shape
    return np.ndarray(shape, value.dtype, value.tobytes(), strides=(0,) * len(shape))


def _reinterpret(op: Op, value: Array) -> Array:
    return np.asarray(value).view(_result_dtype(op))


def _fp4_to_fp(op: ttg.Fp4ToFp, packed: Array) -> Array:
    return numbers.unpack_fp4(packed, op.axis).astype(_result_dtype(op))


RULES: dict[str, Rule] = {
    **{f"math.{name}": rule for name, rule in FUNCTIONS.items()},
    "math.powf": FUNCTIONS["pow"],
    "math.fma": fused,
    "math.absf": _native(np.abs),
    "math.absi": _signed(np.abs),
    "arith.constant": lambda op: numbers.constant_value(op.value, op.result.type),
    "arith.addi": _signed(np.add),
    "arith.subi": _signed(np.subtract),
    "arith.muli": _signed(np.multiply),
    "arith.divsi": _signed(numbers.quotient),
    "arith.remsi": _signed(numbers.remainder),
    "arith.floordivsi": _signed(np.floor_divide),
    "arith.ceildivsi": _signed(lambda a, b: -(-a // b)),
    "arith.minsi": _signed(np.minimum),
    "arith.maxsi": _signed(np.maximum),
    "arith.shrsi": _signed(_shift_right),
    "arith.divui": _unsigned(numbers.quotient),
    "arith.remui": _unsigned(numbers.remainder),
    "arith.ceildivui": _unsigned(lambda a, b: a // b + (a % b != 0)),
    "arith.minui": _unsigned(np.minimum),
    "arith.maxui": _unsigned(np.maximum),
    "arith.shli": _unsigned(np.left_shift),
    "arith.shrui": _unsigned(np.right_shift),
    "arith.andi": _native(np.bitwise_and),
    "arith.ori": _native(np.bitwise_or),
    "arith.xori": _native(np.bitwise_xor),
    "arith.addf": _native(np.add),
    "arith.subf": _native(np.subtract),
    "arith.mulf": _native(np.multiply),
    "arith.divf": _native(np.divide),
    "arith.remf": _float_remainder,
    "arith.negf": _native(np.negative),
    "arith.minnumf": _native(np.fmin),
    "arith.maxnumf": _native(np.fmax),
    "arith.minimumf": _native(np.minimum),
    "arith.maximumf": _native(np.maximum),
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.extsi": _extend_signed,
    "arith.index_cast": _extend_signed,
    "arith.sitofp": lambda op, value: _to_float(op, _as_signed(value)),
    "arith.extui": _unsigned(np.asarray),
    "arith.index_castui": _unsigned(np.asarray),
    "arith.uitofp": lambda op, value: _to_float(op, bits_of(value)),
    "arith.trunci": _truncate,
    "arith.extf": _convert,
    "arith.truncf": _convert,
    "arith.fptosi": _to_integer("i"),
    "arith.fptoui": _to_integer("u"),
    "arith.bitcast": _reinterpret,
    "tt.bitcast": _reinterpret,
    "tt.int_to_ptr": _reinterpret,
    "tt.fp_to_fp": _convert,
    "tt.precise_divf": _native(np.divide),
    "tt.approx_divf": _native(np.divide),
    "tt.precise_sqrt": _native(np.sqrt),
    "tt.mulhiui": _unsigned(numbers.high_product),
    "tt.clampf": _clamp,
    "tt.extern_elementwise": library_call,
    "tt.addptr": _add_pointer,
    "tt.make_range": lambda op: np.arange(op.start, op.end, dtype=np.int32),
    "tt.splat": _splat,
    "tt.broadcast": _broadcast,
    "tt.unsplat": _reshape,
    "tt.expand_dims": _reshape,
    "tt.reshape": _reshape,
    "tt.trans": lambda op, value: value.transpose(op.order),
    "tt.join": lambda op, a, b: np.stack([a, b], -1),
    "tt.split": lambda op, value: (value[..., 0], value[..., 1]),
    "tt.cat": lambda op, a, b: np.concatenate([a, b]),
    "tt.histogram": _histogram,
    "tt.dot": lambda op, a, b, c: numbers.multiply(a, b, c, tf32=op.precision == "tf32"),
    "tt.dot_scaled": _dot_scaled,
    "ttg.convert_layout": _native(np.asarray),
    "ttg.fp4_to_fp": _fp4_to_fp,
    "ttng.packed_arith": _packed_arithmetic,
    "llvm.intr.assume": lambda op, condition: (),
    # These order a kernel with its neighbours in a stream, and here it has none.
    "tt.grid_dependency_wait": lambda op: (),
    "tt.grid_dependency_launch_dependents": lambda op: (),
}
