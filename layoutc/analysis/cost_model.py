"""Which unit of a multiprocessor a loop keeps busy, and which it leaves idle."""

from __future__ import annotations

from math import prod

from layoutc.dialects import scf, ttng
from layoutc.ir import TensorType
from layoutc.target import Target


def is_bound_by_exponentials(loop: scf.For, target: Target) -> bool:
    results = (op.results[0].type for op in loop.walk() if op.name in ("math.exp", "math.exp2"))
    exponentials = sum(prod(t.shape) for t in results if isinstance(t, TensorType))
    products = sum(
        prod(dot.result.type.shape) * dot.b.type.shape[0] * dot.b.type.element.bits
        for dot in loop.find(ttng.WarpGroupDot)
    )
    return exponentials / target.exponentials_per_cycle >= products / target.wgmma_bits_per_cycle


def waits_for_registers(loop: scf.For) -> bool:
    """Whether the tensor core would stand idle in each trip, while threads work on its data."""
    for dot in loop.find(ttng.WarpGroupDot):
        if isinstance(dot.a.type, TensorType) and loop.contains(dot.a):
            return True
        for user in dot.result.uses:
            adds_on = isinstance(user, ttng.WarpGroupDot) and user.c is dot.result
            if user.block is dot.block and not user.is_terminator and not adds_on:
                return True
    return False
