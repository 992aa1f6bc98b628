"""`--overlap-reads`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import underlying
from layoutc.dialects import lc, ttg, ttng
from layoutc.heuristics import BULK_LOAD_BYTES
from layoutc.ir import Builder, Effects, Op
from layoutc.rewrite.code_motion import hoist_after

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form
from .overlap_dots import make_asynchronous, may_be_asynchronous, wait_for_dots


@dataclass(frozen=True)
class OverlapReads(Step[ttg.WarpSpecialize], name="overlap-reads"):
    """Reads scales and other small operands from their slot while the dot before them runs.

    ```mlir
    %product = ttng.warp_group_dot %slot#0, %slot#1, ...
    %scales = ttg.local_load %slot#2
    ```
    becomes
    ```mlir
    %running = ttng.warp_group_dot %slot#0, %slot#1, ... {isAsync = true}
    %scales = ttg.local_load %slot#2
    %product = ttng.warp_group_dot_wait %running {pendings = 0 : i32}
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return any(map(reads_small_operand, scope.find(ttg.LocalLoad)))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for read in scope.find(ttg.LocalLoad):
            if reads_small_operand(read) and (stall := _stall_before(read)):
                assert stall.previous is not None
                hoist_after(read, stall.previous)


def reads_small_operand(read: ttg.LocalLoad) -> bool:
    slot = underlying(read.source)
    return isinstance(slot.op, lc.Wait) and read.source.type.bytes < BULK_LOAD_BYTES


def _stall_before(read: ttg.LocalLoad) -> Op | None:
    """The last wait for a dot, if nothing but arithmetic lies between. A dot without one gets it."""
    op = read.previous
    while op is not None and (op.effects is Effects.NONE or isinstance(op, lc.Release)):
        op = op.previous
    if isinstance(op, ttng.WarpGroupDot) and may_be_asynchronous(op):
        make_asynchronous(op)
        return wait_for_dots(Builder.after(op), [op.result], 0, list(op.result.uses))
    return op if isinstance(op, ttng.WarpGroupDotWait) else None
