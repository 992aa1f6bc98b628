"""Which accesses TMA may take over. Its copies are not ordered with those that threads make."""

from __future__ import annotations

from functools import cache
from itertools import dropwhile, takewhile

from layoutc.analysis.control_flow import may_run_before
from layoutc.analysis.effects import (
    are_apart,
    global_address,
    orders_everything,
    roots_of,
    writes_global,
)
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.special_registers import only_controls_the_grid
from layoutc.dialects import builtin, tt, ttg
from layoutc.ir import Op
from layoutc.rewrite.elements import has_elements

from ..warp_specialize import marks
from ..warp_specialize.plan_specialization.extents import inherits_promise


class Hazards:
    """The accesses and fences of a function, with which a copy by TMA might race."""

    def __init__(self, function: tt.Func, assume_disjoint: bool) -> None:
        self._function, self._assume_disjoint = function, assume_disjoint
        ops = function.walk()[1:]
        self._fences = list(filter(_may_touch_anything, ops))
        self._accesses = list(filter(global_address, ops))
        self._writes = list(filter(writes_global, self._accesses))
        self._roots = cache(roots_of)

    def why_not_by_tma(self, op: tt.Load | tt.Store) -> str | None:
        if self._function.visibility != "public":
            return "it is in a function that is called"
        if isinstance(op, tt.Load) and op.is_volatile:
            return "it is volatile"
        for other in *self._fences, *self._writes:
            if may_run_before(other, op) and self._may_overlap(other, op):
                if other in self._fences:
                    return f"it must stay ordered after '{other.name}'"
                return f"'{other.name}' may write the same memory before"
        for other in (*self._fences, *self._accesses) if isinstance(op, tt.Store) else ():
            if may_run_before(op, other) and self._may_overlap(other, op):
                return f"'{other.name}' may touch the same memory afterwards"
        if not has_elements(value for value in (op.pointer, op.mask) if value):
            return "its addresses or its mask come out of a reduction, a branch or a flattened loop"
        return None

    def _may_overlap(self, other: Op, op: tt.Load | tt.Store) -> bool:
        address = global_address(other)
        if address is None or orders_everything(other) or not self._assume_disjoint:
            return True
        loops = dropwhile(lambda loop: not marks.is_asked(loop), loops_around(op))
        is_promised = any(loop.contains(other) for loop in takewhile(inherits_promise, loops))
        return not (is_promised and are_apart(self._roots(address), self._roots(op.pointer)))


def _may_touch_anything(op: Op) -> bool:
    is_harmless = isinstance(op, builtin.Barrier | ttg.Barrier) or only_controls_the_grid(op)
    return orders_everything(op) and not is_harmless and not op.is_terminator
