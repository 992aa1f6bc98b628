"""Tells from a few scalars that every element of a mask is true."""

from __future__ import annotations

from typing import NamedTuple

from layoutc.dialects import arith, tt, ttg
from layoutc.ir import AnyValue, Block, Builder, Op
from layoutc.ir.attributes import Dense
from layoutc.ir.types import I32, element_of

_MOVES_ELEMENTS = tt.Broadcast | tt.ExpandDims | ttg.ConvertLayout
_DEPTH = 8
_LARGEST = 1 << 30


def all_true(builder: Builder, mask: AnyValue) -> AnyValue | None:
    """A scalar that is true only if every element of the mask is; None if none can be built."""
    scratch = Block()
    proof = _Prover(Builder(scratch, None, builder.origin)).always(mask, _DEPTH)
    for op in scratch:
        if proof:
            builder.insert(op)
        else:
            op.erase()
    return proof


class _Range(NamedTuple):
    """Every element is `base` plus a number from `low` to `high`."""

    base: AnyValue
    low: int
    high: int


class _Prover:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def always(self, mask: AnyValue, depth: int) -> AnyValue | None:
        op = mask.op
        if isinstance(op, tt.Splat):
            return op.source
        if depth and isinstance(op, _MOVES_ELEMENTS):
            return self.always(op.source, depth - 1)
        if depth and isinstance(op, arith.AndI):
            lhs, rhs = (self.always(side, depth - 1) for side in op.operands)
            return self._both(lhs, rhs) if lhs and rhs else None
        if not isinstance(op, arith.CmpI) or op.predicate not in ("slt", "sle", "sgt", "sge"):
            return None
        sides = [self._range(side, _DEPTH) for side in op.operands]
        small, large = sides if op.predicate[1] == "l" else sides[::-1]
        if small is None or large is None:
            return None
        (least, below), (above, most) = self._ends(small), self._ends(large)
        # If the ends are out of order, the sum has wrapped round.
        in_order = self._both(self._compare("sle", least, below), self._compare("sle", above, most))
        return self._both(in_order, self._compare(f"sl{op.predicate[2]}", below, above))

    def _range(self, value: AnyValue, depth: int) -> _Range | None:
        op: Op | None = value.op
        if element_of(value.type) is not I32 or not depth:
            return None
        if isinstance(op, tt.Splat):
            return _Range(op.source, 0, 0)
        if isinstance(op, tt.MakeRange) and max(abs(op.start), op.end) < _LARGEST >> _DEPTH:
            return _Range(arith.constant(self._builder, 0), op.start, op.end - 1)
        if isinstance(op, arith.Constant) and isinstance(op.value, Dense):
            is_number = op.value.literal.removeprefix("-").isdecimal()
            return (
                _Range(arith.constant(self._builder, int(op.value.literal)), 0, 0)
                if is_number
                else None
            )
        if isinstance(op, _MOVES_ELEMENTS):
            return self._range(op.source, depth - 1)
        if not isinstance(op, arith.AddI | arith.SubI):
            return None
        lhs, rhs = (self._range(side, depth - 1) for side in op.operands)
        if lhs is None or rhs is None:
            return None
        low, high = (rhs.low, rhs.high) if isinstance(op, arith.AddI) else (-rhs.high, -rhs.low)
        base = self._builder.value(type(op), lhs=lhs.base, rhs=rhs.base)
        return _Range(base, lhs.low + low, lhs.high + high)

    def _ends(self, span: _Range) -> list[AnyValue]:
        offsets = (arith.constant(self._builder, offset) for offset in (span.low, span.high))
        return [self._builder.value(arith.AddI, lhs=span.base, rhs=offset) for offset in offsets]

    def _compare(self, predicate: str, lhs: AnyValue, rhs: AnyValue) -> AnyValue:
        return self._builder.value(arith.CmpI, predicate=predicate, lhs=lhs, rhs=rhs)

    def _both(self, lhs: AnyValue, rhs: AnyValue) -> AnyValue:
        return self._builder.value(arith.AndI, lhs=lhs, rhs=rhs)
