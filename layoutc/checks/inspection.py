"""Runs every check on every op that it concerns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from layoutc.analysis.kernel import inherited, target_of
from layoutc.analysis.respelling import is_no_op, retyping_to_remove
from layoutc.checks.conflicts import conflicts_of
from layoutc.checks.copies import copies_into
from layoutc.checks.finding import Finding
from layoutc.dialects import tt, ttg
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, LayoutError, Source
from layoutc.ir import BufferType, Module, Op
from layoutc.ir.attributes import integer_value
from layoutc.ir.sources import is_log, split
from layoutc.layouts import DotOperand, SharedEncoding, TensorMemoryEncoding
from layoutc.sim.budgets import check_budgets
from layoutc.sim.faults import Fault
from layoutc.target import TritonVersion

_KERNEL = re.compile(r"tt\.func public (@[^(]+)")
_BUDGET_CURE = "lower num_stages or the tile's size; --warp-specialize fits its rings by itself"
_WARPS_CURE = "use fewer warps, or ask for fewer registers (maxnreg, requestedRegisters)"


def inspect_source(source: Source, version: TritonVersion) -> list[Finding]:
    """Of a log, only each compilation's last module before the lowering to LLVM counts."""
    parts = [part.source for part in split(source, at_separators=True)]
    if is_log(source):
        steps = pairwise([*map(_kernel_in, parts), None])
        parts = [p for p, (now, then) in zip(parts, steps, strict=True) if now and now != then]
    modules = [read_module(part, version) for part in parts]
    if not any("ttg." in part.text for part in parts):
        raise Error(f"'{source.name}' holds no TTGIR, so it has no layouts to check")
    return [finding for module in modules for finding in inspect(module)]


def _kernel_in(part: Source) -> str | None:
    """The kernel's name, if the dump is TTGIR."""
    name = _KERNEL.search(part.text) if "ttg.target" in part.text else None
    return name[1] if name and "llvm.func" not in part.text else None


def inspect(module: Module) -> list[Finding]:
    """In the order of the text. An op whose encodings layoutc has no model of is passed over."""
    found: list[Finding] = []
    for op in module.walk():
        for check in _over_budget, copies_into, _conversion, conflicts_of:
            with suppress(LayoutError):
                found += check(module, op)
    return found


def _conversion(module: Module, op: Op) -> Iterator[Finding]:
    if not isinstance(op, ttg.ConvertLayout) or not is_no_op(op, module.version):
        return
    cure = "use one of the two encodings for both"
    if retyping_to_remove(op, module.version) is not None:
        cure += ", as --canonicalize-layouts does"
    elif isinstance(op.result.type.encoding, DotOperand):
        return  # A dot demands this name, and the conversion costs nothing.
    yield Finding.at(
        module, op, "no-op-conversion", "this converts between equivalent layouts", cure
    )


def _can_be_measured(buffer: BufferType) -> bool:
    kind = TensorMemoryEncoding if buffer.in_tensor_memory else SharedEncoding
    return isinstance(buffer.encoding, kind) and buffer.encoding.rank <= len(buffer.shape)


def _over_budget(module: Module, op: Op) -> Iterator[Finding]:
    target = target_of(op) if isinstance(op, tt.Func) else None
    if target is None or not isinstance(op, tt.Func):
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
