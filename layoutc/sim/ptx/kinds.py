"""PTX's types. A register is an array of `uint64`, to which a type gives a meaning."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np

from layoutc.sim.numbers import bits_of
from layoutc.sim.rounding import F64, TF32, Array, Format, format_of

Bits = Any
"""What a register holds in each thread, or one element if that is the same in all."""


def word(number: int) -> np.uint64:
    return np.uint64(number % (1 << 64))


def ones(width: int) -> np.uint64:
    return word((1 << width) - 1)


def to_register(value: Array) -> Bits:
    return bits_of(value).astype(np.uint64)


def from_register(bits: Bits, dtype: np.dtype[Any]) -> Array:
    if dtype.kind == "b":
        return bits & word(1) != 0
    return bits.astype(f"u{dtype.itemsize}").view(dtype)


def split(bits: Bits, width: int, count: int) -> Bits:
    """Fields along a new first axis, the lowest first."""
    return np.stack([bits >> word(place * width) for place in range(count)]) & ones(width)


def join(fields: Bits, width: int) -> Bits:
    joined = word(0)
    for place, field in enumerate(fields):
        joined = joined | (field & ones(width)) << word(place * width)
    return joined


@dataclass(frozen=True)
class Kind:
    width: int
    """Of one element."""
    is_signed: bool = False
    format: Format | None = None
    count: int = 1
    """The elements in a register. With several, values have them along their first axis."""

    @property
    def sign(self) -> np.uint64:
        return word(1 << self.width - 1)

    @property
    def limits(self) -> tuple[int, int]:
        lowest = -(1 << self.width - 1) if self.is_signed else 0
        return lowest, lowest + (1 << self.width) - 1

    def elements(self, bits: Bits) -> Bits:
        return bits & ones(self.width) if self.count == 1 else split(bits, self.width, self.count)

    def register(self, elements: Bits) -> Bits:
        return elements if self.count == 1 else join(elements, self.width)

    def read(self, bits: Bits) -> Array:
        """Numbers as `float64`, `int64` or `uint64`."""
        elements = self.elements(bits)
        if self.format:
            used = elements & ones(ml_dtypes.finfo(self.format.dtype).bits)
            return from_register(used, self.format.dtype).astype(np.float64)
        return ((elements ^ self.sign) - self.sign).view(np.int64) if self.is_signed else elements

    def write(self, values: Array) -> Bits:
        """Floats must be numbers of the format. Integers wrap, and fill a wider register."""
        if self.format is None:
            bits = self.register(values.astype(np.uint64))
            return self.read(bits).view(np.uint64) if self.count == 1 else bits
        bits = to_register(values.astype(self.format.dtype))
        if self.format != F64:  # The chip has one NaN: all ones, but for the sign.
            unused = 13 if self.format == TF32 else 0
            magnitude = ones(ml_dtypes.finfo(self.format.dtype).bits - 1)
            bits = np.where(np.isnan(values), magnitude & ~ones(unused), bits)
        return self.register(bits)


def _float(dtype: Any, width: int = 0) -> Kind:
    return Kind(width or 8 * np.dtype(dtype).itemsize, format=format_of(dtype))


_SCALARS = {
    "pred": Kind(1),
    **{
        f"{letter}{width}": Kind(width, letter == "s")
        for letter in "bus"
        for width in (2, 4, 8, 16, 32, 64)
    },
    "f64": _float(np.float64),
    "f32": _float(np.float32),
    "tf32": Kind(32, format=TF32),
    "f16": _float(np.float16),
    "bf16": _float(ml_dtypes.bfloat16),
    "e4m3": _float(ml_dtypes.float8_e4m3fn),
    "e5m2": _float(ml_dtypes.float8_e5m2),
    "e2m3": _float(ml_dtypes.float6_e2m3fn),
    "e3m2": _float(ml_dtypes.float6_e3m2fn),
    "e2m1": _float(ml_dtypes.float4_e2m1fn, 4),
    "ue8m0": _float(ml_dtypes.float8_e8m0fnu),
}
KINDS = _SCALARS | {
    f"{name}x{count}": replace(kind, count=count)
    for name, kind in _SCALARS.items()
    for count in (2, 4)
}
