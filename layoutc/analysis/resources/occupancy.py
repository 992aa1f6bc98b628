"""How many programs a multiprocessor holds at once, and the registers that each then gets."""

from __future__ import annotations

from layoutc.analysis.resources.loop_buffers import ring_usage
from layoutc.analysis.resources.registers import (
    CONSUMER_REGISTERS,
    registers_with_operands,
)
from layoutc.ir import Op
from layoutc.target import WARP_GROUP, WARP_SIZE, Target, TritonVersion


def resident_programs(target: Target, shared_bytes: int, warps: int = 1, registers: int = 1) -> int:
    """For programs of so many warps, with so many registers a thread."""
    allotted = -(-registers // target.register_step) * target.register_step
    return min(
        target.multiprocessor_shared_bytes // (shared_bytes + target.driver_shared_bytes),
        target.multiprocessor_warps // warps,
        target.registers // (warps * WARP_SIZE * allotted),
    )


def shared_bytes_for(target: Target, programs: int) -> int:
    """The most that each of so many resident programs can have."""
    return target.multiprocessor_shared_bytes // programs - target.driver_shared_bytes


def even_share(target: Target, warps: int, programs: int = 1) -> int:
    """The most registers with which each thread of so many programs can start."""
    return whole_steps(target, target.registers // (programs * warps * WARP_SIZE))


def whole_steps(target: Target, registers: int) -> int:
    return registers // target.register_step * target.register_step


def consumer_share(target: Target, start: int, consumers: int, loaders: int, kept: int) -> int:
    """What `setmaxnreg` can give a consumer's thread, if all begin with `start` and a loader's keep
    `kept`. The consumers and loaders are counted in warps."""
    share = whole_steps(target, (start * (consumers + loaders) - kept * loaders) // consumers)
    return max(target.fewest_registers, min(target.thread_registers, share))


def fits_twice(target: Target, root: Op, stages: int, warps: int, version: TritonVersion) -> bool:
    """Whether a multiprocessor would hold two programs, once this loop or scope is specialized."""
    needed = registers_with_operands(root, version)
    has_registers = needed * warps <= CONSUMER_REGISTERS * WARP_GROUP
    return has_registers and resident_programs(target, ring_usage(root, stages).data) > 1
