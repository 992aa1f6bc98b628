"""The ops on mbarriers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from layoutc.analysis.dataflow import underlying
from layoutc.dialects import ttng
from layoutc.ir import AnyValue, Op
from layoutc.sim.barriers import Barrier
from layoutc.sim.buffers import View
from layoutc.sim.clocks import Access
from layoutc.sim.clusters import arrivals_per_op, bytes_by_barrier
from layoutc.sim.faults import Fault
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Machine, Partition, Steps


def barrier_at(partition: Partition, value: AnyValue) -> Barrier:
    view: View = partition[value]
    view.check_slot()
    barrier = partition.machine.barriers.get((view.memory, view.base))
    if barrier is None:
        raise Fault("uninitialized", f"the barrier in {view} is not initialized, or no longer")
    if not partition.clock.knows(barrier.created):
        message = f"race on {barrier.name}: nothing orders this use after its initialization"
        raise Fault("race", message, (barrier.created.actor, "the initialization is"))
    return barrier


def arrive_later(partition: Partition, barrier: Barrier, work: Access, arrivals: int) -> None:
    """Arrives once `work`, and everything before it in its lane, is done."""

    def arrive() -> None:
        barrier.in_flight.remove(work.event)
        barrier.check_in_phase(work.clock, work.event.actor)
        barrier.signal(work.event, work.clock, arrivals)

    barrier.in_flight.append(work.event)
    partition.machine.later(work.event.lane, arrive)


def start_copy(partition: Partition, value: AnyValue, track: str, duration: int) -> Access:
    """Work that will report its bytes to a barrier."""
    barrier = barrier_at(partition, value)
    barrier.check_in_phase(partition.clock, partition.actor)
    return partition.issue(barrier.copies, track, duration)


def land_later(
    partition: Partition, value: AnyValue, work: Access, by_block: int | Sequence[int]
) -> None:
    barrier = barrier_at(partition, value)
    landed = [-size for size in bytes_by_barrier(partition[value], by_block)]

    def land() -> None:
        barrier.in_flight.remove(work.event)
        barrier.signal(work.event, work.clock, bytes_=landed)

    barrier.in_flight.append(work.event)
    partition.machine.later(object(), land)


def _retire(partition: Partition, view: View) -> None:
    barrier = partition.machine.barriers.pop((view.memory, view.base), None)
    if barrier is None:
        return
    for event in barrier.unfinished(partition.clock):
        message = f"race on {barrier.name}: it is invalidated or set up anew while in use"
        fault = Fault("race", message, (event.actor, "the use is"))
        # Triton leaves an arrival from the tensor core behind in many Blackwell kernels. That is
        # undefined by PTX, but changes no result unless the memory is reused at once.
        is_queued = isinstance(event.actor.op, ttng.QueuedMma | ttng.Commit | ttng.TmemCopy)
        if not is_queued or isinstance(partition.op, ttng.InitBarrier):
            raise fault
        partition.machine.warn(fault, partition.actor)


@handles(ttng.InitBarrier)
def _initialize(partition: Partition, op: ttng.InitBarrier) -> None:
    view: View = partition[op.barrier]
    view.check_slot()
    _retire(partition, view)
    name = str(view).replace("buffer", "barrier", 1)
    if op.count < 1:
        raise Fault("invalid", f"{name} needs a count of 1 or more")
    copies = partition.machine.lane(f"copies to {id(view.memory)}+{view.base}")
    partition.machine.barriers[view.memory, view.base] = Barrier(
        name, op.count * arrivals_per_op(view), partition.event(), copies
    )


@handles(ttng.InvalBarrier)
def _invalidate(partition: Partition, op: ttng.InvalBarrier) -> None:
    barrier_at(partition, op.barrier)
    _retire(partition, partition[op.barrier])


@handles(ttng.ArriveBarrier, ttng.BarrierExpect)
def _arrive(partition: Partition, op: ttng.ArriveBarrier | ttng.BarrierExpect) -> None:
    if partition.holds(op.predicate):
        barrier = barrier_at(partition, op.barrier)
        barrier.check_in_phase(partition.clock, partition.actor)
        view: View = partition[op.barrier]
        arrivals, sizes = arrivals_per_op(view), []
        if isinstance(op, ttng.BarrierExpect):
            sizes = bytes_by_barrier(view, op.size)
        else:
            arrivals *= op.count << op.multicast.bit_count()
        barrier.signal(partition.event(), partition.clock, arrivals, sizes)


@dataclass
class _Phase:
    barrier: Barrier
    view: View
    parity: int

    def is_over(self) -> bool:
        return self.barrier.lets_through(self.parity)

    def explain(self, machine: Machine) -> str:
        names = [p.name for p in machine.partitions if self._may_be_signalled_by(p)]
        who = " or ".join(names) or "nobody that is still running"
        barrier = f"{self.barrier.name} with parity {self.parity}"
        return f"waits for {who}, on {barrier} ({self.barrier.describe()})"

    def _may_be_signalled_by(self, partition: Partition) -> bool:
        ops = (op for block in partition.code.blocks for op in block.collect([]))
        roots = (partition.values.get(underlying(value)) for op in ops for value in _signalled(op))
        return any(isinstance(root, View) and root.memory is self.view.memory for root in roots)


def _signalled(op: Op) -> list[AnyValue]:
    if isinstance(op, ttng.InitBarrier | ttng.InvalBarrier | ttng.WaitBarrier):
        return []
    return list(filter(None, [getattr(op, "barrier", None), *getattr(op, "barriers", ())]))


@handles(ttng.WaitBarrier)
def _wait(partition: Partition, op: ttng.WaitBarrier) -> Steps:
    if partition.holds(op.predicate):
        barrier = barrier_at(partition, op.barrier)
        partition.machine.report.barrier_waits += 1
        yield _Phase(barrier, partition[op.barrier], int(partition[op.parity]))
        start = partition.clock.time
        barrier.observe(partition.event(), partition.clock)
        partition.trace(partition.name, start, partition.clock.time, f"wait for {barrier.name}")
    return []
