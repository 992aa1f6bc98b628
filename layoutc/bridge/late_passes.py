"""Runs the passes that take finished TTGIR, and keeps their work only if `ptxas` bears it out."""

from __future__ import annotations

from collections.abc import Sequence

from layoutc.analysis.resources.occupancy import resident_programs
from layoutc.bridge.building import Build, Builder
from layoutc.bridge.compat import Metadata, TritonModule, installed_version, text_of
from layoutc.bridge.toolchain import without_marks
from layoutc.dialects.reading import read_module
from layoutc.errors import Source, describe
from layoutc.heuristics import PLENTY_OF_WARPS
from layoutc.passmanager import Pass, PassManager, Remark
from layoutc.passmanager.remarks import Kind
from layoutc.target import TARGETS, Target


def with_late_passes(builder: Builder, build: Build | None) -> Build | None:
    """None stands for Triton's own kernel, as `build` and as the result."""
    passes = [current for current in builder.route.passes if current.takes_finished]
    if not passes:
        return build
    if build is None and builder.route.is_rewritten:
        build = builder.assemble(builder.toolchain.stock, without_marks(builder.ttir))
    text = build.code["ttgir"] if build else text_of(builder.stock.finish(builder.metadata))
    passes = [p for p in passes if p.needs_op in text]
    if not passes:
        return build

    def left_out(kind: Kind, reason: str) -> None:
        for name in (current.name for current in passes):
            builder.remarks.append(Remark(kind, name, f"left out '{name}': {reason}", None, None))

    try:
        changed, remarks = _run(passes, text)
        ours = builder.assemble(_as_it_is, changed) if changed else None
        loss = ours and _loss(builder, ours, build or builder.assemble(_as_it_is, text))
    except Exception as fault:  # The kernel is as good as it was without them.
        left_out("declined", describe(fault))
        return build
    if loss:
        left_out("missed", loss)
        return build
    builder.remarks += remarks
    return ours or build


def _run(passes: Sequence[Pass], text: str) -> tuple[str | None, list[Remark]]:
    module = read_module(Source("<ttgir>", text), installed_version())
    remarks = PassManager(passes).run(module)
    return str(module) if any(remark.kind == "applied" for remark in remarks) else None, remarks


def _as_it_is(module: TritonModule, metadata: Metadata) -> TritonModule:
    return module


def _loss(builder: Builder, ours: Build, before: Build) -> str | None:
    """A swizzled address takes a few more registers, which can cost more than the conflicts did."""
    if ours.excess and not before.excess:
        return f"the kernel would need {ours.excess}"
    if (added := ours.usage.spill_bytes - before.usage.spill_bytes) > 0:
        return f"each thread would spill {added} bytes more"
    if (added := ours.usage.reloaded_bytes - before.usage.reloaded_bytes) > 0:
        return f"each thread would read {added} more bytes of spilled registers back"
    capability = builder.toolchain.capability
    target = TARGETS.get(capability, Target(capability, tensor_memory_columns=0))
    now, then = (
        resident_programs(target, each.shared_bytes, each.warps, each.usage.registers)
        for each in (ours, before)
    )
    if now < then and now * ours.warps < PLENTY_OF_WARPS:
        return (
            f"with {ours.usage.registers} registers a thread in place of {before.usage.registers}, "
            f"a multiprocessor would hold {now} programs and not {then}"
        )
    return ours.usage.loss_against(before.usage)
