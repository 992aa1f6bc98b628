"""Kernels that need more shared memory or warps than an AMD chip has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from layoutc.analysis.kernel import inherited
from layoutc.analysis.resources.scratch import scratch_bytes
from layoutc.analysis.resources.shared_memory import shared_bytes
from layoutc.checks.finding import Finding
from layoutc.dialects import tt, ttg
from layoutc.errors import LayoutError
from layoutc.ir import Module, Op, TensorType
from layoutc.ir.attributes import integer_value
from layoutc.layouts import Blocked
from layoutc.layouts.conversions import conversion
from layoutc.sim.lifetimes import peak, total
from layoutc.target import TRITON_3_8, AmdChip, TritonVersion


def over_amd_budget(module: Module, function: tt.Func, chip: AmdChip) -> Iterator[Finding]:
    """Registers are no budget here: LLVM spills those that do not fit."""
    warps = ttg.warp_count(function) or 0
    if warps > chip.warps:
        message = f"over budget: {warps} warps, and a workgroup of {chip} has at most {chip.warps}"
        yield Finding.at(module, function, "over-budget", message, "lower num_warps")
    live = peak(function, partial(_room, chip, module.version))
    # Late in Triton's pipeline the module has the exact figure.
    needed = integer_value(inherited(function, "ttg.shared")) or total(live)
    if needed > chip.shared_bytes:
        scratch = total([entry for entry in live if not isinstance(entry[1], ttg.Alloc)])
        part = f" ({scratch} as Triton's scratch)" if scratch else ""
        message = (
            f"over budget: at least {needed} bytes of shared memory are in use at once{part}, "
            f"and {chip} has {chip.shared_bytes}"
        )
        largest = live[0][1] if live else function
        yield Finding.at(module, largest, "over-budget", message, _cure(largest))


def _cure(largest: Op) -> str:
    if isinstance(largest, ttg.LocalAlloc) and largest.source is None:
        return "lower num_stages or the tile's size"
    return "lower the tile's size"


def _room(chip: AmdChip, version: TritonVersion, op: Op) -> int:
    """Never more than Triton takes, so that no kernel is accused wrongly."""
    with suppress(LayoutError):
        if isinstance(op, ttg.LocalAlloc):
            return shared_bytes(op.result.type, version)
        if isinstance(op, ttg.ConvertLayout):
            source, result = (each.type.layout(version) for each in (op.source, op.result))
            bits = op.source.type.element.bits
            return conversion(source, result, bits, version, banks=chip.banks).scratch_bytes
        if isinstance(op, tt.Reduce | tt.Scan | tt.Gather):
            return _scratch_along_axis(op, version)
        if isinstance(op, tt.Histogram):
            return scratch_bytes(op, version)
    return 0


def _scratch_along_axis(op: tt.Reduce | tt.Scan | tt.Gather, version: TritonVersion) -> int:
    """These take none unless several warps lie along their axis."""
    source = op.operands[0].type
    assert isinstance(source, TensorType)
    layout = source.layout(version)
    if not any(basis[op.axis] for basis in layout.bases["warp"]):
        return 0
    if isinstance(op, tt.Gather):
        return source.bytes
    if isinstance(op, tt.Scan):
        return _scan_totals(op, source.encoding) if isinstance(source.encoding, Blocked) else 0
    # From 3.8 on, a thread's partial results may use the scratch in turn.
    others = sum(any(basis) and not basis[op.axis] for basis in layout.bases["register"])
    return scratch_bytes(op, version) >> (others if version >= TRITON_3_8 else 0)


def _scan_totals(op: tt.Scan, encoding: Blocked) -> int:
    """One for each run that a warp scans by itself. Threads that hold copies add to that."""
    tensors = (value.type for value in op.operands if isinstance(value.type, TensorType))
    run = encoding.per_thread[op.axis] * encoding.threads[op.axis]
    return sum(tensor.bytes for tensor in tensors) // run
