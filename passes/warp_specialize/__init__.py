"""`--warp-specialize`: the planner, and then the steps that carry its plans out."""

from __future__ import annotations

from dataclasses import dataclass, fields

from layoutc.dialects import tt
from layoutc.ir import Module
from layoutc.passmanager import Pass, Remarks
from layoutc.passmanager.base import CompositePass, Observer, Timer

from . import all_steps as all_steps
from . import marks
from .kernel import Kernel
from .lower.order_accesses import OrderAccesses
from .plan_specialization import PlanSpecialization
from .plan_specialization.options import TakesPlanOptions
from .plan_specialization.search import rehearse, take_up
from .step import Step
from .step_order import PLANNER, scopes_in, steps_between, steps_to_run, with_retired


@dataclass(frozen=True)
class WarpSpecialize(
    TakesPlanOptions,
    CompositePass,
    name="warp-specialize",
    aliases=("tritongpu-automatic-warp-specialization", "nvgpu-warp-specialization"),
):
    """Runs the loads, MMAs and register work of each marked loop on warps of their own.

    ```mlir
    scf.for ... {
      %a = tt.descriptor_load ...
      %next = ttng.warp_group_dot ...
    } {tt.warp_specialize}
    ```
    becomes
    ```mlir
    ttg.warp_specialize(...)
    default {
      scf.for ... { ttng.wait_barrier ... ttng.warp_group_dot ... ttng.arrive_barrier ... }
    }
    partition0(...) num_warps(1) {
      scf.for ... { ttng.wait_barrier ... ttng.async_tma_copy_global_to_local ... }
    }
    ```
    A loop that it cannot handle is left for Triton to pipeline as usual, with a remark.
    """

    verifies_itself = True

    def steps(self) -> list[Pass]:
        """The planner, with this pass's options, and all the steps."""
        return [self._planner(), *steps_between(PLANNER)]

    def stages(self) -> list[Pass]:
        """The first release's name for `steps`. It also lists the steps that the scheduler replaced.

        If a subclass leaves one of those out, the others run, and the scheduler does not.
        """
        return with_retired(self.steps())

    def _planner(self) -> PlanSpecialization:
        return PlanSpecialization(
            **{f.name: getattr(self, f.name) for f in fields(PlanSpecialization)}
        )

    def run_stages(self, module: Module, remarks: Remarks, observe: Observer) -> None:
        kernels = []
        for function in module.find(tt.Func):
            if marks.marked_loops(function):
                kernels.append(Kernel(module, function, remarks))
            elif scopes := scopes_in(function):
                reason = "it has been through some steps already, so run the remaining ones"
                remarks.declined(scopes[0], f"left the scope as it is: {reason}")
        if isinstance(observe, Timer) and steps_to_run(self.stages()) == WarpSpecialize.steps(self):
            # Nobody looks at the IR in between, so the planner's last rehearsal is the result.
            for kernel in kernels:
                take_up(kernel, self)
                rehearse(kernel, steps_between(PLANNER), observe)
        elif kernels:
            self._run_one_by_one(kernels, observe)
        for function in module.find(tt.Func):
            if marks.RELAID in function.attributes and not scopes_in(function):
                OrderAccesses().run_alone(Kernel(module, function, remarks))

    def _run_one_by_one(self, kernels: list[Kernel], observe: Observer) -> None:
        for step in steps_to_run(self.stages()):
            assert isinstance(step, Step | PlanSpecialization)
            chosen = list(filter(step.is_for, kernels)) if isinstance(step, Step) else kernels
            if chosen:
                with observe(step):
                    for kernel in chosen:
                        step.run_alone(kernel)
            if step.name == PLANNER:
                kernels = [kernel for kernel in kernels if kernel.scopes]
