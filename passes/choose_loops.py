"""`--choose-loops`: the cost model, which decides by setting and clearing marks."""

from __future__ import annotations

from dataclasses import dataclass, replace

from layoutc.analysis.baseline import (
    Outlook,
    baseline_of,
    gains_by_merging,
    why_no_better,
    why_too_long,
)
from layoutc.analysis.cost_model import chooses_an_operand, waits_for_registers
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.frequency import constant_trips
from layoutc.analysis.kernel import amd_refusal, innermost_loops, loops_around, target_of
from layoutc.analysis.prefetchable_loads import bulk_loads, is_scattered
from layoutc.analysis.resources.loop_buffers import ring_usage
from layoutc.analysis.resources.occupancy import fits_twice, resident_programs
from layoutc.analysis.resources.registers import CONSUMER_REGISTERS, needed_registers
from layoutc.analysis.triton_pipeliner import stages_of
from layoutc.dialects import scf, tt, ttg, ttng
from layoutc.dialects.interfaces import DotOp
from layoutc.dialects.scope_plan import Baseline, PlanOptions, ScopePlan, set_plan
from layoutc.heuristics import DEEP_ENOUGH_RING, FEWEST_SPECIALIZED_TRIPS
from layoutc.ir import Module, TensorType
from layoutc.ir.attributes import UNIT
from layoutc.ir.types import element_of
from layoutc.passmanager import Pass, Remarks, option
from layoutc.passmanager.analyses import Analyses
from layoutc.target import WARP_GROUP, WARP_SIZE, WGMMA_ROWS, Target

from .merge_programs import TABLES_HELP, Merger, report_unmerged
from .warp_specialize import marks
from .warp_specialize.kernel import Declined
from .warp_specialize.plan_specialization.extents import Assumptions, widest_loop
from .warp_specialize.plan_specialization.persistent_grid import deals_out_work


@dataclass(frozen=True)
class ChooseLoops(Pass, name="choose-loops"):
    """Takes the mark off loops that would gain nothing, and with `unmarked` marks those that would.

    ```mlir
    scf.for %k = %c0 to %c128 step %c64 ... { ... } {tt.warp_specialize}
    ```
    makes only two trips, and becomes
    ```mlir
    scf.for %k = %c0 to %c128 step %c64 ... { ... }
    ```
    """

    unmarked: bool = option(False, "also consider the loops that have no mark")
    baseline: bool = option(True, "specialize those only if the plan beats what Triton would get")
    cost_model: bool = option(True, "false takes each loop that a loader could feed, for a tuner")
    merge: bool = option(True, "also take the loops that gain only after `merge-programs`")
    tables: bool = option(False, TABLES_HELP)

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            target = target_of(function)
            if reason := amd_refusal(function):
                remarks.missed(function, f"chose no loop: {reason}")
            if target is None:
                continue
            asked = dict.fromkeys(marks.marked_loops(function))
            for loop in [] if target.has_tensor_memory else asked:
                if reason := self._why_no_gain(module, target, loop):
                    marks.unmark(loop)
                    remarks.declined(loop, f"did not specialize the loop: {reason}")
            loops = innermost_loops(function) if self.unmarked else []
            free = (loop for loop in loops if asked.keys().isdisjoint([loop, *loops_around(loop)]))
            self._consider(module, target, function, list(filter(bulk_loads, free)), remarks)

    def _why_no_gain(self, module: Module, target: Target, loop: scf.For) -> str | None:
        if self.cost_model and _costs_a_program(module, target, loop):
            return "a loader would take the registers of a second program on the multiprocessor"
        return _why_nothing_to_hide(target, loop)

    def _consider(
        self,
        module: Module,
        target: Target,
        function: tt.Func,
        loops: list[scf.For],
        remarks: Remarks,
    ) -> None:
        """A loader's warps stay for the whole kernel, so its loops are weighed together.

        The planner weighs them again, once it knows what it gets.
        """
        analyses, baseline = Analyses(), None
        reasons = {
            loop: self._why_no_gain(module, target, loop)
            or (_why_not_unasked(module, target, loop, analyses) if self.cost_model else None)
            for loop in loops
        }
        products = [loop for loop in loops if not reasons[loop] and loop.find(ttng.WarpGroupDot)]
        if products and self.baseline and self.cost_model:
            baseline = baseline_of(function, module, target)
            best = _best_outlook(module, target, products, baseline)
            reason = why_no_better(baseline, best, products)
            if (
                reason
                and baseline.prefetches
                and self._would_merge(module, function, products, remarks)
            ):
                baseline, reason = replace(baseline, merges=True, is_crowded=False), None
            reason = why_too_long(products, best, module) or reason
            if not reason and any(is_scattered(op) for each in products for op in bulk_loads(each)):
                reason = "a loader would have to wait for a tile whose elements may lie apart"
            reasons |= dict.fromkeys(products, reason)
        for loop, reason in reasons.items():
            if reason:
                remarks.missed(loop, f"left the loop to Triton: {reason}")
                continue
            loop.attributes |= {marks.MARK: UNIT, marks.UNASKED: UNIT}
            if baseline:
                set_plan(loop, ScopePlan(options=PlanOptions(baseline=baseline)))

    def _would_merge(
        self, module: Module, function: tt.Func, loops: list[scf.For], remarks: Remarks
    ) -> bool:
        if not self.merge or not all(gains_by_merging(loop, module.version) for loop in loops):
            return False
        try:
            Merger(module, function, self.tables)
        except Declined as declined:
            report_unmerged(remarks, declined)
            return False
        return True


def _best_outlook(
    module: Module, target: Target, loops: list[scf.For], baseline: Baseline
) -> Outlook:
    warps = baseline.warps or WARP_GROUP
    rows = min(dot.result.type.shape[0] for loop in loops for dot in loop.find(ttng.WarpGroupDot))
    consumers = 2 if rows >= 2 * WGMMA_ROWS and not any(map(chooses_an_operand, loops)) else 1
    needed = max(needed_registers(loop, module.version) for loop in loops)
    registers = (needed * warps + target.fewest_registers * WARP_GROUP) * WARP_SIZE
    return Outlook(
        programs=max(target.registers // registers, baseline.programs_to_keep),
        consumers=consumers,
        warps=max(warps, consumers * WARP_GROUP),
        slots=DEEP_ENOUGH_RING,
        saves_a_copy=bool(baseline.copies or baseline.turns),
    )


def _why_not_unasked(
    module: Module, target: Target, loop: scf.For, analyses: Analyses
) -> str | None:
    """Triton pipelines a bare product well. It gains only if loads run ahead into the next tile."""
    bare = tt.DescriptorLoad | ttg.LocalAlloc | ttg.View | ttng.WarpGroupDot
    tensor_ops = (
        op for op in loop.walk()[1:] if any(isinstance(v.type, TensorType) for v in op.results)
    )
    if not all(isinstance(op, bare) for op in tensor_ops):
        return None
    if not loop.find(ttng.WarpGroupDot) or waits_for_registers(loop) or stages_of(loop, module) < 2:
        return None
    if loops_around(loop):
        is_confined = (
            widest_loop(loop, Assumptions(module.num_stages, is_asked=False), analyses) is loop
        )
        return "it is a bare product, and the next tile's loads must wait" if is_confined else None
    if deals_out_work(loop):
        return "it is a bare product, and each program does one tile"
    warps = ttg.warp_count(loop) or WARP_GROUP
    if fits_twice(target, loop, stages_of(loop, module), warps, module.version):
        return "it is a bare product, and two programs on a multiprocessor fill each other's gaps"
    return None


def _costs_a_program(module: Module, target: Target, loop: scf.For) -> bool:
    """Whether two programs fit on a multiprocessor only as long as they have no loaders."""
    dots = loop.find(ttng.WarpGroupDot)
    if not dots or ttg.warp_count(loop) != WARP_GROUP:
        return False
    if any(dot.result.type.shape[0] > WGMMA_ROWS for dot in dots):
        return False
    needed = needed_registers(loop, module.version)
    has_memory = resident_programs(target, ring_usage(loop, stages_of(loop, module)).data) > 1
    return has_memory and needed > CONSUMER_REGISTERS


def _why_not_on_tensor_core(dot: DotOp, target: Target) -> str:
    """Triton has given the dot to each warp by itself, and such a dot reads only registers."""
    instruction = "tcgen05" if target.has_tensor_memory else "wgmma"
    rows = shape_of(dot.a)[-2]
    if rows < WGMMA_ROWS:
        return f"its dots have {rows} rows, and {instruction} needs {WGMMA_ROWS}"
    if len(shape_of(dot.a)) > 2:
        return f"its dots are batched, and {instruction} takes only matrices"
    sizes = "x".join(map(str, (*shape_of(dot.a), shape_of(dot.b)[-1])))
    element = element_of(dot.a.type)
    return f"Triton does not use {instruction} for a {sizes} dot of {element} at this precision"


def _why_nothing_to_hide(target: Target, loop: scf.For) -> str | None:
    if not any(isinstance(op, ttng.WarpGroupDot | ttng.QueuedMma) for op in loop.walk()):
        if dots := loop.find(DotOp):
            return _why_not_on_tensor_core(dots[0], target)
        return "without work for the tensor core, more programs hide latency better than more warps"
    is_innermost = len(loop.find(scf.For)) == 1 and not loops_around(loop)
    if is_innermost and (trips := constant_trips(loop)) is not None:
        return f"it makes only {trips} trip(s)" if trips < FEWEST_SPECIALIZED_TRIPS else None
    return None
