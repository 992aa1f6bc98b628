"""How many programs are to share a multiprocessor, and the registers of each one's partitions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from layoutc.analysis.dataflow import tensors_of
from layoutc.analysis.kernel import is_only_function
from layoutc.analysis.resources.occupancy import (
    consumer_share,
    even_share,
    resident_programs,
    whole_steps,
)
from layoutc.analysis.resources.registers import (
    instruction_registers,
    needed_registers,
    registers_with_operands,
)
from layoutc.dialects import lc, ttg
from layoutc.dialects.lc import COMPUTE
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.heuristics import (
    CONSUMER_MARGIN,
    GATHERING_LOADER_REGISTERS,
    MOST_RESIDENT_PROGRAMS,
    POINTER_LOADER_REGISTERS,
    TMA_LOADER_REGISTERS,
)
from layoutc.ir import Op

from ..kernel import Kernel
from ..warp_counts import count_scopes, register_cap, total_warps
from .frugal_plans import programs_to_keep
from .worker_registers import has_register_worker, worker_registers


def choose_registers(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> ScopePlan:
    if not kernel.is_hopper:
        if not kernel.analyses.get(has_register_worker, kernel.function):
            return plan
        start = starting_registers(kernel, scope, 1)
        return replace(plan, resident_programs=1, registers=worker_registers(kernel, scope, start))
    counts = (
        range(MOST_RESIDENT_PROGRAMS, 1, -1)
        if owns_the_module(kernel) and not plan.persistent
        else ()
    )
    programs = plan.resident_programs or next((n for n in counts if _fits(kernel, scope, n)), 1)
    if counts and not plan.resident_programs and programs < (kept := programs_to_keep(plan)):
        fewest = kernel.target.fewest_registers
        is_light = scope.worker_warps[-1] == 1
        if is_light and not why_unavailable(kernel, scope, kept, [fewest]):
            return replace(plan, resident_programs=kept, registers=(fewest,))
    if starting_registers(kernel, scope, programs) >= kernel.target.thread_registers:
        return replace(plan, resident_programs=programs, registers=())
    loader, consumer = _shares(kernel, scope, programs)
    registers = tuple(consumer if role == COMPUTE else loader for role in lc.roles_of(scope)[1:])
    return replace(plan, resident_programs=programs, registers=registers)


def owns_the_module(kernel: Kernel) -> bool:
    """The cap on registers is the module's, so a scope must be all that the module has to run."""
    function = kernel.function
    return kernel.analyses.get(count_scopes, function) == 1 and is_only_function(function)


def most_for_consumers(
    kernel: Kernel, scope: ttg.WarpSpecialize, programs: int, loader: int
) -> int:
    start, computing = starting_registers(kernel, scope, programs), _computing_warps(kernel, scope)
    loading = total_warps(kernel, scope) - computing
    return consumer_share(kernel.target, start, computing, loading, loader)


def why_unavailable(
    kernel: Kernel, scope: ttg.WarpSpecialize, programs: int, registers: Sequence[int]
) -> str | None:
    """A worker that asks for more than the others leave would wait for ever."""
    *consumers, loader = registers
    start, computing = starting_registers(kernel, scope, programs), _computing_warps(kernel, scope)
    warps, consumer = total_warps(kernel, scope), max([kernel.target.fewest_registers, *consumers])
    if consumer * computing + loader * (warps - computing) > start * warps:
        return "the plan shares out more registers than a multiprocessor has"
    if programs > 1 and not owns_the_module(kernel):
        return "a cap on registers would hold for the module's other scopes too"
    if programs > 1 and start < (needed := instruction_registers(kernel.function)):
        return f"{programs} programs leave a thread {start} registers, and a dot needs {needed}"
    return None


def _computing_warps(kernel: Kernel, scope: ttg.WarpSpecialize) -> int:
    return kernel.warps * lc.roles_of(scope).count(COMPUTE)


def starting_registers(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> int:
    """The registers with which each thread starts."""
    even = even_share(kernel.target, total_warps(kernel, op), programs)
    return whole_steps(kernel.target, min(even, register_cap(op) or even))


def _shares(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> tuple[int, int]:
    """The registers of a loading thread, and of a computing one."""
    loader = TMA_LOADER_REGISTERS if programs == 1 else kernel.target.fewest_registers
    ops = op.regions[-1].blocks[0].collect([])
    if tensors_of(ops):
        is_one_warp = op.worker_warps[-1] == 1
        least = TMA_LOADER_REGISTERS if is_one_warp else GATHERING_LOADER_REGISTERS
        holds_addresses = not is_one_warp or any(map(_copies_in_every_trip, ops))
        most = POINTER_LOADER_REGISTERS if holds_addresses else GATHERING_LOADER_REGISTERS
        most = min(most, starting_registers(kernel, op, programs))
        wanted = kernel.analyses.get(registers_with_operands, kernel.function, kernel.version)
        counts = range(most, least, -kernel.target.register_step)
        spared = (
            count
            for count in counts
            if most_for_consumers(kernel, op, programs, count) >= wanted + CONSUMER_MARGIN
        )
        loader = next(spared, least)
    return loader, most_for_consumers(kernel, op, programs, loader)


def _copies_in_every_trip(op: Op) -> bool:
    """A copy that stands in for TMA lies in a branch, and computes its addresses there."""
    is_copy = isinstance(op, ttg.AsyncCopy)
    return is_copy and any(isinstance(other, lc.Acquire) for other in op.block or ())


def _fits(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> bool:
    # A cap too many costs nothing, and one too few half the speed: count no bookkeeping.
    shared_bytes = kernel.shared_memory().usage(op).data
    if resident_programs(kernel.target, shared_bytes, total_warps(kernel, op)) < programs:
        return False
    needed = kernel.analyses.get(needed_registers, kernel.function, kernel.version)
    loader, consumer = _shares(kernel, op, programs)
    cap = starting_registers(kernel, op, programs)
    return consumer >= max(needed, loader, cap) and cap >= instruction_registers(kernel.function)
