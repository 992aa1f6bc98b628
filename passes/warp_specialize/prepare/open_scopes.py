"""`--open-scopes`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import lc, scf
from layoutc.dialects.scope_plan import MOST_STAGES, ScopePlan, plan_of, set_plan
from layoutc.ir import Block, Builder, Region
from layoutc.ir.attributes import UNIT
from layoutc.passmanager import option
from layoutc.rewrite.early_returns import fold_early_returns

from .. import marks
from ..kernel import Kernel
from ..plan_specialization.extents import Assumptions
from ..plan_specialization.options import DISJOINT_HELP, NUM_STAGES_HELP
from ..plan_specialization.search import plan_ahead, take_up
from ..step import Step
from ..step_order import Form, steps_between


@dataclass(frozen=True)
class OpenScopes(Step[scf.For], name="open-scopes"):
    """Wraps each marked loop in an lc.scope, which takes over its plan.

    ```mlir
    %sum = scf.for ... { ... } {tt.warp_specialize, lc.plan = {...}}
    ```
    becomes
    ```mlir
    %sum = lc.scope -> (...) attributes {stages = 3 : i32, lc.plan = {...}} {
      %inner = scf.for ... { ... } {lc.pipelined, tt.num_stages = 0 : i32}
      lc.yield %inner
    }
    ```
    A marked loop that has no plan yet gets one first. On Hopper, early returns become an `scf.if`
    around the rest of the kernel, which a scope can take in.
    """

    takes = Form.MARKED
    num_stages: int | None = option(None, NUM_STAGES_HELP, minimum=1, maximum=MOST_STAGES)
    assume_disjoint: bool = option(True, DISJOINT_HELP)
    first_only: bool = option(False, "open one scope a function, and leave the other marks")

    def run_alone(self, kernel: Kernel) -> None:
        if not take_up(kernel, self):
            return
        plan_ahead(kernel, [self, *steps_between(self.name)])
        loops = marks.marked_loops(kernel.function)
        kernel.scopes = [loop for loop in loops if plan_of(loop).after]
        if self.first_only:
            for loop in kernel.scopes[1:]:
                set_plan(loop, ScopePlan(options=plan_of(loop).options))
            del kernel.scopes[1:]
        self.carry_out(kernel)

    def rewrite(self, kernel: Kernel, loop: scf.For) -> lc.Scope:
        plan, assumptions, body = plan_of(loop), Assumptions.of(kernel.module, loop), Block()
        scope = Builder.before(loop).add(
            lc.Scope, *scf.types_of(loop.results), regions=[Region(body)], stages=plan.stages
        )
        if not assumptions.is_disjoint:
            scope.disjoint = False
        set_plan(scope, plan)
        for pipelined in assumptions.pipelined_loops(loop):
            pipelined.attributes[lc.PIPELINED] = UNIT
        for inner, outer in zip(loop.results, scope.results, strict=True):
            outer.name = inner.name
            inner.replace_uses(outer)
        body.insert(loop)
        Builder.after(loop).add(lc.Yield, values=loop.results)
        marks.unmark(loop)
        marks.keep_pipeliner_out(scope)
        for op in loop.walk():  # Triton's own partitioner may have been here.
            op.attributes.pop(lc.PARTITION, None)
        return scope

    def finish(self, kernel: Kernel) -> None:
        if kernel.is_hopper:
            kept = [*kernel.function.find(lc.Scope), *marks.marked_loops(kernel.function)]
            fold_early_returns(kernel.function, kept)
