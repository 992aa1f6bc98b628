"""`--simplify-accumulators`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from layoutc.analysis.accumulator_liveness import overwrites_first
from layoutc.analysis.dataflow import text_order
from layoutc.analysis.slices import users_through_views
from layoutc.dialects import arith, builtin, lc, scf, ttng
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.types import I1, TOKEN

from ...kernel import Kernel
from ...step import Step
from ...step_order import Form
from .carried_sums import keep_in_tensor_memory

_TOKEN_OPS = ttng.TmemAlloc | ttng.TmemLoad | ttng.TmemStore | ttng.QueuedMma


@dataclass(frozen=True)
class SimplifyAccumulators(Step[lc.Scope], name="simplify-accumulators"):
    """Keeps each accumulator in one `tmem_alloc` across trips, and drops its tokens.

    ```mlir
    %last = scf.for ... iter_args(%token = %first) -> (!ttg.async.token) {
      %next = ttng.tc_gen5_mma %a, %b, %sum[%token], %use, %true
      scf.yield %next
    }
    ```
    becomes
    ```mlir
    scf.for ... {
      ttng.tc_gen5_mma %a, %b, %sum, %use, %true
    }
    ```
    Within a scope, program order says all that the tokens did. An accumulator is cleared only where
    no MMA will overwrite it.
    """

    takes = Form.SEQUENTIAL

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        if not scope.find(ttng.QueuedMma):
            return
        _drop_tokens(scope)
        for alloc in scope.find(ttng.TmemAlloc):
            _separate_contents(alloc)
        for loop in scope.find(scf.For):
            keep_in_tensor_memory(scope, loop)
        order = text_order(scope)
        for store in scope.find(ttng.TmemStore):
            _sink_past_loop(store, order)

    def finish(self, kernel: Kernel) -> None:
        if any(scope.find(ttng.QueuedMma) for scope in kernel.scopes):
            _drop_unused_tokens(reversed(kernel.function.walk()))


def _drop_tokens(scope: lc.Scope) -> None:
    ops = scope.walk()
    for op in ops:
        if isinstance(op, _TOKEN_OPS):
            _drop_dependency(op)
    for result in scope.results:
        if result.type is TOKEN:
            _cut_off(result)
    for op in ops:
        if isinstance(op, scf.Structured):
            op.drop_results({i for i, result in enumerate(op.results) if result.type is TOKEN})
    _drop_unused_tokens(ops)


def _drop_unused_tokens(ops: Iterable[Op]) -> None:
    for op in ops:
        if isinstance(op, _TOKEN_OPS) and op.token and not op.token.uses and not _is_chained(op):
            op.results.remove(op.token)
            _drop_dependency(op)


def _is_chained(op: Op) -> bool:
    """Whether the op follows a loop that Triton may still pipeline, going by its tokens."""
    dependency = getattr(op, "dependency", None)
    return dependency is not None and not isinstance(dependency.op, _TOKEN_OPS)


def _drop_dependency(op: Op) -> None:
    if not isinstance(op, ttng.TmemAlloc):
        op.dependency = None  # type: ignore[attr-defined]


def _cut_off(token: AnyValue) -> None:
    """Later users of a scope's token get none, or one that Triton cannot see through."""
    assert token.op is not None
    for user in list(token.uses):
        if isinstance(user, _TOKEN_OPS):
            _drop_dependency(user)
    if token.uses:
        token.replace_uses(Builder.after(token.op).value(builtin.Poison, TOKEN))


def _separate_contents(alloc: ttng.TmemAlloc) -> None:
    """An accumulator allocated with its first value becomes an allocation and a store."""
    source, buffer = alloc.source, alloc.result
    written = (u for u in users_through_views(buffer) if isinstance(u, ttng.QueuedMma))
    if source and (buffer.type.mutable or any(mma.accumulator is buffer for mma in written)):
        alloc.source, buffer.type = None, replace(buffer.type, mutable=True)
        builder = Builder.after(alloc)
        always = arith.constant(builder, True, I1)
        builder.add(ttng.TmemStore, source=source, destination=buffer, predicate=always)


def _sink_past_loop(store: ttng.TmemStore, order: dict[Op, int]) -> None:
    """A value that the next loop overwrites matters only if that loop makes no trip.

    Storing it afterwards, and only then, spares the MMAs a wait at the start of every tile.
    """
    assert store.block is not None
    buffer = store.destination
    if not isinstance(buffer.op, ttng.TmemAlloc):
        return
    holders = {user: user.ancestor_in(store.block) for user in users_through_views(buffer)}
    later = [op for op in holders.values() if op and order.get(op, -1) > order[store]]
    loop = min(later, key=order.__getitem__, default=None)
    if not isinstance(loop, scf.For) or not overwrites_first(loop, buffer):
        return
    builder = Builder.after(loop)
    runs = loop.runs_from(builder, loop.lower)
    is_empty = builder.value(arith.XOrI, lhs=runs, rhs=arith.constant(builder, True, I1))
    Builder.at_end(scf.If.build(builder, is_empty).then).insert(store)
