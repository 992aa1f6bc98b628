"""`tt.gather`, whose result for an index out of range is a fault only once it is stored.

On the chip, such an index wraps if the gather stays within a warp, and else reads beyond a buffer
in shared memory. Kernels do compute such elements and then mask them away.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from layoutc.dialects import arith, tt, ttg
from layoutc.ir import AnyValue, Op
from layoutc.sim.arithmetic import RULES
from layoutc.sim.faults import Actor, Fault
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition
from layoutc.sim.numbers import Array

_HIDE_NOTHING = arith.Cast, ttg.ConvertLayout, arith.AddF, arith.SubF, arith.AddI, arith.SubI


def _sure_stores(partition: Partition, gather: tt.Gather) -> Iterator[tuple[Op, Array]]:
    """The stores in its block that take its result, each with its mask, where that is known now."""
    derived: set[AnyValue] = {gather.result}
    ahead: dict[AnyValue, Array] = {gather.result: None}

    def foreseen(value: AnyValue) -> Array:
        held = ahead[value] if value in ahead else partition.values[value]
        return held if isinstance(held, np.ndarray | np.generic) else None

    op = gather.next
    while op is not None:
        if isinstance(op, tt.Store) and op.value in derived:
            mask = foreseen(op.mask) if op.mask else True
            yield op, False if mask is None else mask
        if isinstance(op, _HIDE_NOTHING) and derived.intersection(op.operands):
            derived.update(op.results)
        operands = [foreseen(value) for value in op.operands]
        ahead.update(dict.fromkeys(op.results))
        if op.name in RULES and len(op.results) == 1 and all(x is not None for x in operands):
            ahead[op.results[0]] = RULES[op.name](op, *operands)
        op = op.next


@handles(tt.Gather, only_computes=True)
def _gather(partition: Partition, op: tt.Gather) -> list[Array]:
    source, indices = partition[op.source], partition[op.indices].astype(np.int64)
    extent = source.shape[op.axis]
    outside = (indices < 0) | (indices >= extent)
    for store, mask in _sure_stores(partition, op) if outside.any() else ():
        if (stored := indices[outside & mask]).size:
            message = f"a gather's index {stored[0]} is out of range for an axis of {extent}"
            raise Fault("out-of-bounds", message, (Actor(partition.name, store), "the store is"))
    return [np.take_along_axis(source, indices % extent, op.axis)]
