"""Builds one kernel under the hook: with layoutc's passes if all goes well, and without if not."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from layoutc.bridge.compat import Metadata, TritonModule, build_launcher_ahead, text_of
from layoutc.bridge.device import multiprocessors
from layoutc.bridge.mending import mend, mend_ttir
from layoutc.bridge.rewriting import (
    IN_PLACE_OF_TRITONS,
    LaunchLimits,
    Rewriter,
    hook_remark,
    with_work,
    without_specializers,
)
from layoutc.bridge.routes import CHOOSER, PLANNER, Route
from layoutc.bridge.toolchain import StockStage, Toolchain, without_marks
from layoutc.bridge.usage import Usage
from layoutc.errors import describe
from layoutc.heuristics import LONG_PTX_LINES, REPLANNING_MARGIN
from layoutc.passmanager import Pass, Remark
from layoutc.target import TARGETS, WARP_GROUP

_SPECIALIZED = "ttg.warp_specialize("


@dataclass(frozen=True)
class Build:
    """A kernel taken all the way to its cubin, so that no later stage can fail on it."""

    ttgir: TritonModule
    code: dict[str, Any]
    """By stage, from the TTGIR's text on."""
    metadata: Metadata
    """What the stages after TTGIR have added or changed."""
    excess: str | None
    shared_bytes: int
    warps: int
    usage: Usage

    @property
    def is_specialized(self) -> bool:
        return _SPECIALIZED in self.code["ttgir"]


@dataclass
class Builder:
    """It builds from copies, so Triton's own stage can still finish the kernel as it came."""

    toolchain: Toolchain
    route: Route
    stock: StockStage
    metadata: Metadata
    limits: LaunchLimits
    source: Any
    remarks: list[Remark] = field(default_factory=list)
    _mends: list[Remark] = field(default_factory=list)
    _plain: Build | None = None

    def __post_init__(self) -> None:
        self.ttir = self.stock.ttir

    def build(self) -> Build | None:
        """None leaves the kernel to Triton's own stage."""
        passes = [current for current in self.route.passes if not current.takes_finished]
        unserved = self._why_not_served()
        if unserved:
            passes = [p for p in passes if p.name not in IN_PLACE_OF_TRITONS]
            if "scf.for" in self.ttir:
                self.remarks.append(hook_remark("missed", f"left the kernel to Triton: {unserved}"))
        try:
            is_mended = not unserved and self._mend()
            passes = self._with_work(passes, self.ttir)
            ours = self._rewrite(passes, self.ttir, bool(unserved))
            if ours and ours.excess:
                ours = self._within_less_memory(passes, ours) or ours
            if ours and not ours.excess:
                ours = self._unless_it_loses(passes, ours)
            if ours is None and is_mended:
                text = without_marks(self.ttir) if self.route.is_rewritten else self.ttir
                return self.assemble(self.toolchain.stock, text)
        except Exception as fault:  # Whatever went wrong, the kernel itself may be fine.
            return self._fall_back(describe(fault), bool(unserved))
        if ours and ours.excess:
            return self._fall_back(f"it would need {ours.excess}", bool(unserved), too_large=ours)
        return ours

    def _mend(self) -> bool:
        original = self.ttir
        self.ttir, self._mends = mend_ttir(original, self.toolchain.capability)
        self.remarks += self._mends
        return self.ttir != original

    @property
    def _is_marked(self) -> bool:
        return without_marks(self.ttir) != self.ttir

    def _why_not_served(self) -> str | None:
        options, target = self.toolchain.options, TARGETS.get(self.toolchain.capability)
        if options.launch_cooperative_grid and not self._is_marked:
            return "with more warps, the programs of a cooperative grid might not all fit at once"
        if self.route.is_rewritten:
            return None
        if target is None:
            return f"layoutc does not specialize for sm_{self.toolchain.capability}"
        if options.num_ctas != 1:
            return "layoutc does not specialize clusters (num_ctas > 1)"
        if options.num_warps % WARP_GROUP or options.num_warps + WARP_GROUP > target.warps:
            return f"layoutc does not specialize a kernel of {options.num_warps} warp(s)"
        return None

    def _with_work(self, passes: Sequence[Pass], ir: str) -> list[Pass]:
        return with_work(passes, ir, is_heard=self.route.is_heard)

    def _rewrite(self, passes: Sequence[Pass], ttir: str, is_unserved: bool) -> Build | None:
        if not passes:
            return None
        toolchain, stock = self.toolchain, self.stock
        if ttir != stock.ttir:
            stock = StockStage(toolchain, toolchain.parse(ttir))
        ttgir = stock.front_half()
        if not self._with_work(passes, ttgir):
            return None
        result = Rewriter(toolchain, self.limits).run(ttgir, passes, self.remarks)
        if result.is_in_vain:
            return self._unspecialized(passes)
        if result.module is None:
            return None
        self.remarks += mend(result.module)
        finish = partial(toolchain.back_half, specializes=is_unserved)
        return self.assemble(finish, str(result.module), may_lose=self._is_unasked(passes))

    def _unspecialized(self, passes: Sequence[Pass]) -> Build | None:
        """Starts anew with the user's other passes. Of the specializers, only their reasons stay."""
        others = without_specializers(passes)
        names = {current.name for current in others}
        self.remarks = [r for r in self._remarks_of_no_change() if r.pass_name not in names]
        build = self._rewrite(others, without_marks(self.ttir), is_unserved=False)
        if build is None and self._is_marked:
            return self.assemble(self.toolchain.unspecialized, self.ttir)
        return build

    def _remarks_of_no_change(self) -> list[Remark]:
        return [r for r in self.remarks if r.kind != "applied" or r in self._mends]

    def _is_unasked(self, passes: Sequence[Any]) -> bool:
        choosers = (current for current in passes if current.name == CHOOSER)
        return any(each.baseline and each.cost_model for each in choosers) and not self._is_marked

    def _as_tritons(self) -> Build:
        self._plain = self._plain or self.assemble(self.toolchain.stock, self.ttir)
        return self._plain

    def _unless_it_loses(self, passes: Sequence[Pass], ours: Build) -> Build | None:
        """What the cost model alone has chosen must also hold up once `ptxas` has had its say."""
        if not (
            self._is_unasked(passes) and ours.is_specialized and ours.usage.loss_against(Usage())
        ):
            return ours
        remarks = self.remarks
        other = self._unspecialized(passes)
        plain = other or self._as_tritons()
        loss = ours.usage.loss_against(plain.usage)
        if plain.excess or not loss:
            self.remarks = remarks
            return ours
        kept = [r for r in self.remarks if r.pass_name != PLANNER]  # Its plan is gone.
        for options, sacrifice in self._lighter_plans(passes, ours.usage, plain.usage):
            build = self._replanned(passes, **options)
            fits = build and build.is_specialized and not build.excess
            if build and fits and not build.usage.loss_against(plain.usage):
                self.remarks.append(hook_remark("missed", f"{sacrifice}, since {loss}"))
                return build
        places = (r.origin for r in remarks if r.kind == "applied" and r.pass_name == PLANNER)
        remark = hook_remark("missed", f"left the kernel to Triton: once specialized, {loss}")
        self.remarks = [*kept, replace(remark, origin=next(places, None))]
        return other

    def _replanned(self, passes: Sequence[Any], **options: int) -> Build | None:
        """Starts anew, remarks and all, with these options on the planner."""
        self.remarks = list(self._mends)
        changed = [replace(p, **options) if p.name == PLANNER else p for p in passes]
        return self._rewrite(changed, self.ttir, is_unserved=False)

    def _lighter_plans(
        self, passes: Sequence[Any], ours: Usage, plain: Usage
    ) -> Iterator[tuple[dict[str, int], str]]:
        """Options of the planner that save registers, each with what it gives up."""
        planners = [current for current in passes if current.name == PLANNER]
        # Where Triton prefetches nothing, a plan wins without a loop over tiles too.
        if self.toolchain.options.num_stages <= 1 and any(p.multiprocessors != 0 for p in planners):
            yield {"multiprocessors": 0}, "the kernel is not persistent"
        # A running sum that is kept in parts takes a few, so that is worth a try on a near miss.
        is_near = not replace(ours, spill_bytes=ours.spill_bytes // 2).loss_against(plain)
        if is_near and "tt.reduce" in self.ttir and not all(p.exact_floats for p in planners):
            yield {"exact_floats": True}, "the kernel keeps Triton's order of float arithmetic"

    def _within_less_memory(self, passes: Sequence[Any], too_large: Build) -> Build | None:
        """The model of shared memory cannot foresee all that Triton's later steps do."""
        target, remarks = TARGETS.get(self.toolchain.capability), self.remarks
        planners = [current for current in passes if current.name == PLANNER]
        if target is None or not planners or not too_large.is_specialized:
            return None
        excess = too_large.shared_bytes - target.shared_bytes
        budget = planners[0].shared_bytes or target.shared_bytes
        if excess <= 0 or budget > target.shared_bytes:  # The user has overruled the model.
            return None
        for margins in 1, 2, 4:
            limit = max(budget - max(excess, REPLANNING_MARGIN) * margins, 0)
            build = self._replanned(passes, shared_bytes=limit)
            if build is None or not build.is_specialized:
                break
            if not build.excess:
                message = f"planned for {limit} bytes, since it first needed {too_large.excess}"
                self.remarks.append(hook_remark("missed", message))
                return build
        self.remarks = remarks
        return None

    def _fall_back(
        self, reason: str, is_unserved: bool, too_large: Build | None = None
    ) -> Build | None:
        """The kernel without any specializer, unless Triton alone would do better."""
        self.remarks = self._remarks_of_no_change()
        toolchain, plain = self.toolchain, None
        if (self._is_marked or self._mends) and not is_unserved:
            with suppress(Exception):  # Triton's own stage is left, and needs nothing of ours.
                plain = self.assemble(toolchain.unspecialized, self.ttir)
        has_reason = any(remark.kind == "declined" for remark in self.remarks)
        if not (too_large and plain and plain.excess and has_reason):
            self.remarks.append(hook_remark("declined", f"compiled without layoutc: {reason}"))
        if plain and plain.excess and self._may_try_tritons():
            with suppress(Exception):
                if not self.assemble(toolchain.stock, self.ttir).excess:
                    return None
        return plain

    def _may_try_tritons(self) -> bool:
        """Its specializer for Hopper may abort the process, where an autotuner would just move on."""
        target = TARGETS.get(self.toolchain.capability)
        return bool(target and target.has_tensor_memory) and not self.route.is_rewritten

    def assemble(
        self,
        finish: Callable[[TritonModule, Metadata], TritonModule],
        text: str,
        may_lose: bool = False,
    ) -> Build:
        """`ptxas` is long at work on a specialized kernel. So what comes next is done meanwhile: its
        launcher is built, and Triton's own kernel if this one `may_lose` to that."""
        metadata = dict(self.metadata)
        ttgir = finish(self.toolchain.parse(text), metadata)
        before, printed = dict(metadata), text_of(ttgir)
        code = {"ttgir": printed, **self.toolchain.assemble(printed, metadata, "ptx")}

        def meanwhile() -> None:
            if _SPECIALIZED not in printed:
                return
            with suppress(Exception):  # Whoever needs the result meets the fault again.
                if multiprocessors():
                    build_launcher_ahead(self.source, metadata)
                if may_lose and code["ptx"].count("\n") > LONG_PTX_LINES:
                    self._as_tritons()

        code["cubin"], usage = self.toolchain.cubin_and_usage(code["ptx"], metadata, meanwhile)
        added = {k: v for k, v in metadata.items() if k not in before or before[k] != v}
        needs = self.toolchain.excess(metadata), metadata["shared"], metadata["num_warps"]
        return Build(ttgir, code, added, *needs, usage)
