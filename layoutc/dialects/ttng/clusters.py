"""The blocks of a cluster, and cluster launch control. All effects are taken as unknown."""

from __future__ import annotations

from layoutc.ir import (
    Access,
    BufferType,
    IntegerType,
    Op,
    TensorType,
    keyword,
    operand,
    single_result,
)
from layoutc.ir.types import I1, I32

_ANSWER = IntegerType(128)


class ClusterArrive(Op, name="ttng.cluster_arrive"):
    syntax = "attr-dict"


class ClusterWait(Op, name="ttng.cluster_wait"):
    """Blocks until every thread of the cluster has arrived."""

    syntax = "attr-dict"


class ClusterBarrier(Op, name="ttng.cluster_barrier"):
    """Arrives and waits."""

    syntax = "attr-dict"


class FenceBarrierInit(Op, name="ttng.fence_mbarrier_init_release_cluster"):
    syntax = "attr-dict"


class AsyncSharedStore(Op, name="ttng.async_shared_store"):
    """`st.async`: the bytes count on the barrier of the block that gets them."""

    syntax = (
        "$source `,` $destination `,` $barrier attr-dict "
        "`:` type($source) `->` type($destination) `,` type($barrier)"
    )
    source = operand(TensorType)
    destination = operand(BufferType, Access.WRITE)
    barrier = operand(BufferType, Access.UPDATE)


class TryCancel(Op, name="ttng.clc_try_cancel"):
    """Asks to take over a program that has not started. The answer is 16 bytes, sent later."""

    syntax = "$destination `,` $barrier attr-dict `:` type(operands)"
    destination = operand(BufferType, Access.WRITE)
    barrier = operand(BufferType, Access.UPDATE)


class TryCancelSync(Op, name="ttng.clc_try_cancel_sync"):
    """The same, before Triton has given it a buffer and a barrier."""

    syntax = "attr-dict `:` type($result)"
    result = single_result(TensorType)


class LoadAnswer(Op, name="ttng.clc_load_result"):
    syntax = "$source attr-dict `:` type($source) `->` type($result)"
    source = operand(BufferType, Access.READ)
    result = single_result(_ANSWER)


class IsCanceled(Op, name="ttng.clc_is_canceled"):
    syntax = "$answer attr-dict `:` type($answer) `->` type($result)"
    answer = operand(_ANSWER)
    result = single_result(I1)


class CanceledProgramId(Op, name="ttng.clc_get_program_id"):
    syntax = "$answer `,` $axis attr-dict `:` type($answer) `->` type($result)"
    answer = operand(_ANSWER)
    result = single_result(I32)
    axis = keyword("dim", "x y z")
