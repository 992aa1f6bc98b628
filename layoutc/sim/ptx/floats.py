"""Float arithmetic. An approximate instruction gives the exact result, rounded once."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from layoutc.sim import rounding
from layoutc.sim.ptx.kinds import Bits, Kind, ones
from layoutc.sim.ptx.table import DIRECTIONS, HALVES, Form, instruction
from layoutc.sim.rounding import Array, Format

_FLOATS = f"f32 f64 f32x2 {HALVES}"
_ROUNDED = f"{DIRECTIONS} ftz sat"

_APPROXIMATE: dict[str, Callable[[Array], Array]] = {
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def format_in(kind: Kind) -> Format:
    assert kind.format is not None
    return kind.format


def operand(form: Form, bits: Bits, kind: Kind | None = None) -> Array:
    kind = kind or form.kind
    return format_in(kind).flush(kind.read(bits)) if "ftz" in form else kind.read(bits)


def clamped(form: Form, value: Array) -> Array:
    if "sat" in form:
        return np.where(value > 0, np.minimum(value, 1), 0)
    return np.where(value <= 0, 0, value) if "relu" in form else value


def _result(form: Form, value: Array) -> Bits:
    flushed = format_in(form.kind).flush(value) if "ftz" in form else value
    return form.kind.write(clamped(form, flushed))


def _exact(form: Form, *values: Array) -> Bits:
    mode = form.choice(DIRECTIONS.split(), "rn")
    operation = rounding.OPERATIONS["fma" if form.name == "mad" else form.name]
    return _result(form, operation(*values, format_in(form.kind), mode))


@instruction("rcp sqrt", "f32 f64", modifiers=f"{DIRECTIONS} ftz")
def _unary(form: Form, a: Bits) -> Bits:
    return _exact(form, operand(form, a))


@instruction("add sub mul", _FLOATS, modifiers=_ROUNDED)
@instruction("div", "f32 f64", modifiers=f"{DIRECTIONS} full ftz")
def _binary(form: Form, a: Bits, b: Bits) -> Bits:
    return _exact(form, operand(form, a), operand(form, b))


@instruction("fma mad", _FLOATS, modifiers=f"{_ROUNDED} relu")
def _ternary(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    return _exact(form, operand(form, a), operand(form, b), operand(form, c))


@instruction("add sub", "f32", "f16 bf16", modifiers=f"{DIRECTIONS} sat")
def _mixed_binary(form: Form, a: Bits, c: Bits) -> Bits:
    return _exact(form, form.kinds[1].read(a), form.kind.read(c))


@instruction("fma", "f32", "f16 bf16", modifiers=f"{DIRECTIONS} sat")
def _mixed_ternary(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    return _exact(form, form.kinds[1].read(a), form.kinds[1].read(b), form.kind.read(c))


@instruction(" ".join(_APPROXIMATE), f"f32 f64 {HALVES}", modifiers="approx ftz")
def _approximate(form: Form, a: Bits) -> Bits:
    exact = _APPROXIMATE[form.name](operand(form, a))
    return _result(form, rounding.round_to(exact, format_in(form.kind)))


@instruction("div", "f32", modifiers="approx ftz")
def _times_reciprocal(form: Form, a: Bits, b: Bits) -> Bits:
    """The reciprocal of a divisor over 2^126 is subnormal, and counts as zero."""
    dividend, divisor = operand(form, a), operand(form, b)
    divisor = np.where(np.abs(divisor) > 2.0**126, divisor * np.inf, divisor)
    return _exact(form, dividend, divisor)


@instruction("abs neg", _FLOATS, modifiers="ftz")
def _change_sign(form: Form, a: Bits) -> Bits:
    return _result(form, (np.abs if form.name == "abs" else np.negative)(operand(form, a)))


@instruction("copysign", "f32 f64")
def _copy_sign(form: Form, sign: Bits, magnitude: Bits) -> Bits:
    return sign & form.kind.sign | magnitude & ones(form.kind.width - 1)


@instruction("min max", _FLOATS, modifiers="ftz NaN xorsign abs")
def _extreme(form: Form, first: Bits, second: Bits, *third: Bits) -> Bits:
    def choose(a: Array, b: Array) -> Array:
        is_less = (a < b) | (a == b) & np.signbit(a)  # -0 is less than +0.
        chosen = np.where(is_less == (form.name == "min"), a, b)
        if "NaN" in form:
            return np.where(np.isnan(a) | np.isnan(b), np.nan, chosen)
        return np.where(np.isnan(a), b, np.where(np.isnan(b), a, chosen))

    values = [operand(form, bits) for bits in (first, second, *third)]
    chosen = reduce(choose, map(np.abs, values) if "abs" in form else values)
    if "xorsign" in form:
        chosen = np.where(form.kind.elements(first ^ second) & form.kind.sign, -chosen, chosen)
    return _result(form, chosen)
