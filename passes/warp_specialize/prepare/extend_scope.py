"""Extends a scope over the code before and after it, other scopes included."""

from __future__ import annotations

from layoutc.dialects import lc, scf
from layoutc.ir import AnyValue, Op
from layoutc.rewrite.code_motion import inline

from .. import marks
from ..kernel import Kernel
from .fold_views import fold_views


def take_in(kernel: Kernel, scope: lc.Scope, ops: list[Op]) -> None:
    """`ops` comes from `ops_to_take_in`. What is not among them ends up before the scope."""
    block, body = scope.block, scope.body
    assert block is not None
    yielded: list[AnyValue] = list(body.terminator.operands)
    for result, value in zip(scope.results, yielded, strict=True):
        result.replace_uses(value)
    scope.drop_results(range(len(yielded)))
    anchor = body.first
    for op in ops:
        if op is scope:
            anchor = body.terminator
        else:
            body.insert(op, anchor)
    scope.move_before(block.terminator)
    for other in scope.find(lc.Scope)[1:]:
        _dissolve(other)
    marks.unmark(*scope.find(scf.For))
    marks.keep_pipeliner_out(scope)
    fold_views(kernel, scope)


def _dissolve(scope: lc.Scope) -> None:
    """The scope that takes it in has another depth, so Triton's order of its loads is no guide."""
    marks.forget_order(scope)
    inline(scope.body, scope)
