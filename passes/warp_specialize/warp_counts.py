"""Keeps a scope within a block's warps and registers."""

from __future__ import annotations

from collections.abc import Mapping

from layoutc.analysis.dataflow import tensors_of
from layoutc.analysis.kernel import inherited
from layoutc.analysis.resources.occupancy import even_share, whole_steps
from layoutc.analysis.sum_orders import order_of, rounds
from layoutc.dialects import lc, tt, ttg, ttng
from layoutc.dialects.scope_plan import plan_of
from layoutc.ir import AnyValue, Block, Op
from layoutc.ir.attributes import UNIT, Integer, integer_value
from layoutc.ir.types import I32
from layoutc.layouts.linear import Shape
from layoutc.rewrite.relayout import lay_out_anew, pins_layouts
from layoutc.target import WARP_GROUP

from . import marks
from .kernel import Declined, Kernel

CAP = "ttg.maxnreg"


def shrink_worker(kernel: Kernel, worker: Block, most: int) -> int:
    """Puts a worker on no more warps than it can use, and returns their number."""
    ops = worker.collect([])
    if not tensors_of(ops):
        return 1
    if pins_layouts(ops):
        return kernel.warps
    # Triton would take a gathering worker down to two warps itself, but fails on 64 rows or fewer.
    gathers = any(isinstance(op, ttng.TmaGather) for op in ops)
    # Triton 3.6 fails if one scope's workers fill fewer groups of warps than another's.
    scopes = kernel.analyses.get(count_scopes, kernel.function)
    must_share_a_group = kernel.target.has_tensor_memory and scopes > 1
    warps = 2 if gathers else min(2, most) if must_share_a_group else most
    lay_out_anew(ops, warps, kernel.version)
    return warps


def count_scopes(function: tt.Func) -> int:
    """In any form, from a marked loop to a finished `ttg.warp_specialize`."""
    kinds = lc.Scope | ttg.WarpSpecialize
    return sum(isinstance(op, kinds) or marks.MARK in op.attributes for op in function.walk())


def total_warps(kernel: Kernel, op: ttg.WarpSpecialize) -> int:
    return kernel.warps + -(-sum(op.worker_warps) // WARP_GROUP) * WARP_GROUP


def check_warps(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    if (total := total_warps(kernel, op)) > kernel.target.warps:
        raise Declined(op, f"it needs {total} warps, and a block has at most {kernel.target.warps}")


def register_cap(op: Op) -> int | None:
    """`maxnreg`, which is what every thread starts with."""
    return integer_value(inherited(op, CAP))


def lower_register_cap(kernel: Kernel, op: ttg.WarpSpecialize) -> None:
    """With more warps, the user's cap may have to be less."""
    for outer in op.ancestors():
        if cap := integer_value(outer.attributes.get(CAP)):
            most = even_share(kernel.target, total_warps(kernel, op))
            outer.attributes[CAP] = Integer(whole_steps(kernel.target, min(cap, most)), I32)


_WARPS = "ttg.num-warps"


def lay_out_kernel(
    kernel: Kernel, warps: int, shapes: Mapping[AnyValue, Shape] | None = None
) -> None:
    """Changes the module's number of warps. Workers that have fewer keep theirs."""
    ops = [op for op in kernel.function.walk() if ttg.warp_count(op) in (kernel.warps, warps)]
    is_exact = any(plan_of(scope).options.exact_floats for scope in kernel.scopes)
    sums = [op for op in ops if isinstance(op, tt.Fold) and is_exact and rounds(op)]
    orders = [order_of(op, kernel.version) for op in sums]
    lay_out_anew(ops, warps, kernel.version, shapes)
    for op, order in zip(sums, orders, strict=True):
        if order_of(op, kernel.version) != order:
            reason = f"on {warps} warps '{op.name}' would take its terms in another order"
            raise Declined(op, f"floats are to be exact, and {reason}")
    kernel.function.attributes[marks.RELAID] = UNIT
    for outer in kernel.function, *kernel.function.ancestors():
        if _WARPS in outer.attributes:
            outer.attributes[_WARPS] = Integer(warps, I32)
