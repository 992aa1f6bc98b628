"""`--flush-weights`."""

from __future__ import annotations

from dataclasses import dataclass
from math import e, log2

from layoutc.analysis.accumulators import kind_of
from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.slices import backward_slice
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
_PASSES_ON = arith.Select | arith.MulF | tt.Rearrangement | ttg.ConvertLayout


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
    """Kernels scale and mask either side, and join the maximum with that of earlier trips."""
    difference = exponent.op
    is_f32 = is_tensor(exponent) and element_of(exponent.type) is F32
    if not is_f32 or not isinstance(difference, arith.SubF):
        return False
    scores, peaks = (backward_slice([side], _passes_on) for side in difference.operands)
    reductions = (value.op for value in peaks if isinstance(value.op, tt.Reduce))
    return any(kind_of(op) in _MAXIMA and op.sources[0] in scores for op in reductions)


def _passes_on(value: AnyValue) -> bool:
    op = value.op
    return op is not None and (
        isinstance(op, _PASSES_ON) or op.name.removeprefix("arith.") in _MAXIMA
    )
