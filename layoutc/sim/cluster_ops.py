"""The ops of clusters, and cluster launch control."""

from __future__ import annotations

import numpy as np

from layoutc.dialects import ttng
from layoutc.ir import Op
from layoutc.sim.barrier_ops import land_later, start_copy
from layoutc.sim.buffers import View
from layoutc.sim.clusters import bytes_sent, shared_over
from layoutc.sim.faults import Fault, Unwritten
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array, dtype_of

_LATENCY, _ANSWER_BYTES = 20, 16
_DECLINED = (-1, -1, -1, 0)
"""An answer is a program's index, and whether it was taken. PTX leaves a declined one's undefined."""


@handles(ttng.ClusterArrive, ttng.ClusterWait)
def _arrive_or_wait(partition: Partition, op: ttng.ClusterArrive | ttng.ClusterWait) -> None:
    turns = partition.own_lane("cluster barrier")
    has_arrived = turns.advance() % 2 == 0
    if isinstance(op, ttng.ClusterWait) and not has_arrived:
        raise Fault(
            "deadlock", "deadlock: the cluster waits, and no cluster_arrive has come before"
        )
    if isinstance(op, ttng.ClusterArrive) and has_arrived:
        raise Fault("phase", "the cluster arrives twice, with no cluster_wait in between")
    if has_arrived:
        partition.meet()


@handles(ttng.ClusterBarrier)
def _meet(partition: Partition, op: Op) -> None:
    partition.meet()


@handles(ttng.FenceBarrierInit)
def _publish_barriers(partition: Partition, op: Op) -> None:
    """The blocks of a cluster set up their barriers together."""


@handles(ttng.AsyncSharedStore)
def _store_later(partition: Partition, op: ttng.AsyncSharedStore) -> None:
    work = start_copy(partition, op.barrier, "st.async", _LATENCY)._replace(by_threads=True)
    view: View = partition[op.destination]
    held = partition.values[op.source]
    view.write(work, held if isinstance(held, Unwritten) else partition.use(held))
    sizes = bytes_sent(op.source.type, view)
    if any(size for block, size in enumerate(sizes) if block & shared_over(partition[op.barrier])):
        message = (
            "st.async needs a barrier in the block that gets the bytes, and this one is shared"
        )
        raise Fault("invalid", message)
    land_later(partition, op.barrier, work, sizes)


def _answer(partition: Partition) -> Array:
    program = partition.machine.cancel_launch()
    return np.array((*program, 1) if program else _DECLINED, np.int32)


def _room_for_answer(view: View) -> View:
    if view.type.bytes != _ANSWER_BYTES or view.base % _ANSWER_BYTES:
        message = f"launch control answers with {_ANSWER_BYTES} aligned bytes, which {view} is not"
        raise Fault("invalid", message)
    return view


@handles(ttng.TryCancel)
def _try_cancel(partition: Partition, op: ttng.TryCancel) -> None:
    """Triton's own kernels put no proxy fence between reading an answer and asking for the next."""
    work = start_copy(partition, op.barrier, "launch control", _LATENCY)._replace(by_threads=True)
    view = _room_for_answer(partition[op.destination])
    view.write(work, _answer(partition).view(dtype_of(view.type.element)))
    land_later(partition, op.barrier, work, _ANSWER_BYTES)


@handles(ttng.TryCancelSync)
def _try_cancel_now(partition: Partition, op: ttng.TryCancelSync) -> list[Array]:
    return [_answer(partition).view(dtype_of(op.result.type))]


@handles(ttng.LoadAnswer)
def _load_answer(partition: Partition, op: ttng.LoadAnswer) -> list[Array]:
    held = _room_for_answer(partition[op.source]).load(partition.access())
    return [held if isinstance(held, Unwritten) else held.reshape(-1).view(np.int32)]


@handles(ttng.IsCanceled, only_computes=True)
def _is_canceled(partition: Partition, op: ttng.IsCanceled) -> list[Array]:
    return [partition[op.answer][-1] != 0]


@handles(ttng.CanceledProgramId, only_computes=True)
def _canceled_program(partition: Partition, op: ttng.CanceledProgramId) -> list[Array]:
    return [partition[op.answer]["xyz".index(op.axis)]]
