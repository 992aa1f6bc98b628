"""Shares a multiprocessor's registers out among the partitions, and among several programs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.dataflow import tensors_of
from layoutc.analysis.resources import demands
from layoutc.dialects import builtin, lc, tt, ttg, ttng
from layoutc.dialects.lc import COMPUTE
from layoutc.ir.attributes import Integer
from layoutc.ir.types import I32
from layoutc.layouts import NvidiaMma
from layoutc.target import WARP_GROUP, WARP_SIZE

from .. import marks
from ..step import HopperStep, Kernel
from ..warp_counts import CAP, register_cap, total_warps

_LEAST_REGISTERS = 24
_SCALAR_REGISTERS = 40
_TENSOR_REGISTERS = 88
_MOST_REGISTERS = 256
_MOST_PROGRAMS = 4


@dataclass(frozen=True)
class ShareRegisters(HopperStep, name="share-registers"):
    """Gives the loader few registers and the consumers the rest, by `setmaxnreg`.

    Where shared memory has room for several programs, each takes only its part of the registers.
    """

    def rewrite(self, kernel: Kernel) -> None:
        for op in kernel.split_scopes():
            programs = programs_that_fit(kernel, op)
            if _cap(kernel, op, programs) >= _MOST_REGISTERS:
                continue
            loader, consumer = _shares(kernel, op, programs)
            roles = lc.roles_of(op)[1:]
            op.requested_registers = tuple(consumer if r == COMPUTE else loader for r in roles)
            if programs > 1:
                module = next(o for o in op.ancestors() if isinstance(o, builtin.ModuleOp))
                module.attributes[CAP] = Integer(_cap(kernel, op, programs), I32)
                kernel.remarks.applied(op, f"{programs} programs fit on a multiprocessor")


def programs_that_fit(kernel: Kernel, op: ttg.WarpSpecialize) -> int:
    return next((n for n in range(_MOST_PROGRAMS, 1, -1) if _fits(kernel, op, n)), 1)


def _cap(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> int:
    """The registers with which each thread starts."""
    even = kernel.target.registers // (programs * total_warps(kernel, op) * WARP_SIZE)
    return min(even, register_cap(op) or even) // 8 * 8


def _shares(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> tuple[int, int]:
    """The registers of a loading thread, and of a computing one."""
    loader = _SCALAR_REGISTERS if programs == 1 else _LEAST_REGISTERS
    if tensors_of(op.regions[-1].blocks[0].collect([])):
        loader = _TENSOR_REGISTERS
    computing = kernel.warps * lc.roles_of(op).count(COMPUTE)
    warps = total_warps(kernel, op)
    left = _cap(kernel, op, programs) * warps - loader * (warps - computing)
    return loader, max(_LEAST_REGISTERS, min(_MOST_REGISTERS, left // computing // 8 * 8))


def _fits(kernel: Kernel, op: ttg.WarpSpecialize, programs: int) -> bool:
    """The cap is the module's, so the scope must be all that the module has to run."""
    function = kernel.function
    others = len(kernel.module.find(tt.Func)) + len(function.find(ttg.WarpSpecialize)) - 2
    if others or marks.marked_loops(function) or marks.DEALT in op.attributes:
        return False
    if programs * total_warps(kernel, op) > 16 * WARP_GROUP:
        return False
    needed = demands.peak_registers(function, kernel.version) + demands.SPARE_REGISTERS
    loader, consumer = _shares(kernel, op, programs)
    cap = _cap(kernel, op, programs)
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
