"""Works out where a tile's results go while its last dot is still running.

Finding a tile from its number is a chain of divisions, and its rows may come from a table. Between
two tiles of a persistent program, the tensor core would stand idle for all of that.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from layoutc.analysis.effects import may_change_memory
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import BufferType, Builder, Effects, IntegerType, Op, PointerType
from layoutc.ir.types import I64, element_of

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class SinkIndices(Step[ttg.WarpSpecialize], name="sink-indices"):
    """Computes the indices that only an epilogue needs just before the wait for the last dot.

    ```mlir
    %row = arith.divsi %tile, %width
    %sum = scf.if %has_trips {
      scf.for ...
      ttng.warp_group_dot_wait ...
    } else { ... }
    ```
    becomes
    ```mlir
    %sum, %row = scf.if %has_trips {
      scf.for ...
      %row = arith.divsi %tile, %width
      ttng.warp_group_dot_wait ...
    } else { %row = arith.divsi %tile, %width ... }
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        """Consumers that take turns over tiles do such work in each other's turns."""
        return bool(plan_of(scope).persistent) and not scope.find(lc.TakeOver)

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for wait in scope.find(ttng.WarpGroupDotWait) if self.has_work(kernel, scope) else ():
            guard = wait.parent
            is_last_dot = isinstance(wait.previous, scf.For)
            if is_last_dot and isinstance(guard, scf.If) and wait.block is guard.then:
                ops = _only_for_epilogue(guard)
                if any(op.name in arith.DIVISIONS or isinstance(op, tt.Load) for op in ops):
                    _move_in(ops, guard, wait)


def _only_for_epilogue(guard: scf.If) -> list[Op]:
    """Of the ops before the branch. There are none if more dots follow it."""
    block = guard.block
    assert block is not None
    ops = list(block)
    place = ops.index(guard)
    later: set[Op | None] = set(ops[place + 1 :])
    if any(op.find(ttng.WarpGroupDot) for op in ops[place + 1 :]):
        return []
    found, loads_are_free = [], not _holds_loads_back(guard)
    for op in reversed(ops[:place]):
        is_free = loads_are_free if isinstance(op, tt.Load) else op.effects is Effects.NONE
        users = (user.ancestor_in(block) for result in op.results for user in result.uses)
        if is_free and _computes_indices(op) and later.issuperset(users):
            found.append(op)
            later.add(op)
        loads_are_free &= not _holds_loads_back(op)
    return found[::-1]


def _holds_loads_back(op: Op) -> bool:
    """A signal may tell another consumer that it can now overwrite what has been loaded."""
    return may_change_memory(op) or bool(op.find(lc.Publish))


def _computes_indices(op: Op) -> bool:
    """ptxas makes a division of 64 bits a call, which is kept away from dots in flight."""
    elements = [element_of(value.type) for value in (*op.operands, *op.results)]
    if op.regions or not op.operands or (op.name in arith.DIVISIONS and I64 in elements):
        return False
    if any(isinstance(value.type, BufferType) for value in op.operands):
        return False
    return all(isinstance(element, IntegerType | PointerType) for element in elements)


def _move_in(ops: list[Op], guard: scf.If, wait: Op) -> None:
    moved, name = set(ops), guard.results[0].name if guard.results else None
    wanted = [value for op in ops for value in op.results if not moved.issuperset(value.uses)]
    for builder in Builder.before(wait), Builder.at_end(guard.otherwise()):
        mapping: dict[Any, Any] = {}
        for op in ops:
            builder.insert(op.clone(mapping))
        scf.yield_also(builder.block, *(mapping[value] for value in wanted))
    for value in wanted:
        value.replace_uses(guard.add_result(value.type, name))
    for op in reversed(ops):
        op.erase()
