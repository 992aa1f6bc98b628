"""Finds plans that can be carried out: it rehearses the best, and gives up a part if that fails.

In order, a loop gives up its second consumer or its persistence, then the loops after it, then
those around it, and then its mark. The kernel goes back to how it was before each new attempt.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from layoutc.dialects import scf
from layoutc.dialects.lc import REGISTER_ROLES
from layoutc.dialects.scope_plan import ScopePlan, plan_of, set_plan
from layoutc.errors import Error
from layoutc.ir import Op
from layoutc.ir.attributes import quote
from layoutc.ir.verifier import verify_isolated
from layoutc.passmanager import Pass
from layoutc.passmanager.base import Timer
from layoutc.rewrite.window_branches import close_windows, fold_branches

from .. import marks
from ..kernel import Checkpoint, Crashed, Declined, Kernel, NoGain, OverBudget, Starved
from ..step_order import PLANNER, Form, form_of, scopes_in
from .consumers import report_no_turns, report_undivided
from .decisions import entries_for, reopened
from .extents import Extents, mark_innermost, narrow_down_to
from .options import for_launching_gpu, override
from .rehearsal import Rehearsal, Verifies, guarded, shows_tracebacks
from .roles import last_register_role, without_role

if TYPE_CHECKING:
    from ..step import Step


_NO_NEXT_TILE = "no load runs ahead from one tile into the next"


def take_up(kernel: Kernel, given: Pass) -> bool:
    """Gives each marked loop the options of a pass. Returns whether there is any such loop."""
    loops, kernel.scopes = marks.marked_loops(kernel.function), scopes_in(kernel.function)
    for scope in kernel.scopes:
        if not loops and given.name == "open-scopes" and plan_of(scope).after == given.name:
            continue
        if not loops or plan_of(scope).after != "open-scopes":
            reason = f"this is already {form_of(scope).description}, so run the remaining steps"
            raise kernel.refusal(given.name, scope, reason)
    if loops:
        marks.forget_schedule(kernel.function)
        fold_branches(kernel.function)
    for loop in loops:
        marks.upgrade(loop)
        plan = plan_of(loop)
        if plan.after not in (None, PLANNER):
            reason = f"a marked loop cannot have been through {quote(plan.after)}"
            raise kernel.refusal(given.name, loop, reason)
        has_registers = plan.registers and set(REGISTER_ROLES).isdisjoint(plan.roles or ())
        if not kernel.is_hopper and (plan.persistent or plan.direct_stores or has_registers):
            reason = "persistent, direct_stores and registers are for Hopper alone"
            kernel.remarks.declined(loop, f"did not follow all of the plan: {reason}")
            plan = replace(plan, persistent=None, direct_stores=None, registers=None)
            set_plan(loop, plan)
        options = override(plan.options, given)
        if kernel.is_hopper:
            options = for_launching_gpu(options, kernel.module)
        if options != plan.options:
            set_plan(
                loop, ScopePlan(options=options) if plan.after else replace(plan, options=options)
            )
    return bool(loops)


def plan_ahead(kernel: Kernel, steps: Sequence[Step[Any]]) -> None:
    """Completes the plans for these steps, and leaves the running of them to the caller."""
    found = rehearse(kernel, steps)
    if found is None:
        return
    checkpoint, rehearsal = found
    checkpoint.restore()
    _choose_scopes(kernel, steps)
    for scope, plan in zip(kernel.scopes, rehearsal.plans, strict=True):
        set_plan(scope, replace(plan, after=plan_of(scope).after))
    kernel.remarks.all += rehearsal.reasons


def rehearse(
    kernel: Kernel, steps: Sequence[Step[Any]], timer: Timer | None = None
) -> tuple[Checkpoint, Rehearsal] | None:
    """Leaves the kernel as the steps make it under the best plans that work.

    None, with the kernel as it was, if a scope that is already open has no such plan.
    """
    verifies: Verifies = "steps" if shows_tracebacks() else "nothing"
    while True:
        if not kernel.scopes and not marks.marked_loops(kernel.function):
            close_windows(kernel.function)
        checkpoint = Checkpoint(kernel)
        asked, failures = _choose_scopes(kernel, steps)
        rehearsal = Rehearsal(kernel, verifies)
        kernel.may_shrink_scopes = steps[0].takes is Form.MARKED
        has_succeeded = not failures and (not kernel.scopes or rehearsal.run(steps, timer))
        kernel.may_shrink_scopes = False
        if has_succeeded:
            if verifies != "nothing" or _is_valid(kernel):
                return checkpoint, rehearsal
            verifies = "scopes"  # To find the step and the loop that are to blame.
        checkpoint.restore()
        can_go_on = []
        for index, failure in (failures or rehearsal.failures).items():
            op, tried = checkpoint.twin(asked[index]), rehearsal.plans[index]
            can_go_on.append(
                _drop_given_entries(kernel, op, rehearsal.last_step, failure)
                or _give_up_part(kernel, op, tried, failure, steps)
            )
        if not all(can_go_on):
            return None


def _choose_scopes(
    kernel: Kernel, steps: Sequence[Step[Any]]
) -> tuple[list[Op], dict[int, Declined]]:
    """Adds the loops to be opened to `Kernel.scopes`. Returns for each scope the op that asked for it."""
    asked, failures = list(kernel.scopes), dict[int, Declined]()
    if steps[0].takes is not Form.MARKED:
        return asked, failures
    extents = Extents(kernel)
    for loop in kernel.function.find(scf.For):
        if marks.MARK not in loop.attributes:
            continue
        covered: scf.For | None = loop
        with guarded(failures, [len(asked)], PLANNER, kernel):
            covered = extents.choose(loop)
        if covered is not None:
            asked.append(loop)
            kernel.scopes.append(covered)
    return asked, failures


def _is_valid(kernel: Kernel) -> bool:
    try:
        verify_isolated(kernel.module, kernel.function)
    except Error:
        return False
    return True


def _drop_given_entries(kernel: Kernel, asked: Op, step: str, failure: Declined) -> bool:
    """Where it was a plan in the input that failed, the planner makes that part anew."""
    plan = plan_of(asked)
    given = entries_for(step, plan)
    if not given or isinstance(failure, Crashed):
        return False
    message = f"did not follow the plan from '{given[0]}' on: {failure.reason}"
    kernel.remarks.declined(asked if failure.op is kernel.function else failure.op, message)
    set_plan(asked, reopened(plan, step))
    return True


def _give_up_part(
    kernel: Kernel, asked: Op, tried: ScopePlan, failure: Declined, steps: Sequence[Step[Any]]
) -> bool:
    """Asks for less next time. Returns whether there was anything left to give up."""
    remarks, names = kernel.remarks, {step.name for step in steps}
    culprit = asked if failure.op is kernel.function else failure.op
    is_crash, is_over_budget = isinstance(failure, Crashed), isinstance(failure, OverBudget)
    if isinstance(asked, scf.For):
        narrow_down_to(asked)
    wants_two = 2 in (plan_of(asked).consumers, plan_of(asked).options.consumers)
    plan = reopened(plan_of(asked), steps[0].name)
    is_divided = tried.divides_rows and "size-consumers" in names
    is_persistent = tried.persistent and "deal-tiles" in names
    if isinstance(failure, NoGain) and isinstance(asked, scf.For):
        remarks.missed(culprit, f"left the loop to Triton: {failure.reason}")
        loops = marks.marked_loops(kernel.function)  # They were weighed together.
        marks.unmark(asked, *(loop for loop in loops if plan_of(loop).options.baseline))
    elif tried.split == "tiles" and "size-consumers" in names:
        report_no_turns(kernel, culprit, failure.reason)
        set_plan(asked, replace(plan, options=replace(plan.options, consumers=None, split=None)))
    elif "partition" in names and (role := last_register_role(tried)):
        is_asked = role in (plan_of(asked).roles or ())
        say = remarks.declined if is_crash or is_asked else remarks.missed
        say(culprit, f"there is no '{role}' worker: {failure.reason}")
        set_plan(asked, without_role(plan, role))
    elif isinstance(failure, Starved) and isinstance(asked, scf.For) and mark_innermost(asked):
        remarks.missed(asked, f"{_NO_NEXT_TILE}: {failure.reason}")
    # Dividing is more often what failed, and a kernel is worth making persistent without it.
    elif is_divided and not (is_persistent and is_over_budget):
        if is_crash:
            remarks.declined(culprit, f"the rows are not divided: {failure.reason}")
        else:
            report_undivided(kernel, culprit, failure.reason, wants_two)
        set_plan(asked, replace(plan, options=replace(plan.options, consumers=1)))
    elif is_persistent:
        say = remarks.declined if is_crash else remarks.missed
        say(culprit, f"the kernel is not made persistent: {failure.reason}")
        set_plan(asked, replace(plan, options=replace(plan.options, multiprocessors=0)))
    elif tried.joined and "join-scopes" in names:
        say = remarks.declined if is_crash else remarks.missed
        say(culprit, f"each loop gets a scope of its own: {failure.reason}")
        set_plan(asked, replace(plan, options=replace(plan.options, join_scopes=False)))
    elif not isinstance(asked, scf.For):
        return False
    elif is_over_budget and mark_innermost(asked):
        remarks.missed(asked, f"{_NO_NEXT_TILE}: {failure.reason}")
    else:
        is_unasked = marks.UNASKED in asked.attributes and not is_crash
        say = remarks.missed if is_unasked else remarks.declined
        say(culprit, f"did not specialize the loop: {failure.reason}")
        marks.unmark(asked)
    return True
