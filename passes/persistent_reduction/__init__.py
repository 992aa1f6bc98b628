"""`--persistent-reduction`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.errors import counted
from layoutc.heuristics import ELEMENTS_IN_REGISTERS, LONGEST_CONTIGUOUS_ROW, LONGEST_STRIDED_ROW
from layoutc.ir import Module, Op
from layoutc.passmanager import Remarks, option
from layoutc.rewrite.dead_code import erase_dead_code
from layoutc.rewrite.fusion import Fusion

from ..scheduling.access_order import synchronize_widened
from ..scheduling.loop_splitting import static_extent
from ..scheduling.reduction_loops import length_of, reduction_loops, why_dynamic
from ..scheduling.scheduling_pass import Obstacle, SchedulingPass
from .coalescing import understate_alignment
from .legality import Widening
from .vectorize import unloop

_LARGEST_TENSOR = 1 << 20
_ALWAYS_UNROLLED = 2
"""With a short body, LLVM unrolls up to about 16 trips."""


@dataclass(frozen=True)
class PersistentReduction(SchedulingPass, name="persistent-reduction"):
    """Turns looped reductions over a short row into one pass over it, so that it is read once.

    ```mlir
    %sums = scf.for %i = %c0 to %c1024 step %c256 iter_args(%sum = %zero) {
      %x = tt.load ... : tensor<256x!tt.ptr<f32>>
      %next = arith.addf %sum, %x
      scf.yield %next
    }
    %total = "tt.reduce"(%sums)
    ```
    becomes
    ```mlir
    %x = tt.load ... : tensor<1024x!tt.ptr<f32>>
    %total = "tt.reduce"(%x)
    ```
    The loops that store a result over the same range follow.
    """

    threshold: int | None = option(
        None, "the longest row to take (default: 1024 if it is contiguous, else 64)", minimum=0
    )

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        reductions = reduction_loops(function)
        if not reductions:
            remarks.declined(function, "changed nothing: the kernel has no reduction loop")
        followers = [op for op in function.find(scf.For) if op not in reductions and _stores(op)]
        taken: dict[int, list[scf.For]] = {}
        reasons: dict[int, str] = {}
        widened: list[Op] = []
        # Inner loops come first, since an outer one may become simple as they go.
        for loop in [*reversed(reductions), *followers]:
            if loop in followers and not taken:
                break
            try:
                widening, length = _widening_of(function, loop)
                if loop in reductions:
                    reasons[widening.covered] = self._decide(widening, length)
                elif widening.covered in taken:
                    self._check_size(widening)
                else:
                    raise Obstacle(f"no persistent reduction covers its {widening.covered} lanes")
            except Obstacle as obstacle:
                remarks.declined(obstacle.op or loop, f"kept the loop: {obstacle.reason}")
                continue
            taken.setdefault(widening.covered, []).append(loop)
            widened += unloop(_with_products_apart(widening, function), function)
        for covered, loops in taken.items():
            made = f"made {counted(len(loops), 'loop')} persistent"
            remarks.applied(
                min(loops, key=lambda op: op.position or 0), f"{made}: {reasons[covered]}"
            )
        if taken:
            erase_dead_code(function)
            understate_alignment(function, widened)
            synchronize_widened(function, widened)

    def _decide(self, widening: Widening, length: int) -> str:
        usual = LONGEST_CONTIGUOUS_ROW if widening.is_contiguous else LONGEST_STRIDED_ROW
        threshold = usual if self.threshold is None else self.threshold
        if length > threshold:
            is_lowered = self.threshold is None and not widening.is_contiguous
            why = ", that of a row that is not known to be contiguous" * is_lowered
            raise Obstacle(f"length {length} > threshold {threshold}{why}")
        warning = self._check_size(widening)
        if widening.keeps_lanes_apart and self.threshold is None:
            raise Obstacle(
                f"its {widening.block} lanes are used before they are reduced, and combining "
                f"{widening.trips} blocks lane by lane is slower (give threshold to go ahead)"
            )
        return f"length {length} <= threshold {threshold}{warning}"

    def _check_size(self, widening: Widening) -> str:
        """Returns a warning to end the remark with, if there is one."""
        elements = widening.elements
        if elements > _LARGEST_TENSOR:
            raise Obstacle(f"a tensor of {elements} elements is more than Triton allows")
        if elements <= ELEMENTS_IN_REGISTERS:
            return ""
        spills = f"a tensor of {elements} elements may spill from the registers"
        if self.threshold is None:
            raise Obstacle(f"{spills} (give threshold to go ahead)")
        return f"; {spills}"


def _stores(loop: scf.For) -> bool:
    """Whether it is an innermost loop that writes out results."""
    inside = loop.walk()[1:]
    is_simple = not any(isinstance(op, scf.For | DotOp) for op in inside)
    return is_simple and any(isinstance(op, tt.Store) for op in inside)


def _with_products_apart(widening: Widening, function: tt.Func) -> Widening:
    """The loop and the masks on its counter kept some products from sums, unless LLVM unrolled it."""
    loop = widening.loop

    def may_vanish(op: Op) -> bool:
        is_mask = isinstance(op, arith.Select) and loop.contains(op)
        return op is loop or (is_mask and loop.counter in backward_slice(op.operands[:1]))

    if widening.trips > _ALWAYS_UNROLLED and Fusion(function).keep_apart(may_vanish):
        return _widening_of(function, loop)[0]
    return widening


def _widening_of(function: tt.Func, loop: scf.For) -> tuple[Widening, int]:
    polynomials = Polynomials(loop)
    extent = static_extent(loop, polynomials)
    if extent is None:
        reason, can_bind = why_dynamic(loop, function)
        raise Obstacle(reason + " (use bind-args)" * can_bind)
    if extent[0] == 0:
        raise Obstacle("it makes no trip")
    widening = Widening.of(loop, polynomials, -(-extent[0] // extent[1]))
    return widening, length_of(extent, widening.block)
