"""What plain Triton would make of a loop on Hopper, and whether a plan would do better.

Each rule names a cause that was measured. `docs/hopper.md` says on which kernels.
"""

from __future__ import annotations

from typing import NamedTuple

from layoutc.analysis.cost_model import (
    chains_dots,
    copies_an_operand,
    instructions_per_trip,
    turned_loads,
    waits_for_registers,
)
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import writes_global
from layoutc.analysis.kernel import innermost_loops, loops_around
from layoutc.analysis.prefetchable_loads import bulk_loads, is_small_operand, tile_loads
from layoutc.analysis.resources.loop_buffers import bytes_of, pipeline_usage, ring_usage, tile_bytes
from layoutc.analysis.resources.occupancy import (
    consumer_share,
    even_share,
    resident_programs,
    shared_bytes_for,
)
from layoutc.analysis.resources.registers import (
    CONSUMER_REGISTERS,
    instruction_registers,
    needed_registers,
)
from layoutc.analysis.triton_pipeliner import prefetched_loads, stages_of
from layoutc.analysis.views import chains_from, trace
from layoutc.dialects import scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoadOp
from layoutc.dialects.scope_plan import Baseline
from layoutc.heuristics import DISPENSABLE_REGISTERS, LONGEST_TRIP, MOST_RESIDENT_PROGRAMS
from layoutc.ir import Module, Op
from layoutc.target import WARP_GROUP, WGMMA_ROWS, Target, TritonVersion

_PREFETCHED = "Triton prefetches its tiles, and"


def baseline_of(function: tt.Func, module: Module, target: Target) -> Baseline:
    """A program holds the registers and the memory of its greediest loop throughout."""
    loops = [loop for loop in innermost_loops(function) if loop.find(ttng.WarpGroupDot)]
    operands = {loop: _operand_loads(loop) for loop in loops}
    stages = [_stages(module, loop, operands[loop]) for loop in loops]
    stored = [op.source.type for op in function.find(tt.DescriptorStore) if loops_around(op)]
    shared = max(pipeline_usage(*pair, stored).data for pair in zip(loops, stages, strict=True))
    warps = ttg.warp_count(loops[0]) or WARP_GROUP
    most = min(target.thread_registers, even_share(target, warps))
    needed = needed_registers(function, module.version)
    # Its threads also hold addresses. To count too few of those only favours Triton.
    programs = resident_programs(target, shared, warps, min(needed + target.register_step, most))
    programs = min(programs, MOST_RESIDENT_PROGRAMS)
    by_pointers = any(isinstance(op, tt.Load) for loads in operands.values() for op in loads)
    copies = any(map(copies_an_operand, loops))
    turns = max(stages) > 1 and any(turned_loads(loop, module.version) for loop in loops)
    may_gain = (by_pointers or all(map(chains_dots, loops))) and not copies
    is_crowded = may_gain and programs * warps > 2 * WARP_GROUP
    return Baseline(
        programs=programs,
        warps=warps,
        prefetches=max(stages) > 1,
        by_pointers=by_pointers,
        copies=copies,
        turns=turns or None,
        spills=needed > most,
        is_crowded=is_crowded and _has_room_for_loaders(function, target, programs, warps, needed),
    )


def _has_room_for_loaders(
    function: tt.Func, target: Target, programs: int, warps: int, needed: int
) -> bool:
    """If they keep the fewest registers, and their rings have two slots."""
    start = even_share(target, warps + WARP_GROUP, programs)
    share = consumer_share(target, start, warps, WARP_GROUP, target.fewest_registers)
    if share < needed - DISPENSABLE_REGISTERS or start < instruction_registers(function):
        return False
    if any(map(is_small_operand, tile_loads(function))):  # Those take a loader of four warps.
        return False
    loops = innermost_loops(function)
    return all(ring_usage(loop, 2).total <= shared_bytes_for(target, programs) for loop in loops)


def _stages(module: Module, loop: scf.For, operands: list[Op]) -> int:
    """One, unless Triton starts the loads of all the dots' operands in an earlier trip."""
    is_ahead = prefetched_loads(loop).issuperset(operands)
    return max(stages_of(loop, module), 1) if is_ahead else 1


def _operand_loads(loop: scf.For) -> list[Op]:
    return [load for load in bulk_loads(loop) if chains_from(load.results[0])]


class Outlook(NamedTuple):
    """What a plan gives, or what the best one might."""

    programs: int
    consumers: int
    warps: int
    """Those of all the consumers."""
    slots: int
    """Of the shallowest ring that every trip takes from."""
    saves_a_copy: bool
    """Whether an operand stays in registers, where Triton sends it through shared memory; or comes
    by TMA, where Triton turns it word by word."""


def why_no_better(baseline: Baseline, outlook: Outlook, loops: list[scf.For]) -> str | None:
    programs, warps = baseline.programs or 0, baseline.warps or WARP_GROUP
    if baseline.prefetches and baseline.by_pointers and any(map(_stores_in_every_trip, loops)):
        return f"{_PREFETCHED} the loop's stores would keep TMA from loading them"
    if baseline.merges:
        is_merged = outlook.consumers > 1 and outlook.slots > 1
        return None if is_merged else f"{_PREFETCHED} here no two consumers would share a ring"
    if not programs or outlook.saves_a_copy or (baseline.spills and outlook.warps > warps):
        return None
    has_gaps = outlook.programs * outlook.consumers == 1 and any(map(waits_for_registers, loops))
    if not baseline.prefetches and outlook.slots > 1 and not has_gaps:
        return None
    if (ours := outlook.programs * outlook.warps) < programs * warps:
        return (
            f"Triton fits {programs} programs on a multiprocessor, with {programs * warps} warps "
            f"at work, and beside a loader only {ours} would be"
        )
    if not baseline.prefetches:
        return None
    if outlook.slots < 2:
        return f"{_PREFETCHED} here they would get one buffer each"
    # Only between chained dots are threads so busy that it pays to take their loads away.
    if baseline.by_pointers and programs > 1 and not all(map(chains_dots, loops)):
        return f"{_PREFETCHED} {programs} programs on a multiprocessor fill each other's gaps"
    return None


def gains_by_merging(loop: scf.For, version: TritonVersion) -> bool:
    """Whether two programs' tiles would do better in one program, if they share the right operands.

    Such a loop is bound by the cache, where the right operands are most of what it loads. And since
    threads work on each product, two consumers fill each other's gaps as two programs did.
    """
    dots = loop.find(ttng.WarpGroupDot)
    if ttg.warp_count(loop) != WARP_GROUP or any(shape_of(dot.a)[0] != WGMMA_ROWS for dot in dots):
        return False
    tiles = [trace(side).tile for dot in dots for side in (dot.a, dot.b)]
    if not all(isinstance(tile.op, LoadOp) and loop.contains(tile) for tile in tiles):
        return False
    shared = bytes_of({trace(dot.b).tile for dot in dots})
    is_most = 2 * shared > tile_bytes(loop)
    fits = needed_registers(loop, version) <= CONSUMER_REGISTERS
    return is_most and fits and waits_for_registers(loop) and not writes_global(loop)


def _stores_in_every_trip(loop: scf.For) -> bool:
    return any(isinstance(op, tt.Store | tt.AtomicRmw) for op in loop.body)


def why_too_long(loops: list[scf.For], outlook: Outlook, module: Module) -> str | None:
    """Such a loop is bound by its arithmetic, and two consumers' copies of it slow each other down."""
    count = max(instructions_per_trip(loop, module.version) for loop in loops)
    count = count * (ttg.warp_count(loops[0]) or WARP_GROUP) // outlook.warps
    reason = f"a trip has about {count} instructions of arithmetic, which outweigh its loads"
    return reason if count > LONGEST_TRIP else None
