"""Moves, logic, shifts, fields and permutations."""

from __future__ import annotations

import numpy as np

from layoutc.sim.ptx.kinds import KINDS, Bits, Kind, join, ones, split, word
from layoutc.sim.ptx.table import INTEGERS, WORDS, Form, instruction

_U32, _ONE, _BYTE = KINDS["u32"], word(1), word(0xFF)
_LOGIC = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}

_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}
"""The selector that each mode of `prmt` stands for, by the two low bits of the one given."""


@instruction("mov", f"pred {WORDS} {INTEGERS} f32 f64 f16 f16x2")
@instruction("cvta", "u64", modifiers="to global")
def _move(form: Form, a: Bits) -> Bits:
    return a


@instruction("mov", WORDS, results=(2, 4))
def _unpack(form: Form, a: Bits) -> tuple[Bits, ...]:
    return tuple(split(a, form.kind.width // form.results, form.results))


@instruction("mov", WORDS)
def _pack(form: Form, first: Bits, *others: Bits) -> Bits:
    return join([first, *others], form.kind.width // (1 + len(others)))


@instruction("and or xor", f"pred {WORDS}")
def _logic(form: Form, a: Bits, b: Bits) -> Bits:
    return _LOGIC[form.name](a, b)


@instruction("not", f"pred {WORDS}")
def _not(form: Form, a: Bits) -> Bits:
    return a ^ ones(form.kind.width)


@instruction("cnot", WORDS)
def _is_zero(form: Form, a: Bits) -> Bits:
    return (form.kind.read(a) == 0).astype(np.uint64)


@instruction("lop3", "b32")
def _look_up(form: Form, a: Bits, b: Bits, c: Bits, table: Bits) -> Bits:
    result = np.zeros(1, np.uint64)
    for row in range(8):
        if table[0] >> word(row) & _ONE:
            x, y, z = (bits if row & place else ~bits for bits, place in ((a, 4), (b, 2), (c, 1)))
            result = result | x & y & z
    return result


@instruction("shl", WORDS)
def _shift_left(form: Form, a: Bits, amount: Bits) -> Bits:
    return a << _U32.read(amount)


@instruction("shr", f"{WORDS} {INTEGERS}")
def _shift_right(form: Form, a: Bits, amount: Bits) -> Bits:
    value = form.kind.read(a)
    return (value >> _U32.read(amount).astype(value.dtype)).view(np.uint64)


def _bounded(form: Form, amount: Bits) -> Bits:
    if form.choice(["clamp", "wrap"]) == "wrap":
        return amount & word(31)
    return np.minimum(_U32.read(amount), word(32))


@instruction("shf", "b32", modifiers="l r clamp wrap")
def _funnel_shift(form: Form, low: Bits, high: Bits, amount: Bits) -> Bits:
    both, amount = join([low, high], 32), _bounded(form, amount)
    return both << amount >> word(32) if form.choice("lr") == "l" else both >> amount


def _mask(length: Bits) -> Bits:
    return (_ONE << length) - _ONE


def _extended(value: Bits, length: Bits, is_signed: bool) -> Bits:
    """Its low bits alone, or with the highest of them repeated."""
    sign = _ONE << length - _ONE if is_signed else word(0)
    return (value & _mask(length) ^ sign) - sign


@instruction("bfe", "u32 u64 s32 s64")
def _extract(form: Form, a: Bits, start: Bits, length: Bits) -> Bits:
    return _extended(_shift_right(form, a, start & _BYTE), length & _BYTE, form.kind.is_signed)


@instruction("bfi", "b32 b64")
def _insert(form: Form, field: Bits, into: Bits, start: Bits, length: Bits) -> Bits:
    start = start & _BYTE
    mask = _mask(length & _BYTE) << start
    return into & ~mask | field << start & mask


@instruction("szext", "u32 s32", modifiers="clamp wrap")
def _extend(form: Form, a: Bits, length: Bits) -> Bits:
    return _extended(a, _bounded(form, length), form.kind.is_signed)


@instruction("bmsk", "b32", modifiers="clamp wrap")
def _field_mask(form: Form, start: Bits, length: Bits) -> Bits:
    return _mask(_bounded(form, length)) << _bounded(form, start)


def _each_bit(kind: Kind, a: Bits) -> Bits:
    """A row for each thread, with the lowest bit first."""
    data = a.astype(f"<u{kind.width // 8}").view(np.uint8).reshape(len(a), -1)
    return np.unpackbits(data, axis=1, bitorder="little")


def _length(kind: Kind, a: Bits) -> Bits:
    """The place of the highest one, counted from 1."""
    return (_each_bit(kind, a) * np.arange(1, kind.width + 1, dtype=np.uint8)).max(1)


@instruction("popc", "b32 b64")
def _count_ones(form: Form, a: Bits) -> Bits:
    return _each_bit(form.kind, a).sum(1, np.uint64)


@instruction("clz", "b32 b64")
def _count_leading_zeros(form: Form, a: Bits) -> Bits:
    return (form.kind.width - _length(form.kind, a)).astype(np.uint64)


@instruction("bfind", "u32 u64 s32 s64", modifiers="shiftamt")
def _find_highest(form: Form, a: Bits) -> Bits:
    length = _length(form.kind, np.where(form.kind.read(a) < 0, ~a, a)).astype(np.int64)
    place = form.kind.width - length if "shiftamt" in form else length - 1
    return _U32.write(np.where(length == 0, -1, place))


@instruction("brev", "b32 b64")
def _reverse(form: Form, a: Bits) -> Bits:
    data = np.packbits(_each_bit(form.kind, a)[:, ::-1], axis=1, bitorder="little")
    return data.view(f"<u{form.kind.width // 8}")[:, 0].astype(np.uint64)


@instruction("prmt", "b32", modifiers=" ".join(_PERMUTATIONS))
def _permute(form: Form, a: Bits, b: Bits, selector: Bits) -> Bits:
    if form.modifiers:
        selector = np.array(_PERMUTATIONS[form.modifiers[0]], np.uint64)[selector & word(3)]
    choices = split(selector, 4, 4)
    chosen = join([a, b], 32) >> (choices & word(7)) * word(8) & _BYTE
    return join(np.where(choices & word(8), (chosen >> word(7)) * _BYTE, chosen), 8)
