"""`--join-scopes`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.dialects import lc
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import Op

from ..kernel import Declined, Kernel
from ..plan_specialization.joined_scopes import ops_of_all_scopes
from ..step import Step
from ..step_order import Form
from .extend_scope import take_in


@dataclass(frozen=True)
class JoinScopes(Step[lc.Scope], name="join-scopes"):
    """Makes one scope of loops that follow each other, or that stand in two arms of a branch.

    ```mlir
    %below = lc.scope { scf.for ... }
    %diagonal = lc.scope { scf.for ... iter_args(%sum = %below) ... }
    ```
    becomes
    ```mlir
    %diagonal = lc.scope {
      %below = scf.for ...
      scf.for ... iter_args(%sum = %below) ...
    }
    ```
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return len(kernel.scopes) > 1 or bool(plan_of(scope).joined)

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        if plan_of(scope).joined:
            ops = ops_of_all_scopes(kernel, scope)
            if ops is None:
                raise Declined(scope, "the function's loops cannot be one scope")
            take_in(kernel, scope, ops)
