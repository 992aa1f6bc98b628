"""Kernels that need more memory, warps or registers than their chip has."""

from __future__ import annotations

from collections.abc import Iterator

from layoutc.analysis.kernel import inherited, target_name, target_of
from layoutc.checks.amd_budgets import over_amd_budget
from layoutc.checks.finding import Finding
from layoutc.dialects import tt, ttg
from layoutc.ir import BufferType, Module, Op
from layoutc.ir.attributes import integer_value
from layoutc.layouts import SharedEncoding, TensorMemoryEncoding
from layoutc.sim.budgets import check_budgets
from layoutc.sim.faults import Fault
from layoutc.target import amd_chip_of

_BUDGET_CURE = "lower num_stages or the tile's size; --warp-specialize fits its rings by itself"
_WARPS_CURE = "use fewer warps, or ask for fewer registers (maxnreg, requestedRegisters)"


def _can_be_measured(buffer: BufferType) -> bool:
    kind = TensorMemoryEncoding if buffer.in_tensor_memory else SharedEncoding
    return isinstance(buffer.encoding, kind) and buffer.encoding.rank <= len(buffer.shape)


def over_budget(module: Module, op: Op) -> Iterator[Finding]:
    if not isinstance(op, tt.Func):
        return
    if chip := amd_chip_of(target_name(op)):
        yield from over_amd_budget(module, op, chip)
    target = target_of(op)
    if target is None:
        return
    try:
        if all(_can_be_measured(alloc.result.type) for alloc in op.find(ttg.Alloc)):
            check_budgets(op, module.version)
    except Fault as fault:
        if fault.kind == "budget":
            largest = fault.notes[0][0].op if fault.notes else None
            cure = _BUDGET_CURE if isinstance(largest, ttg.Alloc) else _WARPS_CURE
            yield Finding.at(module, largest or op, "over-budget", fault.message, cure)
            return
    # Late in Triton's pipeline the module has the exact figure, with the scratch space.
    placed = integer_value(inherited(op, "ttg.shared")) or 0
    if placed > target.shared_bytes and op.visibility == "public":
        message = (
            f"over budget: {placed} bytes of shared memory, and {target} has {target.shared_bytes}"
        )
        yield Finding.at(module, op, "over-budget", message, _BUDGET_CURE)
