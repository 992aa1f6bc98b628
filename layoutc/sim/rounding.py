"""Float arithmetic that rounds once, to any format and in any direction.

Numbers of every format are held as f64. A result that f64 cannot hold is first rounded to odd,
after which a second rounding, to fewer bits, gives what a single one would.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

Array = Any
"""A NumPy array or scalar. Integers are signed, `i1` is `bool`, and a pointer is an `int64`."""


@dataclass(frozen=True)
class Format:
    dtype: np.dtype[Any]
    fraction_bits: int
    lowest_exponent: int
    """That of the smallest normal number."""
    largest: float

    def flush(self, x: Array) -> Array:
        """Subnormal numbers become zeros of their sign."""
        return np.where(np.abs(x) < 2.0**self.lowest_exponent, x * 0, x)

    def exponent_of_step(self, x: Array) -> Array:
        """The numbers around `x` are two to this power apart."""
        return np.maximum(np.frexp(x)[1] - 1, self.lowest_exponent) - self.fraction_bits


@cache
def format_of(dtype: Any) -> Format:
    facts = ml_dtypes.finfo(dtype)
    return Format(np.dtype(dtype), int(facts.nmant), int(facts.minexp), float(facts.max))


F32, F64 = format_of(np.float32), format_of(np.float64)
TF32 = Format(F32.dtype, 10, F32.lowest_exponent, (2 - 2.0**-10) * 2.0**127)


def _nearest_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


TO_WHOLE: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rna": _nearest_away,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}
"""By PTX's names: to nearest even, to nearest and ties away, toward zero, down, and up."""


def round_to(x: Array, format_: Format, mode: str = "rn") -> Array:
    """Overflow gives an infinity, or the largest number if the rounding goes toward that."""
    if format_ == F64:
        return x
    if format_ == F32 and mode == "rn":
        return np.asarray(x).astype(np.float32).astype(np.float64)
    step = format_.exponent_of_step(x)
    rounded = np.ldexp(TO_WHOLE[mode](np.ldexp(x, -step)), step)
    stops = {"rz": True, "rm": x > 0, "rp": x < 0}.get(mode, False) & np.isfinite(x)
    beyond = np.copysign(np.where(stops, format_.largest, np.inf), x)
    return np.where(np.abs(rounded) > format_.largest, beyond, rounded)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and by how much the true one exceeds it."""
    total = a + b
    of_b = total - a
    return total, (a - (total - of_b)) + (b - of_b)


def _to_odd(nearest: Array, excess: Array) -> Array:
    is_even = np.asarray(nearest).view(np.int64) & 1 == 0
    moves = is_even & (np.abs(excess) > 0)
    return np.where(moves, np.nextafter(nearest, np.copysign(np.inf, excess)), nearest)


def _directed(mode: str, nearest: Array, excess: Array) -> Array:
    """Turns a rounding to the nearest f64 into another."""
    if mode == "rn":
        return nearest
    direction = {"rz": -np.sign(nearest), "rm": -1, "rp": 1}[mode]
    moves = excess * direction > 0
    return np.where(moves, np.nextafter(nearest, direction * np.inf), nearest)


def from_integer(x: Array, format_: Format, mode: str = "rn") -> Array:
    wide = np.asarray(x).astype(np.uint64 if x.dtype == np.uint64 else np.int64)
    low = wide & wide.dtype.type(0xFFFF_FFFF)
    nearest, excess = _two_sum((wide - low).astype(np.float64), low.astype(np.float64))
    if format_ == F64:
        return _directed(mode, nearest, excess)
    return round_to(_to_odd(nearest, excess), format_, mode)


def _exactly(function: Callable[..., Fraction], plain: Array, *operands: Array) -> Array:
    """The nearest f64, and the sign of the excess. `plain` is right for zeros and infinities."""

    def each(guess: float, *numbers: float) -> tuple[float, int]:
        try:
            exact = function(*map(Fraction, numbers))
        except (ValueError, OverflowError, ZeroDivisionError):
            return guess, 0
        try:
            nearest = float(exact) if exact else guess
        except OverflowError:
            nearest = math.inf if exact > 0 else -math.inf
        return nearest, (exact > nearest) - (exact < nearest)

    return np.vectorize(each, otypes=[float, int])(plain, *operands)


def _halves(x: Array) -> tuple[Array, Array]:
    """Two numbers of 26 bits each, whose products are therefore exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _fused_in_f64(a: Array, b: Array, c: Array, mode: str) -> Array:
    plain = np.where(np.isinf(c) & np.isfinite(a) & np.isfinite(b), c, a * b + c)
    is_moderate = all(np.all(np.abs(np.frexp(x)[1]) < 400) for x in (a, b, c))
    if mode != "rn" or not is_moderate:
        return _directed(mode, *_exactly(lambda a, b, c: a * b + c, plain, a, b, c))
    # Boldo and Melquiond's method, which needs that no part overflows or underflows.
    product, (a_high, a_low), (b_high, b_low) = a * b, _halves(a), _halves(b)
    lost = (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low
    total, excess = _two_sum(product, c)
    correction = _to_odd(*_two_sum(excess, lost))
    return np.where(np.isfinite(plain) & (correction != 0), total + correction, plain)


def fused(a: Array, b: Array, c: Array, format_: Format, mode: str = "rn") -> Array:
    """`a * b + c`. For a format narrower than f64, the factors have at most f32's bits."""
    if mode == "rm":  # Only in this direction do a number and its negation add up to -0.
        return -fused(-a, b, -c, format_, "rp")
    if format_ == F64:
        return _fused_in_f64(a, b, c, mode)
    return round_to(_to_odd(*_two_sum(a * b, c)), format_, mode)


def add(a: Array, b: Array, format_: Format, mode: str = "rn") -> Array:
    if mode == "rn":
        return round_to(a + b, format_)  # f64 has over twice the bits, so no tie is made.
    return fused(a, np.float64(1), b, format_, mode)


def subtract(a: Array, b: Array, format_: Format, mode: str = "rn") -> Array:
    return add(a, -b, format_, mode)


def _far_from_ties(function: Callable[..., Any]) -> Callable[..., Array]:
    """A product or quotient of narrower numbers is never so near one that f64 confuses the two."""

    def rounded(a: Array, b: Array, format_: Format, mode: str = "rn") -> Array:
        if format_ != F64 or mode == "rn":
            return round_to(function(a, b), format_, mode)
        return _directed(mode, *_exactly(function, function(a, b), a, b))

    return rounded


multiply, divide = _far_from_ties(operator.mul), _far_from_ties(operator.truediv)


def reciprocal(x: Array, format_: Format, mode: str = "rn") -> Array:
    return divide(np.float64(1), x, format_, mode)


def square_root(x: Array, format_: Format, mode: str = "rn") -> Array:
    root = np.sqrt(x)
    if format_ != F64 or mode == "rn":
        return round_to(root, format_, mode)
    excess, _ = _exactly(lambda x, root: x / root**2 - 1, np.float64(0), x, root)
    return _directed(mode, root, excess)


OPERATIONS: dict[str, Callable[..., Array]] = {
    "add": add,
    "sub": subtract,
    "mul": multiply,
    "fma": fused,
    "div": divide,
    "rcp": reciprocal,
    "sqrt": square_root,
}
