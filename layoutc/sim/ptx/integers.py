"""Integer arithmetic."""

from __future__ import annotations

import numpy as np

from layoutc.sim import numbers
from layoutc.sim.ptx.kinds import KINDS, Bits, Kind, split, word
from layoutc.sim.ptx.table import INTEGERS, SIGNED, Form, instruction
from layoutc.sim.rounding import Array

_PAIRS = "u16x2 s16x2"


def _result(form: Form, exact: Array) -> Bits:
    return form.kind.write(np.clip(exact, *form.kind.limits) if "sat" in form else exact)


@instruction("add sub", f"{INTEGERS} {_PAIRS}")
@instruction("add sub", "s32", modifiers="sat")
def _add(form: Form, a: Bits, b: Bits) -> Bits:
    combine = np.add if form.name == "add" else np.subtract
    return _result(form, combine(form.kind.read(a), form.kind.read(b)))


@instruction("mul mul24", INTEGERS, modifiers="lo hi wide")
def _multiply(form: Form, a: Bits, b: Bits) -> Bits:
    kind, part = form.kind, form.choice(["lo", "hi", "wide"])
    factor = Kind(24, kind.is_signed) if form.name.endswith("24") else kind
    a, b = factor.read(a), factor.read(b)
    if part != "hi":
        return (a * b).view(np.uint64)
    if kind.width == 64:
        return numbers.high_product(a, b).view(np.uint64)
    return kind.write(a * b >> (16 if factor.width == 24 else kind.width))


@instruction("mad mad24", INTEGERS, modifiers="lo hi wide")
def _multiply_add(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    return _multiply(form, a, b) + c


@instruction("mad mad24", "s32", modifiers="hi sat")
def _saturating_multiply_add(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    return _result(form, form.kind.read(_multiply(form, a, b)) + form.kind.read(c))


@instruction("sad", INTEGERS)
def _absolute_difference(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    return c + np.where(form.kind.read(a) < form.kind.read(b), b - a, a - b)


@instruction("div rem", INTEGERS)
def _divide(form: Form, a: Bits, b: Bits) -> Bits:
    divide = numbers.quotient if form.name == "div" else numbers.remainder
    return form.kind.write(divide(form.kind.read(a), form.kind.read(b)))


@instruction("abs neg", SIGNED)
def _change_sign(form: Form, a: Bits) -> Bits:
    return form.kind.write((np.abs if form.name == "abs" else np.negative)(form.kind.read(a)))


@instruction("min max", f"{INTEGERS} {_PAIRS}", modifiers="relu")
def _extreme(form: Form, a: Bits, b: Bits) -> Bits:
    choose = np.minimum if form.name == "min" else np.maximum
    chosen = choose(form.kind.read(a), form.kind.read(b))
    return form.kind.write(np.maximum(chosen, 0) if "relu" in form else chosen)


def _fields(bits: Bits, width: int, is_signed: bool) -> Array:
    kind = KINDS[f"{'s' if is_signed else 'u'}{width}"]
    return kind.read(split(bits, width, 32 // width)).view(np.uint64)


@instruction("dp4a", "u32 s32", "u32 s32")
@instruction("dp2a", "u32 s32", "u32 s32", modifiers="lo hi")
def _dot_product(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    left = _fields(a, 8 if form.name == "dp4a" else 16, form.kinds[0].is_signed)
    right = _fields(b >> word(16 * ("hi" in form)), 8, form.kinds[1].is_signed)
    return c + (left * right[: len(left)]).sum(0)
