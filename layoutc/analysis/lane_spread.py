"""Where the rows of a loaded tile go, as long as no op mixes one with another.

Row i of a matmul's left operand reaches row i of the sum, and nothing else. So if the sum is stored
under a mask, what the tile holds in the hidden rows does not matter.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from layoutc.analysis.affine.polynomials import uniform_integer
from layoutc.analysis.control_flow import is_available_at
from layoutc.analysis.dataflow import passed_on_as, shape_of, underlying
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import backward_slice, reachable
from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.dialects.interfaces import DotOp, MmaOp
from layoutc.ir import AnyValue, Effects, Op

_Lanes = tuple[AnyValue, int]
"""A tensor or buffer, and the axis along which the rows now lie."""
_KEEP_THEIR_AXES = (
    arith.Elementwise
    | tt.Broadcast
    | tt.Join
    | ttg.ConvertLayout
    | ttg.Alloc
    | ttg.LocalLoad
    | ttng.TmemLoad
)


class _Mixed(Exception):
    pass


@dataclass(frozen=True)
class Spread:
    source: Op
    holders: list[AnyValue]
    writes: list[tuple[AnyValue | None, int]]
    """The mask of each store, and the axis along which that stores the rows."""

    def can_foresee(self, values: Iterable[AnyValue]) -> bool:
        """Whether, where the tile is loaded, it can be told what these will be when it is stored."""

        def is_later(value: AnyValue) -> bool:
            return not is_available_at(value, self.source)

        needed = backward_slice(values, is_later)
        makers = [value.op for value in needed if is_later(value)]
        if not all(op and op.effects is Effects.NONE and not op.regions for op in makers):
            return False
        # The kernel may have guarded a division, and one by zero is undefined.
        if any(op and may_divide_by_zero(op) and not self._is_reached(op) for op in makers):
            return False
        return all(
            loop.contains(holder) and holder not in loop.carried
            for loop in loops_around(self.source)
            if any(map(loop.contains, needed))
            for holder in self.holders
        )

    def _is_reached(self, later: Op) -> bool:
        """Whether the op runs whenever the tile has been loaded."""
        return later.block is not None and self.source.ancestor_in(later.block) is not None


def may_divide_by_zero(op: Op) -> bool:
    return op.name in arith.DIVISIONS and not uniform_integer(op.operands[1])


def spread_of(tile: AnyValue, axis: int) -> Spread | None:
    """None if something else than a store through pointers may come to depend on a row."""
    writes: list[tuple[AnyValue | None, int]] = []

    def reaches(lanes: _Lanes) -> list[_Lanes]:
        value, axis = lanes
        found = []
        for user in value.uses:
            if isinstance(user, tt.Store | tt.AtomicRmw):
                if value in (user.pointer, user.mask) or any(v.uses for v in user.results):
                    raise _Mixed
                writes.append((user.mask, axis))
            else:
                found += [(v, axis) for v in passed_on_as(value, user)] or _after(user, value, axis)
        return found

    try:
        holders = [value for value, _ in reachable([(tile, axis)], reaches)]
    except _Mixed:
        return None
    assert tile.op is not None
    return Spread(tile.op, holders, writes)


def _after(op: Op, value: AnyValue, axis: int) -> list[_Lanes]:
    if isinstance(op, MmaOp):
        return _after_product(op, value, axis)
    if isinstance(op, ttng.TmemStore):
        return _in_buffer(op.destination, axis)
    if isinstance(op, tt.Trans | ttg.MemdescTrans):
        return [(op.result, op.order.index(axis))]
    if isinstance(op, tt.Fold) and axis != op.axis:
        return [(v, axis - (isinstance(op, tt.Reduce) and axis > op.axis)) for v in op.results]
    if isinstance(op, tt.ExpandDims | tt.Reshape | ttg.MemdescReshape):
        old, new = shape_of(value), shape_of(op.result)
        place = old[axis], prod(old[:axis])
        same = [i for i, size in enumerate(new) if (size, prod(new[:i])) == place]
        if same and not (isinstance(op, tt.Reshape) and op.may_reorder):
            return [(op.result, same[0])]
    if isinstance(op, _KEEP_THEIR_AXES) and not _may_mix(op):
        return [(result, axis) for result in op.results if shape_of(result)]
    raise _Mixed


def _may_mix(op: Op) -> bool:
    if isinstance(op, tt.Foreign):
        return not op.is_pure or isinstance(op, tt.InlineAsm)
    return isinstance(op, ttng.TmemLoad) and bool(op.reduced)


def _after_product(op: MmaOp, value: AnyValue, axis: int) -> list[_Lanes]:
    total = op.c if isinstance(op, DotOp) else getattr(op, "accumulator", None)
    kept = {op.a: {0}, op.b: {1}, total: {0, 1}}
    is_alone = op.operands.count(value) == 1 and len(shape_of(value)) == 2
    if total is None or not is_alone or axis not in kept.get(value, ()):
        raise _Mixed
    if shape_of(value)[axis] != shape_of(total)[axis]:  # Two elements are packed in one.
        raise _Mixed
    return [(op.result, axis)] if isinstance(op, DotOp) else _in_buffer(total, axis)


def _in_buffer(buffer: AnyValue, axis: int) -> list[_Lanes]:
    if underlying(buffer) is not buffer or not isinstance(buffer.op, ttg.Alloc):
        raise _Mixed
    return [(buffer, axis)]
