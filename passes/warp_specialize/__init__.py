"""`--warp-specialize`: all the stages, undone together if any of them declines."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Literal

from layoutc.dialects import tt
from layoutc.errors import Error
from layoutc.ir import Module
from layoutc.ir.attributes import UNIT
from layoutc.passmanager import CompositePass, Remarks, option
from layoutc.passmanager.base import Observer

from . import marks
from .distribute.divide_rows import DivideRows
from .distribute.make_channels import MakeChannels
from .distribute.partition import Partition
from .distribute.place_buffers import MATCH_HELP, PlaceBuffers
from .distribute.split_partitions import SplitPartitions
from .lower.lower_channels import LowerChannels
from .lower.order_accesses import OrderAccesses
from .lower.share_registers import ShareRegisters
from .memory.fit_rings import SHARED_HELP, FitRings
from .memory.stage_stores import StageStores
from .memory.store_directly import StoreDirectly
from .overlap.issue_ahead import IssueAhead
from .overlap.lighten_scores import LightenScores
from .overlap.overlap_dots import OverlapDots
from .overlap.overlap_softmax import OverlapSoftmax
from .overlap.take_turns import TakeTurns
from .prepare.deal_tiles import MULTIPROCESSORS_HELP, DealTiles
from .prepare.fold_views import FoldViews
from .prepare.load_early import LoadEarly
from .prepare.open_scopes import DISJOINT_HELP, NUM_STAGES_HELP, OpenScopes, mark_innermost
from .prepare.simplify_accumulators import SimplifyAccumulators
from .prepare.size_consumers import CONSUMERS_HELP, SizeConsumers
from .prepare.swap_operands import SwapOperands
from .step import Declined, Kernel, OverBudget, Step

_FORGONE = {
    marks.UNDIVIDED: "the rows are not divided between two partitions",
    marks.UNDEALT: "the kernel is not made persistent",
}


@dataclass(frozen=True)
class WarpSpecialize(
    CompositePass,
    name="warp-specialize",
    aliases=("tritongpu-automatic-warp-specialization", "nvgpu-warp-specialization"),
):
    """Runs the loads, MMAs and register work of each marked loop on warps of their own.

    A loop that it cannot handle is left for Triton to pipeline as usual, with a remark.
    """

    match: Literal["equivalent", "exact"] = option("equivalent", MATCH_HELP)
    num_stages: int | None = option(None, NUM_STAGES_HELP, minimum=1, maximum=64)
    assume_disjoint: bool = option(True, DISJOINT_HELP)
    shared_bytes: int | None = option(None, SHARED_HELP, minimum=0)
    consumers: int | None = option(None, CONSUMERS_HELP, minimum=1, maximum=2)
    multiprocessors: int | None = option(None, MULTIPROCESSORS_HELP, minimum=0)

    def stages(self) -> list[Step]:
        return [
            OpenScopes(self.num_stages, self.assume_disjoint, first_only=True),
            SwapOperands(),
            FoldViews(),
            SizeConsumers(self.consumers),
            DealTiles(self.multiprocessors),
            LoadEarly(),
            SimplifyAccumulators(),
            Partition(),
            PlaceBuffers(self.match),
            MakeChannels(),
            SplitPartitions(),
            DivideRows(),
            StoreDirectly(self.shared_bytes),
            StageStores(self.shared_bytes),
            FitRings(self.shared_bytes),
            IssueAhead(),
            LightenScores(),
            OverlapSoftmax(),
            OverlapDots(),
            TakeTurns(),
            ShareRegisters(),
            OrderAccesses(),
            LowerChannels(),
        ]

    def run_stages(self, module: Module, remarks: Remarks, observe: Observer) -> None:
        """Each round takes the first marked loop of every function through all the stages."""
        while functions := [f for f in module.find(tt.Func) if marks.marked_loops(f)]:
            for function in functions:
                marks.forget_schedule(function)
            kernels = [
                Kernel(module, function, Remarks(module, self.name)) for function in functions
            ]
            for stage in self.stages():
                if any(map(stage.is_for, kernels)):
                    _run_stage(stage, kernels, remarks, observe)
            for kernel in kernels:
                remarks.all += kernel.remarks.all
        # Where the last marked loop was declined, that stage has yet to see the whole function.
        if left := [f for f in module.find(tt.Func) if marks.RELAID in f.attributes]:
            with observe(stage := OrderAccesses()):
                for function in left:
                    stage.rewrite(Kernel(module, function, remarks))


def _run_stage(stage: Step, kernels: list[Kernel], remarks: Remarks, observe: Observer) -> None:
    """Takes out of `kernels` those that the stage declines."""
    try:
        with observe(stage):
            for kernel in list(kernels):
                if declined := stage.attempt(kernel):
                    _give_up(kernel, declined, remarks)
                    kernels.remove(kernel)
    except Exception as fault:  # A bug of ours must not cost the user a kernel.
        if os.environ.get("LAYOUTC_TRACEBACK"):
            raise
        reason = fault.message if isinstance(fault, Error) else f"{stage.name} raised {fault!r}"
        for kernel in kernels:
            _give_up(kernel, Declined(kernel.function, f"internal fault: {reason}"), remarks)
        kernels.clear()


def _give_up(kernel: Kernel, declined: Declined, remarks: Remarks) -> None:
    culprit = None if declined.op is kernel.function else declined.op
    kernel.restore()
    loop = marks.marked_loops(kernel.function)[0]
    if kernel.fallbacks:
        # Dividing is more often what failed, and a kernel is worth making persistent without it.
        mark = kernel.fallbacks[-1 if isinstance(declined, OverBudget) else 0]
        loop.attributes[mark] = UNIT
        remarks.missed(culprit or loop, f"{_FORGONE[mark]}: {declined.reason}")
    elif isinstance(declined, OverBudget) and mark_innermost(loop):
        remarks.missed(loop, f"no load runs ahead from one tile into the next: {declined.reason}")
    else:
        say = remarks.missed if marks.UNASKED in loop.attributes else remarks.declined
        say(culprit or loop, f"did not specialize the loop: {declined.reason}")
        marks.unmark(loop)
