"""A GPU has no instruction for dividing integers, and ptxas works out the reciprocal every time.

That is a chain of some 150 cycles. A loader has nothing to do meanwhile, and a short trip cannot spare
them. Elsewhere the reciprocal is not worth its register.
"""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import postorder
from layoutc.dialects import arith, lc, ttg
from layoutc.ir import AnyValue, Op
from layoutc.ir.types import I32
from layoutc.rewrite.code_motion import hoist_invariants
from layoutc.rewrite.reciprocals import divide_by_reciprocal

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class HoistDivisions(Step[ttg.WarpSpecialize], name="hoist-divisions"):
    """Multiplies by a reciprocal, where a loader divides a scalar by the same unknown in every trip.

    ```mlir
    scf.for %k = ... { %group = arith.divsi %k, %size : i32 }
    ```
    becomes
    ```mlir
    %reciprocal = arith.divui 0xffffffff, abs(%size)
    scf.for %k = ... {
      %guess = tt.mulhiui abs(%k), %reciprocal
      %group = ... %guess or one more, with its sign ...
    }
    ```
    """

    takes = Form.SPLIT
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return bool(_divisions(scope))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for op in _divisions(scope):
            hoist_invariants(each.op for each in _sources(op) if each.op)
            divide_by_reciprocal(op)


def _divisions(scope: Op) -> list[arith.Binary]:
    """Those of the innermost loops that fill slots."""
    nests = [loops_around(op, scope) for op in scope.find(lc.Acquire) if op.results]
    outer = {loop for nest in nests for loop in nest[1:]}
    loops = dict.fromkeys(loop for nest in nests for loop in nest[:1] if loop not in outer)
    ops = (op for loop in loops for op in loop.body if type(op) in (arith.DivSI, arith.RemSI))
    return [op for op in ops if isinstance(op, arith.Binary) and _is_by_an_invariant(op)]


def _is_by_an_invariant(op: arith.Binary) -> bool:
    is_unknown = op.rhs.type is I32 and arith.known_integer(op.rhs) is None
    return is_unknown and all(each.op and _cannot_trap(each.op) for each in _sources(op))


def _sources(op: arith.Binary) -> list[AnyValue]:
    """What the innermost loop around a division makes of its divisor, each after its operands."""
    loop = loops_around(op)[0]

    def inputs(value: AnyValue) -> list[AnyValue]:
        return [each for each in (value.op.operands if value.op else ()) if loop.contains(each)]

    return postorder([op.rhs] * loop.contains(op.rhs), inputs)


def _cannot_trap(op: Op) -> bool:
    if op.name in arith.DIVISIONS:
        return (arith.known_integer(op.operands[1]) or 0) > 0
    return isinstance(op, arith.Elementwise | arith.Constant)
