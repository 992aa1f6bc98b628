"""Loops, branches, calls, and the start and end of partitions."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from layoutc.dialects import arith, builtin, cf, scf, tt, ttg
from layoutc.ir import Op, Region
from layoutc.ir.attributes import integer_value
from layoutc.ir.types import element_of
from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.interpreter import handles, run_block
from layoutc.sim.machine import Blocker, Machine, Partition, Steps
from layoutc.sim.numbers import Array, bits_of, dtype_of, shape_of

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
    if condition.shape:  # Inside a fold, which runs on all its elements at once.
        then = yield from run_block(partition, op.blocks[0])
        otherwise = yield from run_block(partition, op.blocks[-1])
        pairs = zip(map(partition.use, then), map(partition.use, otherwise), strict=True)
        return [np.where(condition, a, b) for a, b in pairs]
    blocks = op.regions[0 if condition else 1].blocks
    return (yield from run_block(partition, blocks[0])) if blocks else []


@handles(arith.Select, only_computes=True)
def _select(partition: Partition, op: arith.Select) -> list[Any]:
    """Choosing a whole value does not read it: Triton folds such a choice into a branch."""
    condition = partition[op.condition]
    if condition.shape:
        return [np.where(condition, partition[op.if_true], partition[op.if_false])]
    return [partition.values[op.if_true if condition else op.if_false]]


@handles(tt.Call)
def _call(partition: Partition, op: tt.Call) -> Steps:
    functions = partition.machine.module.find(tt.Func)
    callee = next(
        (f for f in functions if f.function_name == op.callee and f.regions[0].blocks), None
    )
    if callee is None or len(partition.calls) >= _MOST_NESTED_CALLS:
        raise unsupported(f"the call of '{op.callee}', which has no body or calls itself")
    arguments = [partition.values[value] for value in op.operands]
    outer, partition.values = partition.values, {}
    partition.calls.append(op)
    results = yield from run_region(partition, callee.regions[0], arguments)
    partition.calls.pop()
    partition.values = outer
    return results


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
    captures = [partition.values[value] for value in op.operands]
    workers = _Workers([])
    partition.meet()

    def work(worker: Partition, region: Region) -> Generator[Blocker | None, None, list[Any]]:
        yield from run_region(worker, region, captures)
        worker.meet()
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
    partition.meet()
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
    values = [partition[value] for value in op.values]
    if integer_value(op.attributes.get("hex")):
        values = [np.char.mod("%#x", bits_of(value)) for value in values]
    print(f"program {partition.machine.program}{op.prefix}", *values)


@handles(builtin.Barrier, ttg.Barrier, ttg.LocalBarrier)
def _meet(partition: Partition, op: Op) -> None:
    partition.meet()
