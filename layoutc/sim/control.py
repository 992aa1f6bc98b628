"""Loops, branches, calls, reductions, and the start and end of partitions."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from layoutc.dialects import arith, builtin, cf, scf, tt, ttg
from layoutc.ir import Op, Region
from layoutc.ir.types import element_of
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.interpreter import handles, run_block
from layoutc.sim.machine import Blocker, Machine, Partition, Steps
from layoutc.sim.numbers import Array, bits_of, dtype_of, shape_of

_MOST_IDLE_TRIPS = 10_000
_MOST_NESTED_CALLS = 32


def run_region(partition: Partition, region: Region, arguments: Sequence[Any] = ()) -> Steps:
    block = region.blocks[0]
    while True:
        results = yield from run_block(partition, block, arguments)
        jump = block.terminator
        if not isinstance(jump, cf.Jump):
            return results
        taken = int(isinstance(jump, cf.ConditionalBranch) and not partition[jump.condition])
        block, arguments = jump.successors[taken], [partition.values[v] for v in jump.passed[taken]]


@handles(scf.For)
def _for(partition: Partition, op: scf.For) -> Steps:
    bounds = [partition[value] for value in (op.lower, op.upper, op.step)]
    lower, upper, step = (int(bits_of(bound) if op.is_unsigned else bound) for bound in bounds)
    if step <= 0 and lower < upper:
        raise Fault("invalid", f"the loop never ends: its step is {step}")
    carried: Sequence[Any] = [partition.values[value] for value in op.initial]
    for counter in range(lower, upper, max(step, 1)):
        typed = np.array(counter).astype(bounds[0].dtype)[()]
        carried = yield from run_block(partition, op.body, [typed, *carried])
    return carried


@handles(scf.If)
def _if(partition: Partition, op: scf.If) -> Steps:
    condition = partition[op.condition]
    if condition.shape:  # Inside a reduction, which runs on all its pairs at once.
        then = yield from run_block(partition, op.blocks[0])
        otherwise = yield from run_block(partition, op.blocks[-1])
        return [np.where(condition, a, b) for a, b in zip(then, otherwise, strict=True)]
    blocks = op.regions[0 if condition else 1].blocks
    return (yield from run_block(partition, blocks[0])) if blocks else []


@handles(arith.Select)
def _select(partition: Partition, op: arith.Select) -> list[Any]:
    """Choosing a whole value does not read it: Triton folds such a choice into a branch."""
    condition = partition[op.condition]
    if condition.shape:
        return [np.where(condition, partition[op.if_true], partition[op.if_false])]
    return [partition.values[op.if_true if condition else op.if_false]]


@handles(scf.While)
def _while(partition: Partition, op: scf.While) -> Steps:
    carried: Sequence[Any] = [partition.values[value] for value in op.operands]
    idle = 0
    while True:
        goes_on, *passed = yield from run_region(partition, op.regions[0], carried)
        if not goes_on:
            return passed
        before, carried = carried, (yield from run_region(partition, op.regions[1], passed))
        idle = idle + 1 if all(map(np.array_equal, before, carried)) else 0
        if idle > _MOST_IDLE_TRIPS:
            partition.op = op
            raise Fault("deadlock", "deadlock: the loop spins, and programs are run one at a time")


@handles(tt.Call)
def _call(partition: Partition, op: tt.Call) -> Steps:
    functions = partition.machine.module.find(tt.Func)
    callee = next(
        (f for f in functions if f.function_name == op.callee and f.regions[0].blocks), None
    )
    if callee is None or partition.calls >= _MOST_NESTED_CALLS:
        raise unsupported(f"the call of '{op.callee}', which has no body or calls itself")
    arguments = [partition[value] for value in op.operands]
    outer, partition.values = partition.values, {}
    partition.calls += 1
    results = yield from run_region(partition, callee.regions[0], arguments)
    partition.calls -= 1
    partition.values = outer
    return results


def _combine(
    partition: Partition, op: tt.Fold, left: Sequence[Array], right: Sequence[Array]
) -> Steps:
    results = yield from run_block(partition, op.body, [*left, *right])
    return [np.broadcast_to(result, left[0].shape) for result in results]


@handles(tt.Reduce)
def _reduce(partition: Partition, op: tt.Reduce) -> Steps:
    """Combines neighbours, as a tree: the function need be associative, but not commutative."""
    rows: Sequence[Array] = [np.moveaxis(partition[value], op.axis, 0) for value in op.sources]
    while len(rows[0]) > 1:
        paired = len(rows[0]) // 2 * 2
        sums = yield from _combine(
            partition, op, [r[:paired:2] for r in rows], [r[1:paired:2] for r in rows]
        )
        rows = [
            np.concatenate([total, row[paired:]]) for total, row in zip(sums, rows, strict=True)
        ]
    return [row[0] for row in rows]


@handles(tt.Scan)
def _scan(partition: Partition, op: tt.Scan) -> Steps:
    direction = -1 if op.reverse else 1
    rows = [np.moveaxis(partition[value], op.axis, 0)[::direction] for value in op.sources]
    reach = 1
    while reach < len(rows[0]):
        sums = yield from _combine(
            partition, op, [r[:-reach] for r in rows], [r[reach:] for r in rows]
        )
        rows = [np.concatenate([row[:reach], total]) for row, total in zip(rows, sums, strict=True)]
        reach *= 2
    return [np.moveaxis(row[::direction], 0, op.axis) for row in rows]


@dataclass
class _Workers:
    running: list[Partition]

    def is_over(self) -> bool:
        return not self.running

    def explain(self, machine: Machine) -> str:
        return f"waits for {' and '.join(worker.name for worker in self.running)} to end"


@handles(ttg.WarpSpecialize)
def _specialize(partition: Partition, op: ttg.WarpSpecialize) -> Steps:
    """Entry and exit order everything that threads do, but not the work that is in flight."""
    machine = partition.machine
    machine.is_concurrent = True
    captures = [partition[value] for value in op.operands]
    workers = _Workers([])

    def work(worker: Partition, region: Region) -> Generator[Blocker | None, None, list[Any]]:
        yield from run_region(worker, region, captures)
        workers.running.remove(worker)
        return []

    for index, (region, warps) in enumerate(zip(op.workers, op.worker_warps, strict=True)):
        worker = Partition(machine, f"partition{index}", warps, region)
        worker.clock = partition.clock.copy()
        workers.running.append(worker)
        machine.start(worker, work(worker, region))
    started = list(workers.running)
    whole, partition.code = partition.code, op.regions[0]
    results = yield from run_region(partition, op.regions[0])
    partition.op = op
    yield workers
    partition.code = whole
    for worker in started:
        partition.clock.join(worker.clock)
    return results


@handles(tt.ProgramId, tt.NumPrograms)
def _grid(partition: Partition, op: tt.ProgramId | tt.NumPrograms) -> list[Array]:
    machine = partition.machine
    axes = machine.program if isinstance(op, tt.ProgramId) else machine.grid
    return [np.int32(axes["xyz".index(op.axis)])]


@handles(builtin.Poison)
def _poison(partition: Partition, op: builtin.Poison) -> list[Any]:
    type_ = op.result.type
    return [np.zeros(shape_of(type_), dtype_of(type_)) if element_of(type_).bits else None]


@handles(tt.Assert)
def _assert(partition: Partition, op: tt.Assert) -> None:
    if not np.all(partition[op.condition]):
        raise Fault("assertion", f"device assertion failed: {op.message!r}")


@handles(tt.Print)
def _print(partition: Partition, op: tt.Print) -> None:
    print(f"program {partition.machine.program}{op.prefix}", *(partition[v] for v in op.values))


@handles(builtin.Barrier, ttg.Barrier)
def _meet(partition: Partition, op: Op) -> None:
    """A partition's warps act as one already."""
