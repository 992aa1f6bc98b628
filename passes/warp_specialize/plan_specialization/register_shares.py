"""How many programs are to share a multiprocessor, and the registers of each one's partitions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from layoutc.analysis.dataflow import tensors_of
from layoutc.analysis.kernel import is_only_function
from layoutc.analysis.resources import demands
from layoutc.dialects import lc, ttg, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.dialects.scope_plan import ScopePlan
from layoutc.layouts import NvidiaMma
from layoutc.target import WARP_GROUP, WARP_SIZE

from ..kernel import Kernel
from ..warp_counts import count_scopes, register_cap, total_warps

_LEAST_REGISTERS = 24
_SCALAR_REGISTERS = 40
_TENSOR_REGISTERS = 88
_MOST_REGISTERS = 256
_MOST_PROGRAMS = 4


def choose_registers(kernel: Kernel, scope: ttg.WarpSpecialize, plan: ScopePlan) -> ScopePlan:
    counts = range(_MOST_PROGRAMS, 1, -1) if owns_the_module(kernel) and not plan.persistent else ()
    programs = plan.resident_programs or next((n for n in counts if _fits(kernel, scope, n)), 1)
    if starting_registers(kernel, scope, programs) >= _MOST_REGISTERS:
        return replace(plan, resident_programs=programs, registers=())
    loader, consumer = _shares(kernel, scope, programs)
    registers = tuple(consumer if role == COMPUTE else loader for role in lc.roles_of(scope)[1:])
    return replace(plan, resident_programs=programs, registers=registers)


def owns_the_module(kernel: Kernel) -> bool:
    """The cap on registers is the module's, so a scope must be all that the module has to run."""
    function = kernel.function
    return kernel.analyses.get(count_scopes, function) == 1 and is_only_function(function)


def _most_for_consumers(
    kernel: Kernel, scope: ttg.WarpSpecialize, programs: int, loader: int
) -> int:
    computing = kernel.warps * lc.roles_of(scope).count(COMPUTE)
    warps = total_warps(kernel, scope)
    left = starting_registers(kernel, scope, programs) * warps - loader * (warps - computing)
    return max(_LEAST_REGISTERS, min(_MOST_REGISTERS, left // computing // 8 * 8))


def are_available(
    kernel: Kernel, scope: ttg.WarpSpecialize, programs: int, registers: Sequence[int]
) -> bool:
    """A worker that asks for more than the others leave would wait for ever."""
    *consumers, loader = registers
    most = _most_for_consumers(kernel, scope, programs, loader)
    cap = starting_registers(kernel, scope, programs)
    return cap >= _LEAST_REGISTERS and all(count <= most for count in consumers)


def starting_registers(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> int:
    """The registers with which each thread starts."""
    even = kernel.target.registers // (programs * total_warps(kernel, op) * WARP_SIZE)
    return min(even, register_cap(op) or even) // 8 * 8


def _shares(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> tuple[int, int]:
    """The registers of a loading thread, and of a computing one."""
    loader = _SCALAR_REGISTERS if programs == 1 else _LEAST_REGISTERS
    if tensors_of(op.regions[-1].blocks[0].collect([])):
        loader = _TENSOR_REGISTERS
    return loader, _most_for_consumers(kernel, op, programs, loader)


def _fits(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> bool:
    function = kernel.function
    if programs * total_warps(kernel, op) > 16 * WARP_GROUP:
        return False
    needed = demands.peak_registers(function, kernel.version) + demands.SPARE_REGISTERS
    loader, consumer = _shares(kernel, op, programs)
    cap = starting_registers(kernel, op, programs)
    # Whatever `setmaxnreg` says, ptxas wants each single instruction to fit under the cap.
    widest = max(map(_instruction_registers, function.find(ttng.WarpGroupDot)), default=0)
    has_registers = consumer >= max(needed, loader, cap) and cap >= widest + demands.SPARE_REGISTERS
    # A cap too many costs nothing, and one too few half the speed: count no bookkeeping.
    memory = replace(kernel.shared_memory(), fixed=0)
    return has_registers and demands.blocks_that_fit(memory.needed(op)) >= programs


def _instruction_registers(dot: ttng.WarpGroupDot) -> int:
    encoding = dot.result.type.encoding
    assert isinstance(encoding, NvidiaMma)
    return encoding.tile[1] // 2
