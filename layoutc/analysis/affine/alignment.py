"""How many neighbouring elements of a masked load one instruction can fetch.

For a width w, each tensor is cut along an axis into aligned groups of w elements. A `_Run` says
what holds of every such group.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import gcd
from typing import NamedTuple

from layoutc.analysis.dataflow import merged_into
from layoutc.dialects import arith, builtin, scf, tt, ttg
from layoutc.ir import AnyValue, Op, PointerType, TensorType
from layoutc.ir.attributes import Attribute, Dense, integer_value
from layoutc.ir.types import element_of

_ANY = 1 << 30


class _Run(NamedTuple):
    stride: int | None
    """0 if a group's elements are equal, 1 if they count up, None if neither is known."""
    divisor: int
    """A power of two that divides each group's first element; for a pointer, in bytes."""


_UNKNOWN = _Run(None, 1)
_UNSET = _Run(-1, _ANY)
"""Of poison, with which a flattened loop starts: no use of it matters."""
_Facts = dict[int | None, _Run]
"""By axis. Under None stands what holds of each element alone."""


def _meet(a: _Run, b: _Run) -> _Run:
    if _UNSET in (a, b):
        return b if a == _UNSET else a
    return _Run(a.stride, gcd(a.divisor, b.divisor)) if a.stride == b.stride else _UNKNOWN


def _hint(attribute: Attribute | None, axis: int | None) -> int:
    """A number that the user vouches for, as with `tl.multiple_of`."""
    if not isinstance(attribute, Dense):
        return gcd(integer_value(attribute) or 1, _ANY)
    numbers = [gcd(int(word), _ANY) for word in re.findall(r"\d{1,18}", attribute.literal)] or [1]
    return min(numbers) if axis is None or axis >= len(numbers) else numbers[axis]


def _argument_divisor(value: AnyValue) -> int:
    function = value.block.op
    if not isinstance(function, tt.Func) or value not in function.arguments:
        return 1
    return _hint(
        function.argument_attributes(function.arguments.index(value)).get("tt.divisibility"), None
    )


def _element_bytes(pointer: AnyValue) -> int:
    element = element_of(pointer.type)
    return max(element.pointee.bits // 8, 1) if isinstance(element, PointerType) else 1


class _Analysis:
    def __init__(self, roots: Sequence[AnyValue], width: int, order: dict[Op, int]) -> None:
        self._width = width
        self.facts: dict[AnyValue, _Facts] = {}
        values = sorted(_slice(roots), key=lambda value: _position(value, order))
        # What a loop carries starts as its initial value, and weakens until every trip keeps it.
        while any([self._update(value) for value in values]):  # noqa: C419
            pass

    def _update(self, value: AnyValue) -> bool:
        rank = len(value.type.shape) if isinstance(value.type, TensorType) else 0
        facts = {axis: self._run(value, axis) for axis in (None, *range(rank))}
        facts[None] = facts[None] if facts[None] == _UNSET else _Run(0, facts[None].divisor)
        if old := self.facts.get(value):
            facts = {axis: _meet(old[axis], run) for axis, run in facts.items()}
        self.facts[value] = facts
        return facts != old

    def _of(self, value: AnyValue, axis: int | None) -> _Run:
        facts = self.facts[value]
        return facts.get(axis) or facts[None]

    def _run(self, value: AnyValue, axis: int | None) -> _Run:
        op, loop = value.op, value.block.op
        if sources := merged_into(value):
            first, *others = (self._of(source, axis) for source in sources if source in self.facts)
            for other in others:
                first = _meet(first, other)
            return first
        if op is None and isinstance(loop, scf.For):
            return _meet(self._of(loop.lower, None), self._of(loop.step, None))
        if op is None:
            return _Run(0, _argument_divisor(value)) if axis is None else _UNKNOWN
        is_unset = (self.facts[operand][None] == _UNSET for operand in op.operands)
        if isinstance(op, builtin.Poison) or (any(is_unset) and not isinstance(op, arith.Select)):
            return _UNSET
        run = self._computed(op, axis)
        promised = _hint(op.attributes.get("tt.divisibility"), axis)
        if axis is not None and _hint(op.attributes.get("tt.contiguity"), axis) >= self._width:
            return _Run(1, gcd(promised, self._width * _element_bytes(value)))
        if axis is not None and run.stride == 1:
            promised = gcd(promised, self._width * _element_bytes(value))
        elif isinstance(value.type, TensorType):
            promised = 1  # The promise is about the starts of runs, whose length is not known.
        return _Run(run.stride, max(run.divisor, promised))

    def _computed(self, op: Op, axis: int | None) -> _Run:
        if isinstance(op, arith.Constant):
            literal = (
                op.value.literal if isinstance(op.value, Dense) else str(integer_value(op.value))
            )
            if isinstance(op.value, Dense) and not op.value.is_splat:
                return _UNKNOWN
            return _Run(0, gcd(int(literal), _ANY) if re.fullmatch(r"-?\d{1,20}", literal) else 1)
        if isinstance(op, tt.MakeRange):
            return _Run(0, 1) if axis is None else _Run(1, gcd(op.start, self._width))
        if isinstance(op, tt.ExpandDims):
            kept = None if axis in (None, op.axis) else axis - (axis > op.axis)
            return self._of(op.source, kept)
        if isinstance(op, tt.Broadcast):
            return self._of(
                op.source, None if axis is None or op.source.type.shape[axis] == 1 else axis
            )
        if isinstance(op, tt.Trans):
            return self._of(op.source, None if axis is None else op.order[axis])
        if isinstance(op, tt.Splat | ttg.ConvertLayout | arith.ExtSI | arith.ExtUI | arith.TruncI):
            return self._of(op.operands[0], axis)
        if not isinstance(op, arith.Elementwise | tt.Load):
            return _UNKNOWN
        return self._elementwise(op, [self._of(operand, axis) for operand in op.operands])

    def _elementwise(self, op: Op, runs: list[_Run]) -> _Run:
        strides = [run.stride for run in runs]
        divisors = [run.divisor for run in runs]
        aligned = min(divisors, default=1) >= self._width
        if isinstance(op, tt.AddPtr):
            divisors[1] *= _element_bytes(op.pointer)
        if isinstance(op, arith.AddI | tt.AddPtr) and strides in ([0, 0], [0, 1], [1, 0]):
            return _Run(int(1 in strides), gcd(*divisors))
        if isinstance(op, arith.SubI) and strides in ([0, 0], [1, 0]):
            return _Run(strides[0], gcd(*divisors))
        if isinstance(op, arith.RemSI) and (strides == [0, 0] or (strides == [1, 0] and aligned)):
            return _Run(strides[0], gcd(*divisors))
        if isinstance(op, arith.Select) and strides[0] == 0:
            return _meet(runs[1], runs[2])
        if isinstance(op, arith.CmpI) and aligned:
            # A bound that is a multiple of the width never cuts through a group.
            relations = {(1, 0): ("lt", "ge"), (0, 1): ("gt", "le")}.get(tuple(strides), ())  # type: ignore[arg-type]
            if op.predicate[1:] in relations:
                return _Run(0, 1)
        if any(stride != 0 for stride in strides):
            return _UNKNOWN
        if isinstance(op, arith.MulI):
            return _Run(0, min(divisors[0] * divisors[1], _ANY))
        return _Run(0, gcd(*divisors) if isinstance(op, arith.MinSI | arith.MaxSI) else 1)


def _sources(value: AnyValue) -> Sequence[AnyValue]:
    loop = value.block.op
    if value.op is None and isinstance(loop, scf.For) and value is loop.counter:
        return [loop.lower, loop.step]
    return merged_into(value) or (value.op.operands if value.op else ())


def _slice(roots: Sequence[AnyValue]) -> set[AnyValue]:
    found, pending = set(roots), list(roots)
    while pending:
        fresh = [source for source in _sources(pending.pop()) if source not in found]
        found.update(fresh)
        pending += fresh
    return found


def _position(value: AnyValue, order: dict[Op, int]) -> tuple[int, int]:
    """An op's results come after all that is inside it, and its regions' arguments before."""
    op = value.op or value.block.op
    assert op is not None
    depth = 0
    while (
        value.op
        and op.regions
        and (last := [b.last for r in op.regions for b in r.blocks][-1:])
        and last[0]
    ):
        op, depth = last[0], depth + 1
    return order.get(op, -1), depth


class Alignment:
    """What is known about the addresses and masks of some loads or stores."""

    def __init__(self, loads: Iterable[tt.Load | tt.Store], order: dict[Op, int]) -> None:
        self._roots = [value for load in loads for value in (load.pointer, load.mask) if value]
        self._order = order
        self._by_width: dict[int, dict[AnyValue, _Facts]] = {}

    def vector_width(self, load: tt.Load | tt.Store, axis: int, most: int) -> int:
        """The most elements along an axis, up to `most`, that are adjacent, aligned and masked alike."""
        width = most
        while width > 1:
            if width not in self._by_width:
                self._by_width[width] = _Analysis(self._roots, width, self._order).facts
            facts = self._by_width[width]
            pointer = facts[load.pointer][axis]
            is_aligned = pointer.divisor >= width * _element_bytes(load.pointer)
            is_uniform = load.mask is None or facts[load.mask][axis].stride == 0
            if pointer.stride == 1 and is_aligned and is_uniform:
                break
            width //= 2
        return width


def divisors(values: Sequence[AnyValue], order: dict[Op, int]) -> list[int]:
    """For each scalar, a power of two that is known to divide it; for a pointer, in bytes."""
    facts = _Analysis(values, 1, order).facts
    return [facts[value][None].divisor for value in values]
