"""The least and the most that an integer can be, going by its type and the masks and shifts behind it."""

from __future__ import annotations

from layoutc.analysis.affine.polynomials import uniform_integer
from layoutc.analysis.slices import postorder
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue
from layoutc.ir.types import element_of

Range = tuple[int, int]

_MOVES = tt.Rearrangement | tt.Splat | tt.Join | tt.Split
_KEEP_NUMBERS = _MOVES | arith.ExtSI | arith.TruncI
_FOLLOWED = _KEEP_NUMBERS | arith.ExtUI | arith.Binary


def range_of(value: AnyValue, is_signed: bool = True) -> Range:
    """Of all its elements, with both ends included."""
    ranges: dict[AnyValue, Range] = {}
    for each in postorder([value], lambda v: v.op.operands if isinstance(v.op, _FOLLOWED) else ()):
        half = 1 << element_of(each.type).bits - 1
        found = _exact_range(each, ranges)
        fits = found is not None and -half <= found[0] and found[1] < half
        ranges[each] = found if found and fits else (-half, half - 1)
    return ranges[value] if is_signed else _unsigned(value, ranges[value])


def _unsigned(value: AnyValue, signed: Range) -> Range:
    return signed if signed[0] >= 0 else (0, (1 << element_of(value.type).bits) - 1)


def _exact_range(value: AnyValue, ranges: dict[AnyValue, Range]) -> Range | None:
    """With signs, and as if nothing wrapped round."""
    if (number := uniform_integer(value)) is not None:
        return number, number
    if not isinstance(op := value.op, _FOLLOWED):
        return None
    known = [ranges[operand] for operand in op.operands]
    (least, most), (low, high) = known[0], known[-1]
    if isinstance(op, _KEEP_NUMBERS):
        return min(least, low), max(most, high)
    if isinstance(op, arith.ExtUI):
        return _unsigned(op.source, known[0])
    if isinstance(op, arith.AddI):
        return least + low, most + high
    if isinstance(op, arith.SubI):
        return least - high, most - low
    if isinstance(op, arith.AndI):
        masks = [end for start, end in known if start >= 0]
        return (0, min(masks)) if masks else None
    if low != high or not 0 <= low < element_of(value.type).bits:
        return None
    if op.name == "arith.shrui":
        least, most = _unsigned(value, known[0])
    return (least >> low, most >> low) if op.name in ("arith.shrui", "arith.shrsi") else None
