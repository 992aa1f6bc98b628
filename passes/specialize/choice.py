"""`--choose-loops`: the cost model, which decides by setting and clearing marks."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import loops_around, target_of
from layoutc.dialects import arith, scf, tt, ttng
from layoutc.ir import Module
from layoutc.ir.attributes import UNIT
from layoutc.passmanager import Pass, Remarks, option

from . import marks
from .fetching import tile_loads
from .hopper.demands import innermost_loops

_FEWEST_TRIPS = 4


@dataclass(frozen=True)
class ChooseLoops(Pass, name="choose-loops"):
    """Takes the mark off loops that would gain nothing, and with `unmarked` marks those that would."""

    unmarked: bool = option(False, "also consider the loops that have no mark")

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            target = target_of(function)
            if target is None:
                continue
            asked = marks.marked_loops(function)
            for loop in [] if target.has_tensor_memory else asked:
                if reason := _why_no_gain(loop):
                    marks.unmark(loop)
                    remarks.declined(loop, f"did not specialize the loop: {reason}")
            for loop in innermost_loops(function) if self.unmarked else []:
                if set(asked).isdisjoint([loop, *loops_around(loop)]) and tile_loads(loop):
                    _consider(module, loop, remarks)


def _consider(module: Module, loop: scf.For, remarks: Remarks) -> None:
    stages = marks.requested_stages(loop)
    is_pipelined = (module.num_stages if stages is None else stages) > 1
    if reason := _why_no_gain(loop) if is_pipelined else "its num_stages asks for no prefetching":
        remarks.missed(loop, f"left the loop to Triton: {reason}")
    else:
        loop.attributes[marks.MARK] = UNIT


def _why_no_gain(loop: scf.For) -> str | None:
    if not any(isinstance(op, ttng.WarpGroupDot | ttng.QueuedMma) for op in loop.walk()):
        return "without work for the tensor core, more programs hide latency better than more warps"
    lower, upper, step = map(arith.known_integer, (loop.lower, loop.upper, loop.step))
    is_innermost = len(loop.find(scf.For)) == 1 and not loops_around(loop)
    if is_innermost and lower is not None and upper is not None and step:
        trips = len(range(lower, upper, step))
        return f"it makes only {trips} trip(s)" if trips < _FEWEST_TRIPS else None
    return None
