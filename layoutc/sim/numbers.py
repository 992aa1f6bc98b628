"""Element types as NumPy's, and conversions that round as the hardware does."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import ml_dtypes
import numpy as np

from layoutc.ir import FloatType, IntegerType, PointerType, TensorType, Type
from layoutc.ir.attributes import Attribute, Bool, Dense, Float, Integer
from layoutc.ir.types import INDEX, element_of
from layoutc.sim.faults import unsupported
from layoutc.sim.rounding import Array as Array
from layoutc.sim.rounding import format_of, round_to

_FLOATS: dict[str, type[Any]] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
}
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_SCALED_FORMATS = {"e4m3": "f8E4M3FN", "e5m2": "f8E5M2", "bf16": "bf16", "fp16": "f16"}
_E2M1 = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


@cache
def dtype_of(type_: Type) -> np.dtype[Any]:
    element = element_of(type_)
    if isinstance(element, FloatType) and element.name in _FLOATS:
        return np.dtype(_FLOATS[element.name])
    if isinstance(element, IntegerType) and element.width in (1, 8, 16, 32, 64):
        return np.dtype(bool if element.width == 1 else f"int{element.width}")
    if isinstance(element, PointerType) or element is INDEX:
        return np.dtype(np.int64)
    raise unsupported(f"elements of type {element}")


def shape_of(type_: Type) -> tuple[int, ...]:
    return type_.shape if isinstance(type_, TensorType) else ()


def span(columns: Iterable[int]) -> Array:
    """What a linear map with these columns gives for each input, in order."""
    values = np.zeros(1, np.int64)
    for column in columns:
        values = np.concatenate([values, values ^ column])
    return values


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype in map(np.dtype, _FLOATS.values())


def bits_of(value: Array) -> Array:
    """The same bits, as unsigned integers."""
    return np.asarray(value).view(_UNSIGNED[value.dtype.itemsize])


def widened(value: Array) -> Array:
    return np.asarray(value).astype(np.float64)


def convert_float(value: Array, dtype: np.dtype[Any], toward_zero: bool = False) -> Array:
    """Rounds to nearest even. Conversions to 8 bits saturate, as `cvt.satfinite` does."""
    wide = np.asarray(value).astype(np.float64 if value.dtype.itemsize > 4 else np.float32)
    format_ = format_of(dtype)
    if dtype.itemsize == 1 and not toward_zero:
        wide = np.clip(wide, -format_.largest, format_.largest)
    if toward_zero or wide.dtype == np.float64:  # ml_dtypes would round f64 twice, by way of f32.
        wide = round_to(widened(wide), format_, "rz" if toward_zero else "rn")
    return np.asarray(wide).astype(dtype)


def to_integer(value: Array, dtype: np.dtype[Any]) -> Array:
    """Truncates and saturates, as `cvt` does. NaN gives 0, or with 64 bits on either side the top bit."""
    limits, wide = np.iinfo(dtype), widened(value)
    inside = np.clip(wide, limits.min, np.nextafter(limits.max + 1.0, 0))
    whole = np.where(
        wide >= limits.max, dtype.type(limits.max), np.nan_to_num(inside).astype(dtype)
    )
    if 8 not in (value.dtype.itemsize, dtype.itemsize):
        return whole
    return np.where(np.isnan(wide), np.array(1 << limits.bits - 1, np.uint64).astype(dtype), whole)


def _unless_by_zero(result: Array, divisor: Array) -> Array:
    """Dividing by zero does not trap, and gives all ones."""
    return result | -(divisor == 0).astype(result.dtype)


def quotient(a: Array, b: Array) -> Array:
    """Rounded toward zero."""
    return _unless_by_zero((a - np.fmod(a, b)) // b, b)


def remainder(a: Array, b: Array) -> Array:
    return _unless_by_zero(np.fmod(a, b), b)


def high_product(a: Array, b: Array) -> Array:
    """The upper half of the product of two signed, or two unsigned, integers."""
    if a.dtype.itemsize < 8:
        wide = np.dtype(f"{a.dtype.kind}8").type
        return (a.astype(wide) * b.astype(wide) >> wide(8 * a.dtype.itemsize)).astype(a.dtype)
    half, mask = np.uint64(32), np.uint64(0xFFFF_FFFF)
    (a_high, a_low), (b_high, b_low) = ((x >> half, x & mask) for x in (bits_of(a), bits_of(b)))
    middle = a_high * b_low + (a_low * b_low >> half)
    high = a_high * b_high + (middle >> half) + (a_low * b_high + (middle & mask) >> half)
    return high.astype(a.dtype) - b * (a < 0) - a * (b < 0)


def unpack_fp4(packed: Array, axis: int) -> Array:
    """Two `e2m1` numbers from each byte, low half first, side by side along `axis`."""
    codes = bits_of(packed)
    pairs = np.stack([_E2M1[codes & 15], _E2M1[codes >> 4]], axis + 1)
    return pairs.reshape(*codes.shape[:axis], -1, *codes.shape[axis + 1 :])


def scaled_operand(
    stored: Array, format_: str, packed_axis: int, scale: Array, depth: int
) -> Array:
    """The numbers of a block-scaled matrix whose axis `depth` is summed over.

    `scale` has that axis last: one factor for each group of elements, or None for no scaling.
    """
    if format_ == "e2m1":
        numbers = unpack_fp4(stored, packed_axis)
    elif format_ in _SCALED_FORMATS:
        numbers = np.asarray(stored).view(_FLOATS[_SCALED_FORMATS[format_]]).astype(np.float32)
    else:
        raise unsupported(f"the format {format_}")
    if scale is None:
        return numbers
    if not is_float(scale.dtype):
        scale = np.asarray(scale).view(ml_dtypes.float8_e8m0fnu)
    factors = scale.astype(np.float32).repeat(numbers.shape[depth] // scale.shape[-1], -1)
    return numbers * np.moveaxis(factors, -1, depth)


def multiply(a: Array, b: Array, c: Array, tf32: bool = False, unsigned: bool = False) -> Array:
    """`a @ b + c` in `c`'s type. Floats are summed in f32 or wider; integers exactly."""
    if not is_float(c.dtype):
        a, b = (bits_of(x) if unsigned else x for x in (a, b))
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(c.dtype) + c
    wide = np.float64 if c.dtype == np.float64 else np.float32
    if tf32 and a.dtype == np.float32:  # The tensor core ignores the low 13 bits.
        a, b = ((bits_of(x) & np.uint32(0xFFFFE000)).view(np.float32) for x in (a, b))
    return (a.astype(wide, copy=False) @ b.astype(wide, copy=False) + c).astype(c.dtype, copy=False)


def _element(literal: str, dtype: np.dtype[Any]) -> Array:
    if literal in ("true", "false"):
        return dtype.type(literal == "true")
    if is_float(dtype) and "x" not in literal:
        return np.float64(literal).astype(dtype)
    number = int(literal, 16 if "x" in literal else 10) % (1 << 8 * dtype.itemsize)
    return (
        np.bool_(number)
        if dtype.kind == "b"
        else np.array(number, f"uint{8 * dtype.itemsize}").view(dtype)[()]
    )


@lru_cache(maxsize=4096)
def constant_value(attribute: Attribute, type_: Type) -> Array:
    """Every run of the op gets the same array, which is therefore read-only."""
    dtype, shape = dtype_of(type_), shape_of(type_)
    if isinstance(attribute, Bool | Integer):
        return _element(str(int(attribute.value)), dtype)
    assert isinstance(attribute, Float | Dense)
    try:
        if isinstance(attribute, Float) or attribute.is_splat:
            return np.broadcast_to(_element(attribute.literal, dtype), shape)[()]
        if attribute.literal.startswith('"') and dtype.kind != "b":
            numbers = np.frombuffer(bytes.fromhex(json.loads(attribute.literal)[2:]), dtype)
        else:
            words = re.findall(r"[^\s,\[\]]+", attribute.literal)
            numbers = np.array([_element(word, dtype) for word in words], dtype)
        return np.broadcast_to(numbers[0] if numbers.size == 1 else numbers.reshape(shape), shape)
    except ValueError:
        raise unsupported(f"the constant {attribute.literal[:40]} of type {type_}") from None
