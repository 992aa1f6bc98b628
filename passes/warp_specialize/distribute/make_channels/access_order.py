"""Signals that keep a worker's loads in order with the writes of the kernel's own warps."""

from __future__ import annotations

from layoutc.analysis.control_flow import precedes
from layoutc.analysis.dependences import Dependences
from layoutc.dialects import lc, scf, tt
from layoutc.dialects.interfaces import LoadOp
from layoutc.dialects.lc import DEFAULT
from layoutc.ir import Block, Builder, Op

from ...channel_builder import PartitionBuilder, Wiring
from ...partition_slices import partitions_of


def await_workers_loads(wiring: Wiring[lc.Scope]) -> None:
    """A worker repeats small loads, such as of a flag. No write may overtake one that it overlaps."""
    scope = wiring.scope
    dependences = Dependences.within(scope)
    awaited: set[tuple[Op, int, Block]] = set()
    loads = [op for op in dependences.accesses if isinstance(op, tt.Load) and _workers_of(op)]
    for write in dependences.writes:
        places: dict[tuple[Op, int], None] = {}
        for load in (load for load in loads if dependences.may_follow(load, write)):
            holder = next(o for o in (write, *write.ancestors()) if _is_beside(o, load))
            assert holder.block is not None
            for worker in _workers_of(load):
                key = load, worker, holder.block
                if key not in awaited:
                    places[holder, worker] = None
                if _comes_before(load, holder):
                    awaited.add(key)
        for holder, worker in places:
            _signal(wiring, "loaded", worker, holder, holder)


def limit_prefetching(wiring: Wiring[lc.Scope]) -> None:
    """A load may pass no more trips' writes than under Triton: a free slot alone allows one more."""
    dependences = Dependences.within(wiring.scope)
    for loop in wiring.scope.find(scf.For):
        loads = (op for op in loop.body if isinstance(op, LoadOp))
        passing = [
            op for op in loads if any(dependences.is_passed(w, op) for w in dependences.rivals(op))
        ]
        for worker in sorted({index for op in passing for index in _workers_of(op)}):
            _signal(wiring, "written", worker, passing[0], loop.body.terminator)


def _workers_of(op: Op) -> list[int]:
    return [index for index in partitions_of(op) if index != DEFAULT]


def _signal(wiring: Wiring[lc.Scope], name: str, worker: int, sent: Op, taken: Op) -> None:
    """The worker signals before `sent`, and may be as many signals ahead as the scope has stages."""
    channel = wiring.declare(name, wiring.scope.stages, [], sent)
    for partition, place, enter, leave in (
        (worker, sent, lc.Acquire, lc.Publish),
        (DEFAULT, taken, lc.Wait, lc.Release),
    ):
        builder = PartitionBuilder(Builder.before(place), partition)
        builder.enter(enter, channel)
        builder.leave(leave, channel)


def _is_beside(op: Op, load: Op) -> bool:
    return op.block is not None and load.ancestor_in(op.block) is not None


def _comes_before(load: Op, holder: Op) -> bool:
    assert holder.block is not None
    return precedes(load.ancestor_in(holder.block) or holder, holder)
