"""Lowers channels to buffers and mbarriers.

A channel of depth S has S slots, S `full` barriers and S `empty` ones. Each side counts its own
uses i = 0, 1, ..., and takes slot i % S with the parity of i // S. The writer's parity starts at
1, which a fresh barrier lets through, so the first lap needs no priming.
"""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.buffer_swizzles import Buffer
from layoutc.analysis.dataflow import underlying
from layoutc.dialects import arith, builtin, lc, ttg, ttng
from layoutc.dialects.lc import channels_of
from layoutc.ir import Block, Builder, Op
from layoutc.rewrite.common_subexpressions import eliminate_common_subexpressions
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.names import forget_numbering
from layoutc.rewrite.swizzles import relay, swizzle
from layoutc.target import TRITON_3_8

from ... import marks
from ...captures import capture, take_views_outside
from ...kernel import Declined, Kernel
from ...step import Step
from ...step_order import Form
from ...warp_counts import lower_register_cap
from .late_conversions import keep_conversions_late
from .rings import PartitionLowering, Ring
from .summary import explain

_TRITONS_ATTRIBUTES = "partitionNumWarps", "requestedRegisters"


@dataclass(frozen=True)
class LowerChannels(Step[ttg.WarpSpecialize], name="lower-channels"):
    """Replaces channels with rings of buffers, mbarriers, and slot and phase counters.

    ```mlir
    %a = lc.wait @a
    ...
    lc.release @a now
    ```
    becomes, in a loop that now carries `%slot` and `%phase`,
    ```mlir
    ttng.wait_barrier %a_full[%slot], %phase
    %a = ttg.memdesc_index %a_ring[%slot]
    ...
    ttng.arrive_barrier %a_empty[%slot], 1
    ```
    A ring that only threads write and read gets the swizzle that suits them.
    The plan goes, and what is left is Triton's own IR.
    """

    takes = Form.SPLIT

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        explain(kernel, scope)
        blocks = [region.blocks[0] for region in scope.regions]
        uses = [[op for op in b.collect([]) if isinstance(op, lc.ChannelOp)] for b in blocks]
        released = [{op.channel for op in ops if isinstance(op, lc.Release)} for ops in uses]
        if scope.find(lc.TakeOver):
            released = [set().union(*released)]  # Each slot has one reader.
        before, after = Builder.before(scope), Builder.after(scope)
        rings = {}
        for name, channel in channels_of(scope).items():
            rings[name] = Ring(channel, sum(name in names for names in released), before, after)
            channel.erase()
        for block, ops in zip(blocks, uses, strict=True):
            if kernel.version < TRITON_3_8:
                _meet_before_releases(ops, block)
            PartitionLowering(rings, ops, kernel.warps).run(block)
        take_views_outside(scope)
        capture(scope)
        scope.attributes = {k: v for k, v in scope.attributes.items() if k in _TRITONS_ATTRIBUTES}
        keep_conversions_late(scope)
        marks.keep_invariants_in(scope)
        marks.forget_order(scope)
        lower_register_cap(kernel, scope)
        for block in blocks:
            _gather_constants(block)
        _swizzle_shared_buffers(kernel, scope)

    def finish(self, kernel: Kernel) -> None:
        if leftover := kernel.function.find(lc.ChannelOp):
            raise Declined(leftover[0], "this channel belongs to no ttg.warp_specialize")
        forget_numbering(kernel.function)


def _swizzle_shared_buffers(kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
    """Only now is it known in which layouts each is written and read."""
    for load in scope.find(ttg.LocalLoad):
        if gain := relay(load, kernel.version):
            kernel.remarks.applied(load, gain)
    makers = dict.fromkeys(underlying(value).op for value in scope.operands)
    for alloc in (op for op in makers if isinstance(op, ttg.LocalAlloc)):
        if gain := swizzle(Buffer(alloc, kernel.version, will_fold=True)):
            kernel.remarks.applied(alloc, gain)


def _meet_before_releases(ops: list[lc.ChannelOp], block: Block) -> None:
    """One thread frees a slot, so every warp must have finished reading it by then.

    Triton 3.6 and 3.7 leave their own barrier out if there was one since the last access to shared
    memory. Neither a wait for dots nor a load from tensor memory counts as such an access.
    """
    if any(isinstance(op, ttng.WarpGroupDotWait | ttng.TmemLoad) for op in block.collect([])):
        for release in (op for op in ops if isinstance(op, lc.Release)):
            Builder.before(release).add(builtin.Barrier)


def _gather_constants(block: Block) -> None:
    """Keeps one of each scalar constant, at the top of the partition."""
    constants = list(filter(_is_integer_constant, block.collect([])))
    for op in reversed(constants):
        block.insert(op, block.first)
    eliminate_common_subexpressions(block, _is_integer_constant)
    erase_unused(constants)


def _is_integer_constant(op: Op) -> bool:
    return isinstance(op, arith.Constant) and arith.known_integer(op.result) is not None
