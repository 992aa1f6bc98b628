"""Comparisons, and choices by their outcome. A predicate is the lowest bit of its register."""

from __future__ import annotations

import operator

import numpy as np

from layoutc.sim.ptx.floats import format_in, operand
from layoutc.sim.ptx.kinds import Bits, Kind, word
from layoutc.sim.ptx.table import HALVES, INTEGERS, WORDS, Form, instruction
from layoutc.sim.rounding import Array

_ORDERED = {name: getattr(operator, name) for name in "eq ne lt le gt ge".split()}
_ALIASES = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_RELATIONS = [*_ORDERED, *_ALIASES, *(f"{name}u" for name in _ORDERED), "num", "nan"]
_LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_MODIFIERS = " ".join([*_RELATIONS, *_LOGIC, "ftz"])
_SCALARS = f"{WORDS} {INTEGERS} f32 f64"


def _compare(form: Form, kind: Kind, a: Bits, b: Bits) -> Array:
    a, b = (operand(form, bits, kind) if kind.format else kind.read(bits) for bits in (a, b))
    relation, unordered = form.choice(_RELATIONS), (a != a) | (b != b)
    if relation in ("num", "nan"):
        return unordered == (relation == "nan")
    holds = _ORDERED[_ALIASES.get(relation, relation[:2])](a, b)
    return holds | unordered if relation.endswith("u") else holds & ~unordered


def _combine(form: Form, holds: Array, other: Bits | None) -> Array:
    return holds if other is None else _LOGIC[form.choice(_LOGIC)](holds, other & word(1) != 0)


@instruction("setp", f"{_SCALARS} {HALVES}", modifiers=_MODIFIERS, results=(1, 2))
def _set_predicates(form: Form, a: Bits, b: Bits, other: Bits | None = None) -> tuple[Bits, ...]:
    """The second predicate is for the upper half of a pair, or else for the opposite outcome."""
    holds = _compare(form, form.kind, a, b)
    outcomes = holds if form.kind.count == 2 else (holds, ~holds)
    return tuple(_combine(form, each, other).astype(np.uint64) for each in outcomes[: form.results])


@instruction("set", "u16 s16 u32 s32 f32 f16 bf16", f"{_SCALARS} f16 bf16", modifiers=_MODIFIERS)
@instruction("set", "u32 s32 f16x2 bf16x2", "f16x2 bf16x2", modifiers=_MODIFIERS)
def _set(form: Form, a: Bits, b: Bits, other: Bits | None = None) -> Bits:
    """True is 1.0 in a float, and all ones in an integer."""
    result, source = form.kinds
    holds = _combine(form, _compare(form, source, a, b), other)
    if result.format:
        return result.write(holds.astype(np.float64))
    return Kind(result.width // source.count, count=source.count).write(-holds.astype(np.int64))


@instruction("selp", _SCALARS)
def _select(form: Form, a: Bits, b: Bits, predicate: Bits) -> Bits:
    return np.where(predicate & word(1), a, b)


@instruction("slct", _SCALARS, "s32")
@instruction("slct", _SCALARS, "f32", modifiers="ftz")
def _select_by_sign(form: Form, a: Bits, b: Bits, c: Bits) -> Bits:
    return np.where(operand(form, c, form.kinds[1]) >= 0, a, b)


@instruction("testp", "f32 f64", modifiers="finite infinite number notanumber normal subnormal")
def _classify(form: Form, a: Bits) -> Bits:
    x = form.kind.read(a)
    is_subnormal = np.isfinite(x) & (format_in(form.kind).flush(x) != x)
    classes = {
        "finite": np.isfinite(x),
        "infinite": np.isinf(x),
        "number": ~np.isnan(x),
        "notanumber": np.isnan(x),
        "normal": np.isfinite(x) & ~is_subnormal,  # Zeros count as normal.
        "subnormal": is_subnormal,
    }
    return classes[form.choice(classes)].astype(np.uint64)
