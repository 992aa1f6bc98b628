"""Runs steps on a kernel's scopes, and keeps what was decided and what went wrong for each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from layoutc.dialects.scope_plan import plan_of, set_plan
from layoutc.errors import Error, LayoutError
from layoutc.ir import Op
from layoutc.ir.verifier import verify_isolated
from layoutc.passmanager.base import Timer
from layoutc.passmanager.remarks import Remark

from ..kernel import Checkpoint, Crashed, Declined, Kernel
from ..step_order import PLANNER, form_of
from .decisions import decided_for

if TYPE_CHECKING:
    from ..step import Step


Verifies = Literal["nothing", "steps", "scopes"]
"""After what the function is verified."""


class Rehearsal:
    """Scopes go by their places in `Kernel.scopes`, since a step may replace their ops."""

    def __init__(self, kernel: Kernel, verifies: Verifies) -> None:
        self._kernel, self._verifies = kernel, verifies
        self.plans = list(map(plan_of, kernel.scopes))
        self.failures: dict[int, Declined] = {}
        self.last_step = PLANNER
        self.reasons: list[Remark] = []
        """What the decisions, and not the steps, have remarked."""

    def run(self, steps: Iterable[Step[Any]], timer: Timer | None = None) -> bool:
        """Returns whether all went well. If not, the function is in no state to be kept.

        A step goes on to the other scopes after one has failed, so that a kernel of many loops
        needs no more attempts than a kernel of one.
        """
        kernel = self._kernel
        for step in (step for step in steps if step.is_for(kernel)):
            self.last_step = step.name
            with timer(step) if timer else nullcontext():
                for index, scope in enumerate(kernel.scopes):
                    if scope.block is not None:  # Else another scope has taken it in.
                        with guarded(self.failures, [index], step.name, kernel):
                            self._rewrite(step, index, scope)
                kernel.analyses.invalidate()
                if self.failures:
                    return False
                with guarded(self.failures, range(len(kernel.scopes)), step.name, kernel):
                    step.finish(kernel)
                    if self._verifies != "nothing":
                        verify_isolated(kernel.module, kernel.function)
            if self.failures:
                return False
        return True

    def _rewrite(self, step: Step[Any], index: int, scope: Op) -> None:
        kernel, remarks = self._kernel, self._kernel.remarks.all
        if form_of(scope) is not step.takes and plan_of(scope).after == step.name:
            return
        start = len(remarks)
        self.plans[index] = plan = decided_for(step.name, kernel, scope)
        self.reasons += remarks[start:]
        set_plan(scope, replace(plan, after=step.name))
        kernel.scopes[index] = step.rewrite(kernel, scope) or scope
        kernel.analyses.invalidate(scope)
        if self._verifies == "scopes" and not self.failures:
            verify_isolated(kernel.module, kernel.function)


def shows_tracebacks() -> bool:
    return bool(os.environ.get("LAYOUTC_TRACEBACK"))


@contextmanager
def guarded(
    failures: dict[int, Declined], indices: Iterable[int], step: str, kernel: Kernel
) -> Iterator[None]:
    """Enters a decline or a crash as the failure of these scopes."""
    try:
        yield
    except Declined as declined:
        failures.update(dict.fromkeys(indices, declined))
    except LayoutError as error:
        failures.update(dict.fromkeys(indices, Declined(kernel.function, error.message)))
    except Exception as fault:  # A bug of ours must not cost the user a kernel.
        if failures and not any(isinstance(failure, Crashed) for failure in failures.values()):
            return  # It may have tripped over what another scope's failure left behind.
        if shows_tracebacks():
            raise
        what = (
            f"left invalid IR ({fault.message})"
            if isinstance(fault, Error)
            else f"raised {fault!r}"
        )
        reason = f"internal fault: layoutc crashed, since '{step}' {what}"
        failures.update(dict.fromkeys(indices, Crashed(kernel.function, reason)))


def carry_out_or_undo(step: Step[Any], kernel: Kernel) -> list[Declined]:
    """Returns why the step was undone, if it was."""
    checkpoint, rehearsal = Checkpoint(kernel), Rehearsal(kernel, "steps")
    if not rehearsal.run([step]):
        checkpoint.restore()
    return list(dict.fromkeys(rehearsal.failures.values()))
