"""Runs a route's passes on a kernel's TTGIR. It stops early where no loop will be specialized."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from layoutc.bridge.compat import installed_version
from layoutc.bridge.device import multiprocessors
from layoutc.bridge.routes import CHOOSER, MERGER, PLANNER, WINDOWS, takes_unmarked_loops
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import scf, tt, ttg
from layoutc.dialects.reading import read_module
from layoutc.errors import Source
from layoutc.ir import Module
from layoutc.passmanager import Pass, PassManager, Remark
from layoutc.passmanager.remarks import Kind
from layoutc.target import WITH_TENSOR_MEMORY

_SPECIALIZERS = CHOOSER, MERGER, WINDOWS, PLANNER
IN_PLACE_OF_TRITONS = frozenset({"optimize-scales", *_SPECIALIZERS})
"""The passes that stand in for Triton's specializer."""
ASYNCHRONOUS_DOTS = "ttng.warp_group_dot", "ttng.tc_gen5_mma"


def hook_remark(kind: Kind, message: str) -> Remark:
    return Remark(kind, "jit-hook", message, None, None)


def with_work(passes: Sequence[Pass], ir: str, is_heard: bool) -> list[Pass]:
    """Goes by the text of TTIR or TTGIR, so that a kernel that gives them none is not even parsed.

    The cost model takes no unmarked loop without a dot. It looks only to tell a listener so.
    """
    names = {current.name for current in passes}
    if PLANNER not in names or not names <= IN_PLACE_OF_TRITONS:
        return list(passes)
    is_auto = takes_unmarked_loops(passes)
    has_dot = any(dot in ir for dot in ("tt.dot", *ASYNCHRONOUS_DOTS))
    is_worth_a_look = is_auto and "scf.for" in ir and (is_heard or has_dot)
    has_loops = is_worth_a_look or "tt.warp_specialize" in ir
    has_scales = "tt.dot_scaled" in ir or "ttng.tc_gen5_mma_scaled" in ir
    return [p for p in passes if (has_loops if p.name in _SPECIALIZERS else has_scales)]


def without_specializers(passes: Sequence[Pass]) -> list[Pass]:
    """Before the planner, the others only prepare its work. Without it, they are the user's."""
    has_planner = any(current.name == PLANNER for current in passes)
    return [current for current in passes if not has_planner or current.name not in _SPECIALIZERS]


@dataclass(frozen=True)
class LaunchLimits:
    """What the launcher that the kernel will get cannot do."""

    fixed_descriptors: bool
    why_no_scratch: str | None


@dataclass(frozen=True)
class Rewritten:
    module: Module | None = None
    """None if it is as it came, or worth nothing."""
    is_in_vain: bool = False
    """Whether the specializers may have changed the kernel, and have specialized no loop."""


@dataclass(frozen=True)
class Rewriter:
    toolchain: Toolchain
    limits: LaunchLimits

    def run(self, ttgir: str, passes: Sequence[Pass], remarks: list[Remark]) -> Rewritten:
        """Adds to `remarks` pass by pass, so that a crash does not lose what the others said."""
        module, others, said = self._read(ttgir), without_specializers(passes), len(remarks)
        descriptors, obstacle = len(module.find(tt.MakeDescriptor)), self._why_no_scratch()
        # With specializers alone, all that counts is whether they specialize.
        text, changers = str(module) if others else "", []
        for index, current in enumerate(passes):
            may_mark = others or any(later.name == CHOOSER for later in passes[index:])
            if not may_mark and not has_a_mark(module):
                break  # The rest would only verify the module again.
            remarks += PassManager([current]).run(module)
            may_copy_own = descriptors and current.name == PLANNER
            if obstacle and not may_copy_own and len(module.find(tt.MakeDescriptor)) > descriptors:
                del remarks[said:]
                return self._without(current, obstacle, ttgir, passes, remarks)
            if others and (changed := str(module)) != text:
                text = changed
                changers.append(current)
        if module.find(ttg.WarpSpecialize):
            return Rewritten(module)
        if any(current not in others for current in (changers if others else passes)):
            return Rewritten(is_in_vain=True)
        return Rewritten(module if changers else None)

    def _without(
        self,
        culprit: Pass,
        obstacle: str,
        ttgir: str,
        passes: Sequence[Pass],
        remarks: list[Remark],
    ) -> Rewritten:
        """Runs the other passes. But the cost model's gains count on TMA, so without windows a kernel
        of pointers is Triton's, unless it is a marked one on Blackwell, which is never weighed."""
        is_marked = has_a_mark(self._read(ttgir))
        is_weighed = any(current.name == CHOOSER for current in passes) and not (
            is_marked and self.toolchain.capability in WITH_TENSOR_MEMORY
        )
        is_in_vain = culprit.name == WINDOWS and is_weighed and "tt.descriptor_load" not in ttgir
        message = f"left out '{culprit.name}', whose descriptors need scratch: {obstacle}"
        remarks.append(hook_remark("declined" if is_in_vain and is_marked else "missed", message))
        if is_in_vain:
            return Rewritten(is_in_vain=True)
        return self.run(ttgir, [current for current in passes if current is not culprit], remarks)

    def _why_no_scratch(self) -> str | None:
        if self.toolchain.options.launch_pdl:
            return "under launch_pdl, the kernel before may still be using the scratch's memory"
        return self.limits.why_no_scratch

    def _read(self, ttgir: str) -> Module:
        module = read_module(Source("<ttgir>", ttgir), installed_version())
        options = self.toolchain.options
        module.num_stages = options.num_stages
        # A cooperative launch promises that all programs run at once.
        if not options.launch_cooperative_grid:
            module.multiprocessors = multiprocessors()
        module.fixed_descriptors = self.limits.fixed_descriptors
        return module


def has_a_mark(module: Module) -> bool:
    return any("tt.warp_specialize" in loop.attributes for loop in module.find(scf.For))
