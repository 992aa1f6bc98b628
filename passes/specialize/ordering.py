"""Keeps a program's own global accesses in order, where other threads or partitions now make them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from layoutc.analysis.effects import writes_global
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import lc, scf, tt
from layoutc.ir import Block, Builder, Op

from ..barriers import insert_barriers
from . import marks
from .dependences import Dependences
from .pipeliner import prefetched_loads
from .slices import partitions_of
from .stage import DEFAULT, Kernel, Stage
from .wiring import PartitionBuilder, Wiring

_BY_THREADS = tt.Load | tt.Store | tt.Atomic


@dataclass(frozen=True)
class OrderAccesses(Stage, name="order-accesses"):
    """Puts a barrier between two accesses through pointers that may overlap, if one of them writes.

        tt.store %row, %x            tt.store %row, %x
                               ->    gpu.barrier
        %y = tt.load %same           %y = tt.load %same

    It does so throughout a specialized kernel. Triton pipelines no loop that has a barrier, so such
    a loop gets none unless its elements have gone to other threads.
    """

    def rewrite(self, kernel: Kernel) -> None:
        function, scopes = kernel.function, kernel.split_scopes()
        for scope in scopes:
            for block in (region.blocks[0] for region in scope.regions):
                ops = block.collect([])
                is_ordered = partial(_by_threads_in_order, Dependences.within(scope, ops))
                insert_barriers([block], is_ordered, marks.loops_over_programs(ops))
        is_relaid = marks.RELAID in function.attributes
        if not scopes and not is_relaid:
            return
        # The loads of a loop that is still marked could not run ahead of a barrier either.
        spared = {o for loop in marks.marked_loops(function) for o in (loop, *loops_around(loop))}
        if not spared:
            function.attributes.pop(marks.RELAID, None)
        if not is_relaid:
            loops = marks.pipelined_loops(function, kernel.module.num_stages)
            spared.update(o for o in loops if prefetched_loads(o) or marks.requested_stages(o))
        is_ordered = partial(_by_threads_in_order, Dependences(function.walk(), disjoint=False))
        insert_barriers(function.regions[0].blocks, is_ordered, spared=spared)


def _by_threads_in_order(dependences: Dependences, first: Op, second: Op) -> bool:
    """Triton's lowering of a TMA copy has a barrier of its own."""
    by_threads = isinstance(first, _BY_THREADS) and isinstance(second, _BY_THREADS)
    writes = writes_global(first) or writes_global(second)
    return by_threads and writes and dependences.may_overlap(first, second)


def await_workers_loads(wiring: Wiring[lc.Scope]) -> None:
    """A worker repeats small loads, such as of a flag. No write may overtake one that it overlaps."""
    scope = wiring.scope
    dependences = Dependences.within(scope)
    awaited: set[tuple[Op, int, Block]] = set()
    for write in dependences.writes:
        places: dict[tuple[Op, int], None] = {}
        for load in (op for op in dependences.accesses if isinstance(op, tt.Load)):
            workers = [index for index in partitions_of(load) if index != DEFAULT]
            if not workers or not dependences.may_follow(load, write):
                continue
            holder = next(o for o in (write, *write.ancestors()) if _is_beside(o, load))
            assert holder.block is not None
            for worker in workers:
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
        loads = (op for op in dependences.accesses if op.parent is loop)
        passing = [
            op for op in loads if any(dependences.is_passed(w, op) for w in dependences.writes)
        ]
        for worker in sorted({index for op in passing for index in partitions_of(op)} - {DEFAULT}):
            _signal(wiring, "written", worker, passing[0], loop.body.terminator)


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
    ops = list(holder.block)
    return ops.index(load.ancestor_in(holder.block) or holder) < ops.index(holder)
