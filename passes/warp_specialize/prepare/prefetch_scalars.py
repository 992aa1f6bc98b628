"""`--prefetch-scalars`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.affine.polynomials import bits_of
from layoutc.analysis.dataflow import is_tensor
from layoutc.analysis.kernel import innermost_loops
from layoutc.analysis.prefetchable_loads import bulk_loads
from layoutc.analysis.slices import forward_slice, postorder
from layoutc.dialects import arith, lc, tt, ttng
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.types import F32, with_element
from layoutc.layouts import Blocked
from layoutc.rewrite.code_motion import sink
from layoutc.target import WARP_SIZE

from ..kernel import Kernel
from ..step import Step
from ..step_order import Form


@dataclass(frozen=True)
class PrefetchScalars(Step[lc.Scope], name="prefetch-scalars"):
    """Loads a scale or a bias that is one float as a tensor, so that it comes with the tiles.

    ```mlir
    %scale = tt.load %address : !tt.ptr<f32>
    ```
    becomes
    ```mlir
    %0 = tt.load splat(%address) : tensor<1x!tt.ptr<f32>>
    %scale = tt.unsplat %0
    ```
    A consumer that reads it from global memory waits longer for that than for its dot.
    """

    takes = Form.SEQUENTIAL
    is_hopper_only = True

    def has_work(self, kernel: Kernel, scope: Op) -> bool:
        return bool(_scalar_operands(scope))

    def rewrite(self, kernel: Kernel, scope: lc.Scope) -> None:
        layout = Blocked((1,), (WARP_SIZE,), (kernel.warps,), (0,))
        for load in _scalar_operands(scope):
            _load_as(load, TensorType((1,), F32, layout))


def _scalar_operands(scope: Op) -> list[tt.Load]:
    loops = [loop for loop in innermost_loops(scope) if loop.find(ttng.WarpGroupDot)]
    loads = [op for loop in loops for op in loop.body if _is_scalar_operand(op)]
    fed = {load.parent for load in bulk_loads(scope)} if loads else set()
    return [load for load in loads if isinstance(load, tt.Load) and load.parent in fed]


def _is_scalar_operand(op: Op) -> bool:
    """One that only floats are computed from, so that no loader needs it. `cp.async` takes 4 bytes."""
    if not isinstance(op, tt.Load) or op.result.type is not F32 or op.is_volatile:
        return False
    if op.other and str(arith.known_float(op.other)) != "0.0":
        return False
    derived = forward_slice([op.result], lambda value: not is_tensor(value))
    return any(map(is_tensor, derived)) and not any(map(bits_of, derived))


def _load_as(load: tt.Load, vector: TensorType) -> None:
    builder = Builder.before(load)
    operands = [
        builder.value(tt.Splat, with_element(vector, scalar.type), source=scalar)
        for scalar in (load.pointer, load.mask)
        if scalar
    ]
    operands += [arith.constant(builder, 0.0, vector)] if load.other else []
    loaded = builder.insert(load.bare_copy(operands, [vector])).results[0]
    loaded.name = load.result.name
    scalar = builder.value(tt.Unsplat, source=loaded, name=loaded.name)
    load.replace_with(scalar)
    # A slot is read in front of its first user, and that should come after the dot.
    for value in postorder([scalar], _spread_from):
        if value.op and value.block is loaded.block:
            sink(value.op)


def _spread_from(value: AnyValue) -> list[AnyValue]:
    users = () if is_tensor(value) else value.uses
    return [op.results[0] for op in users if isinstance(op, arith.Elementwise | tt.Splat)]
