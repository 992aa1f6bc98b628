"""Keeps a program's own global accesses in order, once their elements go to other threads.

A kernel that reads back or overwrites what it stored counts on each element going to the same
thread both times. Triton deals out a wider tensor, or one for more warps, differently, and not
alike for all accesses. Where threads outnumber elements, several load each and one stores it.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from math import prod

from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import orders_everything
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import scf, tt
from layoutc.dialects.interfaces import PointerAccessOp
from layoutc.ir import AnyValue, Op
from layoutc.rewrite.barriers import insert_barriers
from layoutc.target import WARP_SIZE

from .aliasing import are_of_different_arguments, are_of_one_kind, is_to


def synchronize_widened(function: tt.Func, widened: Collection[Op]) -> None:
    # Widening gives no element to more threads than had it.
    _Races(set(_accesses(function)), set(widened), threads=1).separate(function)


def synchronize_second_kernel(
    function: tt.Func, workspaces: Collection[AnyValue], warps: int
) -> None:
    """It may have more warps, and lacks the barriers that the loop had."""
    direct = (
        op for op in _accesses(function) if isinstance(op, PointerAccessOp)
    )  # Its calls are pure.
    accesses: set[Op] = {op for op in direct if not is_to(op, workspaces)}
    _Races(accesses, accesses, warps * WARP_SIZE).separate(function)


def synchronize_bound(function: tt.Func, aligned: Collection[AnyValue]) -> None:
    """These arguments turn out to be aligned, so an access that goes by them may get wider vectors."""
    accesses = [op for op in _accesses(function) if isinstance(op, PointerAccessOp)]
    gained: dict[Op, object] = {op: {*backward_slice([op.pointer])} & {*aligned} for op in accesses}
    shapes: dict[Op, object] = {op: shape_of(op.pointer) for op in accesses}
    races = _Races(set(accesses), set(accesses), threads=1)

    def is_ordered(first: Op, second: Op) -> bool:
        had_one_layout = shapes[first] == shapes[second] != ()
        return had_one_layout and gained[first] != gained[second] and races.may_race(first, second)

    blocks = function.regions[0].blocks
    insert_barriers(blocks, is_ordered, function.find(scf.For), is_access=gained.__contains__)


def _accesses(function: tt.Func) -> list[Op]:
    """With the calls and foreign code that may hide one. No barrier can stand in a combiner."""
    return [
        op
        for op in function.walk()
        if isinstance(op, PointerAccessOp)
        or (isinstance(op, tt.Call | tt.Foreign) and _is_fence(op))
        if not any(isinstance(outer, tt.Fold | tt.MapElementwise) for outer in op.ancestors())
    ]


def _is_fence(op: Op) -> bool:
    """Whether it must follow all earlier accesses, and come before all later ones."""
    return not isinstance(op, tt.Load) and orders_everything(op)


@dataclass(frozen=True)
class _Races:
    accesses: set[Op]
    moved: set[Op]
    """Those whose elements are known to go to other threads."""
    threads: int
    """Several threads load each element of a smaller tensor, and a store waits for only one."""

    def separate(self, function: tt.Func) -> None:
        blocks, is_access = function.regions[0].blocks, self.accesses.__contains__
        insert_barriers(blocks, self.may_race, is_access=is_access)

    def may_race(self, first: Op, second: Op) -> bool:
        is_moved = first in self.moved or second in self.moved
        if _is_fence(first) or _is_fence(second):
            return is_moved and first is not second and not self._waits_for(second, first)
        assert isinstance(first, PointerAccessOp) and isinstance(second, PointerAccessOp)
        pointers = first.pointer, second.pointer
        # A small tensor takes its layout from those around it, so it may have moved with them.
        are_alike = shape_of(first.pointer) == shape_of(second.pointer) != ()
        if first is second or not (is_moved or are_alike):
            return False
        loads = [op for op in (first, second) if isinstance(op, tt.Load)]
        is_first_thread_alone = not loads and not any(map(shape_of, pointers))
        if len(loads) == 2 or is_first_thread_alone:
            return False
        if are_of_different_arguments(*pointers) and not are_of_one_kind(*pointers):
            return False
        return not self._waits_for(second, first)

    def _waits_for(self, later: Op, load: Op) -> bool:
        if not isinstance(load, tt.Load) or prod(shape_of(load.result)) < self.threads:
            return False
        return load.result in backward_slice(later.operands)
