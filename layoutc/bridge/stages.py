"""One compilation's stages under a route.

They replace the stages of the backend that Triton makes for that compilation alone.
So no other compilation sees them, and another tool's hook wraps or replaces them as it would
Triton's own.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from layoutc import heuristics
from layoutc.bridge import compat, scratch
from layoutc.bridge.building import Build, Builder
from layoutc.bridge.compat import Metadata, TritonModule
from layoutc.bridge.device import multiprocessors
from layoutc.bridge.late_passes import with_late_passes
from layoutc.bridge.overrides import is_layoutcs, launch_note, overrides_of, with_launch_note
from layoutc.bridge.provenance import EXPLANATION, SMALL_GRID
from layoutc.bridge.rewriting import LaunchLimits, hook_remark
from layoutc.bridge.routes import MERGER, PLANNER, Route, takes_unmarked_loops
from layoutc.bridge.toolchain import StockStage, Toolchain, without_marks
from layoutc.errors import DeclinedWarning
from layoutc.passmanager import Remark
from layoutc.records.explanations import explain

_INPUTS = {"llir": "ttgir", "ptx": "llir", "cubin": "ptx"}
_ATTRIBUTE = "_layoutc_compilation"


class Compilation:
    """Making one puts its stages on the backend. `key` must go into that compilation's cache key."""

    def __init__(self, route: Route, source: Any, backend: Any, limits: LaunchLimits) -> None:
        self._route, self._source, self._limits = route, source, limits
        self._stock = copy.copy(backend)
        is_patched = compat.is_ttgir_stage_patched(backend)
        self.key = f"{route.code_key}-{multiprocessors()}-{limits}-{is_patched}"
        self._obstacle = "another tool has replaced Triton's make_ttgir" if is_patched else None
        self._is_wanted = not route.is_behind_another
        self._overrides: dict[str, Path] = {}
        self._is_stock, self._awaits_ttir = True, compat.first_stage(source) == "ttir"
        self._author_gives_scratch = True
        self._build: Build | None = None
        self._ttir, self._remarks = "", list[Remark]()
        self.has_run = False
        """It has not if the kernel was in the cache."""
        self._expected: tuple[object, ...] = ()
        """The call of a stage whose result the build already holds."""
        stages: dict[str, Callable[..., Any]] = {"ttgir": self._make_ttgir}
        stages |= {name: partial(self._lower, name) for name in _INPUTS}
        stages["cubin"] = self._make_cubin
        for name, stage in stages.items():
            compat.replace_stage(backend, name, stage)
        setattr(backend, _ATTRIBUTE, self)

    @staticmethod
    def on(backend: Any) -> Compilation | None:
        return getattr(backend, _ATTRIBUTE, None)

    def note_hook_call(self, has_lost_stage: bool) -> None:
        """Triton's call of its stage hook has reached ours, and any earlier hook has had its turn."""
        self._is_wanted = not has_lost_stage
        if has_lost_stage and self._awaits_ttir:
            self._stand_aside("an earlier hook has replaced Triton's TTGIR stage")

    def _stand_aside(self, reason: str) -> None:
        self._report([hook_remark("declined", f"compiled without layoutc: {reason}")], "")

    def _make_ttgir(
        self, ttir: TritonModule, metadata: Metadata, options: Any, capability: int
    ) -> TritonModule:
        toolchain = Toolchain(self._stock, options, capability)
        self._overrides, self._awaits_ttir = overrides_of(self._source, options), False
        ttgir, stock = None, StockStage(toolchain, ttir)
        self._ttir = stock.ttir
        if self._is_wanted and self._obstacle:
            self._stand_aside(self._obstacle)
        elif self._is_wanted:
            prefix = f"kernel '{compat.kernel_name(ttir)}': "
            ttgir = self._route_kernel(toolchain, stock, metadata, prefix)
        if ttgir is None and self._route.is_rewritten:
            ttgir = toolchain.stock(toolchain.parse(without_marks(stock.ttir)), metadata)
        if ttgir is None:
            return stock.finish(metadata)
        self._is_stock = False
        compat.note_descriptors(ttgir, metadata)
        return ttgir

    def _route_kernel(
        self, toolchain: Toolchain, stock: StockStage, metadata: Metadata, prefix: str
    ) -> TritonModule | None:
        self._author_gives_scratch = scratch.is_needed_by(stock.ttir)
        if file := self._overrides.get("ttgir"):
            self._report([_overridden("ttgir")], prefix)
            return toolchain.parse(file.read_text())
        builder = Builder(toolchain, self._route, stock, metadata, self._limits, self._source)
        build = with_late_passes(builder, builder.build())
        if build and self._overrides:
            stage, file = list(self._overrides.items())[-1]
            if not is_layoutcs(stage, file, build.code["cubin"]):
                self._report([_overridden(stage)], prefix)
                return None
        if build and build.is_specialized and self._may_lose_on_small_grids(builder.remarks):
            most = metadata[SMALL_GRID] = heuristics.SMALL_GRID * multiprocessors()
            message = f"unless it is tuned, a grid of up to {most} programs is not merged"
            builder.remarks.append(hook_remark("missed", message))
        self._report(dict.fromkeys(builder.remarks), prefix)
        if build is None:
            return None
        self._build, self._expected = build, ("llir", build.code["ttgir"], toolchain.options)
        return build.ttgir

    def _may_lose_on_small_grids(self, remarks: Iterable[Remark]) -> bool:
        mergers: list[Any] = [current for current in self._route.passes if current.name == MERGER]
        is_merged = any(each.pass_name == MERGER and each.kind == "applied" for each in remarks)
        is_unasked = any(each.when == "chosen" and not each.small_grids for each in mergers)
        return is_merged and is_unasked and multiprocessors() > 0

    def _lower(self, name: str, source: Any, metadata: Metadata, options: Any, chip: int) -> Any:
        """Takes the build's result, unless an override or another tool has changed the input."""
        is_first = name == "llir"
        if is_first and self._is_wanted and self._awaits_ttir and self._route.passes:
            self._stand_aside("another tool's hook has replaced Triton's TTGIR stage")
        build, self._build = self._build, None
        given = compat.text_of(source) if build and is_first else source
        if build and (name, given, options) == self._expected:
            metadata.update(build.metadata if is_first else {})
            code = with_launch_note(name, build.code[name], metadata)
            if following := next((s for s, before in _INPUTS.items() if before == name), None):
                self._build, self._expected = build, (following, code, options)
            return code
        if is_first and not self._is_stock:
            compat.note_descriptors(source, metadata)
        elif not is_first and _INPUTS[name] in self._overrides:
            metadata.update(launch_note(source))
        if self._is_stock:
            return compat.stage_of(self._stock, name)(source, metadata, options, chip)
        code = Toolchain(self._stock, options, chip).lower(name, source, metadata, chip)
        return with_launch_note(name, code, metadata)

    def _make_cubin(self, ptx: str, metadata: Metadata, options: Any, chip: int) -> Any:
        """Only now has every override had its say on the scratch."""
        cubin = self._lower("cubin", ptx, metadata, options, chip)
        if metadata["global_scratch_size"] and not (self._is_stock or self._author_gives_scratch):
            metadata[scratch.LENT] = True
        late = [current.name for current in self._route.passes if current.takes_finished]
        explanation = explain(
            self._remarks, not self._is_stock, self._ttir, self._why_unasked(), late
        )
        metadata[EXPLANATION], self.has_run = explanation, True
        return cubin

    def _why_unasked(self) -> str | None:
        passes = self._route.passes
        if all(current.name != PLANNER for current in passes):
            return f"the pipeline has no '{PLANNER}'"
        is_asked = takes_unmarked_loops(passes) or "tt.warp_specialize" in self._ttir
        return None if is_asked else "no loop is marked"

    def _report(self, remarks: Iterable[Remark], prefix: str) -> None:
        # The TTGIR is in no file that the user could open.
        remarks = [replace(remark, location=remark.origin, origin=None) for remark in remarks]
        self._remarks += remarks
        if self._route.on_remark:
            for remark in remarks:
                self._route.on_remark(remark)
        elif declined := [str(remark) for remark in remarks if remark.kind == "declined"]:
            warnings.warn(prefix + "; ".join(declined), DeclinedWarning, stacklevel=1)


def _overridden(stage: str) -> Remark:
    return hook_remark("missed", f"left the kernel to Triton: a file overrides its {stage} stage")
