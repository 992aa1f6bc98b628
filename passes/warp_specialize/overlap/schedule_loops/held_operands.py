"""Keeps in registers a left operand that is the same in every trip, as attention's Q is.

`wgmma` reads such an operand from shared memory again for each product. With 64 columns, that takes as
long as the product itself, and leaves the loader's copies no bandwidth.
"""

from __future__ import annotations

from layoutc.analysis.dataflow import underlying
from layoutc.dialects import lc, scf, ttg, ttng
from layoutc.ir import BufferType, Builder, TensorType
from layoutc.layouts import DotOperand, NvidiaMma
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.rematerialize import recompute
from layoutc.target import WARP_SIZE

_HALF_BITS = 16


def holdable_dots(loop: scf.For) -> list[ttng.WarpGroupDot]:
    """Those whose left operand is a buffer of halves that nothing in the loop chooses or changes."""
    dots = (op for op in loop.body if isinstance(op, ttng.WarpGroupDot))
    return [dot for dot in dots if _is_fixed(dot, loop)]


def _is_fixed(dot: ttng.WarpGroupDot, loop: scf.For) -> bool:
    buffer, maker = dot.a, underlying(dot.a).op
    if not isinstance(buffer.type, BufferType) or buffer.type.element.bits != _HALF_BITS:
        return False
    is_kept = isinstance(maker, lc.Wait) or not buffer.type.mutable
    while isinstance(buffer.op, ttg.View) and len(buffer.op.operands) == 1:
        buffer = buffer.op.source
    return is_kept and not loop.contains(buffer)


def registers_to_hold(dots: list[ttng.WarpGroupDot], warps: int) -> int:
    return sum(dot.a.type.bytes for dot in dots) // (4 * WARP_SIZE * warps)


def hold_operands(loop: scf.For) -> None:
    """The loop must get a prologue. Triton would move a load with just one user back into it."""
    builder = Builder.before(loop)
    for dot in holdable_dots(loop):
        view, sums = dot.a, dot.result.type.encoding
        assert isinstance(sums, NvidiaMma)
        type_ = TensorType(view.type.shape, view.type.element, DotOperand(0, sums, 2))
        dot.a = builder.value(ttg.LocalLoad, type_, source=recompute(view, loop, builder))
        erase_unused([view.op] if loop.contains(view) else [])
    # The slot is freed after the loop, for TMA to fill. A fence before it would wait for earlier stores.
    Builder.after(loop).add(ttng.FenceAsyncShared, cluster=False)
