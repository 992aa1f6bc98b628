"""Finds the loops that reduce, and tells how long they are."""

from __future__ import annotations

from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.loops import advance_of, arguments_behind
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import Effects


def reduction_loops(function: tt.Func) -> list[scf.For]:
    """The loops without a dot that carry more than indices and pointers."""
    return [
        loop
        for loop in function.find(scf.For)
        if not loop.find(DotOp) and not all(advance_of(loop, value) for value in loop.carried)
    ]


def why_dynamic(loop: scf.For, function: tt.Func) -> tuple[str, bool]:
    """What its length depends on, and whether binding arguments would make it static."""
    polynomials = Polynomials(loop)
    parts = polynomials[loop.upper] - polynomials[loop.lower], polynomials[loop.step]
    values = [atom.value for part in parts for atom in part.atoms if atom.value]
    ops = [value.op for value in backward_slice(values) if value.op]
    if any(op.effects is not Effects.NONE for op in ops):
        return "length depends on what is in memory", False
    if any(isinstance(op, tt.ProgramId | tt.NumPrograms) for op in ops):
        return "length depends on the program", False
    names = ", ".join(arguments_behind(values, function))
    return f"length depends on {names}" if names else "length is not static", bool(names)


def length_of(extent: tuple[int, int], block: int) -> int:
    """A loop counts either elements, or blocks."""
    span, step = extent
    return span * block if step == 1 else span
