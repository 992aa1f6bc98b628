"""What a launch does to its arguments, and whether a tuner may repeat it unseen."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.effects import is_global, roots_of
from layoutc.analysis.kernel import kernel_of
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.special_registers import only_controls_the_grid
from layoutc.dialects import scf, tt
from layoutc.ir import Access, AnyValue, Effects, IntegerType, Module, Op

_NEVER_WAIT = tt.Func | tt.Call | tt.Assert | tt.Print
"""A callee's own ops are looked at in their turn."""
_WITHIN_A_PROGRAM = "gpu.barrier", "ttg.barrier"


@dataclass(frozen=True)
class Footprint:
    """Arguments go by their position among the function's."""

    count: int
    read: frozenset[int]
    written: frozenset[int]
    sizes: tuple[int, ...]
    """The integers on which the trips of its loops depend."""
    obstacle: str | None
    """Why putting back what `written` points to would not undo a launch."""
    may_wait: bool
    """Whether it may end only once something else has run."""


def footprint_of(module: Module) -> Footprint:
    arguments, ops = kernel_of(module).arguments, module.walk()
    position = {argument: index for index, argument in enumerate(arguments)}
    read, written, obstacles = set[int](), set[int](), list(filter(None, map(_why_waits, ops)))
    may_wait = bool(obstacles)
    for op in ops:
        if isinstance(op, tt.Print):
            obstacles.append("it prints")
        for address, access in ((v, access) for v, access in op.accesses() if is_global(v)):
            roots = roots_of(address)
            is_known = roots is not None and roots <= position.keys()
            reached = {position[root] for root in roots or ()} if is_known else position.values()
            if access & Access.READ:
                read.update(reached)
            if access & Access.WRITE:
                written.update(reached)
                obstacles += ["it writes through a pointer that is no argument"] * (not is_known)
    bounds = [value for op in ops for value in _bounds(op)]
    sources = set(backward_slice(bounds, lambda value: not isinstance(value.op, tt.Load)))
    sizes = (position[a] for a in arguments if a in sources and isinstance(a.type, IntegerType))
    obstacle = next(iter(obstacles), None)
    return Footprint(
        len(arguments), frozenset(read), frozenset(written), tuple(sizes), obstacle, may_wait
    )


def _bounds(op: Op) -> list[AnyValue]:
    if isinstance(op, scf.For):
        return [op.lower, op.upper, op.step]
    if isinstance(op, scf.While):
        return [*op.operands, op.regions[0].blocks[0].terminator.operands[0]]
    return []


def _why_waits(op: Op) -> str | None:
    """A spin on a lock of its own looks just like one on another GPU's signal."""
    if isinstance(op, tt.Atomic) and op.scope == "sys":
        return "it has an atomic that other GPUs or the host may see"
    if isinstance(op, tt.Atomic | tt.Load):
        spins = any(isinstance(loop, scf.While) and _polls(op, loop) for loop in op.ancestors())
        return "it spins on memory, and so may wait for another GPU" if spins else None
    is_known = isinstance(op, _NEVER_WAIT) or op.name in _WITHIN_A_PROGRAM
    if op.effects is Effects.UNKNOWN and not is_known and not only_controls_the_grid(op):
        return f"its '{op.name}' has unknown effects, and may wait for another GPU"
    return None


def _polls(op: tt.Atomic | tt.Load, loop: scf.While) -> bool:
    """A plain load does so if it reads the same address in every trip."""
    if isinstance(op, tt.Atomic) or op.is_volatile:
        return True
    return all(value.op or value.block.op is not loop for value in backward_slice([op.pointer]))
