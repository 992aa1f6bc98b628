"""mbarriers and fences."""

from __future__ import annotations

from layoutc.ir import (
    Access,
    BufferType,
    MemoryOp,
    Op,
    boolean,
    flag,
    integer,
    operand,
    operand_list,
    optional_operand,
)
from layoutc.ir.types import I1, I32, I64
from layoutc.layouts import SwizzledShared

BARRIER = BufferType((1,), I64, SwizzledShared(1, 1, 1, (0,)), mutable=True)


class BarrierOp(MemoryOp):
    syntax = "$barrier attr-dict `:` type($barrier)"
    barrier = operand(BufferType, Access.UPDATE)


class InitBarrier(BarrierOp, name="ttng.init_barrier"):
    syntax = "$barrier `,` $count attr-dict `:` type($barrier)"
    count = integer("count")


class InvalBarrier(BarrierOp, name="ttng.inval_barrier"):
    pass


class BarrierExpect(BarrierOp, name="ttng.barrier_expect"):
    """Arrives once, and makes the phase wait for `size` more bytes as well."""

    syntax = "$barrier `,` $size attr-dict `,` $predicate `:` type($barrier)"
    predicate = operand(I1)
    size = integer("size")


class ArriveBarrier(BarrierOp, name="ttng.arrive_barrier"):
    syntax = "$barrier `,` $count (`,` $predicate)? attr-dict `:` type($barrier)"
    predicate = optional_operand(I1)
    count = integer("count")
    multicast = integer("multicastCTA", 0)
    """Each block also arrives at those whose numbers differ from its own only in these bits."""


class WaitBarrier(BarrierOp, name="ttng.wait_barrier"):
    """Blocks while the barrier's phase has this parity."""

    syntax = (
        "$barrier `,` $parity (`,` $predicate)? (`deps` $kept_alive)? attr-dict "
        "`:` type($barrier) (`,` type($kept_alive))?"
    )
    parity = operand(I32)
    predicate = optional_operand(I1)
    kept_alive = operand_list(BufferType)


class AsyncCopyArrive(BarrierOp, name="ttng.async_copy_mbarrier_arrive"):
    """Each thread arrives once its `cp.async`s are done, having first raised the count by one."""

    keeps_count = flag("noIncrement")


class FenceAsyncShared(Op, name="ttng.fence_async_shared"):
    """Orders ordinary accesses to shared memory before those of TMA and the tensor core."""

    syntax = "attr-dict"
    cluster = boolean("bCluster", None)
