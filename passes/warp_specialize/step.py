"""The base class of the steps, and what it takes to run one on its own."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse
from typing import Any, ClassVar, Generic, TypeVar

from layoutc.analysis.kernel import amd_refusal
from layoutc.dialects import tt
from layoutc.dialects.scope_plan import plan_of, set_plan
from layoutc.ir import Module, Op
from layoutc.ir.attributes import quote
from layoutc.passmanager import Pass, Remarks

from . import marks
from .kernel import Kernel
from .plan_specialization.decisions import reopened
from .plan_specialization.options import override
from .plan_specialization.rehearsal import carry_out_or_undo
from .plan_specialization.search import plan_ahead
from .step_order import PLANNER, STEP_ORDER, Form, form_of, place_of, scopes_in, steps_between

S = TypeVar("S", bound=Op)


@dataclass(frozen=True)
class Step(Generic[S], Pass):
    """Carries out a part of the plan, for one scope after another. `S` is the scope's op."""

    takes: ClassVar[Form]
    is_hopper_only: ClassVar[bool] = False
    is_required: ClassVar[bool] = False
    """Whether code without it would be wrong. If it is left out, the next step runs it first."""

    def rewrite(self, kernel: Kernel, scope: S) -> Op | None:
        """Returns the op that replaces the scope, if one does. It may raise `Declined`."""
        raise NotImplementedError

    def finish(self, kernel: Kernel) -> None:
        """Does what concerns the whole function, after all its scopes."""

    def is_for(self, kernel: Kernel) -> bool:
        return kernel.is_hopper or not self.is_hopper_only

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        """False only if the step would change nothing, so that the plan holds without it too."""
        return True

    def run(self, module: Module, remarks: Remarks) -> None:
        for function in module.find(tt.Func):
            if reason := amd_refusal(function):
                for loop in marks.marked_loops(function):
                    remarks.declined(loop, f"did not specialize the loop: {reason}")
            else:
                self.run_alone(Kernel(module, function, remarks))

    def run_alone(self, kernel: Kernel) -> None:
        """Goes by the IR alone, whichever steps have made it."""
        if not self.is_for(kernel):
            return
        scopes = scopes_in(kernel.function)
        # A marked loop that stands alone is in the wrong form. Beside a scope, it waits its turn.
        if not scopes:
            scopes = list(filterfalse(marks.awaits_retry, marks.marked_loops(kernel.function)))
        kernel.scopes = [scope for scope in scopes if self.admit(kernel, scope)]
        if not kernel.scopes:
            return
        last = min((plan_of(scope).after or PLANNER for scope in kernel.scopes), key=place_of)
        skipped = [
            step
            for step in steps_between(last, self.name)
            if step.is_for(kernel) and any(step.has_work(kernel, scope) for scope in kernel.scopes)
        ]
        steps: list[Step[Any]] = [*(step for step in skipped if step.is_required), self]
        plans = {scope: plan_of(scope) for scope in kernel.scopes}
        if skipped or any(override(plan.options, self) != plan.options for plan in plans.values()):
            for scope, plan in plans.items():
                plan = replace(plan, options=override(plan.options, self))
                set_plan(scope, reopened(plan, steps[0].name, [step.name for step in skipped]))
            plan_ahead(kernel, steps + steps_between(self.name))
        for required in steps[:-1]:
            for failure in carry_out_or_undo(required, kernel):
                reason = f"it needs '{required.name}', which declines: {failure.reason}"
                raise kernel.refusal(self.name, failure.op, reason)
        self.carry_out(kernel)

    def carry_out(self, kernel: Kernel) -> None:
        for failure in carry_out_or_undo(self, kernel):
            kernel.remarks.declined(failure.op, f"left the function as it was: {failure.reason}")

    def admit(self, kernel: Kernel, scope: Op) -> bool:
        """Whether the step has yet to run on the scope. It is an error if that is out of order."""
        marks.upgrade(scope)
        plan, form = plan_of(scope), form_of(scope)
        refusal = partial(kernel.refusal, self.name, scope)
        if plan.after is not None and plan.after not in STEP_ORDER[:-1]:
            raise refusal(f"the plan's last step, {quote(plan.after)}, is not known")
        if plan.after == self.name and override(plan.options, self) == plan.options:
            return False
        if plan.after is not None and place_of(plan.after) > place_of(self.name):
            raise refusal(f"it comes before '{plan.after}', which has already run")
        if form is not self.takes:
            is_early = place_of(form.maker) < place_of(self.takes.maker)
            advice = f"; run '{form.following.maker}' first" if is_early else ""
            raise refusal(
                f"it takes {self.takes.description}, and this is {form.description}{advice}"
            )
        if plan.after is None:
            set_plan(scope, replace(plan, after=self._presumed_last()))
        return True

    def _presumed_last(self) -> str:
        """For IR that does not say. The release that printed such IR had no `order-accesses`."""
        return STEP_ORDER[min(place_of(self.name), place_of("order-accesses")) - 1]
