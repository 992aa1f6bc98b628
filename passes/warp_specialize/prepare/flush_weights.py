"""`--flush-weights`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import e, inf, log2

from layoutc.analysis.accumulators import kind_of
from layoutc.analysis.dataflow import unconverted
from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.slices import reachable
from layoutc.dialects import arith, lc, math, tt, ttg, ttng
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Builder, Op
from layoutc.ir.types import F32, element_of
from layoutc.passmanager import option

from ..kernel import Kernel
from ..plan_specialization.options import EXACT_HELP
from ..step import Step
from ..step_order import Form

_MAXIMA = "maxnumf", "maximumf"


@dataclass(frozen=True)
class FlushWeights(Step[lc.Scope], name="flush-weights"):
    """Lets a weight of softmax be zero if it is less than 2^-126 of the largest, as `tl.exp2` does.

    ```mlir
    %weights = math.exp (arith.subf %scores, broadcast(%maxima))
    ```
    becomes
    ```mlir
    %weights = math.exp2 (arith.mulf (arith.subf %scores, broadcast(%maxima)), log2(e))
    ```
    Triton computes `math.exp` in the same way, but with three more instructions for each element,
    which keep subnormal results. All [other weights keep their bits](floats.md).
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True
    exact_floats: bool = option(False, EXACT_HELP)

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return bool(_weights_in(scope))

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        for weights in _weights_in(scope):
            kernel.remarks.applied(weights, "subnormal weights of softmax are flushed to zero")
            builder, (exponent,) = Builder.before(weights), weights.operands
            factor = arith.constant(builder, log2(e), exponent.type)
            scaled = builder.value(arith.MulF, lhs=exponent, rhs=factor)
            weights.replace_with(builder.value(math.Exp2, source=scaled))


def _weights_in(scope: Op) -> list[Op]:
    loops = [] if plan_of(scope).options.exact_floats else innermost_loops(scope)
    found = (op for loop in loops if loop.find(ttng.WarpGroupDot) for op in loop.find(math.Exp))
    return [op for op in found if _is_less_its_maximum(op.operands[0])]


def _is_less_its_maximum(exponent: AnyValue) -> bool:
    difference = exponent.op
    if not isinstance(difference, arith.SubF) or element_of(exponent.type) is not F32:
        return False
    spread = unconverted(difference.rhs).op
    column = unconverted(spread.source).op if isinstance(spread, tt.Broadcast) else None
    scores = unconverted(difference.lhs)
    return isinstance(column, tt.ExpandDims) and any(
        kind_of(op) in _MAXIMA and op.axis == column.axis and unconverted(op.sources[0]) is scores
        for peaks in reachable(column.operands, _earlier_peaks)
        if isinstance(op := peaks.op, tt.Reduce)
    )


def _earlier_peaks(peaks: AnyValue) -> Sequence[AnyValue]:
    """Kernels join them with those of earlier trips, and replace the -inf of a row that is all masked."""
    op = peaks.op
    if isinstance(op, arith.Select) and isinstance(test := op.condition.op, arith.CmpF):
        is_guard = -inf in map(arith.known_float, test.operands)
        return [arm for arm in (op.if_true, op.if_false) if is_guard and arm in test.operands]
    if op and (isinstance(op, ttg.ConvertLayout) or op.name.removeprefix("arith.") in _MAXIMA):
        return op.operands
    return []
