"""Keeps an epilogue's conversion of layout behind the rounding that halves its bytes.

Triton moves a conversion up into a branch that stands directly in a loop, since it takes such a
branch to be rare. The branch that skips a loop with no trips is not. The tile would then go through
shared memory as 32-bit sums, in twice as many rounds, and take twice the registers on its way out.
"""

from __future__ import annotations

from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import scf, ttg, ttng
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.types import element_of


def keep_conversions_late(scope: Op) -> None:
    for loop in scope.find(scf.For):
        if any(_would_widen(op, loop) for op in loop.body if isinstance(op, ttg.ConvertLayout)):
            _nest_body(loop)


def _would_widen(conversion: ttg.ConvertLayout, loop: scf.For) -> bool:
    def is_in_epilogue(value: AnyValue) -> bool:
        is_plain = value.op is not None and not value.op.regions
        return is_plain and is_tensor(value) and value.block is loop.body

    def is_wider_sum(value: AnyValue) -> bool:
        if not isinstance(value.op, scf.If) or value.block is not loop.body:
            return False
        is_wider = element_of(value.type).bits > conversion.source.type.element.bits
        return is_wider and is_tensor(value) and bool(value.op.find(ttng.WarpGroupDot))

    return any(map(is_wider_sum, backward_slice([conversion.source], is_in_epilogue)))


def _nest_body(loop: scf.For) -> None:
    """Under a condition that always holds. LLVM sees that, and Triton does not."""
    *work, end = loop.body
    builder = Builder.at_start(loop.body)
    branch = scf.If.build(builder, loop.runs_from(builder, loop.counter))
    for op in work:
        Builder.at_end(branch.then).insert(op)
    for yielded, carried in zip(end.operands, loop.carried, strict=True):
        branch.add_result(yielded.type, yielded.name)
        scf.yield_also(branch.then, yielded)
        scf.yield_also(branch.otherwise(), carried)
    end.set_operands(branch.results)
