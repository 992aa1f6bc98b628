"""The tensor core: Hopper's `wgmma`, and Blackwell's in-order queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from layoutc.dialects import ttng
from layoutc.ir import AnyValue
from layoutc.sim import numbers
from layoutc.sim.barrier_ops import arrive_later, barrier_at
from layoutc.sim.buffers import View
from layoutc.sim.clocks import Access
from layoutc.sim.clusters import commit_arrivals
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import InFlight, Partition
from layoutc.sim.numbers import Array
from layoutc.target import WARP_GROUP

_DOTS, _QUEUE = "wgmma", "tcgen05"
_PRODUCTS_PER_TICK = 1 << 17


def _duration(op: ttng.WarpGroupDot | ttng.QueuedMma) -> int:
    return 1 + op.a.type.size * op.b.type.shape[-1] // _PRODUCTS_PER_TICK


@handles(ttng.WarpGroupDot)
def _dot(partition: Partition, op: ttng.WarpGroupDot) -> list[Any]:
    work = partition.issue(
        partition.own_lane(_DOTS, WARP_GROUP), _DOTS, _duration(op), in_order=True
    )
    a, b = (x.read(work) if isinstance(x, View) else x for x in (partition[op.a], partition[op.b]))
    if partition.holds(op.use_c):
        c = partition.values[op.c]
        c = c.value if isinstance(c, InFlight) else partition.use(c)
    else:
        c = np.zeros(numbers.shape_of(op.c.type), numbers.dtype_of(op.c.type))
    total = numbers.multiply(a, b, c, tf32=True)
    partition.close_group(_DOTS)
    if op.is_async:
        return [InFlight(total, work.event)]
    partition.wait_for_groups(_DOTS, 0)
    return [total]


@handles(ttng.WarpGroupDotWait)
def _dot_wait(partition: Partition, op: ttng.WarpGroupDotWait) -> list[Any]:
    partition.wait_for_groups(_DOTS, op.pending)
    return [partition.values[value] for value in op.operands]


def _enqueue(partition: Partition, duration: int) -> Access:
    return partition.issue(partition.own_lane(_QUEUE), _QUEUE, duration, in_order=True)


def _commit(
    partition: Partition,
    barrier: AnyValue,
    predicate: AnyValue | None,
    multicast: Sequence[AnyValue] = (),
) -> None:
    if partition.holds(predicate):
        arrivals = commit_arrivals(partition.op, [partition[buffer] for buffer in multicast])
        arrive_later(partition, barrier_at(partition, barrier), _enqueue(partition, 0), arrivals)


def _scaled_operands(
    partition: Partition, op: ttng.ScaledMma, work: Access, a: Array, b: Array
) -> list[Array]:
    """A 4-bit operand is packed along K, unless it has only half the accumulator's rows or columns."""
    rows, columns = op.accumulator.type.shape
    a_scale, b_scale = (partition[scale].read(work) for scale in (op.a_scale, op.b_scale))
    return [
        numbers.scaled_operand(a, op.a_format, int(a.shape[0] == rows), a_scale, depth=1),
        numbers.scaled_operand(b, op.b_format, int(b.shape[1] != columns), b_scale, depth=0),
    ]


@handles(ttng.Mma, ttng.ScaledMma)
def _mma(partition: Partition, op: ttng.QueuedMma) -> None:
    if not partition.holds(op.predicate):
        return
    work = _enqueue(partition, _duration(op))
    a, b = partition[op.a].read(work), partition[op.b].read(work)
    if isinstance(op, ttng.ScaledMma):
        a, b = _scaled_operands(partition, op, work, a, b)
    accumulator: View = partition[op.accumulator]
    if partition.holds(op.accumulate):
        c = accumulator.read(work)
    else:
        c = np.zeros(accumulator.type.shape, numbers.dtype_of(accumulator.type.element))
    unsigned = isinstance(op, ttng.Mma) and op.is_unsigned
    accumulator.write(work, numbers.multiply(a, b, c, tf32=True, unsigned=unsigned))
    for barrier, predicate in zip(op.barriers, op.barrier_predicates, strict=True):
        _commit(partition, barrier, predicate, (op.a, op.b) if op.multicast else ())
    if not op.is_async:
        partition.machine.flush(work.event.lane)
        partition.close_group(_QUEUE)
        partition.wait_for_groups(_QUEUE, 0)


@handles(ttng.Commit)
def _commit_op(partition: Partition, op: ttng.Commit) -> None:
    _commit(partition, op.barrier, op.predicate, op.buffers)


@handles(ttng.TmemCopy)
def _copy(partition: Partition, op: ttng.TmemCopy) -> None:
    work = _enqueue(partition, 1)
    partition[op.destination].write(work, partition[op.source].read(work))
    if op.barrier:
        _commit(partition, op.barrier, None)
