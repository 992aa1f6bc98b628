"""`--persistent-reduction`."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.loops import advance_of, arguments_behind
from layoutc.analysis.polynomials import Polynomials
from layoutc.dialects import scf, tt
from layoutc.ir import Module
from layoutc.passmanager import Remarks, option

from .base import Obstacle, SchedulingPass, counted
from .cutting import erase_dead_code, static_extent
from .unlooping import unloop
from .widening import Widening

_CONTIGUOUS, _STRIDED = 1024, 64
_FITS_REGISTERS = 16384
_LARGEST_TENSOR = 1 << 20


def reduction_loops(function: tt.Func) -> list[scf.For]:
    """The loops without a dot that carry more than indices and pointers."""
    return [
        loop
        for loop in function.find(scf.For)
        if not any(isinstance(op, tt.Dot | tt.DotScaled) for op in loop.walk())
        and not all(advance_of(loop, value) for value in loop.carried)
    ]


def length_of(extent: tuple[int, int], block: int) -> int:
    """A loop counts either elements, or blocks."""
    span, step = extent
    return span * block if step == 1 else span


@dataclass(frozen=True)
class PersistentReduction(SchedulingPass, name="persistent-reduction"):
    """Turns looped reductions over a short row into one pass over it, so that it is read once.

    The loops that store a result over the same range follow.
    """

    threshold: int | None = option(
        None, "the longest row to take (default: 1024 if it is contiguous, else 64)", minimum=0
    )

    def rewrite(self, module: Module, function: tt.Func, remarks: Remarks) -> None:
        reductions = reduction_loops(function)
        if not reductions:
            remarks.declined(function, "changed nothing: the kernel has no reduction loop")
        taken: dict[int, list[scf.For]] = {}
        reasons: dict[int, str] = {}
        for loop in reversed(reductions):  # An outer loop may become simple as an inner one goes.
            try:
                widening, length = _plan(function, loop)
                reasons[widening.covered] = self._decide(widening, length)
            except Obstacle as obstacle:
                remarks.declined(obstacle.op or loop, f"kept the loop: {obstacle.reason}")
                continue
            taken.setdefault(widening.covered, []).append(loop)
            unloop(widening, function)
        followers = [op for op in function.find(scf.For) if op not in reductions and taken]
        for loop in (loop for loop in followers if loop.find(tt.Store) == _own_stores(loop) != []):
            try:
                widening, _ = _plan(function, loop)
                if widening.covered in taken and widening.elements <= _LARGEST_TENSOR:
                    taken[widening.covered].append(loop)
                    unloop(widening, function)
            except Obstacle as obstacle:
                remarks.declined(obstacle.op or loop, f"kept the loop: {obstacle.reason}")
        for covered, loops in taken.items():
            made = f"made {counted(len(loops), 'loop')} persistent"
            remarks.applied(
                min(loops, key=lambda op: op.position or 0), f"{made}: {reasons[covered]}"
            )
        if taken:
            erase_dead_code(function)

    def _decide(self, widening: Widening, length: int) -> str:
        usual = _CONTIGUOUS if widening.is_contiguous else _STRIDED
        threshold, elements = usual if self.threshold is None else self.threshold, widening.elements
        if length > threshold:
            raise Obstacle(f"length {length} > threshold {threshold}")
        if elements > _LARGEST_TENSOR:
            raise Obstacle(f"a tensor of {elements} elements is more than Triton allows")
        spills = f"a tensor of {elements} elements may spill from the registers"
        if elements > _FITS_REGISTERS and self.threshold is None:
            raise Obstacle(f"{spills} (give threshold to go ahead)")
        return f"length {length} <= threshold {threshold}" + f"; {spills}" * (
            elements > _FITS_REGISTERS
        )


def _own_stores(loop: scf.For) -> list[tt.Store]:
    return [op for op in loop.body if isinstance(op, tt.Store)]


def _plan(function: tt.Func, loop: scf.For) -> tuple[Widening, int]:
    polynomials = Polynomials(function, loop)
    extent = static_extent(loop, polynomials)
    if extent is None:
        names = ", ".join(arguments_behind(loop.operands[:3], function))
        raise Obstacle(
            f"length depends on {names} (use bind-args)" if names else "length is not static"
        )
    if extent[0] == 0:
        raise Obstacle("it makes no trip")
    widening = Widening(loop, polynomials, -(-extent[0] // extent[1]))
    return widening, length_of(extent, widening.block)
