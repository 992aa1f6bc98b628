"""Makes descriptors where the least work waits for them. Each takes barriers and two fences."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.dataflow import aliases_in_workers, span_in, text_order
from layoutc.analysis.descriptor_lifetimes import users_of
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoopOp
from layoutc.dialects.lc import LOAD
from layoutc.ir import Builder, Op, Value

from ..captures import capture, drop_capture
from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class SinkDescriptors(Step[ttg.WarpSpecialize], name="sink-descriptors"):
    """Lets each partition make the descriptors that it uses, so that none waits for another's.

    ```mlir
    %q = tt.make_tensor_descriptor ...
    %k = tt.make_tensor_descriptor ...
    ttg.warp_specialize(%q, %k, ...)
    ```
    becomes
    ```mlir
    partition0(...) {
      %q = tt.make_tensor_descriptor ...
      lc.acquire @q ...
      %k = tt.make_tensor_descriptor ...
      scf.for ... { lc.acquire @k ... }
    }
    ```
    The loader makes each just before it needs it, and never in a deeper loop. A consumer makes its
    own while it waits for its first tile; in a loop, only once the last trip's store has had time.
    """

    takes = Form.SPLIT

    def is_for(self, kernel: Kernel) -> bool:
        return bool(kernel.function.find(tt.MakeDescriptor))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        order = text_order(kernel.function)
        for make in reversed(kernel.function.find(tt.MakeDescriptor)):
            if _is_made_for(scope, make, order):
                _hand_in(scope, make)
        capture(scope)
        for role, region in zip(lc.roles_of(scope), scope.regions, strict=True):
            for op in region.blocks[0].collect([]):
                if isinstance(op, tt.MakeDescriptor) and (
                    role == LOAD or _feeds_staging(op, scope)
                ):
                    _sink(op)


def _is_made_for(scope: ttg.WarpSpecialize, make: tt.MakeDescriptor, order: dict[Op, int]) -> bool:
    """Whether no earlier op needs it, and the scope runs no more often than it does."""
    assert make.block is not None
    holder = scope.ancestor_in(make.block)
    if holder is None or order[make] > order[scope]:
        return False
    if any(isinstance(outer, LoopOp) and not outer.contains(make) for outer in scope.ancestors()):
        return False
    later = _users_outside(scope, make)
    if not later:
        return bool(make.result.uses)
    # Another scope could no longer tell what made the descriptor, and so not change its block.
    kinds = ttg.WarpSpecialize | lc.Scope
    is_plain = not any(isinstance(op, kinds) for user in later for op in (user, *user.ancestors()))
    return holder is scope and is_plain and all(order[user] > order[scope] for user in later)


def _users_outside(scope: Op, make: tt.MakeDescriptor) -> list[Op]:
    return [user for user in make.result.uses if user is not scope and not scope.contains(user)]


def _hand_in(scope: ttg.WarpSpecialize, make: tt.MakeDescriptor) -> None:
    """The kernel's own warps pass theirs on to the code after the scope."""
    descriptor = make.result
    if descriptor in scope.operands:
        for alias in (alias for alias in aliases_in_workers(descriptor) if alias.uses):
            alias.replace_uses(Builder.at_start(alias.block).insert(make.clone()).result)
        drop_capture(scope, descriptor)
    if later := _users_outside(scope, make):
        scope.results.append(Value(descriptor.type, scope, descriptor.name))
        descriptor.replace_uses(scope.results[-1], later)
        scf.yield_also(scope.default, descriptor)
    if descriptor.uses:
        scope.default.insert(make, scope.default.first)
    else:
        make.erase()


def _feeds_staging(make: tt.MakeDescriptor, scope: Op) -> bool:
    """Such an op waits for the store through its last descriptor."""
    is_staged = any(isinstance(user, ttng.TmaWrite) for user in users_of(make))
    return is_staged and bool(loops_around(make, scope))


def _sink(make: tt.MakeDescriptor) -> None:
    block = make.block
    assert block is not None
    if make.result.uses:
        first, _ = span_in(block, make.result.uses, {op: place for place, op in enumerate(block)})
        make.move_before(_start_of_transfer(make, first))


def _start_of_transfer(make: Op, user: Op) -> Op:
    """The op that takes the slot or buffer that `user` fills, if that comes after `make`."""
    op = user.previous
    while op is not None and op is not make and not isinstance(op, lc.Publish | ttng.TmaWrite):
        if isinstance(op, lc.Acquire | ttng.TmaStoreWait):
            return op
        op = op.previous
    return user
