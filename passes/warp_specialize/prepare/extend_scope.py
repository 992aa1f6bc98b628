"""Extends a scope over the code before and after it, other scopes included."""

from __future__ import annotations

from layoutc.dialects import lc, scf
from layoutc.ir import Op
from layoutc.rewrite.code_motion import inline

from .. import marks
from ..kernel import Kernel
from .fold_views import fold_views


def take_in(kernel: Kernel, scope: lc.Scope, ops: list[Op]) -> None:
    """`ops` comes from `ops_to_take_in`. What stood between them ends up before the scope."""
    *own, end = scope.body
    for result, value in zip(scope.results, end.operands, strict=True):
        result.replace_uses(value)
    scope.drop_results(range(len(scope.results)))
    for op in own:
        op.move_before(scope)
    if ops[-1] is not scope:
        scope.move_after(ops[-1])
    taken = [inner for op in ops for inner in (own if op is scope else [op])]
    for op in taken:
        op.move_before(end)
    for value in (value for op in taken for value in op.results):
        if later := [user for user in value.uses if not scope.contains(user)]:
            value.replace_uses(scope.add_result(value.type, value.name), later)
            scf.yield_also(scope.body, value)
    for other in scope.find(lc.Scope)[1:]:
        _dissolve(other)
    marks.unmark(*scope.find(scf.For))
    marks.keep_pipeliner_out(scope)
    fold_views(kernel, scope)


def _dissolve(scope: lc.Scope) -> None:
    """The scope that takes it in has another depth, so Triton's order of its loads is no guide."""
    marks.forget_order(scope)
    inline(scope.body, scope)
