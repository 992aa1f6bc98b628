"""`--plan-specialization`: makes the choices about a specialized loop, and prints them."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import tt
from layoutc.ir import Module
from layoutc.passmanager import Remarks

from ..kernel import Kernel
from ..step_order import steps_between
from .options import TakesPlanOptions
from .search import plan_ahead, take_up


@dataclass(frozen=True)
class PlanSpecialization(TakesPlanOptions, name="plan-specialization"):
    """Decides how each marked loop is to be specialized, and writes that on it as lc.plan.

    ```mlir
    scf.for ... { ... } {tt.warp_specialize}
    ```
    becomes
    ```mlir
    scf.for ... { ... } {tt.warp_specialize, lc.plan = {after = "plan-specialization",
      stages = 3, consumers = 1, warps = 8, roles = ["compute", "load"], depths = [3], ...}}
    ```
    The mark moves to the loop that the scope should cover. The plan has been rehearsed, so the
    other steps can carry it out. A loop for which there is no such plan loses its mark.
    """

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            self.run_alone(Kernel(module, function, remarks))

    def run_alone(self, kernel: Kernel) -> None:
        if take_up(kernel, self):
            plan_ahead(kernel, steps_between(self.name))
