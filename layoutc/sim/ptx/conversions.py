"""`cvt`, in all its forms."""

from __future__ import annotations

import numpy as np

from layoutc.sim import numbers, rounding
from layoutc.sim.ptx.floats import clamped, format_in
from layoutc.sim.ptx.kinds import KINDS, Bits, join, ones, split, word
from layoutc.sim.ptx.table import DIRECTIONS, HALVES, INTEGERS, Form, instruction
from layoutc.sim.rounding import F32, TO_WHOLE, Array

_INTEGERS = f"u8 s8 {INTEGERS}"
_FLOATS = "f16 bf16 f32 f64"
_SMALL = "e4m3 e5m2 e2m3 e3m2 e2m1".split()
_SMALL_PAIRS, _SMALL_FOURS = (" ".join(f"{name}x{count}" for name in _SMALL) for count in (2, 4))
_WHOLE = "rni rzi rmi rpi"
_NARROWING = f"{DIRECTIONS} rna ftz sat relu satfinite"


def _source(form: Form, bits: Bits) -> Array:
    """Here `.ftz` is about f32 alone, and the chip ignores it on the way to f16."""
    value = form.kinds[1].read(bits)
    flushes = "ftz" in form and form.types[1] == "f32" and form.types[0] != "f16"
    return F32.flush(value) if flushes else value


def _sources(form: Form, *registers: Bits) -> Array:
    """The first operand goes into the highest element of the result."""
    return np.stack(np.broadcast_arrays(*(_source(form, bits) for bits in reversed(registers))))


def _result(form: Form, value: Array) -> Bits:
    format_ = format_in(form.kind)
    if "satfinite" in form:
        value = np.clip(value, -format_.largest, format_.largest)
    if "ftz" in form and format_ == F32:
        value = F32.flush(value)
    return form.kind.write(clamped(form, value))


def _rounded(form: Form, value: Array) -> Bits:
    return _result(
        form, rounding.round_to(value, format_in(form.kind), form.choice(TO_WHOLE, "rn"))
    )


def _whole(form: Form, bits: Bits) -> Array:
    return TO_WHOLE[form.choice(_WHOLE.split())[:2]](_source(form, bits))


@instruction("cvt", _INTEGERS, _INTEGERS, modifiers="sat")
def _between_integers(form: Form, a: Bits) -> Bits:
    result, source = form.kinds
    value = source.read(a)
    if "sat" in form:
        lowest, highest = zip(result.limits, source.limits, strict=True)
        value = np.clip(value, value.dtype.type(max(lowest)), value.dtype.type(min(highest)))
    return result.write(value)


@instruction("cvt", _INTEGERS, _FLOATS, modifiers=f"{_WHOLE} ftz sat")
def _to_integer(form: Form, a: Bits) -> Bits:
    dtype = np.dtype(f"{'i' if form.kind.is_signed else 'u'}{form.kind.width // 8}")
    source = format_in(form.kinds[1]).dtype
    return form.kind.write(numbers.to_integer(_whole(form, a).astype(source), dtype))


@instruction("cvt", _FLOATS, _INTEGERS, modifiers=f"{DIRECTIONS} ftz sat")
def _from_integer(form: Form, a: Bits) -> Bits:
    mode = form.choice(DIRECTIONS.split())
    return _result(form, rounding.from_integer(form.kinds[1].read(a), format_in(form.kind), mode))


@instruction("cvt", f"{_FLOATS} tf32", _FLOATS, modifiers=_NARROWING)
@instruction("cvt", _SMALL_PAIRS, "f16x2 bf16x2", modifiers="rn relu satfinite")
@instruction("cvt", "f16x2 bf16x2", f"{_SMALL_PAIRS} ue8m0x2", modifiers="rn relu satfinite")
def _between_floats(form: Form, a: Bits) -> Bits:
    return _rounded(form, _source(form, a))


@instruction("cvt", _FLOATS, _FLOATS, modifiers=f"{_WHOLE} ftz sat")
def _to_whole_float(form: Form, a: Bits) -> Bits:
    return _rounded(form, _whole(form, a))


@instruction("cvt", f"{HALVES} {_SMALL_PAIRS}", "f32", modifiers="rn rz relu satfinite")
def _to_pair(form: Form, a: Bits, b: Bits) -> Bits:
    return _rounded(form, _sources(form, a, b))


def _to_scales(form: Form, values: Array) -> Bits:
    """A power of two with no sign and no zero. Its highest code is NaN."""
    bits = numbers.bits_of(np.abs(values).astype(np.float32)).astype(np.uint64)
    codes = bits >> word(23)
    if form.choice(["rz", "rp"]) == "rp":
        codes = codes + ((bits & ones(23) != 0) & (np.abs(values) > 2.0**-127))
    codes = np.minimum(codes, word(0xFE if "satfinite" in form else 0xFF))
    return join(np.where(np.isnan(values), word(0xFF), codes), 8)


@instruction("cvt", "ue8m0x2", "f32", modifiers="rz rp satfinite")
def _floats_to_scales(form: Form, a: Bits, b: Bits) -> Bits:
    return _to_scales(form, _sources(form, a, b))


@instruction("cvt", "ue8m0x2", "bf16x2", modifiers="rz rp satfinite")
def _pair_to_scales(form: Form, a: Bits) -> Bits:
    return _to_scales(form, _source(form, a))


def _stochastically(form: Form, values: Array, chances: Array) -> Bits:
    """Away from zero if the part that is cut off and the chance, both under 1, reach 1."""
    format_ = format_in(form.kind)
    step = format_.exponent_of_step(values)
    rounded = np.ldexp(np.floor(np.ldexp(np.abs(values), -step) + chances), step)
    return _result(form, np.copysign(np.where(rounded > format_.largest, np.inf, rounded), values))


@instruction("cvt", "f16x2 bf16x2", "f32", modifiers="rs relu satfinite")
def _to_random_pair(form: Form, a: Bits, b: Bits, random: Bits) -> Bits:
    cut_off = F32.fraction_bits - format_in(form.kind).fraction_bits
    chances = (split(random, 16, 2) & ones(cut_off)) / 2.0**cut_off
    return _stochastically(form, _sources(form, a, b), chances)


@instruction("cvt", _SMALL_FOURS, "f32", modifiers="rs relu satfinite")
def _to_random_four(form: Form, a: Bits, b: Bits, c: Bits, d: Bits, random: Bits) -> Bits:
    """Two elements share 16 random bits. Here one takes them with their bytes exchanged."""
    lowest, low, high, highest = split(random, 8, 4)
    pairs = (lowest, low), (low, lowest), (high, highest), (highest, high)
    chances = np.stack([join(pair, 8) for pair in pairs]) / 2.0**16
    return _stochastically(form, _sources(form, a, b, c, d), chances)


@instruction("cvt", "u16 s16", "s32", modifiers="pack sat")
@instruction("cvt", "u2 s2 u4 s4 u8 s8", "s32", "b32", modifiers="pack sat")
def _pack_integers(form: Form, a: Bits, b: Bits, rest: Bits = 0) -> Bits:
    kind = form.kind
    fields = [kind.write(np.clip(KINDS["s32"].read(bits), *kind.limits)) for bits in (b, a)]
    return join(fields, kind.width) | np.uint64(rest) << word(2 * kind.width)
